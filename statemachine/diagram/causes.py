"""What causes each transition, in words: as the file says, or else as the survey saw."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from statemachine.definition.model import Definition, Term, Transition, matches
from statemachine.diagram.timers import Timing, Timings, Use
from statemachine.simulation.findings import Cause, Findings, Trigger
from statemachine.simulation.wording import either


class Wording(NamedTuple):
    """As in "after 10 min", with the remark "(patience)".

    A cause that `is_late` takes the transition only once another cause's time has passed. One that
    `is_indirect` does so by leading into the transition's source.
    """

    text: str
    remark: str = ""
    is_timer: bool = False
    is_late: bool = False
    is_indirect: bool = False


# By a transition's id, the most direct first.
Causes = Mapping[int, tuple[Wording, ...]]


def has_hidden_causes(definition: Definition) -> bool:
    """Whether the file leaves a transition's causes unsaid, so that a survey must find them."""
    transitions = definition.transitions.values()
    return any(it.is_eventless or _raised_events(definition, it) for it in transitions)


def _raised_events(definition: Definition, transition: Transition) -> list[str]:
    declared = filter(None, map(definition.events.get, transition.on))
    return [event.name for event in declared if event.origin == "raised"]


def worded_causes(definition: Definition, findings: Findings | None = None) -> Causes:
    """Without `findings`, an eventless transition gets no cause, and a raised event is named."""
    writer = _CauseWriter(definition, findings)
    return {id_: tuple(dict.fromkeys(writer.of(it))) for id_, it in definition.transitions.items()}


class _CauseWriter:
    def __init__(self, definition: Definition, findings: Findings | None) -> None:
        self._definition, self._findings = definition, findings
        self._timings = Timings(definition)
        self._order = {name: number for number, name in enumerate(definition.events)}

    def of(self, transition: Transition) -> Iterator[Wording]:
        if transition.after:
            timing = self._timings.of(Trigger("", is_timer=True, after=transition.id))
            names = either(it.source for it in timing.starts[0].lengths if it.time and it.source)
            yield _after(timing, names)
            return
        raised = _raised_events(self._definition, transition)
        seen = self._surveyed_causes(transition) if raised or transition.is_eventless else {}
        for event in transition.on:
            if not (seen and event in raised):
                wording = self._event(event)
                yield wording._replace(remark=f"{wording.remark} {self._caveat(event)}".strip())
        if self._findings and transition.is_eventless and transition.moves and not seen:
            yield Wording("", "no trial took this")
        for trigger, wording in seen.items():
            uses = [use for name in raised for use in self._timings.uses.get(name, ())]
            condition = _condition(trigger.event, uses or self._timer_starts(transition))
            remark = f"{wording.remark} {condition}".strip()
            yield wording._replace(remark=remark)
        if self._findings and transition.is_eventless and transition.moves:
            on_entry = self._findings.indirect_causes.get(transition.id, {})
            if on_entry.keys() - seen.keys():
                yield Wording("", "or on entry")

    def _caveat(self, event: str) -> str:
        """A remark that a `refuse` or `ignore` rule, listed in the legend, can stop `event`."""
        definition = self._definition
        refusing = definition.refuse if event in definition.commands else ()
        if any(matches(rule.on, event) for rule in refusing):
            return "(unless refused)"
        is_ignorable = any(matches(rule.on, event) for rule in definition.ignore)
        return "(unless ignored)" if is_ignorable else ""

    def _timer_starts(self, transition: Transition) -> list[Use]:
        """If it opens an overlay just because a timer is running, what starts that timer."""
        match transition.when:
            case Term(op="running", args=[Term(op="var", value=name)]) if transition.kind == "open":
                return self._timings.of(Trigger(name)).starts
        return []

    def _surveyed_causes(self, transition: Transition) -> dict[Trigger, Wording]:
        if self._findings is None:
            return {}
        direct, indirect = self._findings.direct_causes, self._findings.indirect_causes
        causes = direct.get(transition.id) or indirect.get(transition.id, {})
        triggers = [it for it in causes if not matches(transition.on, it.event)]
        # Of causes that are equally direct, a timer comes first, since it needs no sender.
        triggers.sort(
            key=lambda it: (
                causes[it].example.depth,
                not it.is_timer,
                self._order.get(it.event, 0),
                it.event,
            )
        )
        is_indirect = transition.is_eventless and not direct.get(transition.id)
        return {it: self._trigger(it, causes)._replace(is_indirect=is_indirect) for it in triggers}

    def _trigger(self, trigger: Trigger, causes: Mapping[Trigger, Cause]) -> Wording:
        is_late = not causes[trigger].example.timers_passed().isdisjoint(causes)
        timing = self._timings.of(trigger)
        if trigger.is_timer and timing.starts:
            if is_late:
                return Wording(timing.ending, is_timer=True, is_late=True)
            return _after(timing, timing.name)
        event = self._definition.events.get(trigger.event)
        fields = event.fields if event else ()
        flags = [it.name for it in fields if it.name in causes[trigger].flags and not it.default]
        wording = self._event(trigger.event)
        if is_late:
            return Wording(f"{trigger.event} comes", is_late=True)
        return wording._replace(remark=f"with {either(flags, 'and')}") if flags else wording

    def _event(self, name: str) -> Wording:
        declared = self._definition.events.get(name)
        if declared and declared.origin in ("expiry", "sent"):
            timing = self._timings.of(Trigger(name))
            if timing.starts:
                return _after(timing, timing.name)
        if command := self._definition.commands.get(name):
            return Wording(name, f"(by {either(command.by)})")
        return Wording("any event" if name == "*" else name)


def _condition(event: str, uses: list[Use]) -> str:
    """The condition under which `event` runs one of these actions, if it has one."""
    conditions = dict.fromkeys(use.condition for use in uses if matches(use.occasions, event))
    return f"if {either(conditions)}" if conditions and all(conditions) else ""


def _after(timing: Timing, name: str) -> Wording:
    return Wording(f"after {timing.usual_duration}", name and f"({name})", is_timer=True)
