// Every agent's latest snapshot, its name and when it came into its state, kept live.
import { get, throttled } from "./api.js";

export class Roster {
  agents = new Map();
  #changes = 0;
  #isBehind = true;
  #stream;

  // `onChange` is given the id of an agent that changed, came or went.
  constructor(onChange) {
    this.onChange = onChange;
  }

  nameOf = (id) => this.agents.get(id)?.name ?? id;

  // A browser retries a broken stream by itself, but not one that was refused.
  // It also allows only six connections to a host, so a tab out of sight gives its own up.
  listen() {
    if (document.hidden) return this.#stream?.close();
    if (this.#stream && this.#stream.readyState !== EventSource.CLOSED) return;
    this.#stream = new EventSource("api/stream");
    this.#stream.onmessage = ({ data }) => this.#take(JSON.parse(data));
    this.#stream.onopen = () => {
      this.#isBehind = true;
      this.refresh();
    };
  }

  // A new name and a removal make no snapshot, so they are asked for.
  refresh = throttled(500, async () => {
    const asked = this.#changes;
    const isNoNewer = (id) => (this.agents.get(id)?.change ?? 0) <= asked;
    const everyone = this.#isBehind ? await get("api/agents") : [];
    this.#isBehind = false;
    const rows = new Map((await get("api/page/roster")).map(([id, ...row]) => [id, row]));
    for (const id of this.agents.keys()) {
      if (!rows.has(id) && isNoNewer(id)) {
        this.agents.delete(id);
        this.onChange(id);
      }
    }
    for (const snapshot of everyone) if (isNoNewer(snapshot.agent)) this.#take(snapshot);
    for (const [id, row] of rows) this.#describe(id, ...row);
  });

  #take(snapshot) {
    const id = snapshot.agent;
    const old = this.agents.get(id);
    const since = old?.snapshot.state === snapshot.state ? old.since : Date.parse(snapshot.updatedAt);
    this.agents.set(id, { name: old?.name ?? id, snapshot, since, change: ++this.#changes });
    this.onChange(id);
    if (!old && snapshot.seq === 1) this.refresh();
  }

  #describe(id, seq, name, since) {
    const agent = this.agents.get(id);
    if (!agent) return;
    const known = { name, since: agent.snapshot.seq === seq ? since : agent.since };
    if (known.name === agent.name && known.since === agent.since) return;
    Object.assign(agent, known);
    this.onChange(id);
  }
}
