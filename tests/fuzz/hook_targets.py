"""Targets for what coding agents' hooks send, from a log and over HTTP."""

import io
import json
from pathlib import Path
from tempfile import TemporaryDirectory

from statemachine import Engine, ManualClock, StateMachineError
from statemachine.integrations.coding_agents.hook import append
from statemachine.integrations.coding_agents.live import LiveSessions
from statemachine.integrations.coding_agents.log import read_payloads
from statemachine.integrations.sources import CodingAgent
from statemachine.runtime.replay import Replay
from tests.fuzz.mutations import mutate_data, mutate_text
from tests.fuzz.outer_targets import check_answer, service
from tests.fuzz.targets import line_files, office
from tests.support import FIXTURES


def damaged_hooks(chance, most):
    program = chance.choice(list(CodingAgent)).value
    lines = chance.choice(line_files(*sorted((FIXTURES / "coding_agents").glob(f"{program}*"))))
    start = chance.randrange(len(lines))
    return program, [
        mutate_data(line, chance) if chance.random() < 0.4 else line
        for line in lines[start : start + most]
    ]


def coding_agent_logs(chance):
    program, lines = damaged_hooks(chance, 30)
    text, clock = mutate_text("\n".join(map(json.dumps, lines)), chance), ManualClock()
    with Engine(office(), clock=clock) as engine:
        items = read_payloads(io.BytesIO(text.encode()), program)
        for outcome in Replay(engine, clock, None).run(items):
            # Whatever the reader makes of a hook, the office must take it.
            assert not (outcome.event and isinstance(outcome.result, StateMachineError)), outcome


def hook_spools(chance):
    """Damaged hooks go through the spool, with a damaged status file and transcript beside them."""
    (program, lines), clock = damaged_hooks(chance, 12), ManualClock(0)
    lines += damaged_hooks(chance, 12)[1]
    chance.shuffle(lines)
    with TemporaryDirectory() as folder, Engine(office(), clock=clock, store=":memory:") as engine:
        live, spool = LiveSessions(engine, engine.send_all), Path(folder, "spool")
        transcript, status = Path(folder, "projects/shop/s.jsonl"), Path(folder, "sessions/1.json")
        for file in (transcript, status):
            file.parent.mkdir(parents=True)
        for second, line in enumerate(lines):
            line = line if isinstance(line, dict) else {}
            if isinstance(payload := line.get("payload"), dict):
                payload = payload | {"transcript_path": str(transcript)}
                append(spool, program, payload, {}, second * 10**9)
            with transcript.open("a") as stream:
                print(json.dumps(line.get("append")), file=stream)
            status.write_text(json.dumps(line.get("write")))
            clock.advance_to(second)
            live.drain(spool)
            live.look(second * 1000)
        assert (live.trouble, list(spool.glob("*"))) == ("", [])


def hook_routes(chance):
    (program, lines), (_, client) = damaged_hooks(chance, 6), service("office")
    with TemporaryDirectory() as folder:
        # The service reads the file that a payload names, so that is always one of ours.
        transcript = Path(folder, "projects", "shop", "transcript.jsonl")
        transcript.parent.mkdir(parents=True)
        error = {"timestamp": "2100-01-01T00:00:00Z", "type": "error", "content": "[API Error"}
        transcript.write_text(json.dumps(mutate_data(error, chance)) + "\n")
        for payload in (line.get("payload") for line in lines):
            if isinstance(payload, dict):
                payload = payload | {"transcript_path": str(transcript)}
            answer = client.post(f"/api/hooks/{program}", content=json.dumps(payload))
            check_answer(answer)
            assert answer.is_success or "expected a hook's payload" in answer.text, answer.text
