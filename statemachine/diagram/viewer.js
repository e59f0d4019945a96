// <diagram-viewer>: pan, zoom, fit and follow, for the office page, the workbench, the gallery and the manual.
// It is a plain script with no imports, because the gallery inlines it and opens from a file.
(() => {
  const SMALLEST_TEXT_PX = 11.1;
  const LARGEST_SCALE = 5;
  const MARGIN_PX = 24;
  const ZOOM_STEP = 1.3;
  const ARROWS = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };

  // A page with a theme switch of its own sets --dark to 0 or 1.
  const TEMPLATE = `<style>
    :host { --dark: 0; display: grid; grid-template: minmax(0, 1fr) / minmax(0, 1fr); position: relative; overflow: clip; }
    @media (prefers-color-scheme: dark) { :host { --dark: 1; } }
    #window { position: relative; overflow: clip; background: #fff; cursor: grab; touch-action: none; user-select: none;
      filter: invert(calc(var(--dark) * .9)) hue-rotate(calc(var(--dark) * 180deg)); }
    #window:active { cursor: grabbing; }
    #window:focus-visible { outline: none; }
    #window:focus-visible::after { content: ""; position: absolute; inset: 0; border: 2px solid #0969da; pointer-events: none; }
    #sheet { position: absolute; }
    #sheet > svg, ::slotted(*) { position: absolute; width: 100%; height: 100%; }
    ::slotted(*) { pointer-events: none; }
    #tools { position: absolute; right: .5rem; bottom: .5rem; display: flex; gap: .25rem; }
    button { min-width: 2rem; height: 2rem; padding: 0 .6rem; font: inherit; color: inherit; cursor: pointer; border-radius: 6px;
      background: light-dark(#fff, #262d37); border: 1px solid light-dark(#8c959f, #6e7781); }
    button[aria-pressed="true"] { color: light-dark(#fff, #0f1318); background: light-dark(#0969da, #79b8ff); }
  </style>
  <div id="window" tabindex="0" role="group" aria-label="Diagram. Arrows pan, plus and minus zoom, 0 fits, and F follows the active state.">
    <div id="sheet"><slot></slot></div>
  </div>
  <div id="tools">
    <button id="out" aria-label="Zoom out" title="Zoom out (-)">−</button>
    <button id="in" aria-label="Zoom in" title="Zoom in (+)">+</button>
    <button id="fit" title="Show the whole diagram (0)">Fit</button>
    <button id="follow" title="Keep the active state in view (F)">Follow</button>
  </div>`;

  const clamp = (value, one, other) => Math.min(Math.max(value, Math.min(one, other)), Math.max(one, other));

  class DiagramViewer extends HTMLElement {
    #root = this.attachShadow({ mode: "open", delegatesFocus: true });
    #window;
    #svg = null;
    #active = [];
    // The sheet's corner in the window, and pixels to a unit of the drawing. No scale means "just opened".
    #view = { x: 0, y: 0, scale: 0 };
    #mode = "follow";
    #pointers = new Map();

    constructor() {
      super();
      this.#root.innerHTML = TEMPLATE;
      this.#window = this.#root.getElementById("window");
      const actions = {
        in: () => this.#zoom(ZOOM_STEP),
        out: () => this.#zoom(1 / ZOOM_STEP),
        fit: () => this.#arrange("fit"),
        follow: () => this.#arrange(this.#mode === "follow" ? "free" : "follow"),
      };
      for (const [id, action] of Object.entries(actions)) this.#root.getElementById(id).onclick = action;
      this.#listenToKeys({ "+": actions.in, "=": actions.in, "-": actions.out, 0: actions.fit, f: actions.follow });
      this.#listenToPointers();
      new ResizeObserver(() => this.#arrange()).observe(this.#window);
    }

    // Takes SVG text, or null for nothing. A drawing of the same size keeps the reader's place.
    show(text) {
      if (text === this.text) return;
      const old = this.#svg;
      this.text = text;
      this.#svg = text && new DOMParser().parseFromString(text, "image/svg+xml").documentElement;
      old?.remove();
      if (!text) return;
      this.#root.getElementById("sheet").prepend(this.#svg);
      if (old?.getAttribute("viewBox") !== this.#svg.getAttribute("viewBox")) [this.#view, this.#mode] = [{ x: 0, y: 0, scale: 0 }, "follow"];
      this.#follow(this.#svg.getAttribute("data-follow")?.split(" ") ?? []);
    }

    // A child of the viewer, such as an <img>, is drawn in place of the SVG, which then only serves
    // to measure by. This names the elements that are active in that child.
    markActive(ids) {
      this.#svg.style.visibility = "hidden";
      this.#follow(ids);
    }

    #follow(ids) {
      this.#active = ids.map((id) => this.#svg.getElementById(id)).filter(Boolean);
      this.#arrange();
    }

    get #size() {
      return this.#svg.viewBox.baseVal;
    }

    get #fittingScale() {
      return Math.min(this.#window.clientWidth / this.#size.width, this.#window.clientHeight / this.#size.height, 1.5);
    }

    // A card is read across, so it opens with its whole width in view.
    get #readableScale() {
      const byWidth = Math.min(this.#window.clientWidth / this.#size.width, 1.2);
      if (this.#svg.getAttribute("data-fit") === "width") return byWidth;
      const sizes = [...this.#svg.querySelectorAll("text")].map((text) => parseFloat(getComputedStyle(text).fontSize));
      return Math.max(this.#fittingScale, SMALLEST_TEXT_PX / Math.min(...sizes));
    }

    #arrange(mode = this.#mode) {
      if (!this.#svg || !this.#window.clientWidth) return;
      if (mode === "fit") this.#view.scale = this.#fittingScale;
      else if (!this.#view.scale || (this.#mode === "fit" && mode === "follow")) this.#view.scale = this.#readableScale;
      this.#mode = mode;
      this.#move(0, 0);
      if (mode === "follow" && this.#active.length) this.#centreOnActive();
    }

    // They are listed by importance. Each one joins the view only if those before it still fit.
    #centreOnActive() {
      const frame = this.#window.getBoundingClientRect();
      const box = this.#active.map((element) => element.getBoundingClientRect()).reduce((kept, next) => {
        const [left, top] = ["left", "top"].map((side) => Math.min(kept[side], next[side]));
        const [right, bottom] = ["right", "bottom"].map((side) => Math.max(kept[side], next[side]));
        return right - left < frame.width && bottom - top < frame.height ? { left, top, right, bottom } : kept;
      });
      this.#move((frame.left + frame.right - box.left - box.right) / 2, (frame.top + frame.bottom - box.top - box.bottom) / 2);
    }

    // The drawing cannot be dragged out of sight. Unless the reader placed it, a small one is centred.
    #move(dx, dy) {
      const view = this.#view;
      const [width, height] = [this.#size.width * view.scale, this.#size.height * view.scale];
      const place = (at, length, room) => {
        if (this.#mode === "free") return clamp(at, MARGIN_PX - length, room - MARGIN_PX);
        return length <= room + 1 ? (room - length) / 2 : clamp(at, 0, room - length);
      };
      view.x = place(view.x + dx, width, this.#window.clientWidth);
      view.y = place(view.y + dy, height, this.#window.clientHeight);
      this.#root.getElementById("sheet").style.cssText = `left: ${view.x}px; top: ${view.y}px; width: ${width}px; height: ${height}px`;
      this.#root.getElementById("follow").ariaPressed = this.#mode === "follow";
    }

    #pan(dx, dy) {
      if (!this.#svg) return;
      this.#mode = "free";
      this.#move(dx, dy);
    }

    // What is under the point stays there. With no point it is the middle, and following goes on.
    #zoom(factor, point) {
      if (!this.#svg) return;
      const view = this.#view;
      const frame = this.#window.getBoundingClientRect();
      const [x, y] = point ? [point.clientX - frame.left, point.clientY - frame.top] : [frame.width / 2, frame.height / 2];
      const grown = clamp(view.scale * factor, this.#fittingScale / 2, LARGEST_SCALE) / view.scale;
      view.scale *= grown;
      if (!point && this.#mode === "follow") this.#arrange();
      else this.#pan((x - view.x) * (1 - grown), (y - view.y) * (1 - grown));
    }

    #listenToKeys(keys) {
      this.#window.onkeydown = (event) => {
        const arrow = ARROWS[event.key];
        const action = arrow ? () => this.#pan(arrow[0] * 60, arrow[1] * 60) : keys[event.key.toLowerCase()];
        if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
        event.preventDefault();
        action();
      };
    }

    #listenToPointers() {
      const pointers = this.#pointers;
      const gap = (one, other) => Math.hypot(one.clientX - other.clientX, one.clientY - other.clientY) || 1;
      this.#window.onpointerdown = (event) => {
        if (event.button !== 0) return;
        pointers.set(event.pointerId, event);
        this.#window.setPointerCapture(event.pointerId);
      };
      this.#window.onpointerup = this.#window.onpointercancel = (event) => pointers.delete(event.pointerId);
      this.#window.onpointermove = (event) => {
        const last = pointers.get(event.pointerId);
        if (!last || (last.clientX === event.clientX && last.clientY === event.clientY)) return;
        const other = [...pointers.values()].find((pointer) => pointer !== last);
        if (other) this.#zoom(gap(event, other) / gap(last, other), other);
        else this.#pan(event.clientX - last.clientX, event.clientY - last.clientY);
        pointers.set(event.pointerId, event);
      };
      // A pinch on a trackpad comes as small turns of the wheel with Ctrl held.
      // On a page that scrolls, the plain wheel is left to the page until the diagram is clicked.
      const onWheel = (event) => {
        if (!event.ctrlKey && !this.matches(":focus-within") && document.documentElement.scrollHeight > innerHeight + 1) return;
        event.preventDefault();
        this.#zoom(Math.exp(-clamp(event.deltaY * (event.ctrlKey ? 5 : 1), -120, 120) / 500), event);
      };
      this.#window.addEventListener("wheel", onWheel, { passive: false });
    }
  }

  customElements.define("diagram-viewer", DiagramViewer);
})();
