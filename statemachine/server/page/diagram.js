// Shows a diagram inline, where its tooltips work, in a shadow root, where its styles stay.
import { el, fill } from "./dom.js";

const STYLE = `
  svg { display: block; width: 100%; height: auto; max-height: calc(var(--room) - 2px); cursor: zoom-in; }
  :host(.full) svg { width: var(--natural); max-height: none; cursor: zoom-out; }`;

function prepare(holder) {
  const zoom = () => holder.classList.toggle("full");
  holder.tabIndex = 0;
  holder.setAttribute("role", "group");
  holder.setAttribute("aria-label", "Diagram. Enter zooms in and out.");
  holder.addEventListener("click", zoom);
  holder.addEventListener("keydown", ({ key }) => key === "Enter" && zoom());
  return holder.attachShadow({ mode: "open" });
}

export function showDiagram(holder, text) {
  const root = holder.shadowRoot ?? prepare(holder);
  const svg = text && new DOMParser().parseFromString(text, "image/svg+xml").documentElement;
  if (svg) holder.style.setProperty("--natural", svg.getAttribute("width"));
  fill(root, el("style", {}, STYLE), svg);
}
