"""`extends`: finds the files that a variant builds on, and makes one tree of them.

Every value keeps the place where it was written, so a fault is reported in the right file.
"""

from collections.abc import Callable
from difflib import get_close_matches
from pathlib import Path

from statemachine import limits
from statemachine.definition.checking.report import Report
from statemachine.definition.yaml.document import Node, parse_document, read_source, refusal
from statemachine.definition.yaml.locations import locate_from
from statemachine.errors import InputError, Problem, quoted

# Gives a file's content. An editor has its own, for text that is not yet saved.
Reader = Callable[[Path], str | bytes]


def expand_variant(root: Node, problems: list[Problem], read: Reader = read_source) -> Node:
    """The whole machine that `root` stands for. One that extends nothing is given back as it is."""
    chain = [root]
    while "extends" in chain[-1].entries:
        chain.append(_base_of(chain, problems, read))
    whole = chain.pop()
    _refuse_misspelt_extends(whole, problems)
    while chain:
        # Most machines extend nothing, and every command would pay for this import.
        from statemachine.definition.variants.merging import Merger

        whole = Merger(Report(problems)).machine(whole, chain.pop())
        _refuse_excess(whole, problems)
    return whole


def _base_of(chain: list[Node], problems: list[Problem], read: Reader) -> Node:
    reference = chain[-1]["extends"]
    try:
        path = _next_file(reference.value, [Path(node.place.file) for node in chain])
        base = parse_document(read(path), str(path), problems)
        if not isinstance(base.value, dict) or "scenarios" in base.value:
            raise InputError(f"{quoted(reference.value)} is not a machine")
    except InputError as error:
        raise refusal(reference.place, str(error), problems) from None
    return base


def _next_file(reference: object, files: list[Path]) -> Path:
    if not isinstance(reference, str):
        raise InputError("'extends' takes one shipped name or one path")
    path = locate_from(reference, files[-1])
    seen = [file.resolve() for file in files]
    if path.resolve() in seen:
        cycle = [*files[seen.index(path.resolve()) :], path]
        raise InputError(f"these extend each other: {' → '.join(map(str, cycle))}")
    if len(files) > limits.VARIANT_DEPTH:
        raise InputError(f"variants extend variants more than {limits.VARIANT_DEPTH} deep")
    return path


def _refuse_misspelt_extends(root: Node, problems: list[Problem]) -> None:
    """Otherwise the file would pass for a whole machine, and be told of all that one needs."""
    for key in get_close_matches("extends", root.entries, n=1, cutoff=0.8):
        message = f"unknown key {quoted(key)}; did you mean 'extends'?"
        raise refusal(root[key].heading, message, problems)


def _refuse_excess(whole: Node, problems: list[Problem]) -> None:
    """The limits of one file hold for the files together."""
    level, values = [whole], 0
    for _ in range(limits.NESTING):
        values += len(level)
        level = [child for node in level for child in node.children]
    if level:
        message = f"with what it extends, nesting goes deeper than {limits.NESTING} levels"
        raise refusal(level[0].place, message, problems)
    if values > limits.DEFINITION_VALUES:
        message = f"with what it extends, the file holds over {limits.DEFINITION_VALUES:,} values"
        raise refusal(whole.place, message, problems)
