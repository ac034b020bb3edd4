"""The unknowns that NUTS moves, as functions of its position."""

import math
from dataclasses import dataclass, fields, replace
from functools import cache
from typing import Any

import numpy as np

from lacewing.common.arrays import Ints, Mask
from lacewing.compiler.arrays import Array
from lacewing.compiler.intrinsics import exp, log, select
from lacewing.compiler.ir import Scalar
from lacewing.graph.emission import Cursor
from lacewing.graph.expressions import Block, spread
from lacewing.graph.frames import Frame
from lacewing.graph.statements import Coordinate, RandomVariable, Statement, by_shape
from lacewing.graph.supports import bound
from lacewing.library import continuous, transforms
from lacewing.library.centring import score_of_effect, standardised_effect
from lacewing.library.distribution import Distribution, real_line
from lacewing.library.restriction import confined, stretched_flat
from lacewing.library.smooth_counts import SmoothCount
from lacewing.library.transforms.transform import Transform
from lacewing.planning.planned_graph import COORDINATES, PlannedGraph

_TRANSFORMS = {each.name: each for each in vars(transforms).values() if isinstance(each, Transform)}


def _shape(draw: RandomVariable) -> tuple[int, ...]:
    return tuple(int(np.max(n)) for n in draw.target.shape) if isinstance(draw.target, Block) else ()


def free_size(draw: RandomVariable) -> int:
    transform = _TRANSFORMS.get(draw.distribution.constraint)
    return transform.free_size(_shape(draw)) if transform else math.prod(_shape(draw))


def is_plain(draw: RandomVariable) -> bool:
    """Whether the value is the coordinates themselves."""
    law = draw.distribution
    return law.support is real_line and law.constraint == "none" and getattr(draw, "effect", None) is None


def _place(draw: RandomVariable) -> tuple[bool, int, int]:
    return isinstance(draw.distribution, SmoothCount), draw.location.line, draw.location.column


class Layout:
    """Coordinates follow the order of the model's text. Those of counts come last."""

    def __init__(self, planned: PlannedGraph) -> None:
        self.coordinates: list[Coordinate] = []
        self.dimension, effects, subjects = 0, [np.zeros(0, np.int64)], [np.zeros(0, np.int32)]
        is_centred = planned.slots.marking(planned.centred)
        for whole in sorted(planned.draws(*COORDINATES), key=_place):
            rows = whole.writing(is_centred)
            for draw in (part for half in (*whole.where(~rows), *whole.where(rows)) for part in by_shape(half)):
                size, effect = free_size(draw), None
                first = self.dimension + size * np.arange(draw.count)
                if is_centred[draw.slots[0]]:
                    effect = sum(map(len, effects)) + np.arange(draw.count)
                    effects.append(first)
                self.dimension += size * draw.count
                subjects.append(draw.slots.reshape(draw.count, -1)[:, :size].ravel())
                given = {field.name: getattr(draw, field.name) for field in fields(draw)}
                self.coordinates.append(Coordinate(**given, first=first, effect=effect))
        self.effects, self.subjects = np.concatenate(effects), np.concatenate(subjects)

    def plain_positions(self, slot_count: int) -> Ints:
        """For each slot, the coordinate that it equals, or -1."""
        positions = np.full(slot_count, -1, np.int32)
        for coordinate in filter(is_plain, self.coordinates):
            owners, offsets = spread(np.full(coordinate.count, free_size(coordinate)))
            positions[coordinate.slots] = coordinate.first[owners] + offsets
        return positions


@cache
def _shapeless(law: Distribution) -> Distribution:
    return replace(law, parameters=(), parameter_ranks=(), log_density=lambda x: 0.0, support=real_line)


def without_prior(coordinate: Coordinate) -> Coordinate:
    """The same transform under a flat density."""
    law, count = coordinate.distribution, coordinate.count
    if law is stretched_flat:
        return coordinate
    if law.rank or is_plain(coordinate):
        return replace(coordinate, distribution=_shapeless(law), args=())
    ends = tuple(bound(law, coordinate.args, count, side) for side in (0, 1))
    return replace(coordinate, distribution=confined(continuous.flat, False), args=ends)


