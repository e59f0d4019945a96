// What Claw3D's panels gain: the roster's dots and badges, the hover card and the counts.

import type { ReactNode } from "react";
import { glowOf, inkOf } from "./paint";
import { type Agent, type Appearance, useAppearance, useAppearances, useIsMissing } from "./store";

const colored = (it: Appearance) => ({ background: it.color, color: inkOf(it) });
const BADGE = "whitespace-nowrap rounded-full px-2 font-semibold";

/** Covers the dot on an agent's initials. */
export function Dot({ agentId }: { agentId: string }) {
  const it = useAppearance(agentId);
  if (!it) return null;
  return (
    <span
      role="img"
      aria-label={it.label}
      className="absolute -right-1 -bottom-1 z-10 size-4 rounded-full text-[11px] leading-4"
      style={colored(it)}
    >
      {it.glyph}
    </span>
  );
}

/** It sits on the lower edge of the roster's card, since its own line runs into the buttons. */
export function Badge({ agentId }: { agentId: string }) {
  const it = useAppearance(agentId);
  if (!it) return null;
  return (
    <span
      className={`${BADGE} relative top-2.5 tracking-normal`}
      style={colored(it)}
      title={`${it.reasonDescription} ${it.note ?? ""}`}
    >
      {it.glyph} {it.label}
    </span>
  );
}

export function HoverCard({ agentId, name }: { agentId: string; name: string }) {
  const it = useAppearance(agentId);
  if (!it) return null;
  return (
    <div
      role="tooltip"
      className="pointer-events-none absolute top-24 left-1/2 z-30 grid max-w-sm -translate-x-1/2 gap-1.5 rounded-lg border-2 bg-stone-950 p-3 text-xs wrap-anywhere text-stone-200"
      style={{ borderColor: glowOf(it) }}
    >
      <div className="flex items-center justify-between gap-4 text-sm font-bold">
        {name}
        <span className={BADGE} style={colored(it)}>
          {it.glyph} {it.label}
        </span>
      </div>
      <div>{it.description}</div>
      <div>
        Why: {it.reasonDescription} <code className="text-stone-400">{it.reason}</code>
      </div>
      {it.note && <div className="line-clamp-6 font-semibold text-white">{it.note}</div>}
      {it.need && it.need !== it.note && <div className="line-clamp-3">Meanwhile: {it.need}</div>}
    </div>
  );
}

/** Marks the roster's "+4" if any of the agents that it stands for has a sign or needs a person. */
export function Overflow({ agents }: { agents: Agent[] }) {
  const known = useAppearances();
  const held = agents.flatMap(({ id }) => known.get(id) ?? []).filter((it) => it.sign || it.need);
  return [...new Set(held.map(({ label }) => label))].map((label) => {
    const alike = held.filter((it) => it.label === label);
    return (
      <span key={label} className={`${BADGE} ml-1`} style={colored(alike[0])}>
        {alike[0].glyph} {alike.length} {label}
      </span>
    );
  });
}

/** Without this, Claw3D's own statuses would pass for ours, and a blocked agent would look idle. */
export function Missing() {
  if (!useIsMissing()) return null;
  return (
    <div
      role="alert"
      className="pointer-events-none absolute top-24 left-1/2 z-30 max-w-sm -translate-x-1/2 rounded-lg border-2 border-red-400 bg-stone-950 p-3 text-xs text-stone-200"
    >
      <b className="text-red-300">The agents&apos; states are missing.</b> The statemachine service is
      not answering, so an agent that looks idle may need a person.
    </div>
  );
}

/** Stands in for `children`, Claw3D's own counts, which would call a blocked agent an error. */
export function Counts({ agents, children }: { agents: Agent[]; children: ReactNode }) {
  const known = useAppearances();
  if (useIsMissing()) return <span className="text-red-300">states missing</span>;
  if (!agents.some((agent) => known.has(agent.id))) return children;
  const labels = agents.map((agent) => known.get(agent.id)?.label ?? agent.status).sort();
  return [...new Set(labels)].map((label) => {
    const it = [...known.values()].find((each) => each.label === label);
    return (
      <span key={label} className="whitespace-nowrap text-stone-300" style={{ color: glowOf(it) }}>
        {it?.glyph} {labels.filter((each) => each === label).length} {label}
      </span>
    );
  });
}
