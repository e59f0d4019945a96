"""A Mermaid diagram shows every state and transition, and a designer's text stays text."""

from statemachine.diagram.mermaid import to_mermaid
from tests.support import machine


def test_states_nest_and_a_move_into_its_own_box_is_told_in_words():
    drawn = to_mermaid(
        machine("""
        events: {go: {}}
        states:
          state:
            transitions: [{on: go, to: inner}, {after: 1s, to: end}]
            states: {inner: {}}
          end: {type: final}
    """)
    )
    assert drawn.splitlines()[2:] == [
        '  state "state" as s1_state_ {',
        '    state "<i>rules of this box</i><br>on go → inner" as s1_state_rules',
        '    state "inner" as s2_inner_',
        "    [*] --> s2_inner_",
        "  }",
        '  state "end (final)" as s3_end_',
        "  [*] --> s1_state_",
        "  s1_state_ --> s3_end_: after 1s",
    ]


def test_markup_in_a_guard_is_escaped():
    drawn = to_mermaid(
        machine("""
        vars: {x: str}
        states: {a: {transitions: [{when: "x == '<b>;%%'", to: a}]}}
    """)
    )
    assert drawn.endswith("s1_a_ --> s1_a_: when x == '#60;b#62;#59;#37;#37;'\n")


def test_the_command_draws_overlays_beside_the_main_states(cli, tmp_path):
    assert cli("diagram", "office", "-o", tmp_path / "o.mmd").status == 0
    assert '\n  state "meeting (overlay, covers ' in (tmp_path / "o.mmd").read_text("utf-8")
