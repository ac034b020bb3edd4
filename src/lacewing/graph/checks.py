"""What can be found wrong with a graph before sampling."""

import math
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from lacewing.common.errors import LacewingError
from lacewing.graph.dependencies import Dependencies, in_order
from lacewing.graph.expansion import expand
from lacewing.graph.explanation import explain_factor, explain_parameters, log_densities
from lacewing.graph.expressions import Block, Call, Const, Expr, is_constant, reads, rebuilt, row_slots, take, with_body
from lacewing.graph.folding import call, constant_values, known_values, refold_statement, settle_all
from lacewing.graph.functions import CHOOSE, validity_of
from lacewing.graph.graph import Graph
from lacewing.graph.opaque import Opaque
from lacewing.graph.ranges import check_computed_indices
from lacewing.graph.statements import Definition, Factor, RandomVariable, Statement, only
from lacewing.graph.supports import fixed_bounds
from lacewing.library import continuous, multivariate
from lacewing.library.restriction import Confined, confined, interval


def check(graph: Graph, given: Collection[str]) -> None:
    """Also work out all that is fixed, and drop what missing data leave undefined. `given` names the data."""
    definitions = settle_all(only(Definition, graph.statements), graph.slots)
    others = [statement for statement in graph.statements if not isinstance(statement, Definition)]
    graph.statements = [refold_statement(statement, graph.slots) for statement in (*definitions, *others)]
    _check_gaps(graph, given)
    _check_cycles(graph)
    for factor in only(Factor, graph.statements):
        if not isinstance(factor.distribution, Opaque):
            _check_observations(graph, factor)
    for statement in graph.statements:
        if isinstance(statement, RandomVariable | Factor):
            _check_parameters(graph, statement)
    check_computed_indices(graph)


def _without_options(expr: Expr) -> Expr:
    """An array may have gaps where a computed index never goes."""
    if isinstance(expr, Call) and expr.function is CHOOSE and isinstance(options := expr.args[0], Block):
        return Call(CHOOSE, (with_body(options, Const(0.0)), *map(_without_options, expr.args[1:])))
    return rebuilt(expr, _without_options)


def _check_gaps(graph: Graph, given: Collection[str]) -> None:
    slots = graph.slots
    is_void = ~slots.known & ~slots.written_by(graph.statements)
    firm = [statement.map(_without_options) for statement in graph.statements]
    if not any(is_void[read.slots].any() for statement in firm for read in reads(*statement.inputs)):
        return
    dependencies, is_given = Dependencies(firm, slots.count), np.zeros(slots.count, bool)
    for name in slots.variables.keys() & given:
        is_given[slots.variables[name].span] = True

    def culprit(nodes: np.ndarray, among: np.ndarray) -> tuple[int, Statement]:
        statement, row = dependencies.locate(int(np.argmax(nodes)))
        read = [s for expr in statement.inputs for _, s in row_slots(take(expr, np.array([row])))]
        return int(next(slot for slot in np.concatenate(read) if among[slot])), statement

    if (undefined := dependencies.nodes(lambda s: s.reading(is_void & ~is_given))).any():
        slot, statement = culprit(undefined, is_void & ~is_given)
        mend = "Check the ranges of the loops that define it, and of those that use it."
        raise LacewingError(f"{slots.label(slot)} is used here, but is never defined", statement.location, mend)
    reading = dependencies.nodes(lambda s: s.reading(is_void))
    if (needed := reading & dependencies.ancestors(dependencies.nodes(lambda s: isinstance(s, Factor)))).any():
        slot, statement = culprit(needed, is_void)
        mend = f"Give {slots.name(slot)} a distribution, so that it is imputed, or leave that row out."
        raise LacewingError(f"{slots.label(slot)} is missing (NA), and has no distribution", statement.location, mend)
    lost = dependencies.descendants(reading)
    names = dict.fromkeys(slots.name(part.slots[0]) for part in dependencies.select(lost))
    missing = slots.label(culprit(reading, is_void)[0])
    graph.notices.append(
        f"Some of {', '.join(filter(None, names))} is left undefined, since it needs missing data such as {missing}."
    )
    graph.statements = Dependencies(graph.statements, slots.count).select(~lost)


