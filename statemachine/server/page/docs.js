// The OpenAPI document as a page.
import { byId, el } from "./dom.js";

const spec = await (await fetch("openapi.json")).json();

function typeOf(schema) {
  if (schema.$ref) return schema.$ref.split("/").at(-1);
  if (schema.anyOf) return schema.anyOf.map(typeOf).join(" or ");
  if (schema.enum) return schema.enum.join(" | ");
  if (schema.type === "array") return `list of ${typeOf(schema.items)}`;
  if (schema.properties) return schema.title;
  return schema.additionalProperties?.$ref ? `map of ${typeOf(schema.additionalProperties)}` : schema.type;
}

const fact = (name, ...words) => [el("dt", {}, el("code", {}, name)), el("dd", {}, words.filter(Boolean).join(". "))];
const contentOf = (body) =>
  Object.entries(body.content).map(([kind, { schema }]) => (kind.endsWith("json") ? typeOf(schema) : kind))[0];
const panel = (title, about, facts) =>
  el("section", { class: "panel" }, el("h2", {}, title), about && el("p", {}, about), el("dl", { class: "facts" }, facts));

function route(path, method, { description, parameters = [], requestBody, responses }) {
  return panel(`${method.toUpperCase()} ${path}`, description, [
    parameters.map((item) => fact(item.name, `In the ${item.in}`, typeOf(item.schema), item.description)),
    requestBody && fact("body", contentOf(requestBody)),
    Object.entries(responses).map(([status, answer]) => fact(status, answer.content && contentOf(answer))),
  ]);
}

function shape({ title, properties }) {
  return panel(title, "", Object.entries(properties).map(([name, field]) => fact(name, typeOf(field), field.description)));
}

const eventShape = spec.paths["/api/events"].post.requestBody.content["application/json"].schema.anyOf[0];
byId("reference").append(
  ...Object.entries(spec.paths).flatMap(([path, methods]) => Object.entries(methods).map((entry) => route(path, ...entry))),
  ...[eventShape, ...Object.values(spec.components.schemas)].map(shape),
);
