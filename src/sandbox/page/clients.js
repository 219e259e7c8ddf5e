// The three ways in which the tenant's app can pay. Two are wrong on purpose: copy rentonce.js.

import { createClient } from "/rentonce.js";

/**
 * @typedef {import("/rentonce.js").Payment} Payment
 * @typedef {{ tenant: import("./sandbox.js").Person, fetch: typeof fetch, timeoutMs: number }} Setup
 *
 * @typedef {object} App
 * @property {(payment: Payment) => Promise<string>} pay Resolves to the payment's status.
 * @property {() => Promise<string> | undefined} resume Takes up a payment from before a reload.
 * @property {() => void} dismiss
 */

const INTENT = "rent";
const MOST_TRIES = 30;
const PAUSE_MS = 600;

/** @type {Record<string, { label: string, about: string, open: (setup: Setup) => App }>} */
export const CLIENTS = {
  no_key: {
    label: "No key",
    about: "It retries after an error, and sends no Idempotency-Key.",
    open: (setup) => careless(setup, () => ({})),
  },
  key_per_try: {
    label: "A new key for each try",
    about: "It sends an Idempotency-Key, but makes it inside the retry loop.",
    open: (setup) => careless(setup, () => ({ "Idempotency-Key": randomKey() })),
  },
  key_per_intent: {
    label: "One key for each intent",
    about: "The real rentonce.js. It saves one key before the first try, and sends it every time.",
    open: careful,
  },
};

/** @param {number} ms */
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

function randomKey() {
  const words = crypto.getRandomValues(new Uint32Array(4));
  return Array.from(words, (word) => word.toString(16).padStart(8, "0")).join("");
}

/** @param {Setup} setup @returns {App} */
function careful({ tenant, fetch, timeoutMs }) {
  const client = createClient({ user: tenant.id, token: () => tenant.token, fetch, timeoutMs });
  /** @param {import("/rentonce.js").Outcome} outcome */
  const statusOf = (outcome) => outcome.status;
  return {
    pay: (payment) => client.pay(INTENT, payment).then(statusOf),
    resume: () => (client.saved().length ? client.resume(INTENT).then(statusOf) : undefined),
    dismiss: () => client.dismiss(INTENT),
  };
}

/**
 * It retries and follows a 202 as it should, so that the key is all that differs.
 * @param {Setup} setup
 * @param {() => Record<string, string>} keyHeader
 * @returns {App}
 */
function careless({ tenant, fetch, timeoutMs }, keyHeader) {
  const auth = { Authorization: `Bearer ${tenant.token}` };

  /** @param {Payment} payment */
  async function pay(payment) {
    /** @type {string | null} */
    let location = null;
    for (let tries = 0; tries < MOST_TRIES; tries++) {
      const headers = { ...auth, "Content-Type": "application/json", ...keyHeader() };
      const post = { method: "POST", headers, body: JSON.stringify(payment) };
      const request = location ? { headers: auth } : post;
      try {
        const signal = AbortSignal.timeout(timeoutMs);
        /** @type {Response} */
        const response = await fetch(location ?? "/api/payments", { ...request, signal });
        const { status } = await response.json();
        if (response.ok && status !== "pending") return status;
        if (response.ok) location ??= response.headers.get("Location");
        else if (response.status < 500) return "refused";
      } catch {
        // No answer is taken for no payment, which is the mistake on show.
      }
      await sleep(PAUSE_MS);
    }
    throw new Error("The app gave up.");
  }

  return { pay, resume: () => undefined, dismiss() {} };
}
