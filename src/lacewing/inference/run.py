"""A run: start, warm up, and sample until converged or until it is plain that more draws will not help."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lacewing.common import limits
from lacewing.common.arrays import Floats
from lacewing.common.errors import LacewingError
from lacewing.common.waiting import threads, watching
from lacewing.common.wording import listing
from lacewing.inference import spilling
from lacewing.inference.chain import DIVERGING, LP, STATS, Chain
from lacewing.inference.convergence import MAX_DIVERGENCE_RATE, Verdict, judge
from lacewing.inference.draws import Draws
from lacewing.inference.first_check import FIRST_DRAWS, first_check
from lacewing.inference.outlook import SAMPLING, Outlook, watched_r_hat
from lacewing.inference.pool import Pool, Rows, one_blas_thread
from lacewing.inference.progress import Progress, show_progress
from lacewing.inference.scouts import Scouting
from lacewing.inference.settings import Settings
from lacewing.inference.starts import find_start, start_after
from lacewing.inference.state import State, chain_from, mismatch, new_chain, save_chain
from lacewing.inference.warmup import Warmup
from lacewing.target.quantities import Quantity
from lacewing.target.target import Inits, Target

MOST_DRAWS_PER_ESS = 1000  # a chain stops at this many times `min_ess`
PATIENT_DRAWS = 16_000  # before this many, a run is never given up
ACCEPTANCE_TARGETS = (0.8, 0.9, 0.96, 0.99, 0.998)  # each is tried if the one before diverges
SLOW_SHORTFALL = 8  # a first batch that falls this far short is worth a longer warm-up
LEAST_WARMUP_FOR_SCOUTS = 200
DRAWS_AFTER_SLOW_START = 6000
ROUND_SECONDS = 0.5
UNMONITORED_R_HAT, SUSPECT_R_HAT = 1.1, 1.03  # the first is worth a notice even where the verdict passes
WARMUP_TIME_SHARE = 0.9  # of `max_time`; the rest is kept for some draws to show
LAST_DRAWS_SECONDS = 0.5  # at least
LEAST_ROUNDS = 20  # within `max_time`, since the round that it breaks off is lost

_COUNTERS = ("target_accept", "goal", "checked", "lengthened", "epoch", "turned_at_end")


class OutOfTime(BaseException):
    """Like Ctrl-C, it passes through whatever handles the faults of a model."""


class Snapshot(NamedTuple):
    """A run between two rounds of draws. Nothing in it changes as the run goes on."""

    state: State
    stats: Floats
    values: Floats


class Run:
    """Between two rounds, all that decides the draws to come is in `latest`.

    `inherited` draws are those of another version of lacewing. The chains start where they end, and the result begins
    with them. They are in no snapshot, and no count of draws here includes them.

    Draws that are too many for the memory are kept in a file in `folder`.
    """

    def __init__(
        self,
        target: Target,
        recorded: list[Quantity],
        settings: Settings,
        inits: Sequence[Inits],
        inherited: Draws | None = None,
        folder: Path | None = None,
    ) -> None:
        self.target = self.first_target = target
        self.recorded = recorded
        self.settings = settings
        self.inits = inits
        self.inherited = inherited
        self.folder = None if inherited or settings.keep_warmup else folder  # those are joined in memory
        self._room_on_disk = spilling.room_on_disk(self.folder)
        self._draws: Draws | None = None
        self.columns = sum(len(quantity.elements) for quantity in recorded)
        self.row_bytes = 8 * settings.chains * (self.columns + len(STATS))
        self.notices: list[str] = []
        self.verdict: Verdict | None = None
        self.interrupted = self.timed_out = False
        self.unmonitored: list[str] = []  # unknowns that mix badly, the worst first
        self._outlook = Outlook(settings)
        self._deadline = math.inf
        self._interruption_doubts: list[str] = []
        self.chains: list[Chain] = []
        self.warmup: Warmup | None = None
        self.target_accept = settings.target_accept or ACCEPTANCE_TARGETS[0]
        self.lengthened = False  # whether slow mixing has had its longer warm-up
        self.epoch = 0  # grows whenever the draws are dropped
        self.turned_at_end = False  # whether they were, at a check that a run of more draws would not have made
        self._drop_draws()
        self._observer: Callable[[Snapshot], None] = lambda snapshot: None
        self._save()
        if self.expected_bytes > (most := max(spilling.room_in_memory(), self._room_on_disk)):
            advice = "" if folder else " With output= (--output) they are kept on disk."
            raise LacewingError(
                f"the draws would take {self.expected_bytes / 2**30:.1f} GiB, and the limit is {most / 2**30:.3g} GiB",
                mend=f"Monitor fewer quantities, or take fewer draws and thin them.{advice}",
            )

    @property
    def doubts(self) -> list[str]:
        """Reasons against convergence that the draws do not show."""
        doubts, stepped = (
            [*self._interruption_doubts, *(self.warmup.doubts if self.warmup else ())],
            self.target.stepped,
        )
        doubts += self.target.later.doubts if self.target.later else []
        if self.warmup and self.warmup.not_constant and stepped and stepped.blocked:
            is_blocked = np.all([stepped.blocked(chain.workspace) for chain in self.chains], axis=0)
            stuck = [self.target.label(self.target.dimension + k) for k in self.warmup.not_constant if is_blocked[k]]
            if stuck:
                doubts.append(f"No update can move {listing(stuck)}, though other values are possible.")
        return doubts

    @property
    def expected_bytes(self) -> int:
        settings = self.settings
        kept = (settings.warmup or FIRST_DRAWS) if settings.keep_warmup else 0
        kept += self.inherited.length if self.inherited else 0
        return ((settings.draws or self._first_batch) + kept) * self.row_bytes

    @property
    def draws(self) -> Draws:
        """The same object until they change, so that the summary has the verdict's measures."""
        if self._draws is None:
            own = self._as_draws(self.stats[:, : self.length], self.values[:, : self.length])
            self._draws = self.inherited.followed_by(own) if self.inherited else own
        return self._draws

    @property
    def warmup_length(self) -> int:
        return self.warmup.length if self.warmup else 0

    @property
    def warmup_draws(self) -> Draws | None:
        if not (self.warmup and self.warmup.kept):
            return None
        return self._as_draws(*(np.concatenate(part, axis=1) for part in zip(*self.warmup.kept, strict=True)))

    def _as_draws(self, stats: Floats, values: Floats) -> Draws:
        kept = [(k, name) for k, name in enumerate(STATS) if self.target.dimension or name in ("lp", "overflowed")]
        return Draws(self.recorded, values, {name: stats[..., k].astype(STATS[name]) for k, name in kept})

    def go_on_from(self, snapshot: Snapshot) -> None:
        """Take up an earlier run of the same model, which may have had other `draws` or `min_ess`."""
        state, length = snapshot.state, snapshot.stats.shape[1]
        if snapshot.values.shape != (self.settings.chains, length, self.columns):
            raise mismatch()
        self._widen_to(state["widenings"])
        if state["chains"]:
            warmup = state["warmup"]
            last = Rows(*warmup["drawn"]).stats if warmup["agenda"] else snapshot.stats
            _verify_height(chain_from(self.target, state["chains"][0], self.settings.max_depth), last[0, -1, LP])
        goal = self.settings.draws or max(length, self._first_check(state["target_accept"]))
        if self.settings.draws is None and state["until_ess"] == self.settings.min_ess:
            goal = state["goal"]
        self.latest = snapshot._replace(state=state | {"goal": goal, "until_ess": self._until_ess})

    def execute(
        self,
        observer: Callable[[Snapshot], None] = lambda snapshot: None,
        make_pool: Callable[[ThreadPoolExecutor, Progress], Pool] = Pool,
        began: float | None = None,
    ) -> None:
        """Ctrl-C keeps the draws so far, if there are any. The observer gets a snapshot after each round.

        `max_time` counts from `began`, by the monotonic clock.
        """
        settings, self._observer = self.settings, observer
        self._deadline = (began or time.monotonic()) + (allowed := settings.max_time or math.inf)
        with (
            show_progress(settings.chains, settings.progress, self._describe) as progress,
            one_blas_thread,
            threads(settings.cores) as executor,
        ):
            pool = make_pool(executor, progress)
            pool.most_round_seconds = allowed / LEAST_ROUNDS
            try:
                self._finish_in_time(pool)
                self._notice_unmonitored()
            except KeyboardInterrupt:
                if not self.latest.stats.shape[1]:
                    raise
                self.interrupted = True
                self._fall_back(pool)
        self.notices[:0] = self.warmup.notices if self.warmup else []

    def _finish_in_time(self, pool: Pool) -> None:
        self._restore(pool)
        try:
            with watching(self._watch_clock):
                while (wider := self._attempt(pool)) is not None:
                    self.target, self.warmup, self.lengthened = wider, None, False
                    self._drop_draws()
        except OutOfTime:
            self.timed_out = True
            if self.latest.state["chains"] and not self.latest.stats.shape[1]:
                self._take_last_draws(pool)
            self._fall_back(pool)

    def _watch_clock(self) -> None:
        if self.settings.max_time is not None:
            has_nothing = not self.timed_out and not self.latest.stats.shape[1] and self.warmup and self.warmup.agenda
            kept = (1 - WARMUP_TIME_SHARE) * self.settings.max_time if has_nothing else 0
            if time.monotonic() > self._deadline - kept:
                raise OutOfTime

    def _take_last_draws(self, pool: Pool) -> None:
        """Draws from where the warm-up stands, to show what holds it back. The state stays, so going on drops them."""
        self._restore(pool)
        self._deadline = max(self._deadline, time.monotonic() + LAST_DRAWS_SECONDS)
        stats, values, _ = rows = Rows.allocate(len(self.chains), min(self.goal, FIRST_DRAWS), self.columns, None)
        assert values is not None
        with suppress(OutOfTime), watching(self._watch_clock):
            for length in pool.rounds(self.chains, rows, 0, stats.shape[1], 1, LAST_DRAWS_SECONDS / 5):
                self.latest = self.latest._replace(stats=stats[:, :length], values=values[:, :length])

    def _fall_back(self, pool: Pool) -> None:
        self._restore(pool)
        self.verdict = None
        self._interruption_doubts = list(self._unfinished_business())

    def _describe(self, progress: Progress) -> str:
        return self._outlook.line(progress, self.goal, self._deadline - time.monotonic())

    def _unfinished_business(self) -> Iterator[str]:
        """What a run that was not broken off would have done before it accepted these draws."""
        if self.warmup is None:
            yield "The chains had not yet begun to warm up."
        elif self.warmup.agenda:
            yield "The chains were still warming up, and the run would have dropped these draws."
        elif self._outgrown() is not None:
            yield "These draws are cut short by a limit on a count, which going on would raise."
        elif self.lengthened and self.settings.draws is None and self.length < self._first_batch:
            yield "The chains mixed slowly at first, so this many draws may have missed a rare region."

    def _outgrown(self) -> Target | None:
        """The search far beyond the limits is made once, at the first check."""
        positions = [] if self.checked else [chain.position for chain in self.chains]
        return self.target.outgrown([chain.workspace for chain in self.chains], positions)

    def _widen_to(self, widenings: int) -> None:
        if widenings != self.target.widenings:
            if self.first_target.widened is None:
                raise mismatch()
            self.target = self.first_target.widened(widenings)

    def _first_check(self, target_accept: float) -> int:
        has_diverged = target_accept > (self.settings.target_accept or ACCEPTANCE_TARGETS[0])
        return FIRST_DRAWS if has_diverged else first_check(self.target, self.columns, self.settings.min_ess)

    @property
    def _first_batch(self) -> int:
        """Dropped draws may have shown a rare region, which a batch as short could miss and so seem to converge."""
        usual = self._first_check(self.target_accept)
        if self.lengthened:
            usual = min(DRAWS_AFTER_SLOW_START, limits.DRAW_BYTES // self.row_bytes)
        return max(min(usual, self.settings.max_draws or usual), self.settings.min_draws or 0)

    @property
    def _most_draws(self) -> int:
        most = self.settings.max_draws or MOST_DRAWS_PER_ESS * max(self.settings.min_ess, 400)
        return min(most, max(limits.DRAW_BYTES, self._room_on_disk) // self.row_bytes)

    @property
    def _until_ess(self) -> int | None:
        return None if self.settings.draws else self.settings.min_ess

    def _save(self) -> None:
        state = {name: getattr(self, name) for name in _COUNTERS} | {
            "until_ess": self._until_ess,
            "widenings": self.target.widenings,
            "chains": [save_chain(chain) for chain in self.chains],
            "warmup": self.warmup and self.warmup.save(),
        }
        self.latest = Snapshot(state, self.stats[:, : self.length], self.values[:, : self.length])
        self._observer(self.latest)
        self._outlook.note_chains(self.chains)

    def _restore(self, pool: Pool) -> None:
        state, self.stats, self.values = self.latest
        self.length, self._draws = self.stats.shape[1], None
        for name in _COUNTERS:
            setattr(self, name, state[name])
        self._widen_to(state["widenings"])
        self.chains = [chain_from(self.target, saved, self.settings.max_depth) for saved in state["chains"]]
        self.warmup = None
        if state["warmup"]:
            self.warmup = self._new_warmup(pool)
            self.warmup.restore(state["warmup"])

    def _new_warmup(self, pool: Pool) -> Warmup:
        columns = self.columns if self.settings.keep_warmup else None
        kind = Warmup
        if self.target.latent:
            from lacewing.inference.latent_warmup import LatentWarmup as kind
        return kind(self.chains, pool, self.settings.max_depth, columns, self._save)

    def _drop_draws(self) -> None:
        self.length = self.checked = 0  # draws of a chain: now, and at the last check
        self.goal = self.settings.draws or self._first_batch
        self.epoch += 1
        self._draws = None
        self._outlook.forget_verdict()
        self.stats = np.zeros((self.settings.chains, 0, len(STATS)))
        self.values = np.zeros((self.settings.chains, 0, self.columns))
        for chain in self.chains:
            chain.forget_watch()

    def _attempt(self, pool: Pool) -> Target | None:
        """The whole run on one target. Gives a wider target if the draws outgrow this one."""
        settings = self.settings
        if self.warmup is None:
            # With the random numbers of the inherited draws, the new ones would be correlated with them.
            entropy = (settings.seed, 2, self.inherited.length) if self.inherited else settings.seed
            seeds = np.random.SeedSequence(entropy).spawn(settings.chains)
            self.chains = [new_chain(self.target, seed, settings.max_depth) for seed in seeds]
            pool.each(self.chains, self._start)
            self._aim_at(self.target_accept)
            self.warmup = self._new_warmup(pool)
            is_brief = settings.warmup is not None and settings.warmup < LEAST_WARMUP_FOR_SCOUTS
            self.warmup.plan(settings.warmup, with_scouts=not is_brief and not all(self.inits))
        with pool.working_on(self.chains, self.target.widenings, settings.cores):
            return self._sample(pool, self.warmup)

    def _start(self, k: int) -> None:
        if self.inherited:
            start_after(self.chains[k], self.recorded, self.inherited.values[k, -1], self.inits[k])
        else:
            find_start(self.chains[k], self.inits[k])

    def _sample(self, pool: Pool, warmup: Warmup) -> Target | None:
        settings = self.settings
        may_adapt = settings.warmup is None
        may_lengthen = may_adapt and (settings.max_draws or math.inf) >= DRAWS_AFTER_SLOW_START
        while True:
            if warmup.agenda:
                warmup.run(Scouting(warmup, np.random.SeedSequence((settings.seed, 1))).run)
                if warmup.is_cramped and self.target.widened:
                    is_unfit = self.target.is_unfit([chain.workspace for chain in self.chains])
                    return self._outgrown() if is_unfit else self.target.widened(self.target.widenings + 1)
                self._drop_draws()
            regular_check = max(FIRST_DRAWS, 4 * self.checked)
            self._extend(pool, min(self.goal, regular_check))
            wider = self._outgrown()
            if wider is not None or (may_adapt and self._diverges() and self._aim_higher()):
                self.turned_at_end |= self.length < regular_check
                if wider is not None:
                    return wider
                warmup.plan_again(800)
            elif self.length < self.goal:
                self.checked = self.length
            elif settings.draws is not None or (verdict := self._judge()).changed:
                return None
            elif self._is_slow(verdict) and may_lengthen and not self.lengthened:
                self.lengthened = True
                warmup.plan_again(4 * FIRST_DRAWS)
            elif goal := self._next_goal(verdict):
                self.checked, self.goal = self.length, goal
            else:
                return None

    def _is_slow(self, verdict: Verdict) -> bool:
        return verdict.shortfall * min(self.length / FIRST_DRAWS, 1) > SLOW_SHORTFALL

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
        """The first batch is held to half the allowed rate, which spares a long run from starting again late.

        At an early check one divergence is over that rate, and more draws then show whether it was chance.
        """
        allowed = MAX_DIVERGENCE_RATE * (0.5 if self.length <= FIRST_DRAWS else 1)
        length = self.length if self.settings.draws else max(self.length, min(FIRST_DRAWS, self._most_draws))
        return bool(self.stats[:, : self.length, DIVERGING].sum() > allowed * self.settings.chains * length)

    def _judge(self) -> Verdict:
        self.verdict = judge(self.draws, self.settings.min_ess, self.doubts)
        self._outlook.note_verdict(self.verdict, self.length, self._most_draws)
        return self.verdict

    def _next_goal(self, verdict: Verdict) -> int:
        """How many draws a chain should have at the next check, or 0 to stop."""
        if verdict.too_many_divergences and self.length < (usual := min(FIRST_DRAWS, self._most_draws)):
            return usual
        if not verdict.failing or verdict.too_many_overflows:
            return 0
        if self.length >= (most := self._most_draws):
            self.notices.append(f"The run stopped at its limit of {most:,} draws a chain.")
            return 0
        is_hopeless = verdict.stuck or verdict.too_many_divergences or self.length * verdict.shortfall > 4 * most
        if is_hopeless and self.length >= (PATIENT_DRAWS if self.target.moves_locally else PATIENT_DRAWS // 4):
            self.notices.append("The run stopped early, since more draws were not bringing the chains together.")
            return 0
        if self._first_check(self.target_accept) < FIRST_DRAWS:  # checks are then cheap beside the draws
            most = min(most, FIRST_DRAWS) if self.length < FIRST_DRAWS else most  # they must not lengthen a run
            return min(most, 50 * math.ceil(self.length * min(max(verdict.shortfall, 1.2), 4) / 50))
        return min(most, 100 * math.ceil(self.length * min(max(1.25 * verdict.shortfall, 1.5), 4) / 100))

    def _extend(self, pool: Pool, length: int) -> None:
        """Draw in short rounds, so that the chains stay level however few cores there are."""
        if self.stats.shape[1] < self.goal:
            parts = self.stats[:, : self.length], self.values[:, : self.length]
            self.stats, self.values = (_lengthened(part, self.goal, self.folder) for part in parts)
        pool.progress.begin(SAMPLING, self.goal, self.length)
        rows = Rows(self.stats, self.values, None)
        is_spilled, whole = spilling.is_spilled(self.values), slice(self.length, length)
        for part in spilling.in_slices(self.values[:, :length], self.length) if is_spilled else [whole]:
            for reached in pool.rounds(self.chains, rows, part.start, part.stop, self.settings.thin, ROUND_SECONDS):
                self.length, self._draws = reached, None
                self._save()

    def _notice_unmonitored(self) -> None:
        if self.length < 100 or (self.warmup and self.warmup.agenda):
            return
        r_hat = watched_r_hat(self.chains)
        worst = [k for k in np.argsort(-r_hat)[:1000].tolist() if r_hat[k] > SUSPECT_R_HAT]
        shown = {label for quantity in self.recorded for label in quantity.labels()} if worst else set()
        hidden = {label: r_hat[k] for k in reversed(worst) if (label := self.target.label(k)) not in shown}
        self.unmonitored = sorted(hidden, key=lambda label: -hidden[label])
        if apart := [label for label in self.unmonitored if hidden[label] > UNMONITORED_R_HAT]:
            self.notices.append(f"The chains disagree about unknowns that are not monitored: {listing(apart)}.")


def _verify_height(chain: Chain, log_density: float) -> None:
    """Draws of two different posteriors must not be joined. The tolerance allows for another CPU's rounding."""
    with one_blas_thread:
        found = chain.target.compiled.call("density", chain.workspace, chain.position, np.zeros(len(chain.position)))
    if not np.isclose(found, log_density, rtol=1e-7, atol=1e-3, equal_nan=True):
        raise mismatch()


def _lengthened(array: Floats, length: int, folder: Path | None) -> Floats:
    longer = spilling.allocate((array.shape[0], length, array.shape[2]), folder)
    for draws in spilling.in_slices(array):
        longer[:, draws] = array[:, draws]
        spilling.release(longer)
    return longer
