// Joins the parts of the page, and keeps asking how the service and its sources are.
import { ask, get, pause, post, Refusal } from "./api.js";
import { aroundTheOffice } from "./around.js";
import { OfficeChart } from "./bands.js";
import { Details } from "./details.js";
import { byId, el, fill, refill } from "./dom.js";
import { Notices } from "./notices.js";
import { Plates } from "./plates.js";
import { Roster } from "./roster.js";
import { clock, tick, when } from "./words.js";
import { Workbench } from "./workbench.js";

const POLL_MS = 1000;
const POLLS_A_ROSTER = 5;
const FROZEN_AFTER_MS = 5000;

const page = { machine: null, status: null, isStale: false, roster: new Roster(changed) };
const chart = new OfficeChart(page);
const plates = new Plates(page, (found) => chart.list(found));
const notices = new Notices(page);
const refreshAround = aroundTheOffice(page);
const workbench = new Workbench();
let details = null;
let lastList = "#agents";

// With no id, anything may have changed.
function changed(id) {
  plates.redraw();
  notices.changed(id);
  if (!id || id === details?.id) details?.changed();
  refreshAround();
}

// An address is #VIEW, #VIEW/NAME or #VIEW/NAME?QUERY.
function readAddress() {
  const [, asked, name, query] = location.hash.match(/^#?([^/?]*)\/?([^?]*)\??(.*)/);
  const view = ["timeline", "workbench"].includes(asked) ? asked : "agents";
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
  if (shown === "agents" || shown === "timeline") lastList = byId("agent-back").href = `#${shown}`;
  if (agent !== (details?.id ?? null)) {
    const left = details?.close();
    details = agent && new Details(page, agent);
    if (shown === "agents") plates.focus(left);
  }
  if (shown === "workbench") workbench.follow(page.status, name, query);
}

function showAlerts(alerts) {
  refill(byId("alerts"), alerts, () => alerts.map(([title, text]) => el("div", {}, el("strong", {}, title), el("pre", {}, text))));
}

function showHealth({ problems }, { sources, receivers = {} }) {
  const all = Object.entries(sources);
  const pill = ([name, { connected, detail }]) =>
    el("li", { class: connected ? "up" : "down", title: detail }, `${connected ? "✓" : "×"} ${name} ${connected ? "connected" : "down"}`,
      // After a semicolon, the detail of a connected source says what it cannot see.
      (connected && detail?.match(/; .*/)?.[0]) || "");
  refill(byId("sources"), all, () => all.map(pill));
  showAlerts([
    ...all.filter(([, source]) => !source.connected).map(([name, { detail }]) => [`The ${name} is down, so its agents may be stale.`, detail]),
    ...Object.entries(receivers).filter(([, receiver]) => !receiver.connected).map(([name, { detail }]) => [`Notices are not reaching ${name}.`, detail]),
    ...Object.values(problems).map((text) => ["A saved file does not load. The last good version stays in force.", text]),
  ]);
}

function causeOf(error) {
  if (error instanceof Refusal) return `The service reports a fault: ${error.message}.`;
  return error.name === "TimeoutError" ? "The service has stopped answering." : "The service is out of reach.";
}

async function poll(count) {
  const briefly = (path) => ask(path, {}, FROZEN_AFTER_MS);
  const [status, health] = await Promise.all([briefly("api/page/status"), briefly("healthz")]);
  clock.ahead = status.now - Date.now();
  if (status.version !== page.machine?.version) {
    page.machine = await briefly("api/page/machine");
    byId("title").textContent = page.machine.name;
    changed();
  }
  page.status = status;
  page.roster.listen();
  byId("sign-out").hidden = !status.isSignedIn;
  showHealth(status, health);
  showView();
  if (count % POLLS_A_ROSTER === 0) for (const part of [page.roster, chart, details]) part?.refresh();
}

// The token is traded for a cookie that scripts cannot read, and is kept nowhere.
function signIn() {
  const form = byId("sign-in");
  // Nothing that was shown may outlast the right to see it.
  if (page.status) location.reload();
  showAlerts([]);
  form.hidden = false;
  form.elements.token.focus();
  return new Promise((resolve) => {
    form.onsubmit = async (event) => {
      event.preventDefault();
      // A header is bytes.
      const token = String.fromCharCode(...new TextEncoder().encode(form.elements.token.value.trim()));
      try {
        await post("api/page/session", {}, { authorization: `Bearer ${token}` }, FROZEN_AFTER_MS);
      } catch (error) {
        return fill(form.querySelector(".problem"), error.status === 401 ? "The service did not accept that token." : causeOf(error));
      }
      form.reset();
      form.hidden = true;
      resolve();
    };
  });
}

const root = document.documentElement;
root.dataset.theme = localStorage.getItem("theme") ?? "";
byId("theme").onclick = () => {
  const now = root.dataset.theme || (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
  localStorage.setItem("theme", (root.dataset.theme = now === "dark" ? "light" : "dark"));
};
byId("sign-out").onclick = () => ask("api/page/session", { method: "DELETE" }).then(signIn, (error) => alert(`You are still signed in. ${causeOf(error)}`));
window.addEventListener("hashchange", showView);
window.addEventListener("keydown", ({ key }) => key === "Escape" && details && (location.hash = lastList));
document.addEventListener("visibilitychange", () => page.status && page.roster.listen());
setInterval(() => page.isStale || tick(), 1000);

for (let count = 0; ; count++) {
  const error = await poll(count).catch((failure) => failure);
  page.isStale = document.body.classList.toggle("cut-off", Boolean(error) && error.status !== 401);
  notices.showTitle();
  if (error?.status === 401) await signIn();
  else {
    const since = page.status ? ` It shows how things stood at ${when(page.status.now).textContent}.` : "";
    if (error) showAlerts([["Nothing is coming in, so this page is stale.", `${causeOf(error)}${since} Trying again.`]]);
    await pause(POLL_MS);
  }
}
