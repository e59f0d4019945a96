// Runs on Claw3D's server, so the token never reaches a browser. Each message holds every agent's
// appearance. One goes out whenever the service's stream has news, and else once a second, which
// shows the browser that what it has is still true.

declare const process: { env: Record<string, string | undefined> };

export const dynamic = "force-dynamic";

const HEARTBEAT_MS = 1000;
const ANSWER_MS = 1500;
// However busy the office is, the service is asked no more often than this.
const GATHER_MS = 100;

let lastComplaint = "";

export function GET(): Response {
  const stop = new AbortController();
  const body = new ReadableStream<string>({
    start(browser) {
      const send = (text: string) => stop.signal.aborted || browser.enqueue(text);
      // The answer is 200 even while the service is down, since EventSource retries only then.
      send("retry: 2000\n\n");
      follow(send, stop.signal).catch((error: Error) => {
        if (stop.signal.aborted) return;
        complain(error);
        stop.abort();
        browser.close();
      });
    },
    cancel: () => stop.abort(),
  });
  return new Response(body.pipeThrough(new TextEncoderStream()), {
    headers: {
      "content-type": "text/event-stream",
      // Compression would hold messages back.
      "cache-control": "no-store, no-transform",
      "x-accel-buffering": "no",
    },
  });
}

async function follow(send: (text: string) => void, stopped: AbortSignal): Promise<void> {
  const stream = (await ask("/api/stream", stopped)).body!.getReader();
  let hasNews = false;
  // A failed read ends the stream too, which is reported below.
  let hasEnded = false;
  void (async () => {
    while (!(await stream.read().catch(() => ({ done: true }))).done) hasNews = true;
    hasEnded = true;
  })();
  while (!hasEnded) {
    hasNews = false;
    const answer = await ask("/api/office/appearances", AbortSignal.timeout(ANSWER_MS));
    send(`data: ${JSON.stringify(await answer.json())}\n\n`);
    lastComplaint = "";
    for (let waited = 0; waited < HEARTBEAT_MS; waited += GATHER_MS) {
      await new Promise((resolve) => setTimeout(resolve, GATHER_MS));
      if (hasNews || hasEnded) break;
    }
  }
  throw new Error("its stream ended");
}

async function ask(path: string, signal: AbortSignal): Promise<Response> {
  const token = process.env.STATEMACHINE_READ_TOKEN?.trim();
  const headers: HeadersInit = token ? { authorization: `Bearer ${token}` } : {};
  const answer = await fetch(service() + path, { headers, signal, cache: "no-store" });
  if (answer.ok) return answer;
  const advice = answer.status === 401 ? "; check STATEMACHINE_READ_TOKEN" : "";
  throw new Error(`${path} answered ${answer.status}${advice}`);
}

function service(): string {
  return (process.env.STATEMACHINE_URL?.trim() || "http://127.0.0.1:8750").replace(/\/+$/, "");
}

function complain(error: Error): void {
  const cause = error.cause instanceof Error ? error.cause : error;
  const complaint = `[statemachine] no states from ${service()}: ${cause.message}`;
  if (complaint !== lastComplaint) console.warn(complaint);
  lastComplaint = complaint;
}
