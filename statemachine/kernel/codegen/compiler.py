"""Checked terms and actions to Python functions.

Only terms reach `compile`. A designer's text appears in the source as `repr` of a string and in no
other way. In that source `v` is the variables, `e` the event's data and `s` the state being built.
"""

import linecache
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import replace
from functools import partial
from traceback import walk_tb
from types import FrameType
from typing import Any
from weakref import WeakValueDictionary, finalize

from statemachine import limits
from statemachine.definition.datatypes import STR, Field, Type
from statemachine.definition.model import DEFERRED, Action, Definition, Term
from statemachine.definition.ops import ARITHMETIC, COMPARISONS, LINEAR, ActionOp, Op
from statemachine.definition.values import export_value, format_set, format_value, importer
from statemachine.errors import Place, StepError
from statemachine.kernel import mail
from statemachine.kernel.codegen import operations
from statemachine.kernel.invocations import start_task
from statemachine.kernel.state import DONE, NO_DATA, AgentState, Compiled, timer_key

_OPERATIONS = (
    mail.cancel_children, mail.send_to, mail.start_children, start_task, format_set,
    operations.add, operations.bounded, operations.bounded_time, operations.without_events,
    operations.cancel_all, operations.deadline, operations.discard, operations.emit,
    operations.is_paused, operations.joined, operations.mark, operations.named_members,
    operations.notes, operations.pause, operations.power, operations.raise_event,
    operations.remaining, operations.resume, operations.schedule, operations.sized,
    operations.spend, operations.whole_power, operations.note_of, operations.present,
    abs, all, any, bool, filter, format, int, len, map, max, min, round, sum,
)  # fmt: skip
_OUR_PACKAGES = ("statemachine.definition.", "statemachine.kernel.")
_PLAIN_JSON = ("bool", "int", "float", "str", "enum", "none")
_COLLECTIONS = ("list", "map", "set")
# For each operator, the parts whose values it may give or hold without looking at them.
_RESULT_PARTS: dict[str, slice] = {
    Op.LIST: slice(None), Op.PLUS: slice(None), Op.EACH: slice(1, 2), Op.IF: slice(1, None),
    Op.DEFAULT: slice(1, None), Op.GET: slice(2, None), Op.OR: slice(-1, None),
}  # fmt: skip
# The cost of copying or searching one member or character, where evaluating one term costs 1.
_COPYING = 0.01
# The cost of formatting one member as text.
_WORDING = 10
# Whether the code being written stands inside a loop. Threads may share a compiler.
_in_loop = ContextVar("in_loop", default=False)
# The states that are active whenever the code being written runs, if they are known.
_known_active = ContextVar[int | None]("known_active", default=None)

# A line of Python, and the place and text in the definition that it came from.
Line = tuple[str, Place, str]


