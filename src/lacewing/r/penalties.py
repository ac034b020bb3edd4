"""The penalties of `dic.samples`: pD (Plummer 2002) and the optimism (Plummer 2008), for each observation.

Both rest on the divergence between an observation's distributions under two independent draws of the unknowns. It is
estimated by replicating the observation under each draw, and scoring the replicate under both.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from lacewing.analysis import points
from lacewing.common.arrays import Floats, Ints
from lacewing.common.errors import LacewingError
from lacewing.graph.dependencies import needed_for
from lacewing.graph.deviance import observations
from lacewing.graph.expression_builder import ExpressionBuilder
from lacewing.graph.expressions import Block, Read
from lacewing.graph.functions import density_of
from lacewing.graph.prediction import simulate
from lacewing.graph.statements import RandomVariable, Writer, only
from lacewing.planning.program import GraphProgram
from lacewing.results.table import Table

MOST_VALUES = 5_000_000  # draws times observations; the total's relative error falls with both
FEWEST_DRAWS = 200
# No model can use these names.
REPLICATE, OF_REPLICATE, OF_DATA = "<replicate>", "<log density of the replicate>", "<log likelihood>"


class Replication:
    """A model's graph, with a replicate of each observation and the log densities of both."""

    def __init__(self, program: GraphProgram) -> None:
        if not (factors := observations(program.graph)):
            raise LacewingError("the penalised deviance needs observed nodes, and the model has none")
        slots, statements = program.graph.slots.copy(), list(program.graph.statements)

        def declared(name: str, sizes: list[int]) -> list[Ints]:
            own = slots.declare(name, (sum(sizes),)).start + np.arange(sum(sizes), dtype=np.int32)
            return np.split(own, np.cumsum(sizes)[:-1])

        counts = [factor.count for factor in factors]
        sizes = [int(f.value.sizes.sum()) if isinstance(f.value, Block) else f.count for f in factors]
        places = declared(REPLICATE, sizes), declared(OF_REPLICATE, counts), declared(OF_DATA, counts)
        for factor, replicate, of_replicate, of_data in zip(factors, *places, strict=True):
            law, count, location = factor.distribution, factor.count, factor.location
            target: Read | Block = Read(replicate)
            if isinstance(factor.value, Block):
                target = Block.packed(target, count, factor.value.shape)
            statements.append(
                RandomVariable(count=count, location=location, target=target, distribution=law, args=factor.args)
            )
            builder = ExpressionBuilder(slots, statements, count, location)
            builder.define(Read(of_replicate), builder.call(density_of(law), target, *factor.args))
            builder.define(Read(of_data), builder.call(density_of(law), *factor.inputs))
        self.graph = replace(program.graph, slots=slots, statements=statements)
        self.subjects = np.concatenate([factor.subject for factor in factors])
        needed = only(RandomVariable, needed_for(only(Writer, statements), slots.marking(*places[1], *places[2])))
        self.unknowns = sorted({slots.name(draw.slots[0]) for draw in needed} - {REPLICATE})

    @np.errstate(all="ignore")
    def penalties(self, table: Table, kind: str, seed: int) -> dict[str, Any]:
        total, rng = points.draw_count(table), np.random.default_rng((seed, 3))
        half = min(total, max(MOST_VALUES // len(self.subjects), FEWEST_DRAWS)) // 2
        draws = {name: points.whole_array(table, name, points.spaced(total, 2 * half)) for name in self.unknowns}
        nothing = np.zeros(self.graph.slots.count, bool)

        def swapped(values: Floats) -> Floats:
            return np.roll(values, half, axis=0)

        own = simulate(self.graph, [REPLICATE, OF_REPLICATE, OF_DATA], draws, nothing, 2 * half, rng)
        given = {name: swapped(values) for name, values in draws.items()} | {REPLICATE: own[REPLICATE]}
        other = simulate(self.graph, [OF_REPLICATE], given, nothing, 2 * half, rng)
        divergences = own[OF_REPLICATE] - other[OF_REPLICATE]
        penalty = divergences.mean(axis=0)
        if kind == "popt":  # the weights leave the observation out of both draws
            log_weights = -own[OF_DATA] - swapped(own[OF_DATA])
            penalty = 2 * np.average(divergences, axis=0, weights=np.exp(log_weights - log_weights.max(axis=0)))
        order = np.argsort(self.subjects, kind="stable")
        labels = [self.graph.slots.label(slot) for slot in self.subjects[order].tolist()]
        return {"labels": labels, "deviance": -2 * own[OF_DATA].mean(axis=0)[order], "penalty": penalty[order]}
