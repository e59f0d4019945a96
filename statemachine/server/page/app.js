// Joins the parts of the page, and keeps asking how the service and its sources are.
import { get, pause, post, Refusal } from "./api.js";
import { aroundTheOffice } from "./around.js";
import { Details } from "./details.js";
import { byId, el, fill, refill } from "./dom.js";
import { Plates } from "./plates.js";
import { Roster } from "./roster.js";
import { clock } from "./words.js";
import { Workbench } from "./workbench.js";

const POLL_MS = 1000;
const POLLS_A_ROSTER = 5;

const page = { machine: null, status: null, roster: new Roster(changed) };
const details = new Details(page);
const plates = new Plates(page, (id) => details.open(id));
const refreshAround = aroundTheOffice(page);
const workbench = new Workbench();

function changed(id) {
  plates.redraw();
  details.changed(id);
  refreshAround();
}

function showView() {
  const view = location.hash === "#workbench" ? "workbench" : "agents";
  for (const name of ["agents", "workbench"]) {
    byId(`${name}-view`).hidden = name !== view || !page.status;
    document.querySelector(`nav [href="#${name}"]`).ariaCurrent = name === view ? "page" : null;
  }
  if (view === "workbench" && page.status) workbench.follow(page.status);
}

function showAlerts(alerts) {
  refill(byId("alerts"), alerts, () => alerts.map(([title, text]) => el("div", {}, el("strong", {}, title), el("pre", {}, text))));
}

function showHealth({ problems }, { sources }) {
  const all = Object.entries(sources);
  const pill = ([name, { connected, detail }]) =>
    el("li", { class: connected ? "up" : "down", title: detail }, `${connected ? "✓" : "×"} ${name} ${connected ? "connected" : "down"}`,
      // What a source that is up cannot see follows a semicolon.
      (connected && detail?.match(/; .*/)?.[0]) || "");
  refill(byId("sources"), all, () => all.map(pill));
  showAlerts([
    ...all.filter(([, source]) => !source.connected).map(([name, { detail }]) => [`The ${name} is down, so its agents may be stale.`, detail]),
    ...Object.values(problems).map((text) => ["A saved file does not load. The last good version stays in force.", text]),
  ]);
}

async function poll(count) {
  const [status, health] = await Promise.all([get("api/page/status"), get("healthz")]);
  clock.ahead = status.now - Date.now();
  if (status.version !== page.machine?.version) {
    page.machine = await get("api/page/machine");
    document.title = byId("title").textContent = page.machine.name;
    changed(null);
  }
  page.status = status;
  page.roster.listen();
  if (count % POLLS_A_ROSTER === 0) page.roster.refresh();
  showHealth(status, health);
  showView();
}

// The token is traded for a cookie that scripts cannot read, and is kept nowhere.
function signIn() {
  const form = byId("sign-in");
  page.status = null;
  showView();
  showAlerts([]);
  form.hidden = false;
  form.elements.token.focus();
  return new Promise((resolve) => {
    form.onsubmit = async (event) => {
      event.preventDefault();
      try {
        await post("api/page/session", {}, { authorization: `Bearer ${form.elements.token.value.trim()}` });
      } catch {
        return fill(form.querySelector(".problem"), "The service did not accept that token.");
      }
      form.reset();
      form.hidden = true;
      resolve();
    };
  });
}

const root = document.documentElement;
root.style.colorScheme = localStorage.getItem("theme") ?? "";
byId("theme").onclick = () => {
  const now = root.style.colorScheme || (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
  localStorage.setItem("theme", (root.style.colorScheme = now === "dark" ? "light" : "dark"));
};
window.addEventListener("hashchange", showView);
document.addEventListener("visibilitychange", () => page.status && page.roster.listen());

for (let count = 0; ; count++) {
  const error = await poll(count).catch((failure) => failure);
  document.body.classList.toggle("cut-off", Boolean(error) && error.status !== 401);
  if (error?.status === 401) await signIn();
  else {
    if (error) showAlerts([["The service is out of reach, so this page is stale.", error instanceof Refusal ? error.message : "Trying again."]]);
    await pause(POLL_MS);
  }
}
