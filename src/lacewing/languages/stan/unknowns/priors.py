"""Finding the statement that gives a whole parameter its distribution."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from lacewing.compiler.arrays import Computed, Shape, View
from lacewing.compiler.ir import Scalar
from lacewing.languages.stan import syntax
from lacewing.languages.stan.builtins.distributions import family_of
from lacewing.languages.stan.lowering.constants import Constants
from lacewing.languages.stan.lowering.frame import Frame
from lacewing.languages.stan.lowering.loops import is_repeatable, leaves_early, spans
from lacewing.languages.stan.lowering.usage import functions_called, plain_name, usage
from lacewing.languages.stan.lowering.values import Value, element_of
from lacewing.library.distribution import Distribution

_EFFECTS = (syntax.Tilde, syntax.Increment, syntax.Print)
_FLATTENING = ("to_vector", "to_row_vector", "to_array_1d")


@dataclass
class Prior:
    name: str
    call: syntax.Call
    loops: list[syntax.For]  # over the leading axes
    earlier: list[syntax.Statement]  # all that runs before it

    @property
    def family(self) -> str:
        return self.call.name.rpartition("_")[0]

    @property
    def distribution(self) -> Distribution:
        family = family_of(self.call.name)
        assert family is not None
        return family.distribution

    def prelude(self, arguments: Sequence[syntax.Expression]) -> tuple[list[syntax.Statement], set[str]]:
        """The earlier statements that some arguments need, and the data and parameters that those need in turn."""
        needed = {name for argument in arguments for name in usage(argument).needed}
        needed -= {loop.variable for loop in self.loops}
        statements: list[syntax.Statement] = []
        for statement in reversed(self.earlier):
            used = usage(statement)
            is_declared = isinstance(statement, syntax.Declaration) and statement.name in needed
            if is_declared or not needed.isdisjoint(used.written - used.declared):
                statements.insert(0, statement)
                needed |= used.needed
        return statements, needed - {s.name for s in statements if isinstance(s, syntax.Declaration)}

    def values(self, frame: Frame, shape: Shape, arguments: Sequence[syntax.Expression]) -> list[Value]:
        """Each argument, as a scalar or as a view of the parameter's shape."""
        scratch = Frame(replace(frame.context, scores=False, running=None, prints=False), frame.flow.bindings)
        scratch.run_block(self.prelude(arguments)[0])
        bindings, site, depth = scratch.flow.bindings, frame.call_site(self.call), len(self.loops)

        def at(argument: syntax.Expression, index: Sequence[Scalar]) -> Value:
            value = scratch.nested(
                bindings | {loop.variable: i + 1 for loop, i in zip(self.loops, index, strict=False)}
            ).value(argument)
            if isinstance(value, View):
                site.require_same_shape(shape[depth:], value.shape)
            return value

        def spread(argument: syntax.Expression) -> Value:
            if not self.loops:
                return at(argument, ())
            return Computed(shape, lambda *index: element_of(at(argument, index), index[depth:]))

        return [spread(argument) for argument in arguments]


def find_priors(program: syntax.Program, shapes: dict[str, tuple[int, ...]], constants: Constants) -> dict[str, Prior]:
    """For each parameter, the first univariate density that always runs, covers it, and does not depend on it."""
    found: dict[str, Prior] = {}
    for position, statement in enumerate(program.model):
        for call, loops in _densities(statement, []):
            name, axes = _covered(call.arguments[0], loops)
            if name not in shapes or name in found or not _fits(call, len(shapes[name]) - len(axes)):
                continue
            prior = Prior(name, call, axes, [*program.transformed_parameters, *program.model[:position]])
            if _can_run_early(prior, statement) and _spans(axes, shapes[name], constants):
                found[name] = prior
    return found


def _densities(node: syntax.Node, loops: list[syntax.For]) -> Iterator[tuple[syntax.Call, list[syntax.For]]]:
    match node:
        case syntax.Tilde(density=inner, truncation=None) | syntax.Increment(value=inner):
            yield from _densities(inner, loops)
        case syntax.Binary(operator="+" | "-", left=left, right=right):
            yield from _densities(left, loops)
            yield from _densities(right, loops) if node.operator == "+" else ()
        case syntax.Call(name=name, function=None) if family_of(name) and "_glm_" not in name:
            yield node, loops
        case syntax.For(body=body) if not leaves_early(body):
            for statement in body:
                yield from _densities(statement, [*loops, node])


def _covered(outcome: syntax.Expression, loops: list[syntax.For]) -> tuple[str | None, list[syntax.For]]:
    """The variable that an outcome names, and the loops in the order of its axes."""
    if isinstance(outcome, syntax.Call) and outcome.name in _FLATTENING and not loops:
        outcome = outcome.arguments[0]
    if not isinstance(outcome, syntax.Index):
        return (None if loops else plain_name(outcome)), []
    by_name = {loop.variable: loop for loop in loops}
    names = [plain_name(index) or "" for index in outcome.indexes]
    if sorted(names) != sorted(by_name):
        return None, []
    return plain_name(outcome.base), [by_name[name] for name in names]


def _fits(call: syntax.Call, free_axes: int) -> bool:
    family = family_of(call.name)
    if family is None or family.distribution.rank or family.distribution.discrete:
        return False
    return free_axes == 1 or all(argument.type.is_scalar for argument in call.arguments[1:])


def _can_run_early(prior: Prior, statement: syntax.Statement) -> bool:
    arguments = prior.call.arguments[1:]
    prelude, inputs = prior.prelude(arguments)
    own = usage(statement).written | usage(statement).declared - {loop.variable for loop in prior.loops}
    if prior.name in inputs or any(not own.isdisjoint(usage(argument).needed) for argument in arguments):
        return False
    everything = (node for root in (*prelude, *functions_called(prelude)) for node in syntax.walk(root))
    return all(map(is_repeatable, arguments)) and not any(
        isinstance(node, _EFFECTS) or getattr(node, "name", "") == "target" for node in everything
    )


def _spans(loops: list[syntax.For], shape: tuple[int, ...], constants: Constants) -> bool:
    ends = [end for loop in loops for end in (loop.lower, loop.upper)]
    if any(not usage(end).needed <= constants.values.keys() for end in ends):
        return False
    return not loops or bool(constants.compute(ends, lambda frame: int(spans(frame, loops, shape[: len(loops)]))))
