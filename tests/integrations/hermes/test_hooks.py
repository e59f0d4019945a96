"""Orders of hooks that the recordings lack."""

import json

import pytest

TURN = {"session_id": "s", "turn_id": "s:1", "model": "main"}
NEXT = TURN | {"turn_id": "s:2"}
CHILD = {"session_id": "c", "turn_id": "c:1", "platform": "subagent"}
BEGIN = (0, "pre_llm_call", TURN)
FINAL = TURN | {"retryable": False, "reason": "auth"}


def retry(count):
    return TURN | {"retryable": True, "retry_count": count, "max_retries": 2}


@pytest.fixture
def play(cli):
    def played(*calls, machine="office", until="+0s"):
        lines = (json.dumps({"t": at, "hook": hook, "kwargs": args}) for at, hook, args in calls)
        options = "--from", "hermes-hooks", "--json", "--until", until
        ran = cli("run", machine, "-", *options, stdin="\n".join(lines).encode())
        assert (ran.status, ran.err) == (0, "")
        return " ".join(f"{line['state']}@{line['updatedAt'][14:19]}" for line in ran.snapshots[1:])

    return played


def test_a_retry_that_works_ends_the_trouble(play):
    calls = (1, "api_request_error", retry(0)), (5, "post_api_request", TURN)
    assert play(BEGIN, *calls) == "working@00:00 degraded@00:01 working@00:05"


def test_the_last_retry_fails_the_run_once_nothing_follows(play):
    calls = (1, "api_request_error", retry(1)), (50, "a_new_hook", {"with": ["anything"]})
    assert play(BEGIN, *calls) == "working@00:00 error@00:11"


def test_a_fallback_that_works_is_degraded_and_never_an_error(play):
    spare = TURN | {"model": "spare"}
    calls = (1, "api_request_error", FINAL), (2, "pre_api_request", spare)
    calls += (30, "post_api_request", spare), (31, "on_session_end", TURN)
    assert play(BEGIN, *calls) == "working@00:00 degraded@00:02 degraded@00:31"


def test_a_turn_that_comes_back_late_leaves_its_error(play):
    calls = (1, "api_request_error", FINAL), (40, "pre_api_request", TURN)
    assert play(BEGIN, *calls, until="+1m").endswith("error@00:11 recovering@00:40 working@01:40")


def test_a_turn_that_is_interrupted_in_a_retry_has_not_failed(play):
    calls = (1, "api_request_error", FINAL), (2, "on_session_end", {"interrupted": True})
    assert play(BEGIN, *calls) == "working@00:00 idle@00:02"


def test_the_profile_works_on_while_its_sub_agent_does(play):
    start = (1, "subagent_start", {"parent_session_id": "s", "child_session_id": "c"})
    calls = start, (2, "on_session_end", TURN), (3, "pre_llm_call", CHILD)
    calls += (4, "pre_llm_call", NEXT), (5, "on_session_end", NEXT), (9, "on_session_end", CHILD)
    assert play(BEGIN, *calls) == "working@00:00 idle@00:09"


def test_a_turn_with_no_ending_is_closed_by_the_next(play):
    calls = (5, "pre_llm_call", NEXT), (6, "post_llm_call", NEXT)
    assert play(BEGIN, *calls).endswith("working@00:05 idle@00:06")


def test_a_process_that_dies_does_not_work_for_ever(play):
    assert play(BEGIN, until="+2h").endswith("degraded@10:00 idle@00:00")


def test_an_unanswered_approval_ends_with_its_session(play):
    asked = {"turn_id": "s:1", "tool_call_id": "t", "surface": "cli"}
    calls = (1, "pre_approval_request", asked), (2, "on_session_finalize", {"session_id": "s"})
    assert play(BEGIN, *calls) == "working@00:00 waiting@00:01 idle@00:02"


@pytest.mark.parametrize("is_child", [False, True])
@pytest.mark.parametrize(
    ("asks", "answers"),
    [("pre_approval_request", "post_approval_response"), ("pre_tool_call", "post_tool_call")],
)
def test_an_answer_ends_no_other_sessions_wait_with_the_same_call_id(play, asks, answers, is_child):
    call = {"tool_name": "clarify", "tool_call_id": "call_0"}
    ours, theirs = call | {"turn_id": "s:1"}, call | {"turn_id": "c:1"}
    spawn = ("subagent_start", {"parent_session_id": "s", "child_session_id": "c"})
    other = (0, *(spawn if is_child else ("pre_llm_call", CHILD)))
    calls = (1, asks, ours), (2, asks, theirs), (3, answers, ours), (9, answers, theirs)
    assert play(BEGIN, other, *calls).endswith("working@00:09")


