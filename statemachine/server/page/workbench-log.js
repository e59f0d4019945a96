// What one step of the workbench did.
import { el } from "./dom.js";
import { badge, beneath, count, duration, machineOf, reasonOf, refusalInWords } from "./words.js";

const MOMENTS_UNFOLDED = 5;

const json = (data) => Object.keys(data ?? {}).length > 0 && el("code", { class: "data" }, JSON.stringify(data));

const whose = ({ agent }) => agent && [el("code", {}, agent), " "];
const noteOf = ({ note }) => note && [" ", el("bdi", { class: "note" }, note)];

function moment(machine, { elapsed, timers, snapshots, outputs, failures }) {
  return el(
    "div",
    { class: "moment" },
    timers.length > 0 && el("small", {}, `At +${elapsed}, `, el("code", {}, timers.join(", ")), " fired"),
    snapshots.map((shown) => el("p", {}, whose(shown), "→ ", badge(machine, shown), " ", beneath(machine, shown), " ", reasonOf(machine, shown), noteOf(shown))),
    outputs.map(({ agent, output, data }) => el("p", {}, whose({ agent }), "Output ", el("strong", {}, output), " ", json(data))),
    failures.map((failure) => el("p", { class: "problem" }, failure)),
  );
}

function moments(machine, { step, moments, leftOut }) {
  if (step.wait && moments.length === 0) return el("small", {}, "No timer fired.");
  const all = moments.map((item) => moment(machine, item));
  const rest = all.splice(MOMENTS_UNFOLDED);
  return [
    all,
    rest.length > 0 && el("details", {}, el("summary", {}, `Timers fired ${count(rest.length + leftOut, "more time")}`), rest),
    leftOut > 0 && el("small", {}, `Only the first ${moments.length} times are listed. Wait in shorter steps to see the other ${leftOut}.`),
  ];
}

function memory(changes, open) {
  const rows = Object.entries(changes).map(([name, [old, now]]) => el("li", {}, el("code", {}, `${name}: ${old} → ${now}`)));
  return rows.length > 0 && el("details", { open }, el("summary", {}, `Changed ${count(rows.length, "variable")}`), el("ul", { class: "attempts" }, rows));
}

function attemptInWords({ rule, outcome, clauses, text }) {
  if (outcome !== "refused") return text;
  const readings = (values) => Object.entries(values).map(([name, value]) => `${name} = ${value}`).join(", ");
  const clause = ({ text, values }, index) => [index > 0 && " and ", el("code", {}, text), readings(values) && ` (but ${readings(values)})`];
  return [`${rule}: not taken. It needs `, clauses.map(clause)];
}

export function logEntry(machine, entry, isLatest) {
  const { step, elapsed, error, refusal, explanation, changes } = entry;
  const rules = explanation?.attempts.map((attempt) => el("li", { title: attempt.place }, attemptInWords(attempt)));
  const tried = rules?.length > 0 && el("ul", { class: "attempts" }, rules);
  return el(
    "li",
    {},
    el("p", {}, el("strong", {}, step.send ?? (step.wait ? `wait ${step.wait}` : "start")), el("span", { class: "muted" }, step.to && ` to ${step.to}`, ` +${elapsed}`)),
    json(step.data),
    error && el("p", { class: "problem" }, `Not applied: ${error}`),
    refusal && el("p", { class: "problem" }, refusalInWords(machineOf(machine, entry.target ?? entry.after), refusal, (at) => duration(at - entry.at))),
    moments(machine, entry),
    tried ? el("details", { open: isLatest }, el("summary", {}, explanation.summary), tried) : explanation && el("small", {}, explanation.summary),
    memory(changes, isLatest),
  );
}
