"""Factors as terms of the log density, with rows that are alike taken together."""

from dataclasses import replace

import numpy as np

from lacewing.graph.expansion import Part, expand, whole
from lacewing.graph.expressions import Const, is_constant, totals
from lacewing.graph.folding import constant_values
from lacewing.graph.opaque import Opaque
from lacewing.graph.statements import Factor, Statement, Term
from lacewing.library import continuous, discrete, multivariate
from lacewing.planning.codegen.value_parts import by_value
from lacewing.planning.simplifier import repeated_rows

WORTH_EXPANDING = 0.4  # the share of rows with parameters of their own, since each may give two parts


def pooled(factor: Factor) -> list[Statement]:
    law = factor.distribution
    if isinstance(law, Opaque):
        return [factor]
    if law is continuous.normal and not all(map(is_constant, factor.inputs)):
        return [factor]  # it has sufficient statistics, which are found as its code is made
    has_normaliser = law in (discrete.categorical, multivariate.multinomial)
    is_shared = law.discrete and (has_normaliser or repeated_rows(factor.args[-1:], factor, WORTH_EXPANDING))
    constants, parts = (expand(factor) if is_shared else None) or (np.zeros(0), by_value(factor) or [whole(factor)])
    terms = [_merged(part, factor) for part in parts if len(part.rows)]
    return [*terms, _constant(float(constants.sum()), factor)]


def _constant(amount: float, origin: Statement) -> Term:
    return Term(count=1, location=origin.location, value=Const(1.0), weights=np.array([amount]))


def _merged(part: Part, factor: Factor) -> Term:
    term = Term(count=len(part.rows), location=factor.location, value=part.value, weights=part.weights)
    if is_constant(part.value):
        return _constant(float(constant_values(part.value, term.count) @ part.weights), factor)
    if repeats := repeated_rows((term.value,), term):
        return replace(term.take(repeats[0]), weights=totals(repeats[1], part.weights))
    return term
