"""A program for new data, in which what summarises the rows, such as `mean(x)`, reads the fitted values."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

from lacewing.languages.stan import syntax
from lacewing.languages.stan.lifting.pieces import Pieces
from lacewing.languages.stan.lifting.slicing import assigned, declared, rewritten, simple_statements
from lacewing.languages.stan.lowering.constants import Constants
from lacewing.languages.stan.lowering.usage import SIZE_FUNCTIONS, functions_called, root_name, usage
from lacewing.target.joint import Outline
from lacewing.target.summaries import AS_FITTED, CENTRING, Follows, cannot_keep

REDUCTIONS = (
    *CENTRING, "variance", "quantile", "sum", "prod", "min", "max", "log_sum_exp", "dot_product", "dot_self", "norm1",
    "norm2", "crossprod", "columns_dot_self", "columns_dot_product",
)  # fmt: skip
MIXING = ("qr_", "svd_", "rank")  # each row of the result follows from all rows
PARTS = ("row", "segment", "head", "tail", "block", "sub_row", "sub_col")


def outline(program: syntax.Program, pieces: Pieces) -> Outline:
    block, parents = [*program.transformed_data, *pieces.block], dict[str, set[str]]()
    for statement, _ in simple_statements(block):
        for name in assigned(statement):
            value = statement.value if isinstance(statement, syntax.Declaration) else statement
            parents.setdefault(name, set()).update(usage(value).read if value else ())
    sources = {name: set(read) for name, read in parents.items()}
    for piece in pieces.all:
        if piece.subject:
            parents.setdefault(piece.subject, set()).update(usage(piece.statement).read - {piece.subject})
    picks = (node for statement in block for node in syntax.walk(statement) if isinstance(node, syntax.Index))
    return Outline(parents, {root_name(node) or "" for node in picks if _picks_by_data(node.indexes[0])}, sources)


class NewData:
    """`program` is the rewritten text, which also reads `values` as data."""

    def __init__(self, program: syntax.Program, constants: Constants, changed: set[str], gaps: Collection[str]) -> None:
        self._constants, self.values = constants, dict[str, Any]()
        self._declared = declared([*program.data, *program.transformed_data])
        nodes = list(syntax.walk(replace(program, functions=[])))
        self._sizes = {name for node in nodes for size in _sizes_in(node) for name in usage(size).read}
        self._counters = {node.variable for node in nodes if isinstance(node, syntax.For)}
        self._follows = {name: self._of_replaced(name) for name in changed & self._declared.keys()}
        for parameter in program.parameters:
            self._follows[parameter.name] = Follows.UNKNOWNS
        self._follows |= dict.fromkeys(gaps, Follows.UNKNOWNS)
        self._rows = {name for name in changed & self._declared.keys() if self._of_replaced(name) == Follows.ROWS}
        self._totals, self._open = set[str](), set[str]()
        self._trace(program, [node for node in nodes if isinstance(node, syntax.Declaration | syntax.Assignment)])
        # Where only a total enters the model, as in y ~ poisson(rate * sum(effort)), a new total is what is meant.
        unreduced = (name for s in (*program.transformed_parameters, *program.model) for name in _unreduced(s))
        self.program = program if self._rows.isdisjoint(unreduced) else self._rewritten(program)

    def _of_replaced(self, name: str) -> Follows:
        is_scalar = self._declared[name].declared.type.is_scalar
        return Follows.ROWS if not is_scalar else Follows.SIZE if name in self._sizes else Follows.NEW

    def _trace(self, program: syntax.Program, statements: list[Any]) -> None:
        before = None
        while before != (before := (dict(self._follows), len(self._rows), len(self._totals))):
            for loop in (s for s in program.transformed_data if isinstance(s, syntax.For | syntax.ForEach)):
                sums = usage(loop).only_added_to & self._declared.keys() if usage(loop).read & self._rows else ()
                self._totals |= {name for name in sums if self._declared[name].declared.kind == "real"}
            for statement in statements:
                follows = self._of(statement.value) if statement.value else Follows.NOTHING
                for name in assigned(statement):
                    self._follows[name] = max(self._follows.get(name, follows), follows)
                sizes = _sizes_in(statement.declared)[:1] if isinstance(statement, syntax.Declaration) else []
                is_whole = follows >= Follows.ROWS and sizes and not self._rows.isdisjoint(_unreduced(statement.value))
                if is_whole or any(self._of(size) > Follows.NOTHING for size in sizes):
                    self._rows.add(statement.name)
                elif isinstance(statement, syntax.Assignment) and follows in (Follows.ROWS, Follows.NEW):
                    self._rows |= {
                        n for n in assigned(statement) if n in self._declared and _sizes_in(self._declared[n].declared)
                    }
            self._follows |= dict.fromkeys(self._totals, Follows.SUMMARY)

    def _of(self, node: syntax.Node) -> Follows:
        if isinstance(node, syntax.Variable):
            own = self._follows.get(node.name, Follows.NOTHING)
            return Follows.ROWS if node.name in self._rows and own != Follows.UNKNOWNS else own
        if isinstance(node, syntax.Call) and node.name in SIZE_FUNCTIONS:
            return Follows.SIZE if root_name(node.arguments[0]) in self._rows else Follows.NOTHING
        inner = max(map(self._of, syntax.children(node)), default=Follows.NOTHING)
        if inner != Follows.ROWS:
            return inner
        if isinstance(node, syntax.Index):
            first = node.indexes[0]
            return inner if isinstance(first, syntax.Slice) and not usage(first).read & self._counters else Follows.NEW
        if isinstance(node, syntax.Call) and node.name in (*REDUCTIONS, *PARTS):
            return Follows.SUMMARY if node.name in REDUCTIONS else Follows.NEW
        return inner

    def _rewritten(self, program: syntax.Program) -> syntax.Program:
        def once(statement: syntax.Statement) -> list[syntax.Statement]:
            """A total that a loop adds up starts at its last fitted value, and stays there."""
            if assigned(statement).isdisjoint(self._totals):
                return [statement]
            if not isinstance(statement, syntax.Declaration):
                return []
            total = syntax.Variable(statement.location, statement.name, type=statement.declared.type)
            return [replace(statement, value=self._stand_in(total))]

        prepared, written = [], rewritten(program.transformed_data, once)
        for k, statement in enumerate(written):
            self._open = {name for later in written[k:] for name in usage(later).written}
            prepared.append(self._kept(statement))
        self._open = set()
        later = {
            block: [self._kept(s, feeds=block != "generated_quantities") for s in getattr(program, block)]
            for block in ("transformed_parameters", "model", "generated_quantities")
        }
        fitted = (self._constants.with_fixed_sizes(self._declared[n.removesuffix(AS_FITTED)]) for n in self.values)
        extra = [
            syntax.Declaration(d.location, d.name + AS_FITTED, replace(d.declared, lower=None, upper=None))
            for d in fitted
        ]
        return replace(program, data=[*program.data, *extra], transformed_data=prepared, **later)  # type: ignore[arg-type]

    def _kept(self, node: Any, feeds: bool = True) -> Any:
        """The largest expression that is a summary is kept whole, so that in `sum(x) / N` both are as fitted."""
        if isinstance(node, syntax.DeclaredType | syntax.Slice):
            return node
        if isinstance(node, syntax.Declaration | syntax.Assignment) and assigned(node) & self._sizes:
            return node
        if isinstance(node, syntax.Expression) and self._of(node) == Follows.SUMMARY:
            return self._as_fitted(node)
        if isinstance(node, syntax.Call) and feeds and not self._rows.isdisjoint(_whole_arrays(node)):
            inside = (inner for function in functions_called([node]) for inner in syntax.walk(function))
            hides = node.function and any(getattr(inner, "name", "") in (*CENTRING, "variance") for inner in inside)
            if hides or node.name.startswith(MIXING) or node.name in CENTRING:
                raise cannot_keep(node.name, node.location)
        skipped = ("target", "indexes", "lower", "upper")
        result = syntax.with_children(node, lambda child: self._kept(child, feeds), skipped)
        if isinstance(node, syntax.Binary) and node.operator in "-/" and self._is_origin(node.right):
            left = self._of(node.left)  # as in t - N / 2.0, or x - x[1]
            if left in (Follows.ROWS, Follows.NEW) or (left < Follows.ROWS and usage(node.left).read & self._counters):
                return replace(result, right=self._as_fitted(node.right))
        return result

    def _is_origin(self, node: syntax.Node) -> bool:
        """Follows from the number of rows, or from rows at fixed places."""
        if isinstance(node, syntax.Index) and self._of(node.base) == Follows.ROWS and node.type.is_scalar:
            return all(self._of(i) <= Follows.SIZE and not usage(i).read & self._counters for i in node.indexes)
        if isinstance(node, syntax.Binary | syntax.Promotion) and self._of(node) == Follows.NEW:
            return all(self._is_origin(part) or not self._of(part) for part in syntax.children(node))
        return self._of(node) == Follows.SIZE

    def _as_fitted(self, node: Any, within: str = "a summary") -> Any:
        if not isinstance(node, syntax.Variable):
            return syntax.with_children(node, lambda child: self._as_fitted(child, getattr(node, "name", within)))
        follows = self._of(node)
        if not follows or (follows == Follows.SUMMARY and node.name not in self._sizes):
            return node
        if node.name not in self._declared or node.name in self._open:
            raise cannot_keep(within, node.location)
        return self._stand_in(node)

    def _stand_in(self, node: syntax.Variable) -> syntax.Variable:
        self.values[node.name + AS_FITTED] = self._constants.values[node.name]
        return replace(node, name=node.name + AS_FITTED)


def _sizes_in(node: syntax.Node) -> list[syntax.Expression]:
    if isinstance(node, syntax.DeclaredType):
        return [*node.array_sizes, *node.sizes]
    return [end for end in (node.lower, node.upper) if end] if isinstance(node, syntax.For | syntax.Slice) else []


def _unreduced(node: syntax.Node) -> Iterator[str]:
    if isinstance(node, syntax.Variable):
        yield node.name
    elif getattr(node, "name", "") not in (*REDUCTIONS, *SIZE_FUNCTIONS) or not isinstance(node, syntax.Call):
        yield from (name for child in syntax.children(node) for name in _unreduced(child))


def _whole_arrays(node: syntax.Node) -> Iterator[str]:
    """The variables that are read along their first axis."""
    if isinstance(node, syntax.Variable):
        yield node.name
    is_part = isinstance(node, syntax.Index) and not isinstance(node.indexes[0], syntax.Slice)
    if not (is_part or (isinstance(node, syntax.Call) and node.name in (*PARTS, *SIZE_FUNCTIONS))):
        yield from (name for child in syntax.children(node) for name in _whole_arrays(child))


def _picks_by_data(index: syntax.Node) -> bool:
    if isinstance(index, syntax.Slice):
        return False
    return any(isinstance(node, syntax.Variable) and not node.type.is_scalar for node in syntax.walk(index))
