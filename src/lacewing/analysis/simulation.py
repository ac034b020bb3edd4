"""Draws from a model before it sees the data: its prior, and the data sets that it could give."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from lacewing.common import limits
from lacewing.common.arrays import Floats
from lacewing.common.errors import LacewingError
from lacewing.common.options import Chosen, generator, names_among, whole
from lacewing.data import Dataset, load_data
from lacewing.planning.program import GraphProgram


@dataclass(frozen=True)
class Simulation:
    """One joint draw. `Model(model.source, simulation.data)` has a posterior of which `values` is an exact draw."""

    values: dict[str, Floats]  # of the unknowns, with those of any missing data
    data: dict[str, Floats]  # all that the model needs, with the outcomes simulated and the same gaps as before


def shapes_of(program: GraphProgram) -> dict[str, tuple[int, ...]]:
    """Of all that can be simulated."""
    outcomes = {name: values.shape for name, values in program.joint.outcomes.items()}
    return {quantity.name: quantity.shape for quantity in program.quantities} | outcomes


def unknown_names(program: GraphProgram) -> list[str]:
    return [quantity.name for quantity in program.quantities if quantity.unknown.any()]


def verify_room(program: GraphProgram, names: Collection[str], count: int) -> None:
    shapes = shapes_of(program)
    needed = 8 * count * sum(math.prod(shapes[name]) for name in {*names, *unknown_names(program)})
    if needed > limits.DRAW_BYTES:
        cause = f"the draws would take {needed / 2**30:.1f} GiB, and the limit is {limits.DRAW_BYTES // 2**30} GiB"
        raise LacewingError(cause, mend="Ask for fewer draws.")


def from_prior(program: GraphProgram, names: Chosen, given: Any, count: int, seed: int | None) -> dict[str, Floats]:
    """Each array has a first axis of `count` runs. By default, the unknowns and the outcomes."""
    joint, shapes, count = program.joint, shapes_of(program), whole("the number of draws", count, 1, 10**9)
    wanted = names_among(names, shapes, "a variable of the model") or [*unknown_names(program), *joint.outcomes]
    if not wanted:
        raise LacewingError("the model gives nothing a distribution, so there is nothing to simulate")
    verify_room(program, wanted, count)
    fixed = {}
    values = load_data(given)
    for name in names_among([*values, *values.unreadable], unknown_names(program), "an unknown of the model") or ():
        if name in values.unreadable:
            raise values.unreadable[name]
        if values[name].ndim and np.squeeze(values[name]).shape != tuple(n for n in shapes[name] if n != 1):
            raise LacewingError(f"{name} is given with shape {values[name].shape}, but has shape {shapes[name]}")
        own = values[name].reshape(shapes[name]) if values[name].ndim else values[name]
        fixed[name] = np.broadcast_to(own, (count, *shapes[name]))
    return joint.simulate(list(dict.fromkeys(wanted)), joint.outcomes.keys(), fixed, count, generator(seed))


def data_sets(
    program: GraphProgram, data: Dataset, names: Chosen, given: Any, count: int, seed: int | None
) -> list[Simulation]:
    """`names` are further unknowns to put among the data, for a model that was given none of them."""
    outcomes, unknowns = program.joint.outcomes, unknown_names(program)
    further = names_among(names, [*unknowns, *outcomes], "a variable that has a distribution") or []
    if not outcomes and not further:
        further = [name for name in unknowns if name in data and np.isnan(data[name]).all()]
    for name in outcomes.keys() - data.keys():
        cause = f"{name} has a distribution but is worked out from the data, so no data set can be made for it"
        raise LacewingError(cause, mend=f"Give {name} in the data, or draw it with sample_prior.")
    for censoring in (c for c in program.joint.censoring if not c.is_simulated):
        cause = "no data set can be simulated, since what this statement censors is fixed by the data"
        raise LacewingError(cause, censoring.location, "Draw the uncensored values with sample_prior.")
    drawn = from_prior(program, None, given, count, seed)
    if not outcomes and not further:
        raise LacewingError("the model has no outcomes that can be told from its text", mend="Give them as NA.")
    for name, array in drawn.items():
        if np.isinf(array).any() or (name in outcomes and np.isnan(array[:, ~np.isnan(outcomes[name])]).any()):
            cause = f"some simulated values of {name} overflow or are undefined"
            raise LacewingError(cause, mend="Vague priors do that. Narrow them, or fix their unknowns with given.")
    # An outcome of which nothing was seen is a request for all of it.
    complete = {*further, *(name for name, seen in outcomes.items() if np.isnan(data[name]).all())}

    def data_of(run: int) -> dict[str, Floats]:
        made = dict(data) | {name: drawn[name][run] for name in complete}
        for name in outcomes.keys() - complete:
            made[name] = np.where(np.isnan(data[name]), np.nan, drawn[name][run].reshape(data[name].shape))
        return made

    kept = [name for name in unknowns if name not in complete]
    return [Simulation({name: drawn[name][run] for name in kept}, data_of(run)) for run in range(count)]
