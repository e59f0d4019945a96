// A map that the browser keeps for this service.

export class Saved {
  // In `localStorage` every tab shares it, and in `sessionStorage` each tab has its own.
  constructor(name, storage = localStorage) {
    Object.assign(this, { key: `${name}:${location.pathname}`, storage });
  }

  read() {
    return new Map(JSON.parse(this.storage.getItem(this.key)));
  }

  write(entries) {
    this.storage.setItem(this.key, JSON.stringify([...entries]));
  }
}
