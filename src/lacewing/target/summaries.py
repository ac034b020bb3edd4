"""How a value follows from data that a prediction replaces. Each language finds this from its own syntax."""

from collections.abc import Mapping
from enum import IntEnum

import numpy as np

from lacewing.common.arrays import Floats
from lacewing.common.errors import LacewingError, Location

AS_FITTED = " (as fitted)"  # ends the name of a stand-in, as no name in a model can
CENTRING = ("mean", "sd")


class Follows(IntEnum):
    """An expression follows as much as the last of its parts does, until a reduction makes a summary of rows."""

    NOTHING = 0
    SIZE = 1  # the number of rows
    SUMMARY = 2  # of all rows, and so to be kept as it was fitted
    ROWS = 3  # has an element for each row
    NEW = 4  # one row, or a single number that was replaced
    UNKNOWNS = 5


def replaced(fitted: Mapping[str, Floats], new: Mapping[str, Floats]) -> set[str]:
    return {name for name, old in fitted.items() if name not in new or not np.array_equal(old, new[name], True)}


def cannot_keep(function: str, location: Location) -> LacewingError:
    cause = f"{function} reads all rows, and cannot be kept as it was fitted when the rows are new"
    return LacewingError(cause, location, "Work out such a mean, sd or other summary beforehand, and give it as data.")
