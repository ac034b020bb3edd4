"""Saying which element has no density, and why."""

import math

import numpy as np

from lacewing.common.arrays import Floats, Mask
from lacewing.common.errors import LacewingError
from lacewing.graph.dependencies import in_order
from lacewing.graph.expressions import Block, Expr, is_constant
from lacewing.graph.folding import call, constant_values, refold_statement, settle_all
from lacewing.graph.functions import density_of
from lacewing.graph.slots import Slots
from lacewing.graph.statements import Definition, Factor, RandomVariable, Statement, only
from lacewing.graph.supports import fixed_bounds
from lacewing.library import multivariate
from lacewing.library.restriction import interval

MOST_SHOWN = 6


def log_densities(factor: Factor) -> Floats:
    """By row, for a factor that is constant."""
    return constant_values(call(density_of(factor.distribution), factor.inputs, factor.count), factor.count)


def _shown(expr: Expr) -> str:
    if isinstance(expr, Block):
        numbers = [f"{x:.4g}" for x in constant_values(expr.body, expr.count)[: MOST_SHOWN + 1]]
        return f"({', '.join(numbers[:MOST_SHOWN])}{', ...' if numbers[MOST_SHOWN:] else ''})"
    return f"{constant_values(expr, 1)[0]:.6g}"


def explain_factor(factor: Factor, slots: Slots) -> LacewingError:
    """For a factor with one row and a constant value."""
    law, label = factor.distribution, slots.label(int(factor.subject[0]))
    name = law.name.replace("_", " ")
    if law is interval:
        lower, upper = fixed_bounds(law, factor.args, 1)
        cause = (
            f"{label} needs a value above {lower[0]:g} and up to {upper[0]:g}, but that value is {_shown(factor.value)}"
        )
        return LacewingError(
            cause, factor.location, "A censored value is given as NA, and a seen one within its limits."
        )
    if law.rank == 0:
        value, (lower, upper) = constant_values(factor.value, 1)[0], fixed_bounds(law, factor.args, 1)
        if value < lower[0] or value > upper[0] or (law.discrete and not float(value).is_integer()):
            kind = "whole numbers" if law.discrete else "values"
            span = f"from {lower[0]:g} up" if upper[0] == math.inf else f"from {lower[0]:g} to {upper[0]:g}"
            cause = f"{label} is {str(value).removesuffix('.0')}, but its {name} distribution gives {kind} {span}"
            return LacewingError(cause, factor.location, "Check the data, and the order of the parameters.")
    if law is multivariate.multinomial and isinstance(factor.value, Block) and is_constant(factor.args[1]):
        total, trials = constant_values(factor.value.body, factor.value.count).sum(), _shown(factor.args[1])
        if f"{total:.6g}" != trials:
            cause = f"the counts from {label} on add up to {total:g}, but their multinomial has {trials} trials"
            return LacewingError(cause, factor.location)
    cause = f"{label} is {_shown(factor.value)}, which has no finite density under {_described(factor)}"
    return LacewingError(cause, factor.location, f"The distribution needs {law.domain}." if law.domain else None)


def explain_parameters(factor: Factor, slots: Slots) -> LacewingError:
    cause = f"{slots.label(int(factor.subject[0]))} has a distribution that does not exist: {_described(factor)}"
    return LacewingError(cause, factor.location, f"It needs {factor.distribution.domain}.")


def _described(factor: Factor) -> str:
    pairs = zip(factor.distribution.parameters, factor.args, strict=True)
    given = [f"{role} {_shown(arg)}" for role, arg in pairs if is_constant(arg)]
    return " with ".join(filter(None, [factor.distribution.name.replace("_", " "), ", ".join(given)]))


def explain_point(statements: list[Statement], slots: Slots, values: Floats, is_set: Mask) -> LacewingError:
    """Why the density is not finite where the unknowns have the given values."""
    slots = slots.copy()
    slots.set(np.flatnonzero(is_set), values[is_set])
    settle_all(only(Definition, statements), slots)
    for group, _ in in_order(statements, slots.count):
        for factor in [*(draw.as_factor(draw.target) for draw in only(RandomVariable, group)), *only(Factor, group)]:
            for part in factor.where(~factor.reading(~slots.known)):
                folded = refold_statement(part, slots)
                for row in np.flatnonzero(~np.isfinite(log_densities(folded)))[:1]:
                    return explain_factor(folded.take(np.array([row])), slots)
    cause = "each term of the log density is finite, but its gradient is not"
    return LacewingError(cause, mend="Look for a root, power or log of 0.")
