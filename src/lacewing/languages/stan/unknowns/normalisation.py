"""Refusing a missing outcome whose terms do not add up to 1 over its values, since it would move the fit.

The model is run at a few points with a probe in place of each missing element's log density. The derivative by the
probe is that density's weight, however the program applies it. A value at which the density is skipped, or the rest of
the model jumps, has a probability of its own, as 0 has in a hurdle model, and no continuous unknown ever comes to it.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from lacewing.common.errors import LacewingError
from lacewing.compiler.arrays import Array, View
from lacewing.compiler.autodiff import differentiate
from lacewing.compiler.builder import Module
from lacewing.compiler.control import Variable, add_to_target
from lacewing.compiler.ir import Node, Scalar
from lacewing.compiler.jit import Compiled
from lacewing.languages.stan.lowering.context import Context, Outcome
from lacewing.languages.stan.lowering.reading import Gaps
from lacewing.languages.stan.lowering.values import element_of, shape_of, total
from lacewing.languages.stan.unknowns.continuous import Coordinates
from lacewing.languages.stan.unknowns.coverage import TAILS, Findings
from lacewing.languages.stan.unknowns.posterior import Posterior

POINTS, MOST_POINTS = 3, 20
DOMINANT = 200.0  # a probe this high has all of a mixture's share


@dataclass
class _Reading:
    """With all the gaps of one variable at one value."""

    rest: float  # of the log density
    built_in: np.ndarray  # by gap, the weight of built-in densities
    users: np.ndarray

    @property
    def weights(self) -> np.ndarray:
        """A user's density may only wrap a built-in one, or another of the user's."""
        return np.where(self.built_in != 0, self.built_in, self.users)


class _Probed:
    def __init__(self, posterior: Posterior, found: dict[str, Findings]) -> None:
        self.layout = layout = posterior.layout
        sizes = [len(missing.positions) for missing in layout.gaps]
        self.starts = dict(
            zip((m.declaration.name for m in layout.gaps), np.cumsum([1, *sizes]).tolist(), strict=False)
        )
        self.width = 1 + sum(sizes)  # the first probe is for all that is observed
        self.point, module = np.zeros(layout.dimension), Module()
        self.values = {unknown.name: np.zeros(unknown.shape, int) for unknown in layout.discrete}
        for missing in layout.gaps:
            type = int if missing.declaration.declared.kind == "int" else float
            self.values[missing.declaration.name] = np.nan_to_num(missing.values).astype(type, order="C")
        slots = {name: module.slot(values.dtype, values.size) for name, values in self.values.items()}
        position = module.slot(self.point.dtype, self.point.size)
        with module.function("probed") as builder:
            source = builder.parameter(0, 2 * self.width)
            self.probes, running = Array(source, (2, self.width)), Variable(0.0)
            frame = posterior.frame(Context(running=running, prints=False, on_outcome=self._probe))
            frame.flow.bindings |= {n: Array(builder.pointer(slots[n]), v.shape) for n, v in self.values.items()}
            parameters = replace(layout, continuous=[unknown for unknown in layout.continuous if not unknown.gaps])
            coordinates = Coordinates(Array(builder.pointer(position), self.point.shape))
            replace(posterior, layout=parameters).bind_continuous(frame, coordinates)
            posterior.run_model(frame)
            add_to_target(running.get())
            differentiate(builder, source, builder.parameter(1, 2 * self.width, writable=True))
        self.compiled = Compiled(module, quick=True)
        self.workspace = self.compiled.workspace(np.random.default_rng(0))
        for slot, array in ((position, self.point), *((slots[name], self.values[name]) for name in slots)):
            self.workspace.bind(slot, array.reshape(-1))
        self.usual = {m.declaration.name: _usual(m, found[m.declaration.name]) for m in layout.gaps}

    def _probe(self, outcome: Outcome) -> Scalar:
        """Densities of real unknowns are left out, so that the rest is finite wherever those are."""
        law, is_kept = outcome.distribution, True

        def probe(*index: Scalar) -> Scalar:
            nonlocal is_kept
            element = element_of(outcome.value, index)
            place = outcome.site.context.place_among_gaps(element)
            is_data = not isinstance(element, Node) or element.static is not None
            is_kept = law is None or is_data or (law.discrete and place is None)
            if place is None:
                return 0.0
            missing, numbers = place[0], np.zeros(place[0].values.size, int)
            numbers[missing.positions] = self.starts[missing.declaration.name] + np.arange(len(missing.positions))
            return self.probes.element([int(law is None), Array.constant(numbers).element([place[1]])])

        is_array = isinstance(outcome.value, View)
        probes = (
            0.0 if isinstance(outcome.value, tuple) else total(shape_of(outcome.value), probe) if is_array else probe()
        )
        return probes + (outcome.log_density if is_kept else 0.0)

    def move(self, generator: np.random.Generator, attempt: int) -> None:
        self.point[:] = generator.uniform(-2, 2, self.point.size) / (1 + attempt // POINTS)
        for unknown in self.layout.discrete:
            if not unknown.gaps:
                ends = (unknown.lower, unknown.upper, generator.integers(unknown.lower, unknown.upper + 1))
                self.values[unknown.name].flat[:] = ends[attempt % len(ends)]

    def read(self, missing: Gaps, value: float | np.ndarray) -> _Reading:
        for other in self.layout.gaps:
            name = other.declaration.name
            self.values[name].flat[other.positions] = value if other is missing else self.usual[name]
        start = self.starts[missing.declaration.name]
        own = slice(start, start + len(missing.positions))
        probes, weights = np.zeros((2, self.width)), np.zeros((2, self.width))
        rest = self._call(probes, np.zeros_like(weights))
        probes[:, own] = DOMINANT
        return _Reading(rest if math.isfinite(self._call(probes, weights)) else math.nan, *weights[:, own].round(6))

    def _call(self, probes: np.ndarray, gradient: np.ndarray) -> float:
        value = self.compiled.call("probed", self.workspace, probes.reshape(-1), gradient.reshape(-1))
        return value if self.workspace.take_failure() is None else math.nan


def require_normalised(posterior: Posterior, found: dict[str, Findings]) -> None:
    if not posterior.layout.gaps:
        return
    probed, generator = _Probed(posterior, found), np.random.default_rng(0)
    for missing in posterior.layout.gaps:
        own, usual = found[missing.declaration.name], probed.usual[missing.declaration.name]
        is_int, readings, points = missing.declaration.declared.kind == "int", [], 0
        for attempt in range(MOST_POINTS):
            probed.move(generator, attempt)
            if math.isfinite((base := probed.read(missing, usual)).rest):
                edges = [(value, probed.read(missing, value)) for value in _edges(missing, own)]
                readings += [base, *(reading for _, reading in edges)]
                for value, reading in edges:
                    if not is_int and _has_own_probability(probed, missing, value, reading, base):
                        raise _refusal(missing, own, f"the model treats the value {value[0]:g} apart, as a hurdle does")
                if (points := points + 1) == POINTS:
                    break
        _require_unit_weights(missing, own, readings)


def _require_unit_weights(missing: Gaps, found: Findings, readings: list[_Reading]) -> None:
    possible = [reading for reading in readings if math.isfinite(reading.rest)]
    if not possible:
        return  # the search for a start will say why
    weights, positions = np.array([reading.weights for reading in possible]), missing.positions
    is_single = found.densities[positions] == 1
    is_harmless = found.is_shifted_only[positions] & is_single & (np.ptp(weights, axis=0) == 0) & (weights[0] > 0)
    is_wrapped = np.array(
        [(reading.built_in == 0) & (reading.users > 1) & (reading.users % 1 == 0) for reading in possible]
    )
    is_unit = (weights == 1) | (is_wrapped & ~is_single)
    for k in np.flatnonzero(~is_unit.any(axis=0) & ~is_harmless)[:1]:
        raise _refusal(missing, found, f"its density counts with a weight of {max(weights[:, k], key=abs):g}", k)
    is_free = len(possible) == len(readings) and (weights != 0).all() and not found.is_cut[:, positions].any()
    if is_free and found.normaliser and found.normaliser.name.endswith(TAILS):
        reason = f"its density is divided by {found.normaliser.name} while nothing keeps it in that range"
        raise _refusal(missing, found, reason, mend="Drop its row, or write the truncation with T[, ].")


def _has_own_probability(probed: _Probed, missing: Gaps, value: np.ndarray, here: _Reading, base: _Reading) -> bool:
    if not math.isfinite(here.rest):
        return False
    step = np.maximum(np.abs(value) * 1e-14, 1e-200)
    beside = [probed.read(missing, value + sign * step).rest for sign in (-1, 1)]
    if not any(math.isclose(here.rest, rest, rel_tol=1e-9, abs_tol=1e-3) for rest in beside):
        return any(map(math.isfinite, beside))
    if here.rest == base.rest:
        return False
    if ((here.weights == 0) != (base.weights == 0)).any():
        return True
    # Within a user's density, a built-in one may give way to a formula, but not to a constant.
    is_skipped = ((here.built_in == 0) & (base.built_in != 0)).any()
    return bool(is_skipped) and any(probed.read(missing, value + shift).rest == here.rest for shift in (-0.01, 0.01))


def _observed(missing: Gaps) -> np.ndarray:
    values = missing.values[np.isfinite(missing.values)]
    return values if len(values) else np.array([0.0, 1.0])


def _usual(missing: Gaps, found: Findings) -> np.ndarray:
    """For each gap, a value that the model is unlikely to treat apart."""
    values, positions = _observed(missing), missing.positions
    lower = np.maximum(found.declared[0], found.support[0])[positions]
    upper = np.minimum(found.declared[1], found.support[1])[positions]
    if missing.declaration.declared.kind == "int":
        return np.clip(max(values.max(), 1), lower, upper)
    margin = np.minimum(upper - lower, np.ptp(values) or 1.0) / math.e**3
    return np.clip(values.mean() + margin, lower + margin, upper - margin)


def _edges(missing: Gaps, found: Findings) -> list[np.ndarray]:
    """The values that it is likely to."""
    values, bounds = _observed(missing), found.declared[:, missing.positions]
    reach = 10 * (np.abs(values).max() + 1)
    return [np.clip(value, *bounds) for value in dict.fromkeys((0, 1, values.min(), values.max(), -reach, reach))]


def _refusal(missing: Gaps, found: Findings, reason: str, gap: int = 0, mend: str = "Drop its row.") -> LacewingError:
    cause = f"{missing.label(missing.positions[gap])} is missing, and {reason}, so imputing it would change the fit."
    return LacewingError(cause, found.location, mend)
