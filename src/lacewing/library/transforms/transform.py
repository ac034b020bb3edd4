"""What every transform of a vector or matrix provides."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from lacewing.compiler.intrinsics import Vector

Shape = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Transform:
    name: str
    free_size: Callable[[Shape], int]  # how many unconstrained numbers a value of this shape takes
    constrain: Callable[[Vector, Shape], tuple[Any, float]]  # the value, which may be read-only, and the log Jacobian
    unconstrain: Callable[[Any], Vector]
