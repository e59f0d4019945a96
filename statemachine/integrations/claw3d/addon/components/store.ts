// The agents' appearances, for as long as they are known to be current. When they are not, there
// are none, and the screen says so.

import { useMemo, useSyncExternalStore } from "react";

/** One entry of GET /api/office/appearances. */
export interface Appearance {
  label: string;
  description: string;
  reason: string;
  reasonDescription: string;
  note: string | null;
  need: string | null;
  presence: string | null;
  color: string;
  glyph: string;
  sign: "circle" | "square" | "triangle" | "diamond" | null;
  pace: number;
}

type Status = "working" | "idle" | "error";
export type Agent = { id: string; status: Status };

// A message is due each second. After this many seconds without one, the states may be old.
const SILENCE_SECONDS = 3;
const RETRY_SECONDS = 10;
const NONE: ReadonlyMap<string, Appearance> = new Map();
const STATUS_BY_PRESENCE: Record<string, Status | undefined> = {
  idle: "idle",
  working: "working",
  meeting: "working",
  error: "error",
};

const listeners = new Set<() => void>();
let appearances = NONE;
// Null while the states are missing.
let lastMessage: string | null = "{}";
let source: EventSource | undefined;
let watchdog: number | undefined;

function show(message: string | null): void {
  if (message === lastMessage) return;
  lastMessage = message;
  const entries = Object.entries(JSON.parse(message ?? "{}") as Record<string, Appearance>);
  // An agent that has not changed keeps its object, so that its avatar is not drawn again.
  appearances = new Map(
    entries.map(([id, next]) => {
      const known = appearances.get(id);
      return [id, known && JSON.stringify(known) === JSON.stringify(next) ? known : next];
    }),
  );
  listeners.forEach((listener) => listener());
}

function reconnect(): void {
  source?.close();
  window.clearInterval(watchdog);
  if (lastMessage !== null) show("{}");
  // A browser has six connections to a host for all its tabs, so a hidden tab gives up its own.
  if (listeners.size === 0 || document.hidden) return;
  source = new EventSource("/api/office/agent-states");
  source.onerror = () => show(null);
  // Ticks are counted, since one timer would take a long frame in the browser for silence.
  let silence = 0;
  source.onmessage = (event) => {
    silence = 0;
    show(event.data);
  };
  watchdog = window.setInterval(() => {
    if (++silence >= SILENCE_SECONDS) show(null);
    if (silence >= RETRY_SECONDS) reconnect();
  }, 1000);
}

function subscribe(listener: () => void): () => void {
  listeners.add(listener);
  if (listeners.size === 1) {
    document.addEventListener("visibilitychange", reconnect);
    reconnect();
  }
  return () => {
    listeners.delete(listener);
    if (listeners.size > 0) return;
    document.removeEventListener("visibilitychange", reconnect);
    reconnect();
  };
}

export const appearanceOf = (agentId: string) => appearances.get(agentId);

export const paceOf = (agentId: string) => appearances.get(agentId)?.pace ?? 1;

export const useAppearances = () => useSyncExternalStore(subscribe, () => appearances, () => NONE);

export const useIsMissing = () =>
  useSyncExternalStore(subscribe, () => lastMessage === null, () => false);

export const useAppearance = (agentId: string) =>
  useSyncExternalStore(subscribe, () => appearanceOf(agentId), () => undefined);

/** Claw3D sends an avatar off when another bumps into it, even one that cannot go on. */
export const staysPut = ({ id, status, interactionTarget }: Agent & { interactionTarget?: string }) =>
  status === "error" && appearances.has(id) && interactionTarget !== "meeting_room";

/** The agents, each with the one of Claw3D's statuses that is nearest to its true state. */
export function useTrueStatus<Each extends Agent>(agents: Each[], standupPhase?: string): Each[] {
  const known = useAppearances();
  // In Claw3D an agent in error stands still, and a standup waits until everyone has walked in.
  const mustWalk = standupPhase === "gathering" || standupPhase === "in_progress";
  return useMemo(() => {
    if (known.size === 0) return agents;
    return agents.map((agent) => {
      const status = STATUS_BY_PRESENCE[known.get(agent.id)?.presence ?? ""];
      return status && !(status === "error" && mustWalk) ? { ...agent, status } : agent;
    });
  }, [agents, known, mustWalk]);
}
