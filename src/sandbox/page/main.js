// Wires the form to a run, and takes up a run that a reload cut off.

import { CLIENTS } from "./clients.js";
import { interruptedRun, newRun, play } from "./run.js";
import { timeline } from "./timeline.js";
import { TROUBLES } from "./troubles.js";
import { verdict } from "./verdict.js";
import * as view from "./view.js";

/** @typedef {import("./run.js").Run} Run */

const form = /** @type {HTMLFormElement} */ (view.byId("controls"));
let busy = false;

/** @param {"trouble" | "client" | "unit"} name */
const field = (name) => /** @type {{ value: string }} */ (form.elements.namedItem(name));

function describeChoices() {
  view.byId("trouble-about").textContent = TROUBLES[field("trouble").value].about;
  view.byId("client-about").textContent = CLIENTS[field("client").value].about;
}

/** @param {Run | Promise<Run>} starting */
async function watch(starting) {
  busy = true;
  view.showVerdict({ state: "running", title: "Paying…", why: "Waiting for every request to end." });
  view.showScreen(undefined);
  view.showTimeline([]);
  view.showBooks();
  view.showFindings([]);
  // On a phone the results are below the button.
  view.byId("verdict").scrollIntoView({ block: "nearest" });
  try {
    const run = await starting;
    const { journal } = await play(run, (facts) => {
      view.showScreen(run.status);
      view.showTimeline(timeline(run.lines, facts.journal));
      view.showBooks(facts);
    });
    // Findings wait for the end: between two tries, even a correct client has an unknown outcome.
    view.showFindings(journal.findings);
    view.showVerdict(verdict(journal));
  } catch (error) {
    const cause = error instanceof Error ? error.message : String(error);
    view.showScreen("unknown");
    view.showVerdict({ state: "error", title: "No verdict", why: `The run broke off: ${cause}` });
  } finally {
    busy = false;
  }
}

view.showChoices("trouble", TROUBLES);
view.showChoices("client", CLIENTS);
view.showBooks();
form.addEventListener("change", describeChoices);
form.addEventListener("submit", (event) => {
  event.preventDefault();
  if (busy) return;
  void watch(newRun(field("trouble").value, field("client").value, field("unit").value.trim()));
});

const interrupted = interruptedRun();
field("trouble").value = interrupted?.trouble ?? "lost_answer";
field("client").value = interrupted?.client ?? "no_key";
describeChoices();
if (interrupted) {
  field("unit").value = interrupted.scene.lease.unit;
  view.byId("pay").focus();
  void watch(interrupted);
}
