"""A whole model."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from lacewing.common.arrays import Floats, Ints
from lacewing.graph.slots import Slots
from lacewing.graph.statements import Statement

if TYPE_CHECKING:
    from lacewing.data import Dataset
    from lacewing.target.joint import Outline


@dataclass
class Graph:
    """Definitions, draws and factors, in any order."""

    slots: Slots
    statements: list[Statement]
    observed: list[str]  # the names that have a distribution and some data
    notices: list[str] = field(default_factory=list)
    modelled: Ints = field(default_factory=lambda: np.zeros(0, int))  # the slots that have a distribution
    draws_data: bool = False
    with_values: "Callable[[Mapping[str, Floats]], Graph] | None" = None  # the same model, with some data replaced
    outline: "Callable[[], Outline] | None" = None
    for_new_data: "Callable[[Dataset], tuple[Graph, Mapping[str, str]]] | None" = None  # see `Joint.for_new_data`
