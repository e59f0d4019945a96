// One agent, close up: why it shows what it does, what comes next, its past, and what a person can do.
import { get, post, throttled } from "./api.js";
import { axis, band, fetchBands, totals } from "./bands.js";
import { Commands } from "./commands.js";
import { byId, el, fill, refill } from "./dom.js";
import { ifNothingHappens, onEvent, others } from "./forecast.js";
import { fieldsForm } from "./forms.js";
import { needOf } from "./roster.js";
import { addressOf, badge, beneath, count, duration, eventInWords, machineOf, needsOf, reasonOf, spaced, subjectOf, ticking, when } from "./words.js";

const FIRST_ENTRIES = 50;
const OVERRIDE_WORDS = {
  state: { label: "Show it as" },
  expires_in: { label: "For how long", example: "20m", mustLast: true },
  note: { label: "Note" },
};

function taskLine({ task, attempt, phase, since, error, handled }) {
  const doing = { ready: "waiting for a worker", running: "running", backing_off: "pausing before another attempt" }[phase];
  return el(
    "li",
    {},
    el("code", {}, task),
    [` ${doing}, for `, ticking(Date.parse(since)), attempt > 1 && ` (attempt ${attempt})`],
    !handled && el("p", { class: "problem" }, "No worker handles this task. It waits until one does."),
    error && el("small", {}, "The last attempt failed: ", el("bdi", {}, error)),
  );
}

function variableRows({ variables: kinds }, values) {
  const worded = (name, value) => {
    if (value === null || value === "") return el("span", { class: "muted" }, "not set");
    if (kinds[name] === "duration") return duration(value * 1000);
    if (["time", "timer"].includes(kinds[name]) && Date.parse(value)) return [kinds[name] === "timer" && "due ", when(value)];
    return el("bdi", {}, typeof value === "string" ? value : JSON.stringify(value));
  };
  return Object.keys(kinds).filter((name) => name in values).map((name) => [el("dt", {}, spaced(name)), el("dd", {}, worded(name, values[name]))]);
}

// Each visit to an agent has one of these. Once closed it draws nothing, however late an answer comes.
export class Details {
  #isOpen = true;
  #entries = FIRST_ENTRIES;
  #commands;

  constructor(page, id) {
    Object.assign(this, { page, id });
    for (const part of byId("agent").querySelectorAll("[data-part]")) fill(part).drawnFrom = null;
    for (const part of ["agent-need", "agent-older", "override-clear"]) byId(part).hidden = true;
    byId("agent-diagram").show(null);
    byId("agent-diagram").ariaBusy = "true";
    byId("agent-period").onchange = this.refresh;
    byId("agent-card").onchange = this.#fetchDiagram;
    byId("override-clear").onclick = () => this.#send("override-result", "override.cleared");
    byId("agent-older").onclick = () => {
      this.#entries = Math.min(this.#entries * 4, page.status.longestHistory);
      this.#fetchPast();
    };
    this.#commands = new Commands(id, this.refresh);
    byId("agent-tasks").parentElement.hidden = true;
    // A person who is to give a command needs to see what it is about.
    const { commands } = machineOf(page.machine, page.roster.agents.get(id)?.snapshot ?? {});
    byId("agent-variables").parentElement.open = Object.values(commands).some(({ by }) => by.includes("person"));
    this.#offerOverride();
    this.changed();
    scrollTo(0, 0);
    byId("agent-name").focus();
  }

  close() {
    this.#isOpen = false;
    return this.id;
  }

  changed() {
    const agent = this.#drawHeading();
    if (!agent) return;
    this.#drawWhy(agent);
    this.#drawNeed(agent);
    this.#fetchPast();
    this.#fetchDiagram();
    this.refresh();
  }

