// Tells a person who is looking elsewhere: by a count in the tab's title, and by the browser's notifications.
import { byId } from "./dom.js";
import { needOf } from "./roster.js";
import { addressOf, needInWords } from "./words.js";

const isWanted = () => window.Notification?.permission === "granted" && localStorage.getItem("notify") === "on";

export class Notices {
  // For each agent that needs a person: the kind of need, and the notification that told of it.
  #needs = new Map();

  constructor(page) {
    this.page = page;
    byId("notify").onclick = async () => {
      const isOn = !isWanted() && (await Notification.requestPermission()) === "granted";
      localStorage.setItem("notify", isOn ? "on" : "off");
      this.showTitle();
      if (Notification.permission === "denied") alert("The browser blocks notifications from this site. Allow them in its site settings.");
    };
  }

  changed(id) {
    const { roster } = this.page;
    const snapshot = roster.agents.get(id)?.snapshot;
    const kind = snapshot ? needOf(snapshot) : null;
    const old = this.#needs.get(id);
    if (kind === (old?.kind ?? null)) return;
    old?.notification?.close();
    // Needs that stood when the page opened are on the screen already.
    const isNews = roster.isLoaded && roster.isWatchkeeper && isWanted();
    if (kind) this.#needs.set(id, { kind, notification: isNews ? this.#notify(snapshot) : null });
    else this.#needs.delete(id);
    this.showTitle();
  }

  showTitle() {
    const { machine, isStale } = this.page;
    if (!machine) return;
    document.title = `${this.#needs.size ? `(${this.#needs.size}) ` : ""}${machine.name}${isStale ? " (stale)" : ""}`;
    byId("notify").hidden = !(machine.isOffice && window.Notification && window.isSecureContext);
    byId("notify").ariaPressed = isWanted();
  }

  #notify(snapshot) {
    const { agent, meta } = snapshot;
    const options = { body: meta.needs_person_note ?? "", tag: agent, renotify: true, icon: "page/icon.svg" };
    try {
      const notification = new Notification(`${this.page.roster.labelOf(agent)} ${needInWords(needOf(snapshot))}`, options);
      notification.onclick = () => {
        location.hash = addressOf(agent);
        window.focus();
      };
      return notification;
    } catch (error) {
      // Phones allow them only from a service worker.
      console.warn(error);
    }
  }
}
