// What comes next for an agent, as the engine foretells it.
import { el } from "./dom.js";
import { badge, eventInWords, reasonOf } from "./words.js";

const TIMED_SHOWN = 4;

// `waitUntil` words the time left until a moment.
export function ifNothingHappens(machine, now, { if_nothing_happens: changes, cut_short: isCut }, waitUntil) {
  if (changes.length === 0) return el("p", {}, isCut ? "No change is in sight." : `It stays ${now} if nothing happens.`);
  const expiry = (timer) => eventInWords(machine, Object.hasOwn(machine.variables, timer) ? `${timer}.expired` : timer);
  // A timer that has not started yet is not known by name.
  const cause = (change) => (change.timers.length > 0 ? ["Cause: ", change.timers.map((timer, index) => [index > 0 && "; ", expiry(timer)])] : reasonOf(machine, change));
  const line = (change, index) => {
    const verb = change.state === (changes[index - 1]?.state ?? now) ? "stays " : "becomes ";
    return el("li", {}, "In ", waitUntil(Date.parse(change.at)), ` it ${verb}`, badge(machine, change), el("small", {}, cause(change)));
  };
  const more = changes.length > TIMED_SHOWN && el("li", { class: "muted" }, "More changes follow.");
  return [el("p", { class: "muted" }, "If nothing happens:"), el("ol", { class: "rows" }, changes.slice(0, TIMED_SHOWN).map(line), more)];
}

export const others = (forecast) => forecast.leaves_out_others && el("small", {}, "This leaves out what other agents do, on their timers too.");

// `word` gives an event as it is to be shown.
export function onEvent(machine, { on_event: changes, cut_short: isCut }, word) {
  const listed = (causes) => [...new Set(causes.map(({ event }) => event))].map((event, index) => [index > 0 && ", ", word(event)]);
  const line = ([state, causes]) => el("li", {}, badge(machine, { state }), " on ", listed(causes));
  const ending = isCut ? "There may be more than the forecast had time to try." : changes.length === 0 && "No event changes it.";
  return el("ul", { class: "rows" }, [...Map.groupBy(changes, ({ state }) => state)].map(line), ending && el("li", { class: "muted" }, ending));
}
