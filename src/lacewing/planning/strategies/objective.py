"""The density that the optimiser climbs: no Jacobian, and flat priors for some names."""

from collections.abc import Collection
from dataclasses import replace

from lacewing.common.errors import LacewingError
from lacewing.graph.likelihood import likelihood, with_role
from lacewing.graph.statements import Factor, RandomVariable, Statement
from lacewing.library.restriction import interval
from lacewing.planning.planned_graph import (
    NUTS,
    STEPS,
    PlannedGraph,
)


def apply(planned: PlannedGraph, flattened: Collection[str]) -> PlannedGraph:
    slots, is_coordinate = planned.slots, planned.by(NUTS)
    for draw in planned.draws(*STEPS):
        cause = f"{slots.name(draw.slots[0])} is discrete and cannot be summed out, so it cannot be optimised"
        raise LacewingError(cause, draw.location, "Sample the posterior instead.")

    is_hidden = bool(flattened and with_role("unclassified", planned.core) and likelihood(planned.core))
    unused = ("jacobian", "likelihood", "unclassified") if is_hidden else ("jacobian", "stated")
    is_discrete = planned.following(planned.discrete)

    def is_dropped(factor: Statement) -> bool:
        if not isinstance(factor, Factor) or not factor.is_prior or factor.distribution is interval:
            return isinstance(factor, Factor) and factor.role in unused
        name = slots.name(factor.subject[0])
        return name in flattened if name else bool(flattened) and not factor.reading(is_discrete).any()

    def with_prior(statement: Statement) -> list[Statement]:
        if not isinstance(statement, RandomVariable):
            return [statement]
        return [
            statement,
            *(part.as_factor(part.target) for part in statement.where(statement.writing(is_coordinate))),
        ]

    core = [part for statement in planned.core for part in with_prior(statement) if not is_dropped(part)]
    return replace(planned, core=core, scores_coordinates=False)
