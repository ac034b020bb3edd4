"""The methods that the user asked for with `sampler`."""

from lacewing.common.errors import LacewingError
from lacewing.graph.expressions import Block
from lacewing.graph.statements import RandomVariable, only
from lacewing.planning.planned_graph import (
    GIBBS,
    METROPOLIS,
    SLICE,
    PlannedGraph,
)
from lacewing.planning.strategies.summation import step_discrete

MOST_ENUMERATED = 10_000
GIBBS_REASON = "as asked: exact where its conditional is normal, gamma or beta, else slice"


def apply(planned: PlannedGraph) -> PlannedGraph:
    for draw in only(RandomVariable, planned.core):
        name, method = planned.slots.name(draw.slots[0]), planned.requested(draw)
        is_discrete, is_array = draw.distribution.discrete, isinstance(draw.target, Block)
        is_unfit = is_discrete if method == "nuts" else is_array and method != "auto"
        if is_unfit and name in dict(planned.choice.by_name):
            kind = "is discrete" if is_discrete else "is a constrained array"
            raise LacewingError(f"{method} cannot sample {name}, which {kind}", draw.location)
        if method in ("auto", "nuts") or is_array:
            continue
        marked = planned.slots.marking(draw.slots)
        if method != "gibbs":
            planned = planned.claim(marked, SLICE if method == "slice" else METROPOLIS, "as asked")
        elif is_discrete:
            planned = step_discrete(planned, marked, "Gibbs was asked for", MOST_ENUMERATED)
        else:
            planned = planned.claim(marked, GIBBS, GIBBS_REASON)
    return planned
