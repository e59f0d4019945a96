"""The places where our components join Claw3D's, as of its version 0.1.4. Each only adds text."""

from typing import NamedTuple

FITS = "0.1.4"


class Place(NamedTuple):
    purpose: str
    # Text that the file holds exactly once. A run of spaces stands for any white space.
    anchor: str
    before: str = ""
    after: str = ""
    # Among an element's children a comment needs braces.
    is_jsx: bool = False


_IMPORT = Place(
    "the imports",
    'import * as THREE from "three";',
    after='import * as states from "@/features/agent-states";',
)

PLACES = {
    "src/features/retro-office/RetroOffice3D.tsx": (
        _IMPORT,
        Place(
            "the list of agents",
            "const resolvedCleaningCues =",
            before="agents = states.useTrueStatus(agents, standupMeeting?.phase);",
        ),
        Place(
            "the walking pace",
            "agent.walkSpeed ?? WALK_SPEED",
            before="states.paceOf(agent.id) * (",
            after=")",
        ),
        Place(
            "the avatars that stay put",
            "if (agent.bumpedUntil !== undefined) { if (now < agent.bumpedUntil)",
            before='if (states.staysPut(agent)) return { ...agent, state: "standing" as const,'
            " path: [], bumpedUntil: undefined, collisionCooldownUntil: now + BUMP_RECOVERY_MS,"
            " frame: agent.frame + 1 };",
        ),
        Place(
            "the notice that states are missing",
            '{!readOnly && !immersiveOverlayActive ? ( <div className="absolute top-10 left-1/2',
            before="<states.Missing />",
            is_jsx=True,
        ),
        Place(
            "the roster's overflow",
            "+{hiddenAgentCount}",
            after="<states.Overflow agents={agents.slice(compactRosterAgents.length)} />",
            is_jsx=True,
        ),
        Place(
            "the desk lights",
            "<SceneGameLoop tick={tick} />",
            after="<states.DeskLights desks={deskLocations}"
            " deskByAgent={assignedDeskIndexByAgentId} toWorld={toWorld} />",
            is_jsx=True,
        ),
        Place(
            "the roster's dots",
            "<span>{getAgentInitials(agent.name)}</span>",
            after="<states.Dot agentId={agent.id} />",
            is_jsx=True,
        ),
        Place(
            "the roster's badges",
            'isError ? "error" : working ? "working" : "idle"} {isRemoteAgent',
            before="states.appearanceOf(agent.id) ? <states.Badge agentId={agent.id} /> :",
        ),
        Place(
            "the hover card",
            "const isError = hoveredAgentStatus",
            before="if (states.appearanceOf(hoveredAgent.id))"
            " return <states.HoverCard agentId={hoveredAgent.id} name={hoveredAgent.name} />;",
        ),
        Place(
            "the status bar's counts",
            '<span className="text-amber-500/60"> {agents.filter((a) => a.status === "working")',
            before="<states.Counts agents={agents}>",
            is_jsx=True,
        ),
        Place(
            "the end of those counts",
            '"error").length} error </span>',
            after="</states.Counts>",
            is_jsx=True,
        ),
    ),
    "src/features/retro-office/objects/agents.tsx": (
        _IMPORT,
        Place(
            "the avatar's hooks",
            "const groupRef =",
            before="const trueState = states.useAppearance(agentId);",
        ),
        Place(
            "the avatar's dot and ring",
            "if (speechBubbleMatRef.current)",
            before="states.restyle(trueState, statusDotMatRef.current, pulseRingMatRef.current,"
            " activeSpeechBubble ? null : speechBubbleRef.current);",
        ),
        Place(
            "the speech bubble's frame",
            "speechBubbleBorderColor}",
            before="states.glowOf(trueState) ??",
        ),
        Place(
            "the nameplate",
            "<group ref={awayBubbleRef}",
            before="<states.Overhead appearance={trueState} isSpeaking={activeSpeechBubble}"
            " isHushed={suppressSpeechBubble} />",
            is_jsx=True,
        ),
    ),
}