def _check_cycles(graph: Graph) -> None:
    statements: list[Statement] = []
    for group, is_recursive in in_order(graph.statements, graph.slots.count):
        dependencies = Dependencies(group, graph.slots.count) if is_recursive else None
        if dependencies is not None and (on_cycle := dependencies.cycles() >= 0).any():
            group = dependencies.select(~on_cycle) + [
                s for part in dependencies.select(on_cycle) for s in _as_constraint(part)
            ]
            _refuse_cycle(Dependencies(group, graph.slots.count), graph)
        statements += group
    graph.statements = statements


def _as_constraint(draw: Statement) -> list[Statement]:
    """Bounds that refer to one another only put the unknowns in order."""
    if not isinstance(draw, RandomVariable):
        return [draw]
    law = draw.distribution
    if law is continuous.uniform:
        inner = confined(continuous.flat, False)
    elif isinstance(law, Confined) and (not law.is_normalised or law.base.draw is None):
        inner = law
    else:
        return [draw]
    ends = draw.args[:2]
    fixed = [end if is_constant(end) else Const(far) for end, far in zip(ends, (-math.inf, math.inf), strict=True)]
    order = replace(draw, distribution=confined(continuous.flat, False) if law.discrete else interval, args=ends)
    return [replace(draw, distribution=inner, args=(*fixed, *draw.args[2:])), order.as_factor(draw.target)]


def _refuse_cycle(dependencies: Dependencies, graph: Graph) -> None:
    cycles = dependencies.cycles()
    if cycles.max() >= 0:
        members = np.flatnonzero(dependencies.slots_of(cycles == cycles.max()))
        labels = [graph.slots.label(slot) for slot in members[:100] if graph.slots.name(slot)]
        cause = f"{labels[0]} depends on itself" + (f", through {', '.join(labels[1:6])}" if labels[1:] else "")
        location = dependencies.locate(int(dependencies.writer[members[0]]))[0].location
        raise LacewingError(cause, location, "A model must have no directed cycle. Give the new value a new name.")


def _check_observations(graph: Graph, factor: Factor) -> None:
    law, is_bad = factor.distribution, np.zeros(factor.count, bool)
    is_open = factor.reading(~graph.slots.known)
    for part in factor.where(~is_open):
        is_bad[~is_open] = ~(log_densities(refold_statement(part, graph.slots)) > -math.inf)
    if law.rank == 0:
        values = known_values(factor.value, factor.count, graph.slots)
        lower, upper = fixed_bounds(law, factor.args, factor.count)
        is_bad |= (values < lower) | (values > upper) | (law.discrete & (values > np.floor(values)))
        is_bad |= np.isinf(values) & (law is not interval)
    elif law is multivariate.multinomial and (expansion := expand(factor)):
        is_bad |= expansion[0] == -math.inf
    for row in np.flatnonzero(is_bad)[:1]:
        raise explain_factor(refold_statement(factor.take(np.array([row])), graph.slots), graph.slots)


def _check_parameters(graph: Graph, statement: RandomVariable | Factor) -> None:
    """Those that are data. An unknown that is only simulated would otherwise meet no test."""
    factor = statement.as_factor(Const(0.0)) if isinstance(statement, RandomVariable) else statement
    if isinstance(factor.distribution, Confined):
        factor = replace(factor, distribution=factor.distribution.base, args=factor.args[2:])
    if factor.distribution.is_valid and all(map(is_constant, factor.args)):
        is_valid = constant_values(call(validity_of(factor.distribution), factor.args, factor.count), factor.count)
        for row in np.flatnonzero(is_valid == 0)[:1]:
            raise explain_parameters(factor.take(np.array([row])), graph.slots)
