"""Integrating out a gamma, beta or Dirichlet unknown that only counts depend on. It is then drawn exactly.

Small shapes give such unknowns tails that no step size suits, so this is for safety as much as for speed.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from lacewing.compiler.intrinsics import log, log1p
from lacewing.compiler.kernels import kernel
from lacewing.library import continuous, discrete, multivariate
from lacewing.library.discrete.trials import times_count
from lacewing.library.restriction import stated_likelihood
from lacewing.library.special import log_rising
from lacewing.model.graph.drafting import Draft
from lacewing.model.graph.expressions import (
    Block,
    Call,
    Column,
    Const,
    Expr,
    Floats,
    Function,
    Ints,
    Mask,
    Read,
    distinct_rows,
    fingerprints,
    is_constant,
    is_uniform,
    reads,
    rows_reading,
    spread,
    take,
)
from lacewing.model.graph.folding import constant_values, known_values
from lacewing.model.graph.functions import ADD, DOT, MULTIPLY, MULTIPLY_INFINITE
from lacewing.model.graph.links import Links
from lacewing.model.graph.slots import Slots
from lacewing.model.graph.statements import Definition, Draw, Factor, Statement, first_slots, only, slots_of

DEEPEST_PRODUCT = 6


@kernel
def _gamma_marginal(events: float, exposure: float, shape: float, rate: float) -> float:
    value = log_rising(shape, events) - shape * log1p(exposure / rate) - times_count(events, log(rate + exposure))
    return value if shape > 0 and rate > 0 else -math.inf


@kernel
def _of_exposure(events: float, exposure: float) -> float:
    return -math.inf if exposure < 0 else times_count(events, log(exposure))


_GAMMA_MARGINAL = Function("gamma", _gamma_marginal)
_OF_EXPOSURE = Function("poisson", _of_exposure, takes_log=True)
_CHILDREN = {
    continuous.gamma: (discrete.poisson,),
    continuous.beta: (discrete.bernoulli, discrete.binomial),
    multivariate.dirichlet: (discrete.categorical, multivariate.multinomial),
}


@dataclass
class _Child:
    """Observed counts whose parameter is a row of the draw, times some multipliers."""

    factor: Factor
    owners: Ints  # by row: that of the draw, or -1 where the parameter is something else
    multipliers: list[Expr]


@dataclass
class Collapse:
    core: list[Statement]
    posterior: list[Statement]  # draws the unknowns, once the rest is known


def may_collapse(draw: Draw) -> bool:
    return draw.distribution in (*_CHILDREN, continuous.exponential, continuous.uniform)


def collapse(draw: Draw, links: Links, slots: Slots, abrupt: Mask) -> Collapse | None:
    """For the rows of the draw that allow it. `abrupt` marks what follows from discrete unknowns."""
    prior = _as_conjugate(draw, slots)
    if prior.distribution not in _CHILDREN:
        return None
    children = list(_children(prior, links, slots, abrupt))
    if not children:
        return None
    others = [s for s in links.statements if not isinstance(s, Definition) and all(s is not c.factor for c in children)]
    others += [part for child in children for part in child.factor.where(child.owners < 0)]
    read = reads(*(expr for s in others for expr in s.inputs), *(m for child in children for m in child.multipliers))
    writers = links.writers_of(slots.marking(*(r.slots for r in read)))
    used = links.slots_of(writers | links.ancestors(writers & links.is_definition, links.is_definition))
    is_free = ~draw.writing(used)
    if not is_free.any():
        return None
    numbers = np.append(np.where(is_free, np.cumsum(is_free) - 1, -1), -1)
    core = [s for s in links.statements if s is not draw and all(s is not c.factor for c in children)]
    core += [*draw.where(~is_free), *(part for c in children for part in c.factor.where(numbers[c.owners] < 0))]
    kept = []
    for child in children:
        if len(rows := np.flatnonzero(numbers[child.owners] >= 0)):
            kept.append(
                _Child(child.factor.take(rows), numbers[child.owners[rows]], [take(m, rows) for m in child.multipliers])
            )
    (prior,) = prior.where(is_free)
    draft = Draft(slots, core, prior.count, draw.location)
    integrate = {continuous.gamma: _gamma, continuous.beta: _beta, multivariate.dirichlet: _dirichlet}
    return Collapse(core, [replace(prior, args=integrate[prior.distribution](prior, kept, draft))])


def _as_conjugate(draw: Draw, slots: Slots) -> Draw:
    if draw.distribution is continuous.exponential:
        return replace(draw, distribution=continuous.gamma, args=(Const(1.0), *draw.args))
    ends = [known_values(arg, draw.count, slots) for arg in draw.args if draw.distribution is continuous.uniform]
    if ends and (ends[0] == 0).all() and (ends[1] == 1).all():
        return replace(draw, distribution=continuous.beta, args=(Const(1.0), Const(1.0)))
    return draw


def _multiplied(expr: Expr, links: Links, depth: int = 0) -> list[Expr]:
    """The terms of a product, followed through definitions."""
    if isinstance(expr, Call) and expr.function in (MULTIPLY, MULTIPLY_INFINITE):
        return [term for arg in expr.args for term in _multiplied(arg, links, depth)]
    if (
        isinstance(expr, Read)
        and len(expr.slots)
        and depth < DEEPEST_PRODUCT
        and (nodes := links.writer[expr.slots]).min() >= 0
    ):
        positions = np.searchsorted(links.offsets, nodes, "right") - 1
        source = links.statements[positions[0]]
        if is_uniform(positions) and isinstance(source, Definition) and isinstance(source.target, Read):
            if isinstance(source.value, Read) or getattr(source.value, "function", None) in (
                MULTIPLY,
                MULTIPLY_INFINITE,
            ):
                return _multiplied(take(source.value, nodes - links.offsets[positions[0]]), links, depth + 1)
    return [expr]


def _children(draw: Draw, links: Links, slots: Slots, abrupt: Mask) -> Iterator[_Child]:
    row_of = np.full(slots.count, -1)
    row_of[first_slots(draw.target)] = np.arange(draw.count)
    for factor in only(Factor, links.statements):
        position = 0 if draw.distribution.rank else len(factor.args) - 1
        fixed = (factor.value, *factor.args[:position], *factor.args[position + 1 :])
        if factor.distribution not in _CHILDREN[draw.distribution] or not all(map(is_constant, fixed)):
            continue
        if isinstance(weights := factor.args[position], Block):
            if isinstance(weights.body, Read):
                yield _Child(factor, _whole_rows(draw, weights, row_of), [])
            continue
        terms = _multiplied(weights, links)
        for k, term in enumerate(terms if draw.distribution is continuous.gamma or len(terms) == 1 else ()):
            if isinstance(term, Read) and (owners := row_of[term.slots]).max() >= 0:
                multipliers = [*terms[:k], *terms[k + 1 :]]
                for multiplier in multipliers:  # their sum would tie all the discrete unknowns together
                    owners = np.where(rows_reading(multiplier, abrupt, factor.count), -1, owners)
                yield _Child(factor, owners, multipliers)
                break


def _whole_rows(draw: Draw, weights: Block, row_of: Ints) -> Ints:
    """For each array of weights, the row of the draw that is exactly that array."""
    assert isinstance(draw.target, Block)
    owners = row_of[first_slots(weights)]
    fits = (owners >= 0) & (draw.target.sizes[owners] == weights.sizes)
    rows, places = spread(np.where(fits, weights.sizes, 0))
    differs = slots_of(weights)[weights.starts[rows] + places] != slots_of(draw.target)[draw.target.starts[owners[rows]] + places]
    fits[rows[differs]] = False
    return np.where(fits, owners, -1)


def _observe(draw: Draw, draft: Draft, law: object, value: Expr, *args: Expr) -> None:
    draft.statements.append(replace(draw, distribution=law, args=args).as_factor(value, is_prior=False))  # type: ignore[arg-type]


def _totals(children: list[_Child], count: int, of: int) -> Floats:
    """Of the factors' values (0) or first arguments (1), by row of the draw."""
    amounts = [
        constant_values(c.factor.inputs[of], c.factor.count) if len(c.factor.inputs) > 2 * of else None
        for c in children
    ]
    return sum((np.bincount(c.owners, a, count) for c, a in zip(children, amounts, strict=True)), np.zeros(count))


