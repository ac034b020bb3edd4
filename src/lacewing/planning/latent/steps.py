"""What each step of a trace is: how it depends on the effects, and how the log density depends on it."""

from typing import NamedTuple

import numpy as np

from lacewing.common.arrays import Floats, Ints
from lacewing.compiler.algebra import apply
from lacewing.compiler.intrinsics import Matrix, Vector
from lacewing.compiler.kernels import kernel
from lacewing.compiler.native import native
from lacewing.compiler.tracing import ADD, CHOICE, DIVIDE, MULTIPLY, OPAQUE, RESULT, SUBTRACT, Trace

CONSTANT, HYPER, LINEAR, NONLINEAR = range(4)  # kinds
UNUSED, SUMMED, INNER, PRODUCT = range(4)  # roles: a summed step reaches the result only through sums and scales
MIXED = -1  # as a root
LARGE = 1  # the bit of `sources` for all effects in arrays; each of the others has one of the rest
SOURCE_BITS = 62
LEAST_TO_OPTIMISE = 12_000  # steps; these kernels run some fifty times


class Steps(NamedTuple):
    trace: Trace
    kinds: Ints
    roots: Ints  # a key for the one sum of effects that it is a function of, whatever is added to that or scales it
    tangents: Floats  # of a linear step, in a random direction
    bases: Ints  # the linear step that it is a function of, apart from constants; see `_meet`
    is_passed: Ints
    sources: Ints
    roles: Ints
    adjoints: Floats
    scaled_by: Ints  # of a summed step: the next on its way to the result that is a hyperparameter's multiple of it

    @staticmethod
    def classify(trace: Trace, kinds: Ints, sources: Ints) -> "Steps":
        """From the kinds and sources of the coordinates."""
        size, inputs = len(trace.links), slice(1, len(kinds) + 1)
        types = np.int32, np.int64, float, np.int32, np.int32, np.int64, np.int32, float, np.int32
        steps = Steps(trace, *(np.zeros(size, type) for type in types))
        steps.tangents[inputs] = np.random.default_rng(0).uniform(1, 2, len(kinds)) * (kinds == LINEAR)
        steps.kinds[inputs], steps.sources[inputs] = kinds, np.where(kinds == LINEAR, sources, 0)
        steps.roots[inputs] = steps.bases[inputs] = np.where(kinds == LINEAR, 1 + np.arange(len(kinds)), 0)
        native(_classify, size < LEAST_TO_OPTIMISE)(steps, len(kinds) + 1)
        return steps

    def sweep_back(self, inputs: int, stops: Ints) -> Floats:
        """Find roles and adjoints. Gives the value and the adjoint of each linear step.

        Slopes collect at the linear steps where `stops` is 1. Where it is -1, that is decided now.
        """
        found = np.zeros((2, len(stops)))
        native(_sweep_back, len(self.kinds) < LEAST_TO_OPTIMISE)(self, inputs + 1, stops, found)
        return found

    def nonlinear_sources(self) -> int | None:
        """The bits of single effects that must be hyperparameters, for the rest to form a block. None if none can."""
        operations, left, right = self.trace.links[:, :3].T
        is_live = (self.kinds == NONLINEAR) & ((self.roles == INNER) | (self.roles == SUMMED))
        is_joint = (self.roots == MIXED) & ((self.roles == INNER) | (operations > SUBTRACT))
        is_joint &= np.minimum(self.kinds[left], self.kinds[right]) >= LINEAR
        found = np.flatnonzero(is_live & (is_joint | (operations == OPAQUE)))
        if not len(found):
            return 0
        a, b = self.sources[left[found]], self.sources[right[found]]
        is_first = (self.roots[left[found]] != MIXED) & (self.roots[right[found]] != MIXED)
        is_scaling = np.isin(operations[found], (MULTIPLY, DIVIDE))
        # A scale makes all that follows it nonlinear, so those go first, and the rest are looked at again.
        for chosen in (
            np.where(a & LARGE, b, a)[((a ^ b) & LARGE > 0) & (is_first | is_scaling)],
            (a | b)[((a | b) & LARGE == 0) & (is_first | (operations[found] == OPAQUE))],
            (a ^ b)[(a & b & LARGE > 0) & is_first],  # as the cutpoints of ordered categories
        ):
            if bits := int(np.bitwise_or.reduce(chosen, initial=0)):
                return bits
        return None


@kernel
def _is_additive(operation: int, left: int, right: int) -> bool:
    """Whether it is linear in those of its operands that depend on the effects."""
    is_scaled = operation == MULTIPLY and left < LINEAR
    return operation <= SUBTRACT or is_scaled or operation == RESULT or (operation <= CHOICE and right < LINEAR)


