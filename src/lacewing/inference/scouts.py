"""Scouts: short extra chains that look for mass that the chains have missed.

Some start as the chains did, some as far out as the priors allow, and some on slopes that lead away from the chains.
One that settles in another mode is weighed, and replaces a chain unless its mass is negligible. The chains then either
move to the better mode, or disagree, which the verdict reports.
"""

from dataclasses import dataclass

import numpy as np

from lacewing.common.arrays import Floats
from lacewing.common.errors import LacewingError
from lacewing.inference.chain import LP, Chain
from lacewing.inference.modes import Scout, are_apart, log_mass, on_slopes, stay_apart, stepped_volume
from lacewing.inference.pool import Pool
from lacewing.inference.progress import Progress
from lacewing.inference.starts import find_start, scatter, start_at
from lacewing.inference.warmup import SOLO_WINDOWS, Warmup, is_climbing

REACHES = (None, 4, 64, None, 16, 0.05, 1024, None, 256, 4, 16, 64)  # None is an ordinary start
SCOUTING_COST = 1e6  # of one gradient for each scout, in the units of `Compiled.costs`
MOST_ROUNDS = 3
MOST_WEIGHED = 3
WEIGHING_WINDOWS = (40, 40, 100)
LEAST_LOG_SHARE = -6.0  # of a mode that matters


@dataclass
class Scouting:
    warmup: Warmup
    seeds: np.random.SeedSequence

    def run(self) -> None:
        """A far better mode may have neighbours of its own, so the search then goes on from there."""
        target = self.warmup.chains[0].target
        functions = ["density", *(transition.function for transition in target.transitions)]
        count = min(len(REACHES), int(SCOUTING_COST / sum((target.compiled.costs[name] for name in functions), 1)))
        heights = self.warmup.heights[:, self.warmup.heights.shape[1] // 2 :].copy()
        for _ in range(MOST_ROUNDS):
            if not self._round(count, heights):
                break

    def _round(self, count: int, heights: Floats) -> bool:
        """Whether it found a mode that makes the chains' own negligible. It keeps their heights up to date."""
        chains = self.warmup.chains
        rough = [_rough_mass(chain, own) for chain, own in zip(chains, heights, strict=True)]
        best = int(np.argmax(rough))
        home, spread = self._twin(chains[best]), float(np.median(heights.std(axis=1)))
        scouts = [*self._on_slopes(home, 2 * count), *filter(None, map(self._started, REACHES[:count]))]
        if not scouts:
            return False
        party = self._party(scouts)
        for size, depth in SOLO_WINDOWS:
            last = party.solo_window(size * party.factor, depth)
        found = last[:, -heights.shape[1] :]
        self._note_blocked([scout for scout in scouts if not scout.is_lost])
        self.warmup.is_cramped |= any(
            not (scout.is_lost or is_climbing(own[None])) and scout.target.is_at_limit(scout.workspace, scout.position)
            for scout, own in zip(scouts, last, strict=True)
        )
        masses = np.array([_rough_mass(scout, own) for scout, own in zip(scouts, found, strict=True)])
        # A rough mass from so few draws may be far too low, as where a scout is still on its way up.
        is_hopeful = masses > rough[best] + 3 * LEAST_LOG_SHARE - 6 * spread
        known, others = [self._twin(chain) for chain in chains], list[Scout]()
        for scout in (scouts[k] for k in np.argsort(-masses) if is_hopeful[k] and not scouts[k].is_lost):
            if len(others) < MOST_WEIGHED and all(are_apart(each, scout, spread) for each in (*known, *others)):
                others.append(scout)
        if not others:
            return False
        (own_mass, *weights), (_, *their_heights), (window, *windows) = self._weigh([home, *others])
        # A chain is the more easily spared if another is in its mode, and if its mass is low.
        is_alone = [all(are_apart(twin, o, spread) for o in known[:k]) for k, twin in enumerate(known)]
        spare = [k for k in np.lexsort((rough, is_alone)).tolist() if k != best or len(chains) == 1]
        for k, place in zip(np.argsort(weights)[::-1], spare, strict=False):
            is_wanted = len(chains) > 1 or weights[k] > own_mass
            if is_wanted and weights[k] > max(own_mass, *weights) + LEAST_LOG_SHARE:
                chains[place].take_place_of(others[k])
                heights[place] = their_heights[k][-heights.shape[1] :]
        if len(chains) == 1 and max(weights) < own_mass - LEAST_LOG_SHARE:
            rivals = [k for k, weight in enumerate(weights) if weight > own_mass + LEAST_LOG_SHARE]
            if any(stay_apart(home, window, others[k], windows[k]) for k in rivals):
                self.warmup.doubts.append("There is another mode of like mass, which one chain cannot show.")
        return max(weights) > own_mass - LEAST_LOG_SHARE

    def _new(self) -> Scout:
        chain = self.warmup.chains[0]
        scout = Scout(chain.target, self.seeds.spawn(1)[0], self.warmup.max_depth)
        scout.controls.target_accept = chain.controls.target_accept
        return scout

    def _twin(self, chain: Chain) -> Scout:
        twin = self._new()
        twin.take_place_of(chain)
        return twin

    def _party(self, scouts: list[Scout]) -> Warmup:
        return Warmup([*scouts], Pool(self.warmup.pool.threads, Progress(len(scouts))), self.warmup.max_depth, None)

    def _started(self, reach: float | None) -> Scout | None:
        scout = self._new()
        try:
            if reach is None:
                find_start(scout, {})
            return scout if reach is None or scatter(scout, reach) else None
        except LacewingError:  # starts are scarce, but the chains have theirs
            return None

    def _on_slopes(self, home: Scout, most: int) -> list[Scout]:
        target = home.target
        scanned = np.argsort(np.isin(np.arange(target.dimension), target.effects), kind="stable")[:most]
        scouts = [(self._twin(home), point) for point in on_slopes(home, home.position, home.metric.scales, scanned)]
        return [scout for scout, point in scouts if start_at(scout, point)]

    def _weigh(self, scouts: list[Scout]) -> tuple[list[float], Floats, list[Floats]]:
        """Their log masses, and their log densities and positions by draw."""
        party, depth = self._party(scouts), SOLO_WINDOWS[-1][1]
        for size in WEIGHING_WINDOWS[:-1]:
            party.solo_window(size * party.factor, depth)
        stats, positions = party.draw(WEIGHING_WINDOWS[-1] * party.factor, depth, head_start=3)
        masses = [log_mass(*each) for each in zip(scouts, stats[..., LP], positions, strict=True)]
        is_usable = np.isfinite(masses) & ~np.array([scout.is_lost for scout in scouts])
        return np.where(is_usable, masses, -np.inf).tolist(), stats[..., LP], list(positions)

    def _note_blocked(self, scouts: list[Scout]) -> None:
        """An unknown that no update can move is not thereby constant, if it has been held at two values."""
        stepped, everyone = self.warmup.chains[0].target.stepped, [*self.warmup.chains, *scouts]
        if stepped and stepped.blocked:
            values = np.array([chain.watch.state[chain.watch.slots] for chain in everyone])
            held = np.where([stepped.blocked(chain.workspace) for chain in everyone], values, np.nan)
            differs = np.fmax.reduce(held) > np.fmin.reduce(held)
            self.warmup.not_constant = sorted({*self.warmup.not_constant, *np.flatnonzero(differs).tolist()})


def _rough_mass(chain: Chain, log_densities: Floats) -> float:
    mass = log_densities.mean() + chain.metric.log_volume() + stepped_volume(chain)
    return float(mass) if np.isfinite(mass) else -np.inf
