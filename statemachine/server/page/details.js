// One agent, close up: what its state means, why it was chosen, and the override control.
import { get, post, throttled } from "./api.js";
import { byId, el, fill } from "./dom.js";
import { fieldsForm } from "./forms.js";
import { attempts, badge, reasonOf, when } from "./words.js";

export class Details {
  #id = null;

  constructor(page) {
    this.page = page;
    const dialog = byId("agent");
    dialog.addEventListener("close", () => (this.#id = dialog.open ? this.#id : null));
    dialog.addEventListener("click", ({ target }) => target === dialog && dialog.close());
  }

  open(id) {
    this.#id = id;
    for (const part of ["agent-next", "agent-timeline", "override-result"]) fill(byId(part));
    byId("agent-diagram").show(null);
    this.#offerOverride(id);
    this.changed(id);
    byId("agent").showModal();
  }

  changed(id) {
    if (id !== this.#id) return;
    const agent = this.page.roster.agents.get(id);
    if (!agent) return byId("agent").close();
    this.#drawWhy(agent);
    this.#fetchTheRest();
  }

  #drawWhy({ name, snapshot }) {
    const { machine } = this.page;
    const facts = {
      Meaning: machine.states[snapshot.state]?.description,
      Why: [reasonOf(machine, snapshot), " ", el("code", {}, snapshot.reason)],
      Note: snapshot.note,
      Beneath: snapshot.beneath && [badge(machine, { state: snapshot.beneath }), " shows again when this ends."],
      Stale: snapshot.meta.stale === true && "Its source is down. This is the last that was heard.",
      Confidence: snapshot.confidence < 1 && String(snapshot.confidence),
      Changed: [when(snapshot.updatedAt), ", by ", snapshot.event ? el("code", {}, snapshot.event) : "its start"],
    };
    const rows = Object.entries(facts).filter(([, said]) => said);
    fill(byId("agent-name"), name);
    fill(byId("agent-badge"), badge(machine, snapshot));
    fill(byId("agent-why"), el("dl", { class: "facts" }, rows.map(([term, said]) => [el("dt", {}, term), el("dd", {}, said)])));
  }

  #fetchTheRest = throttled(250, async () => {
    const id = this.#id;
    const found = id !== null && (await get("api/page/agent", { name: id }));
    if (!found || id !== this.#id) return;
    const entry = (snapshot) =>
      el(
        "li",
        {},
        badge(this.page.machine, snapshot),
        " ",
        reasonOf(this.page.machine, snapshot),
        el("small", {}, when(snapshot.updatedAt), ` · ${snapshot.event ?? "start"}`, snapshot.note && [" · ", el("bdi", {}, snapshot.note)]),
      );
    fill(byId("agent-timeline"), found.history.reverse().map(entry));
    fill(byId("agent-next"), attempts(found.explanation));
    byId("agent-diagram").show(found.diagram);
  });

  #offerOverride(agent) {
    const fields = this.page.machine.events["override.set"];
    byId("override").hidden = !fields;
    if (!fields) return;
    const send = async (event, data) => {
      const said = await post("api/events", { agent, event, data }).then(
        () => get("api/page/agent", { name: agent }).then(({ history }) => outcome(event, history.at(-1))),
        (error) => `Not done: ${error.message}`,
      );
      fill(byId("override-result"), said);
    };
    const clear = el("button", { type: "button", onclick: () => send("override.cleared") }, "Clear override");
    fill(byId("override-form"), fieldsForm(fields, "Set override", (data) => send("override.set", data), clear));
  }
}

function outcome(event, { state, reason }) {
  if (event === "override.cleared") return "Cleared.";
  return reason === "manual_override" ? "Set." : `Set, but ${state} shows for as long as it lasts: an override does not hide it.`;
}