def with_priors_apart(coordinate: Coordinate, tied: Mask) -> list[Statement]:
    """A prior stays with its transform, which hands it exact logs, unless it reads a tied slot or gains nothing."""
    rows = coordinate.reading(tied) | is_plain(coordinate)
    apart = [s for part in coordinate.where(rows) for s in (without_prior(part), part.as_factor(part.target))]
    return [*coordinate.where(~rows), *apart]


@dataclass
class Position:
    """Code between the position and the values. `table` gets each effect's value, prior mean and prior sd."""

    frame: Frame
    point: Array
    sites: Array | None
    table: Array | None = None

    def _free(self, coordinate: Coordinate, cursor: Cursor) -> Array:
        return self.point.part([cursor.pick(coordinate.first)], [free_size(coordinate)])

    def _site(self, coordinate: Coordinate, cursor: Cursor) -> list[Scalar]:
        assert self.sites is not None and coordinate.effect is not None
        return [self.sites.element([row, cursor.pick(coordinate.effect)]) for row in (0, 1)]

    def constrain(self, coordinate: Coordinate, cursor: Cursor, scores: bool) -> Scalar:
        """Store the value. With `scores`, give its log prior with the Jacobian."""
        law, free = coordinate.distribution, self._free(coordinate, cursor)
        args = [self.frame.value(arg, cursor) for arg in coordinate.args]
        if coordinate.effect is not None:
            *shapes, mean, sd = law.centring(*args) if isinstance(law, SmoothCount) else args
            standard, log_jacobian = standardised_effect(free.element([0]), mean, sd, *self._site(coordinate, cursor))
            x, is_logged = mean + sd * standard, law is continuous.lognormal
            for row, value in enumerate((x, mean, sd) if self.table else ()):
                self.table.write([row, cursor.pick(coordinate.effect)], value)  # type: ignore[union-attr]
            if isinstance(law, SmoothCount):
                x, law = args[0] + law.value(standard, *args[1:]), continuous.normal
            self.frame.store(coordinate.target, cursor, exp(x) if is_logged else x)
            prior = (continuous.normal if is_logged else law).log_density(standard, *shapes, 0.0, 1.0)
            return prior + log_jacobian + select(sd > 0, 0.0, -math.inf)
        if law is stretched_flat:
            x, log_jacobian = transforms.affine(free.element([0]), *args)
        elif law.rank == 0:
            x, log_jacobian = transforms.bounded(free.element([0]), *law.support(*args))
        elif transform := _TRANSFORMS.get(law.constraint):
            x, log_jacobian = transform.constrain(free, _shape(coordinate))
        else:
            x, log_jacobian = free.reshape(*_shape(coordinate)), 0.0
        self.frame.store(coordinate.target, cursor, x)
        return law.log_density(x, *args) + log_jacobian if scores else 0.0

    def unconstrain(self, coordinate: Coordinate, cursor: Cursor, x: Any) -> None:
        law, free = coordinate.distribution, self._free(coordinate, cursor)
        args = [self.frame.value(arg, cursor) for arg in coordinate.args]
        if coordinate.effect is not None:
            args = list(law.centring(*args)) if isinstance(law, SmoothCount) else args
            x = log(x) if law is continuous.lognormal else x
            free[0] = score_of_effect(x, args[-2], args[-1], *self._site(coordinate, cursor))
        elif law is stretched_flat:
            free[0] = transforms.unaffine(x, *args)
        elif law.rank == 0:
            free[0] = transforms.unbounded(x, *law.support(*args))
        elif transform := _TRANSFORMS.get(law.constraint):
            free[:] = transform.unconstrain(x)
        else:
            free.reshape(*_shape(coordinate))[:] = x


class DirectFrame(Frame):
    """Reads an unknown that needs no transform straight from the position."""

    def __init__(self, frame: Frame, point: Array, positions: Ints) -> None:
        super().__init__(frame.storage)
        self.point, self.positions = point, positions

    def place(self, slots: Ints) -> tuple[Array, Ints]:
        positions = self.positions[slots]
        return (self.point, positions) if (positions >= 0).all() else super().place(slots)
