"""A whole model."""

from dataclasses import dataclass, field

from lacewing.model.graph.slots import Slots
from lacewing.model.graph.statements import Statement


@dataclass
class Graph:
    """Definitions, draws and factors, in any order."""

    slots: Slots
    statements: list[Statement]
    observed: list[str]  # the names that have a distribution and some data
    notices: list[str] = field(default_factory=list)
