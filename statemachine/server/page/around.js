// Beside an office's nameplates: who can take work, and the bulletin.
import { get, throttled } from "./api.js";
import { byId, el, refill } from "./dom.js";
import { badge, when } from "./words.js";

const MOST_RANKED = 8;
const MOST_UNAVAILABLE = 100;
const MOST_LINES = 20;

const remark = (text) => el("li", { class: "muted" }, text);

export function aroundTheOffice(page) {
  function candidates(id, all, most, withWhy) {
    const shown = all.slice(0, most).map((item) => ({ ...item, name: page.roster.nameOf(item.agent) }));
    refill(byId(id), [shown, all.length], () => [
      shown.map((item) =>
        el("li", { class: "candidate" }, el("bdi", {}, item.name), badge(page.machine, item), withWhy && el("small", {}, item.why)),
      ),
      all.length > most && remark(`and ${all.length - most} more`),
      all.length === 0 && remark("Nobody."),
    ]);
  }

  function line({ state, text, note, at, times, clearedAt }) {
    const glyph = el("span", { "aria-hidden": "true" }, clearedAt ? "✓ " : `${page.machine.states[state]?.glyph ?? "•"} `);
    return el(
      "li",
      { class: clearedAt ? "muted" : "standing" },
      glyph,
      el("bdi", {}, text),
      el("small", {}, when(at), times > 1 && ` · ${times} times`, clearedAt && " · over", note && [" · ", el("bdi", {}, note)]),
    );
  }

  return throttled(1000, async () => {
    byId("around").hidden = !page.machine.isOffice;
    if (!page.machine.isOffice) return;
    const [{ ranked, unavailable }, lines] = await Promise.all([get("api/office/routing"), get("api/office/bulletin")]);
    candidates("ranked", ranked, MOST_RANKED, false);
    candidates("unavailable", unavailable, MOST_UNAVAILABLE, true);
    byId("unavailable-count").textContent = `${unavailable.length} cannot, and why`;
    const standingFirst = lines.sort((a, b) => Boolean(a.clearedAt) - Boolean(b.clearedAt)).slice(0, MOST_LINES);
    refill(byId("bulletin"), standingFirst, (shown) => (shown.length ? shown.map(line) : remark("Nothing to report.")));
  });
}
