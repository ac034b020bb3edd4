"""Unknowns that are held in the chain's state, and updated one element at a time between NUTS's transitions."""

from collections.abc import Callable
from math import inf

import numpy as np

from lacewing.compiler.algebra import convert
from lacewing.compiler.arrays import Array
from lacewing.compiler.builder import Module, current
from lacewing.compiler.control import loop
from lacewing.compiler.intrinsics import RandomSource, call_sibling
from lacewing.compiler.ir import Scalar
from lacewing.compiler.workspace import Workspace
from lacewing.languages.stan.unknowns.continuous import Continuous
from lacewing.languages.stan.unknowns.discrete import Discrete
from lacewing.languages.stan.unknowns.layout import Layout
from lacewing.library import window_gibbs
from lacewing.library.moves import Support
from lacewing.library.tuning import ACCEPTED, ADAPTED, COLUMNS, TRIED, WIDTH, tuned_metropolis, tuned_slice
from lacewing.target.plan import SamplerChoice
from lacewing.target.target import Position


def walkers(layout: Layout, choice: SamplerChoice) -> list[Continuous]:
    return [u for u in layout.continuous if u.size and choice.method(u.part.name) not in ("auto", "nuts")]


class _Tuned:
    """Metropolis or slice updates of named spans of elements, each of which tunes its own width."""

    def __init__(self, module: Module, spans: dict[str, range], count: int, choice: SamplerChoice) -> None:
        self.spans, self.count, self.choice = spans, count, choice
        tuning = np.zeros((count, len(COLUMNS)))
        for name, span in spans.items():
            step = choice.step(name)
            tuning[span, WIDTH], tuning[span, ADAPTED] = step or 1.0, -1 if step else 0
        self.tuning = module.state(tuning)

    def sweep(
        self, state: Array, support: Callable[[Scalar], Support], log_density: Callable[[], Scalar], adapts: Scalar
    ) -> None:
        tuning = Array(current().pointer(self.tuning), (self.count, len(COLUMNS)))
        for name, span in self.spans.items():
            move = tuned_metropolis if self.choice.method(name) == "metropolis" else tuned_slice
            with loop(span.start, span.stop) as k:

                def density(x: Scalar, k: Scalar = k) -> Scalar:
                    state.write([k], convert(x, state.type))
                    return log_density()

                own = tuning.part([k, 0], [None, len(COLUMNS)])
                move(RandomSource(), density, convert(state.element([k]), "float"), support(k), own, adapts)

    def acceptance(self, workspaces: list[Workspace]) -> dict[str, float]:
        tuning = np.sum([workspace.arrays[self.tuning] for workspace in workspaces], axis=0)
        totals = {name: tuning[span].sum(axis=0) for name, span in self.spans.items()}
        return {name: float(total[ACCEPTED] / total[TRIED]) for name, total in totals.items() if total[TRIED]}


class IntegerUpdates:
    """Of the integers that are not summed out: by Gibbs, unless a walk is asked for."""

    def __init__(self, module: Module, unknowns: list[Discrete], choice: SamplerChoice) -> None:
        self.unknowns = unknowns
        ends = np.cumsum([0, *(len(unknown.positions) for unknown in unknowns)]).tolist()
        self.spans = {unknown.name: range(ends[k], ends[k + 1]) for k, unknown in enumerate(unknowns)}
        walked = {name: span for name, span in self.spans.items() if choice.method(name) in ("metropolis", "slice")}
        self.tuned = _Tuned(module, walked, ends[-1], choice) if walked else None

    def sweep(self, state: Array, log_density: Callable[[], Scalar], adapts: Scalar) -> None:
        lower, upper = (np.concatenate([getattr(u, end) for u in self.unknowns]) for end in ("lower", "upper"))
        if self.tuned is None:
            window_gibbs.sweep(RandomSource(), state, lower, upper, log_density)
            return
        for name, span in self.spans.items():
            if span and name not in self.tuned.spans:
                own = state.part([span.start], [len(span)])
                window_gibbs.sweep(RandomSource(), own, lower[span], upper[span], log_density)
        least, greatest = (Array.constant(end.astype(float)) for end in (lower, upper))
        self.tuned.sweep(state, lambda k: Support(least.element([k]), greatest.element([k]), True), log_density, adapts)

    def acceptance(self, workspaces: list[Workspace]) -> dict[str, float]:
        return self.tuned.acceptance(workspaces) if self.tuned else {}


class Walks:
    """Of the reals for which a walk is asked, on their unconstrained coordinates. NUTS's position has the rest."""

    def __init__(self, module: Module, layout: Layout, choice: SamplerChoice) -> None:
        self.dimension = layout.dimension
        spans = {u.part.name: range(u.start, u.start + u.size) for u in walkers(layout, choice)}
        self.walked = np.concatenate([np.array(span) for span in spans.values()])
        self.free = np.delete(np.arange(layout.dimension), self.walked)
        self.state = module.state(np.zeros(layout.dimension))
        self.tuned = _Tuned(module, spans, layout.dimension, choice)

    def _state(self) -> Array:
        return Array(current().pointer(self.state), (self.dimension,))

    def whole(self, position: Array) -> Array:
        result, state = Array.allocate((self.dimension,), zeroed=False), self._state()
        for places, source, is_whole in ((self.free, position, False), (self.walked, state, True)):
            if len(places):
                at = Array.constant(places)
                with loop(0, len(places), independent=True) as k:
                    result.write([at.element([k])], source.element([at.element([k]) if is_whole else k]))
        result.freeze()
        return result

    def sweep(self, position: Array, adapts: Scalar) -> None:
        state, unused_gradient, line = self._state(), Array.allocate(position.shape), Support(-inf, inf, False)
        self.tuned.sweep(state, lambda k: line, lambda: call_sibling("density", position, unused_gradient), adapts)

    def joined(self, workspace: Workspace, position: Position) -> Position:
        whole = workspace.arrays[self.state].copy()
        whole[self.free] = position
        return whole
