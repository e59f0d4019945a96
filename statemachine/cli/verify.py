"""`statemachine verify`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from statemachine.cli.console import Machine, Params, Progress, printable, read_params, usage
from statemachine.cli.functions import Functions, load_machine
from statemachine.errors import InputError, quoted, suggestion

if TYPE_CHECKING:
    from statemachine.analysis.verify.traces import Trace
    from statemachine.analysis.verify.verdicts import Proof, Verdict
    from statemachine.definition.model import Definition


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
    runs: Annotated[int, typer.Option(min=0, help="How many random runs to make.")] = 200,
    seed: Annotated[int, typer.Option(help="The seed of the random runs.")] = 0,
    strict: Annotated[
        bool, typer.Option("--strict", help="Exit with 1 if any verdict is only partial.")
    ] = False,
    functions: Functions = None,
) -> None:
    """Prove that a machine always obeys the rules under its 'properties' key.

    A property 'holds' if it is proved for all events together. It is 'partial'
    if no fault was found, but not everything was covered. If it 'fails', this
    prints a short sequence that breaks it, and saves that for 'run' to replay.
    The exit status is 1 if a property fails or is undecided.

    Examples:
      statemachine verify desk.yaml
      statemachine verify desk.yaml --only a_failure_always_shows
    """
    from statemachine.analysis.verify import report, verifier
    from statemachine.analysis.verify.verdicts import name_of
    from statemachine.definition.parameters import with_params

    definition, progress = load_machine(machine, functions), Progress(clears=True)
    definition = with_params(definition, read_params(definition, param))
    with usage("--only"):
        for name in sorted(set(only or ()) - definition.properties.keys()):
            known = definition.properties
            hint = suggestion(name, known) or f"; it has {', '.join(known) or 'none'}"
            raise InputError(f"unknown property {quoted(name)}{hint}")
    options = [word for setting in param or () for word in ("--param", setting)]
    options += ["--functions", str(functions)] if functions else []

    def announce(proof: "Proof", verdict: "Verdict") -> None:
        progress.clear()
        lines = list(report.verdict_lines(proof, verdict))
        if verdict.outcome != "holds" and verdict.trace:
            file = out / f"{name_of(verdict)}.jsonl"
            lines.append(_save(definition, verdict.trace, file, [machine, str(file), *options]))
        print("\n".join(map(printable, lines)), flush=True)

    proof = verifier.verify(
        definition,
        only or (),
        max_steps=max_steps,
        runs=runs,
        seed=seed,
        progress=progress.update,
        on_verdict=announce,
    )
    progress.clear()
    for line in ("", *report.coverage_lines(proof), f"{machine}: {report.summary(proof)}"):
        print(printable(line))
    passing = ("holds",) if strict else ("holds", "partial")
    raise typer.Exit(int(any(verdict.outcome not in passing for verdict in proof.verdicts)))


def _save(definition: "Definition", trace: "Trace", file: Path, arguments: list[str]) -> str:
    """Gives the line that says how to replay it."""
    from statemachine.analysis.verify.traces import event_file

    sent = {line.stimulus.event for line in trace if line.stimulus}
    reports = (it for it in definition.events.values() if it.name in sent)
    if any(invoke.is_heard_as(it) for it in reports for invoke in definition.invokes.values()):
        return (
            "  No replay file was saved, because only a child machine can send some of these"
            " events. Check that the child can really send them."
        )
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(event_file(trace), encoding="utf-8")
    return f"  Replay it: {shlex.join(['statemachine', 'run', *arguments])}"
