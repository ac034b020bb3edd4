"""A chain: flat arrays that can be saved, advanced by native code that calls the model through pointers."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lacewing.common.arrays import Floats
from lacewing.compiler.batches import call_rows
from lacewing.compiler.intrinsics import Matrix, Rng, Vector, call_function, exp, is_finite, sqrt
from lacewing.compiler.kernels import kernel
from lacewing.compiler.native import native
from lacewing.compiler.workspace import Field
from lacewing.inference import leapfrog, nuts
from lacewing.inference.flows import Flows, follow
from lacewing.inference.metric import LowRank
from lacewing.target.metric import Metric
from lacewing.target.target import Target

STATS: dict[str, type] = {
    "lp": float, "energy": float, "tree_depth": int, "n_steps": int, "acceptance_rate": float,
    "diverging": bool, "hit_wall": bool, "reached_max_treedepth": bool, "step_size": float, "overflowed": bool,
}  # fmt: skip
LP, ENERGY, DEPTH, STEPS, ACCEPTANCE, DIVERGING, HIT_WALL, AT_MAX_DEPTH, STEP, OVERFLOWED = range(len(STATS))
STEP_JITTER = 0.1  # so that no fixed trajectory length resonates with a nearly normal posterior

_FLAGGED_OUTCOMES = (DIVERGING, leapfrog.DIVERGED), (HIT_WALL, leapfrog.HIT_WALL), (OVERFLOWED, leapfrog.OVERFLOWED)
_CONTROLS = np.dtype([
    ("step", float), ("target_accept", float), ("max_depth", int),
    ("least_depth", int), ("half_depth", int), ("halved", float), ("repeats", int), ("repeated", int),  # see `Pace`
    ("adapted", int),  # draws since the step began to adapt, or -1 where it is fixed
    ("may_split", int),  # not while a chain falls from its start, when every step changes the energy
    ("done", int), ("stop", int),
])  # fmt: skip


class Model(NamedTuple):
    workspace: int
    words: NDArray[np.int64]
    density: int
    transitions: NDArray[np.int64]  # as addresses, so that one compiled driver serves any list
    record: int
    dimension: int


class Output(NamedTuple):
    """A row for each draw. An array with no rows is not written."""

    stats: Floats
    values: Floats
    positions: Floats


class Watch(NamedTuple):
    """Running sums of every sampled unknown, about its first value, to notice bad mixing outside `monitor`."""

    state: Floats
    slots: NDArray[np.int64]
    sums: Floats  # rows: count, origin, sum, sum of squares


@kernel(checked=False)
def adapt_step(controls: Any, acceptance: float) -> None:
    """Stochastic approximation on the log scale. The gain is large at first, when the step may be far off."""
    controls.adapted += 1
    gain = 2.5 / sqrt(controls.adapted + 1.0)
    controls.step = min(max(controls.step * exp(gain * (acceptance - controls.target_accept)), 1e-12), 1e3)


@kernel(checked=False)
def _note(sums: Matrix, k: int, value: float) -> None:
    sums[2, k] += value - sums[1, k]
    sums[3, k] += (value - sums[1, k]) ** 2


@kernel(checked=False)
def is_drawing(model: Model, controls: Any, output: Output) -> bool:
    return controls.done < len(output.stats) and not controls.stop and not model.words[Field.FATAL]


@kernel(checked=False)
def keep_draw(model: Model, position: Vector, controls: Any, output: Output, watch: Watch) -> None:
    if len(output.positions):
        output.positions[controls.done] = position[: model.dimension]
    if len(output.values) and call_function(model.record, model.workspace, position, output.values[controls.done]) > 0:
        output.stats[controls.done, OVERFLOWED] = 1.0
    for k in range(model.dimension):
        _note(watch.sums, k, position[k])
    for k in range(len(watch.slots)):
        _note(watch.sums, model.dimension + k, watch.state[watch.slots[k]])
    controls.done += int(not model.words[Field.FATAL])


@kernel(checked=False)
def _nuts(
    model: Model,
    metric: Metric,
    flows: Flows,
    tree: leapfrog.Tree,
    controls: Any,
    rng: Rng,
    log_density: float,
    stats: Vector,
) -> float:
    """Gives the new log density. The present one is NaN where it, and the force, must be measured again."""
    density = lambda point, gradient: call_function(model.density, model.workspace, point, gradient)  # noqa: E731
    position, force = tree.positions[leapfrog.CANDIDATES], tree.forces[leapfrog.CANDIDATES]
    if len(flows.rates):
        spare = tree.positions[leapfrog.PROBE], tree.forces[leapfrog.PROBE]
        log_density = follow(flows, density, rng, (position, tree.work), spare)
        metric.apply_transpose(tree.work, force)
        stats[STEPS] += len(flows.rates) + 1
    elif not is_finite(log_density):
        log_density = leapfrog.measure_force(density, metric, position, force, tree.work)
    if model.dimension:
        step = controls.step * (1.0 + STEP_JITTER * (2.0 * rng.random() - 1.0))
        is_halved = controls.halved > 0 and rng.random() < controls.halved
        depths = controls.least_depth, controls.half_depth if is_halved else controls.max_depth
        move = nuts.transition(
            density, metric, tree, rng, model.dimension, log_density, step, depths, controls.may_split > 0
        )
        log_density = move.log_density
        if controls.adapted >= 0:
            adapt_step(controls, move.acceptance)
        stats[ENERGY], stats[DEPTH], stats[ACCEPTANCE], stats[STEP] = move.energy, move.depth, move.acceptance, step
        stats[STEPS] += move.steps
        stats[AT_MAX_DEPTH] = max(stats[AT_MAX_DEPTH], float(move.at_max_depth and not is_halved))
        for k, outcome in _FLAGGED_OUTCOMES:
            stats[k] = max(stats[k], float(move.outcome == outcome))
    return log_density


@kernel(checked=False)
def _advance(
    model: Model,
    metric: Metric,
    flows: Flows,
    tree: leapfrog.Tree,
    controls: Any,
    rng: Rng,
    thin: int,
    output: Output,
    watch: Watch,
    adapting: Vector,
) -> None:
    position, log_density = tree.positions[leapfrog.CANDIDATES], math.nan
    while is_drawing(model, controls, output):
        stats = output.stats[controls.done]
        stats[STEPS] = 0.0
        repeats = controls.repeats if controls.repeated > 0 else 0
        controls.repeated = max(controls.repeated - 1, 0)
        for k in range(thin + repeats):
            if k <= repeats:  # so that the rates of faults are those of single transitions
                steps = stats[STEPS]
                stats[:] = 0.0
                stats[STEPS] = steps
            for transition in model.transitions:
                if call_function(transition, model.workspace, position, adapting) > 0:
                    stats[OVERFLOWED] = 1.0
                log_density = math.nan
            log_density = _nuts(model, metric, flows, tree, controls, rng, log_density, stats)
        stats[LP] = log_density
        keep_draw(model, position, controls, output, watch)


class Chain:
    """How a run is cut into calls of `advance` has no bearing on its draws."""

    def __init__(self, target: Target, seed: np.random.SeedSequence, max_depth: int) -> None:
        self.target = target
        # The model has a generator of its own, so that what is recorded does not steer NUTS.
        self.generator, model_generator = map(np.random.default_rng, seed.spawn(2))
        self.workspace = target.compiled.workspace(model_generator)
        self.unit_metric = LowRank.padded(np.ones(target.dimension))
        self.metric: Metric = self.unit_metric
        self.flows = Flows.none(len(self.metric.scales))
        self.tree = leapfrog.Tree.allocate(len(self.metric.scales), max_depth)
        self.position = self.tree.positions[leapfrog.CANDIDATES, : target.dimension]
        self.controls = np.zeros(1, _CONTROLS).view(np.recarray)[0]
        self.controls.step, self.controls.max_depth, self.controls.may_split = 0.25, max_depth, 1
        state, slots = np.zeros(0), np.zeros(0, np.int64)
        if target.stepped:
            state, slots = self.workspace.arrays[target.stepped.memory], target.stepped.positions
        self.watch = Watch(state, slots, np.zeros((4, target.dimension + len(slots))))

    @property
    def states(self) -> list[np.ndarray]:
        """The model's own arrays that last from draw to draw."""
        return [self.workspace.arrays[memory] for memory in self.target.compiled.module.initial]

    @property
    def sites(self) -> Floats:
        assert self.target.sites is not None
        return self.workspace.arrays[self.target.sites].reshape(2, -1)

    def take_place_of(self, other: "Chain") -> None:
        self.position[:] = other.position
        self.metric, self.controls.step = other.metric, other.controls.step
        self.watch.sums[:] = other.watch.sums
        for mine, theirs in zip(self.states, other.states, strict=True):
            mine[...] = theirs

    def forget_watch(self) -> None:
        self.watch.sums[:] = 0
        self.watch.sums[1] = np.append(self.position, self.watch.state[self.watch.slots])

    @np.errstate(all="ignore")
    def moments(self) -> tuple[Floats, Floats]:
        """The mean and variance of each coordinate and stepped unknown, since the watch was forgotten."""
        count, origin, total, squares = self.watch.sums
        return origin + total / count, np.maximum(squares / count - (total / count) ** 2, 0)

    def advance(self, stats: Floats, values: Floats | None, positions: Floats | None, thin: int) -> int:
        """Fill a row of each array with each draw. Gives the number made, which is less if the chain was stopped."""
        if (later := self.target.later) is None or values is None:
            return self._advance(stats, values, positions, thin)
        row, done = np.zeros((1, later.width)), 0
        while done < len(stats):
            own = slice(done, done + 1)
            if not self._advance(stats[own], row, None if positions is None else positions[own], thin):
                break
            self.controls.done = done
            values[done] = later.complete(self.workspace, row[0], stats[done], self.controls.target_accept)
            done += 1
        self.controls.done = done
        return done

    def _advance(self, stats: Floats, values: Floats | None, positions: Floats | None, thin: int) -> int:
        self.controls.done = 0
        self.run_natively(
            Output(stats, *(np.zeros((0, 0)) if own is None else own for own in (values, positions))), thin
        )
        self.watch.sums[0] += self.controls.done
        self.workspace.raise_failure(fatal_only=True)
        return int(self.controls.done)

    def run_natively(self, output: Output, thin: int) -> None:
        adapting = np.array([float(self.controls.adapted >= 0)])
        for each in self.target.transitions:
            if each.only_tunes and not adapting[0]:
                self.target.compiled.call(each.function, self.workspace, self.position, adapting)
        native(_advance)(
            self.model,
            self.metric,
            self.flows,
            self.tree,
            self.controls,
            self.generator,
            thin,
            output,
            self.watch,
            adapting,
        )

    @property
    def model(self) -> Model:
        addresses, workspace = self.target.compiled.addresses, self.workspace
        used = [each for each in self.target.transitions if self.controls.adapted >= 0 or not each.only_tunes]
        transitions = np.array([addresses[each.function] for each in used], np.int64)
        return Model(
            workspace.address, workspace.words, addresses["density"], transitions, addresses["record"],
            self.target.dimension,
        )  # fmt: skip

    @property
    def own_arrays(self) -> list[np.ndarray]:
        """What another kind of chain keeps from draw to draw. Its tuning is what warm-up has fitted for it."""
        return []

    def save_tuning(self) -> Any:
        return None

    def restore_tuning(self, saved: Any) -> bool:
        """Whether it fits this chain's target."""
        return saved is None

    def evaluate(self, function: str, points: Floats, width: int) -> tuple[Floats, Floats]:
        """Call one of the model's functions at each point. Gives the results, and a row of output for each."""
        return call_rows(self.target.compiled, function, self.workspace, points, width)


def evaluate_each(chains: Sequence[Chain], function: str, windows: Floats, width: int) -> tuple[Floats, Floats]:
    """As `Chain.evaluate`, with a first axis for the chains."""
    results, rows = zip(
        *(chain.evaluate(function, own, width) for chain, own in zip(chains, windows, strict=True)), strict=True
    )
    return np.array(results), np.array(rows)
