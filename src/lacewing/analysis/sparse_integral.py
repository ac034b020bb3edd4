"""Laplace's approximation for a large block of random effects, by the sparse factor that the sampler uses."""

import math

import numpy as np

from lacewing.common.arrays import Floats
from lacewing.inference.latent.chain import LatentChain
from lacewing.inference.latent.laplace import Laplace
from lacewing.target.target import Target

MOST_CHORD_STEPS, MOST_FACTORS = 12, 8
SETTLED = 1e-8  # the length of a Newton step, in standard deviations
SETTLED_IF_NORMAL = 1e-4  # the determinant then does not depend on the mode, and the height's error is quadratic
NUDGE, MOST_MISFIT = 1e-3, 1e-2


class SparseIntegral:
    """Of the target's density over the effects of its latent block, as a function of the other coordinates."""

    points = 1

    def __init__(self, target: Target, start: Floats) -> None:
        self.laplace = Laplace(LatentChain(target, np.random.SeedSequence(0), 1), None)
        self.block, self.map = self.laplace.block, self.laplace.chain.map
        self.mode = start.copy()  # the latest, as a position
        self.mode[self.block.effects] = 0
        self._constant = self.block.log_volume + len(self.block.effects) * 0.5 * math.log(2 * math.pi)
        self._volumes: dict[bytes, float] = {}
        self._has_frame = False
        self._shaping = np.ones(len(self.block.hyper), bool)  # the coordinates on which the precision depends

    def is_sound(self, free: Floats) -> bool:
        """Whether the factor is that of the density's own curvature. It also finds what that depends on."""
        if not np.isfinite(self(free)):
            return False
        noise = NUDGE * np.random.default_rng(0).standard_normal(self.block.pattern.size)
        volume = self._factor(free)
        self.map.point.scores[:] = noise
        if not np.linalg.norm(self._force()[1]) < MOST_MISFIT * np.linalg.norm(noise):
            return False
        if not len(self.block.roots):
            self._shaping = np.array([self._factor(free + step) != volume for step in 0.1 * np.eye(len(free))], bool)
            self._volumes.clear()
        return True

    def __call__(self, free: Floats) -> float:
        key, is_fixed = free[self._shaping].tobytes(), not len(self.block.roots)
        if not (is_fixed and key not in self._volumes):
            height = self._climb(free, SETTLED_IF_NORMAL if is_fixed else SETTLED)
            if is_fixed and height is not None:
                return height + self._volumes[key] + self._constant
        for _ in range(MOST_FACTORS):
            if not is_fixed:
                self.mode[self.block.hyper] = free
                if height is None and (settled := self.laplace.settle(self.mode)):
                    self.mode = settled[0]
                if not (
                    sites := self.laplace.tangent_sites(self.mode, self.block.empty_sites.anchor, height is not None)
                ):
                    break
                self.laplace.use(sites)
            self._volumes[key] = volume = self._factor(free)
            top, force = self._force()
            self.mode = self.map.point.position.copy()
            if not np.isfinite(top + volume):
                break
            if is_fixed or height is not None:
                return top + 0.5 * float(force @ force) + volume + self._constant
            height = self._climb(free, SETTLED)
        self.mode[self.block.effects], self._has_frame = 0, False
        return -np.inf

    def _factor(self, free: Floats) -> float:
        self.map.point.position[self.block.hyper], self.map.point.scores[:], self._has_frame = free, 0, True
        volume = self.laplace.call("factor")
        return -np.inf if self.laplace.is_spoiled else volume

    def _force(self) -> tuple[float, Floats]:
        """The log density, and what its slope by the scores has beyond the approximation's."""
        scores, height = self.map.point.scores, self.laplace.call("place")
        self.laplace.call("pull")
        return height - 0.5 * float(scores @ scores), self.map.force[:-1]

    def _climb(self, free: Floats, tolerance: float) -> float | None:
        """To the mode, by Newton's method with the latest factor, which is cheap. None where that is too far off."""
        self.map.point.position[self.block.hyper], scores, before = free, self.map.point.scores, np.inf
        for _ in range(MOST_CHORD_STEPS * self._has_frame):
            height, force = self._force()
            length = float(np.linalg.norm(force - scores))
            if length < tolerance:
                self.mode = self.map.point.position.copy()
                return height + 0.5 * length**2
            if not length < before / 3:
                break
            scores[:], before = force, length
        return None
