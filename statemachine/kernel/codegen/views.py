"""The public view of a configuration, compiled to one function."""

from dataclasses import dataclass

from statemachine.definition.expressions.terms import constant
from statemachine.definition.model import Term
from statemachine.definition.ops import Op
from statemachine.kernel.codegen.compiler import Compiler, Line
from statemachine.kernel.codegen.term_code import while_active
from statemachine.kernel.semantics.tree import StateNode, Tree
from statemachine.kernel.state import NO_DATA, Compiled, PublicView


@dataclass
class ViewSources:
    """The states of one layer that supply its view."""

    # The first leaf, then its ancestors.
    lineage: list[StateNode]
    # A move into any of these gives the layer its reason and note.
    heard: int

    def innermost(self, key: str) -> tuple[Term, StateNode] | None:
        found = ((getattr(node.state.view, key), node) for node in self.lineage)
        return next(((term, node) for term, node in found if term), None)


class Views:
    def __init__(self, tree: Tree, compiler: Compiler) -> None:
        self._definition, self._tree, self._compiler = compiler.definition, tree, compiler
        self._with_meta = sum(it.bit for it in tree.nodes.values() if it.state.view.meta)
        self._with_meta &= ~tree.root.bit

    def sources(self, active: int, layer: int) -> ViewSources:
        top = self._tree.overlays[layer - 1] if layer else self._tree.root
        leaf = self._tree.first_leaf(active & (top.bit | top.below))
        lineage = list(leaf.lineage())
        # A state that sets `shows` above parallel regions supplies the view for all of them.
        namer = next((node for node in lineage if node.state.view.shows), leaf)
        if layer:
            lineage.append(self._tree.root)
        return ViewSources(lineage, namer.below | leaf.bit)

    def compile(self, active: int) -> Compiled:
        with while_active(active):
            return self._compiler.function(self._lines(active))

    def _lines(self, active: int) -> list[Line]:
        layer = self.showing_layer(active)
        sources, main = self.sources(active, layer), self.sources(active, 0)
        place = sources.lineage[0].state.place
        lines: list[Line] = [(f"reason, note = s.causes[{layer}]", place, "the view")]
        if not layer and (plain := self._constant_view(active, sources)):
            shared = self._compiler.share(("<view>", plain.shows, plain.reason), plain)
            lines.append((f"if reason is None and note is None: return {shared}", place, ""))
        lines.append(self._shows("shows", sources))
        lines.append(self._shows("beneath", main) if layer else ("beneath = None", place, ""))
        for key in ("reason", "note"):
            if found := sources.innermost(key):
                lines.append(self._line(f"if not {key}: {key} = {{}} or None", *found))
        confidence = sources.innermost("confidence")
        clamped = "confidence = 1.0 if (c := {}) >= 1 else c + 0.0 if c > 0 else 0.0"
        lines.append(
            self._line(clamped, *confidence) if confidence else ("confidence = 1.0", place, "")
        )
        lines += self._meta(active, sources, layer)
        view = self._compiler.share("<view>", PublicView)
        lines.append((f"return {view}(shows, reason, note, confidence, meta, beneath)", place, ""))
        return lines

    def _constant_view(self, active: int, sources: ViewSources) -> PublicView | None:
        """A view of only a fixed name and reason is built once, and agents share it."""
        shows, reason = self.name_of(sources)[0], sources.innermost("reason")
        if not (reason and shows.op == reason[0].op == Op.CONST):
            return None
        if any(map(sources.innermost, ("note", "confidence"))):
            return None
        if self.meta_entries(active, sources, 0, shows.value):
            return None
        return PublicView(shows.value, reason[0].value, None, 1.0, NO_DATA, None)

    def showing_layer(self, active: int) -> int:
        nodes = self._tree.nodes
        for overlay in self._tree.overlays:
            covering = any(nodes[path].bit & active for path in overlay.state.covers)
            if overlay.bit & active and covering:
                return overlay.layer
        return 0

    def name_of(self, sources: ViewSources) -> tuple[Term, StateNode]:
        """The term for the layer's public name, and the state that gives it."""
        leaf, found = sources.lineage[0], sources.innermost("shows")
        # The machine's own `shows` names its main states, and an overlay is there to hide those.
        if found and found[1].layer == leaf.layer:
            return found
        return constant(leaf.state.name), leaf

    def _shows(self, variable: str, sources: ViewSources) -> Line:
        return self._line(f"{variable} = {{}}", *self.name_of(sources))

    def suppliers(self, active: int, part: Term) -> list[Term | None]:
        """For a proof: the terms that may give a field of the snapshot. None means any value."""
        layer = self.showing_layer(active)
        sources = self.sources(active, layer)
        shows, reason = self.name_of(sources)[0], sources.innermost("reason")
        if part.value != "reason" or not reason or any(it.is_parallel for it in sources.lineage):
            return [shows if part.value == "state" else None]
        # The last move may have given a reason, whose value is known only if it is constant.
        paths = {node.state.path for node in sources.lineage}
        given = (it.reason for it in self._definition.transitions.values() if paths & {*it.targets})
        return [reason[0], *(it if it.op == Op.CONST else None for it in given if it)]

    def meta_entries(
        self, active: int, sources: ViewSources, layer: int, name: str | None
    ) -> dict[str, Term]:
        """The machine's entries, then the public name's, then the states', the innermost last."""
        root, public = self._tree.root, self._definition.public.get(name) if name else None
        states = [node for node in self._tree.each(active & self._with_meta) if node.layer == layer]
        merged = {**root.state.view.meta, **(public.meta if public else {})}
        for state in sorted(states, key=lambda state: state in sources.lineage):
            merged |= state.state.view.meta
        return merged

    def _meta(self, active: int, sources: ViewSources, layer: int) -> list[Line]:
        shows, node = self.name_of(sources)

        def entries(name: str | None) -> str:
            merged = self.meta_entries(active, sources, layer, name)
            pairs = (f"{key!r}: {self._compiler.exported(term)}" for key, term in merged.items())
            empty = self._compiler.share(id(NO_DATA), NO_DATA)
            return f"meta = {{{', '.join(pairs)}}}" if merged else f"meta = {empty}"

        if shows.op == Op.CONST:
            return [(entries(shows.value), node.state.place, "meta")]
        names = [name for name in self._definition.public if name in (shows.type.values or [name])]
        usual = entries(None)
        own = [f"if shows == {name!r}: {it}" for name in names if (it := entries(name)) != usual]
        return [(line, node.state.place, "meta") for line in (usual, *own)]

    def _line(self, pattern: str, term: Term, node: StateNode) -> Line:
        return pattern.format(self._compiler.code(term)), node.state.place, term.text