def test_a_question_ends_with_its_turn(play):
    asks = (1, "pre_tool_call", TURN | {"tool_name": "clarify", "tool_call_id": "t"})
    stops = (40, "turn_returned", TURN | {"interrupted": True})
    assert play(BEGIN, asks, stops) == "working@00:00 waiting@00:01 idle@00:40"


@pytest.mark.parametrize(("reason", "last"), [("new_session", "working"), ("shutdown", "idle")])
def test_a_finalize_that_names_no_session_ends_turns_only_on_shutdown(play, reason, last):
    story = play(BEGIN, (5, "on_session_finalize", {"session_id": None, "reason": reason}))
    assert story.split()[-1].startswith(last)


def test_a_turn_whose_session_is_renamed_by_compression_ends(play):
    assert play(BEGIN, (5, "on_session_end", TURN | {"session_id": "s2"})).endswith("idle@00:05")


def test_a_failure_that_only_the_result_tells_of_is_an_error(play):
    ended = (5, "on_session_end", TURN | {"completed": False})
    assert play(BEGIN, ended, (5, "turn_returned", TURN | {"failure": "No"})).endswith(
        "error@00:05"
    )


def test_a_parent_works_until_the_last_of_four_children_ends(play):
    children = [{"parent_session_id": "s", "child_session_id": name} for name in "abcd"]
    starts = [(1, "subagent_start", child) for child in children]
    turns = [(2, "pre_llm_call", CHILD | {"session_id": n, "turn_id": f"{n}:1"}) for n in "abcd"]
    stops = [(10 + n, "subagent_stop", child) for n, child in enumerate(children)]
    story = play(BEGIN, *starts, *turns, (3, "on_session_end", TURN), *stops)
    assert story == "working@00:00 idle@00:13"


def test_a_child_that_times_out_is_lost(play):
    child = {"child_session_id": "c", "child_status": "timeout"}
    calls = (1, "subagent_start", child), (2, "subagent_stop", child)
    assert play(*calls, machine="delegation").endswith("lost@00:02")


def completing(at, verdict, **args):
    given = {"metadata": {"role": "cto", "verdict": verdict}, **args}
    call = {"tool_name": "kanban_complete", "args": given}
    return (at, "pre_tool_call", call), (at + 1, "post_tool_call", call)


def test_a_completion_that_hermes_refused_decides_nothing(play):
    claims = [(1, "kanban_task_claimed", {"task_id": "t", "assignee": name}) for name in "ab"]
    refused, (begins, ends) = completing(2, "no_go", task_id="t"), completing(4, "go")
    done = (5, "kanban_task_completed", {"task_id": "t", "assignee": "b"})
    story = play(*claims, *refused, begins, done, ends, machine="delegation")
    assert story.endswith("accepted@00:05")


def test_a_task_that_goes_back_to_a_replaced_assignee_can_be_completed(play):
    claims = [(1, "kanban_task_claimed", {"task_id": "t", "assignee": name}) for name in "ab"]
    done = (3, "kanban_task_completed", {"task_id": "t", "assignee": "a"})
    assert play(*claims, completing(2, "go")[0], done, machine="delegation").endswith(
        "accepted@00:03"
    )


def test_a_bad_line_is_named_and_skipped(cli):
    lines = ['{"agent": "a"}', '{"hook": "h", "t": "soon"}', '{"hook": "h", "t": 1, "kwargs": 2}']
    lines.append(json.dumps({"hook": "pre_llm_call", "t": 2, "profile": "cto", "kwargs": TURN}))
    ran = cli("run", "office", "-", "--from", "hermes-hooks", stdin="\n".join(lines).encode())
    assert [line.split(": ")[0] for line in ran.err.splitlines()] == [
        f"<stdin>:{number}" for number in (1, 2, 3)
    ]
    assert ran.status == 1
    assert "cto    ● working" in ran.out


@pytest.mark.parametrize(
    ("choice", "outcome"), [("once", "approved"), ("deny", "denied"), ("timeout", "answered")]
)
def test_a_release_says_what_the_person_chose(cli, choice, outcome):
    hooks = "pre_llm_call", "pre_approval_request", "post_approval_response"
    lines = (json.dumps({"t": 1, "hook": h, "kwargs": TURN | {"choice": choice}}) for h in hooks)
    typed = "\n".join(lines).encode()
    ran = cli("run", "office", "-", "--from", "hermes-hooks", "--json", stdin=typed)
    assert ran.json[-1]["data"]["outcome"] == outcome
