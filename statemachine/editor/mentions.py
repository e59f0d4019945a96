"""Every place where a machine's files write a name, as the checker tells of them in one load."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from statemachine.definition.datatypes import Field, Type
from statemachine.definition.expressions.property_terms import shown_names
from statemachine.definition.expressions.scope import Scope
from statemachine.definition.expressions.syntax import ExpressionText
from statemachine.definition.listener import Kind, Listener
from statemachine.definition.model import Definition, Term
from statemachine.definition.ops import Op
from statemachine.definition.yaml.document import Node
from statemachine.definition.yaml.spelling import Spelling
from statemachine.editor.descriptions import Description, describe

_PUBLIC = "Public"
_WORD_NOUNS = {_PUBLIC: "public name", "Reason": "reason"}


class Symbol(NamedTuple):
    """`kind` is a `Kind`, "word" or "builtin". `owner` tells namesakes apart, as a word's enum."""

    kind: str
    name: str
    owner: str = ""


class Written(NamedTuple):
    """A part of a scalar's text."""

    spelling: Spelling
    start: int
    end: int

    @classmethod
    def whole(cls, node: Node | None) -> "Written | None":
        return cls(node.spelling, 0, len(node.spelling.text)) if node and node.spelling else None

    @property
    def text(self) -> str:
        return self.spelling.text[self.start : self.end]

    def part(self, start: int | None, end: int | None = None) -> "Written":
        """As a slice of its text."""
        inside = range(self.start, self.end)[start:end]
        return Written(self.spelling, inside.start, inside.stop)


class Mention(NamedTuple):
    """`role` is "declares", "uses", or "covers" for text, as a wildcard, that a rename leaves."""

    written: Written
    symbol: Symbol
    role: str = "uses"