class Compiler:
    def __init__(self, definition: Definition, bits: Mapping[str, int]) -> None:
        self.definition = definition
        self._bits = bits
        self.slots = {name: slot for slot, name in enumerate(definition.variables)}
        # Outputs whose data is JSON as it stands.
        self.plain_outputs = {
            name
            for name, fields in definition.outputs.items()
            if all(field.type.kind in _PLAIN_JSON for field in fields)
        }
        self._globals: dict[str, Any] = {function.__name__: function for function in _OPERATIONS}
        self._globals["__builtins__"] = {}
        self._shared: dict[object, str] = {}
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
            return evaluate([], NO_DATA, AgentState())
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
                with _looping():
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
            args[index] = self.code(_checked_for_none(action.args[index], wanted))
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
        return f"{variable} = {_copied(code) if action.op in LINEAR else code}"

    def test(self, term: Term) -> str:
        """Code whose truth is the term's, which is often cheaper than its value."""
        match term:
            case Term(op=Op.LET, args=[body]):
                return self.test(body)
            case Term(op=Op.NOT, args=[operand]):
                return f"(not {self.test(operand)})"
            case Term(op=Op.AND | Op.OR):
                return f"({f' {term.op} '.join(map(self.test, term.args))})"
            case Term(
                op=Op.GREATER | Op.EQUAL, args=[Term(op=Op.LEN) as size, Term(op=Op.CONST, value=0)]
            ):
                members = self.code(size.args[0])
                return f"({members})" if term.op == Op.GREATER else f"(not {members})"
        return self.code(term)

    def code(self, term: Term) -> str:
        op = term.op
        if op == Op.PRESENT:
            return f"present({self.code(term.args[0])}, {term.text!r})"
        if op == Op.NOT or (op in (Op.AND, Op.OR) and term.type.kind == "bool"):
            return f"(True if {self.test(term)} else False)"
        if op == Op.IF:
            test, then, otherwise = term.args
            value = self._as_json if term.type.kind == "json" else self.code
            return f"({value(then)} if {self.test(test)} else {value(otherwise)})"
        if op in (Op.LOCAL, Op.EACH, Op.ALL, Op.ANY, Op.SUM):
            return self._loop(term)
        if op in (Op.IS, Op.IS_NOT):
            # Python warns about `is` on a literal, so what may be one goes through a name.
            operand = self.code(term.args[0])
            is_read = term.args[0].op in (Op.VAR, Op.FIELD)
            return f"({operand if is_read else f'(given := {operand})'} {op} None)"
        if op == Op.JOIN:
            return f"joined({', '.join(map(self._text, term.joined_parts()))})"
        if op == Op.CALL:
            return self._host_call(term)
        if op in (Op.LIST, Op.OBJECT):
            return self._collection(term)
        args = [self._argument(term, arg) for arg in term.args]
        if op in COMPARISONS:
            return f"({args[0]} {op} {args[1]})"
        if op in ARITHMETIC and op != Op.POWER:
            return self._arithmetic(term, f"{args[0]} {op} {args[1]}")
        match op:
            case Op.CONST:
                return self._constant(term.value)
            case Op.PARAM:
                return self._constant(self.definition.params[term.value].default)
            case Op.VAR:
                return f"v[{self.slots[term.value]}]"
            case Op.FIELD:
                return f"e.get({term.value!r})" if term.type.optional else f"e[{term.value!r}]"
            case Op.MEMBER:
                return f"{args[0]}[{term.value!r}]"
            case Op.INDEX:
                return f"{args[0]}[{args[1]}]"
            case Op.LET:
                return args[0]
            case Op.ITEM:
                return "item"
            case Op.NOW:
                return "s.now"
            case Op.ACTIVE if (active := _known_active.get()) is not None:
                # Python then drops the branches that cannot be taken.
                return repr(bool(active & self._bits[term.value]))
            case Op.ACTIVE:
                return f"(s.active & {self._bits[term.value]:#x} != 0)"
            case Op.RUNNING:
                return f"({args[0]}.__class__ is int)"
            case Op.DONE:
                return f"({args[0]} == {DONE!r})"
            case Op.PAUSED:
                return f"is_paused({args[0]})"
            case Op.NOTES if len(args) > 1:
                return f"note_of({args[0]}, {args[1]})"
            case Op.GET:
                return f"{args[0]}.get({', '.join(args[1:])})"
            case Op.KEYS if term.args[0].type.kind == "set":
                return f"named_members({args[0]})"
            case Op.KEYS | Op.VALUES:
                return f"[*{args[0]}.{op}()]"
            case Op.POWER:
                power = "whole_power" if term.type.kind == "int" else "power"
                return f"{power}({args[0]}, {args[1]})"
            case Op.FORMAT:
                return f"format({args[0]}, {term.value!r})"
            case Op.OR:
                return f"({' or '.join(args)})"
            case Op.DEFAULT:
                return f"(given if (given := {args[0]}) is not None else {args[1]})"
        return f"{op}({', '.join(args)})"

    def _argument(self, term: Term, part: Term) -> str:
        return _copied(self.code(part)) if _goes_through(term, part) else self.code(part)

    def exported(self, term: Term) -> str:
        """Code for the term's value as plain JSON data."""
        if term.type.item and term.type.item.kind in _PLAIN_JSON and _is_fresh(term):
            return self.code(term)
        return self._exporting(term.type, self.code(term))

    def _as_json(self, term: Term) -> str:
        return self.code(term) if term.type.kind == "json" else self.exported(term)

    def _loop(self, term: Term) -> str:
        """Uses `map` and `filter`, since Python allows no `:=` in a comprehension's iterable."""
        if term.op == Op.LOCAL:
            return f"member{term.value}"
        member, value, *tests = term.args if term.op == Op.EACH else term.args[0].args
        members = self._members(member, sum(part.size for part in (value, *tests)))
        with _looping():
            head, code = f"lambda {self.code(member)}:", self.code(value)
            if tests:
                members = f"filter({head} {' and '.join(map(self.test, tests))}, {members})"
            # Each inner list or text is counted too, since storing the result copies it.
            if term.op == Op.EACH and value.type.kind in (*_COLLECTIONS, "str"):
                code = f"spend(s, {code}, {_COPYING if value.type.is_text else 1})"
        values = f"map({head} {code}, {members})"
        if term.op == Op.SUM:
            return f"bounded(sum({values}))"
        return f"[*{values}]" if term.op == Op.EACH else f"{term.op}({values})"

    def _members(self, local: Term, body_size: int) -> str:
        source = local.args[0]
        code = f"spend(s, {self.code(source)}, {body_size + 1})"
        # A set or map variable is usually empty, and then there is nothing to list or count.
        is_remembered = source.op in (Op.KEYS, Op.VALUES) and source.args[0].op == Op.VAR
        return f"({self.code(source.args[0])} and {code})" if is_remembered else code

    def _collection(self, term: Term) -> str:
        if term.type.kind == "record":
            items = list(map(self._field_value, term.type.fields, term.args))
        else:
            items = list(map(self.exported if term.type.kind == "json" else self.code, term.args))
        if term.op == Op.LIST:
            return f"[{', '.join(items)}]"
        pairs = (f"{key!r}: {item}" for key, item in zip(term.value, items, strict=True))
        return f"{{{', '.join(pairs)}}}"

    def _field_value(self, field: Field, term: Term) -> str:
        code = self.code(_checked_for_none(term, field.type))
        if not field.has_limits:
            return code
        check = partial(operations.within_limits, field, importer(field))
        return f"{self.share((field, 'limits'), check)}({code})"

    def _arithmetic(self, term: Term, code: str) -> str:
        if term.type.kind == "list":
            return f"sized({code})"
        if term.type.kind == "duration" and term.op in (Op.TIMES, Op.DIVIDE):
            return f"round(bounded({code}))"
        step = term.args[1]
        # Counting cannot reach the limit in any lifetime, so it skips the check.
        counts = term.op in (Op.PLUS, Op.MINUS) and (
            abs(step.value) <= limits.MICROSTEPS
            if step.op == Op.CONST
            else all(arg.op == Op.LEN for arg in term.args)
        )
        check = "bounded_time" if term.type.kind == "time" else "bounded"
        return f"({code})" if counts else f"{check}({code})"

    def _text(self, term: Term) -> str:
        code = self.code(term)
        if term.type.kind in _COLLECTIONS and _in_loop.get():
            code = f"spend(s, {code}, {_WORDING})"
        if term.type.kind == "set":
            code = f"format_set({code})"
        elif not term.type.is_text or term.type.optional:
            code = f"{self._converter(format_value, term.type)}({code})"
        return _copied(code)

    def _constant(self, value: object) -> str:
        if value is None or isinstance(value, str | bool):
            return repr(value)
        return f"({value!r})" if isinstance(value, int | float) else self.share(id(value), value)

    def _converter(self, convert: Callable[[Type, Any], Any], type_: Type) -> str:
        return self.share((convert, type_), partial(convert, type_))

    def _host_call(self, term: Term) -> str:
        name, declared = term.value, self.definition.functions[term.value]
        terms = map(_checked_for_none, term.args, (field.type for field in declared.args))
        args = [self._argument(term, arg) for arg in terms]
        bound = self.definition.bindings.get(name) or partial(_unbound, name)
        given = map(self._exporting, (field.type for field in declared.args), args)
        checked = self.share((name, "result"), importer(Field(name, declared.returns)))
        call = f"{self.share(name, bound)}({', '.join(given)})"
        # The commonest answers need no validator.
        if declared.returns.optional:
            return f"(None if (got := {call}) is None else {checked}(got))"
        if declared.returns.kind == "bool":
            return f"(got if (got := {call}).__class__ is bool else {checked}(got))"
        return f"{checked}({call})"

    def _exporting(self, type_: Type, code: str) -> str:
        if type_.kind in _PLAIN_JSON:
            return code
        if type_.kind == "list" and not type_.optional and type_.item and type_.item.is_text:
            return f"[*{code}]"
        return f"{self._converter(export_value, type_)}({code})"

    def share(self, key: object, value: object) -> str:
        """The name under which compiled code can reach `value`."""
        name = self._shared.setdefault(key, f"shared{abs(hash(key)):x}_{len(self._shared)}")
        self._globals.setdefault(name, value)
        return name


