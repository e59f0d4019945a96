"""Targets for what coding agents' hooks send, from a log and over HTTP."""

import io
import json
from pathlib import Path
from tempfile import TemporaryDirectory

from statemachine import Engine, ManualClock, StateMachineError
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
