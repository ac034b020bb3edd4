"""Fitting the normal approximation: first at the mode, by Laplace's method, and later to draws."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from lacewing.common.arrays import Floats, Ints
from lacewing.inference.latent.chain import LatentChain, Tuning
from lacewing.inference.latent.peaks import Peak, climb
from lacewing.inference.latent.proposal import Normal, Proposal
from lacewing.inference.latent.scores import FRAME, IS_SPOILED
from lacewing.target.latent import Sites

MOST_NEWTON_STEPS = 60
MOST_ROUNDS = 12  # of fitting the sites, and then the hyperparameters
REACH_OF_SITES = 2.5  # how far the hyperparameters may go before the sites are fitted again
SETTLED_GAIN = 1.0
NUDGE = 1e-5


class Mode(NamedTuple):
    peak: Peak  # of the hyperparameters, with the effects integrated out
    position: Floats
    sites: Sites


class Laplace:
    """It works in a chain's memory, and leaves the chain where it is.

    Without a generator its sites are smooth functions of the position, as an optimiser needs.
    """

    def __init__(self, chain: LatentChain, generator: np.random.Generator | None) -> None:
        self.chain, self.block, self.is_smooth = chain, chain.block, generator is None
        self.generator = generator or np.random.default_rng(0)
        size = len(self.block.hyper)
        self._unit = Proposal.of(*[[Normal(1.0, np.zeros(size), np.eye(size))]] * 2)
        noise = self.generator.standard_normal(self.block.pattern.size)
        self._scores = [0 * noise] if self.block.is_normal or not len(self.block.roots) else [noise, -noise]
        self.is_concave = True  # in the effects, wherever it has been looked at
        self.use(self.block.empty_sites)

    def use(self, sites: Sites) -> None:
        self.tuning = Tuning(sites, self._unit)
        self._call: Callable[[str], float] | None = None

    def call(self, name: str) -> float:
        self._call = self._call or self.chain.functions(self.tuning)
        result = self._call(name)
        self.chain.workspace.take_failure()  # the search goes where the posterior does not
        return float(result or 0)

    @property
    def is_spoiled(self) -> bool:
        """Whether the latest factor had to be mended."""
        return bool(self.chain.map.words[IS_SPOILED])

    def height(self, hyper: Floats) -> float:
        """The log marginal density, less a constant: exact for a normal block, and else a lower bound.

        It is taken at typical scores. At the mean it would miss how the likelihood's curvature follows a dispersion.
        """
        height = float(np.mean(self.heights(hyper, *self._scores)))
        return height if np.isfinite(height) and not self.is_spoiled else -np.inf

    def heights(self, hyper: Floats, *scores: Floats | float) -> list[float]:
        """It leaves the last point in the chain's map."""
        point, heights = self.chain.map.point, []
        point.position[self.block.hyper] = hyper
        volume = self.call("factor")
        for point.scores[:] in scores:
            heights.append(volume + self.call("place"))
        return heights

    def mean(self, hyper: Floats) -> tuple[Floats, Floats]:
        """As a position, and as the values of the columns."""
        self.heights(hyper, 0.0)
        map, block = self.chain.map, self.block
        monomials = map.frames.monomials[map.words[FRAME]]
        return map.point.position.copy(), monomials[block.column_monomials] * map.variables[block.variables]

    def log_density(self, position: Floats) -> float:
        workspace = self.chain.workspace
        value = self.chain.target.compiled.call("density", workspace, position, np.zeros(len(position)))
        workspace.take_failure()
        return value if np.isfinite(value) else -np.inf

    def explore(self, position: Floats, known: Iterable[Peak] = ()) -> Mode | None:
        """Climb from here, fitting the sites and the hyperparameters in turn."""
        block, anchor = self.block, None
        for _ in range(MOST_ROUNDS):
            if not (settled := self.settle(position, anchor)):
                return None
            position, anchor = settled
            before = self.height(hyper := position[block.hyper])
            if not (peak := climb(self.height, hyper, list(known), np.inf if block.is_normal else REACH_OF_SITES)):
                return None
            position, anchor = self.mean(peak.point)
            if block.is_normal or peak.height - before < SETTLED_GAIN:
                break
        return peak and Mode(peak, position, self.tuning.sites)

    def settle(self, position: Floats, anchor: Floats | None = None) -> tuple[Floats, Floats] | None:
        """Newton's method for the effects. It leaves their sites in use, and gives the mode and its anchor."""
        block, level = self.block, self.log_density(position)
        anchor = (block.variables == block.pattern.size).astype(float) if anchor is None else anchor
        for _ in range(MOST_NEWTON_STEPS):
            if not (sites := self.tangent_sites(position, anchor)):
                return None
            self.use(sites)
            goal, goal_anchor = self.mean(position[block.hyper])
            gain, share = self.log_density(goal) - level, 1.0
            while gain < 0 and share > 1e-9 and not block.is_normal:
                share /= 3
                gain = self.log_density(position + share * (goal - position)) - level
            if gain >= 0 or block.is_normal:
                position, anchor = position + share * (goal - position), anchor + share * (goal_anchor - anchor)
                level += gain
            if block.is_normal or gain < (SETTLED_GAIN if share == 1 else 1e-2):
                return position, anchor
        return None

    def tangent_sites(self, position: Floats, anchor: Floats, may_be_convex: bool = False) -> Sites | None:
        """All the rows are nudged at once, since each slope depends on its own row alone."""
        block, nudge = self.block, np.zeros(len(position))
        if not len(block.roots):
            return block.empty_sites._replace(anchor=anchor)
        generator = np.random.default_rng(0) if self.is_smooth else self.generator
        nudge[block.effects] = NUDGE * generator.standard_normal(len(block.effects))
        here, there = block.measure(position - nudge), block.measure(position + nudge)
        if here is None or there is None:
            return None
        shift, change = there - here
        self.is_concave &= bool(np.all(np.bincount(block.roots, shift * (change - 1e-6 * shift)) <= 0))
        return _sites(None if may_be_convex else block.roots, (here + there) / 2, shift**2, shift * change, anchor)

    def refitted(self, positions: Floats, hyper: Floats) -> Sites:
        """By regressing each row's slope on its value, which fits the whole posterior and not just its mode."""
        block, sites = self.block, self.tuning.sites
        origin, count, sums = None, 0, np.zeros((4, len(block.roots)))
        for found in map(block.measure, positions):
            if found is not None:
                origin, count = found if origin is None else origin, count + 1
                value, slope = found - origin
                sums += value, slope, value * value, value * slope
        if origin is None or count < 8:
            return sites
        means = sums / count
        spreads = means[2:] - means[0] * means[:2]
        self.use(sites := _sites(block.roots, origin + means[:2], spreads[0], spreads[1], sites.anchor))
        return sites._replace(anchor=self.mean(hyper)[1]) if block.is_crossed else sites


def _sites(roots: Ints | None, centre: Floats, variance: Floats, covariance: Floats, anchor: Floats) -> Sites:
    """Where the density curves upwards in a root, its sites curve as much downwards, so that there is a factor."""
    signs = -1 if roots is None else np.where(np.bincount(roots, covariance) > 0, 1, -1)[roots]
    precisions = signs * covariance / np.where(variance > 0, variance, np.inf)
    return Sites(precisions, centre[1] + precisions * centre[0], anchor)
