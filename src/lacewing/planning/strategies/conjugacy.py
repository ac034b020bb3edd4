"""Integrating out an unknown that only conjugate observations depend on. It is then drawn exactly.

Small shapes give such unknowns tails that no step size suits, so this is for safety as much as for speed.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from lacewing.common.arrays import Ints, Mask
from lacewing.graph.dependencies import Dependencies
from lacewing.graph.expression_builder import ExpressionBuilder
from lacewing.graph.expressions import Block, Call, Const, Expr, Read, is_constant, reads, rows_reading, spread, take
from lacewing.graph.folding import known_values
from lacewing.graph.functions import CHOLESKY
from lacewing.graph.products import multiplied
from lacewing.graph.slots import Slots
from lacewing.graph.statements import Definition, Factor, RandomVariable, Statement, first_slots, only, slots_of
from lacewing.library import continuous, discrete, multivariate
from lacewing.planning import marginals
from lacewing.planning.marginals import Child
from lacewing.planning.planned_graph import (
    CONJUGATE,
    INTEGRATED,
    Obstacle,
    PlannedGraph,
)

_CHILDREN = {
    continuous.gamma: (discrete.poisson,),
    continuous.beta: (discrete.bernoulli, discrete.binomial),
    multivariate.dirichlet: (discrete.categorical, multivariate.multinomial),
    multivariate.wishart_rate: (multivariate.multi_normal_precision,),
}
_ROLES = {
    continuous.gamma: "the rate of observed Poisson counts",
    continuous.beta: "the probability of observed trials",
    multivariate.dirichlet: "the probabilities of observed categories",
    multivariate.wishart_rate: "the precision of observed normal vectors",
}
_MARGINALS = {
    continuous.gamma: marginals.of_gamma,
    continuous.beta: marginals.of_beta,
    multivariate.dirichlet: marginals.of_dirichlet,
    multivariate.wishart_rate: marginals.of_wishart,
}


def apply(planned: PlannedGraph) -> PlannedGraph:
    slots = planned.slots
    for draw in sorted(only(RandomVariable, planned.core), key=lambda draw: -draw.count):
        if not planned.is_auto(draw) or (prior := _as_conjugate(draw, slots)).distribution not in _CHILDREN:
            continue
        before, abrupt = planned, planned.following(planned.discrete)
        children = list(_children(prior, planned.dependencies, slots, abrupt))
        if collapsed := _collapse(draw, prior, children, planned.dependencies, slots):
            core, posterior = collapsed
            planned = planned.with_core(core, [posterior]).claim(slots.marking(posterior.slots), INTEGRATED, CONJUGATE)
            # What lay between it and the data is now only for the record.
            dependencies = planned.dependencies
            is_needed = dependencies.ancestors(~dependencies.is_definition)
            planned = planned.with_core(dependencies.select(is_needed), dependencies.select(~is_needed))
        planned = planned.refuse(partial(_obstacles, prior, children, before, planned))
    return planned


def _obstacles(
    prior: RandomVariable, children: list[Child], before: PlannedGraph, after: PlannedGraph
) -> Iterator[Obstacle]:
    left = prior.slots[after.unclaimed[prior.slots]]
    conjugate = [child.factor for child in children if (child.owners >= 0).any()]
    for reader in before.readers(left, [*_others(children, before.dependencies), *conjugate])[:1]:
        is_child = any(reader.location == child.factor.location for child in children)
        if is_child and reader.reading(before.following(before.discrete)).any():
            reason = "it is conjugate, but this statement ties it to discrete unknowns"
        elif conjugate and not is_child:
            reason = "it is conjugate to some data, but this statement reads it too"
        else:
            reason = f"this statement reads it other than as {_ROLES[prior.distribution]}"
        yield Obstacle(left, INTEGRATED, reason, reader)


def _others(children: list[Child], dependencies: Dependencies) -> list[Statement]:
    """The terms of the density, but for the children's conjugate rows."""
    terms = [s for s in dependencies.statements if not isinstance(s, Definition)]
    others = [s for s in terms if all(s is not child.factor for child in children)]
    return others + [part for child in children for part in child.factor.where(child.owners < 0)]


