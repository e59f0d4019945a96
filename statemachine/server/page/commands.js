// The commands that a person may give one agent, each as a form with a button.
import { post } from "./api.js";
import { byId, el, fill, keepingFocus } from "./dom.js";
import { fieldsForm, refillForm } from "./forms.js";
import { offerSignIn } from "./sign-in.js";
import { refusalInWords, spaced, ticking } from "./words.js";

const newId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
const titleOf = (name) => spaced(name).replace(/^./, (first) => first.toUpperCase());

export class Commands {
  // Each command keeps its element whether it is allowed or not, so that what was typed stays.
  #holders = new Map();
  // A command that got no answer keeps its id, so that giving it again cannot apply it twice.
  #unanswered = null;
  #result = el("p", { role: "alert" });

  // `onAnswer` is called when the service has answered a command.
  constructor(agent, onAnswer) {
    Object.assign(this, { agent, onAnswer });
    byId("commands").hidden = true;
    for (const id of ["commands-allowed", "commands-refused"]) fill(byId(id));
    fill(byId("commands-result"), this.#result);
  }

  draw(machine, allowed) {
    this.machine = machine;
    const names = Object.keys(machine.commands).filter((name) => machine.commands[name].by.includes("person"));
    const [possible, others] = [true, false].map((wanted) => names.filter((name) => allowed.includes(name) === wanted));
    keepingFocus(byId("commands"), () => {
      this.#arrange(byId("commands-allowed"), possible);
      this.#arrange(byId("commands-refused"), others);
    });
    byId("commands").hidden = names.length === 0;
    byId("commands-none").hidden = possible.length > 0;
    byId("commands-others").textContent = `Not allowed now: ${others.map(spaced).join(", ")}`;
    byId("commands-others").parentElement.hidden = others.length === 0;
  }

  #arrange(parent, names) {
    const holders = names.map((name) => this.#holder(name));
    const isInPlace = holders.length === parent.children.length && holders.every((holder, index) => holder === parent.children[index]);
    if (!isInPlace) parent.replaceChildren(...holders);
  }

  #holder(name) {
    if (!this.#holders.has(name)) this.#holders.set(name, el("div", { class: "order", role: "group", "aria-label": titleOf(name) }));
    const holder = this.#holders.get(name);
    const [{ description }, fields] = [this.machine.commands[name], this.machine.events[name]];
    const form = () => fieldsForm(fields, titleOf(name), (data) => this.#give(name, data, holder.querySelector("form")));
    refillForm(holder, name, [description, fields], () => [description && el("p", {}, description), form()]);
    return holder;
  }

  async #give(event, data, form) {
    if (form.ariaBusy) return;
    const request = JSON.stringify([event, data]);
    const id = this.#unanswered?.request === request ? this.#unanswered.id : newId();
    form.ariaBusy = "true";
    const failure = await post("api/events", { agent: this.agent, event, data, id }).then(() => null, (error) => error);
    form.ariaBusy = null;
    this.#unanswered = failure && !(failure.status < 500) ? { request, id } : null;
    if (!failure) form.reset();
    if (failure?.status === 401) offerSignIn("Only a person may give this command. Open the sign-in link that the service printed when it started, or paste it here");
    this.#result.className = failure ? "problem" : "up";
    fill(this.#result, el("strong", {}, `${titleOf(event)}. `), this.#outcome(failure)).scrollIntoView({ block: "nearest" });
    this.onAnswer();
  }

  #outcome(failure) {
    if (!failure) return "Done.";
    if (failure.refused) return refusalInWords(this.machine, failure.refused, (at) => ticking(at, "until"));
    if (failure.status === 401) return "Not done. Sign in, and give it again.";
    return failure.status ? `Not done: ${failure.message}` : `${failure.message} It is safe to give the command again.`;
  }
}
