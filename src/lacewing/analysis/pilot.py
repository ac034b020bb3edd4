"""Starting values from a short run of the default plan, for methods that can be trapped far from the posterior."""

from collections.abc import Collection, Sequence

import numpy as np

from lacewing.analysis.points import whole_array
from lacewing.inference.run import Run
from lacewing.inference.settings import Settings
from lacewing.planning.program import GraphProgram
from lacewing.results.table import Table
from lacewing.target.plan import SamplerChoice
from lacewing.target.target import Inits

WARMUP, DEPTH = 200, 8
SUMMED = "summed out"


def pilot_draws(program: GraphProgram, names: Collection[str], inits: Sequence[Inits], seed: int) -> list[Inits]:
    """One draw of the named unknowns for each set of inits, each from a chain of its own."""
    recorded = [quantity for quantity in program.quantities if quantity.name in names]
    settings = Settings(chains=len(inits), seed=seed, warmup=WARMUP, draws=1, max_depth=DEPTH, progress=False)
    run = Run(program.target(recorded, SamplerChoice()), recorded, settings, inits)
    run.execute()
    table = Table(run.draws, {})
    return [{name: whole_array(table, name, np.array([k]))[0] for name in table.variables} for k in range(len(inits))]


def with_walks_started(program: GraphProgram, choice: SamplerChoice, inits: list[Inits], seed: int) -> list[Inits]:
    """A walk on a discrete unknown, such as a change point, can stay for ever in a mode of negligible mass.

    So one that walks only on request, and has no inits, starts where the plan that sums it out finds it.
    """
    if choice == SamplerChoice():
        return inits
    asked, usual = program.plan(choice), program.plan(SamplerChoice())
    names = {entry.name for entry in usual.assignments if entry.method == SUMMED}
    names = {name for name in names if SUMMED not in asked.methods(name) and not all(name in own for own in inits)}
    if not names:
        return inits
    return [{**drawn, **own} for drawn, own in zip(pilot_draws(program, names, inits, seed), inits, strict=True)]
