"""Many effects that are nearly normal given a few hyperparameters: series, maps, splines and random effects.

They are sampled as standard scores under a normal approximation that follows the hyperparameters. If warm-up finds the
approximation poor, the run widens the target, and the strategies that follow this one then take the unknowns.
"""

from collections.abc import Collection
from dataclasses import replace
from functools import cache

import numpy as np

from lacewing.common.arrays import Ints, Mask
from lacewing.compiler.builder import Module
from lacewing.compiler.ir import Memory
from lacewing.graph.frames import Storage
from lacewing.graph.statements import RandomVariable, Statement, only
from lacewing.library.distribution import Distribution
from lacewing.library.matrices.blas import AS_LOOPS
from lacewing.library.restriction import stretched_flat
from lacewing.library.transforms import less_its_mean, sum_to_zero
from lacewing.planning.codegen.coordinates import Layout, free_size, is_plain
from lacewing.planning.codegen.density import Density
from lacewing.planning.latent import MOST_HYPER, SMALLEST_ARRAY, NoBlock
from lacewing.planning.planned_graph import HYPERPARAMETER, LATENT, NUTS, STEPS, SUMMED, Obstacle, PlannedGraph

FEWEST_EFFECTS = 50  # with fewer, NUTS has finished before this has been set up


def apply(planned: PlannedGraph) -> PlannedGraph:
    draws = [draw for draw in only(RandomVariable, planned.core) if planned.unclaimed[draw.slots].any()]
    large = [draw for draw in draws if _is_unbounded(draw) and _array_size(draw, planned) >= SMALLEST_ARRAY]
    if sum(len(draw.slots) for draw in large) < FEWEST_EFFECTS or not all(map(planned.is_auto, draws)):
        return planned
    try:
        return _claimed(planned, draws, planned.slots.written_by(large))
    except NoBlock as error:
        reason = str(error)
        return planned.refuse(lambda: (Obstacle(d.slots, "in a latent Gaussian block", reason, d) for d in large))


def _claimed(planned: PlannedGraph, draws: list[RandomVariable], is_large: Mask) -> PlannedGraph:
    if planned.by(SUMMED, *STEPS).any():
        raise NoBlock("some unknowns are summed out or move in steps")
    if planned.widening > 1:
        raise NoBlock("warm-up found the normal approximation poor")
    bounded = [draw for draw in draws if not _is_unbounded(draw)]
    if sum(draw.count * free_size(draw) for draw in bounded) > MOST_HYPER:
        raise NoBlock(f"more than {MOST_HYPER} unknowns are bounded")
    if is_large[planned.slots.written_by(draws)].all():
        raise NoBlock("there are no hyperparameters")
    from lacewing.planning.latent.finding import find_block

    planned = planned.with_core([_with_spare_mean(statement, is_large) for statement in planned.core])
    trial = planned.claim(planned.slots.written_by(draws), NUTS, "")
    layout, arrays = Layout(trial), np.zeros(planned.slots.count, int)
    named: list[Ints | slice] = [variable.span for variable in planned.slots.variables.values()]
    for number, own in enumerate([draw.slots for draw in draws] + named):
        arrays[own] = number
    subjects = layout.subjects
    is_hyper = planned.slots.written_by(bounded)[subjects]
    block = find_block(*_density(trial, layout), is_hyper, is_large[subjects], arrays[subjects])
    block = replace(block, singles=block.effects[~is_large[subjects[block.effects]]])
    effects = planned.slots.marking(subjects[block.effects])
    planned = planned.claim(effects, LATENT, _reason(block.is_normal, block.is_crossed))
    reason = "the effects follow each of its moves" + (", so they are integrated out" if block.is_normal else "")
    return replace(planned.claim(planned.slots.written_by(draws), HYPERPARAMETER, reason), latent=block)


def for_integral(planned: PlannedGraph, effects: Collection[str]) -> PlannedGraph:
    """With the named unknowns as the block, if they form one. It claims nothing, and leaves the coordinates alone."""
    from lacewing.planning.latent.finding import find_block

    layout, slots = Layout(planned), planned.slots
    is_effect = slots.marking(*(slots.variables[name].slots for name in effects))
    if not all(is_plain(draw) for draw in planned.draws(NUTS, SUMMED) if is_effect[draw.slots].any()) or planned.summed:
        return planned
    try:
        chosen = is_effect[layout.subjects]
        return replace(planned, latent=find_block(*_density(planned, layout), ~chosen, chosen, None))
    except NoBlock:
        return planned


def _reason(is_normal: bool, is_crossed: bool) -> str:
    if is_normal:
        return "normal given the hyperparameters: drawn exactly, by a sparse Cholesky factor"
    shape = "one pass over crossed effects" if is_crossed else "a sparse Cholesky factor"
    return f"nearly normal given the hyperparameters: Hamiltonian steps shaped by {shape}"


def _density(planned: PlannedGraph, layout: Layout) -> tuple[Module, Memory]:
    module = Module(notes={AS_LOOPS: True})
    storage = Storage(module, planned.slots)
    with module.function("density") as builder:
        point = Density(planned, layout).emit_value(builder, storage, None, None)
    storage.finish()
    return module, point.pointer.memory


def _sums_to_zero(draw: RandomVariable) -> bool:
    return draw.distribution.constraint == sum_to_zero.name and draw.distribution.rank == 1


def _is_unbounded(draw: RandomVariable) -> bool:
    return is_plain(draw) or draw.distribution is stretched_flat or _sums_to_zero(draw)


def _array_size(draw: RandomVariable, planned: PlannedGraph) -> int:
    variable = planned.slots.variable_at(int(draw.slots[0]))
    return variable.size if variable else len(draw.slots)


@cache
def _less_its_mean(law: Distribution) -> Distribution:
    return replace(law, constraint=less_its_mean.name)


def _with_spare_mean(statement: Statement, is_large: Mask) -> Statement:
    if isinstance(statement, RandomVariable) and _sums_to_zero(statement) and is_large[statement.slots].all():
        return replace(statement, distribution=_less_its_mean(statement.distribution))
    return statement
