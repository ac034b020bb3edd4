"""The deviance as a node of the graph, so that it is recorded like any other."""

from dataclasses import replace

import numpy as np

from lacewing.library.restriction import interval
from lacewing.model.graph.drafting import Draft
from lacewing.model.graph.expressions import Block, Const, Read
from lacewing.model.graph.functions import MULTIPLY, SUM, density_of
from lacewing.model.graph.graph import Graph
from lacewing.model.graph.statements import Factor, only
from lacewing.model.quantities import DEVIANCE


def with_deviance(graph: Graph) -> Graph:
    """As in JAGS, only observed nodes count, and an observed function such as `dinterval` adds nothing."""
    slots, statements = graph.slots.copy(), list(graph.statements)
    slots.variables = dict(slots.variables)
    total = slots.declare(DEVIANCE.name, ())
    observed = [f for f in only(Factor, statements) if not f.is_prior and f.distribution is not interval]
    if not observed:
        slots.set(total.span, 0.0)
        return replace(graph, slots=slots)
    places = [slots.allocate(factor.count) for factor in observed]
    for factor, own in zip(observed, places, strict=True):
        draft = Draft(slots, statements, factor.count, factor.location)
        draft.define(Read(own), draft.call(density_of(factor.distribution), *factor.inputs))
    draft, terms = draft.with_rows(1), np.concatenate(places)
    log_likelihood = draft.call(SUM, Block.packed(slots.read(terms), 1, (len(terms),)))
    draft.define(Read(np.array([total.start], np.int32)), draft.call(MULTIPLY, Const(-2.0), log_likelihood))
    return replace(graph, slots=slots, statements=statements)
