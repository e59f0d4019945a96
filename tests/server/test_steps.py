"""The step record over HTTP."""

import asyncio
import json

import pytest
from starlette.testclient import TestClient

from statemachine.server import create_app
from statemachine.server.feed import Feed
from tests.runtime.bell import BELL
from tests.support import Agent


@pytest.fixture
def bell():
    agent = Agent(BELL, store=":memory:")
    agent.send("wind")
    agent.wait(60)
    return agent


def client_of(engine, **options):
    return TestClient(create_app(engine, **options), base_url="http://localhost")


def events(chunk):
    """Each event's type, id and data."""
    blocks = filter(None, chunk.decode().split("\n\n"))
    fields = [dict(line.split(": ", 1) for line in block.split("\n")) for block in blocks]
    return [(f.get("event"), f.get("id"), json.loads(f["data"])) for f in fields if "data" in f]


async def read_until(stream, mark=b"retry:"):
    """By default, until the stream has caught up. Steps may come in any number of chunks."""
    chunks = [await anext(stream)]
    while mark not in chunks[-1]:
        chunks.append(await anext(stream))
    return events(b"".join(chunks))


def test_steps_are_paged_and_a_pruned_cursor_is_gone(bell):
    client, steps = client_of(bell.engine), [step.to_dict() for step in bell.engine.steps()]
    assert client.get("/api/steps").json() == {"steps": steps}
    assert client.get("/api/steps?after=1&limit=1").json() == {"steps": steps[1:2]}
    assert client.get("/api/steps?after=-1").status_code == 422
    bell.engine.prune(bell.clock.now)
    gone = client.get("/api/steps?after=1")
    assert (gone.status_code, gone.json()["cursor"]) == (410, 2)


def test_outputs_are_streamed_to_those_who_ask_and_a_step_has_its_id_at_its_end(bell):
    async def read():
        feed = Feed(bell.engine)
        plain, full = await feed.follow(2), await feed.follow(2, outputs=True)
        past = await read_until(plain), await read_until(full)
        bell.send("wind")
        bell.wait(60)
        return past, [(await read_until(stream, b"id: 5"))[1:] for stream in (plain, full)]

    rung = zip(asyncio.run(read()), "35", bell.snapshots[2::2], bell.outputs, strict=True)
    for (plain, full), cursor, snapshot, output in rung:
        assert plain == [(None, cursor, snapshot.to_dict())]
        assert full == [(None, None, snapshot.to_dict()), ("output", cursor, output.to_dict())]


@pytest.mark.parametrize("outputs", [False, True])
def test_a_stream_that_resumes_from_a_pruned_cursor_is_told_and_brought_up_to_date(bell, outputs):
    bell.wait(1)
    bell.engine.start("b")
    bell.engine.prune(bell.clock.now)

    async def read():
        return await read_until(await Feed(bell.engine).follow(1, outputs=outputs))

    (kind, _, told), *rest = asyncio.run(read())
    assert (kind, told["cursor"]) == ("pruned", 3)
    assert [(data["agent"], data["seq"]) for _, _, data in rest] == [("b", 1), ("a", 3)]


def test_the_openapi_document_states_the_token_and_the_refusals(bell):
    client = client_of(bell.engine, token="secret")
    document = client.get("/openapi.json").json()
    assert document["components"]["securitySchemes"]["token"]["scheme"] == "bearer"
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            success = "204" if method == "delete" else "200"
            assert ({} in operation["security"]) == (path == "/healthz")
            assert set(operation["responses"]) - {"410"} == {success, "4XX", "503"}
            for status in ("4XX", "503"):
                assert list(operation["responses"][status]["content"]) == ["application/json"]
    assert client.head("/healthz").status_code == 200
