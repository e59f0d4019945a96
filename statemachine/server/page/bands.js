// Time drawn as a band of states: for one agent, and for the office with a row for each.
import { get, throttled } from "./api.js";
import { byId, el, fill, refill } from "./dom.js";
import { addressOf, badge, duration, machineOf, when } from "./words.js";

const PERIODS = { "15 minutes": 900, hour: 3600, "8 hours": 28_800, day: 86_400, week: 604_800, "30 days": 2_592_000 };
const ROWS_A_PAGE = 50;

for (const menu of document.querySelectorAll(".period")) {
  fill(menu, Object.entries(PERIODS).map(([words, value]) => el("option", { value }, `Last ${words}`)));
  menu.value = localStorage.getItem(menu.id) ?? PERIODS.hour;
  menu.addEventListener("change", () => localStorage.setItem(menu.id, menu.value));
}

export const fetchBands = (ids, menu) => get("api/page/timeline", [["seconds", menu.value], ...ids.map((id) => ["agent", id])]);

const longestFirst = (totals) => Object.entries(totals).sort((a, b) => b[1] - a[1]);

function colorOf({ states }, state) {
  if (state === null) return "gray";
  return states[state]?.color || `oklch(.6 .15 ${Object.keys(states).indexOf(state) * 137})`;
}

export function band(machine, { start, end }, { stays, totals }) {
  const percent = (ms) => `${(100 * ms) / (end - start)}%`;
  const stay = ([state, from, to]) => {
    const words = `${state ?? "several short stays"} ${duration(to - from)}`;
    const style = `left: ${percent(from - start)}; width: ${percent(to - from)}; --hue: ${colorOf(machine, state)}`;
    return el("span", { style, title: `${words}, from ${when(from).textContent}` }, el("b", {}, machine.states[state]?.glyph), el("i", {}, words));
  };
  const inWords = longestFirst(totals).map(([state, ms]) => `${state} ${duration(ms)}`).join(", ");
  return el("div", { class: "band", role: "img", "aria-label": inWords || "No history" }, stays.map(stay));
}

export const axis = ({ start, end }) => el("div", { class: "axis muted" }, [start, (start + end) / 2, end].map(when));

export function totals(machine, bands) {
  const sums = Object.create(null);
  for (const [state, ms] of bands.flatMap((item) => Object.entries(item.totals))) sums[state] = (sums[state] ?? 0) + ms;
  const whole = Object.values(sums).reduce((a, b) => a + b, 0);
  const total = ([state, ms]) => el("li", {}, badge(machine, { state }), ` ${duration(ms)} `, el("span", { class: "muted" }, `${Math.round((100 * ms) / whole)}%`));
  return el("ul", { class: "totals", "aria-label": "Total time in each state" }, longestFirst(sums).map(total));
}

export class OfficeChart {
  #ids = [];
  #first = 0;

  constructor(page) {
    this.page = page;
    byId("chart-period").onchange = this.refresh;
    byId("chart-previous").onclick = () => this.#turn(-ROWS_A_PAGE);
    byId("chart-next").onclick = () => this.#turn(ROWS_A_PAGE);
    new IntersectionObserver(this.refresh).observe(byId("chart"));
  }

  list(ids) {
    const before = this.#shown.join();
    this.#ids = ids;
    if (this.#first >= ids.length) this.#first = 0;
    if (this.#shown.join() !== before) this.refresh();
  }

  get #shown() {
    return this.#ids.slice(this.#first, this.#first + ROWS_A_PAGE);
  }

  #turn(by) {
    this.#first = Math.max(0, this.#first + by);
    this.list(this.#ids);
    this.refresh();
  }

  refresh = throttled(500, async () => {
    if (byId("chart").hidden || document.hidden) return;
    const { machine, roster } = this.page;
    const [ids, first, all] = [this.#shown, this.#first, this.#ids.length];
    const period = await fetchBands(ids, byId("chart-period"));
    const labels = period.bands.map(({ agent }) => [agent, roster.labelOf(agent)]);
    // The links stay while the bands move, so that they keep the keyboard's focus.
    refill(byId("chart-rows"), labels, () => labels.map(([id, label]) => el("li", {}, el("a", { href: addressOf(id) }, el("bdi", {}, label)), el("div"))));
    period.bands.forEach((item, row) => {
      const own = machineOf(machine, roster.agents.get(item.agent)?.snapshot ?? {});
      fill(byId("chart-rows").children[row].lastChild, band(own, period, item));
    });
    fill(byId("chart-axis"), axis(period));
    fill(byId("chart-totals"), totals(machine, period.bands));
    fill(byId("chart-place"), all ? `Agents ${first + 1} to ${first + ids.length} of ${all}` : "No agents");
    byId("chart-previous").disabled = first === 0;
    byId("chart-next").disabled = first + ROWS_A_PAGE >= all;
  });
}
