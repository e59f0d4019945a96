// Joins the parts of the page, and keeps asking how the service and its sources are.
import { ask, pause } from "./api.js";
import { aroundTheOffice } from "./around.js";
import { OfficeChart } from "./bands.js";
import { Details } from "./details.js";
import { byId, el, fill, refill } from "./dom.js";
import { Notices } from "./notices.js";
import { Plates } from "./plates.js";
import { Report } from "./report.js";
import { Roster } from "./roster.js";
import { offerSignIn, signInByLink, signOut } from "./sign-in.js";
import { Turns } from "./turns.js";
import { welcome } from "./welcome.js";
import { clock, tick, when } from "./words.js";
import { Workbench } from "./workbench.js";

const POLL_MS = 1000;
const POLLS_A_ROSTER = 5;
const FROZEN_AFTER_MS = 5000;

const page = { machine: null, status: null, isStale: false, roster: new Roster(changed) };
page.turns = new Turns(page.roster, () => plates.redraw());
const chart = new OfficeChart(page);
const plates = new Plates(page, (found) => chart.list(found));
const notices = new Notices(page);
const refreshAround = aroundTheOffice(page);
const refreshWelcome = welcome(page);
const report = new Report(page);
const workbench = new Workbench();
let details = null;
let lastList = "#agents";

// With no id, anything may have changed.
function changed(id) {
  plates.redraw();
  page.turns.changed(id);
  notices.changed();
  if (!id || id === details?.id) details?.changed();
  refreshAround();
  refreshWelcome();
}

// An address is #VIEW, #VIEW/NAME or #VIEW/NAME?QUERY.
function readAddress() {
  const [, asked, name, query] = location.hash.match(/^#?([^/?]*)\/?([^?]*)\??(.*)/);
  const view = ["timeline", "report", "workbench"].includes(asked) ? asked : "agents";
  // Unlike decodeURIComponent, this takes a stray % as it stands.
  const decoded = new URLSearchParams(`name=${name.replaceAll(/[+&]/g, encodeURIComponent)}`).get("name");
  return { view, name: decoded, query: new URLSearchParams(query) };
}

function showView() {
  const { view, name, query } = readAddress();
  const agent = page.status && view === "agents" && name ? name : null;
  const shown = page.status && (agent ? "agent" : view);
  for (const part of document.querySelectorAll("[data-views]")) part.hidden = !part.dataset.views.split(" ").includes(shown);
  for (const link of document.querySelectorAll(".top nav a")) link.ariaCurrent = link.hash === `#${view}` ? "page" : null;
  if (["agents", "timeline", "report"].includes(shown)) lastList = byId("agent-back").href = `#${shown}`;
  if (agent !== (details?.id ?? null)) {
    const left = details?.close();
    details = agent && new Details(page, agent);
    if (shown === "agents") plates.focus(left);
  }
  report.show(shown === "report" && page.roster.isLoaded);
  if (shown === "workbench") workbench.follow(page.status, name, query);
}

function showAlerts(alerts) {
  refill(byId("alerts"), alerts, () => alerts.map(([title, text]) => el("div", {}, el("strong", {}, title), el("pre", {}, text))));
}

function showHealth({ problems }, { sources, receivers = {}, troubles = [] }) {
  const all = Object.entries(sources);
  const pill = ([name, { connected, detail }]) =>
    el("li", { class: connected ? "up" : "down", title: detail }, `${connected ? "✓" : "×"} ${name} ${connected ? "connected" : "down"}`,
      // After a semicolon, the detail of a connected source says what it cannot see.
      (connected && detail?.match(/; .*/)?.[0]) || "");
  refill(byId("sources"), all, () => all.map(pill));
  showAlerts([
    ...all.filter(([, source]) => !source.connected).map(([name, { detail }]) => [`The ${name} is down, so its agents may be stale.`, detail]),
    ...Object.entries(receivers).filter(([, receiver]) => !receiver.connected).map(([name, { detail }]) => [`Notices are not reaching ${name}.`, detail]),
    ...(troubles.length > 0 ? [["The service reports trouble.", troubles.join("\n")]] : []),
    ...Object.values(problems),
  ]);
}

const causeOf = ({ status, message }) => (status ? `The service reports a fault: ${message}.` : message);

async function poll(count) {
  const briefly = (path) => ask(path, {}, FROZEN_AFTER_MS);
  const [status, health] = await Promise.all([briefly("api/page/status"), briefly("healthz")]);
  clock.ahead = status.now - Date.now();
  if (status.version !== page.machine?.version) {
    page.machine = await briefly("api/page/machine");
    byId("title").textContent = page.machine.name;
    changed();
  }
  if (status.isSignedIn) offerSignIn(null);
  page.status = status;
  page.roster.listen();
  byId("sign-out").hidden = !status.isSignedIn;
  showHealth(status, health);
  showView();
  if (count % POLLS_A_ROSTER === 0) for (const part of [page.roster, chart, details]) part?.refresh();
}

const root = document.documentElement;
root.dataset.theme = localStorage.getItem("theme") ?? "";
byId("theme").onclick = () => {
  const now = root.dataset.theme || (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
  localStorage.setItem("theme", (root.dataset.theme = now === "dark" ? "light" : "dark"));
};
byId("sign-out").onclick = signOut;
window.addEventListener("hashchange", () => {
  // If the page can be read without the token, it was only asked for by a command on the view that was left.
  if (page.status) offerSignIn(null);
  signInByLink().then(showView);
});
window.addEventListener("keydown", ({ key, target }) => {
  // In a field, Escape belongs to the field: it closes a menu, or cancels an input method.
  if (key === "Escape" && details && !target.closest("form, select")) location.hash = lastList;
});
document.addEventListener("visibilitychange", () => page.status && page.roster.listen());
setInterval(() => page.isStale || tick(), 1000);

await signInByLink();
for (let count = 0; ; count++) {
  const error = await poll(count).catch((failure) => failure);
  page.isStale = document.body.classList.toggle("cut-off", Boolean(error) && error.status !== 401);
  notices.showTitle();
  if (error?.status === 401) {
    // Nothing that was shown may outlast the right to see it.
    if (page.status) location.reload();
    showAlerts([]);
    // The polls go on, since another tab may sign in.
    offerSignIn("This service needs its token, the value of STATEMACHINE_TOKEN");
  } else if (error) {
    page.roster.hangUp();
    const since = page.status ? ` It shows how things stood at ${when(page.status.now).textContent}.` : "";
    showAlerts([["Nothing is coming in, so this page is stale.", `${causeOf(error)}${since} Trying again.`]]);
  }
  await pause(POLL_MS);
}
