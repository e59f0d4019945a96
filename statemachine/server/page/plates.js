// The nameplates, with those who need a person first, and the search and the counts that filter them.
import { byId, el, fill, keepingFocus } from "./dom.js";
import { needOf } from "./roster.js";
import { addressOf, badge, beneath, machineOf, needsOf, reasonOf, subjectOf, ticking } from "./words.js";

const MOST_SHOWN = 500;
const ROOMY_UP_TO = 30;
const NEEDS_ON_A_PLATE = 3;
// Counted and filtered as if it were a state.
const FINISHED = Symbol("finished");
const byName = new Intl.Collator(undefined, { numeric: true }).compare;
const byLetters = new Intl.Collator("en", { usage: "search", sensitivity: "base" }).compare;
const byUrgency = (a, b) => (a.neededSince ?? Infinity) - (b.neededSince ?? Infinity) || byName(a.name, b.name);

// Whatever the case and the accents.
function contains(text, sought) {
  for (let at = 0; at + sought.length <= text.length; at++) if (byLetters(text.slice(at, at + sought.length), sought) === 0) return true;
  return false;
}

// Each agent followed by its children. One whose parent is not in the list stands by itself.
function underParents(agents) {
  const ids = new Set(agents.map(({ snapshot }) => snapshot.agent));
  const byParent = Map.groupBy(agents, ({ parent }) => (ids.has(parent) ? parent : null));
  const below = (parent) => (byParent.get(parent) ?? []).flatMap((agent) => [agent, ...below(agent.snapshot.agent)]);
  return below(null);
}

export class Plates {
  #plates = new Map();
  #counters = new Map();
  #matches = new Map();
  #only = null;
  #isDue = false;

  // `onFound` is given the ids that pass the filters, in order.
  constructor(page, onFound) {
    Object.assign(this, { page, onFound });
    byId("search").oninput = () => {
      this.#matches.clear();
      this.redraw();
    };
    byId("mark-seen").onclick = () => page.turns.markSeen([...page.roster.agents.values()].map(({ snapshot }) => snapshot));
  }

  redraw() {
    if (this.#isDue) return;
    this.#isDue = true;
    requestAnimationFrame(() => {
      this.#isDue = false;
      keepingFocus(byId("floor"), () => {
        this.#drawCounts();
        this.#drawPlates();
      });
    });
  }

  focus(id) {
    this.#plates.get(id)?.focus();
  }

  #drawCounts() {
    const { machine, roster, turns } = this.page;
    const snapshots = [...roster.agents.values()].map(({ snapshot }) => snapshot);
    const counts = new Map(Object.keys(machine.states).map((state) => [state, 0]));
    for (const { state } of snapshots) counts.set(state, (counts.get(state) ?? 0) + 1);
    counts.set(FINISHED, snapshots.filter((snapshot) => turns.isUnseen(snapshot)).length);
    byId("mark-seen").hidden = counts.get(FINISHED) === 0;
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
    const counter = el("button", { type: "button", onclick }, state === FINISHED ? finishedMark() : badge(this.page.machine, { state }), el("span"));
    this.#counters.set(state, byId("counts").insertBefore(counter, byId("mark-seen")));
    return counter;
  }

  #find() {
    const sought = byId("search").value.trim().normalize();
    const isSought = (text) => this.#matches.get(text) ?? this.#matches.set(text, contains(text.normalize(), sought)).get(text);
    const isCounted = (snapshot) => (this.#only === FINISHED ? this.page.turns.isUnseen(snapshot) : [null, snapshot.state].includes(this.#only));
    const passes = ({ name, snapshot }) => isCounted(snapshot) && (!sought || isSought(`${name} ${snapshot.agent}`));
    return underParents([...this.page.roster.agents.values()].filter(passes).sort(byUrgency));
  }

