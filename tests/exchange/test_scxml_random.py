"""Charts that no suite holds: random ones written as SCXML, against the W3C algorithm.

Set CHARTS to try more.
"""

import os
from xml.etree.ElementTree import Element, SubElement, tostring

from statemachine import Engine, ManualClock
from statemachine.exchange.scxml_import import import_scxml
from tests.kernel.charts import FUEL, Chart, words
from tests.kernel.test_agreement_w3c import Reading


class Unrefuelled(Reading):
    """SCXML has no `record` with which to fill the tank at each event."""

    def send(self, event):
        self.trace = []
        if self.running:
            self.microstep(self.select(event))
            self.settle()

    def settle(self):
        """The appendix's `exitInterpreter` leaves the final state, in which an agent stays."""
        super().settle()
        for state in () if self.running else self.active:
            self.note("exit", state)


def log(parent, text, watched=None):
    seen = f" + ' ' + In('{watched.name}')" if watched else ""
    SubElement(parent, "log", expr=f"'{text}'{seen}")


def raise_(parent, event):
    if event:
        branch = SubElement(parent, "if", cond="fuel > 0")
        SubElement(branch, "assign", location="fuel", expr="fuel - 1")
        SubElement(branch, "raise", event=event)


def write_move(parent, move):
    tests = ["fuel > 0"] * move.burns
    tests += [f"In('{move.needs_active.name}')"] if move.needs_active else []
    tests += [] if move.needs_parity is None else [f"count % 2 === {move.needs_parity}"]
    attributes = {
        "event": move.on,
        "cond": " && ".join(tests),
        "target": " ".join(target.name for target in move.targets),
        "type": "" if move.reenter else "internal",
    }
    element = SubElement(parent, "transition", {k: v for k, v in attributes.items() if v})
    log(element, move.name)
    SubElement(element, "assign", location="count", expr="count + 1")
    if move.burns:
        SubElement(element, "assign", location="fuel", expr="fuel - 1")
    raise_(element, move.raises)


def write_state(element, state):
    if state.initial:
        holder = element if "history" in state.kind else SubElement(element, "initial")
        targets = " ".join(target.name for target in state.initial.targets)
        log(SubElement(holder, "transition", target=targets), state.initial.name)
    if state.parent and "history" not in state.kind:
        log(SubElement(element, "onentry"), f"enter {state.name}", state.watches)
        raise_(SubElement(element, "onentry"), state.raises)
        log(SubElement(element, "onexit"), f"exit {state.name}", state.watches)
    for move in state.moves:
        write_move(element, move)
    for child in state.histories + state.children:
        depth = {"type": "deep"} if child.kind == "deep_history" else {}
        write_state(
            SubElement(element, child.kind.removeprefix("deep_"), depth, id=child.name), child
        )


def as_scxml(chart):
    """It first bends the chart to what SCXML can say."""
    for move in (move for state in chart.states for move in state.moves):
        # A descriptor always takes longer names too, and only a compound state can be kept.
        move.on = "c.*" if move.on == "c" else move.on
        move.reenter |= move.source.kind == "parallel"
    root = Element("scxml", xmlns="http://www.w3.org/2005/07/scxml", version="1.0")
    model = SubElement(root, "datamodel")
    SubElement(model, "data", id="fuel", expr=str(FUEL))
    SubElement(model, "data", id="count", expr="0")
    write_state(root, chart.root)
    return tostring(root)


def test_an_imported_chart_does_what_the_w3c_algorithm_does():
    compared = 0
    for seed in range(1000, 1000 + int(os.environ.get("CHARTS", 15))):
        chart = Chart(seed, rich=True)
        definition = import_scxml(as_scxml(chart), "random.scxml").definition
        reading = Unrefuelled(chart)
        with Engine(definition, clock=ManualClock(0)) as engine:
            assert words(engine.start("a")) == reading.trace, seed
            for event in chart.events:
                reading.send(event)
                assert words(engine.send("a", event)) == reading.trace, (seed, event)
                compared += len(reading.trace)
    assert compared > 200
