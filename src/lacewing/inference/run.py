"""A run: start, warm up, and sample until converged or until it is plain that more draws will not help."""

import math
import time
from collections.abc import Sequence

import numpy as np

from lacewing import limits
from lacewing.errors import LacewingError
from lacewing.inference.chain import STATS, Chain
from lacewing.inference.convergence import MAX_DIVERGENCE_RATE, Verdict, judge, listing
from lacewing.inference.draws import Draws
from lacewing.inference.metric import Floats
from lacewing.inference.pool import Pool, helping, open_pool
from lacewing.inference.progress import show_progress
from lacewing.inference.settings import Settings
from lacewing.inference.starts import find_start
from lacewing.inference.warmup import Warmup
from lacewing.model.quantities import Quantity
from lacewing.model.target import Inits, Target

FIRST_DRAWS = 1000
MOST_DRAWS_PER_ESS = 1000  # a chain stops at this many times `min_ess`
PATIENT_DRAWS = 16_000  # before this many, a run is never given up
ACCEPTANCE_TARGETS = (0.8, 0.9, 0.96, 0.99, 0.998)  # each is tried if the one before diverges
SLOW_SHORTFALL = 8  # a first batch that falls this far short is worth a longer warm-up
MOST_SCOUTS, SCOUTING_COST = 12, 1e6  # of one gradient for each scout, in the units of `Compiled.costs`
ROUND_SECONDS = 0.5
UNMONITORED_R_HAT = 1.1

DIVERGING = list(STATS).index("diverging")


