"""A smooth stand-in for a model with linked counts, in which NUTS moves each count as a normal score."""

from dataclasses import dataclass, replace

import numpy as np

from lacewing.common.arrays import Ints, Mask
from lacewing.compiler.intrinsics import maximum
from lacewing.graph.expression_builder import ExpressionBuilder
from lacewing.graph.expressions import Block, Column, Const, Expr, Function, Read, is_constant, renamed, rows_reading
from lacewing.graph.folding import call, constant_values
from lacewing.graph.functions import MULTIPLY, SUBTRACT
from lacewing.graph.statements import Factor, RandomVariable, Statement, only
from lacewing.library import discrete, smooth_counts
from lacewing.library.restriction import Confined
from lacewing.planning.planned_graph import LINKED, NUTS, PlannedGraph

_UNSEEN_RATE = Function("*", lambda rate, p: rate * (1.0 - p))
_UNSEEN_CHANCE = Function("/", lambda chance, p: chance * (1.0 - p) / maximum(1.0 - chance * p, 1e-300))


def as_smooth(draw: RandomVariable) -> RandomVariable | None:
    """The draw under a smooth law, if it has one. Bounds are dropped, since the exact density keeps them."""
    law, args = draw.distribution, draw.args
    if isinstance(law, Confined):
        law, args = law.base, args[2:]
    if law in (discrete.poisson, discrete.binomial):
        smooth = smooth_counts.poisson if law is discrete.poisson else smooth_counts.binomial
        return replace(draw, distribution=smooth, args=(Const(0.0), *args))
    ends = args if law is discrete.discrete_uniform else _even_range(args[0]) if law is discrete.categorical else None
    if ends and all(map(is_constant, ends)):
        return replace(draw, distribution=smooth_counts.uniform, args=(ends[0], call(SUBTRACT, ends[::-1], draw.count)))
    return None


def _even_range(weights: Expr) -> tuple[Expr, Expr] | None:
    """The first and last category, where those between have equal weights and the rest have none."""
    assert isinstance(weights, Block)
    if not is_constant(weights):
        return None
    block = weights.unshared()
    values, (owners, places) = constant_values(block.body, block.count), block.members()
    places = places - block.starts[owners] + 1
    first = np.minimum.reduceat(np.where(values > 0, places, np.inf), block.starts)
    last = np.maximum.reduceat(np.where(values > 0, places, 0.0), block.starts)
    even = np.maximum.reduceat(values, block.starts)[owners] * ((places >= first[owners]) & (places <= last[owners]))
    return (Column(first), Column(last)) if np.allclose(values, even, atol=0) else None


@dataclass
class Smoothing:
    planned: PlannedGraph  # the stand-in, whose smooth values have slots of their own
    draws: list[RandomVariable]  # of the model's own counts, under their smooth laws
    counts: Ints  # for each slot of the stand-in, that of the model


def smoothed(planned: PlannedGraph) -> Smoothing:
    slots, is_linked = planned.slots, planned.by(LINKED)
    unlinked = [
        part
        for s in planned.core
        for part in (s.where(~s.writing(is_linked)) if isinstance(s, RandomVariable) else [s])
    ]
    draws = [smooth for draw in planned.draws(LINKED) if (smooth := as_smooth(draw))]
    draws, others = _given_sightings(draws, unlinked, planned)
    counts = np.flatnonzero(is_linked)
    values = slots.allocate(len(counts))
    names, originals = np.arange(slots.count, dtype=np.int32), np.arange(slots.count, dtype=np.int32)
    names[counts], originals[values] = values, counts
    core = [
        s.map(lambda expr: renamed(expr, names))
        for s in (*others, *(replace(draw, target=Read(names[draw.slots])) for draw in draws))
    ]
    claims = [*(claim for claim in planned.claims if claim[0] != LINKED), (NUTS, "", values)]
    stand_in = replace(planned, core=core, claims=claims, centred=np.append(planned.centred, values), memo=[])
    is_smooth = stand_in.following(slots.marking(values))
    core = [part for statement in core for part in _softened(statement, is_smooth)]
    return Smoothing(replace(stand_in, core=core, statements=core), draws, originals)


def _softened(statement: Statement, is_smooth: Mask) -> list[Statement]:
    if not (isinstance(statement, Factor | RandomVariable) and statement.distribution in smooth_counts.SOFTENED):
        return [statement]
    rows = np.zeros(statement.count, bool)
    for whole_number in statement.inputs[:-1]:
        rows |= rows_reading(whole_number, is_smooth, statement.count)
    soft = smooth_counts.SOFTENED[statement.distribution]
    return [*statement.where(~rows), *(replace(part, distribution=soft) for part in statement.where(rows))]


def _given_sightings(
    draws: list[RandomVariable], others: list[Statement], planned: PlannedGraph
) -> tuple[list[RandomVariable], list[Statement]]:
    """A count with a binomial observation, as that observation and then the number that it missed.

    Both are again Poisson or binomial. The count then follows the data and the chance of detection of itself.
    """
    slots, abrupt = planned.slots, planned.following(planned.discrete)
    is_open = slots.marking(*(draw.slots for draw in draws if draw.distribution is not smooth_counts.uniform))
    sightings = [
        f
        for f in only(Factor, others)
        if f.distribution is discrete.binomial and is_constant(f.value) and isinstance(f.args[0], Read)
    ]
    none = slots.allocate(1)
    slots.set(none, 0.0)
    seen, chances, subjects = np.zeros(len(is_open)), np.full(len(is_open), none[0]), np.zeros(len(is_open), int)
    result = [statement for statement in others if statement not in sightings]
    for factor in sightings:
        (total, p), values = factor.args, constant_values(factor.value, factor.count)
        assert isinstance(total, Read)
        rows = np.flatnonzero(is_open[total.slots] & ~rows_reading(p, abrupt, factor.count))
        rows = rows[np.argsort(-values[rows], kind="stable")]
        rows = rows[np.unique(total.slots[rows], return_index=True)[1]]
        result += factor.where(~np.isin(np.arange(factor.count), rows))
        if len(rows):
            own = total.slots[rows]
            is_open[own], seen[own], subjects[own] = False, values[rows], factor.subject[rows]
            chances[own] = slots.allocate(len(rows))
            ExpressionBuilder(slots, result, len(rows), factor.location).define(
                Read(chances[own]), factor.take(rows).args[1]
            )
    given = []
    for draw in draws:
        is_seen = chances[draw.slots] != none[0]
        if not is_seen.any():
            given.append(draw)
            continue
        (_, *trials, rate), value, p = draw.args, Column(seen[draw.slots]), slots.read(chances[draw.slots])
        result += Factor(
            count=draw.count, location=draw.location, value=value, subject=subjects[draw.slots],
            distribution=discrete.binomial if trials else discrete.poisson,
            args=(*trials, call(MULTIPLY, (rate, p), draw.count)),
        ).where(is_seen)  # fmt: skip
        left = [call(SUBTRACT, (n, value), draw.count) for n in trials]
        unseen = call(_UNSEEN_CHANCE if trials else _UNSEEN_RATE, (rate, p), draw.count)
        given.append(replace(draw, args=(value, *left, unseen)))
    return given, result
