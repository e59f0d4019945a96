// Elements are made only here, and a string only ever becomes a text node.

export const byId = (id) => document.getElementById(id);

// What tells a control from its neighbours, whichever drawing it belongs to.
const identityOf = (control) => control.getAttribute("href") ?? control.getAttribute("name") ?? control.tagName;

// If `change` moves or replaces the control that has the keyboard's focus, that control gets it back.
export function keepingFocus(parent, change) {
  const focused = document.activeElement;
  if (focused === parent || !parent.contains(focused)) return change();
  const alike = () => [...parent.querySelectorAll(focused.tagName)].filter((control) => identityOf(control) === identityOf(focused));
  const place = alike().indexOf(focused);
  change();
  (focused.isConnected ? focused : (alike()[place] ?? alike().at(-1)))?.focus({ preventScroll: true });
}

export function fill(parent, ...children) {
  keepingFocus(parent, () => parent.replaceChildren(...children.flat(Infinity).filter(Boolean)));
  return parent;
}

export function el(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice("on".length), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

// Redrawing what has not changed would lose a selection, and make a screen reader repeat itself.
export function refill(parent, data, draw) {
  const key = JSON.stringify(data);
  if (parent.drawnFrom !== key) fill(parent, draw(data));
  parent.drawnFrom = key;
}

export function download(name, text) {
  const href = URL.createObjectURL(new Blob([text]));
  el("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