def while_active(states: int) -> AbstractContextManager[None]:
    """For writing code that runs only while exactly these states are active."""
    return _setting(_known_active, states)


def _looping() -> AbstractContextManager[None]:
    return _setting(_in_loop, True)


@contextmanager
def _setting(variable: ContextVar[Any], value: object) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def _is_fresh(term: Term) -> bool:
    """Whether its value is a list that it builds itself, and so shares with nothing."""
    if term.op in (Op.IF, Op.LET):
        return all(map(_is_fresh, term.args[-2:]))
    return term.op in (Op.LIST, Op.PLUS, Op.EACH)


def _copied(code: str) -> str:
    """In a loop, work that grows with the size of a value counts too."""
    return f"spend(s, {code}, {_COPYING})" if _in_loop.get() else code


def _checked_for_none(term: Term, wanted: Type) -> Term:
    """The term for a place that cannot hold None, testing again whatever a condition narrowed."""
    if term.is_narrowed and not wanted.optional and wanted.kind != "json" and term.op != Op.FIELD:
        return Term(Op.PRESENT, term.type, term.text, (term,))
    parts, args = _RESULT_PARTS.get(term.op, slice(0)), list(term.args)
    if term.op in (Op.LIST, Op.EACH):
        wanted = wanted.item or wanted
    args[parts] = [_checked_for_none(arg, wanted) for arg in args[parts]]
    return replace(term, args=tuple(args))


def _goes_through(term: Term, part: Term) -> bool:
    """Whether the term's cost grows with the size of this part."""
    if term.op in (Op.IN, Op.NOT_IN):
        return part is term.args[1] and part.type.kind in ("list", "str")
    return term.op in LINEAR and part.type.kind in _COLLECTIONS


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
