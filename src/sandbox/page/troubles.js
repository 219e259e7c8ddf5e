// What can go wrong, and the sandbox faults that make it happen.

/**
 * @typedef {object} Trouble
 * @property {string} label
 * @property {string} about
 * @property {import("./sandbox.js").Fault[]} faults
 * @property {number} [secondTapMs] The tenant taps again after this long.
 * @property {number} [timeoutMs] How long the app waits for one answer.
 * @property {boolean} [reloads] The page reloads while the request is held.
 */

/** @type {Record<string, Trouble>} */
export const TROUBLES = {
  lost_answer: {
    label: "Lost answer",
    about: "The payment goes through, but the connection breaks halfway through the answer.",
    // Not `drop`: a browser may silently resend a POST whose reused socket closes with no answer.
    faults: [{ at: "committed", do: "truncate" }],
  },
  double_tap: {
    label: "Double tap",
    about: "The gateway takes a moment, and the tenant taps again. The page makes the second tap.",
    faults: [{ at: "before_debit", do: "delay", ms: 700 }],
    secondTapMs: 200,
  },
  slow_gateway: {
    label: "Slow gateway",
    about: "The gateway takes 3.5 seconds. The app stops waiting after 2, and tries again.",
    faults: [{ at: "before_debit", do: "delay", ms: 3500 }],
    timeoutMs: 2000,
  },
  failing_gateway: {
    label: "Failing gateway",
    about: "The gateway takes the money, then answers 503 three times. Its webhook comes late.",
    // Three uses up the API's own tries, so it must answer 202 and wait for the webhook.
    faults: [
      { at: "after_debit", do: "fail", status: 503, times: 3 },
      { at: "webhook", do: "delay", ms: 1500 },
    ],
  },
  server_error: {
    label: "Server error after the debit",
    about: "The payment goes through, and then the app is answered with a 500.",
    faults: [{ at: "committed", do: "fail", status: 500 }],
  },
  reload: {
    label: "Reload in mid-payment",
    about: "This page really reloads, after the debit and before the answer.",
    faults: [{ at: "after_debit", do: "hold" }],
    reloads: true,
  },
};
