"""Several responses of each subject, from a wide or a long table."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lacewing.common.arrays import Floats
from lacewing.common.errors import LacewingError
from lacewing.models.columns import Columns, refuse_rows
from lacewing.models.imputed import Origin
from lacewing.models.timeline import Timeline

MOST_RESPONSES = 50


@dataclass(frozen=True)
class Responses:
    """`values` has a row for each subject and a column for each response. `times` are the responses', if known."""

    name: str
    values: Floats
    labels: list[str]
    subjects: list[str] | None
    time: str
    times: Floats | None
    table: Columns
    origins: list[Origin]

    def __post_init__(self) -> None:
        for position in np.flatnonzero(np.isnan(self.values).all(axis=0)):
            raise LacewingError(f"the response {self.labels[position]} is missing in every row")

    @classmethod
    def from_wide(cls, table: Columns, names: Sequence[str], times: Sequence[float] | None) -> "Responses":
        labels = [str(name) for name in names]
        if len(set(labels)) < _verified_count(labels):
            raise LacewingError(f"the response {max(labels, key=labels.count)} is listed twice")
        points = None if times is None else Columns({"times": times}).numbers("times")
        if points is not None and (len(points) != len(labels) or not (np.diff(points) > 0).all()):
            raise LacewingError(f"times must be {len(labels)} rising numbers, one for each response")
        values = np.column_stack([table.numbers(name) for name in labels])
        origins = [Origin("y", name, np.arange(j, values.size, len(labels))) for j, name in enumerate(labels)]
        return cls("response", values, labels, None, "time", points, table, origins)

    @classmethod
    def from_long(cls, table: Columns, name: str, time: str, subject: str) -> "Responses":
        timeline, subjects = Timeline.read(table, time), table.factor(subject)
        refuse_rows(np.isnan(subjects.codes), subject, "every row needs a subject")
        timeline.refuse_repeats(subjects.codes, f"each {subject} has one value at each time")
        shape = len(subjects.levels), _verified_count(timeline.labels)
        cells = np.ravel_multi_index((subjects.codes.astype(int) - 1, timeline.positions), shape)
        values = np.full(shape, np.nan)
        values.flat[cells] = table.numbers(name)
        origins = [Origin("y", name, cells)]
        return cls(name, values, timeline.labels, subjects.levels, time, timeline.values, table, origins)


def _verified_count(labels: list[str]) -> int:
    if not 2 <= len(labels) <= MOST_RESPONSES:
        mend = "For many or irregular times, use regression with (time|subject)."
        raise LacewingError(f"there must be 2 to {MOST_RESPONSES} responses, not {len(labels)}", mend=mend)
    return len(labels)
