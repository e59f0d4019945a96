// Tries a machine on a scratch agent. A trial is the steps, the parameters and the starting time.
// The browser keeps one for each machine, and the service replays it.
import { get, post } from "./api.js";
import { byId, download, el, fill, refill } from "./dom.js";
import { ifNothingHappens, onEvent, others } from "./forecast.js";
import { fieldsForm, setExample, setValues } from "./forms.js";
import { badge, beneath, duration, reasonOf } from "./words.js";
import { logEntry } from "./workbench-log.js";

const API = "api/page/workbench";
const NEW_TRIAL = { steps: [], params: {}, start: null };

const shortName = (name) => name.split(/[\\/]/).at(-1);
const addressOf = (name) => `#workbench/${encodeURIComponent(shortName(name))}`;
const toBase64 = (bytes) => btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
const asTrial = ({ steps, params, start }) => ({ steps, params, start });

function linked(text) {
  try {
    const { steps, params, start } = JSON.parse(new TextDecoder().decode(Uint8Array.from(atob(text), (char) => char.charCodeAt(0))));
    return { steps, params: params ?? {}, start };
  } catch {
    throw new Error("This link is damaged, or was cut short. Your own steps are shown.");
  }
}

export class Workbench {
  #name = null;
  #version = null;
  #machine = null;
  #trial = NEW_TRIAL;
  #earlier = [];
  #uploaded = [];
  #queue = Promise.resolve();

  constructor() {
    const clock = byId("bench-clock");
    clock.onsubmit = (event) => {
      event.preventDefault();
      this.#add({ wait: clock.elements.wait.value });
    };
    clock.addEventListener("click", ({ target }) => target.type === "button" && this.#add({ wait: target.value }));
    byId("bench-machine").onchange = ({ target }) => (location.hash = addressOf(target.value));
    byId("bench-event").onchange = () => this.#drawForm();
    byId("bench-scenario").onchange = ({ target }) => this.#play(this.#scenarios[target.value]);
    byId("bench-open").onclick = () => byId("bench-file").click();
    byId("bench-file").onchange = ({ target }) => this.#inTurn(() => this.#upload(target));
    byId("bench-card").onchange = () => this.#inTurn(() => this.#try(this.#trial));
    byId("bench-undo").onclick = () => this.#inTurn(() => this.#undo());
    byId("bench-reset").onclick = () => this.#inTurn(() => this.#change({ steps: [], start: null }));
    byId("bench-share").onclick = () => this.#inTurn(() => this.#share());
    byId("bench-save").onclick = () => this.#inTurn(() => this.#offerScenario());
  }

  // Shows the machine that the address names. When its file has been saved, the steps run again.
  follow({ machines, versions }, wanted, query) {
    const name = machines.find((item) => shortName(item) === wanted) ?? this.#name ?? machines[0];
    const menu = byId("bench-machine");
    refill(menu, machines, () => machines.map((item) => el("option", { value: item }, shortName(item))));
    // A link is read once. If it stayed in the address, a reload would undo all that came after.
    if (location.hash !== addressOf(name)) history.replaceState(null, "", addressOf(name));
    if (name !== this.#name || versions[name] !== this.#version) {
      [menu.value, this.#name, this.#version] = [name, name, versions[name]];
      this.#inTurn(() => this.#load(name));
    }
    if (wanted && wanted !== shortName(name)) this.#inTurn(() => Promise.reject(new Error(`There is no machine '${wanted}' here.`)));
    else if (query.has("steps")) this.#inTurn(() => this.#change(linked(query.get("steps"))));
  }

  get #scenarios() {
    return [...this.#uploaded, ...this.#machine.scenarios];
  }

  // Each change builds on the last, however fast they are clicked.
  #inTurn(work) {
    this.#queue = this.#queue.then(work).catch((error) => fill(byId("bench-problem"), error.message));
  }

  #add(step) {
    this.#inTurn(() => this.#change({ steps: [...this.#trial.steps, step] }));
  }

