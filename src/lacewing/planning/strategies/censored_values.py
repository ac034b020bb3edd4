"""A censored value that nothing observed depends on: its likelihood is a mass, and it is simulated afterwards."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from lacewing.graph.expressions import Const, reads
from lacewing.graph.statements import Factor, RandomVariable, Statement, only
from lacewing.library.restriction import Confined, censored, confined
from lacewing.planning.planned_graph import (
    SIMULATED,
    Obstacle,
    PlannedGraph,
)


def apply(planned: PlannedGraph) -> PlannedGraph:
    if not (candidates := [draw for draw in only(RandomVariable, planned.core) if _can_integrate(draw)]):
        return planned
    is_leaf = planned.slots.written_by(candidates) & planned.unclaimed
    for read in reads(*(expr for statement in planned.core for expr in statement.inputs)):
        is_leaf[read.slots] = False
    core, leaves = list[Statement](), list[RandomVariable]()
    for statement in planned.core:
        if isinstance(statement, RandomVariable):
            core += statement.where(~(rows := statement.writing(is_leaf)))
            leaves += statement.where(rows)
        else:
            core.append(statement)
    parts = [part for draw in leaves for part in _integrate(draw)]
    planned = planned.with_core([*core, *only(Factor, parts)], only(RandomVariable, parts))
    planned = planned.claim(is_leaf, SIMULATED, "censored: its CDF is the likelihood, then it is drawn")
    return planned.refuse(partial(_obstacles, planned))


def _obstacles(planned: PlannedGraph) -> Iterator[Obstacle]:
    for draw in filter(_can_integrate, only(RandomVariable, planned.core)):
        for reader in planned.readers(draw.slots, planned.core)[:1]:
            yield Obstacle(
                draw.slots,
                SIMULATED,
                "it is known only to lie within bounds, but this statement reads its value",
                reader,
            )


def _can_integrate(draw: RandomVariable) -> bool:
    law = draw.distribution
    if not isinstance(law, Confined) or law.is_normalised:
        return False
    return law.base.draw is not None and law.base.log_cdf is not None


def _integrate(draw: RandomVariable) -> list[Statement]:
    assert isinstance(draw.distribution, Confined)
    base = draw.distribution.base
    mass = replace(draw, distribution=censored(base)).as_factor(Const(0.0), "likelihood")
    return [mass, replace(draw, distribution=confined(base, True))]