  #drawPlates() {
    const { agents, isLoaded } = this.page.roster;
    const found = this.#find();
    const shown = found.slice(0, MOST_SHOWN);
    const before = this.#plates;
    this.#plates = new Map(shown.map(({ snapshot: { agent } }) => [agent, before.get(agent) ?? newPlate(agent)]));
    for (const [id, plate] of before) if (!this.#plates.has(id)) plate.remove();
    const isNeedy = ({ snapshot }) => needOf(snapshot) !== null;
    this.#arrange(byId("needy"), shown.filter(isNeedy));
    this.#arrange(byId("plates"), shown.filter((agent) => !isNeedy(agent)));
    const [needy, allNeedy] = [found, [...agents.values()]].map((group) => group.filter(isNeedy).length);
    const filtered = allNeedy > needy ? ` The filter hides ${allNeedy - needy}.` : "";
    byId("needy-count").textContent = `${allNeedy} ${allNeedy === 1 ? "needs" : "need"} a person.${filtered}`;
    byId("needs").hidden = allNeedy === 0;
    byId("plates").classList.toggle("crowded", agents.size > ROOMY_UP_TO);
    byId("no-plates").textContent = isLoaded && agents.size > 0 ? footnote(found.length) : "";
    this.onFound(found.map(({ snapshot }) => snapshot.agent));
  }

  // Plates that stay are left in place, so that the keyboard's focus stays too.
  #arrange(holder, agents) {
    const plates = agents.map((agent) => this.#inscribed(agent));
    const ids = new Set(agents.map(({ snapshot }) => snapshot.agent));
    const parents = new Set(agents.map(({ parent }) => parent));
    agents.forEach(({ snapshot, parent }, index) => {
      plates[index].classList.toggle("parent", parents.has(snapshot.agent));
      plates[index].classList.toggle("child", ids.has(parent));
      // Those after a family begin a new row.
      plates[index].classList.toggle("apart", ids.has(agents[index - 1]?.parent) && agents[index - 1].parent !== parent);
    });
    const staying = new Set(plates);
    for (const plate of [...holder.children]) if (!staying.has(plate)) plate.remove();
    let next = holder.firstChild;
    for (const plate of plates) {
      if (plate === next) next = plate.nextSibling;
      else holder.insertBefore(plate, next);
    }
  }

  #inscribed({ snapshot, since, neededSince }) {
    const { machine, roster, turns } = this.page;
    const plate = this.#plates.get(snapshot.agent);
    const label = roster.labelOf(snapshot.agent);
    const key = [machine.version, label, snapshot.seq, snapshot.updatedAt, since, neededSince, turns.isUnseen(snapshot)].join();
    if (plate.key === key) return plate;
    plate.key = key;
    const need = needOf(snapshot);
    const notes = need ? needsOf(snapshot) : [snapshot.note].filter(Boolean);
    const hidesOverride = snapshot.overlays.includes("override") && snapshot.reason !== "manual_override";
    plate.style.setProperty("--accent", machineOf(machine, snapshot).states[snapshot.state]?.color || "gray");
    return fill(
      plate,
      el("bdi", { class: "name" }, label),
      el("span", { class: "since muted", title: need ? "Time waiting for a person" : "Time in this state" }, ticking(neededSince ?? since)),
      el("span", {}, badge(machine, snapshot), " ", beneath(machine, snapshot), turns.isUnseen(snapshot) && [" ", finishedMark()], hidesOverride && el("small", {}, "Has a hidden override.")),
      subjectOf(snapshot) && el("bdi", { class: "note subject" }, subjectOf(snapshot)),
      !need && el("span", { class: "reason" }, reasonOf(machine, snapshot)),
      notes.slice(0, NEEDS_ON_A_PLATE).map((note) => el("bdi", { class: "note", title: note }, note)),
      notes.length > NEEDS_ON_A_PLATE && el("small", {}, `and ${notes.length - NEEDS_ON_A_PLATE} more`),
    );
  }
}

const newPlate = (id) => el("a", { class: "plate", href: addressOf(id), "data-agent": id });

const finishedMark = () => el("span", { class: "finished", title: "It has finished a turn since you last opened it." }, "✓ finished");

function footnote(found) {
  if (found === 0) return "No agent matches.";
  return found > MOST_SHOWN ? `Showing ${MOST_SHOWN} of ${found}. Search, or choose a state, to find the rest.` : "";
}
