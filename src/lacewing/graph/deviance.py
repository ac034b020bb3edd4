"""The deviance as a node of the graph, so that it is recorded like any other."""

from dataclasses import replace

import numpy as np

from lacewing.graph.expression_builder import ExpressionBuilder
from lacewing.graph.expressions import Block, Const, Read
from lacewing.graph.functions import MULTIPLY, SUM, density_of
from lacewing.graph.graph import Graph
from lacewing.graph.likelihood import likelihood
from lacewing.graph.statements import Factor
from lacewing.library.restriction import interval
from lacewing.target.quantities import DEVIANCE


def observations(graph: Graph) -> list[Factor]:
    """As in JAGS, only observed nodes count, and an observed function such as `dinterval` adds nothing."""
    return [factor for factor in likelihood(graph.statements) if factor.distribution is not interval]


def with_deviance(graph: Graph) -> Graph:
    slots, statements = graph.slots.copy(), [s for s in graph.statements if getattr(s, "role", None) != "stated"]
    total = slots.declare(DEVIANCE.name, ())
    observed = observations(graph)
    if not observed:
        slots.set(total.span, 0.0)
        return replace(graph, slots=slots, statements=statements)
    places = [slots.allocate(factor.count) for factor in observed]
    for factor, own in zip(observed, places, strict=True):
        builder = ExpressionBuilder(slots, statements, factor.count, factor.location)
        builder.define(Read(own), builder.call(density_of(factor.distribution), *factor.inputs))
    builder, terms = builder.with_rows(1), np.concatenate(places)
    log_likelihood = builder.call(SUM, Block.packed(slots.read(terms), 1, (len(terms),)))
    builder.define(Read(np.array([total.start], np.int32)), builder.call(MULTIPLY, Const(-2.0), log_likelihood))
    return replace(graph, slots=slots, statements=statements)
