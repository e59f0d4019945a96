"""Without parallel states, the engine agrees with one whole `HierarchicalMachine`.

Set CHARTS to try more.
"""

import os

from statemachine import Engine, ManualClock
from statemachine.exchange.transitions_export import to_transitions
from tests.kernel.charts import Chart, words


def is_reentering(move):
    """Leaves and enters an ancestor of its target, which the library cannot do."""
    return any(
        move.source in target.ancestors()
        and (target.parent is not move.source or (move.reenter and move.source.parent))
        for target in move.targets
    )


def runs(chart, definition, model):
    """For the start and each event, the leaf and the trace: the engine's, then the library's."""
    with Engine(definition, clock=ManualClock(0)) as engine:
        for event in (None, *chart.events):
            seen = len(model.outputs) if event else 0
            result = engine.send("a", event) if event else engine.start("a")
            if event:
                model.trigger(event)
            theirs = [data["value"].lower() for _, data in model.outputs[seen:]]
            yield (*engine.snapshot("a").configuration, words(result)), (model.state, theirs)


def test_the_same_states_are_reached_and_any_other_difference_was_reported():
    for seed in range(int(os.environ.get("CHARTS", 30))):
        chart = Chart(seed, rich=False)
        definition = chart.definition()
        machine, losses = to_transitions(definition)
        for ours, theirs in runs(chart, definition, machine.model):
            assert ours[0] == theirs[0], seed
            assert ours == theirs or any("re-entered" in loss for loss in losses), seed


def test_the_whole_trace_is_the_same_where_no_ancestor_is_reentered():
    for seed in range(int(os.environ.get("CHARTS", 30))):
        chart = Chart(-1 - seed, rich=False)
        for state in chart.states:
            state.moves = [move for move in state.moves if not is_reentering(move)]
        definition = chart.definition()
        machine, losses = to_transitions(definition)
        assert not [loss for loss in losses if "re-entered" in loss], seed
        for ours, theirs in runs(chart, definition, machine.model):
            assert ours == theirs, seed
