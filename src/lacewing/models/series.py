"""Observations through time about a curve, which change points and intensities share."""

from typing import Any

import numpy as np

from lacewing.common.arrays import Floats
from lacewing.common.errors import LacewingError
from lacewing.models.columns import Columns, refuse_rows
from lacewing.models.families import Family, give_response
from lacewing.models.imputed import Origin
from lacewing.models.links import IDENTITY
from lacewing.models.new_rows import Response
from lacewing.models.script import Script, loop
from lacewing.models.timeline import Timeline

SET_ASIDE = 3  # the largest differences between neighbours, which may be the changes themselves


class Series:
    def __init__(self, response: str, data: Any, time: str | None, exposure: str | None) -> None:
        self.table = table = Columns(data)
        self.name, self.y = response, table.numbers(response)
        self.timeline = Timeline.read(table, time)
        self.exposure_name = exposure
        self.exposure = self._exposure_in(table)

    def _exposure_in(self, table: Columns) -> Floats:
        exposure = np.ones(len(table)) if self.exposure_name is None else table.numbers(self.exposure_name)
        refuse_rows(~(exposure > 0), str(self.exposure_name), "an exposure must be positive", exposure)
        return exposure

    def response(self, family: Family, rows: Columns, curve: Floats) -> Response:
        """Of new rows, given draws of the curve at their times."""
        return Response(family.observation, "mu", curve * self._exposure_in(rows), family.parameters)

    def likely_family(self) -> str:
        """Whole numbers are counts, and Poisson ones unless neighbours differ by far more than that law allows."""
        order = np.argsort(self.timeline.positions, kind="stable")
        order = order[~np.isnan(self.y[order])]
        y, exposure = self.y[order], self.exposure[order]
        if self.exposure_name is None and (y != np.round(y)).any():
            return "gaussian"
        # Given their sum, the first of two Poisson counts with one rate is binomial.
        total, share = y[:-1] + y[1:], exposure[:-1] / (exposure[:-1] + exposure[1:])
        squares = (y[:-1] - total * share)[total > 0] ** 2 / (total * share * (1 - share))[total > 0]
        squares = np.sort(squares)[:-SET_ASIDE]
        is_overdispersed = len(squares) and squares.mean() > 1 + 4 * np.sqrt(3 / len(squares))
        return "negative_binomial" if is_overdispersed else "poisson"

    def write(self, script: Script, family: Family, curve: str, uses_time: bool = True) -> None:
        """The observations, given the value `curve[t]` at each distinct time."""
        family.verify(self.name, self.y)
        timeline, rows = self.timeline, len(self.y)
        give_response(script, self.name, self.y)
        script.origins.append(Origin("y", self.name))
        script.data |= {"N": rows, "n.times": len(timeline.points)}
        if uses_time:
            script.give("time", timeline.values, f"the distinct values of {timeline.name}, in order")
        if np.array_equal(timeline.positions, np.arange(rows)):
            mean = f"{curve}[i]"
            script.label("y", timeline.labels)
        else:
            mean = f"{curve}[when[i]]"
            script.give("when", timeline.positions + 1, "which of those times each row has")
        if self.exposure_name is not None:
            if family.link is IDENTITY:
                raise LacewingError("an exposure applies to counts only")
            mean = f"exposure[i] * {mean}"
            script.give("exposure", self.exposure, self.exposure_name)
        script.write(loop("i in 1:N", family.observation.replace("mu[i]", mean)), first=True)

    @property
    def axis_label(self) -> str:
        return self.name if self.exposure_name is None else f"{self.name} per unit of {self.exposure_name}"
