"""Checked terms and actions to Python functions.

Only terms reach `compile`. A designer's text appears in the source as `repr` of a string and in no
other way. In that source `v` is the variables, `e` the event's data and `s` the state being built.
"""

import linecache
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from traceback import walk_tb
from types import FrameType
from typing import Any
from weakref import WeakValueDictionary, finalize

from statemachine.definition.datatypes import STR, Type
from statemachine.definition.model import DEFERRED, Action, Definition, Term
from statemachine.definition.ops import BUILTINS, LINEAR, ActionOp
from statemachine.definition.values import format_set
from statemachine.errors import Place, StepError
from statemachine.kernel import mail
from statemachine.kernel.codegen import operations
from statemachine.kernel.codegen.term_code import (
    PLAIN_JSON,
    TermWriter,
    checked_for_none,
    copied,
    looping,
)
from statemachine.kernel.invocations import start_task
from statemachine.kernel.state import NO_DATA, Compiled, no_agent, timer_key

_BORROWED = (
    mail.cancel_children, mail.send_to, mail.start_children, start_task, format_set,
    bool, filter, format, int, map,
)  # fmt: skip
# All that compiled code can call, by name.
_OPERATIONS = {
    **{function.__name__: function for function in _BORROWED},
    **{
        name: function
        for name, function in vars(operations).items()
        if getattr(function, "__module__", None) == operations.__name__
    },
    **{name: builtin.run for name, builtin in BUILTINS.items() if builtin.run},
}
_OUR_PACKAGES = ("statemachine.definition.", "statemachine.kernel.")

# A line of Python, and the place and text in the definition that it came from.
Line = tuple[str, Place, str]


