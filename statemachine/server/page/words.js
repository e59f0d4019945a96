// How a snapshot is put to people. The words themselves come from the machine's YAML.
import { el } from "./dom.js";

// The service's clock, since a phone's may be minutes out.
export const clock = { ahead: 0, now: () => Date.now() + clock.ahead };

export function duration(ms) {
  const seconds = Math.max(0, Math.floor(ms / 1000));
  const [days, hours, minutes] = [seconds / 86400, (seconds / 3600) % 24, (seconds / 60) % 60].map(Math.floor);
  if (days) return `${days}d ${hours}h`;
  if (hours) return `${hours}h ${minutes}m`;
  return minutes ? `${minutes}m ${seconds % 60}s` : `${seconds}s`;
}

export function when(iso) {
  const date = new Date(iso);
  const isToday = date.toDateString() === new Date(clock.now()).toDateString();
  return el("time", { datetime: iso, title: iso }, isToday ? date.toLocaleTimeString() : date.toLocaleString());
}

export const reasonOf = (machine, { reason }) => machine.reasons[reason] || reason.replaceAll("_", " ");

export function badge(machine, { state, meta }) {
  const { glyph, color, description } = machine.states[state] ?? {};
  return el("agent-state-badge", { state, glyph: glyph || "•", color: color || "#57606a", title: description, stale: meta?.stale === true });
}

export const beneath = (machine, snapshot) =>
  snapshot.beneath && el("span", { class: "muted" }, "over ", badge(machine, { state: snapshot.beneath }));

export const count = (number, noun) => `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;

export function attempts({ attempts, timers }) {
  const lines = [...attempts.map((attempt) => el("li", { title: attempt.place }, attempt.text)), ...timers.map((timer) => el("li", {}, timer))];
  return lines.length > 0 && el("ul", { class: "attempts" }, lines);
}
