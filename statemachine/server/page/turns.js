// Which agents have finished a turn that nobody at this browser has seen.
import { Saved } from "./saved.js";

const finishedRun = ({ meta }) => (meta.last_turn === "finished" ? meta.last_turn_run : null);

export class Turns {
  #saved = new Saved("seen");
  // The run that was last seen to be finished, by agent.
  #seen = this.#saved.read();

  constructor(roster, onChange) {
    Object.assign(this, { roster, onChange });
    window.addEventListener("storage", ({ key }) => {
      if (key !== this.#saved.key) return;
      this.#seen = this.#saved.read();
      onChange();
    });
  }

  isUnseen(snapshot) {
    return finishedRun(snapshot) !== null && this.#seen.get(snapshot.agent) !== finishedRun(snapshot);
  }

  markSeen(snapshots) {
    const unseen = snapshots.filter((snapshot) => this.isUnseen(snapshot));
    if (unseen.length === 0) return;
    for (const snapshot of unseen) this.#seen.set(snapshot.agent, finishedRun(snapshot));
    this.#saved.write([...this.#seen].filter(([id]) => this.roster.agents.has(id)));
    this.onChange();
  }

  // A host may give its next run the same id.
  changed(id) {
    const snapshot = this.roster.agents.get(id)?.snapshot;
    if (snapshot && finishedRun(snapshot) === null && this.#seen.delete(id)) this.#saved.write(this.#seen);
  }
}
