"""Draws for the rows of a new table."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from lacewing.analysis import points
from lacewing.api.model import Fit, Model
from lacewing.common.arrays import Floats
from lacewing.common.errors import LacewingError
from lacewing.models.script import loop

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True)
class Response:
    """`observation` is the BUGS text for `y[i]`. It reads `centre[i]`, the fit's `parameters`, `data` and `others`."""

    observation: str
    centre: str
    values: Floats  # of the centre: draws by rows
    parameters: Collection[str]
    data: Mapping[str, Floats] = field(default_factory=dict)
    others: Mapping[str, Floats] = field(default_factory=dict)  # parameters that differ by row, as the centre does

    def simulate(self, fit: Fit, rng: np.random.Generator) -> dict[str, Floats]:
        varying = {self.centre: self.values, **self.others}
        given = varying | {name: draws_of(fit, name) for name in self.parameters}
        rows = loop("i in 1:N", self.observation, *(f"{name}[i] ~ dflat()" for name in varying))
        flat = [
            f"{name} ~ dflat()"
            if given[name].ndim == 1
            else loop(f"k in 1:{given[name].shape[1]}", f"{name}[k] ~ dflat()")
            for name in self.parameters
        ]
        text = "\n".join(["model {", rows, *flat, "}"])
        joint = Model(text, {"N": self.values.shape[1], **self.data}, language="bugs").program.joint
        return joint.simulate(["y"], [], given, len(self.values), rng) | varying


@dataclass(frozen=True)
class Drawn:
    """A response that NumPy has drawn already."""

    y: Floats
    centre: str
    values: Floats

    def simulate(self, fit: Fit, rng: np.random.Generator) -> dict[str, Floats]:
        return {"y": self.y, self.centre: self.values}


def draws_of(fit: Fit, name: str) -> Floats:
    """A whole variable, with a row for each draw."""
    quantity = fit.table.variables[name].quantity if name in fit.table.variables else None
    if quantity is None or len(quantity.elements) < np.prod(quantity.shape):
        cause = f"new rows need draws of all of {name}, which the fit did not record"
        raise LacewingError(cause, mend=f"Sample again with {name} in monitor.")
    return points.whole_array(fit.table, name, np.arange(points.draw_count(fit.table)))


def by_row(fit: Fit, values: Floats, **further: Any) -> "xr.DataArray":
    """`further` has the coordinates of any axes after the rows."""
    import xarray as xr

    values = values.reshape(*fit.draws.values.shape[:2], *values.shape[1:])
    coords = {dim: np.arange(1, size + 1) for dim, size in zip(("chain", "draw", "row"), values.shape, strict=False)}
    return xr.DataArray(values, coords | further, [*coords, *further])
