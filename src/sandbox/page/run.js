// One run: the tenant pays through the trouble, while the page watches the journal.

import { CLIENTS, sleep } from "./clients.js";
import { readFacts, release, setScene } from "./sandbox.js";
import { TROUBLES } from "./troubles.js";
import { wiretap } from "./wiretap.js";

/**
 * The page's memory of a run, which outlives a reload. The app under test cannot read it.
 * @typedef {object} Run
 * @property {string} trouble
 * @property {string} client
 * @property {import("./sandbox.js").Scene} scene
 * @property {import("./timeline.js").Line[]} lines What the app did.
 * @property {boolean} [reloaded]
 * @property {string} [status] How the app thinks that the payment ended.
 */

const ITEM = "rentonce-playground";
const POLL_MS = 150;
const TIMEOUT_MS = 15_000;

/** @param {string} trouble @param {string} client @param {string} unit @returns {Promise<Run>} */
export async function newRun(trouble, client, unit) {
  return { trouble, client, scene: await setScene(unit, TROUBLES[trouble].faults), lines: [] };
}

/** The run that a reload cut off, if any. @returns {Run | null} */
export function interruptedRun() {
  const run = JSON.parse(sessionStorage.getItem(ITEM) ?? "null");
  return run && { ...run, reloaded: true };
}

/**
 * Plays a run until the app and the API have both finished with it.
 * @param {Run} run
 * @param {(facts: import("./sandbox.js").Facts) => void} show
 */
export async function play(run, show) {
  let over = false;
  const save = () => over || sessionStorage.setItem(ITEM, JSON.stringify(run));
  /** @param {import("./wiretap.js").Note} line */
  const note = (line) => {
    run.lines.push({ ...line, lane: "app", at: performance.timeOrigin + performance.now() });
    save();
  };
  const { reloads, timeoutMs = TIMEOUT_MS } = TROUBLES[run.trouble];
  let tried = false;
  const fetch = wiretap(note, () => (tried = true));
  const app = CLIENTS[run.client].open({ tenant: run.scene.tenant, fetch, timeoutMs });

  if (run.reloaded) note({ text: "The page reloads", tone: "warn" });
  if (!run.status) {
    void actAsTenant(run, app, note)
      .catch(() => "unknown")
      .then((status) => {
        run.status = status;
        save();
      });
  }

  try {
    for (;;) {
      // Read before the journal, so that the last journal is newer than the app's last request.
      const appIsDone = run.status !== undefined;
      const facts = await readFacts(run.scene);
      show(facts);
      const { held, requests } = facts.journal;
      // A request that the app has given up on can still debit, so the verdict waits for it.
      if (appIsDone && requests.every((request) => request.ended_at)) {
        if (run.status !== "unknown") app.dismiss();
        return facts;
      }
      if (held && reloads && !run.reloaded) await reload();
      if (held && (tried || appIsDone)) await release(run.scene);
      await sleep(POLL_MS);
    }
  } finally {
    over = true;
    sessionStorage.removeItem(ITEM);
  }
}

/** Never resolves, so that nothing more happens on the page that is leaving. */
function reload() {
  location.reload();
  return new Promise(() => {});
}

/**
 * @param {Run} run
 * @param {import("./clients.js").App} app
 * @param {(note: import("./wiretap.js").Note) => void} note
 */
async function actAsTenant({ trouble, scene: { lease }, reloaded }, app, note) {
  // Half of the rent: a second whole rent would be refused as more than is owed, key or no key.
  const payment = { lease_id: lease.id, amount: lease.rent / 2, payment_method: "pm_card_visa" };
  /** @param {string} text */
  const tap = (text) => {
    note({ text });
    return app.pay(payment);
  };
  if (reloaded) return app.resume() ?? tap("With no receipt, the tenant taps Pay again");

  const { secondTapMs } = TROUBLES[trouble];
  const taps = [tap("The tenant taps Pay")];
  if (secondTapMs) taps.push(sleep(secondTapMs).then(() => tap("The tenant taps Pay again")));
  return (await Promise.all(taps))[0];
}
