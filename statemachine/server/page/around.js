// Beside an office's nameplates: who can take work, and the bulletin.
import { get, throttled } from "./api.js";
import { byId, el, refill } from "./dom.js";
import { addressOf, badge, count, when } from "./words.js";

const BULLETIN_KEEPS = 200;

const remark = (text) => el("li", { class: "muted" }, text);

export function aroundTheOffice(page) {
  const { roster } = page;
  const lengths = { ranked: 8, unavailable: 20, bulletin: 20 };

  for (const button of byId("jumps").children) {
    button.onclick = () => {
      byId(button.value).focus();
      byId(button.value).parentElement.scrollIntoView();
    };
  }

  function list(id, all, draw, ending) {
    const shown = all.slice(0, lengths[id]).map((item) => ({ ...item, label: roster.labelOf(item.agent) }));
    const onclick = () => {
      lengths[id] *= 10;
      refresh();
    };
    const more = () => el("li", {}, el("button", { type: "button", onclick }, `Show more (${all.length - shown.length} left)`));
    refill(byId(id), [shown, all.length], () => [shown.map(draw), all.length > shown.length ? more() : ending && remark(ending)]);
  }

  const candidate = (item, why) =>
    el("li", { class: "candidate" }, el("a", { href: addressOf(item.agent) }, el("bdi", {}, item.label)), badge(page.machine, item), why && el("small", {}, why));

  function line({ agent, label, state, text, note, at, times, clearedAt }) {
    const glyph = el("span", { "aria-hidden": "true" }, clearedAt ? "✓ " : `${page.machine.states[state]?.glyph ?? "•"} `);
    const name = roster.agents.get(agent)?.name ?? agent;
    return el(
      "li",
      { class: clearedAt ? "muted" : "standing" },
      glyph,
      el("a", { href: addressOf(agent) }, el("bdi", {}, text.startsWith(`${name} `) ? label + text.slice(name.length) : text)),
      el("small", {}, when(at), times > 1 && ` · ${times} times`, clearedAt && " · over", note && [" · ", el("bdi", {}, note)]),
    );
  }

  const refresh = throttled(1000, async () => {
    for (const id of ["around", "jumps"]) byId(id).classList.toggle("absent", !page.machine.isOffice);
    if (!page.machine.isOffice) return;
    const [{ ranked, unavailable }, lines] = await Promise.all([get("api/office/routing"), get("api/office/bulletin")]);
    list("ranked", ranked, (item) => candidate(item), ranked.length === 0 && "Nobody.");
    list("unavailable", unavailable, (item) => candidate(item, item.why));
    byId("unavailable-count").textContent = `${count(unavailable.length, "agent")} cannot take work`;
    byId("unavailable-count").parentElement.hidden = unavailable.length === 0;
    lines.sort((a, b) => Boolean(a.clearedAt) - Boolean(b.clearedAt));
    const isFull = lines.length >= BULLETIN_KEEPS && `Only the latest ${BULLETIN_KEEPS} lines are kept. Each agent's history has the rest.`;
    list("bulletin", lines, line, lines.length === 0 ? "Nothing to report." : isFull);
  });
  return refresh;
}
