"""`statemachine verify`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from statemachine.cli.console import Machine, Params, Progress, printable, read_params, usage
from statemachine.errors import InputError, quoted, suggestion


def verify(
    machine: Machine,
    only: Annotated[
        list[str] | None,
        typer.Option("--only", metavar="NAME", help="Verify only this property. Can be repeated."),
    ] = None,
    out: Annotated[
        Path,
        typer.Option(
            "--out",
            "-o",
            metavar="DIR",
            help="The folder in which to save event sequences that break a property.",
        ),
    ] = Path("counterexamples"),
    param: Params = None,
    max_steps: Annotated[
        int, typer.Option(min=1, help="Stop each search after this many steps.")
    ] = 1_000_000,
    runs: Annotated[
        int, typer.Option(min=0, help="How many random runs to make after the search.")
    ] = 200,
    seed: Annotated[int, typer.Option(help="The seed of the random runs.")] = 0,
) -> None:
    """Prove that a machine always obeys the rules under its 'properties' key.

    It tries every order of events and timers, with sample data. If a property
    can be broken, it prints the shortest sequence that does so, and saves it
    for 'run' to replay. The exit status is 0 only if every property holds.

    Examples:
      statemachine verify desk.yaml
      statemachine verify desk.yaml --only a_failure_always_shows
    """
    from statemachine import load
    from statemachine.analysis.verify import report, verifier
    from statemachine.analysis.verify.traces import event_file
    from statemachine.definition.parameters import with_params

    definition, progress = load(machine), Progress()
    definition = with_params(definition, read_params(definition, param))
    with usage("--only"):
        for name in sorted(set(only or ()) - definition.properties.keys()):
            known = definition.properties
            hint = suggestion(name, known) or f"; it has {', '.join(known) or 'none'}"
            raise InputError(f"unknown property {quoted(name)}{hint}")
    proof = verifier.verify(
        definition, only or (), max_steps=max_steps, runs=runs, seed=seed, progress=progress.update
    )
    progress.clear()
    settings = [word for setting in param or () for word in ("--param", setting)]
    for line in (*report.coverage_lines(proof), ""):
        print(printable(line))
    for verdict in report.by_property(proof):
        for line in report.verdict_lines(proof, verdict):
            print(printable(line))
        sent = (moment.stimulus.event for moment in verdict.trace or () if moment.stimulus)
        heard = (definition.events[name] for name in sent if name in definition.events)
        if verdict.outcome == "fails" and any(event.origin == "child" for event in heard):
            print(
                "  No replay file was saved, because only a child machine can send some of these"
                " events. Check that the child can really send them."
            )
        elif verdict.outcome == "fails" and verdict.trace is not None:
            file = out / f"{report.name_of(verdict)}.jsonl"
            out.mkdir(parents=True, exist_ok=True)
            file.write_text(event_file(verdict.trace), encoding="utf-8")
            replay = shlex.join(["statemachine", "run", machine, str(file), *settings])
            print(printable(f"  Replay it: {replay}"))
    print(printable(f"{machine}: {report.summary(proof)}"))
    raise typer.Exit(int(not proof.holds))