def derivatives(operation: Ints, first: Floats, second: Floats, select: object = np.where) -> tuple[Floats, Floats]:
    """By each operand, from the two numbers of a step. It serves arrays and, with another `select`, kernels."""
    assert callable(select)
    is_sum, is_product, is_quotient = operation <= SUBTRACT, operation <= MULTIPLY, operation <= DIVIDE
    by_first = select(is_product, second, select(is_quotient, 1.0 / second, first))
    by_second = select(is_product, first, select(is_quotient, -first / (second * second), second))
    return select(is_sum, 1.0, by_first), select(is_sum, select(operation <= ADD, 1.0, -1.0), by_second)


@kernel(checked=False)
def _classify(steps: Steps, first: int) -> None:
    links, numbers, kinds, roots, sources = *steps.trace, steps.kinds, steps.roots, steps.sources
    for k in range(first, len(kinds)):
        operation, a, b = links[k, 0], links[k, 1], links[k, 2]
        left, right = kinds[a], kinds[b]
        kind = max(left, right)
        has_zero = (left == CONSTANT and numbers[k, 0] == 0) or (right == CONSTANT and numbers[k, 1] == 0)
        if operation == MULTIPLY and has_zero:
            kind = CONSTANT
        if kind == LINEAR and (operation == RESULT or not _is_additive(operation, left, right)):
            kind = NONLINEAR
        kinds[k] = kind
        if kind >= LINEAR:
            by_a, by_b = derivatives(operation, numbers[k, 0], numbers[k, 1], lambda c, x, y: x if c else y)
            tangent = by_a * steps.tangents[a] + (by_b * steps.tangents[b] if right == LINEAR else 0.0)
            one, other, joint = roots[a], roots[b], apply("to_bits", abs(tangent)) if kind == LINEAR else MIXED
            roots[k], steps.tangents[k] = other if one == 0 else one if other == 0 or other == one else joint, tangent
            base = _meet(steps, a, b) if one == other else max(steps.bases[a], steps.bases[b])
            steps.bases[k] = k if kind == LINEAR and min(left, right) != CONSTANT and one != other else base
            sources[k] = sources[a] + sources[b] - apply("bit_and", sources[a], sources[b])


@kernel(checked=False)
def _meet(steps: Steps, a: int, b: int) -> int:
    """The base of a function of two steps with one root.

    A gamma density reads both its predictor, and that times its shape. With a site on each, only one part would follow
    the shape, and the two would no longer balance. So the later hands its slope on to the earlier.
    """
    links, earlier, later = steps.trace.links, min(steps.bases[a], steps.bases[b]), max(steps.bases[a], steps.bases[b])
    for is_marking in range(2 if earlier < later else 0):
        step = later
        while step > earlier and min(steps.kinds[links[step, 1]], steps.kinds[links[step, 2]]) == HYPER:
            steps.is_passed[step] = max(steps.is_passed[step], is_marking)
            step = max(steps.bases[links[step, 1]], steps.bases[links[step, 2]])
        later = later if step == earlier else earlier
    return earlier


@kernel(checked=False)
def _sweep_back(steps: Steps, first: int, stops: Vector, found: Matrix) -> None:
    links, numbers, kinds, roles = *steps.trace, steps.kinds, steps.roles
    ordinal = len(stops)
    for k in range(len(kinds) - 1, 0, -1):
        operation, a, b = links[k, 0], links[k, 1], links[k, 2]
        left, right, kind = kinds[a], kinds[b], kinds[k]
        role, adjoint = (SUMMED, 1.0) if operation == RESULT else (roles[k], steps.adjoints[k])
        passes = role != UNUSED and kind >= LINEAR
        if kind == LINEAR:
            ordinal -= 1
            if stops[ordinal] < 0:
                is_plain = min(left, right) == CONSTANT or operation == CHOICE or steps.is_passed[k] > 0
                is_plain = is_plain or (operation <= SUBTRACT and (role == SUMMED or steps.roots[a] == steps.roots[b]))
                stops[ordinal] = int(passes and (k < first or not is_plain))
            found[0, ordinal], found[1, ordinal] = numbers[k, 2], adjoint
            passes = passes and stops[ordinal] == 0
        elif role == SUMMED and operation == MULTIPLY and left == LINEAR and right == LINEAR:
            roles[k], passes = PRODUCT, False
        if passes:
            onward = role if _is_additive(operation, left, right) else INNER
            is_scale = MULTIPLY <= operation <= DIVIDE and min(left, right) == HYPER
            scale = k if is_scale else steps.scaled_by[k]
            partials = derivatives(operation, numbers[k, 0], numbers[k, 1], lambda c, x, y: x if c else y)
            for step, partial in zip((a, b), partials):  # noqa: B905
                steps.adjoints[step] += 0.0 if adjoint == 0 else adjoint * partial
                is_torn = roles[step] == SUMMED and steps.scaled_by[step] != scale and kinds[step] == NONLINEAR
                roles[step], steps.scaled_by[step] = INNER if is_torn else max(roles[step], onward), scale
