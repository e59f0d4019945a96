// A form made from declared fields. The service checks the values, and says what is wrong.
import { el, refill } from "./dom.js";

const isJson = ({ kind }) => ["json", "list", "set", "map", "record"].includes(kind);
const isNumber = ({ kind }) => kind === "int" || kind === "float";
const asTyped = (field, value) => (value == null ? "" : isJson(field) ? JSON.stringify(value) : String(value));

function control(field) {
  const { name, kind, values, required, example } = field;
  const usual = asTyped(field, field.default);
  const choices = kind === "bool" ? ["true", "false"] : values;
  if (choices?.length) {
    const unset = !required && el("option", { value: "" }, `(${usual || "not set"})`);
    return el("select", { name }, unset, choices.map((choice) => el("option", {}, choice)));
  }
  const placeholder = usual || (example != null && `e.g. ${asTyped(field, example)}`);
  if (isJson(field)) return el("textarea", { name, placeholder, rows: 3, spellcheck: "false", oninput: checkJson });
  if (isNumber(field)) return el("input", { name, placeholder, type: "number", step: kind === "float" && "any" });
  return el("input", { name, placeholder, autocomplete: "off", oninput: kind === "duration" && ((event) => checkDuration(event, field)) });
}

// To the service a bare number is seconds, which is seldom what a person means by it.
export function checkDuration({ target }, { mustLast } = {}) {
  const text = target.value.trim();
  const [isBare, isZero] = [/^[\d.]+$/.test(text), /0/.test(text) && !/[1-9]/.test(text)];
  if (isZero) target.setCustomValidity(mustLast ? "That would end at once. Give a time such as 20m." : "");
  else target.setCustomValidity(isBare ? `Add a unit: ${text}s, ${text}m or ${text}h.` : "");
}

function checkJson({ target }) {
  try {
    if (target.value) JSON.parse(target.value);
    target.setCustomValidity("");
  } catch (error) {
    target.setCustomValidity(`This is not JSON. Plain text needs double quotes around it. ${error.message}`);
  }
}

function valueOf(field, text) {
  if (isNumber(field)) return Number(text);
  return isJson(field) || field.kind === "bool" ? JSON.parse(text) : text;
}

// `submit` is given the values. A field left empty is left out.
export function fieldsForm(fields, verb, submit, ...moreButtons) {
  const onsubmit = (event) => {
    event.preventDefault();
    const typed = new FormData(event.target);
    const given = fields.filter(({ name }) => typed.get(name) !== "");
    submit(Object.fromEntries(given.map((field) => [field.name, valueOf(field, typed.get(field.name))])));
  };
  const hint = (field) => [isJson(field) && "JSON", !field.required && field.default == null && "optional"].filter(Boolean).join(", ");
  const caption = (field) => el("span", {}, field.label ?? field.name, hint(field) && el("span", { class: "muted" }, ` (${hint(field)})`));
  const rows = [...fields].sort((a, b) => b.required - a.required);
  return el(
    "form",
    { onsubmit },
    rows.map((field) => el("label", { title: field.description }, caption(field), control(field))),
    el("div", { class: "buttons" }, el("button", { class: "primary" }, verb), moreButtons),
  );
}

// Draws the form again if `data` has changed. What was typed stays, unless it is a form for another `purpose`.
export function refillForm(parent, purpose, data, draw) {
  const controls = () => [...parent.querySelectorAll("[name]")];
  const typed = new Map(parent.purpose === purpose ? controls().map((input) => [input.name, input]) : []);
  parent.purpose = purpose;
  refill(parent, [purpose, data], draw);
  for (const input of controls()) {
    const old = typed.get(input.name) ?? input;
    if (old === input || !old.value) continue;
    input.value = old.value;
    input.dispatchEvent(new Event("input"));
  }
}

export function setValues(parent, fields, valueFor) {
  for (const field of fields) {
    const input = parent.querySelector(`[name="${CSS.escape(field.name)}"]`);
    input.value = asTyped(field, valueFor(field));
    input.setCustomValidity("");
  }
}

// Fills in the required fields, and the JSON ones, which are the most work to type.
export const setExample = (form, fields) => setValues(form, fields.filter((field) => field.required || isJson(field)), (field) => field.example);