def _collapse(
    draw: RandomVariable, prior: RandomVariable, children: list[Child], dependencies: Dependencies, slots: Slots
) -> tuple[list[Statement], RandomVariable] | None:
    """For the rows of the draw that allow it: the core without them, and their posterior given the rest."""
    if not children:
        return None
    others = _others(children, dependencies)
    read = reads(*(expr for s in others for expr in s.inputs), *(m for child in children for m in child.others))
    used = dependencies.sources_of(slots.marking(*(r.slots for r in read)))
    is_free = ~draw.writing(used)
    if not is_free.any():
        return None
    numbers = np.append(np.where(is_free, np.cumsum(is_free) - 1, -1), -1)
    core = [s for s in dependencies.statements if s is not draw and all(s is not c.factor for c in children)]
    core += [*draw.where(~is_free), *(part for c in children for part in c.factor.where(numbers[c.owners] < 0))]
    kept = []
    for child in children:
        if len(rows := np.flatnonzero(numbers[child.owners] >= 0)):
            kept.append(
                Child(child.factor.take(rows), numbers[child.owners[rows]], [take(m, rows) for m in child.others])
            )
    (prior,) = prior.where(is_free)
    builder = ExpressionBuilder(slots, core, prior.count, draw.location)
    return core, replace(prior, args=_MARGINALS[prior.distribution](prior, kept, builder))


def _as_conjugate(draw: RandomVariable, slots: Slots) -> RandomVariable:
    if draw.distribution is continuous.exponential:
        return replace(draw, distribution=continuous.gamma, args=(Const(1.0), *draw.args))
    ends = [known_values(arg, draw.count, slots) for arg in draw.args if draw.distribution is continuous.uniform]
    if ends and (ends[0] == 0).all() and (ends[1] == 1).all():
        return replace(draw, distribution=continuous.beta, args=(Const(1.0), Const(1.0)))
    return draw


def _children(draw: RandomVariable, dependencies: Dependencies, slots: Slots, abrupt: Mask) -> Iterator[Child]:
    row_of = np.full(slots.count, -1)
    row_of[first_slots(draw.target)] = np.arange(draw.count)
    for factor in only(Factor, dependencies.statements):
        if factor.distribution is multivariate.multi_normal_precision and draw.distribution.rank == 2:
            others = [factor.value, factor.args[0]]
            owners = _factored_rows(draw, factor.args[1], dependencies, row_of)
            yield Child(factor, _unless_reading(owners, others, abrupt), others)
            continue
        position = 0 if draw.distribution.rank else len(factor.args) - 1
        fixed = (factor.value, *factor.args[:position], *factor.args[position + 1 :])
        if factor.distribution not in _CHILDREN[draw.distribution] or not all(map(is_constant, fixed)):
            continue
        if isinstance(weights := factor.args[position], Block):
            if isinstance(weights.body, Read):
                yield Child(factor, _whole_rows(draw, weights, row_of), [])
            continue
        terms = multiplied(weights, dependencies)
        for k, term in enumerate(terms if draw.distribution is continuous.gamma or len(terms) == 1 else ()):
            if isinstance(term, Read) and (owners := row_of[term.slots]).max() >= 0:
                multipliers = [*terms[:k], *terms[k + 1 :]]
                yield Child(factor, _unless_reading(owners, multipliers, abrupt), multipliers)
                break


def _whole_rows(draw: RandomVariable, weights: Block, row_of: Ints) -> Ints:
    """For each array of weights, the row of the draw that is exactly that array."""
    assert isinstance(draw.target, Block)
    owners = row_of[first_slots(weights)]
    fits = (owners >= 0) & (draw.target.sizes[owners] == weights.sizes)
    rows, places = spread(np.where(fits, weights.sizes, 0))
    differs = (
        slots_of(weights)[weights.starts[rows] + places]
        != slots_of(draw.target)[draw.target.starts[owners[rows]] + places]
    )
    fits[rows[differs]] = False
    return np.where(fits, owners, -1)


def _unless_reading(owners: Ints, exprs: list[Expr], abrupt: Mask) -> Ints:
    """A sum over these rows would tie all their discrete unknowns together."""
    for expr in exprs:
        owners = np.where(rows_reading(expr, abrupt, len(owners)), -1, owners)
    return owners


def _factored_rows(draw: RandomVariable, factors: Expr, dependencies: Dependencies, row_of: Ints) -> Ints:
    """For each Cholesky factor, the row of the draw that it was made from."""
    assert isinstance(factors, Block)
    made_from = np.full(len(dependencies.writer) + 1, -1)
    for definition in only(Definition, dependencies.statements):
        match definition.value:
            case Call(function, (Block(Read()) as matrix,)) if function is CHOLESKY:
                made_from[first_slots(definition.target)] = _whole_rows(draw, matrix, row_of)
    return made_from[first_slots(factors) if isinstance(factors.body, Read) else np.full(len(factors.starts), -1)]
