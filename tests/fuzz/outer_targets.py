"""Targets for SCXML and XState, and for the HTTP API on a real loopback socket."""

import json
import threading
from contextlib import suppress
from functools import cache
from urllib.parse import quote

import httpx
import uvicorn

from statemachine import Engine, ManualClock, StateMachineError, load
from statemachine.definition.loader import bind
from statemachine.exchange.scxml_export import export_scxml
from statemachine.exchange.scxml_import import import_scxml
from statemachine.exchange.xstate_import import import_xstate
from statemachine.server import create_app
from statemachine.server.process import listen
from tests.fuzz.mutations import VALUES, mutate_data, mutate_text
from tests.fuzz.targets import SAMPLES, exercise, line_files, machines, random_expression
from tests.support import FIXTURES

SCXML = """<scxml xmlns="http://www.w3.org/2005/07/scxml" version="1.0" initial="a">
<datamodel><data id="n" expr="1"/><data id="text" expr="'x'"/></datamodel>
<parallel id="a">
<onentry><send event="tick" delay="1s" id="t"/></onentry>
<onexit><cancel sendid="t"/></onexit>
<state id="b">
<initial><transition target="b1"/></initial>
<history id="h" type="deep"><transition target="b1"/></history>
<state id="b1"><transition event="tick" cond="#" target="b2"/></state>
<final id="b2"/>
</state>
<state id="c">
<transition event="go done.state.b" type="internal">
<if cond="In('b1')"><assign location="n" expr="#"/><elseif cond="n > 1"/><raise event="up"/>
<else/><log expr="text"/></if>
</transition>
</state>
<transition event="up" target="d"/>
</parallel>
<state id="d"><transition event="*" target="h"/></state>
</scxml>"""
SCXML_WITH_CODE = """<scxml xmlns:my="urn:my" datamodel="ecmascript">
<datamodel><data id="n" expr="1"/><data id="cart">[1]</data><data id="key"/></datamodel>
<state id="a">
<onentry><send event="tick" delayexpr="n + 's'" idlocation="key" namelist="n"/></onentry>
<onexit><cancel sendidexpr="key"/><my:beep/></onexit>
<invoke id="job" type="java" src="Job"><param name="size" expr="#"/></invoke>
<transition event="tick" cond="_event.data.n > 0 || _event.name == 'tick'" target="b">
<script>cart.push(_event.data.item)</script>
<foreach array="cart" item="item"><log expr="item"/></foreach>
<send event="out" target="http://localhost/"><content expr="#"/></send>
</transition>
</state>
<final id="b"><donedata><param name="total" expr="_event.data.n"/></donedata></final>
</scxml>"""


@cache
def exported():
    return [export_scxml(definition)[0] for _, definition in machines()]


def scxml(chance):
    formula = random_expression(chance, chance.randint(0, 2)) if chance.random() < 0.5 else "n + 1"
    for ours, theirs in ((" and ", "&amp;&amp;"), (" or ", "||"), ("not ", "!"), ("<", "&lt;")):
        formula = formula.replace(ours, theirs)
    written = [text.replace("#", formula) for text in (SCXML, SCXML_WITH_CODE)]
    lines = chance.choice([*written, chance.choice(exported())]).splitlines()
    if chance.random() < 0.5:
        lines.insert(chance.randrange(1, len(lines)), chance.choice(lines))
    text = "\n".join(lines)
    text = mutate_text(text, chance) if chance.random() < 0.5 else text
    with suppress(StateMachineError):
        definition = import_scxml(text.encode(errors="replace"), "fuzz.scxml").definition
        exercise(with_stand_ins(definition, chance), chance)
        export_scxml(definition)


def with_stand_ins(definition, chance):
    """An import that calls host functions cannot run without them."""

    def stand_in(kind):
        results = {"bool": [True, False], "duration": [1], "map": [{}]}.get(kind, [None])
        return lambda *_: chance.choice(results)

    functions = definition.functions.items()
    return bind(definition, {name: stand_in(item.returns.kind) for name, item in functions})


@cache
def charts():
    return [json.loads(path.read_text()) for path in sorted(FIXTURES.glob("xstate/*.json"))]


def xstate(chance):
    text = json.dumps(mutate_data(chance.choice(charts()), chance), indent=1)
    text = mutate_text(text, chance) if chance.random() < 0.3 else text
    with suppress(StateMachineError):
        definition = import_xstate(text.encode(errors="replace"), "fuzz.json").definition
        exercise(with_stand_ins(definition, chance), chance)


@cache
def service(name):
    engine = Engine(load(name), clock=ManualClock("2026-03-02T09:00:00Z"), store=":memory:")
    listener = listen("127.0.0.1", 0)
    server = uvicorn.Server(uvicorn.Config(create_app(engine), log_level="error", ws="none"))
    threading.Thread(target=server.run, args=([listener],), daemon=True).start()
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    return engine, httpx.Client(base_url=url, trust_env=False, timeout=60)


READS = [
    "/api/agents", "/api/agents/#", "/api/agents/#/history", "/api/agents/#/diagram.svg",
    "/api/office/presence", "/api/office/routing", "/api/office/bulletin", "/healthz", "/page/#",
    "/api/page/agent", "/api/page/machine", "/api/page/roster", "/api/page/status", "/#",
]  # fmt: skip
HEADERS = ["content-type", "cookie", "origin", "authorization", "range", "if-none-match"]


def word(chance, usual="alice"):
    odd = chance.choice([str(chance.choice(VALUES)), mutate_text(usual, chance)])
    return quote(chance.choice([usual, odd[:500]]), errors="replace", safe="")


def check_answer(answer):
    assert answer.status_code < 500, (answer.request, answer.text)
    if answer.is_error and answer.url.path.startswith("/api/"):
        assert answer.json()["error"]


def http_api(chance):
    engine, client = service("office")
    events = chance.sample(line_files(SAMPLES / "office.jsonl")[0], chance.randint(1, 4))
    steps = [{"send": line.get("event"), "data": line.get("data", {})} for line in events]
    path, body = chance.choice(
        [
            ("/api/events", events),
            ("/api/events", events[0]),
            ("/api/page/workbench", {"machine": "office", "steps": [*steps, {"wait": "1h"}]}),
        ]
    )
    text = json.dumps(mutate_data(body, chance))
    text = mutate_text(text, chance) if chance.random() < 0.3 else text
    query = "&".join(
        f"{name}={word(chance, '5')}"
        for name in chance.sample(["since", "until", "last", "name"], 2)
    )
    headers = {chance.choice(HEADERS): word(chance, "bytes=0-9")} if chance.random() < 0.2 else {}
    for answer in (
        client.post(path, content=text.encode(errors="replace"), headers=headers),
        client.get(f"{chance.choice(READS).replace('#', word(chance))}?{query}", headers=headers),
    ):
        check_answer(answer)
    # Otherwise the lists of everyone would slow a long run to a crawl.
    for snapshot in engine.snapshots() if chance.random() < 0.02 else ():
        engine.remove(snapshot.agent)
