// The report for a period: how long agents waited for a person, and each one's time in each state.
import { get } from "./api.js";
import { totals } from "./bands.js";
import { byId, download, el, fill } from "./dom.js";
import { addressOf, badge, clock, count, duration } from "./words.js";

const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000];
const BAR_LENGTHS = [MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR, 3 * HOUR, 6 * HOUR, DAY, 7 * DAY, 30 * DAY, 365 * DAY, 36_500 * DAY];
const MOST_BARS = 35;
const FIRST_ROWS = 50;

// The local clock's reading as if it were UTC, and back. Bars start on local hours and days, whatever daylight saving does.
const toLocal = (time) => time - new Date(time).getTimezoneOffset() * MINUTE;
const fromLocal = (reading) => new Date(new Date(reading).toISOString().slice(0, -1)).getTime();
const asFieldValue = (time) => new Date(toLocal(time)).toISOString().slice(0, 16);
const moment = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

const barLength = (since, until) => BAR_LENGTHS.find((each) => (until - since) / each <= MOST_BARS);

function edgesOf(since, until) {
  const length = barLength(since, until);
  const edges = [since];
  for (let reading = Math.floor(toLocal(since) / length + 1) * length; fromLocal(reading) < until; reading += length) {
    if (fromLocal(reading) > edges.at(-1)) edges.push(fromLocal(reading));
  }
  return [...edges, until];
}

function chart(edges, bars) {
  const [since, until] = [edges[0], edges.at(-1)];
  const tallest = Math.max(...bars.map(({ waited }) => waited));
  const words = ({ waited, waits }, index) => `${moment(edges[index])} to ${moment(edges[index + 1])}: ${duration(waited)}, in ${count(waits, "wait")}`;
  const reading = el("small", { "aria-hidden": "true" }, "Point at a bar to read it.");
  const bar = (item, index) => {
    const show = () => fill(reading, words(item, index));
    const attributes = { style: `flex: ${(edges[index + 1] - edges[index]) / (until - since)}`, "aria-label": words(item, index), onpointerenter: show };
    return el("li", attributes, item.waited > 0 && el("span", { style: `height: ${(100 * item.waited) / tallest}%` }));
  };
  return [
    el("small", {}, `Time that agents spent waiting, in bars of ${duration(barLength(since, until)).replaceAll(/ 0\w/g, "")}. The tallest is ${duration(tallest)}.`),
    el("ol", { class: "bars" }, bars.map(bar)),
    el("div", { class: "axis muted" }, [since, (since + until) / 2, until].map((time) => el("span", {}, moment(time)))),
    reading,
  ];
}

export class Report {
  #isShown = false;
  #asked = 0;

  constructor(page) {
    this.page = page;
    const { period, since, until } = byId("report-form").elements;
    period.value = localStorage.getItem("report-period") ?? 7 * DAY;
    period.onchange = () => {
      if (!period.value) return since.focus();
      localStorage.setItem("report-period", period.value);
      this.#fetch();
    };
    since.oninput = until.oninput = () => (period.value = "");
    byId("report-form").onsubmit = (event) => {
      event.preventDefault();
      this.#fetch();
    };
  }

  // A report reads the whole period's history, so it is made when the view opens and when asked for.
  show(isShown) {
    if (isShown && !this.#isShown) this.#fetch();
    this.#isShown = isShown;
  }

  #period() {
    const { period, since, until } = byId("report-form").elements;
    const now = Math.round(clock.now());
    if (!period.value) return [new Date(since.value).getTime(), Math.min(now, new Date(until.value).getTime())];
    [since.value, until.value] = [now - period.value, now].map(asFieldValue);
    return [now - period.value, now];
  }

  async #fetch() {
    const asked = ++this.#asked;
    const [since, until] = this.#period();
    byId("report-body").hidden = byId("report-download").disabled = true;
    if (!(since >= 0 && since < until)) return fill(byId("report-status"), el("span", { class: "problem" }, "Choose a start that is in the past, and before the end."));
    fill(byId("report-status"), "Reading the history…");
    const edges = edgesOf(since, until);
    const report = await get("api/page/report", edges.map((edge) => ["edge", edge])).catch((error) => error);
    if (asked !== this.#asked) return;
    if (report instanceof Error) return fill(byId("report-status"), el("span", { class: "problem" }, `No report: ${report.message}`));
    fill(byId("report-status"), report.rows.length === 0 && "No agent has any history in this period. ", report.warnings.join(" "));
    byId("report-body").hidden = byId("report-download").disabled = report.rows.length === 0;
    const name = `${this.page.machine.name}-${[since, until].map(asFieldValue).join("-to-").replaceAll(":", "")}.csv`;
    byId("report-download").onclick = () => download(name, report.csv);
    this.#drawWaits(report, edges);
    this.#drawRows(report, FIRST_ROWS);
  }

  #drawWaits({ office, bars }, edges) {
    const figures = {
      Waits: office.waits.toLocaleString(),
      "In all": duration(office.waited),
      Median: duration(office.median),
      Longest: [duration(office.longest), el("small", {}, this.#link(office.longestBy))],
    };
    const figure = ([term, value]) => el("div", {}, el("dt", { class: "muted" }, term), el("dd", {}, value));
    fill(byId("report-waits"), office.waits ? [el("dl", { class: "figures" }, Object.entries(figures).map(figure)), chart(edges, bars)] : "No agent needed a person in this period.");
  }

  #drawRows(report, length) {
    const { machine } = this.page;
    const states = [...new Set([report.office, ...report.rows].flatMap((item) => Object.keys(item.totals)))];
    const time = (ms) => el("td", {}, ms ? duration(ms) : "–");
    const row = ({ agent, waits, waited, longest, totals: own }) =>
      el("tr", {}, el("th", { scope: "row" }, this.#link(agent)), el("td", {}, waits.toLocaleString()), time(waited), time(longest), states.map((state) => time(own[state])));
    const headings = ["Agent", "Waits", "Waited", "Longest", ...states.map((state) => badge(machine, { state }))];
    fill(byId("report-totals"), totals(machine, [report.office]));
    fill(byId("report-table"), el("thead", {}, el("tr", {}, headings.map((words) => el("th", { scope: "col" }, words)))), el("tbody", {}, report.rows.slice(0, length).map(row)));
    const more = fill(byId("report-more"), `Show more (${(report.rows.length - length).toLocaleString()} left)`);
    more.hidden = report.rows.length <= length;
    more.onclick = () => this.#drawRows(report, length * 10);
  }

  #link(agent) {
    const { roster } = this.page;
    const name = el("bdi", {}, roster.labelOf(agent));
    return roster.agents.has(agent) ? el("a", { href: addressOf(agent) }, name) : name;
  }
}
