"""Properties that only values far from the usual samples break."""

# ruff: noqa: E501  (a case reads best whole)

import pytest

from tests.support import source


def leading_to_big(fields, guard, do="", variables="", claim="never: active('big')"):
    return source(f"""
        events: {{go: {{{fields}}}}}
        vars: {{{variables}}}
        record: [{{on: go, do: [{do}]}}]
        states:
          open: {{transitions: [{{on: go, when: "{guard}", to: big}}]}}
          big: {{type: final}}
        properties: {{p: {{{claim}}}}}
    """)


def room(size, **claim):
    return leading_to_big(
        "who: str", f"len(room) > {size}", "room.add(event.who)", "room: set", **claim
    )


RACE = source("""
    events: {go: {lasting: duration}}
    vars: {t: timer}
    states:
      idle: {transitions: [{on: go, do: [t.start(event.lasting)], to: run}]}
      run: {transitions: [{on: t.expired, to: idle}, {after: 2h, to: big}]}
      big: {type: final}
    properties: {p: {never: active('big')}}
""")
FALSE = {
    "many ids": room(8),
    "a trap past two ids": room(2, claim="always_reachable: active('open')"),
    "a trap past many ids": room(8, claim="always_reachable: active('open')"),
    "empty text": leading_to_big("text: str", "not event.text"),
    "long text": leading_to_big("text: str", "len(event.text) > 280"),
    "distinct members of one list": leading_to_big(
        "who: 'list[str]'",
        "len(room) > 1",
        "room.clear(), {for_each: event.who, do: [room.add(item)]}",
        "room: set",
    ),
    "a long list": leading_to_big("items: 'list[str]'", "len(event.items) > 3"),
    "times far apart": leading_to_big("start: time, end: time", "event.end - event.start > 8h"),
    "a negative number": leading_to_big(
        "n: int", "left > 100", "left = 100 - event.n", "left: int"
    ),
    "a long duration": RACE,
}


@pytest.fixture
def verified(cli, tmp_path):
    def run(text, *options):
        (file := tmp_path / "m.yaml").write_text(text)
        return cli("verify", file, "--out", tmp_path, *options)

    return run


@pytest.mark.parametrize("case", FALSE)
def test_a_false_property_fails(verified, case):
    ran = verified(FALSE[case])
    assert (ran.status, "fails     p\n" in ran.out) == (1, True)


def test_a_verdict_names_the_fields_that_were_only_sampled(verified):
    ran = verified(room(8, claim="always_reachable: active('open')"), "--runs", 0)
    assert "partial   p\n  only samples were tried for: who\n" in ran.out


def test_what_may_need_more_ids_is_not_called_unreachable(verified):
    text = room(8, claim="reachable: active('big')")
    assert "more ids might" in verified(text, "--runs", 0).out
    assert "holds     p" in verified(text).out


def test_what_only_an_unusual_value_reaches_is_not_called_unreachable(verified):
    text = leading_to_big("n: int", "event.n * event.n == 1369", claim="reachable: active('big')")
    assert "other values might" in verified(text).out


@pytest.mark.parametrize(
    ("fields", "guard", "do", "variables"),
    [
        ("n: int", "event.n * event.n == 1369", "", ""),
        ("n: int", "total == 1369", "total = event.n + 1000", "total: int"),
        ("n: int", "old < last and last < event.n - 500", "old = last, last = event.n", "old: int, last: int"),
        ("text: str", "event.text > 'x'", "", ""),
        ("text: str", "'zebra' in event.text and event.text != 'zebra'", "", ""),
        ("x: str, y: str, z: str", "event.x != event.y and event.y != event.z and event.x != event.z", "", ""),
    ],
)  # fmt: skip
def test_a_trap_that_the_samples_miss_is_never_said_to_hold(verified, fields, guard, do, variables):
    text = leading_to_big(fields, guard, do, variables, "always_reachable: active('open')")
    assert "holds" not in verified(text, "--runs", 0).out
