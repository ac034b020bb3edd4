"""Warm-up: windows of draws, after each of which the centring, the metric and the step are fitted again.

At first each chain adapts alone, since they are far apart. Then they pool their draws, which makes the windows
several times shorter than one chain would need. Nothing here reads the clock, so a seed fixes the outcome.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from lacewing.common.arrays import Floats
from lacewing.inference import flows
from lacewing.inference.chain import LP, STEP, Chain, evaluate_each
from lacewing.inference.curvature import extreme_directions
from lacewing.inference.first_check import is_costly
from lacewing.inference.flows import Flows, fit_flows
from lacewing.inference.metric import LowRank, fit_metric, fit_scales
from lacewing.inference.modes import centred, log_mass
from lacewing.inference.nuts import DEEPEST
from lacewing.inference.pacing import Pace, choose_pace, is_worth_flows, slow_coordinates
from lacewing.inference.pool import Pool, Rows
from lacewing.inference.sites import refit_sites
from lacewing.inference.state import State

SOLO_WINDOWS = ((8, 4), (8, 5), (12, 5), (16, 6), (24, 7))  # draws, and the depth of tree that they may use
MOST_CLIMBING_WINDOWS = 6  # more of the last, while a chain is still on its way up
POOLED_WINDOWS = ((120, 8), (200, 9), (400, DEEPEST))  # draws of all chains together, and depth
FURTHER_WINDOWS = (400, 800, 800, 1600, 1600)  # until settled
STEP_WINDOW = 240
LEAST_WINDOW = 20
LEAST_FOR_FLOWS = 500  # draws of a warm-up whose length is fixed
CERTAIN = "solo", "pooled", "step", "sites", "last"  # kinds of window
MOST_STORED = 20_000_000  # numbers of a window that go into the metric
LEAST_FOR_THREADS = 1000  # coordinates
NEGLIGIBLE_LOG_MASS = 10.0
SLOWER_WITH_UPDATES = 3  # one-at-a-time updates need longer to forget their start
DRAWS_PER_COORDINATE = 6  # that settle a metric, where they are costly
COSTLY_STEP_WINDOW = 160
ROUND_SECONDS = 15.0  # a longer window is drawn in parts, so that it can be saved on the way


class Window(NamedTuple):
    kind: str  # solo, climbing, scouts, pooled, further, step, flows or pace
    size: int = 0
    depth: int = DEEPEST


@dataclass
class Warmup:
    chains: list[Chain]
    pool: Pool
    max_depth: int
    columns: int | None  # of a row of values, where the warm-up's draws are kept
    after_round: Callable[[], None] = lambda: None  # called whenever the warm-up could be saved
    notices: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)  # for the verdict
    not_constant: list[int] = field(default_factory=list)  # stepped unknowns that can have more than one value
    length: int = 0
    kept: list[tuple[Floats, Floats]] = field(default_factory=list)  # stats and values, by window
    agenda: list[Window] = field(default_factory=list)  # the present window, and those that may follow
    heights: Floats = field(default_factory=lambda: np.zeros((0, 0)))  # log densities of the latest solo window
    settled: bool = True
    is_fixed: bool = False  # in length
    is_cramped: bool = False  # a scout has settled against the limit on a count, so a mode may lie beyond it
    drawn: Rows | None = None  # of the present window

    def plan(self, length: int | None, with_scouts: bool) -> None:
        """To warm up for the given number of draws, or until settled."""
        windows = [Window("solo", *window) for window in SOLO_WINDOWS]
        windows += [Window("pooled", self.share(size), depth) for size, depth in POOLED_WINDOWS]
        windows += self._last_windows(STEP_WINDOW)[: None if length is None or length >= LEAST_FOR_FLOWS else 1]
        sizes = [window.size * self.factor for window in windows]
        if length is not None:
            sizes = np.diff(np.round(np.cumsum([0, *sizes]) * length / sum(sizes))).astype(int).tolist()
        windows = [window._replace(size=size) for window, size in zip(windows, sizes, strict=True)]
        solo, pooled = ([window for window in windows if window.kind == kind] for kind in ("solo", "pooled"))
        last = windows[len(solo) + len(pooled) :]
        if length is None:
            climbing = [solo[-1]._replace(kind="climbing")] * MOST_CLIMBING_WINDOWS
            if is_costly(target := self.chains[0].target):
                enough = 1 + sum(size < DRAWS_PER_COORDINATE * target.dimension for size, _ in POOLED_WINDOWS)
                pooled[enough:] = [window._replace(kind="further") for window in pooled[enough:]]
                solo, last = solo[:-1], self._last_windows(COSTLY_STEP_WINDOW)
            solo += climbing
            pooled += [Window("further", self.share(size) * self.factor) for size in FURTHER_WINDOWS]
        self.agenda, self.is_fixed = [*solo, *[Window("scouts")] * with_scouts, *pooled, *last], length is not None

    def plan_again(self, pooled_draws: int) -> None:
        self.agenda = [Window("pooled", self.share(pooled_draws)), *self._last_windows(2 * STEP_WINDOW)]

    def _last_windows(self, size: int) -> list[Window]:
        """The flows and their pace are left out if the step's window finds nothing slow, unless the length is fixed."""
        target, step = self.chains[0].target, Window("step", self.share(size))
        if not (target.moves_by_nuts_alone and 1 < target.dimension <= flows.MOST_COORDINATES):
            return [step]
        needed = max(flows.FEWEST_DRAWS, flows.DRAWS_PER_COORDINATE * target.dimension)
        return [step, Window("flows", self.share(needed)), step._replace(kind="pace")]

    def run(self, scout: Callable[[], None]) -> None:
        """Work through the agenda."""
        while self.agenda and not self.is_cramped:
            kind, size, depth = self.agenda[0]
            if kind == "solo" or (kind == "climbing" and is_climbing(self.heights)):
                self.heights = self.solo_window(size, depth)
            elif kind == "scouts":
                scout()
            elif kind == "pooled" or (kind == "further" and not self.settled):
                self.settled = self.pooled_window(size, depth)
                self.is_cramped |= self.chains[0].target.is_unfit([chain.workspace for chain in self.chains])
            elif kind == "step":
                self.step_window(size)
            elif kind == "flows":
                self.flows_window(size)
            elif kind == "pace":
                self._choose_pace(*self.draw(size, self.max_depth, head_start=-1))
            del self.agenda[0]

    def save(self) -> State:
        lists = {name: list(getattr(self, name)) for name in ("notices", "doubts", "not_constant", "kept", "agenda")}
        return lists | {name: getattr(self, name) for name in ("length", "heights", "settled", "is_fixed", "drawn")}

    def restore(self, state: State) -> None:
        for name in ("notices", "doubts", "not_constant", "kept"):
            setattr(self, name, list(state[name]))
        self.agenda = [Window(*window) for window in state["agenda"]]
        self.length, self.heights, self.settled = state["length"], state["heights"], state["settled"]
        self.is_fixed, self.drawn = state["is_fixed"], state["drawn"] and Rows(*state["drawn"])

    @property
    def factor(self) -> int:
        return SLOWER_WITH_UPDATES if self.chains[0].target.moves_locally else 1

    def share(self, pooled_draws: int) -> int:
        return max(LEAST_WINDOW, pooled_draws // min(len(self.chains), 4))

    def draw(self, size: int, depth: int, head_start: int = 0) -> tuple[Floats, Floats]:
        """Statistics and positions, as (chain, draw, column).

        A head start makes the step adapt more gently, and -1 fixes it.
        """
        chains = self.chains
        rows, done = Rows.allocate(len(chains), size, self.columns, chains[0].target.dimension), 0
        if self.drawn:
            done = self.drawn.stats.shape[1]
            rows.between(0, done).assign(self.drawn)
        else:
            for chain in chains:
                chain.controls.adapted, chain.controls.max_depth = head_start, min(depth, self.max_depth)
                chain.controls.may_split = head_start != 0
                chain.flows = chain.flows if head_start < 0 else Flows.none(len(chain.tree.work))
                _set_pace(chain, Pace())
                chain.forget_watch()
        certain = sum(window.size for window in self.agenda[1:] if self.is_fixed or window.kind in CERTAIN)
        self.pool.progress.begin("warm-up", self.length + size + certain, self.length + done)
        for length in self.pool.rounds(chains, rows, done, size, 1, ROUND_SECONDS):
            self.drawn = rows.between(0, length)
            self.after_round()
        self.length, self.drawn = self.length + size, None
        if rows.values is not None:
            self.kept.append((rows.stats, rows.values))
        assert rows.positions is not None
        return rows.stats, rows.positions

    def for_groups(self, function: Callable[[slice], Floats], count: int) -> list[Floats]:
        """Long arrays gain from a thread for each chain, and short ones from NumPy taking all chains at once."""
        if self.chains[0].target.dimension < LEAST_FOR_THREADS:
            return [function(slice(0, count))]
        return list(self.pool.threads.map(function, (slice(k, k + 1) for k in range(count))))

    def _centred(self, chains: list[Chain], windows: Floats, in_common: bool) -> Floats:
        """As `centred`, once the sites have been fitted again."""
        if len(chains[0].target.effects):
            refit_sites(chains, windows, in_common, self.for_groups)
        return np.concatenate(self.for_groups(lambda own: centred(chains[own], windows[own]), len(chains)), axis=1)

    def solo_window(self, size: int, depth: int) -> Floats:
        """Gives the log densities, by chain and draw."""
        stats, positions = self.draw(size, depth)
        windows, dimension = positions[:, size // 4 :].copy(), positions.shape[2]
        if windows.shape[1] >= 4 and dimension:
            before = np.array([chain.metric.scales[:dimension] for chain in self.chains])
            draws, gradients = self._centred(self.chains, windows, False)
            for chain, scales in zip(self.chains, fit_scales(draws, gradients, before), strict=True):
                chain.metric, chain.controls.step = LowRank.padded(scales), np.sqrt(chain.controls.step * 0.25)
        return stats[..., LP]

    def pooled_window(self, size: int, depth: int = DEEPEST) -> bool:
        """Whether the window found the chains together, and the metric much as it was."""
        stats, positions = self.draw(size, depth, head_start=3)
        if size < 8:
            return False
        target = self.chains[0].target
        stride = 1 + positions.size // MOST_STORED
        windows = positions[:, : size // 8 : -stride][:, ::-1]
        log_densities = stats[:, size // 2 :, LP]
        stragglers = self.stragglers(log_densities, windows)
        chains = [chain for k, chain in enumerate(self.chains) if k not in stragglers]
        windows = np.ascontiguousarray(np.delete(windows, stragglers, axis=0))
        fits_as_before = True
        if target.dimension:
            draws, gradients = self._centred(chains, windows, True).reshape(2, -1, target.dimension)
            before, cost = chains[0].metric, target.compiled.costs["density"]
            if target.metric:
                metric = target.metric.refit(draws, gradients, cost)
            else:
                scales = before.scales[: target.dimension]
                metric = fit_metric(draws, gradients, scales, cost, partial(extreme_directions, chains))
            with np.errstate(all="ignore"):
                fits_as_before = before.misfit(draws, gradients) < 1.5 * metric.misfit(draws, gradients) + 0.15
            for chain in chains:
                chain.metric = metric
        for position, k in enumerate(stragglers):
            self.chains[k].take_place_of(chains[position % len(chains)])
        halves = np.stack(np.split(stats[:, size % 2 :, LP], 2, axis=1))
        together = halves.mean(axis=2).var() <= 0.5 * halves.var(axis=2).mean()
        return bool(fits_as_before and together and not stragglers)

    def stragglers(self, log_densities: Floats, windows: Floats) -> list[int]:
        """Chains in a mode of negligible mass. That is density times volume, so a low but wide mode is spared."""
        heights = log_densities.mean(axis=1)
        margin = NEGLIGIBLE_LOG_MASS + 3 * log_densities[np.argmax(heights)].std()
        if not np.ptp(heights) > margin / 2:
            return []
        masses = np.array([log_mass(*each) for each in zip(self.chains, log_densities, windows, strict=True)])
        is_elsewhere = np.abs(heights - heights[np.argmax(masses)]) > margin / 2
        behind = np.flatnonzero((masses < masses.max() - margin) & is_elsewhere).tolist()
        for k in behind:
            self.notices.append(
                f"Chain {k + 1} was restarted in warm-up from another chain's position. It was in a region with "
                f"negligible probability, {masses.max() - masses[k]:.3g} log units below the best."
            )
        return behind

    def step_window(self, size: int) -> None:
        """Settle on one step for all chains, and end the adaptation."""
        stats, positions = self.draw(size, self.max_depth, head_start=10)
        steps = stats[:, size // 4 :, STEP]
        self._choose_pace(stats, positions)
        if not self.is_fixed and not is_worth_flows(self.chains[0].target, positions):
            del self.agenda[1:]
        common = np.exp(np.median(np.log(steps).mean(axis=1))) if steps.size and steps.all() else np.inf
        for chain, own in zip(self.chains, steps, strict=True):
            if np.isfinite(common):
                # A chain that needs a far smaller step is somewhere else, and would stall on the common one.
                chain.controls.step = min(common, 2 * np.exp(np.log(own).mean()))
            chain.controls.adapted = -1

    def flows_window(self, size: int) -> None:
        stats, positions = self.draw(size, self.max_depth, head_start=-1)
        target, width = self.chains[0].target, len(self.chains[0].tree.work)
        if size >= LEAST_WINDOW and len(slowest := slow_coordinates(positions)):
            gradients = evaluate_each(self.chains, "density", positions, target.dimension)[1]
            found = fit_flows(np.concatenate(positions), np.concatenate(gradients), slowest, width)
            for chain in self.chains:
                chain.flows = found
        if not self.is_fixed and not len(self.chains[0].flows.rates):
            self._choose_pace(stats, positions)
            del self.agenda[1:]

    def _choose_pace(self, stats: Floats, positions: Floats) -> None:
        if stats.shape[1] >= LEAST_WINDOW:
            pace = choose_pace(self.chains[0].target, stats, positions)
            for chain in self.chains:
                _set_pace(chain, pace._replace(least_depth=min(pace.least_depth, self.max_depth - 1)))


def _set_pace(chain: Chain, pace: Pace) -> None:
    for name, value in pace._asdict().items():
        chain.controls[name] = value


def is_climbing(log_densities: Floats) -> bool:
    """Whether some chain has risen over the window by more than its own late wandering explains."""
    early, late = log_densities[:, :4], log_densities[:, log_densities.shape[1] // 2 :]
    jitter = np.median(np.abs(np.diff(late, axis=1)), axis=1)
    return bool((late.mean(axis=1) - early.mean(axis=1) > 10 + 5 * jitter).any())