class MentionRecorder(Listener):
    def __init__(self) -> None:
        self.mentions: list[Mention] = []
        self.descriptions: dict[Symbol, Description] = {}
        # Words of two enums that are one, since a value of the first is used as the second.
        self.links: set[tuple[Symbol, Symbol]] = set()
        self.repeated: list[tuple[Node, list[Node]]] = []
        # Enums whose values are used as plain text, and the quoted text that is.
        self.enums_as_text: set[str] = set()
        self.plain_text: set[Written] = set()
        self._enums: dict[str, tuple[str, ...]] = {}
        self._implied: dict[str, list[tuple[Symbol, slice]]] = defaultdict(list)
        self._allowances: list[tuple[str, Written]] = []
        self._state_keys: dict[str, Node | None] = {}
        # Equal fields and constants may be written in different places, so these go by identity.
        self._fields: dict[int, tuple[Field, Symbol]] = {}
        self._literals: dict[int, tuple[Term, Written]] = {}

    def declares(self, kind: Kind, name: str, node: Node, meaning: object = None) -> None:
        symbol = Symbol(kind, name, str(node.heading) if kind == "field" else "")
        if isinstance(meaning, Field):
            self._fields[id(meaning)] = meaning, symbol
        if kind == "state":
            self._state_keys[name] = node.key
        self.descriptions[symbol] = describe(kind, name, meaning)
        self._add(Written.whole(node.key), symbol, "declares")

    def refers(self, kind: Kind, name: str, node: Node) -> None:
        written = Written.whole(node)
        if kind == "type" and written:
            for word in re.finditer(r"[^\s\[\],?]+", written.text):
                self._add(written.part(*word.span()), Symbol(kind, word[0]))
        elif kind == "event":
            self.takes([name], node)
        elif kind == "rule":
            self._add(written, Symbol(kind, name, str(node.place)), "declares")
        else:
            self._add(written, Symbol(kind, name))

    def takes(self, events: Iterable[str], node: Node) -> None:
        if written := Written.whole(node):
            for event in events:
                is_own = event == written.text and event not in self._implied
                self._add(written, Symbol("event", event), "uses" if is_own else "covers")
            for symbol, part in self._implied.get(written.text, ()):
                self._add(written.part(part.start, part.stop), symbol)

    def implies(self, event: str, kind: Kind, name: str, written: slice) -> None:
        self._implied[event].append((Symbol(kind, name), written))

    def lists(self, enum: str, node: Node) -> None:
        entries = [(item.key, item["description"].value) for item in node.entries.values()]
        noun, words = _WORD_NOUNS.get(enum, enum), []
        for item, meaning in entries or [(item, None) for item in node.items]:
            if written := Written.whole(item):
                words.append(written.text)
                symbol = Symbol("word", written.text, enum)
                self.descriptions[symbol] = describe(noun, written.text, meaning)
                self._add(written, symbol, "declares")
        self._enums[enum] = tuple(words)

    def fills(self, field: Field, node: Node, event: str = "") -> None:
        if written := Written.whole(node.key):
            self._add_field(written.part(-len(field.name)), field)
            if event and written.text != field.name:
                self._add(written.part(0, len(event)), Symbol("event", event))

    def holds(self, type_: Type, node: Node) -> None:
        if (enum := self._enum(type_)) and (written := Written.whole(node)):
            self._add(written, Symbol("word", written.text, enum))
        for field in type_.fields:
            if field.name in node.entries:
                self.fills(field, node[field.name])
                self.holds(field.type, node[field.name])
        if not type_.item:
            return
        for child in node.children:
            self.holds(type_.item, child)
            if type_.key and child.key:
                self.holds(type_.key, child.key)

    def allows(self, kind: str, name: str, node: Node) -> None:
        if name and (written := Written.whole(node)):
            start = written.text.rfind(name)
            self._allowances.append((kind, written.part(start).part(0, len(name))))

    def reads(self, source: ExpressionText, syntax: ast.AST, term: Term, scope: Scope) -> None:
        if (written := _written(source, syntax)) is None:
            return
        match syntax:
            case ast.Constant(str(text)) if written.text[1:-1] == text:
                self._literals[id(term)] = term, written.part(1, -1)
            case ast.Name():
                self._add_name(written, term, (Op.PARAM, Op.VAR, Op.LET))
            case ast.Attribute(attr=name):
                self._add_member(written.part(-len(name)), term, scope)
            case ast.Call(ast.Name() as function, args) if called := _written(source, function):
                self._add_name(called, term, (Op.CALL,))
                for argument, symbol in zip(args, _quoted_names(syntax, term), strict=False):
                    quoted = _written(source, argument)
                    self._add(quoted and quoted.part(1, -1), symbol)
        if term.op in (Op.IF, Op.DEFAULT, Op.LIST, Op.JOIN, Op.PLUS):
            for part in term.args[1:] if term.op == Op.IF else term.args:
                self.meets(part, term.type)

    def spells(self, term: Term, node: Node) -> None:
        if written := Written.whole(node):
            self._literals[id(term)] = term, written

    def meets(self, term: Term, type_: Type) -> None:
        type_ = type_.item or type_
        if enum := self._enum(type_):
            self._flows(term, enum)
        elif type_.kind == "str":
            for part in _possible_values(term):
                if id(part) in self._literals:
                    self.plain_text.add(self._literals[id(part)][1])
                self.enums_as_text.add(self._enum(part.type.item or part.type))

    def repeats(self, own: Node | None, *originals: Node | None) -> None:
        if own:
            self.repeated.append((own, list(filter(None, originals))))

    def finish(self, definition: Definition) -> None:
        """Adds what can be known only when the whole machine is."""
        for state in definition.states.values():
            if state.view.shows:
                self._flows(state.view.shows, _PUBLIC)
        for state, _ in shown_names(definition):
            # With no `shows`, a leaf's name is its public name as well.
            if not state.view.shows and (key := Written.whole(self._state_keys.get(state.path))):
                role = "uses" if state.name in definition.public else "declares"
                self._add(key.part(-len(state.name)), Symbol("word", state.name, _PUBLIC), role)
        for name, event in definition.events.items():
            self.descriptions.setdefault(Symbol("event", name), describe("event", name, event))
        for name, words in definition.let_descriptions.items():
            if description := self.descriptions.get(Symbol("name", name)):
                self.descriptions[Symbol("name", name)] = description._replace(words=words)
        for kind, written in self._allowances:
            self._add_allowance(kind, written)

    def _add(self, written: Written | None, symbol: Symbol, role: str = "uses") -> None:
        if written is None or not written.text.strip():
            return
        if symbol.kind == "state" and "." in written.text and "." in symbol.name:
            dot = written.text.rindex(".")
            self._add(written.part(0, dot), Symbol("state", symbol.name.rpartition(".")[0]))
            written = written.part(dot + 1)
        self.mentions.append(Mention(written, symbol, role))

    def _add_name(self, written: Written, term: Term, declared_ops: tuple[Op, ...]) -> None:
        if term.op in declared_ops:
            # A calendar is read through a variable that is named after it.
            self._add(written, Symbol("name", term.value.removeprefix("calendar.")))
        else:
            symbol = Symbol("builtin", term.text, str(term.type))
            kind = " | ".join(term.type.values) or term.type
            self.descriptions[symbol] = Description(f"{term.text}: {kind}")
            self._add(written, symbol, "covers")

    def _add_member(self, written: Written, term: Term, scope: Scope) -> None:
        fields: list[Field] = []
        if term.op == Op.FIELD:
            fields = [field for event in scope.events for field in event.fields]
            fields += (scope.fields or {}).values()
        elif term.op == Op.MEMBER:
            fields += term.args[0].type.fields
        declared = [item for item in fields if item.name == term.value and id(item) in self._fields]
        for field in declared:
            self._add_field(written, field)
        if not declared:
            self._add_name(written, term, ())

    def _add_field(self, written: Written, field: Field) -> None:
        if id(field) in self._fields:
            self._add(written, self._fields[id(field)][1])

    def _add_allowance(self, kind: str, written: Written) -> None:
        """A state and a variable may share a name, and only one of them can be unused."""
        kinds = {
            "unused": ("name", "event", "output", "task", "word"),
            "not_public": ("word",),
            "unhandled": (),
        }
        known = dict.fromkeys(mention.symbol for mention in self.mentions)
        for wanted in kinds.get(kind, ("state",)):
            for symbol in (symbol for symbol in known if symbol.kind == wanted):
                is_path = wanted == "state" and symbol.name.endswith(f".{written.text}")
                if is_path or symbol.name == written.text:
                    return self._add(written, symbol)
        return None

    def _flows(self, term: Term, enum: str) -> None:
        """Notes that the term's possible values are used as words of this enum."""
        for part in _possible_values(term):
            type_ = part.type.item or part.type
            if id(part) in self._literals:
                self._add(self._literals[id(part)][1], Symbol("word", part.value, enum))
            elif other := self._enum(type_):
                for word in type_.values:
                    self.links.add((Symbol("word", word, other), Symbol("word", word, enum)))

    def _enum(self, type_: Type) -> str:
        """The declared enum behind a type. In a property, a type is named after its field."""
        if type_.kind != "enum" or not type_.name:
            return ""
        if type_.name in self._enums:
            return type_.name
        alike = (name for name, words in self._enums.items() if words == type_.values)
        return _PUBLIC if type_.name == "state" else next(alike, "")


