"""The operators of terms and of actions, each with its properties, so that no tool keeps a list.

A member equals its text, so `term.op == "and"` holds of `Op.AND`.
"""

from collections.abc import Callable
from enum import Flag, StrEnum, auto
from typing import Any, NamedTuple, Self

from statemachine.definition.datatypes import FLOAT, INT, Type


class Is(Flag):
    """A property of an operator."""

    PLAIN = 0
    # It may raise. `+` and `-` lack this, since only some do: see `Term.only_counts`.
    FALLIBLE = auto()
    ARITHMETIC = auto()
    COMPARISON = auto()
    LOGIC = auto()
    # Its cost grows with the size of a collection among its parts.
    LINEAR = auto()
    # Its value differs between agents, or from one moment to the next.
    OF_AGENT = auto()
    # Only a property has it, and it tells of the step just made.
    OF_STEP = auto()

    # An action that changes the variable which it names, and nothing else.
    WRITE = auto()
    # An action whose name is that of an event, an id or an output.
    SIGNAL = auto()
    # An action that starts or cancels an invoke, whose variable it names and changes.
    INVOCATION = auto()
    # An action that holds other actions.
    BLOCK = auto()
    # An action that can reach another agent.
    MAIL = auto()


class Builtin(NamedTuple):
    """Makes an operator a function that expressions can call by its name."""

    # How a call is written, for messages and for an editor.
    usage: str
    # What compiled code calls, unless `kernel/codegen/term_code.py` writes the code itself.
    run: Callable[..., Any] | None = None
    # The types of its arguments and result. If they vary, `expressions/terms.py` has a case for it.
    takes: tuple[Type, ...] = ()
    gives: Type | None = None


class _Operator(StrEnum):
    properties: Is
    builtin: Builtin | None

    # The default is the one with which no proof can go wrong.
    def __new__(
        cls, text: str, properties: Is = Is.FALLIBLE, builtin: Builtin | None = None
    ) -> Self:
        member = str.__new__(cls, text)
        member._value_, member.properties, member.builtin = text, properties, builtin
        return member

    @classmethod
    def that(cls, wanted: Is) -> frozenset[str]:
        """The operators that have any of these properties."""
        return frozenset(member for member in cls if member.properties & wanted)


class Op(_Operator):
    """What a `Term` does. A comment gives its `value`, and its parts if they are not obvious."""

    CONST = "const", Is.PLAIN  # The value.
    PARAM = "param", Is.PLAIN  # A name.
    VAR = "var", Is.OF_AGENT  # A name.
    LET = "let", Is.PLAIN  # A name. Its part is the body.
    FIELD = "field", Is.PLAIN  # The name of the event's field.
    NOW = "now", Is.OF_AGENT
    ACTIVE = "active", Is.OF_AGENT, Builtin("active('state')")  # A state's path.
    CALL = "call", Is.FALLIBLE | Is.LINEAR  # A host function's name.
    ITEM = "item", Is.FALLIBLE  # The member for which an invoke starts a child.

    AND = "and", Is.LOGIC
    OR = "or", Is.LOGIC
    NOT = "not", Is.LOGIC
    IF = "if", Is.PLAIN  # Parts: the test, then the two values.
    DEFAULT = "default", Is.PLAIN, Builtin("default(value, fallback)")
    EQUAL = "==", Is.COMPARISON | Is.LINEAR
    UNEQUAL = "!=", Is.COMPARISON | Is.LINEAR
    LESS = "<", Is.COMPARISON
    AT_MOST = "<=", Is.COMPARISON
    GREATER = ">", Is.COMPARISON
    AT_LEAST = ">=", Is.COMPARISON
    IN = "in", Is.COMPARISON
    NOT_IN = "not in", Is.COMPARISON
    IS = "is", Is.COMPARISON
    IS_NOT = "is not", Is.COMPARISON

    PLUS = "+", Is.ARITHMETIC | Is.LINEAR
    MINUS = "-", Is.ARITHMETIC
    TIMES = "*", Is.ARITHMETIC | Is.FALLIBLE
    DIVIDE = "/", Is.ARITHMETIC | Is.FALLIBLE
    FLOOR_DIVIDE = "//", Is.ARITHMETIC | Is.FALLIBLE
    REMAINDER = "%", Is.ARITHMETIC | Is.FALLIBLE
    POWER = "**", Is.ARITHMETIC | Is.FALLIBLE
    ABS = "abs", Is.FALLIBLE, Builtin("abs(number)", abs)
    MIN = "min", Is.PLAIN, Builtin("min(a, b, …)", min)
    MAX = "max", Is.PLAIN, Builtin("max(a, b, …)", max)
    ROUND = "round", Is.PLAIN, Builtin("round(number)", round, takes=(FLOAT,), gives=INT)

    RUNNING = "running", Is.PLAIN
    PAUSED = "paused", Is.PLAIN
    DONE = "done", Is.PLAIN
    REMAINING = "remaining", Is.PLAIN  # Parts: the timer, and `now`.

    JOIN = "join", Is.PLAIN
    FORMAT = "format", Is.FALLIBLE  # Python's format specification.
    LIST = "list", Is.PLAIN
    OBJECT = "object", Is.PLAIN  # The keys.
    MEMBER = "member", Is.PLAIN  # The name of a record's field.
    INDEX = "index", Is.FALLIBLE
    GET = "get", Is.FALLIBLE
    LEN = "len", Is.PLAIN, Builtin("len(collection)", len)
    NOTES = "notes", Is.LINEAR  # Parts: a set, and perhaps one member.
    KEYS = "keys", Is.FALLIBLE | Is.LINEAR
    VALUES = "values", Is.FALLIBLE | Is.LINEAR
    LOCAL = "local", Is.FALLIBLE  # How many loops are around its own. Its part is the list.
    EACH = "each", Is.FALLIBLE  # Parts: a local, a value, and any tests.
    ALL = "all", Is.FALLIBLE, Builtin("all(test for member in collection)", all)
    ANY = "any", Is.FALLIBLE, Builtin("any(test for member in collection)", any)
    SUM = "sum", Is.FALLIBLE, Builtin("sum(number for member in collection)", sum)
    PRESENT = "present", Is.FALLIBLE  # Only the compiler makes it. It raises if its part is None.

    # Only a property has these.
    SNAPSHOT = "snapshot", Is.PLAIN  # A field's name.
    META = "meta", Is.PLAIN  # A key.
    BEFORE = "before", Is.OF_STEP
    MOVED = "moved", Is.OF_STEP  # Two paths, of which one may be None.
    EMITTED = "emitted", Is.OF_STEP  # An output's name.
    OUTPUT = "output", Is.PLAIN
    REFUSED = "refused", Is.OF_STEP


