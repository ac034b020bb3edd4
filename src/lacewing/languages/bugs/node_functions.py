"""OpenBUGS's functions of a node's distribution, such as `cumulative(y, x)`."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import TypeAlias

from lacewing.common.arrays import Ints
from lacewing.common.errors import LacewingError
from lacewing.graph.expression_builder import ExpressionBuilder
from lacewing.graph.expressions import Const, Expr, Read, take
from lacewing.graph.functions import EXP, MULTIPLY, SUBTRACT, density_of
from lacewing.graph.statements import RandomVariable
from lacewing.languages.bugs.functions import BUILTINS, function_of
from lacewing.languages.bugs.lowering import Lowering, Scope
from lacewing.languages.bugs.shapes import conform
from lacewing.languages.bugs.syntax import Apply, Name, Relation
from lacewing.library.distribution import Distribution

# For a node in each pass of a scope: some of those passes, the relation that draws it there, and that relation's scope.
Sources: TypeAlias = Callable[[Name, Scope], Iterator[tuple[Ints, Relation, Scope]]]
LawOf: TypeAlias = Callable[[Relation, Scope], tuple[Distribution, tuple[Expr, ...]]]


def _replicate(builder: ExpressionBuilder, law: Distribution, x: Expr, *args: Expr) -> Expr:
    target = Read(builder.slots.allocate(builder.count))
    builder.statements.append(
        RandomVariable(count=builder.count, location=builder.location, target=target, distribution=law, args=args)
    )
    return target


def _log(prefix: str, builder: ExpressionBuilder, law: Distribution, *args: Expr) -> Expr:
    return builder.call(density_of(law) if prefix == "logdensity." else function_of(law, prefix), *args)


_log_density, _log_cdf, _log_survival = (partial(_log, prefix) for prefix in ("logdensity.", "logcdf.", "logccdf."))

# The number of arguments, what the distribution must have, and the value at x.
_FUNCTIONS: dict[str, tuple[int, str, Callable[..., Expr]]] = {
    "cumulative": (2, "log_cdf", lambda builder, *at: builder.call(EXP, _log_cdf(builder, *at))),
    "R": (2, "log_cdf", lambda builder, *at: builder.call(EXP, _log_survival(builder, *at))),
    "density": (2, "log_density", lambda builder, *at: builder.call(EXP, _log_density(builder, *at))),
    "deviance": (2, "log_density", lambda builder, *at: builder.call(
        MULTIPLY, Const(-2.0), _log_density(builder, *at)
    )),
    "hrf": (2, "log_cdf", lambda builder, *at: builder.call(
        EXP, builder.call(SUBTRACT, _log_density(builder, *at), _log_survival(builder, *at))
    )),
    "replicate.post": (1, "draw", _replicate),
    "post.p.value": (1, "draw", lambda builder, law, x, *args: BUILTINS["<"].make(
        builder, _replicate(builder, law, x, *args), x
    )),
}  # fmt: skip
NODE_FUNCTIONS = tuple(_FUNCTIONS)


class NodeFunctions:
    def __init__(self, lowering: Lowering, sources: Sources, law_of: LawOf) -> None:
        self.lowering, self.sources, self.law_of = lowering, sources, law_of
        self._is_busy = False

    def value(self, call: Apply, scope: Scope) -> Expr:
        (count, needed, make), builder = _FUNCTIONS[call.name], scope.builder
        if len(call.args) != count or not isinstance(node := call.args[0], Name):
            form = f"{call.name}({', '.join(['y', 'x'][:count])})"
            raise LacewingError(f"{call.name} is written as {form}, where y is a node with ~", call.location)
        if self._is_busy:
            cause = f"{call.name} cannot be a parameter of a node whose distribution is asked for in turn"
            raise LacewingError(cause, call.location, "Give it a name with <-.")
        conform(builder, self.lowering.value(node, scope), 0, f"the first argument of {call.name}")
        x = conform(builder, self.lowering.value(call.args[-1], scope), 0, f"the last argument of {call.name}")
        results, self._is_busy = builder.slots.allocate(builder.count), True
        for rows, relation, own in self.sources(node, scope):
            law, args = self.law_of(relation, own)
            if law.rank or getattr(law, needed) is None:
                cause = f"lacewing does not have {call.name} for the distribution of {node.name}"
                raise LacewingError(cause, call.location, "It takes single numbers, and a tail only without T(,).")
            part = replace(builder, count=len(rows))
            part.define(Read(results[rows]), make(part, law, take(x, rows), *args))
        self._is_busy = False
        return builder.slots.read(results)