  // A timer can start again with no snapshot, and the band grows, so these are asked for regularly.
  refresh = throttled(250, async () => {
    if (!this.#isOpen || !this.#drawHeading() || document.hidden) return;
    const [outlook, period] = await Promise.all([get("api/page/outlook", { name: this.id }), fetchBands([this.id], byId("agent-period"))]);
    if (!this.#isOpen) return;
    const machine = machineOf(this.page.machine, outlook);
    const { state, forecast } = outlook;
    this.#drawWhy(this.page.roster.agents.get(this.id));
    refill(byId("agent-forecast"), [state, forecast.if_nothing_happens], () => [ifNothingHappens(machine, state, forecast, (at) => ticking(at, "until")), others(forecast)]);
    refill(byId("agent-next"), forecast.on_event, () => onEvent(machine, forecast, (event) => eventInWords(machine, event)));
    fill(byId("agent-band"), period.bands.map((item) => band(machine, period, item)), axis(period), totals(machine, period.bands));
    this.#drawOverride(outlook);
    this.#commands.draw(machine, outlook.allowed);
    refill(byId("agent-tasks"), outlook.tasks, (tasks) => tasks.map(taskLine));
    byId("agent-tasks").parentElement.hidden = outlook.tasks.length === 0;
    refill(byId("agent-variables"), outlook.variables, (values) => variableRows(machine, values));
  });

  #fetchPast = throttled(250, async () => {
    const history = this.#isOpen && (await get("api/page/history", { name: this.id, last: this.#entries }));
    if (!this.#isOpen) return;
    const { machine, status } = this.page;
    const entry = (snapshot, index) => {
      const lasted = history[index + 1] && ` · for ${duration(Date.parse(history[index + 1].updatedAt) - Date.parse(snapshot.updatedAt))}`;
      const facts = el("small", {}, when(snapshot.updatedAt), lasted, " · ", eventInWords(machineOf(machine, snapshot), snapshot.event), snapshot.note && [" · ", el("bdi", {}, snapshot.note)]);
      return el("li", {}, badge(machine, snapshot), " ", beneath(machine, snapshot), " ", reasonOf(machine, snapshot), facts);
    };
    refill(byId("agent-timeline"), [history.length, history.at(-1)], () => history.map(entry).reverse());
    const older = history[0].seq - 1;
    const isKept = history.length >= this.#entries;
    const isListable = isKept && this.#entries < status.longestHistory;
    fill(byId("agent-older"), `Show earlier changes (${older.toLocaleString()} more)`).hidden = !(older && isListable);
    const rest = isKept ? "The command `statemachine history` lists them." : "The store no longer has them.";
    fill(byId("agent-rest"), older > 0 && !isListable && `${count(older, "change")} came before these. ${rest}`);
  });

  #fetchDiagram = throttled(250, async () => {
    const diagram = this.#isOpen && (await get("api/page/diagram", { name: this.id, card: byId("agent-card").checked }));
    if (!this.#isOpen) return;
    byId("agent-diagram").show(diagram);
    byId("agent-diagram").ariaBusy = null;
  });

