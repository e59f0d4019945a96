// Tells a person who is looking elsewhere: by a count in the tab's title, and by the browser's notifications.
import { pause, throttled } from "./api.js";
import { byId } from "./dom.js";
import { needOf } from "./roster.js";
import { Saved } from "./saved.js";
import { addressOf, needInWords, needsOf } from "./words.js";

// Changes that were held up arrive together. A need that is met within this time is not told.
const SETTLE_MS = 300;

const isWanted = () => window.Notification?.permission === "granted" && localStorage.getItem("notify") === "on";
const identityOf = ({ meta }) => `${meta.needs_person}:${meta.needs_person_id}`;

// A service worker's notifications outlive the page, so they can be closed after a reload. Phones allow no others.
async function registration() {
  const registered = await navigator.serviceWorker.register("page/notices-worker.js");
  while (!registered.active) await pause(50);
  return registered;
}

export class Notices {
  // For each agent that needs a person: which need was told, by any tab, and the time of its snapshot.
  #told = new Saved("told");
  #isOpening = true;

  constructor(page) {
    this.page = page;
    byId("notify").onclick = async () => {
      const isOn = !isWanted() && (await Notification.requestPermission()) === "granted";
      localStorage.setItem("notify", isOn ? "on" : "off");
      this.showTitle();
      if (Notification.permission === "denied") alert("The browser blocks notifications from this site. Allow them in its site settings.");
    };
    navigator.serviceWorker?.addEventListener("message", ({ data }) => (location.hash = data));
  }

  changed() {
    if (!this.page.roster.isLoaded) return;
    // Needs that stood when the page opened are on the screen already.
    if (this.#isOpening && this.page.roster.givesNotices) this.#takeNews();
    this.#isOpening = false;
    this.#update();
  }

  showTitle() {
    const { machine, isStale } = this.page;
    if (!machine) return;
    const count = this.#needy.length;
    document.title = `${count ? `(${count}) ` : ""}${machine.name}${isStale ? " (stale)" : ""}`;
    byId("notify").hidden = !(machine.tellsNeeds && window.Notification && navigator.serviceWorker);
    byId("notify").ariaPressed = isWanted();
  }

  get #needy() {
    return [...this.page.roster.agents.values()].filter(({ snapshot }) => needOf(snapshot));
  }

  // The agents whose need has not been told. One whose name has not come yet is left for later.
  #takeNews() {
    const told = this.#told.read();
    // An id that starts with ./ names a child, which tells of its own need.
    const needy = this.#needy.filter(({ isNamed, snapshot }) => isNamed && !snapshot.meta.needs_person_id?.startsWith("./"));
    const isNews = ({ snapshot, neededSince }) => {
      const [need, at] = told.get(snapshot.agent) ?? [];
      return need !== identityOf(snapshot) || neededSince > Date.parse(at);
    };
    this.#told.write(needy.map(({ snapshot }) => [snapshot.agent, [identityOf(snapshot), snapshot.updatedAt]]));
    return needy.filter(isNews).map(({ snapshot }) => snapshot);
  }

  #update = throttled(0, async () => {
    const { roster } = this.page;
    this.showTitle();
    await pause(SETTLE_MS);
    // Registering needs the network and can fail, so it comes before any need is marked as told.
    const worker = window.Notification?.permission === "granted" && (await registration());
    if (!roster.givesNotices || !roster.isCurrent) return;
    const news = this.#takeNews();
    if (!worker) return;
    for (const open of await worker.getNotifications()) {
      const snapshot = roster.agents.get(open.tag)?.snapshot;
      if (!snapshot || identityOf(snapshot) !== open.data.need) open.close();
    }
    if (!isWanted()) return;
    for (const snapshot of news) {
      const data = { need: identityOf(snapshot), page: location.origin + location.pathname, address: addressOf(snapshot.agent) };
      const options = { body: needsOf(snapshot).join("\n"), tag: snapshot.agent, renotify: true, icon: "page/icon.svg", data };
      await worker.showNotification(`${roster.labelOf(snapshot.agent)} ${needInWords(needOf(snapshot))}`, options);
    }
  });
}
