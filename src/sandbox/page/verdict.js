// The verdict. It sees the journal alone, and not which trouble or client was picked.

import { money, times } from "./format.js";

/**
 * @typedef {import("./sandbox.js").Journal} Journal
 * @typedef {{ state: "running" | "once" | "twice" | "unpaid" | "error", title: string, why: string }} Verdict
 */

/** @param {Journal} journal @returns {Verdict} */
export function verdict(journal) {
  const { debits } = journal;
  if (debits.length === 0) {
    return { state: "unpaid", title: "Not paid", why: "The gateway made no debit." };
  }
  const total = money(debits.reduce((sum, debit) => sum + debit.amount, 0));
  const title = `Paid ${times(debits.length)}`;
  return debits.length === 1
    ? { state: "once", title, why: `The gateway took ${total}. ${whyOnce(journal)}` }
    : { state: "twice", title, why: `The gateway took ${total}. ${whyMore(journal)}` };
}

/** @param {Journal} journal */
function whyOnce({ requests, gateway_calls }) {
  if (requests.some((request) => request.handled === "replayed")) {
    return `The app sent one key ${times(requests.length)}, so the API ran the payment once and replayed its answer.`;
  }
  if (requests.length > 1) return `Only one of the app's ${requests.length} requests led to a debit.`;
  if (gateway_calls.length > 1) {
    return `The API asked ${times(gateway_calls.length)} under one key of its own, and the app never sent the payment again.`;
  }
  return "Only one request left the app.";
}

/** @param {Journal} journal */
function whyMore({ debits }) {
  const keys = debits.map((debit) => debit.idempotency_key);
  if (keys.some((key) => !key)) {
    return "The app sent the payment again with no key, so the API could not tell it from a new one.";
  }
  return new Set(keys).size === keys.length
    ? "The app sent the payment again under a new key, and a new key means a new payment."
    : "One key was debited more than once, which is a fault in the service.";
}
