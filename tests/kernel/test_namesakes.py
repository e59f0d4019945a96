"""Where two states that can finish share a name, `done.state.NAME` means the nearest."""

from tests.support import Agent

REVIEWS = """
events: {code_ok: {}, legal_ok: {}}
vars: {reviews: int}
transitions: [{on: done.state.review, do: [reviews += 1]}]
states:
  both:
    type: parallel
    states:
      code:
        states:
          review:
            states: {open: {transitions: [{on: code_ok, to: code_read}]}, code_read: {type: final}}
            transitions: [{on: done.state.review, to: code_approved}]
          code_approved: {}
      legal:
        transitions: [{on: done.state.review.*, to: legal_approved}]
        states:
          review:
            states: {open: {transitions: [{on: legal_ok, to: read}]}, read: {type: final}}
          legal_approved: {}
      clerk: {}
"""


def test_one_states_end_does_not_end_its_namesake_and_a_state_around_both_hears_each():
    agent = Agent(REVIEWS)
    agent.send("code_ok")
    assert agent.now.configuration[:2] == ["both.code.code_approved", "both.legal.review.open"]
    agent.send("legal_ok")
    assert agent.now.configuration[1] == "both.legal.legal_approved"
    assert agent.vars == {"reviews": 2}


def test_a_path_names_the_farther_one():
    agent = Agent(REVIEWS.replace("done.state.review.*", "done.state.both.code.review"))
    agent.send("code_ok")
    assert agent.now.configuration[1] == "both.legal.legal_approved"