def _beta(draw: Draw, children: list[_Child], draft: Draft) -> tuple[Expr, ...]:
    successes, trials = _totals(children, draw.count, 0), _totals(children, draw.count, 1)
    _observe(draw, draft, discrete.beta_binomial, Column(successes), Column(trials), *draw.args)
    return draft.call(ADD, draw.args[0], Column(successes)), draft.call(ADD, draw.args[1], Column(trials - successes))


def _gamma(draw: Draw, children: list[_Child], draft: Draft) -> tuple[Expr, ...]:
    events, exposure = Column(_totals(children, draw.count, 0)), Const(0.0)
    for child in children:
        rows, fixed, varying = draft.with_rows(child.factor.count), Const(1.0), Const(1.0)
        for term in child.multipliers:
            if is_constant(term):
                fixed = rows.call(MULTIPLY, fixed, term)
            else:
                varying = rows.call(MULTIPLY, varying, term)
        value = rows.call(_OF_EXPOSURE, child.factor.value, rows.call(MULTIPLY, fixed, varying))
        draft.statements.append(replace(child.factor, distribution=stated_likelihood, args=(value,)))
        first, inverse = distinct_rows(fingerprints((Column(child.owners * 1.0), varying), rows.count))
        order = np.argsort(child.owners[first], kind="stable")
        weights = Column(np.bincount(inverse, constant_values(fixed, rows.count))[order])
        bodies = weights, draft.with_rows(len(first)).stored(take(varying, first[order]))
        sizes = np.bincount(child.owners[first], minlength=draw.count)
        exposure = draft.call(
            ADD, exposure, draft.call(DOT, *(Block.packed(body, draw.count, (sizes,)) for body in bodies))
        )
    exposure = draft.stored(exposure)
    _observe(draw, draft, stated_likelihood, Const(0.0), draft.call(_GAMMA_MARGINAL, events, exposure, *draw.args))
    return draft.call(ADD, draw.args[0], events), draft.call(ADD, draw.args[1], exposure)


def _dirichlet(draw: Draw, children: list[_Child], draft: Draft) -> tuple[Expr, ...]:
    assert isinstance(draw.args[0], Block)
    alpha = draw.args[0].unshared()
    counts = np.zeros(alpha.count)
    for child in children:
        if isinstance(seen := child.factor.value, Block):
            (rows, places), seen = spread(seen.sizes), seen.unshared()
            np.add.at(counts, alpha.starts[child.owners[rows]] + places, constant_values(seen.body, seen.count))
        else:
            np.add.at(counts, alpha.starts[child.owners] + constant_values(seen, child.factor.count).astype(int) - 1, 1)
    trials = Column(np.add.reduceat(counts, alpha.starts))
    _observe(draw, draft, multivariate.dirichlet_multinomial, replace(alpha, body=Column(counts)), draw.args[0], trials)
    return (replace(alpha, body=draft.with_rows(alpha.count).call(ADD, alpha.body, Column(counts))),)
