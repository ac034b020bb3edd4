"""Finding the maximum of a smooth function, and its curvature there, whatever the scales of its arguments."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from threadpoolctl import ThreadpoolController

from lacewing.common.arrays import Floats, Mask

MOST_ROUNDS = 20
MOST_FOR_HESSIAN = 1500
SETTLED = 1e-9  # the gain that a Newton step still promises
LEAST_FALL = 0.02  # over one standard error, where a quadratic falls by 0.5
ALONE = 0.95  # of a level direction in one coordinate, which is then flat and not tied, as is a variance near 0
WIDEST_SCALE = 1e12

_THREADS = ThreadpoolController()


@dataclass(frozen=True)
class Surface:
    """Both take a row for each position. `slopes` is by differences where it is None."""

    values: Callable[[Floats], Floats]
    slopes: Callable[[Floats], Floats] | None = None

    def gradients(self, positions: Floats, scales: Floats) -> Floats:
        if self.slopes is not None:
            return self.slopes(positions)
        moves = 2e-3 * np.diag(scales)
        around = positions[:, None, None] + np.array([moves, -moves])
        values = self.values(around.reshape(-1, len(scales))).reshape(len(positions), 2, -1)
        return (values[:, 0] - values[:, 1]) / (4e-3 * scales)

    def curvature(self, position: Floats, scales: Floats) -> Floats:
        """The negative Hessian, in units of the scales."""
        step = 2e-2 if self.slopes is None else 1e-4
        moves = step * np.diag(scales)
        change = (self.gradients(position - moves, scales) - self.gradients(position + moves, scales)) * scales
        return np.nan_to_num(change + change.T, posinf=0, neginf=0) / (4 * step)

    def holding(self, position: Floats, free: Mask) -> "Surface":
        """As a function of the free coordinates alone."""

        def whole(rows: Floats) -> Floats:
            positions = np.tile(position, (len(rows), 1))
            positions[:, free] = rows
            return positions

        slopes = self.slopes
        return Surface(lambda rows: self.values(whole(rows)), slopes and (lambda rows: slopes(whole(rows))[:, free]))


@dataclass(frozen=True)
class Peak:
    position: Floats
    value: float
    is_settled: bool
    flat: Mask  # the function does not fall along this coordinate, on one side or on both
    tied: Mask  # it does not fall along some combination of these
    root: Floats | None  # of the covariance of the other coordinates: a column for each direction


def maximise(surface: Surface, start: Floats, like: Peak | None = None) -> Peak:
    """Rounds of L-BFGS, each in coordinates that the curvature at its start makes round.

    `like` is the peak of a similar function, whose shape serves for the first round.
    """
    position, count = start.copy(), len(start)
    scales, basis, is_settled = np.ones(count), None, not count
    if like and like.root is not None and like.root.shape == (count, count):
        scales, basis = 1 / np.linalg.norm(np.linalg.inv(like.root), axis=0), like.root
    # The matrices are small, and threads of the BLAS only wait for one another.
    with np.errstate(all="ignore"), _THREADS.limit(limits=1, user_api="blas"):
        value = float(surface.values(position[None])[0])
        for attempt in range(MOST_ROUNDS if count else 0):
            before = value
            position, value = _climb(surface, position, value, scales, basis)
            if count > MOST_FOR_HESSIAN:
                if is_settled := bool(attempt and value - before < 1e-8 * (1 + abs(value))):
                    break
                continue
            scales = _scales(surface, position, value, scales)
            sizes, directions = np.linalg.eigh(surface.curvature(position, scales))
            basis = scales[:, None] * directions / np.sqrt(np.maximum(np.abs(sizes), 1e-10))
            pull = surface.gradients(position[None], scales)[0] @ basis
            gain = np.sum(pull[np.abs(sizes) > 1e-10] ** 2) / 2
            is_settled = bool(gain < (SETTLED if value - before > SETTLED else 1e-4))
            if is_settled or (attempt and not value > before):
                break
        none = np.zeros(count, bool)
        if count > MOST_FOR_HESSIAN or not count:
            return Peak(position, value, is_settled, none, none, None if count else np.zeros((0, 0)))
        return Peak(position, value, is_settled, *_examine(surface, position, value, scales))


def _climb(
    surface: Surface, start: Floats, height: float, scales: Floats, basis: Floats | None
) -> tuple[Floats, float]:
    best, highest = start, height

    def depth(offset: Floats) -> tuple[float, Floats]:
        nonlocal best, highest
        position = start + (offset if basis is None else basis @ offset)
        value = float(surface.values(position[None])[0])
        gradient = surface.gradients(position[None], scales)[0] if np.isfinite(value) else np.nan * offset
        if not np.isfinite(gradient).all():  # the line search backs off from a finite wall, but gives up at infinity
            return 10 * (1 + highest - height), np.zeros(len(offset))
        if value > highest:
            best, highest = position, value
        return height - value, -(gradient if basis is None else gradient @ basis)

    tolerance = 1e-8 if surface.slopes else 1e-5
    options = {"maxiter": 30 + 2 * len(start), "ftol": 1e-14, "gtol": tolerance, "maxcor": 20, "maxls": 40}
    minimize(depth, np.zeros(len(start)), jac=True, method="L-BFGS-B", options=options)
    return best, highest


def _falls(surface: Surface, position: Floats, value: float, moves: Floats) -> Floats:
    """On each side, for each row of moves."""
    falls = value - surface.values(np.concatenate([position + moves, position - moves])).reshape(2, -1)
    return np.nan_to_num(falls, nan=np.inf, posinf=np.inf)


def _scales(surface: Surface, position: Floats, value: float, scales: Floats) -> Floats:
    """For each coordinate, about the distance over which the function bends by 1."""
    for round in range(16):
        bend = np.abs(_falls(surface, position, value, np.diag(scales)).sum(axis=0))
        is_off = (bend > 4) | ((bend < 0.25) & (scales < WIDEST_SCALE))
        if not is_off.any():
            break
        most = 1 + 100 * 0.7**round  # the search must not swing for ever across a cliff
        scales = scales * np.where(is_off, np.clip(bend**-0.5, 1 / most, most), 1.0)
    return scales


def _examine(surface: Surface, position: Floats, value: float, scales: Floats) -> tuple[Mask, Mask, Floats]:
    flat = _falls(surface, position, value, np.diag(scales)).min(axis=0) < LEAST_FALL / 100
    while True:
        root, tied = np.zeros((len(position), int((~flat).sum()))), np.zeros(len(position), bool)
        if flat.all():
            return flat, tied, root
        rest, own = surface.holding(position, ~flat), scales[~flat]
        sizes, directions = np.linalg.eigh(rest.curvature(position[~flat], own))
        root[~flat] = own[:, None] * directions / np.sqrt(np.maximum(sizes, 1e-12))
        # The short move finds a bent ridge, which the long one would fall off.
        is_level = (sizes < 1e-11) | (_falls(surface, position, value, root.T).min(axis=0) < LEAST_FALL)
        is_level |= _falls(surface, position, value, root.T / 10).mean(axis=0) > 1
        shares = np.abs(directions[:, is_level]).max(axis=1, initial=0)
        if shares.max() < ALONE:
            tied[~flat] = shares > 0.01
            return flat, tied, root[:, ~is_level]
        flat[~flat] = shares >= ALONE
