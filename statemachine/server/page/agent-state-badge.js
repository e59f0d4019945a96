// <agent-state-badge state="waiting" note="Needs approval"></agent-state-badge>
//
// It stands alone, so that any page can load or copy it. Set the attributes, or the `snapshot`
// property. It knows the office's ten states; give `glyph` and `color` for any other.
(() => {
  const OFFICE = {
    idle: ["○", "#57606a"],
    working: ["●", "#1a7f37"],
    focused: ["◎", "#0969da"],
    waiting: ["◔", "#9a6700"],
    blocked: ["■", "#bc4c00"],
    overloaded: ["▲", "#bf3989"],
    recovering: ["◐", "#1b7c83"],
    degraded: ["▽", "#5e6f00"],
    meeting: ["◆", "#8250df"],
    error: ["×", "#cf222e"],
  };

  const sheet = new CSSStyleSheet();
  sheet.replaceSync(`
    :host { display: inline-block; }
    :host([hidden]) { display: none; }
    [part] {
      --ink: light-dark(color-mix(in oklab, var(--hue) 88%, black), color-mix(in oklab, var(--hue) 50%, white));
      display: inline-flex; gap: .35em; padding: 0 .6em; border-radius: 1em; white-space: nowrap;
      font-size: .9em; font-weight: 600; line-height: 1.6; color: var(--ink);
      background: color-mix(in srgb, var(--ink) 10%, transparent);
      border: 1px solid color-mix(in srgb, var(--ink) 30%, transparent);
    }
    :host([stale]) [part] { border: 1px dashed var(--ink); background: none; }`);

  class AgentStateBadge extends HTMLElement {
    static observedAttributes = ["state", "note", "stale", "glyph", "color"];
    #pill = document.createElement("span");
    #glyph = this.#pill.appendChild(document.createElement("span"));
    #label = this.#pill.appendChild(document.createElement("span"));
    #snapshot = null;

    constructor() {
      super();
      const root = this.attachShadow({ mode: "open" });
      root.adoptedStyleSheets = [sheet];
      root.append(this.#pill);
      this.#pill.part = "badge";
      this.#glyph.ariaHidden = "true";
    }

    // A page may have set the property before this script loaded.
    connectedCallback() {
      if (!Object.hasOwn(this, "snapshot")) return;
      const early = this.snapshot;
      delete this.snapshot;
      this.snapshot = early;
    }

    get snapshot() {
      return this.#snapshot;
    }

    set snapshot(snapshot) {
      this.#snapshot = snapshot;
      this.setAttribute("state", snapshot?.state ?? "");
      this.setAttribute("note", snapshot?.note ?? "");
      this.toggleAttribute("stale", snapshot?.meta?.stale === true);
    }

    attributeChangedCallback() {
      const state = this.getAttribute("state") || "unknown";
      const [glyph, color] = Object.hasOwn(OFFICE, state) ? OFFICE[state] : ["•", OFFICE.idle[1]];
      const note = this.getAttribute("note");
      this.#glyph.textContent = this.getAttribute("glyph") || glyph;
      this.#label.textContent = this.hasAttribute("stale") ? `${state} (stale)` : state;
      this.#pill.style.setProperty("--hue", this.getAttribute("color") || color);
      if (note) this.#pill.title = note;
      else this.#pill.removeAttribute("title");
    }
  }

  if (!customElements.get("agent-state-badge")) customElements.define("agent-state-badge", AgentStateBadge);
})();
