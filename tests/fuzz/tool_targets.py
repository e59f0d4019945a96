"""Targets for the language server, scenario files, coding agents' settings and spans."""

import json
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.trace import StatusCode, set_span_in_context

from statemachine import DefinitionError, Engine, InputError, ManualClock
from statemachine.analysis.scenarios.reading import read_scenarios
from statemachine.analysis.scenarios.running import Runner
from statemachine.editor.completion import complete
from statemachine.editor.diagnostics import diagnose
from statemachine.editor.files import Files
from statemachine.editor.hover import hover
from statemachine.editor.index import Indexer
from statemachine.editor.outline import outline
from statemachine.editor.renaming import rename
from statemachine.errors import Place
from statemachine.integrations.coding_agents.settings import hook_command, set_hooks
from statemachine.integrations.otel import OfficeSpanProcessor
from tests.fuzz.feature_targets import KETTLE, loaded, machines
from tests.fuzz.mutations import VALUES, mutate_data, mutate_text
from tests.fuzz.targets import office
from tests.runtime.stores.test_messaging import OPINION, PANEL
from tests.support import source


def editor(chance):
    text = mutate_text(chance.choice(machines())[0], chance)
    with TemporaryDirectory() as folder:
        Path(folder, "opinion.yaml").write_text(source(OPINION))
        file = str(Path(folder, "m.yaml"))
        files, indexer = Files({file: text}), Indexer()
        row, line = chance.choice(list(enumerate(files.lines(file), 1)))
        place = Place(file, row, chance.randint(1, len(line) + 1))
        diagnose(files, file)
        outline(index := indexer.index(files, file))
        hover(files, index, place)
        complete(files, place)
        with suppress(InputError):
            renamed = rename(files, indexer, place, "fresh").spans
            assert len(set(map(files.text_at, renamed))) == 1


SCENARIOS = {
    PANEL: [
        {"send": "opened", "data": {"roles": ["cto", "cfo"]}, "expect": {"snapshots": ["asking"]}},
        {"send": "answer", "to": "./opinion/cto", "data": {"verdict": "go"}},
        {"wait": "1m", "expect": {"agent": "./opinion/cfo", "active": ["thinking"]}},
        {"send": "answer", "refused": "unknown", "expect": {"vars": {"verdicts": {"cto": "go"}}}},
        {"send": "closed", "expect": {"state": "drafting", "reason": "r", "meta": {}}},
        {"wait": "1h", "expect": {"agent": "./opinion/cfo", "state": "cancelled"}},
    ],
    KETTLE: [
        {"send": "fill", "data": {"cups": {"tea": 1}}, "expect": {"note": "Boil..."}},
        {"send": "lift", "expect": {"vars": {"boil": "paused", "left": "1m"}}},
        {"send": "drop"},
        {"wait": "1m", "expect": {"outputs": [{"output": "poured", "data": {"cup": "tea"}}]}},
        {"expect": {"agent": "other", "state": "cold", "confidence": 1, "overlays": []}},
    ],
}
scenario_machine, RUNNER = cache(lambda text: loaded(source(text))), Runner()


def scenario_files(chance):
    text, steps = chance.choice(list(SCENARIOS.items()))
    scenario = {"start": "2026-03-02T09:00:00Z", "params": {}, "steps": steps}
    document = mutate_data({"machine": "office", "scenarios": {"s": scenario}}, chance)
    written = json.dumps(document, indent=1)
    written = mutate_text(written, chance) if chance.random() < 0.2 else written
    with TemporaryDirectory() as folder, suppress(DefinitionError):
        (file := Path(folder, "s.yaml")).write_text(written)
        for found in read_scenarios(file, lambda _: scenario_machine(text)):
            RUNNER.run(found).lines()


def hook_settings(chance):
    """A refused file is left as it was, and connecting twice is connecting once."""
    hooks = [{"type": "command", "command": it} for it in ("mine", hook_command("codex", 1))]
    settings = {"model": "m", "hooks": {"Stop": [{"matcher": "", "hooks": hooks}], "Other": []}}
    text = json.dumps(mutate_data(settings, chance), indent=chance.choice([None, 2]))
    written = (mutate_text(text, chance) if chance.random() < 0.3 else text).encode()
    with TemporaryDirectory() as folder:
        (file := Path(folder, "hooks.json")).write_bytes(written)
        try:
            set_hooks("codex", file, 8750)
        except InputError:
            assert file.read_bytes() == written
            return
        assert not set_hooks("codex", file, 8750)
        assert set_hooks("codex", file, None)
        assert " 8750 " not in file.read_text()


ATTRIBUTES = ("gen_ai.operation.name", "gen_ai.agent.name", "gen_ai.agent.id", "error.type")
OPERATIONS = ("invoke_agent", "invoke_agent helper", "chat", "execute_tool", "other")
SCALARS = [value for value in VALUES if isinstance(value, str | int | float)]


def spans(chance):
    """Once every span has ended, in whatever order, no run is left open."""
    with Engine(office(), clock=ManualClock()) as engine:
        provider = TracerProvider(shutdown_on_exit=False)
        provider.add_span_processor(OfficeSpanProcessor(engine))
        tracer, begun = provider.get_tracer("fuzz"), []
        for _ in range(chance.randint(1, 6)):
            keys = chance.sample(ATTRIBUTES, chance.randint(0, 2))
            attributes = {key: chance.choice([*SCALARS, *OPERATIONS]) for key in keys}
            context = set_span_in_context(chance.choice(begun)) if begun else None
            begun.append(
                tracer.start_span(chance.choice(OPERATIONS), context, attributes=attributes)
            )
        for span in chance.sample(begun, len(begun)):
            span.set_status(chance.choice(list(StatusCode)))
            span.end()
        assert not any(engine.variables(item.agent)["runs"] for item in engine.snapshots())
