"""A model for new data, in which what summarises the rows, such as `mean(x[])`, reads the fitted values."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from lacewing.common.arrays import Floats
from lacewing.graph.graph import Graph
from lacewing.languages.bugs.observable import OBSERVABLE
from lacewing.languages.bugs.syntax import Apply, Loop, Model, Name, Node, Number, Relation, names_in, parts_of
from lacewing.target.joint import Outline
from lacewing.target.summaries import AS_FITTED, CENTRING, Follows, cannot_keep

MEASURES = ("length", "dim")
REDUCTIONS = (*CENTRING, "sum", "prod", "min", "max", "inprod", "inprod2", "ranked")


def outline(model: Model) -> Outline:
    """An observed function such as `dinterval` only says more of its argument, and so is left out."""
    parents, sources, indexed = dict[str, set[str]](), dict[str, set[str]](), set[str]()
    for relation in (*model.data, *model.relations):
        if not (relation.is_stochastic and getattr(relation.value, "name", "") in OBSERVABLE):
            ends = (relation.bounds.lower, relation.bounds.upper) if relation.bounds else ()
            read = [name for part in (relation.value, *ends) for name in _names_outside(MEASURES, part)]
            read = [name for name in read if not _is_counter(name, relation)]
            parents.setdefault(relation.target.name, set()).update(name.name for name in read)
            if not relation.is_stochastic:
                sources.setdefault(relation.target.name, set()).update(name.name for name in read)
            firsts = ((name.name, name.indices[0]) for name in read if name.indices)
            indexed |= {name for name, i in firsts if not _is_range(i) and any(n.indices for n in names_in(i))}
    return Outline(parents, indexed, sources)


class NewData:
    """`model` is the rewritten text. It reads `values`, and the `stand_ins` for the fitted draws of unknowns."""

    def __init__(
        self, model: Model, graph: Graph, fitted: Mapping[str, Floats], new: Mapping[str, Floats], changed: set[str]
    ) -> None:
        """`fitted` has the data, with all that the data block made of them."""
        slots, self._data_block, self._given = graph.slots, set(model.data), fitted.keys()
        self._relations, is_written = [*model.data, *model.relations], slots.written_by(graph.statements)
        self._unknown = {name for name, variable in slots.variables.items() if is_written[variable.span].any()}
        self._fitted = {**{n: slots.values[v.span].reshape(v.shape) for n, v in slots.variables.items()}, **fitted}
        text = outline(model)
        self._feeding = {*graph.observed, *text.ancestors(*graph.observed)}
        sizing = [*model.declarations, *(part for r in self._relations for part in _sizing(r))]
        self._sizes = {name.name for part in sizing for name in names_in(part)}
        self._sizes |= text.ancestors(*self._sizes)
        lengths = {self._fitted[name].shape[0] for name in graph.observed if self._fitted[name].ndim}
        self._axes = {n: _row_axis(fitted[n], new.get(n, fitted[n]), lengths) for n in changed if fitted[n].size > 1}
        self._follows = {name: Follows.SIZE if name in self._sizes else Follows.NEW for name in changed}
        self._row_loops: set[Loop] = set()
        while self._spread():
            pass
        self.values: dict[str, Floats] = {}
        self.stand_ins: dict[str, str] = {}
        self.model = self._rewritten(model) if any(map(self._models_rows, model.relations)) else model

    def _spread(self) -> bool:
        """One pass from the replaced data to what is defined from them. Says whether it reached anything new."""
        before = dict(self._axes), dict(self._follows), len(self._row_loops)
        for relation in self._relations:
            name, indices = relation.target.name, relation.target.indices
            picking = [self._row_index(read) for read in (relation.target, *names_in(relation.value))]
            counters = {index.name for index in picking if isinstance(index, Name) and not index.indices}
            for loop in relation.loops:
                if loop.counter in counters or self._of(loop.values, relation) > Follows.NOTHING:
                    self._row_loops.add(loop)
            follows = Follows.NOTHING if relation.is_stochastic else self._of(relation.value, relation)
            self._follows[name] = max(self._follows.get(name, follows), follows)
            axes = [k for k, index in enumerate(indices) if index and self._has_row_counter(index, relation)]
            if any(map(self._spans_rows, _names_outside((*REDUCTIONS, *MEASURES), relation.value))):
                axes += [k for k, index in enumerate(indices) if _is_range(index)] if indices else [0]
            if axes and name in self._fitted and self._fitted[name].size > 1 and follows != Follows.SUMMARY:
                self._axes.setdefault(name, axes[0])
        return before != (self._axes, self._follows, len(self._row_loops))

    def _row_index(self, name: Name) -> Node | None:
        axis = self._axes.get(name.name, len(name.indices))
        return name.indices[axis] if axis < len(name.indices) else None

    def _spans_rows(self, name: Name) -> bool:
        return name.name in self._axes and _is_range(self._row_index(name))

    def _has_row_counter(self, node: Node, relation: Relation) -> bool:
        counters = {loop.counter for loop in relation.loops if loop in self._row_loops}
        return any(name.name in counters and not name.indices for name in names_in(node))

    def _models_rows(self, relation: Relation) -> bool:
        """Where only a total enters the model, as in `y ~ dpois(rate * sum(effort))`, a new total is what is meant."""
        is_random = relation.is_stochastic or relation.target.name in self._unknown
        return is_random and any(n.name in self._axes for n in _names_outside((*REDUCTIONS, *MEASURES), relation.value))

    def _of(self, node: Node, relation: Relation) -> Follows:
        if isinstance(node, Apply) and node.name in MEASURES:
            return Follows.SIZE if any(name.name in self._axes for name in names_in(node)) else Follows.NOTHING
        inner = max((self._of(part, relation) for part in parts_of(node)), default=Follows.NOTHING)
        if not isinstance(node, Name):
            return Follows.SUMMARY if inner == Follows.ROWS and _reduces(node) else inner
        if _is_counter(node, relation):
            return Follows.NEW if self._has_row_counter(node, relation) else Follows.NOTHING
        if node.name in self._unknown and relation not in self._data_block:
            return Follows.UNKNOWNS
        if node.name not in self._axes:
            return max(inner, self._follows.get(node.name, Follows.NOTHING))
        if self._spans_rows(node):
            return max(inner, Follows.ROWS)
        # One row is an origin in t[i] - t[1] and in t0 <- t[1], but is itself in mu[1] <- b * x[1].
        others = (name for name in names_in(relation.value) if name.name == node.name)
        is_alone = not (relation.target.indices or relation.is_stochastic or relation.target.name in self._unknown)
        is_origin = is_alone or any(self._has_row_counter(name, relation) for name in others)
        return max(inner, Follows.SUMMARY if is_origin else Follows.NEW)

    def _rewritten(self, model: Model) -> Model:
        def kept(relation: Relation) -> Relation:
            if relation.target.name in self._sizes and not relation.is_stochastic:
                return relation
            if not isinstance(value := relation.value, Apply) or not relation.is_stochastic:
                return replace(relation, value=self._kept(value, relation))
            return replace(relation, value=replace(value, args=tuple(self._kept(arg, relation) for arg in value.args)))

        data, relations = list(map(kept, model.data)), list(map(kept, model.relations))
        return replace(model, data=data, relations=[*relations, *map(self._declaration, self.stand_ins)])

    def _kept(self, node: Node, relation: Relation) -> Node:
        """The largest expression that is a summary is kept whole, so that in `sum(x[]) / N` both are as fitted."""
        if self._of(node, relation) == Follows.SUMMARY and not _is_range(node):
            return self._as_fitted(node, relation)
        if not isinstance(node, Apply) or _is_range(node) or not node.args:
            return node
        first, feeds = node.args[0], relation.target.name in self._feeding
        if feeds and node.name in CENTRING and self._is_centre_of_unknowns(first, relation):
            return self._as_fitted(node, relation)
        if feeds and node.name in ("rank", "order") and self._of(first, relation) == Follows.ROWS:
            raise cannot_keep(node.name, node.location)
        args = [self._kept(arg, relation) for arg in node.args]
        if node.name in ("-", "/") and len(args) == 2:  # as in t - (N + 1) / 2, or t / N
            left, right = (self._of(arg, relation) for arg in node.args)
            if left in (Follows.ROWS, Follows.NEW) and right == Follows.SIZE:
                args[1] = self._as_fitted(args[1], relation)
        return replace(node, args=tuple(args))

    def _is_centre_of_unknowns(self, node: Node, relation: Relation) -> bool:
        """Of a covariate with gaps, or of effects. The mean state at a time, `mean(z[, t])`, is no centre."""
        spanning = [name for name in names_in(node) if name.name in self._unknown and self._spans_rows(name)]
        has_counter = any(_is_counter(name, relation) for name in names_in(node))
        is_plain = not has_counter or all(name.name in self._given for name in spanning)
        return bool(spanning) and is_plain and not self._has_row_counter(node, relation)

    def _as_fitted(self, node: Node, relation: Relation) -> Node:
        if isinstance(node, Apply):
            return replace(node, args=tuple(self._as_fitted(arg, relation) for arg in node.args))
        if not isinstance(node, Name) or _is_counter(node, relation):
            return node
        name = node.name + AS_FITTED
        if node.name in self._unknown and relation not in self._data_block:
            name += " in each draw"
            self.stand_ins[name] = node.name
        else:
            self.values[name] = self._fitted[node.name]
        return Name(name, tuple(i and self._as_fitted(i, relation) for i in node.indices), node.location)

    def _declaration(self, name: str) -> Relation:
        """An array of unknowns, which prediction gives their values."""
        at = self._relations[0].target.location
        sizes = enumerate(self._fitted[self.stand_ins[name]].shape)
        loops = tuple(Loop(f"index {k}", Apply(":", (Number(1, at), Number(n, at)), at)) for k, n in sizes)
        target = Name(name, tuple(Name(loop.counter, (), at) for loop in loops), at)
        return Relation(target, Apply("dflat", (), at), loops, is_stochastic=True)


def _row_axis(fitted: Floats, new: Floats, lengths: Collection[int]) -> int:
    """The first that changes its length, or else the first that is as long as an outcome."""
    resized = [k for k, (old, now) in enumerate(zip(fitted.shape, new.shape, strict=False)) if old != now]
    return [*resized, *(k for k, size in enumerate(fitted.shape) if size in lengths), 0][0]


def _sizing(relation: Relation) -> Iterator[Node]:
    yield from (loop.values for loop in relation.loops)
    yield from (i for name in (relation.target, *names_in(relation.value)) for i in name.indices if i and _is_range(i))


def _names_outside(functions: Collection[str], node: Node | None) -> Iterator[Name]:
    if isinstance(node, Name):
        yield node
    for part in () if isinstance(node, Apply) and node.name in functions else parts_of(node):
        yield from _names_outside(functions, part)


def _is_counter(name: Name, relation: Relation) -> bool:
    return not name.indices and any(loop.counter == name.name for loop in relation.loops)


def _is_range(index: Node | None) -> bool:
    return index is None or (isinstance(index, Apply) and index.name == ":")


def _reduces(node: Node) -> bool:
    if not isinstance(node, Apply):
        return False
    return node.name in REDUCTIONS or (
        node.name == "%*%" and isinstance(left := node.args[0], Apply) and left.name == "t"
    )
