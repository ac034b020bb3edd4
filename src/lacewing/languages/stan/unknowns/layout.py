"""All the unknowns of a program, in the order in which their values can be computed."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter

from lacewing.common.errors import LacewingError
from lacewing.languages.stan import syntax
from lacewing.languages.stan.lowering.constants import Constants
from lacewing.languages.stan.lowering.declarations import Part, parts_of
from lacewing.languages.stan.lowering.reading import Gaps
from lacewing.languages.stan.lowering.usage import usage
from lacewing.languages.stan.proportionality import reads_target
from lacewing.languages.stan.types import BASE_RANKS
from lacewing.languages.stan.unknowns import discrete
from lacewing.languages.stan.unknowns.continuous import Continuous, arguments_for, fixed_support
from lacewing.languages.stan.unknowns.discrete import Discrete, Method
from lacewing.languages.stan.unknowns.priors import Prior, find_priors

Support = tuple[float, float]
REAL_LINE = (-math.inf, math.inf)


@dataclass
class Layout:
    continuous: list[Continuous]
    discrete: list[Discrete]

    @property
    def dimension(self) -> int:
        return sum(unknown.size for unknown in self.continuous)

    @property
    def gaps(self) -> list[Gaps]:
        unknowns: list[Continuous | Discrete] = [*self.continuous, *self.discrete]
        return [unknown.gaps for unknown in unknowns if unknown.gaps]

    @property
    def centred(self) -> list[Continuous]:
        return [unknown for unknown in self.continuous if unknown.use_of_prior == "centring"]

    def treated(self, method: Method) -> list[Discrete]:
        return [unknown for unknown in self.discrete if unknown.method == method]

    def label(self, coordinate: int) -> str:
        for unknown in self.continuous:
            if 0 <= coordinate - unknown.start < unknown.size:
                return unknown.label(coordinate - unknown.start)
        coordinate -= self.dimension
        for stepped in self.treated("gibbs"):
            if coordinate < len(stepped.positions):
                break
            coordinate -= len(stepped.positions)
        return stepped.label(coordinate)


def as_declared(
    program: syntax.Program, constants: Constants, gaps: list[Gaps], supports: dict[str, Support]
) -> Layout:
    """The parameters in Stan's order, and then the gaps. `supports` are those of the gaps' distributions."""
    layout = Layout([], [])
    for declaration in program.parameters:
        if declaration.declared.kind == "int":
            layout.discrete.append(discrete.describe(declaration, constants))
            continue
        for part in parts_of(declaration):
            if part.declared.kind == "int":
                raise LacewingError("An int parameter cannot be part of a tuple.", declaration.location)
            layout.continuous.append(Continuous(declaration, part, layout.dimension))
    for missing in gaps:
        declaration, support = missing.declaration, supports.get(missing.declaration.name, REAL_LINE)
        if declaration.declared.kind == "int":
            layout.discrete.append(discrete.describe(declaration, constants, missing, support))
        else:
            part = Part(declaration.name, declaration.declared)
            layout.continuous.append(Continuous(declaration, part, layout.dimension, missing, support))
    integers = {unknown.name for unknown in layout.discrete}
    for unknown in layout.continuous:
        for name in usage(unknown.part.declared).needed & integers:
            cause = f"The bounds of {unknown.part.name} cannot depend on {name}, which is an unknown integer."
            raise LacewingError(cause, unknown.declaration.location)
    layout.continuous = _in_order(layout.continuous)
    return layout


def with_priors(
    layout: Layout, program: syntax.Program, constants: Constants, uncentred: Collection[str] = ()
) -> Layout:
    """Let priors bound the parameters that they confine, and centre those whose scale is itself unknown."""
    if reads_target(program):
        return replace(layout)  # target() holds the log Jacobian, which must then be Stan's
    plain = [u for u in layout.continuous if u.gaps is None and u.size and u.declaration.declared.kind in BASE_RANKS]
    priors = find_priors(program, {unknown.part.name: unknown.shape for unknown in plain}, constants)
    real = {unknown.declaration.name for unknown in layout.continuous}
    integers = {unknown.name for unknown in layout.discrete}
    unknowns, effects = list(layout.continuous), 0
    for position, unknown in enumerate(layout.continuous):
        prior = priors.get(unknown.part.name)
        use = None if prior is None else _use_of(prior, unknown.part.declared, real)
        if prior is None or use is None or (use == "centring" and prior.name in uncentred):
            continue
        if not integers.isdisjoint(prior.prelude(arguments_for(prior, use))[1]):
            continue
        unknowns[position] = replace(unknown, prior=prior, use_of_prior=use, first_effect=effects)  # type: ignore[arg-type]
        try:
            _in_order(unknowns)
        except CycleError:
            unknowns[position] = unknown
        else:
            effects += unknown.size * (use == "centring")
    return Layout(_in_order(unknowns), layout.discrete)


def _use_of(prior: Prior, declared: syntax.DeclaredType, real_unknowns: set[str]) -> str | None:
    if declared.offset is not None or declared.multiplier is not None:
        return None
    if prior.distribution.location_scale:
        is_free = declared.lower is None and declared.upper is None and len(prior.call.arguments) > 2
        return (
            "centring"
            if is_free and not real_unknowns.isdisjoint(prior.prelude(prior.call.arguments[-1:])[1])
            else None
        )
    lower, upper = map(math.isfinite, fixed_support(prior.distribution))
    lower, upper = lower or bool(arguments_for(prior, "bounds")), upper or prior.family == "uniform"
    return "bounds" if (lower and declared.lower is None) or (upper and declared.upper is None) else None


def _in_order(unknowns: list[Continuous]) -> list[Continuous]:
    needs: dict[str, list[str]] = {unknown.declaration.name: [] for unknown in unknowns}
    for unknown in unknowns:
        names = usage(unknown.part.declared).needed | (
            unknown.prior.prelude(unknown.prior_arguments)[1] if unknown.prior else set()
        )
        needs[unknown.declaration.name] += sorted(names & needs.keys())
    ranks = {name: rank for rank, name in enumerate(TopologicalSorter(needs).static_order())}
    return sorted(unknowns, key=lambda unknown: ranks[unknown.declaration.name])
