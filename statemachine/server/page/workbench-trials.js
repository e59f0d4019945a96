// A machine's trial, and the earlier ones that Undo returns to. A trial is the steps, the parameters and the starting time.
import { Saved } from "./saved.js";

const NEW_TRIAL = { steps: [], params: {}, start: null };
const [KEPT_ONE_BY_ONE, MOST_KEPT] = [20, 50];

// Each tab has its own history. Every change also joins a shared one, from which a new tab starts.
const own = new Saved("trials", sessionStorage);
const shared = new Saved("trials");

const isSame = (a, b) => JSON.stringify(a) === JSON.stringify(b);
const cut = (trial, length) => ({ ...trial, steps: trial.steps.slice(0, length) });

// Of the older trials, one that a later one only adds steps to is dropped.
function save(place, machine, trials) {
  const isKept = (trial, index) => index >= trials.length - KEPT_ONE_BY_ONE || !trials.slice(index + 1).some((later) => isSame(trial, cut(later, trial.steps.length)));
  place.write(place.read().set(machine, trials.filter(isKept).slice(-MOST_KEPT)));
}

export class Trials {
  #machine;
  #all;

  constructor(machine) {
    this.#machine = machine;
    const beforeHistories = JSON.parse(localStorage.getItem(`workbench:${machine}`));
    this.#all = own.read().get(machine) ?? shared.read().get(machine) ?? [beforeHistories ?? NEW_TRIAL];
    save(own, machine, this.#all);
  }

  get current() {
    return this.#all.at(-1);
  }

  add(trial) {
    if (isSame(trial, this.current)) return;
    this.#all.push(trial);
    this.#save();
  }

  // With no earlier trial left, it drops the last step.
  undo() {
    this.#all = this.#all.length > 1 ? this.#all.slice(0, -1) : [cut(this.current, -1)];
    this.#save();
  }

  #save() {
    save(own, this.#machine, this.#all);
    save(shared, this.#machine, [...(shared.read().get(this.#machine) ?? this.#all.slice(0, -1)), this.current]);
  }
}
