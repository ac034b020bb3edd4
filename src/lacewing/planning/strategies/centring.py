"""NUTS for an effect whose scale is unknown, in a form that warm-up centres as far as the data inform it."""

from dataclasses import replace

import numpy as np

from lacewing.common.arrays import Mask
from lacewing.graph.expressions import rows_reading
from lacewing.graph.statements import RandomVariable, only
from lacewing.library import continuous
from lacewing.planning.planned_graph import (
    NUTS,
    STEPS,
    SUMMED,
    Obstacle,
    PlannedGraph,
)


def apply(planned: PlannedGraph) -> PlannedGraph:
    unclaimed, centred, held = planned.unclaimed, planned.slots.marking(), list[tuple[RandomVariable, Mask]]()
    smooth, abrupt = planned.following(unclaimed), planned.following(planned.by(SUMMED, *STEPS))
    for draw in only(RandomVariable, planned.core):
        if draw.distribution.location_scale or draw.distribution is continuous.lognormal:
            is_effect = rows_reading(draw.args[-1], smooth, draw.count) & unclaimed[draw.slots]
            centred[draw.slots] = is_effect & ~draw.reading(abrupt)
            held.append((draw, is_effect & ~centred[draw.slots]))
    reason = "this statement reads an unknown that is summed out or moves in steps"
    planned = planned.refuse(lambda: (Obstacle(draw.slots[rows], "centred", reason, draw) for draw, rows in held))
    planned = planned.claim(centred, NUTS, "continuous, with an unknown scale: centred as the data suggest")
    return replace(planned, centred=np.flatnonzero(centred))
