// What the service sends. Tests hold these names to the office machine and to real answers.

export type OfficeAgentState =
  | "idle"
  | "working"
  | "focused"
  | "waiting"
  | "blocked"
  | "overloaded"
  | "recovering"
  | "degraded"
  | "meeting"
  | "error";

export type AgentStateReason =
  | "task_active"
  | "approval_pending"
  | "dependency_wait"
  | "meeting_active"
  | "high_load"
  | "recent_failure"
  | "runtime_signal"
  | "manual_override"
  | "unknown";

export type PresenceState = "idle" | "working" | "meeting" | "error";

/** A snapshot of any machine. */
export interface Snapshot<State = string, Reason = string, Meta = Record<string, unknown>> {
  agent: string;
  machine: string;
  /** Counts this agent's snapshots, from 1. */
  seq: number;
  state: State;
  reason: Reason;
  /** RFC 3339, in UTC. */
  updatedAt: string;
  note: string | null;
  confidence: number;
  previous: State | null;
  /** The state that an overlay hides. */
  beneath: State | null;
  overlays: string[];
  event: string | null;
  /** The active leaves, as dotted paths. */
  configuration: string[];
  moves: Move[];
  meta: Meta;
}

export interface Move {
  from: string | null;
  to: string | null;
  reason: string;
}

export interface OfficeMeta {
  presence: PresenceState;
  available: boolean;
  interruptible: boolean;
  /** Its place in the queue for new work: 1 is first, and null is not at all. */
  routing: number | null;
  held_back: string | null;
  bulletin: string | null;
  /** Its source is down. */
  stale: boolean;
  /** What a person is needed for, whatever state shows. */
  needs_person: "error" | "blocker" | "approval" | "answer" | null;
  /** With `needs_person`, it identifies the need: the id of an approval, a question or a blocker, or "run" or "signal". */
  needs_person_id: string | null;
  needs_person_note: string | null;
  /** A line for each open need, the front one first. */
  needs: string[];
  /** How the latest stretch of work ended. Null while a run is open. */
  last_turn: "finished" | "interrupted" | "failed" | "lost" | null;
  last_turn_run: string | null;
}

export type OfficeAgentStateSnapshot = Snapshot<OfficeAgentState, AgentStateReason, OfficeMeta>;

/** The answer of GET /api/office/presence. */
export interface Presence {
  workspaceId: string;
  timestamp: string;
  agents: Present[];
}

export interface Present {
  agentId: string;
  name: string;
  state: PresenceState;
  snapshot: OfficeAgentStateSnapshot;
}

export interface AgentStateBadge extends HTMLElement {
  snapshot: Pick<Snapshot, "state"> & { note?: string | null; meta?: object } | null;
}

declare global {
  interface HTMLElementTagNameMap {
    "agent-state-badge": AgentStateBadge;
  }
}
