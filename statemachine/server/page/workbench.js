// Tries a machine on a scratch agent. The steps are kept here, and the service replays them.
import { get, post } from "./api.js";
import { showDiagram } from "./diagram.js";
import { byId, download, el, fill, refill } from "./dom.js";
import { eventForm } from "./forms.js";
import { attempts, badge, reasonOf } from "./words.js";

export class Workbench {
  #name = null;
  #machine = null;
  #steps = [];
  #scenario = "";
  #queue = Promise.resolve();

  constructor() {
    const clock = byId("bench-clock");
    clock.onsubmit = (event) => {
      event.preventDefault();
      this.#add({ wait: clock.elements.wait.value });
    };
    clock.addEventListener("click", ({ target }) => target.type === "button" && this.#add({ wait: target.value }));
    byId("bench-machine").onchange = () => this.#inTurn(() => this.#load());
    byId("bench-event").onchange = () => this.#drawForm();
    byId("bench-undo").onclick = () => this.#inTurn(() => this.#try(this.#steps.slice(0, -1)));
    byId("bench-reset").onclick = () => this.#inTurn(() => this.#try([]));
    byId("bench-download").onclick = () => this.#inTurn(() => download(`${this.#machine.name}.scenarios.yaml`, this.#scenario));
  }

  // When a file has been saved, the same steps are tried on the new version.
  follow({ machines, versions }) {
    const menu = byId("bench-machine");
    refill(menu, machines, () => machines.map((name) => el("option", { value: name }, name.split(/[\\/]/).at(-1))));
    const version = versions[menu.value];
    if (version !== this.#machine?.version) this.#inTurn(() => version !== this.#machine?.version && this.#load());
  }

  // Each change builds on the last, however fast they are clicked.
  #inTurn(work) {
    this.#queue = this.#queue.then(work).catch((error) => fill(byId("bench-problem"), error.message));
  }

  #add(step) {
    this.#inTurn(() => this.#try([...this.#steps, step]));
  }

  async #load() {
    const name = byId("bench-machine").value;
    this.#machine = await get("api/page/machine", { name });
    if (name !== this.#name) this.#steps = [];
    this.#name = name;
    const menu = byId("bench-event");
    const chosen = menu.value;
    fill(menu, Object.keys(this.#machine.events).map((event) => el("option", { selected: event === chosen }, event)));
    this.#drawForm();
    await this.#try(this.#steps);
  }

  #drawForm() {
    const send = byId("bench-event").value;
    const fields = this.#machine.events[send];
    refill(byId("bench-form"), [send, fields], () => fields && eventForm(fields, "Send", (data) => this.#add({ send, data })));
  }

  async #try(steps) {
    const { log, snapshot, variables, explanation, diagram, scenario } = await post("api/page/workbench", { machine: this.#name, steps });
    this.#steps = steps;
    this.#scenario = scenario;
    const note = snapshot.note && [" ", el("bdi", { class: "note" }, snapshot.note)];
    const elapsed = el("span", { class: "muted" }, ` · clock at +${log.at(-1).elapsed}`);
    fill(byId("bench-problem"));
    fill(byId("bench-now"), badge(this.#machine, snapshot), " ", reasonOf(this.#machine, snapshot), note, elapsed);
    fill(byId("bench-next"), attempts(explanation));
    fill(byId("bench-variables"), Object.entries(variables).map(([name, value]) => [el("dt", {}, name), el("dd", {}, JSON.stringify(value))]));
    fill(byId("bench-log"), log.reverse().map((entry, age) => this.#entry(entry, age === 0)));
    showDiagram(byId("bench-diagram"), diagram);
    byId("bench-undo").disabled = byId("bench-reset").disabled = steps.length === 0;
  }

  #entry({ step, elapsed, refused, failure, explanation, snapshots, outputs }, isLatest) {
    const data = Object.keys(step.data ?? {}).length > 0 && el("code", {}, JSON.stringify(step.data));
    const tried = explanation && attempts(explanation);
    return el(
      "li",
      {},
      el("strong", {}, step.send ?? (step.wait ? `wait ${step.wait}` : "start")),
      " ",
      data,
      el("span", { class: "muted" }, ` +${elapsed}`),
      refused && el("p", { class: "problem" }, `Refused: ${refused}`),
      failure && el("p", { class: "problem" }, failure),
      snapshots.length > 0 && el("p", { class: "buttons" }, snapshots.map((snapshot) => ["→", badge(this.#machine, snapshot)])),
      outputs.map((item) => el("small", {}, `Output ${item.output} `, el("code", {}, JSON.stringify(item.data)))),
      tried ? el("details", { open: isLatest }, el("summary", {}, explanation.summary), tried) : explanation && el("small", {}, explanation.summary),
    );
  }
}
