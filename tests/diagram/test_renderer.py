"""Graphviz's failures are errors with a cause, and do not outlast the drawing."""

import pytest

from statemachine import limits
from statemachine.diagram.renderer import Renderer
from statemachine.errors import DiagramError


def test_it_draws_again_after_a_failure_and_after_a_timeout(monkeypatch):
    with Renderer() as renderer:
        with pytest.raises(DiagramError, match=r"could not lay the diagram out: .*Invalid Input"):
            renderer.render("digraph {", "svg")
        with monkeypatch.context() as patch:
            patch.setattr(limits, "LAYOUT_SECONDS", 0.001)
            with pytest.raises(DiagramError, match=r"the layout took over 0\.001 s"):
                renderer.render("digraph {a -> b}", "svg")
        assert b">word</text>" in renderer.render("digraph {word}", "svg")
