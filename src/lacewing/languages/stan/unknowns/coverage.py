"""Checking that the model gives each missing element a distribution, without which it would have no posterior."""

from collections import defaultdict

import numpy as np

from lacewing.compiler.arrays import Array, View
from lacewing.compiler.builder import Module
from lacewing.compiler.ir import Memory, Node, is_op
from lacewing.languages.stan.lowering.context import Context
from lacewing.languages.stan.lowering.reading import Gaps
from lacewing.languages.stan.lowering.values import Value, nest
from lacewing.languages.stan.unknowns.continuous import Coordinates, fixed_support
from lacewing.languages.stan.unknowns.layout import REAL_LINE, Support
from lacewing.languages.stan.unknowns.posterior import Posterior
from lacewing.library.distribution import Distribution
from lacewing.model.rows import Rows


def supports_of_gaps(posterior: Posterior, gaps: list[Gaps]) -> dict[str, Support]:
    """Build the model once, only to see which elements are outcomes. Gives the range that their distributions allow."""
    by_memory: dict[Memory, Gaps] = {}
    covered = {missing.declaration.name: ~np.isnan(missing.values).reshape(-1) for missing in gaps}
    supports: dict[str, set[Support]] = defaultdict(set)

    def note(outcome: Value, distribution: Distribution | None) -> None:
        if isinstance(outcome, View):
            nest(outcome.shape, lambda *index: note(outcome.element(index), distribution))
            return
        while is_op(outcome, "int_to_float", "neg"):
            outcome, distribution = outcome.args[0], None
        if isinstance(outcome, Node) and outcome.op == "load" and outcome.args[0].memory in by_memory:
            name, rows = by_memory[outcome.args[0].memory].declaration.name, Rows.enclosing()
            reached = rows.values(outcome.args[1]) if rows.settles(outcome.args[1]) else slice(None)
            covered[name][reached] = True
            supports[name].add(fixed_support(distribution))

    module = Module()
    with module.function("survey") as builder:
        frame = posterior.frame(Context(on_outcome=note))
        posterior.bind_continuous(
            frame, Coordinates(Array(builder.parameter(0, posterior.layout.dimension), (posterior.layout.dimension,)))
        )
        for unknown in posterior.layout.discrete:
            frame.flow.bindings[unknown.name] = Array.allocate(unknown.shape, "int")
        for missing in gaps:
            marker = Array.allocate(
                missing.values.shape, "int" if missing.declaration.declared.kind == "int" else "float"
            )
            frame.flow.bindings[missing.declaration.name], by_memory[marker.pointer.memory] = marker, missing
        posterior.run_model(frame)
    for missing in gaps:
        for position in np.flatnonzero(~covered[missing.declaration.name])[:1]:
            raise missing.refusal("and the model does not give it a distribution", position=int(position))
    return {name: found.pop() if len(found) == 1 else REAL_LINE for name, found in supports.items()}