  #play(scenario) {
    byId("bench-scenario").value = "";
    this.#inTurn(() => this.#change(asTrial(scenario)));
  }

  async #change(changes) {
    const before = this.#trial;
    await this.#try({ ...before, ...changes });
    this.#earlier.push(before);
  }

  // A reload forgets the earlier trials. Undo then drops the last step.
  async #undo() {
    await this.#try(this.#earlier.at(-1) ?? { ...this.#trial, steps: this.#trial.steps.slice(0, -1) });
    this.#earlier.pop();
  }

  async #load(name) {
    const machine = await get(API, { name }).catch((error) => {
      this.#version = null;
      throw error;
    });
    if (name !== this.#machine?.file) [this.#earlier, this.#uploaded] = [[], []];
    [this.#machine, this.#version] = [{ ...machine, file: name }, machine.version];
    this.#trial = JSON.parse(localStorage.getItem(`workbench:${name}`)) ?? NEW_TRIAL;
    this.#drawMenus();
    // An edit may have removed a parameter that was set.
    const params = Object.entries(this.#trial.params).filter(([key]) => machine.params.some((field) => field.name === key));
    await this.#try({ ...this.#trial, params: Object.fromEntries(params) });
  }

  async #try(trial) {
    const result = await post(API, { machine: this.#machine.file, ...trial, card: byId("bench-card").checked });
    this.#trial = trial;
    this.#draw(result);
    localStorage.setItem(`workbench:${this.#machine.file}`, JSON.stringify(trial));
  }

  async #upload(input) {
    const [file] = input.files;
    const content = toBase64(new Uint8Array(await file.arrayBuffer()));
    input.value = "";
    const scenarios = await post(`${API}/upload`, { name: file.name, content });
    this.#uploaded = scenarios.map((scenario) => ({ ...scenario, name: `${file.name}: ${scenario.name}` }));
    this.#drawMenus();
    await this.#change(asTrial(scenarios[0]));
  }

  #share() {
    const steps = toBase64(new TextEncoder().encode(JSON.stringify(this.#trial)));
    byId("bench-link").value = new URL(`${addressOf(this.#machine.file)}?${new URLSearchParams({ steps })}`, location);
    byId("bench-sharing").showModal();
    byId("bench-link").select();
  }

  async #offerScenario() {
    const { file, name } = this.#machine;
    const text = byId("bench-yaml");
    text.value = (await post(`${API}/download`, { machine: file, ...this.#trial })).text;
    const time = new Date().toISOString().slice(0, 19).replaceAll(/[-:]/g, "");
    fill(byId("bench-beside"), file !== shortName(file) && `Keep the file in the same folder as ${shortName(file)}.`);
    byId("bench-download").onclick = () => download(`${name}-${time}.scenarios.yaml`, text.value);
    byId("bench-saving").showModal();
  }

  #drawMenus() {
    const { events, params } = this.#machine;
    const menu = byId("bench-event");
    const chosen = menu.value;
    fill(menu, Object.keys(events).map((event) => el("option", { selected: event === chosen }, event)));
    const scenarios = this.#scenarios.map(({ name }, value) => el("option", { value }, name));
    fill(byId("bench-scenario"), el("option", { value: "" }, "Load a scenario…"), scenarios);
    const apply = (given) => this.#inTurn(() => this.#change({ params: given }));
    fill(byId("bench-params"), fieldsForm(params, "Apply", apply)).parentElement.hidden = params.length === 0;
    byId("bench-params").shown = null;
    this.#drawForm();
  }

  #drawForm() {
    const send = byId("bench-event").value;
    const fields = this.#machine.events[send]?.map((field) => ({ ...field, example: this.#machine.examples[send][field.name] }));
    const example = () => el("button", { type: "button", onclick: ({ target }) => setExample(target.form, fields) }, "Fill in an example");
    refill(byId("bench-form"), [send, fields], () => fields && fieldsForm(fields, "Send", (data) => this.#add({ send, data }), example()));
  }

  #draw({ log, snapshot, variables, now, forecast, diagram }) {
    const machine = this.#machine;
    const { params } = this.#trial;
    const note = snapshot.note && [" ", el("bdi", { class: "note" }, snapshot.note)];
    const elapsed = el("span", { class: "muted" }, ` · clock at +${log.at(-1).elapsed}`);
    fill(byId("bench-problem"));
    fill(byId("bench-now"), badge(machine, snapshot), " ", beneath(machine, snapshot), " ", reasonOf(machine, snapshot), note, elapsed);
    fill(byId("bench-next"), ifNothingHappens(machine, snapshot.state, forecast, (at) => duration(at - now)), others(forecast), onEvent(machine, forecast));
    fill(byId("bench-variables"), Object.entries(variables).map(([name, value]) => [el("dt", {}, name), el("dd", {}, value)]));
    fill(byId("bench-log"), log.reverse().map((entry, age) => logEntry(machine, entry, age === 0))).parentElement.scrollTop = 0;
    fill(byId("bench-params-set"), Object.keys(params).length > 0 && ` (${Object.keys(params).length} set)`);
    // What is being typed there stays until the parameters in force change.
    if (byId("bench-params").shown !== params) setValues(byId("bench-params"), machine.params, ({ name }) => params[name]);
    byId("bench-params").shown = params;
    byId("bench-diagram").show(diagram);
  }
}
