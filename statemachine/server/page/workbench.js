// Tries a machine on a scratch agent. The browser keeps the steps, and the service replays them.
import { get, post, throttled } from "./api.js";
import { byId, download, el, fill, refill } from "./dom.js";
import { ifNothingHappens, onEvent, others } from "./forecast.js";
import { checkDuration, fieldsForm, refillForm, setExample, setValues } from "./forms.js";
import { badge, beneath, duration, machineOf, reasonOf } from "./words.js";
import { logEntry } from "./workbench-log.js";
import { Trials } from "./workbench-trials.js";

const API = "api/page/workbench";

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
  #trials = null;
  // The address of the agent that is shown and sent to, and that agent's machine.
  #chosen = "";
  #chosenMachine = null;
  // The commands that it may be given now.
  #allowed = [];
  // The request whose answer is on the screen.
  #shown = null;
  #uploaded = [];
  #queue = Promise.resolve();

  constructor() {
    const clock = byId("bench-clock");
    clock.onsubmit = (event) => {
      event.preventDefault();
      this.#add({ wait: clock.elements.wait.value });
    };
    clock.elements.wait.oninput = checkDuration;
    clock.addEventListener("click", ({ target }) => target.type === "button" && this.#add({ wait: target.value }));
    byId("bench-machine").onchange = ({ target }) => (location.hash = addressOf(target.value));
    byId("bench-agent").onchange = ({ target }) => this.#choose(target.value);
    byId("bench-event").onchange = () => this.#drawForm();
    byId("bench-scenario").onchange = ({ target }) => this.#play(this.#scenarios[target.value]);
    byId("bench-open").onclick = () => byId("bench-file").click();
    byId("bench-file").onchange = ({ target }) => this.#inTurn(() => this.#upload(target));
    byId("bench-card").onchange = this.#fetchDiagram;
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

  get #trial() {
    return this.#trials.current;
  }

  get #scenarios() {
    return [...this.#uploaded, ...this.#machine.scenarios];
  }

  // Each change builds on the last, however fast they are clicked.
  #inTurn(work) {
    this.#queue = this.#queue.then(work).catch((error) => fill(byId("bench-problem"), error.message).scrollIntoView({ block: "nearest" }));
  }

  #choose(address) {
    this.#inTurn(() => {
      this.#chosen = address;
      return this.#try(this.#trial);
    });
  }

  #add(step) {
    this.#inTurn(() => this.#change({ steps: [...this.#trial.steps, step] }));
  }

  #play(scenario) {
    byId("bench-scenario").value = "";
    this.#inTurn(() => this.#change(asTrial(scenario)));
  }

  async #change(changes) {
    const trial = { ...this.#trial, ...changes };
    await this.#try(trial);
    this.#trials.add(trial);
  }

  // It goes back even to a trial that no longer runs, or those before it would be out of reach.
  #undo() {
    this.#trials.undo();
    return this.#try(this.#trial);
  }

  async #load(name) {
    const machine = await get(API, { name }).catch((error) => {
      this.#version = null;
      throw error;
    });
    if (name !== this.#machine?.file) [this.#trials, this.#uploaded, this.#chosen] = [new Trials(name), [], ""];
    [this.#machine, this.#version] = [{ ...machine, file: name }, machine.version];
    this.#chosenMachine = machineOf(this.#machine, { machine: this.#chosenMachine?.name });
    this.#drawMenus();
    await this.#try(this.#trial);
  }

  async #try(trial) {
    const request = { machine: this.#machine.file, ...trial, chosen: this.#chosen };
    this.#draw(trial, await post(API, request));
    this.#shown = request;
    // The last diagram stays, faded, until this one is laid out.
    byId("bench-diagram").ariaBusy = "true";
    this.#fetchDiagram();
  }

  #fetchDiagram = throttled(0, async () => {
    const [shown, viewer] = [this.#shown, byId("bench-diagram")];
    const diagram = await post(`${API}/diagram`, { ...shown, card: byId("bench-card").checked }).catch((error) => {
      fill(byId("bench-problem"), `No diagram: ${error.message}`);
      return null;
    });
    if (shown !== this.#shown) return;
    viewer.show(diagram);
    viewer.ariaBusy = null;
  });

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
    const { file, params } = this.#machine;
    const scenarios = this.#scenarios.map(({ name }, value) => el("option", { value }, name));
    fill(byId("bench-scenario"), el("option", { value: "" }, "Load a scenario…"), scenarios);
    const apply = (given) => this.#inTurn(() => this.#change({ params: given }));
    refillForm(byId("bench-params"), file, params, () => fieldsForm(params, "Apply", apply));
    byId("bench-params").parentElement.hidden = params.length === 0;
  }

  #drawForm() {
    const { name, events, commands } = this.#chosenMachine;
    const menu = byId("bench-event");
    const picked = menu.value;
    const kindOf = (event) => {
      if (!commands[event]) return /^(done|error)\.invoke\./.test(event) ? "How a task ends" : "Events";
      return this.#allowed.includes(event) ? "Commands allowed now" : "Commands that would be refused";
    };
    const option = (event) => el("option", { selected: event === picked }, event);
    const groups = [...Map.groupBy(Object.keys(events), kindOf)];
    refill(menu, groups, () => groups.map(([label, names]) => el("optgroup", { label }, names.map(option))));
    const send = menu.value;
    fill(byId("bench-about"), commands[send] && `${commands[send].description} Given by: ${commands[send].by.join(", ")}.`);
    const fields = events[send]?.map((field) => ({ ...field, example: this.#machine.examples[name][send][field.name] }));
    const example = () => el("button", { type: "button", onclick: ({ target }) => setExample(target.form, fields) }, "Fill in an example");
    const submit = (data) => this.#add({ send, data, ...(byId("bench-agent").value && { to: byId("bench-agent").value }) });
    refillForm(byId("bench-form"), `${name} ${send}`, fields, () => fields && fieldsForm(fields, "Send", submit, example()));
  }

  #drawFamily(agents) {
    const label = ({ agent, state }) => `${agent || this.#machine.name} (${state})`;
    const menu = byId("bench-agent");
    refill(menu, agents.map(label), () => agents.map((item) => el("option", { value: item.agent }, label(item))));
    menu.value = this.#chosen;
    menu.parentElement.hidden = agents.length === 1;
    const member = (item) =>
      el("button", { type: "button", "aria-pressed": String(item.agent === this.#chosen), onclick: () => this.#choose(item.agent) }, item.agent || this.#machine.name, " ", badge(this.#machine, item));
    fill(byId("bench-family"), agents.length > 1 && agents.map(member));
  }

  // No handler runs here, so the designer says how each task ends.
  #drawWork(tasks, calendars, now) {
    const pick = (event, words) => {
      const onclick = () => {
        byId("bench-event").value = event;
        this.#drawForm();
        byId("bench-form").querySelector("[name], button").focus();
      };
      return el("button", { type: "button", onclick }, words);
    };
    const task = ({ id, task: name, args }) =>
      el("div", { class: "buttons" }, el("span", {}, "Task ", el("code", {}, `${name} ${JSON.stringify(args)}`)), pick(`done.invoke.${id}`, "Finish it…"), pick(`error.invoke.${id}`, "Fail it…"));
    const calendar = ({ name, zone, isOpen, changesAt }) => {
      const local = new Date(now).toLocaleString([], { timeZone: zone, weekday: "short", day: "numeric", month: "short", hour: "2-digit", minute: "2-digit" });
      const skip = () => this.#add({ wait: `${(changesAt - now) / 1000}s` });
      const words = el("span", {}, el("code", {}, name), ` is ${isOpen} on ${local} in ${zone}.`);
      return el("div", { class: "buttons" }, words, changesAt && el("button", { type: "button", onclick: skip }, `Wait until it ${isOpen ? "ends" : "begins"} (${duration(changesAt - now)})`));
    };
    const panel = fill(byId("bench-work"), tasks.map(task), calendars.map(calendar));
    panel.hidden = tasks.length + calendars.length === 0;
    if (tasks.length > panel.taskCount) panel.scrollIntoView({ block: "nearest" });
    panel.taskCount = tasks.length;
  }

  #drawParams(params, unfit) {
    const form = byId("bench-params");
    fill(byId("bench-params-set"), Object.keys(params).length > 0 && ` (${Object.keys(params).length} set)`);
    fill(byId("bench-unfit"), unfit.map((cause) => el("p", {}, `A value that you set is not in force: ${cause}`)));
    // What is being typed there stays until the trial's parameters change.
    const shown = JSON.stringify([this.#machine.file, params]);
    if (form.shown !== shown) setValues(form, this.#machine.params, ({ name }) => params[name]);
    form.shown = shown;
  }

  #draw({ params }, { log, unfit, agents, chosen, variables, allowed, tasks, calendars, now, forecast }) {
    const snapshot = agents.find(({ agent }) => agent === chosen);
    const machine = machineOf(this.#machine, snapshot);
    [this.#chosen, this.#chosenMachine, this.#allowed] = [chosen, machine, allowed];
    const note = snapshot.note && [" ", el("bdi", { class: "note" }, snapshot.note)];
    const elapsed = el("span", { class: "muted" }, ` · clock at +${log.at(-1).elapsed}`);
    const asCode = (event) => el("code", {}, event);
    fill(byId("bench-problem"));
    fill(byId("bench-now"), badge(machine, snapshot), " ", beneath(machine, snapshot), " ", reasonOf(machine, snapshot), note, elapsed);
    fill(byId("bench-next"), ifNothingHappens(machine, snapshot.state, forecast, (at) => duration(at - now)), others(forecast), onEvent(machine, forecast, asCode));
    fill(byId("bench-variables"), Object.entries(variables).map(([name, value]) => [el("dt", {}, name), el("dd", {}, value)]));
    fill(byId("bench-log"), log.reverse().map((entry, age) => logEntry(this.#machine, entry, age === 0))).parentElement.scrollTop = 0;
    this.#drawFamily(agents);
    this.#drawForm();
    this.#drawWork(tasks, calendars, now);
    this.#drawParams(params, unfit);
  }
}
