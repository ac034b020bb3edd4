"""What the code being built is for, and how it reports faults."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from lacewing.common import limits
from lacewing.common.errors import LacewingError, Location
from lacewing.compiler.algebra import apply
from lacewing.compiler.arrays import Shape
from lacewing.compiler.builder import current
from lacewing.compiler.control import MOST_DETAILS, Variable, add_to_target, require, when
from lacewing.compiler.ir import Scalar
from lacewing.compiler.rows import Rows
from lacewing.languages.stan.syntax import Role
from lacewing.languages.stan.types import Type


@dataclass
class Context:
    scores: bool = True  # whether the log density is wanted; code that is not runs seldom, so it is kept small
    running: Variable | None = None  # gathers the log density, where it cannot go straight to the function's result
    one_state: bool = False  # inside a sum over discrete states, where a rejection only removes that state
    diagnosing: bool = False  # the first term that is not finite is reported
    is_strict: bool = False  # there is no point to reject, so a rejection ends the run
    prints: bool = True  # code that only repeats a run does not
    runs_once: bool = False
    jacobian: bool = True  # a mode on the parameters' own scale is found without it
    depth: Scalar = 0  # of recursive calls
    missing: dict[Any, Any] = field(default_factory=dict)  # by a value or its memory: 1 where it is missing data
    shared: dict[Any, Any] = field(default_factory=dict)  # what all functions of one module have in common

    def add(self, term: Scalar) -> None:
        if self.running is not None:
            self.running.add(term)
        elif self.scores:
            add_to_target(term)

    def add_jacobian(self, term: Scalar) -> None:
        if self.jacobian:
            self.add(term)


def _plain(detail: float) -> float | int:
    return int(detail) if math.isfinite(detail) and detail % 1 == 0 and abs(detail) < 1e15 else float(f"{detail:.6g}")


@dataclass(frozen=True)
class Site:
    """A place in the program, as the code that lowers it sees it. A call also has its name and types."""

    location: Location
    context: Context
    name: str = ""
    types: tuple[Type, ...] = ()
    result: Type | None = None
    roles: tuple[Role, ...] = ()

    def error(self, cause: str, mend: str | None = None) -> LacewingError:
        return LacewingError(cause, self.location, mend)

    def require(
        self, holds: Scalar, describe: Callable[..., str], *details: Scalar, fatal: bool = True, mend: str | None = None
    ) -> None:
        """End the run unless a condition holds. `describe` words the fault from the values of the details.

        Where the data decides the matter, the fault is raised now, or else the check leaves no code.
        """
        if holds is True:
            return
        if self.context.one_state and not fatal:
            with when(apply("not", holds)):
                self.context.add(-math.inf)
            return

        def explain(*values: float) -> LacewingError:
            return self.error(describe(*map(_plain, values), *["?"] * (len(details) - len(values))), mend)

        rows = Rows.enclosing()
        if rows.settles(holds):
            faults = np.flatnonzero(np.logical_not(rows.values(holds)))
            if not len(faults):
                return
            if rows.depth == 0 and all(map(rows.settles, details)):
                raise explain(*(float(rows.values(detail)[faults[0]]) for detail in details))
        require(holds, explain, *details[:MOST_DETAILS], fatal=fatal or self.context.is_strict)

    def reject_unless(self, holds: Scalar, describe: Callable[..., str], *details: Scalar) -> None:
        """As `require`, but only the current point is given up."""
        self.require(holds, describe, *details, fatal=False)

    def require_same_shape(
        self, first: Shape, second: Shape, describe: Callable[[str, str], str] | None = None
    ) -> None:
        same: Scalar = True
        for a, b in zip(first, second, strict=True):
            same = apply("and", same, apply("eq", a, b))
        # An empty array says nothing of the sizes inside it.
        same = apply("or", same, apply("and", apply("eq", first[0], 0), apply("eq", second[0], 0))) if first else same

        def word(*sizes: int) -> str:
            shapes = show_shape(sizes[: len(first)]), show_shape(sizes[len(first) :])
            return (
                describe(*shapes)
                if describe
                else "The sizes in {} must match, but are {} and {}.".format(self.name, *shapes)
            )

        self.require(same, word, *first, *second)

    def require_size(self, size: Scalar) -> None:
        self.require(size >= 0, lambda given: f"A size of {self.name} is {given}, but cannot be negative.", size)

    def require_within_limit(self, shape: Shape) -> None:
        cause = f"{self.name} has more than the limit of {limits.ARRAY_ELEMENTS:,} elements."
        self.require(math.prod(shape, start=1.0) <= limits.ARRAY_ELEMENTS, lambda: cause)

    @contextmanager
    def locating(self) -> Iterator[None]:
        """Give this location to the faults of library code, which knows of none."""
        failures = current().module.failures
        first = len(failures)
        try:
            yield
        except LacewingError as error:
            raise self._located(error) from None
        for k in range(first, len(failures)):
            explain = failures[k].explain
            failures[k] = replace(
                failures[k], explain=lambda *details, explain=explain: self._located(explain(*details))
            )

    def _located(self, error: Exception) -> Exception:
        if not isinstance(error, LacewingError) or error.location:
            return error
        return self.error(f"In {self.name}, {error.cause.rpartition(': ')[2]}.", error.mend)


def show_shape(sizes: Sequence[object]) -> str:
    return f"[{', '.join(map(str, sizes))}]"


def show_element(name: str, index: Sequence[Any]) -> str:
    """From an index that counts from 0, or has been lost for want of room."""
    return f"{name}[{','.join(i if isinstance(i, str) else str(i + 1) for i in index)}]" if index else name
