// How a snapshot is put to people. The words themselves come from the machine's YAML.
import { el } from "./dom.js";

// The service's clock, since a phone's may be minutes out.
export const clock = { ahead: 0, now: () => Date.now() + clock.ahead };

export function duration(ms) {
  const seconds = Math.max(0, Math.floor(ms / 1000));
  const [days, hours, minutes] = [seconds / 86400, (seconds / 3600) % 24, (seconds / 60) % 60].map(Math.floor);
  if (days) return `${days}d ${hours}h ${minutes}m`;
  if (hours) return `${hours}h ${minutes}m`;
  return minutes ? `${minutes}m ${seconds % 60}s` : `${seconds}s`;
}

// A duration that keeps counting, up from a moment or down `until` it.
export function ticking(at, direction = "since") {
  const element = el("span", { class: "ticking", [`data-${direction}`]: at });
  setTime(element);
  return element;
}

function setTime(element) {
  const { since, until } = element.dataset;
  const words = duration(since ? clock.now() - since : until - clock.now() + 999);
  if (element.textContent !== words) element.textContent = words;
}

export const tick = () => document.querySelectorAll(".ticking").forEach(setTime);

export function when(time) {
  const date = new Date(time);
  const iso = date.toISOString();
  const isToday = date.toDateString() === new Date(clock.now()).toDateString();
  return el("time", { datetime: iso, title: iso }, isToday ? date.toLocaleTimeString() : date.toLocaleString());
}

export const addressOf = (agent) => `#agents/${encodeURIComponent(agent)}`;

const NEEDS = { error: "hit an error", blocker: "is blocked", approval: "needs approval", answer: "needs an answer" };
export const needInWords = (kind) => NEEDS[kind] ?? "needs a person";
// A line for each open need, the most pressing first.
export const needsOf = ({ meta }) => (meta.needs?.length ? meta.needs : [meta.needs_person_note ?? `It ${needInWords(meta.needs_person)}.`]);

// What the agent's work is about, unless its note says so already.
export function subjectOf({ meta, note }) {
  const subject = meta.title ?? meta.question;
  return typeof subject === "string" && !note?.includes(subject) && subject;
}

export const spaced = (name) => name.replaceAll(/[._]+/g, " ");

// An event or a timer, as a phrase. Its exact name shows on hover.
export function eventInWords(machine, event) {
  return el("span", { title: event }, event ? phraseOf(machine, event) : "started");
}

function phraseOf({ events, variables }, event) {
  const [, outcome, work] = event.match(/^(done|error)\.invoke\.(.+)/) ?? [];
  if (outcome) return `${spaced(work)} ${outcome === "done" ? "finished" : "failed"}`;
  if (Object.hasOwn(events, event)) return spaced(event);
  const [, expired] = event.match(/^(.+)\.expired$/) ?? [];
  if (expired) return variables[expired] === "set" ? `one of its ${spaced(expired)} lapses` : `its “${spaced(expired)}” timer runs out`;
  return event.startsWith("after.") ? `its time in “${spaced(event.slice("after.".length))}” is up` : spaced(event);
}

const familyOf = (machine) => [machine, ...machine.invoked.flatMap(familyOf)];
// A child has the words of its own machine.
export const machineOf = (machine, { machine: name, state }) =>
  familyOf(machine).find((item) => (name ? item.name === name : state in item.states)) ?? machine;

export const reasonOf = (machine, snapshot) => machineOf(machine, snapshot).reasons[snapshot.reason] || snapshot.reason.replaceAll("_", " ");

// `waitUntil` words the time left until a moment.
export function refusalInWords(machine, { reason, note, retry_at: retryAt }, waitUntil) {
  const sentence = (text) => text && (/[.!?]$/.test(text) ? text : `${text}.`);
  return ["Refused: ", el("bdi", {}, sentence(note ?? machine.reasons[reason])), " ", el("code", {}, `(${reason})`), retryAt && [" Try again in ", waitUntil(Date.parse(retryAt)), "."]];
}

export function badge(machine, snapshot) {
  const { state, meta } = snapshot;
  const { glyph, color, description } = machineOf(machine, snapshot).states[state] ?? {};
  return el("agent-state-badge", { state, glyph: glyph || "•", color: color || "#57606a", title: description, stale: meta?.stale === true });
}

export const beneath = (machine, snapshot) =>
  snapshot.beneath && el("span", { class: "muted" }, "over ", badge(machine, { state: snapshot.beneath }));

export const count = (number, noun) => `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;
