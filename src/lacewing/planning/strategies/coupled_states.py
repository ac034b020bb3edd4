"""States that depend on their own past and on their neighbours', as in a spreading species, move in whole series."""

from dataclasses import replace

import numpy as np

from lacewing.graph.statements import RandomVariable, only
from lacewing.graph.supports import fixed_bounds
from lacewing.planning.planned_graph import BLOCKS, ENUMERATION, Obstacle, PlannedGraph
from lacewing.planning.state_chains import NoChains, find_chains

FEWEST_STATES, MOST_VALUES = 12, 4
REASON = "coupled too widely to sum: each series is drawn exactly, given the others"


def apply(planned: PlannedGraph) -> PlannedGraph:
    """It takes over from enumeration, unless that was asked for."""
    marked = planned.by(ENUMERATION) & planned.unknowns(planned.is_auto)
    if marked.sum() < FEWEST_STATES:
        return planned
    draws = [part for draw in only(RandomVariable, planned.core) for part in draw.where(draw.writing(marked))]
    lower, upper = np.concatenate([fixed_bounds(draw.distribution, draw.args, draw.count) for draw in draws], axis=1)
    states, size = np.flatnonzero(marked), int(upper[0] - lower[0] + 1)
    try:
        if np.ptp(lower) or np.ptp(upper) or size > MOST_VALUES:
            raise NoChains(f"they do not all have the same values, or have more than {MOST_VALUES}")
        chains = find_chains(planned.core, planned.slots, states, int(lower[0]), size)
    except NoChains as error:
        reason = str(error)
        return planned.refuse(lambda: (Obstacle(draw.slots, "moved in blocks", reason, draw) for draw in draws))
    claims = [(method, reason, slots[~marked[slots]]) for method, reason, slots in planned.claims]
    planned = replace(planned, claims=[claim for claim in claims if len(claim[2])], state_chains=chains)
    return planned.claim(planned.slots.marking(states), BLOCKS, REASON)
