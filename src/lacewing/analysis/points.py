"""A fit's draws as the arrays and points that a `Joint` takes."""

import math

import numpy as np

from lacewing.common.arrays import Floats, Ints, Mask
from lacewing.common.errors import LacewingError
from lacewing.results.table import Table
from lacewing.target.joint import Elements, Unknowns


def spaced(total: int, count: int) -> Ints:
    """Rows that lie evenly through all chains, and so are nearly independent."""
    return ((np.arange(count) + 0.5) * total / count).astype(int)


def whole_array(table: Table, name: str, rows: Ints) -> Floats:
    """Some draws of a recorded variable, with NaN for the elements that were not recorded."""
    pick = table.variables[name]
    values = np.full((len(rows), math.prod(pick.quantity.shape)), np.nan)
    values[:, pick.quantity.elements] = _pooled(table)[np.ix_(rows, pick.columns)]
    return values.reshape(len(rows), *pick.quantity.shape)


def columns_of(table: Table, elements: Elements) -> Ints:
    """Where each element is recorded, or -1."""
    columns = np.full(len(elements), -1)
    for name in table.variables.keys() & set(elements.variables):
        pick, own = table.variables[name], elements.names == name
        by_position = np.full(math.prod(pick.quantity.shape), -1)
        by_position[pick.quantity.elements] = pick.columns
        columns[own] = by_position[elements.positions[own]]
    return columns


def points_of(table: Table, unknowns: Unknowns, rows: Ints) -> Floats:
    """An unknown that was not recorded gets some value inside its bounds."""
    columns = columns_of(table, unknowns.elements)
    points = np.tile(inside(unknowns), (len(rows), 1))
    points[:, columns >= 0] = _pooled(table)[np.ix_(rows, columns[columns >= 0])]
    return points


def inside(unknowns: Unknowns) -> Floats:
    lower, upper = unknowns.lower, unknowns.upper
    with np.errstate(invalid="ignore"):
        margin = np.minimum(1.0, (upper - lower) / 2)
        values = np.nan_to_num(np.clip(0.0, lower + margin, upper - margin), nan=1.0)
    return np.where(unknowns.discrete, np.ceil(values), values)


def require_recorded(table: Table, unknowns: Unknowns, needed: Mask, purpose: str) -> None:
    for k in np.flatnonzero(needed & (columns_of(table, unknowns.elements) < 0))[:1]:
        raise LacewingError(
            f"{purpose} needs draws of {unknowns.elements.label(k)}, which the fit did not record",
            mend=f"Sample again with {unknowns.elements.names[k]} in monitor.",
        )


def draw_count(table: Table) -> int:
    return math.prod(table.draws.values.shape[:2])


def _pooled(table: Table) -> Floats:
    return table.draws.values.reshape(draw_count(table), table.width)
