// A form made from an event's declared fields. The service checks the values, and says what is wrong.
import { el } from "./dom.js";

const HINTS = { duration: "90s, 10m, 1h30m", time: "2026-01-05T09:00:00Z" };
const IN_JSON = ["list", "set", "map", "record"];

function control({ name, kind, type, values, required, default: usual }) {
  const choices = kind === "bool" ? ["true", "false"] : values;
  if (choices?.length) {
    const unset = !required && el("option", { value: "" }, usual ? `(${usual})` : "(not set)");
    return el("select", { name }, unset, choices.map((choice) => el("option", {}, choice)));
  }
  const placeholder = IN_JSON.includes(kind) ? `JSON: ${type}` : usual || HINTS[kind];
  const numeric = kind === "int" || kind === "float";
  return el("input", { name, placeholder, type: numeric ? "number" : "text", step: kind === "float" && "any", autocomplete: "off" });
}

function valueOf({ kind }, text) {
  if (kind === "bool") return text === "true";
  if (kind === "int" || kind === "float") return Number(text);
  if (!IN_JSON.includes(kind)) return text;
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

// `submit` is given the event's data. A field left empty is left out.
export function eventForm(fields, verb, submit, ...moreButtons) {
  const onsubmit = (event) => {
    event.preventDefault();
    const typed = new FormData(event.target);
    const given = fields.filter(({ name }) => typed.get(name) !== "");
    submit(Object.fromEntries(given.map((field) => [field.name, valueOf(field, typed.get(field.name))])));
  };
  const caption = ({ name, required }) => el("span", {}, name, !required && el("span", { class: "muted" }, " (optional)"));
  const rows = [...fields].sort((a, b) => b.required - a.required);
  return el(
    "form",
    { onsubmit },
    rows.map((field) => el("label", { title: field.description }, caption(field), control(field))),
    el("div", { class: "buttons" }, el("button", { class: "primary" }, verb), moreButtons),
  );
}
