"""A definition to SCXML with the ECMAScript data model."""

import json
import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from statemachine.definition.model import (
    ROOT,
    Action,
    Definition,
    State,
    TaskInvoke,
    Term,
    Transition,
    matches,
)
from statemachine.definition.ops import ActionOp, Op
from statemachine.definition.walks import written_fields
from statemachine.errors import quoted
from statemachine.exchange.losses import Losses, transitions_of
from statemachine.exchange.scxml_terms import Script, Unwritable
from statemachine.exchange.writing import Names, filled
from statemachine.exchange.xml_tree import FIELDS, OURS, SCXML


def export_scxml(definition: Definition) -> tuple[str, list[str]]:
    """The document, and each thing that it could not express."""
    writer = _Writer(definition)
    root = writer.document()
    indent(root)
    text = tostring(root, encoding="unicode")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n', writer.losses.lines()


def _xml_name(text: str) -> str:
    name = re.sub(r"[^\w.-]", "_", text)
    return name if re.match(r"[^\W\d]", name) else f"_{name}"


class _Writer:
    def __init__(self, definition: Definition) -> None:
        self._definition, self._top = definition, definition.states[ROOT]
        self.losses = Losses(definition)
        self._names = Names()
        labels = {state.path: definition.label(state.path) for state in self.losses.main_states[1:]}
        given = self._names.assign({label: _xml_name(label) for label in labels.values()})
        self._ids = {path: given[label] for path, label in labels.items()}
        self._script = Script(definition, self._ids)
        # SCXML has no `after`: a state sends itself an event on entry and cancels it on exit.
        events = Names(name.partition(".")[0] for name in definition.events)
        self._timers = {
            transition: f"{events.fresh('after')}.{self._ids.get(state.path, 'start')}"
            for state in self.losses.main_states
            for transition in state.transitions
            if transition.after
        }

    def document(self) -> Element:
        top, name = self._top, _xml_name(self._definition.name)
        assert top.initial is not None
        root = Element("scxml", xmlns=SCXML, version="1.0", datamodel="ecmascript", name=name)
        root.set("initial", self._targets(top.initial.targets))
        self._data(root)
        start = Element("transition", target=root.attrib["initial"])
        self._actions(start, top.initial.do)
        self._start_timers(start, top)
        if len(start):
            # <scxml> runs no actions, so a state that is left at once runs them.
            root.set("initial", self._names.fresh("start"))
            SubElement(root, "state", id=root.attrib["initial"]).append(start)
        for path in top.children:
            self._state(root, self._definition.states[path])
        if fields := " ".join(self._fields()):
            root.attrib |= {"xmlns:sm": OURS, FIELDS: fields}
        return root

    def _fields(self) -> Iterator[str]:
        declared = (it for it in self._definition.events.values() if it.origin == "declared")
        for event in declared:
            for field in event.fields:
                kind = "str" if field.type.is_text else field.type.kind
                yield f"{event.name}.{field.name}:{kind}{'' if field.is_required else '?'}"

    def _data(self, root: Element) -> None:
        model = Element("datamodel")
        for name, variable in self._definition.variables.items():
            if variable.is_internal:
                continue
            try:
                key, first = self._script.variable(name), json.dumps(variable.default)
                SubElement(model, "data", id=key, expr=first)
            except Unwritable as error:
                self.losses.add(self._definition.places["vars", name], f"left out: {error}")
        if len(model):
            root.append(model)

    def _targets(self, paths: tuple[str, ...]) -> str:
        return " ".join(self._ids[path] for path in paths)

    def _state(self, parent: Element, state: State) -> None:
        tag = "history" if state.is_history else state.kind
        element = SubElement(parent, tag, id=self._ids[state.path])
        if state.is_history:
            element.set("type", "deep" if state.kind == "deep_history" else "shallow")
            self._history_default(element, state)
            return
        if state.initial and state.initial.do:
            self._default(SubElement(element, "initial"), state.initial)
        elif state.initial:
            element.set("initial", self._targets(state.initial.targets))
        entry, exit_ = Element("onentry"), Element("onexit")
        self._actions(entry, state.entry)
        self._start_timers(entry, state)
        # An agent never leaves a top-level final state, but SCXML does as the machine ends.
        if not (state.kind == "final" and state.parent == ROOT):
            self._actions(exit_, state.exit)
        for transition in filter(self._timers.__contains__, state.transitions):
            SubElement(exit_, "cancel", sendid=self._timers[transition])
        element.extend(block for block in (entry, exit_) if len(block))
        for transition in transitions_of(self._definition, state):
            self._transition(element, transition)
        for invoke in self._definition.task_invokes.values():
            if invoke.state == state.path:
                self._invoke(element, invoke)
        for path in state.children:
            self._state(element, self._definition.states[path])

    def _invoke(self, parent: Element, invoke: TaskInvoke) -> None:
        place, name = invoke.start.place, invoke.task.name
        element = Element("invoke", id=invoke.id, type=f"{OURS}:task", src=name)
        try:
            self._params(element, invoke.start.args[0])
        except Unwritable as error:
            self.losses.add(place, f"the task '{name}' is left out: {error}")
            return
        parent.append(element)
        message = (
            f"the interpreter must run the task '{name}'; its timeout and retries are left out"
        )
        self.losses.add(place, message)

    def _default(self, holder: Element, transition: Transition) -> None:
        element = SubElement(holder, "transition", target=self._targets(transition.targets))
        self._actions(element, transition.do)

    def _history_default(self, element: Element, history: State) -> None:
        """SCXML requires a default, so the usual way into the parent is spelled out."""
        states = self._definition.states
        parent = states[history.parent or ROOT]
        usual = history.initial or parent.initial
        if usual and (history.initial or history.path not in usual.targets):
            self._default(element, usual)
        else:
            children = tuple(path for path in parent.children if not states[path].is_history)
            targets = children if parent.kind == "parallel" else children[:1]
            SubElement(element, "transition", target=self._targets(targets))

    def _start_timers(self, block: Element, state: State) -> None:
        for transition in state.transitions:
            if transition.after:
                name = self._timers[transition]
                try:
                    SubElement(block, "send", self._delay(transition.after), event=name, id=name)
                except Unwritable as error:
                    self.losses.add(transition.place, f"this timer never starts: {error}")

    def _delay(self, term: Term) -> dict[str, str]:
        code = self._script.code(term)
        if code.isdigit():
            return filled(delay=int(code) and f"{code}ms")
        return {"delayexpr": f"{code} + 'ms'"}

    def _transition(self, parent: Element, transition: Transition) -> None:
        events, conditions = self._trigger(transition)
        try:
            conditions += [self._script.condition(transition.when)] if transition.when else []
        except Unwritable as error:
            self.losses.add(transition.place, f"this transition never fires: {error}")
            conditions = ["false"]
        source = self._definition.states[transition.source]
        stays = (
            bool(source.path and source.children and transition.targets) and not transition.reenter
        )
        inside = [path.startswith(f"{source.path}.") for path in transition.targets]
        if stays and source.kind == "parallel" and all(inside):
            self.losses.add(transition.place, f"SCXML leaves and re-enters '{source.name}' here")
        to_history = any(self._definition.states[path].is_history for path in transition.targets)
        attributes = filled(
            event=" ".join(events),
            cond=" && ".join(conditions),
            target=self._targets(transition.targets),
            type=stays and (all(inside) or to_history) and "internal",
        )
        self._actions(SubElement(parent, "transition", attributes), transition.do)

    def _trigger(self, transition: Transition) -> tuple[list[str], list[str]]:
        """The descriptors, and a condition if SCXML's matching by prefix would take too much."""
        if transition.after:
            return [self._timers[transition]], []
        on, events = transition.on, self._definition.events
        if "*" in on and self._timers:
            self.losses.add(transition.place, "'*' also takes the events that stand for 'after'")
        prefixes = [pattern.removesuffix(".*") for pattern in on]
        wide = tuple(f"{prefix}.*" for prefix in prefixes)
        extra = [name for name in events if matches(wide, name) and not matches(on, name)]
        if self._definition.accepts_undeclared and not all("*" in pattern for pattern in on):
            self.losses.add(transition.place, "SCXML also takes longer names that start like this")
        descriptors = [
            name for prefix in prefixes for name in self._done_events(prefix) or [prefix]
        ]
        return descriptors, [f"_event.name !== {json.dumps(name)}" for name in extra]

    def _done_events(self, event: str) -> list[str]:
        """The `done.state` events of the states so named, whose ids may differ from their names."""
        states = self._definition.states
        return [
            f"done.state.{key}"
            for path, key in self._ids.items()
            if states[path].done_event == event
        ]

    def _actions(self, block: Element, actions: tuple[Action, ...]) -> None:
        for action in actions:
            if action.op in (ActionOp.START_TASK, ActionOp.STOP_TASK):
                continue
            try:
                block.append(self._action(action))
            except Unwritable as error:
                self.losses.add(action.place, f"{quoted(action.text)} is left out: {error}")

    def _action(self, action: Action) -> Element:
        script = self._script
        match action.op:
            case ActionOp.IF:
                element = Element("if", cond=script.condition(action.args[0]))
                self._actions(element, action.then)
                if action.otherwise:
                    SubElement(element, "else")
                    self._actions(element, action.otherwise)
                return element
            case ActionOp.FOR_EACH:
                raise Unwritable("collections have no counterpart")
            case ActionOp.POST | ActionOp.INVOKE | ActionOp.DISMISS:
                raise Unwritable("it reaches another agent")
            case ActionOp.CANCEL:
                return Element("cancel", sendid=_xml_name(action.name))
            case ActionOp.EMIT:
                return self._log(action)
            case ActionOp.RAISE | ActionOp.SEND:
                return self._event(action)
        location = script.variable(action.name)
        return Element("assign", location=location, expr=script.code(action.args[0]))

    def _event(self, action: Action) -> Element:
        element = Element("send", event=action.name)
        self._params(element, action.args[0])
        if action.op == ActionOp.SEND:
            element.attrib |= {**self._delay(action.args[1]), "id": _xml_name(action.args[2].value)}
        elif len(element):
            element.set("target", "#_internal")
        else:
            element.tag = "raise"
        return element

    def _params(self, element: Element, data: Term) -> None:
        for name, term, is_written in zip(data.value, data.args, written_fields(data), strict=True):
            if is_written:
                SubElement(element, "param", name=name, expr=self._script.code(term))

    def _log(self, action: Action) -> Element:
        data = action.args[0]
        fields = dict(zip(data.value, data.args, strict=True))
        # The output that `import` makes of a <log> goes back as it came.
        if action.name == "log" and list(fields) == ["label", "value"]:
            label, value = fields.values()
            if label.op == Op.CONST and (label.value or "").isprintable():
                expr = value.text and self._script.code(value)
                return Element("log", filled(label=label.value, expr=expr))
        expr = self._script.code(data)
        self.losses.add(action.place, f"the output '{action.name}' becomes a <log>")
        return Element("log", label=_xml_name(action.name), expr=expr)
