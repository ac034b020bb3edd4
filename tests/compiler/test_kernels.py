"""Kernels give the same answers compiled as they do in plain Python."""

from typing import NamedTuple

import numpy as np
import pytest

from lacewing.common.errors import LacewingError
from lacewing.compiler.intrinsics import copy, external, fortran, zeros
from lacewing.compiler.ir import KernelError
from lacewing.compiler.kernels import kernel
from lacewing.compiler.native import native


@kernel
def first_above(values, threshold):
    for k in range(len(values)):
        for j in range(3):
            if values[k] + j > threshold:
                return 10 * k + j
    return -1


@kernel
def collatz_steps(n):
    steps = 0
    while n != 1:
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        steps += 1
    return steps


@kernel
def widening_sum(values):
    total = 0
    for value in values:
        if value < 0:
            continue
        total = total + value
    return total


@kernel
def integer_arithmetic(a, b):
    return 100 * (a // b) + a % b


@kernel
def guarded_element(values, k):
    return 0 <= k < len(values) and values[k] > 0


@kernel
def trace_of_product(a):
    total = 0.0
    for i in range(a.shape[0]):
        row, column = a[i], a.T[i, :]
        for j in range(len(row)):
            total += row[j] * column[j]
    return total


@kernel
def normal_tail(x):
    return external("special", "log_ndtr")(x) + external("libm", "atan")(x)


@kernel
def first_pivot(a):
    factor, info = copy(a), zeros(1, int)
    fortran("lapack", "dpotrf")("U", len(a), factor, len(a), info)
    return factor[1, 0] + info[0]


VALUES = np.array([0.5, -2.0, 4.5, 1.0])
MATRIX = np.array([[4.0, 1.0], [1.0, 3.0]])


@pytest.mark.parametrize(
    ("function", "args"),
    [
        *((first_above, (VALUES, threshold)) for threshold in (0.0, 5.0, 9.0)),
        (collatz_steps, (27,)),
        (widening_sum, (VALUES,)),
        *((integer_arithmetic, pair) for pair in [(7, 2), (-7, 2), (7, -2), (-8, -1)]),
        *((guarded_element, (VALUES, k)) for k in (0, 1, 99)),
        (trace_of_product, (np.arange(9.0).reshape(3, 3),)),
        (normal_tail, (-30.0,)),
        (first_pivot, (MATRIX,)),
        (first_pivot, (-MATRIX,)),
    ],
)
def test_compiled_equals_plain(function, args):
    assert native(function)(*args) == pytest.approx(function(*args))


def test_generators_give_numpys_draws():
    @kernel
    def draw(rng):
        return (
            rng.random() + rng.standard_normal() + rng.standard_gamma(0.3) + rng.poisson(40.0) + rng.binomial(90, 0.4)
        )

    assert native(draw)(np.random.default_rng(5)) == pytest.approx(draw(np.random.default_rng(5)))


def test_records_and_tuples_are_changed_in_place():
    class Walker(NamedTuple):
        state: np.record
        path: np.ndarray

    @kernel
    def advance(walker):
        walker.state.steps += 1
        walker.state.position = walker.state.position + 0.5
        walker.path[walker.state.steps] = walker.state.position

    walker = Walker(np.zeros(1, [("steps", int), ("position", float)]).view(np.recarray)[0], np.zeros(3))
    native(advance)(walker)
    advance(walker)
    assert walker.path.tolist() == [0, 0.5, 1]


@pytest.mark.parametrize("index", [4, -1, 10**15])
def test_a_bad_index_is_an_error(index):
    @kernel
    def element(values, k):
        return values[k]

    with pytest.raises(LacewingError, match=f"index {index} is outside an array of length 4"):
        native(element)(VALUES, index)


@pytest.mark.parametrize("size", [-1, 10**13])
def test_a_bad_size_is_an_error(size):
    @kernel
    def allocate(n):
        return zeros(n)[0]

    with pytest.raises(LacewingError, match="outside the limit"):
        native(allocate)(size)


def test_unsupported_python_is_named_with_its_line():
    @kernel
    def comprehension(values):
        return [v for v in values]  # noqa: C416

    with pytest.raises(KernelError, match=r"cannot contain `\[v for v in values\]`\n  in comprehension, line \d+"):
        native(comprehension)(VALUES)