class Compiler(TermWriter):
    def __init__(self, definition: Definition, bits: Mapping[str, int]) -> None:
        hosts = {
            name: definition.bindings.get(name) or partial(_unbound, name)
            for name in definition.functions
        }
        super().__init__(definition, bits, hosts)
        # Outputs whose data is JSON as it stands.
        self.plain_outputs = {
            name
            for name, fields in definition.outputs.items()
            if all(field.type.kind in PLAIN_JSON for field in fields)
        }
        self._globals |= _OPERATIONS
        # By source, so that equal code is compiled once for as long as anything uses it.
        self._functions: WeakValueDictionary[str, Compiled] = WeakValueDictionary()

    def function(self, lines: Iterable[Line]) -> Compiled:
        body = tuple(lines)
        first = body[0][1] if body else None
        filename = f"<code for {first}, {hash((id(self), body)):x}>"
        if (function := self._functions.get(filename)) is None:
            source = ["def compiled(v, e, s):\n", *(f" {line}\n" for line, _, _ in body)]
            found: dict[str, Compiled] = {}
            exec(compile("".join(source), filename, "exec"), self._globals, found)  # noqa: S102
            function = self._functions[filename] = found["compiled"]
            vars(function)["lines"] = body
            _show_in_tracebacks(function, filename, body)
        return function

    def evaluator(self, term: Term, place: Place) -> Compiled:
        return self.function([(f"return {self.code(term)}", place, term.text)])

    def fixed_value(self, term: Term, place: Place) -> Any:
        """The value of a term that reads only constants and parameters."""
        evaluate = self.evaluator(term, place)
        try:
            return evaluate([], NO_DATA, no_agent())
        except Exception as error:
            raise self.failure(error) from error

    def failure(self, error: Exception) -> StepError:
        """An exception from compiled code, placed in the definition."""
        callee = None
        for frame, number in reversed(list(walk_tb(error.__traceback__))):
            if function := self._functions.get(frame.f_code.co_filename):
                _, place, text = vars(function)["lines"][number - 2]
                return StepError(f"'{text}' {_failed(error, callee)}", place)
            callee = frame
        return StepError(f"the step failed with {type(error).__name__}: {error}")

    def statements(self, actions: Iterable[Action], indent: str = "") -> Iterator[Line]:
        for action in actions:
            yield indent + self._statement(action), action.place, action.text
            if action.op in (ActionOp.DISMISS, ActionOp.STOP_TASK) and DEFERRED in self.slots:
                yield indent + self._dropping_deferred(action), action.place, action.text
            if action.op == ActionOp.FOR_EACH:
                with looping():
                    body = list(self.statements(action.then, indent + " "))
                yield from body or [(f"{indent} pass", action.place, action.text)]
            if action.op == ActionOp.IF:
                yield f"{indent} pass", action.place, action.text
                yield from self.statements(action.then, indent + " ")
            if action.otherwise:
                yield f"{indent}else:", action.place, action.text
                yield from self.statements(action.otherwise, indent + " ")

    def _message(self, action: Action) -> str:
        """An action for another agent. Its data goes as JSON, to be checked as a host's is."""
        args = [self.code(arg) for arg in action.args]
        if action.op == ActionOp.POST:
            name, data = repr(action.name), self.exported(action.args[0])
            if len(args) == 2:
                return f"send_to(s, {args[1]}, {name}, {data})"
            addressed = f"{{**{data}, {mail.ADDRESSEE!r}: {args[1]}}}"
            return f"schedule(s, {args[3]}, {args[2]}, {name}, {addressed})"
        variable, invoke = f"v[{self.slots[action.name]}]", action.name.partition(".")[2]
        message = f"{args[-2]}, lambda item: {self.exported(action.args[-1])}"
        if action.op == ActionOp.INVOKE:
            return f"{variable} = start_children(s, {invoke!r}, {args[0]}, {message})"
        return f"{variable} = cancel_children(s, {invoke!r}, {variable}, {message})"

    def _task(self, action: Action) -> str:
        variable, invoke = f"v[{self.slots[action.name]}]", action.name.partition(".")[2]
        if action.op == ActionOp.STOP_TASK:
            return f"{variable} = None; s.cancel_timer({timer_key(action.name)!r})"
        task, args = self.definition.task_invokes[invoke].task, self.exported(action.args[0])
        return f"{variable} = start_task(s, {invoke!r}, {task.name!r}, {args})"

    def _dropping_deferred(self, stop: Action) -> str:
        """A cancelled invoke's deferred events would later seem to be from its next run."""
        definition, key = self.definition, stop.name.partition(".")[2]
        invoke = definition.invokes.get(key) or definition.task_invokes[key]
        events = {name for name, event in definition.events.items() if invoke.is_heard_as(event)}
        queue = f"v[{self.slots[DEFERRED]}]"
        return f"{queue} = without_events({queue}, {self.share(stop.name, events)})"

    def _statement(self, action: Action) -> str:
        if action.op in (ActionOp.START_TASK, ActionOp.STOP_TASK):
            return self._task(action)
        if action.op in (ActionOp.POST, ActionOp.INVOKE, ActionOp.DISMISS):
            return self._message(action)
        args = [self.code(arg) for arg in action.args]
        match action.op:
            case ActionOp.IF:
                return f"if {self.test(action.args[0])}:"
            case ActionOp.FOR_EACH:
                inside = [inner for outer in action.then for inner in outer.walk()]
                size = len(inside) + sum(arg.size for inner in inside for arg in inner.args)
                return f"for {args[0]} in {self._members(action.args[0], size)}:"
            case ActionOp.RAISE:
                return f"raise_event(s, {action.name!r}, {args[0]})"
            case ActionOp.SEND:
                return f"schedule(s, {args[2]}, {args[1]}, {action.name!r}, {args[0]})"
            case ActionOp.CANCEL:
                return f"s.cancel_timer({action.name!r})"
            case ActionOp.EMIT:
                return f"emit(s, {action.name!r}, {args[0]})"
        variable = f"v[{self.slots[action.name]}]"
        type_ = self.definition.variables[action.name].type
        is_list, item = type_.kind == "list", type_.item or STR
        stored: dict[str, list[Type]] = {
            ActionOp.ASSIGN: [type_],
            ActionOp.PUT: [STR, item],
            ActionOp.APPEND: [item],
            ActionOp.ADD: [STR],
        }
        for index, wanted in enumerate(stored.get(action.op, ())):
            args[index] = self.code(checked_for_none(action.args[index], wanted))
        patterns: dict[str, str] = {
            ActionOp.ASSIGN: "{1}",
            ActionOp.PUT: "sized({{**{0}, {1}: {2}}})",
            ActionOp.APPEND: "sized([*{0}, {1}])",
            ActionOp.ADD: "add(s, {0}, {1}, {2}, {3})",
            ActionOp.MARK: "mark(s, {0}, {1})",
            ActionOp.DISCARD: "discard({0}, {1})",
            ActionOp.CLEAR: "[]" if is_list else "{{}}",
            ActionOp.START: "deadline(s, {1})",
            ActionOp.STOP: "None",
            ActionOp.PAUSE: "pause(s, {0})",
            ActionOp.RESUME: "resume(s, {0})",
        }
        code = patterns[action.op].format(variable, *args)
        return f"{variable} = {copied(code) if action.op in LINEAR else code}"


def _failed(error: Exception, callee: FrameType | None) -> str:
    """Names the class only of a host's exception. `callee` is what compiled code had called."""
    if callee:
        is_ours = callee.f_globals.get("__name__", "").startswith(_OUR_PACKAGES)
    else:
        # Python's operators leave no frame, but neither does a host's function written in C.
        is_ours = isinstance(error, ZeroDivisionError | LookupError)
    if not is_ours:
        return f"failed with {type(error).__name__}: {error}"
    if isinstance(error, ZeroDivisionError):
        return "failed: division by zero"
    return f"failed: there is no key {error}" if isinstance(error, KeyError) else f"failed: {error}"


def _show_in_tracebacks(function: Compiled, filename: str, body: Iterable[Line]) -> None:
    """Each line is shown with its place in the YAML. That text is never compiled."""
    lines = [f" {line}  # {place.file}:{place.line}\n" for line, place, _ in body]
    linecache.cache[filename] = (0, None, ["def compiled(v, e, s):\n", *lines], filename)
    finalize(function, linecache.cache.pop, filename, None)


class UnboundFunctionError(LookupError):
    """This process lacks a host function. Another may have it, so the step is not at fault."""


def _unbound(name: str, *args: Any) -> Any:
    raise UnboundFunctionError(f"no Python function is bound to '{name}'")