def _written(source: ExpressionText, syntax: ast.AST) -> Written | None:
    start, spelling = source.offset(syntax), source.node.spelling
    return Written(spelling, start, start + len(source.segment(syntax))) if spelling else None


def _quoted_names(call: ast.Call, term: Term) -> list[Symbol]:
    """What the leading arguments of a built-in function name."""
    if getattr(call.func, "id", "") == "covered_except":
        # Its term is an expansion that mentions only the other overlays.
        return [Symbol("state", str(getattr(arg, "value", ""))) for arg in call.args]
    match term.op:
        case Op.ACTIVE:
            return [Symbol("state", term.value)]
        case Op.MOVED:
            return [Symbol("state", path) for path in term.value if path]
        case Op.EMITTED:
            return [Symbol("output", term.value)]
    return []


def _possible_values(term: Term) -> Iterator[Term]:
    """The parts whose value the term may have, or hold."""
    args = term.args
    chosen = {Op.IF: args[1:], Op.INDEX: args[:1], Op.GET: args[::2], Op.EACH: args[1:2]}
    passing = (Op.LET, Op.LIST, Op.DEFAULT, Op.OR, Op.PLUS, Op.BEFORE, Op.MIN, Op.MAX, Op.LOCAL)
    if term.op in chosen or term.op in passing:
        for part in chosen.get(Op(term.op), args):
            yield from _possible_values(part)
    else:
        yield term