class ActionOp(_Operator):
    """What an `Action` does. A comment gives its `name`, and then its `args`."""

    ASSIGN = "assign", Is.WRITE  # A variable; the value.
    PUT = "put", Is.WRITE | Is.LINEAR  # A map; key, value.
    APPEND = "append", Is.WRITE | Is.LINEAR  # A list; the value.
    ADD = "add", Is.WRITE | Is.LINEAR  # A set; member, time, note.
    MARK = "mark", Is.WRITE | Is.LINEAR  # A set; time.
    DISCARD = "discard", Is.WRITE | Is.LINEAR  # A set or a map; member.
    CLEAR = "clear", Is.WRITE  # A collection.
    START = "start", Is.WRITE  # A timer; time.
    STOP = "stop", Is.WRITE  # A timer.
    PAUSE = "pause", Is.WRITE  # A timer.
    RESUME = "resume", Is.WRITE  # A timer.

    IF = "if", Is.BLOCK  # None; the condition.
    FOR_EACH = "for_each", Is.BLOCK  # None; a local.

    RAISE = "raise", Is.SIGNAL  # An event; data.
    SEND = "send", Is.SIGNAL  # An event; data, delay, id.
    CANCEL = "cancel", Is.SIGNAL  # An id.
    EMIT = "emit", Is.SIGNAL  # An output; data.
    POST = "post", Is.SIGNAL | Is.MAIL  # An event; data, agent, and perhaps delay and id.

    INVOKE = "invoke", Is.INVOCATION | Is.MAIL  # A variable; members, event, data.
    DISMISS = "dismiss", Is.INVOCATION | Is.MAIL  # A variable; event, data.
    START_TASK = "start_task", Is.INVOCATION  # A variable; data.
    STOP_TASK = "stop_task", Is.INVOCATION  # A variable.


BUILTINS = {op.value: op.builtin for op in Op if op.builtin}
ARITHMETIC = Op.that(Is.ARITHMETIC)
COMPARISONS = Op.that(Is.COMPARISON)
FALLIBLE = Op.that(Is.FALLIBLE)
LOGIC = Op.that(Is.LOGIC)
OF_AGENT = Op.that(Is.OF_AGENT)
OF_STEP = Op.that(Is.OF_STEP)
LINEAR = Op.that(Is.LINEAR) | ActionOp.that(Is.LINEAR)
BLOCKS = ActionOp.that(Is.BLOCK)
INVOCATIONS = ActionOp.that(Is.INVOCATION)
MAILS = ActionOp.that(Is.MAIL)
SIGNALS = ActionOp.that(Is.SIGNAL)
WRITES = ActionOp.that(Is.WRITE)
