// Every agent's latest snapshot, its name, and since when it has been in its state and needed a person.
import { get, throttled } from "./api.js";

const LONGEST_NAME = 100;

export const needOf = (snapshot) => snapshot.meta.needs_person ?? null;

// Names that differ often do so at their ends.
function shortened(name) {
  const letters = [...name.normalize()];
  if (letters.length > LONGEST_NAME) letters.splice(LONGEST_NAME / 2, letters.length - LONGEST_NAME, "…");
  return letters.join("");
}

export class Roster {
  agents = new Map();
  isLoaded = false;
  // Of all the tabs on this service, one stays live when it is out of sight, and gives the notices.
  givesNotices = false;
  #changes = 0;
  #isBehind = true;
  #promised = new Map();
  #bearers = null;
  #stream;
  #openings = 0;
  #lock;

  // `onChange` is given the id of an agent that changed, came or went.
  constructor(onChange) {
    this.onChange = onChange;
  }

  // Whether it has caught up since the stream last opened.
  get isCurrent() {
    return this.#stream?.readyState === EventSource.OPEN && !this.#isBehind;
  }

  // Its name, with its id if another agent's name looks the same.
  labelOf(id) {
    const { label = id, name } = this.agents.get(id) ?? {};
    this.#bearers ??= Map.groupBy(this.agents.values(), (agent) => agent.label);
    if (!(this.#bearers.get(label)?.length > 1)) return label;
    return name === id ? id : `${label} (${id})`;
  }

  childrenOf(id) {
    return [...this.agents].filter(([, agent]) => agent.parent === id).map(([child]) => child);
  }

  // Call it whenever the service has answered. A tab that is not signed in must not take the lock.
  listen() {
    // The lock is held until the tab closes. Plain HTTP from another host has no locks, and no notices.
    this.#lock ??= navigator.locks?.request(`watch:${location.pathname}`, () => {
      this.givesNotices = true;
      this.onChange();
      return new Promise(() => {});
    });
    // A browser allows only six connections to a host, so a tab out of sight gives its own up.
    if (document.hidden && !this.givesNotices) return this.hangUp();
    if (this.#stream && this.#stream.readyState !== EventSource.CLOSED) return;
    this.#stream = new EventSource("api/stream");
    this.#stream.onmessage = ({ data }) => this.#take(JSON.parse(data));
    this.#stream.onerror = () => this.hangUp();
    this.#stream.onopen = () => {
      this.#openings++;
      this.#isBehind = true;
      this.refresh();
    };
  }

  // A stream that resumed would replay all that it missed as news. A new one starts from how things stand.
  hangUp() {
    this.#stream?.close();
  }

  // The stream tells of no new name and no removal, since neither makes a snapshot. This fetches them.
  refresh = throttled(500, async () => {
    const asked = this.#changes;
    const isNoNewer = (id) => (this.agents.get(id)?.change ?? 0) <= asked;
    // The snapshots that the last roster listed should have come by now, unless the stream is shut or stuck.
    const hasMissed = [...this.#promised].some(([id, [seq]]) => (this.agents.get(id)?.snapshot.seq ?? 0) < seq);
    const [openings, wasBehind] = [this.#openings, this.#isBehind];
    const everyone = wasBehind || hasMissed ? await get("api/agents") : [];
    const rows = (this.#promised = new Map((await get("api/page/roster")).map(([id, ...row]) => [id, row])));
    for (const id of this.agents.keys()) {
      if (!rows.has(id) && isNoNewer(id)) {
        this.agents.delete(id);
        this.#bearers = null;
        this.onChange(id);
      }
    }
    for (const snapshot of everyone) if (isNoNewer(snapshot.agent)) this.#take(snapshot);
    for (const [id, row] of rows) this.#describe(id, ...row);
    if (!wasBehind) return;
    this.#isBehind = openings !== this.#openings;
    this.isLoaded = true;
    this.onChange();
  });

  #take(snapshot) {
    const id = snapshot.agent;
    const old = this.agents.get(id);
    const at = Date.parse(snapshot.updatedAt);
    const since = old?.snapshot.state === snapshot.state ? old.since : at;
    const neededSince = needOf(snapshot) && (old?.neededSince ?? at);
    this.agents.set(id, { name: id, label: shortened(id), ...old, snapshot, since, neededSince, change: ++this.#changes });
    if (!old) this.#bearers = null;
    this.onChange(id);
    if (!old && !this.#isBehind) this.refresh();
  }

  #describe(id, seq, name, since, neededSince, parent) {
    const agent = this.agents.get(id);
    if (!agent) return;
    const known = agent.snapshot.seq === seq ? { name, parent, isNamed: true, since, neededSince } : { name, parent, isNamed: true };
    if (Object.entries(known).every(([key, value]) => agent[key] === value)) return;
    if (name !== agent.name) this.#bearers = null;
    Object.assign(agent, known, { label: shortened(name) });
    this.onChange(id);
  }
}
