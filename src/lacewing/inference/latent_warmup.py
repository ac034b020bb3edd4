"""Warm-up for a latent Gaussian model: find the modes, start the chains about them, and refit to a few short windows.

Where that fails, or the chains cost more operations for an effective draw than NUTS would, it gives way to NUTS.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import cast

import numpy as np

from lacewing.common.arrays import Floats
from lacewing.inference.chain import DIVERGING, LP, STEPS
from lacewing.inference.latent.chain import JUMPS, JUMPS_TAKEN, SPOILED, LatentChain, Schedule, Tuning
from lacewing.inference.latent.laplace import Laplace
from lacewing.inference.latent.peaks import Peak, long_tails
from lacewing.inference.latent.proposal import Normal, Proposal, fit_mixture
from lacewing.inference.latent.scores import FRAME, costs
from lacewing.inference.latent.scouts import find_modes
from lacewing.inference.mixing import effective_size, split
from lacewing.inference.state import State
from lacewing.inference.warmup import Warmup, Window

WINDOWS = (12, 20, 32)  # draws of each chain; the sites are fitted again after all but the last
FURTHER_WINDOWS = (64, 64)  # while the chains mix slowly
CHEAP_COST, MOST_LENGTHENING = 1e9, 6  # windows that cost less than this in all are lengthened
HEAD_START = 10, 100  # while the sites change, and then: a step that adapts gently ends near its best
POINTS_FOR_SITES = 24
START_SPREAD = 1.5  # of the peak's sds
GOOD_EFFICIENCY, LEAST_EFFICIENCY = 0.15, 0.025  # effective draws for each draw
MOST_SPOILED, MOST_DIVERGING = 0.03, 0.05
STAYING_SHARE, GOOD_JUMPS, MOST_JUMPS = 0.3, 2, 8
MOST_COST_OVER_NUTS = 4.0  # the guess at what NUTS would cost is the least that it could


@dataclass
class LatentWarmup(Warmup):
    peaks: list[Normal] = field(default_factory=list)  # of the hyperparameters' posterior
    tails: list[Normal] = field(default_factory=list)
    again: int = 0  # times that the run has asked for more warm-up

    def __post_init__(self) -> None:
        self.members = cast(list[LatentChain], self.chains)
        self.block = self.members[0].block
        self.density_cost = self.chains[0].target.compiled.costs["density"]
        self.costs = costs(self.block, self.density_cost)

    def plan(self, length: int | None, with_scouts: bool) -> None:
        sizes = np.array(WINDOWS) * np.clip(CHEAP_COST / (8 * sum(WINDOWS) * sum(self.costs)), 1, MOST_LENGTHENING)
        sizes *= 4 / min(len(self.chains), 4) if length is None else length / sizes.sum()
        *first, last = np.diff(np.round(np.cumsum([0, *sizes]))).astype(int).tolist()
        further = [Window("further", size * last // WINDOWS[-1]) for size in FURTHER_WINDOWS if length is None]
        self.agenda = [Window("modes"), *(Window("sites", size) for size in first), Window("last", last), *further]

    def plan_again(self, pooled_draws: int) -> None:
        self.again += 1
        self.agenda = [Window("sites", self.share(pooled_draws // 4)), Window("last", self.share(pooled_draws // 2))]

    def run(self, scout: Callable[[], None]) -> None:
        self.is_cramped = self.again > 2
        while self.agenda and not self.is_cramped:
            kind, size, _ = self.agenda[0]
            if kind == "modes":
                self.is_cramped = not self._start()
            elif size and (kind != "further" or not self.settled):
                self._window(size, kind)
            del self.agenda[0]
        for chain in self.chains:
            chain.controls.adapted = -1

    def save(self) -> State:
        parts = {name: [list(part) for part in getattr(self, name)] for name in ("peaks", "tails")}
        return super().save() | parts | {"again": self.again}

    def restore(self, state: State) -> None:
        super().restore(state)
        self.peaks, self.tails = ([Normal(*part) for part in state[name]] for name in ("peaks", "tails"))
        self.again = state["again"]

    def _start(self) -> bool:
        laplace = Laplace(self.members[0], self.chains[0].generator)
        if not (found := find_modes(laplace, [chain.position.copy() for chain in self.chains], self.costs[0])):
            return False
        peaks = found[1]
        total = np.logaddexp.reduce([peak.log_mass for peak in peaks])
        self.peaks, self.tails = (
            [Normal(math.exp(min(part.log_mass - total, 0)), part.point, part.covariance) for part in parts]
            for parts in (peaks, [tail for peak in peaks for tail in long_tails(laplace.height, peak)])
        )
        proposal = Proposal.of([*self.peaks, *self.tails], self.peaks)
        self._share(replace(laplace.tuning, proposal=proposal, schedule=Schedule(1, 1.0)))
        for k, chain in enumerate(self.members):
            self._start_near(chain, peaks[k % len(peaks)], laplace)
            chain.controls.step = 1.0
        return True

    def _start_near(self, chain: LatentChain, peak: Peak, laplace: Laplace) -> None:
        """More widely spread than the posterior, unless the density is zero there."""
        offset = np.linalg.cholesky(peak.covariance) @ chain.generator.standard_normal(len(peak.point))
        scores = chain.generator.standard_normal(len(chain.kept.scores))
        for share in (1, 0.3, 0.1, 0):
            height = laplace.height(hyper := peak.point + share * START_SPREAD * offset)
            chain.kept.scores[:] = share * scores
            if np.isfinite(laplace.heights(hyper, chain.kept.scores)[0]) and height > peak.height - 10 - 3 * len(
                offset
            ):
                break
        chain.position[:] = laplace.chain.map.point.position

    def _share(self, tuning: Tuning) -> None:
        tuning.entries = tuning.entries or self.block.entries(tuning.sites)
        for chain in self.members:
            chain.tuning = tuning

    def _window(self, size: int, kind: str) -> None:
        for chain in () if self.drawn else self.members:
            chain.counts[:] = 0
        stats, positions = self.draw(size, self.max_depth, head_start=HEAD_START[kind != "sites"])
        if size < 8:
            return
        stats, positions = stats[:, size // 6 :], positions[:, size // 6 :]
        hyper, tuning = positions[..., self.block.hyper], self.members[0].tuning
        assert tuning is not None
        series = np.concatenate([hyper, stats[..., LP, None]], axis=2).transpose(2, 0, 1)
        efficiency = min(float(np.nan_to_num(effective_size(split(series))).min()) / series[0].size, 1)
        counts = np.sum([chain.counts for chain in self.members], axis=0)
        draws = hyper.reshape(series[0].size, -1)
        if len(self.block.hyper):
            fitted = fit_mixture(draws, max(efficiency, 0.2) * len(draws), self.peaks, self.tails)
            schedule = _schedule(counts[JUMPS_TAKEN] / counts[JUMPS])
            tuning = replace(tuning, proposal=Proposal.of(fitted, self.peaks), schedule=schedule)
        laplace = Laplace(self.members[0], self.chains[0].generator)
        laplace.tuning = tuning
        if kind == "sites" and len(self.block.roots) and not self.block.is_normal:
            count = POINTS_FOR_SITES // (2 if self.agenda[1].kind == "sites" else 1)
            points = positions.reshape(len(draws), -1)[np.linspace(0, len(draws) - 1, count).astype(int)]
            tuning = replace(tuning, sites=laplace.refitted(points, self.peaks[0].mean), entries=None)
        elif kind != "sites":
            is_unsound = counts[SPOILED] > MOST_SPOILED * counts[JUMPS] or stats[..., DIVERGING].mean() > MOST_DIVERGING
            is_poor = is_unsound or efficiency < LEAST_EFFICIENCY or self._is_dearer(stats, efficiency, laplace)
            self.settled = bool(efficiency > GOOD_EFFICIENCY and tuning.schedule.jumps <= GOOD_JUMPS and not is_poor)
            self.is_cramped = bool(is_poor and len(self.agenda) == 1 and size >= WINDOWS[-1])
        self._share(tuning)
        step = math.exp(np.mean([math.log(chain.controls.step) for chain in self.chains]))
        for chain in self.members:
            chain.controls.step = step

    def _is_dearer(self, stats: Floats, efficiency: float, laplace: Laplace) -> bool:
        """Than NUTS, which takes at least as many steps as the ratio of the effects' sds to their conditional sds."""
        schedule, map, pattern = laplace.tuning.schedule, laplace.chain.map, self.block.pattern
        moves = (schedule.jumps + schedule.walks) * bool(len(self.block.hyper))
        cost = (moves * self.costs[0] + max(stats[..., STEPS].mean() - moves, 1) * self.costs[1]) / efficiency
        laplace.mean(self.peaks[0].mean)
        mean, map.point.scores[:] = map.variables[:-1].copy(), laplace.chain.kept.scores
        laplace.call("place")
        values = map.frames.values[map.words[FRAME], : len(pattern.rows)]
        pivots = values[pattern.starts[:-1]]
        places, rows, columns = pattern.downward.T
        diagonal = pivots + np.bincount(rows, values[places] ** 2 * pivots[columns], pattern.size)
        inflation = float(np.mean(diagonal * (map.variables[:-1] - mean) ** 2))
        steps = 2 * 3 * pattern.size**0.25 * math.sqrt(max(inflation, 1))  # two draws for each effective one
        return bool(cost > MOST_COST_OVER_NUTS * steps * (self.density_cost + 60 * pattern.size))


def _schedule(acceptance: float) -> Schedule:
    """Enough jumps that most iterations move. The fewer are taken, the more it falls to the walk."""
    jumps = math.log(STAYING_SHARE) / math.log1p(-min(max(acceptance, 0.01), 0.99))
    return Schedule(int(np.clip(round(jumps), 1, MOST_JUMPS)), float(np.clip(0.08 * jumps**2, 0.1, MOST_JUMPS / 2)))