class Run:
    def __init__(self, target: Target, recorded: list[Quantity], settings: Settings, inits: Sequence[Inits]) -> None:
        self.target = target
        self.recorded = recorded
        self.settings = settings
        self.inits = inits
        self.columns = sum(len(quantity.elements) for quantity in recorded)
        self.row_bytes = 8 * settings.chains * (self.columns + len(STATS))
        self.notices: list[str] = []
        self.verdict: Verdict | None = None
        self.interrupted = False
        self.chains: list[Chain] = []
        self.warmup_length = 0
        self.warmup_draws: Draws | None = None
        self.target_accept = settings.target_accept or ACCEPTANCE_TARGETS[0]
        self.drop_draws()
        needed = (settings.draws or FIRST_DRAWS) * self.row_bytes
        if needed > limits.DRAW_BYTES:
            raise LacewingError(
                f"the draws would take {needed / 2**30:.1f} GiB, and the limit is {limits.DRAW_BYTES // 2**30} GiB",
                mend="Monitor fewer quantities, or take fewer draws and thin them.",
            )

    def drop_draws(self) -> None:
        self.length = 0
        self.stats = np.zeros((self.settings.chains, 0, len(STATS)))
        self.values = np.zeros((self.settings.chains, 0, self.columns))
        for chain in self.chains:
            chain.forget_watch()

    @property
    def draws(self) -> Draws:
        return self._as_draws(self.stats[:, : self.length], self.values[:, : self.length])

    def _as_draws(self, stats: Floats, values: Floats) -> Draws:
        names = list(STATS) if self.target.dimension else ["lp"]
        return Draws(self.recorded, values, {name: stats[..., k].astype(STATS[name]) for k, name in enumerate(names)})

    def execute(self) -> None:
        """Ctrl-C keeps the draws so far, if there are any."""
        settings = self.settings
        with show_progress(settings.chains, settings.progress) as progress, open_pool(settings.cores, progress) as pool:
            try:
                while (wider := self._attempt(pool)) is not None:
                    self.target = wider
            except KeyboardInterrupt:
                if not self.length:
                    raise
                self.interrupted, self.verdict = True, None
        self._notice_unmonitored()

    def _attempt(self, pool: Pool) -> Target | None:
        """The whole run on one target. Gives a wider target if the draws outgrow this one."""
        settings = self.settings
        seeds = np.random.SeedSequence(settings.seed).spawn(settings.chains)
        self.chains = [Chain(self.target, seed, settings.max_depth) for seed in seeds]
        pool.each(self.chains, lambda k: find_start(self.chains[k], self.inits[k]))
        with helping(self.chains, settings.cores):
            return self._sample(pool)

    def _sample(self, pool: Pool) -> Target | None:
        settings = self.settings
        warmup = Warmup(self.chains, pool, settings.max_depth, self.columns if settings.keep_warmup else None)
        self._aim_at(self.target_accept)
        warmup.run(settings.warmup, self._scouts())
        self.notices = warmup.notices
        may_adapt, may_lengthen = settings.warmup is None, settings.warmup is None and settings.draws is None
        goal = settings.draws or FIRST_DRAWS
        self._after_warmup(warmup)
        while True:
            self._extend(pool, min(goal, max(FIRST_DRAWS, 4 * self.length)), goal)
            if (wider := self.target.outgrown([chain.workspace for chain in self.chains])) is not None:
                return wider
            if may_adapt and self._diverges() and self._aim_higher():
                warmup.again(800)
            elif self.length < goal:
                continue
            elif settings.draws is not None:
                return None
            elif (verdict := self._judge()).shortfall > SLOW_SHORTFALL and may_lengthen:
                may_lengthen = False
                warmup.again(4 * FIRST_DRAWS)
            elif goal := self._next_goal(verdict):
                continue
            else:
                return None
            goal = settings.draws or FIRST_DRAWS
            self._after_warmup(warmup)

    def _scouts(self) -> list[Chain]:
        """Short extra chains from other starts, where they are cheap and the user has left the start to the engine."""
        settings, costs = self.settings, self.target.compiled.costs
        if settings.warmup is not None or any(self.inits):
            return []
        count = min(MOST_SCOUTS, int(SCOUTING_COST / (1 + costs["density"] + costs.get("update", 0))))
        seeds = np.random.SeedSequence((settings.seed, 1)).spawn(count)
        scouts = [Chain(self.target, seed, settings.max_depth) for seed in seeds]
        for found, scout in enumerate(scouts):
            try:
                find_start(scout, {})
            except LacewingError:  # starts are scarce, but the chains have theirs
                return scouts[:found]
            scout.controls.target_accept = self.target_accept
        return scouts

    def _after_warmup(self, warmup: Warmup) -> None:
        self.drop_draws()
        self.warmup_length = warmup.length
        if warmup.kept:
            self.warmup_draws = self._as_draws(
                *(np.concatenate(part, axis=1) for part in zip(*warmup.kept, strict=True))
            )

    def _aim_at(self, acceptance: float) -> None:
        self.target_accept = acceptance
        for chain in self.chains:
            chain.controls.target_accept = acceptance

    def _aim_higher(self) -> bool:
        higher = [target for target in ACCEPTANCE_TARGETS if target > self.target_accept]
        if higher and self.settings.target_accept is None:
            self._aim_at(higher[0])
            return True
        return False

    def _diverges(self) -> bool:
        """The first batch is held to half the allowed rate, which spares a long run from starting again late."""
        allowed = MAX_DIVERGENCE_RATE * (0.5 if self.length <= FIRST_DRAWS else 1)
        return bool(self.stats[:, : self.length, DIVERGING].mean() > allowed)

    def _judge(self) -> Verdict:
        self.verdict = judge(self.draws, self.settings.min_ess)
        return self.verdict

    def _next_goal(self, verdict: Verdict) -> int:
        """How many draws a chain should have at the next check, or 0 to stop."""
        if not verdict.failing:
            return 0
        most = min(MOST_DRAWS_PER_ESS * max(self.settings.min_ess, 400), limits.DRAW_BYTES // self.row_bytes)
        if self.length >= most:
            self.notices.append(f"The run stopped at its limit of {most:,} draws a chain.")
            return 0
        is_hopeless = verdict.stuck or verdict.too_many_divergences or self.length * verdict.shortfall > 4 * most
        if is_hopeless and self.length >= (PATIENT_DRAWS if self.target.has_updates else PATIENT_DRAWS // 4):
            self.notices.append("The run stopped early, since more draws were not bringing the chains together.")
            return 0
        growth = min(max(1.25 * verdict.shortfall, 1.5), 4)
        return min(most, 100 * math.ceil(self.length * growth / 100))

    def _extend(self, pool: Pool, length: int, goal: int) -> None:
        """Draw in short rounds, so that the chains stay level however few cores there are."""
        if self.stats.shape[1] < goal:
            self.stats, self.values = (_lengthened(array, self.length, goal) for array in (self.stats, self.values))
        pool.progress.begin("sampling", goal, self.length)
        size = 20
        while self.length < length:
            rows = slice(self.length, min(self.length + size, length))
            began = time.monotonic()
            pool.each(self.chains, lambda k, rows=rows: self._advance(k, rows))  # type: ignore[misc]
            self.length = rows.stop
            size = max(1, min(16 * size, int(size * ROUND_SECONDS / max(time.monotonic() - began, 1e-6))))

    def _advance(self, chain: int, rows: slice) -> None:
        self.chains[chain].advance(self.stats[chain, rows], self.values[chain, rows], None, self.settings.thin)

    def _notice_unmonitored(self) -> None:
        if len(self.chains) < 2 or self.length < 100:
            return
        count, origin, total, squares = np.stack([chain.watch.sums for chain in self.chains], axis=1)
        with np.errstate(all="ignore"):
            between = (origin + total / count).var(axis=0, ddof=1)
            r_hat = np.sqrt(1 + between / (squares / count - (total / count) ** 2).mean(axis=0))
        worst = [k for k in np.argsort(-r_hat)[:1000].tolist() if r_hat[k] > UNMONITORED_R_HAT]
        shown = {label for quantity in self.recorded for label in quantity.labels()} if worst else set()
        if hidden := [label for label in dict.fromkeys(map(self.target.label, worst)) if label not in shown]:
            self.notices.append(f"The chains disagree about unknowns that are not monitored: {listing(hidden)}.")


def _lengthened(array: Floats, used: int, length: int) -> Floats:
    longer = np.zeros((array.shape[0], length, array.shape[2]))
    longer[:, :used] = array[:, :used]
    return longer
