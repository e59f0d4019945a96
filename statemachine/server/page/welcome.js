// What an empty office offers: commands to copy, each of which makes agents appear.
import { get, throttled } from "./api.js";
import { byId, el, refill } from "./dom.js";

const shellQuoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

function toCopy(words, command) {
  const text = el("pre", {}, command);
  const onclick = async ({ target }) => {
    getSelection().selectAllChildren(text);
    // Plain HTTP from another host has no clipboard, which leaves the text selected.
    await navigator.clipboard?.writeText(command).then(() => (target.textContent = "Copied"), console.warn);
  };
  return [el("p", {}, words), el("div", { class: "command" }, text, el("button", { type: "button", onclick }, "Copy"))];
}

export function welcome(page) {
  return throttled(500, async () => {
    const { roster, machine, status } = page;
    byId("welcome").hidden = !roster.isLoaded || roster.agents.size > 0;
    if (byId("welcome").hidden) return;
    const event = await get("api/page/first-event");
    const token = status.needsToken ? ' -H "authorization: Bearer $STATEMACHINE_TOKEN"' : "";
    const request = `curl ${new URL("api/events", location)}${token} -H 'content-type: application/json' -d ${shellQuoted(JSON.stringify(event))}`;
    refill(byId("welcome-ways"), [request, machine.isOffice], () => [
      toCopy("An agent appears with its first event. Send one:", request),
      machine.isOffice && toCopy("Or watch simulated agents, in a second office whose address this prints:", "statemachine serve --demo --port 0"),
    ]);
  });
}
