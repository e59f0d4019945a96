// The nameplates, and the counts by state that filter them.
import { byId, el, fill } from "./dom.js";
import { badge, clock, duration, reasonOf } from "./words.js";

const MOST_SHOWN = 500;
const ROOMY_UP_TO = 30;
const byName = new Intl.Collator(undefined, { numeric: true }).compare;

export class Plates {
  #plates = new Map();
  #counters = new Map();
  #only = null;
  #isDue = false;

  constructor(page, open) {
    Object.assign(this, { page, open });
    byId("search").oninput = () => this.redraw();
    setInterval(() => this.#tick(), 1000);
  }

  redraw() {
    if (this.#isDue) return;
    this.#isDue = true;
    requestAnimationFrame(() => {
      this.#isDue = false;
      this.#drawCounts();
      this.#drawPlates();
      this.#tick();
    });
  }

  #drawCounts() {
    const { machine, roster } = this.page;
    const counts = new Map(Object.keys(machine.states).map((state) => [state, 0]));
    for (const { snapshot } of roster.agents.values()) counts.set(snapshot.state, (counts.get(snapshot.state) ?? 0) + 1);
    for (const state of this.#counters.keys()) if (!counts.has(state)) counts.set(state, 0);
    for (const [state, count] of counts) {
      const counter = this.#counters.get(state) ?? this.#newCounter(state);
      counter.hidden = count === 0 && state !== this.#only;
      counter.setAttribute("aria-pressed", state === this.#only);
      counter.lastChild.textContent = count;
    }
  }

  #newCounter(state) {
    const onclick = () => {
      this.#only = this.#only === state ? null : state;
      this.redraw();
    };
    const counter = el("button", { type: "button", onclick }, badge(this.page.machine, { state }), el("span"));
    this.#counters.set(state, byId("counts").appendChild(counter));
    return counter;
  }

  #drawPlates() {
    const { agents } = this.page.roster;
    const sought = byId("search").value.trim().toLowerCase();
    const matches = ({ name, snapshot }) =>
      [null, snapshot.state].includes(this.#only) && `${name} ${snapshot.agent}`.toLowerCase().includes(sought);
    const found = [...agents.values()].filter(matches).sort((a, b) => byName(a.name, b.name));
    const before = this.#plates;
    this.#plates = new Map(found.slice(0, MOST_SHOWN).map(({ snapshot: { agent } }) => [agent, before.get(agent) ?? this.#newPlate(agent)]));
    for (const [id, plate] of before) if (!this.#plates.has(id)) plate.remove();
    // Plates that stay are left in place, so that the keyboard's focus stays too.
    const holder = byId("plates");
    let next = holder.firstChild;
    for (const [id, plate] of this.#plates) {
      if (plate === next) next = plate.nextSibling;
      else holder.insertBefore(plate, next);
      this.#inscribe(plate, agents.get(id));
    }
    holder.classList.toggle("crowded", agents.size > ROOMY_UP_TO);
    byId("no-plates").textContent = footnote(agents.size, found.length);
  }

  #newPlate(id) {
    return el("button", { type: "button", class: "plate", "data-agent": id, "aria-haspopup": "dialog", onclick: () => this.open(id) });
  }

  #inscribe(plate, { name, snapshot, since }) {
    const { machine } = this.page;
    const key = [machine.version, name, snapshot.seq, snapshot.updatedAt].join();
    plate.since = since;
    if (plate.key === key) return;
    plate.key = key;
    plate.style.setProperty("--accent", machine.states[snapshot.state]?.color || "gray");
    fill(
      plate,
      el("bdi", { class: "name" }, name),
      el("span", { class: "since muted", title: "Time in this state" }),
      badge(machine, snapshot),
      el("span", { class: "reason" }, reasonOf(machine, snapshot), snapshot.beneath && ` Beneath: ${snapshot.beneath}.`),
      snapshot.note && el("bdi", { class: "note", title: snapshot.note }, snapshot.note),
    );
  }

  #tick() {
    for (const plate of this.#plates.values()) plate.querySelector(".since").textContent = duration(clock.now() - plate.since);
  }
}

function footnote(all, found) {
  if (all === 0) return "No agents yet. Each appears with its first event, from a source or from POST /api/events.";
  if (found === 0) return "No agent matches.";
  return found > MOST_SHOWN ? `Showing ${MOST_SHOWN} of ${found}. Search, or choose a state, to find the rest.` : "";
}
