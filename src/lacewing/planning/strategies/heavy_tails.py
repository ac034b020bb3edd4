"""A Cauchy-like effect as a normal one with a scale of its own. NUTS would take very long to cross such tails."""

from dataclasses import replace

from lacewing.compiler.intrinsics import sqrt
from lacewing.graph.expressions import Function, Read, is_constant
from lacewing.graph.folding import call, constant_values
from lacewing.graph.slots import Slots
from lacewing.graph.statements import RandomVariable, Statement
from lacewing.library import continuous
from lacewing.planning.planned_graph import (
    PlannedGraph,
)

MOST_DEGREES = 2.0  # up to here the variance is infinite

_HALF = Function("/", lambda degrees: 0.5 * degrees)
_STRETCHED = Function("sd", lambda scale, precision: scale * (1.0 / sqrt(precision)))


def apply(planned: PlannedGraph) -> PlannedGraph:
    unclaimed, core = planned.unclaimed, list[Statement]()
    for draw in planned.core:
        if isinstance(draw, RandomVariable) and _is_heavy_tailed_effect(draw) and unclaimed[draw.slots].all():
            core += _as_scale_mixture(draw, planned.slots)
        else:
            core.append(draw)
    return planned.with_core(core) if len(core) > len(planned.core) else planned


def _is_heavy_tailed_effect(draw: RandomVariable) -> bool:
    if draw.distribution is not continuous.student_t:
        return False
    degrees, _, scale = draw.args
    return is_constant(degrees) and not is_constant(scale) and constant_values(degrees, 1).max() <= MOST_DEGREES


def _as_scale_mixture(draw: RandomVariable, slots: Slots) -> list[Statement]:
    degrees, location, scale = draw.args
    precision, half = Read(slots.allocate(draw.count)), call(_HALF, (degrees,), draw.count)
    sd = call(_STRETCHED, (scale, precision), draw.count)
    return [
        replace(draw, target=precision, distribution=continuous.gamma, args=(half, half)),
        replace(draw, distribution=continuous.normal, args=(location, sd)),
    ]
