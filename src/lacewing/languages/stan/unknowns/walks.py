"""Real parameters that take Metropolis or slice updates on request, one unconstrained coordinate at a time.

Their coordinates are held in the chain's state, and NUTS's position has the rest.
"""

from math import inf

import numpy as np

from lacewing.compiler.arrays import Array
from lacewing.compiler.builder import Module, current
from lacewing.compiler.control import loop
from lacewing.compiler.intrinsics import RandomSource, call_sibling
from lacewing.compiler.ir import Scalar
from lacewing.compiler.workspace import Workspace
from lacewing.languages.stan.unknowns.continuous import Continuous
from lacewing.languages.stan.unknowns.layout import Layout
from lacewing.model.moves import Support
from lacewing.model.plan import SamplerChoice
from lacewing.model.target import Position
from lacewing.model.tuning import ACCEPTED, ADAPTED, COLUMNS, TRIED, WIDTH, tuned_metropolis, tuned_slice


def walkers(layout: Layout, choice: SamplerChoice) -> list[Continuous]:
    return [u for u in layout.continuous if u.size and choice.method(u.part.name) not in ("auto", "nuts")]


class Walks:
    def __init__(self, module: Module, layout: Layout, choice: SamplerChoice) -> None:
        self.choice, self.dimension = choice, layout.dimension
        self.spans = {u.part.name: range(u.start, u.start + u.size) for u in walkers(layout, choice)}
        self.walked = np.concatenate([np.array(span) for span in self.spans.values()])
        self.free = np.delete(np.arange(layout.dimension), self.walked)
        tuning = np.zeros((layout.dimension, len(COLUMNS)))
        for name, span in self.spans.items():
            step = choice.step(name)
            tuning[span, WIDTH], tuning[span, ADAPTED] = step or 1.0, -1 if step else 0
        self.state, self.tuning = module.state(np.zeros(layout.dimension)), module.state(tuning)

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
        state, unused_gradient = self._state(), Array.allocate(position.shape)
        tuning = Array(current().pointer(self.tuning), (self.dimension, len(COLUMNS)))
        for name, span in self.spans.items():
            move = tuned_metropolis if self.choice.method(name) == "metropolis" else tuned_slice
            with loop(span.start, span.stop) as k:

                def density(x: Scalar, k: Scalar = k) -> Scalar:
                    state.write([k], x)
                    return call_sibling("density", position, unused_gradient)

                own = tuning.part([k, 0], [None, len(COLUMNS)])
                move(RandomSource(), density, state.element([k]), Support(-inf, inf, False), own, adapts)

    def joined(self, workspace: Workspace, position: Position) -> Position:
        whole = workspace.arrays[self.state].copy()
        whole[self.free] = position
        return whole

    def acceptance(self, workspaces: list[Workspace]) -> dict[str, float]:
        tuning = np.sum([workspace.arrays[self.tuning] for workspace in workspaces], axis=0)
        totals = {name: tuning[span].sum(axis=0) for name, span in self.spans.items()}
        return {name: float(total[ACCEPTED] / total[TRIED]) for name, total in totals.items() if total[TRIED]}
