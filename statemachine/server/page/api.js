// Requests to the service. Paths are relative, so that a host can mount it anywhere.

// Long enough for the first layout of a large diagram.
const PATIENCE_MS = 70_000;

// `status` is absent if no answer came. `refused` says why the machine refused a command.
export class Failure extends Error {
  constructor(message, status, refused) {
    super(message);
    Object.assign(this, { status, refused });
  }
}

function unanswered(error) {
  throw new Failure(error.name === "TimeoutError" ? "The service has stopped answering." : "The service is out of reach.");
}

export async function ask(path, options, patience = PATIENCE_MS) {
  const response = await fetch(path, { ...options, signal: AbortSignal.timeout(patience) }).catch(unanswered);
  if (response.ok) return response.json().catch(unanswered);
  const body = await response.json().catch(() => ({ error: `the service answered ${response.status}` }));
  throw new Failure(body.error, response.status, body.refused);
}

export const get = (path, query) => ask(query ? `${path}?${new URLSearchParams(query)}` : path);

export const post = (path, body, headers = {}, patience) =>
  ask(path, { method: "POST", body: JSON.stringify(body), headers: { "content-type": "application/json", ...headers } }, patience);

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

// Runs `work` at most once in `ms`, and once more if it was asked for meanwhile.
// A failure is dropped: the status poll reports an absent service, and the next call tries again.
export function throttled(ms, work) {
  let running = false;
  let wanted = false;
  return async () => {
    wanted = true;
    if (running) return;
    running = true;
    while (wanted) {
      wanted = false;
      await work().catch(console.warn);
      await pause(ms);
    }
    running = false;
  };
}