  #drawHeading() {
    const { roster, machine, turns } = this.page;
    const agent = roster.agents.get(this.id);
    if (agent && !document.hidden) turns.markSeen([agent.snapshot]);
    refill(byId("agent-name"), roster.labelOf(this.id), (label) => label);
    fill(byId("agent-badge"), agent && badge(machine, agent.snapshot));
    byId("agent-body").hidden = !agent;
    byId("agent-missing").hidden = Boolean(agent) || !roster.isLoaded;
    return agent;
  }

  #drawWhy(agent) {
    if (!agent) return;
    const { name, snapshot, since, parent } = agent;
    const { roster } = this.page;
    const machine = machineOf(this.page.machine, snapshot);
    const relatives = (ids) => ids.flatMap((id) => roster.agents.get(id)?.snapshot ?? []);
    const [above, below] = [relatives([parent]), relatives(roster.childrenOf(this.id))];
    const link = (other) => el("div", {}, el("a", { href: addressOf(other.agent) }, roster.labelOf(other.agent)), " ", badge(this.page.machine, other));
    const facts = {
      About: subjectOf(snapshot),
      Meaning: machine.states[snapshot.state]?.description,
      Why: reasonOf(machine, snapshot),
      Note: snapshot.note,
      "Last turn": snapshot.meta.last_turn,
      Beneath: snapshot.beneath && [badge(machine, { state: snapshot.beneath }), " shows again when this ends."],
      Stale: snapshot.meta.stale === true && "Its source is down. This is the last that was heard.",
      Confidence: snapshot.confidence < 1 && `${Math.round(snapshot.confidence * 100)}%`,
      Since: [when(since), ", for ", ticking(since)],
      Name: !roster.labelOf(this.id).includes(name) && name,
      Id: name !== this.id && el("code", {}, this.id),
      Parent: above.length > 0 && above.map(link),
      Children: below.length > 0 && below.map(link),
    };
    const rows = Object.entries(facts).filter(([, said]) => said);
    refill(byId("agent-why"), [name, snapshot, since, machine.version, above, below], () => rows.map(([term, said]) => [el("dt", {}, term), el("dd", {}, said)]));
  }

  #drawNeed({ snapshot, neededSince }) {
    const need = needOf(snapshot);
    byId("agent-need").hidden = !need;
    // An approval or an answer is given in the agent's own program, which holds the prompt.
    const blocker = snapshot.meta.needs_person_id;
    const [event, data] = need === "error" ? ["error.cleared"] : ["blocker.cleared", { blocker }];
    const isClearable = need === "error" || (need === "blocker" && blocker && blocker !== "signal");
    const button = byId("need-clear");
    button.hidden = !isClearable || !Object.hasOwn(machineOf(this.page.machine, snapshot).events, event);
    button.textContent = need === "error" ? "Clear the error" : `Clear the blocker “${blocker}”`;
    button.onclick = () => this.#send("agent-problem", event, data);
    fill(byId("agent-need-words"), need && el("strong", {}, "It has needed a person for ", ticking(neededSince), "."));
    refill(byId("agent-needs"), need && needsOf(snapshot), (lines) => lines?.map((line) => el("li", {}, el("bdi", {}, line))));
  }

  #offerOverride() {
    const fields = this.page.machine.events["override.set"]?.map((field) => ({ ...field, ...OVERRIDE_WORDS[field.name] }));
    byId("override").hidden = !fields;
    if (fields) fill(byId("override-form"), fieldsForm(fields, "Set override", (data) => this.#send("override-result", "override.set", data)));
  }

  #drawOverride({ state, reason, overlays, variables }) {
    const { overridden, override_note: note, override_left: end } = variables;
    const isSet = overlays.includes("override");
    byId("override-clear").hidden = !isSet;
    const words = () => [
      reason === "manual_override" ? "Set to " : `Set, but ${state} shows for as long as it lasts. The override is `,
      overridden && badge(this.page.machine, { state: overridden }),
      Date.parse(end) > 0 && [" for another ", ticking(Date.parse(end), "until")],
      note && [" · ", el("bdi", { class: "note" }, note)],
    ];
    refill(byId("override-now"), [isSet, state, reason, overridden, note, end], () => isSet && words());
  }

  async #send(where, event, data) {
    const inWords = (message) => message.replace(`${event}: `, "").replaceAll(/'(\w+)'/g, (quoted, name) => (OVERRIDE_WORDS[name]?.label ? `“${OVERRIDE_WORDS[name].label}”` : quoted));
    const failed = ({ status, message }) => (status ? `Not done: ${inWords(message)}` : `${message} Check whether this was done once it is back.`);
    const problem = await post("api/events", { agent: this.id, event, data }).then(() => null, failed);
    if (this.#isOpen) fill(byId(where), problem);
    this.refresh();
  }
}
