"""Finds the lines of a replay that its store already holds, though no id marks them as repeats.

A journal that is replayed onto a backup overlaps it. Starts, removals and the ends of tasks have no
id, and a refused command has not used up its own, so each would otherwise happen a second time.
"""

from collections import defaultdict
from collections.abc import Iterable

from msgspec.json import Encoder

from statemachine.definition.model import endings
from statemachine.kernel.state import Data
from statemachine.records import Step
from statemachine.times import parse_time

_canonical = Encoder(order="sorted").encode
# In place of an event's name, which cannot hold a space.
REMOVAL = "the removal"


def is_start(step: Step) -> bool:
    return step.snapshot is not None and step.snapshot.seq == 1


class Repeats:
    def __init__(self, logged: Iterable[Step]) -> None:
        self._times: dict[object, list[int]] = defaultdict(list)
        for step in logged:
            is_ending = (step.event or "").startswith(endings(""))
            if (is_start(step) or step.removed or step.refused or is_ending) and not step.sender:
                event = REMOVAL if step.removed else step.event
                key = step.agent, event, step.id, _canonical(step.data)
                self._times[key].append(parse_time(step.at))

    def __bool__(self) -> bool:
        return bool(self._times)

    def take(self, agent: str, event: str | None, data: Data, at: int, id_: str | None) -> bool:
        """Whether a step stands for this line. Each stands for one. `data` is as it is logged."""
        times = self._times.get((agent, event, id_, _canonical(data)), [])
        # A live command is logged when it is judged, which may be after its own `at`. And a journal
        # moves a removal up, to before a late event that started the agent anew.
        may_be_later = id_ or event == REMOVAL
        found = next((time for time in times if time == at or (may_be_later and time > at)), None)
        if found is not None:
            times.remove(found)
        return found is not None
