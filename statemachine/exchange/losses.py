"""What an export could not express, starting with what no other format has."""

from statemachine.definition.model import ROOT, Definition, State, Transition
from statemachine.errors import Place, Problem


class Losses:
    def __init__(self, definition: Definition) -> None:
        self._found: set[Problem] = set()
        states = definition.states
        self.main_states = [
            s for s in states.values() if definition.lineage(s.path)[-1].path == ROOT
        ]
        self.add(
            states[ROOT].place,
            "reasons, notes, descriptions, the public view, properties and checks on events"
            " are left out",
        )
        for overlay in definition.overlays:
            self.add(overlay.place, f"the overlay '{overlay.name}' is left out")
        for name in definition.commands:
            message = f"the command '{name}' becomes an event, which is never refused"
            self.add(definition.places["commands", name], message)
        for name in definition.calendars:
            self.add(definition.places["calendars", name], f"the calendar '{name}' is left out")
        for section in ("refuse", "ignore", "record"):
            for entry in getattr(definition, section):
                self.add(entry.place, f"this '{section}' entry is left out")
        for state in (state for state in self.main_states if state.defer):
            self.add(state.place, f"'{state.name}' no longer defers {', '.join(state.defer)}")
        for name in definition.params:
            self.add(definition.places["params", name], f"'{name}' is fixed at its present value")

    def add(self, place: Place, message: str) -> None:
        self._found.add(Problem(place, message))

    def lines(self) -> list[str]:
        return [str(loss) for loss in sorted(self._found)]


def transitions_of(definition: Definition, state: State) -> tuple[Transition, ...]:
    """No other format has transitions on the machine itself, so each top-level state gets them."""
    inherits = state.parent == ROOT and state.kind != "final"
    return state.transitions + (definition.states[ROOT].transitions if inherits else ())
