"""Straightening and hoisting change how a sum is computed, and never its value or gradient."""

import numpy as np
import pytest
from numerics import finite_differences

from lacewing.compiler.arrays import Array
from lacewing.compiler.builder import Module
from lacewing.compiler.control import add_to_target
from lacewing.compiler.intrinsics import copy, exp, lgamma, log, log1p, zeros
from lacewing.compiler.jit import Compiled
from lacewing.compiler.kernels import kernel
from lacewing.compiler.sharing import differentiate_in_shares

ROWS = 64
COUNTS = np.random.default_rng(1).integers(4, size=ROWS)
COVARIATE = np.random.default_rng(2).normal(size=ROWS)
POINT = np.array([0.3, 1.2, 0.7, 2.1, 0.9, 1.6])


@kernel
def few_distinct_counts(x, emit):
    for n in range(ROWS):
        emit(lgamma(COUNTS[n] + x[0]) * exp(COVARIATE[n] * x[1]))


@kernel
def logs_of_an_inner_loop(x, emit):
    shares = copy(x)
    for n in range(ROWS):
        for k in range(6):
            emit(COVARIATE[n] * log(shares[k]))
    shares[2] = 5.0
    emit(shares[2] * shares[3])


@kernel
def logs_of_what_the_loop_changes(x, emit):
    shares = copy(x)
    for n in range(ROWS):
        for k in range(6):
            emit(COVARIATE[n] * log(shares[k]))
        shares[COUNTS[n]] += 0.1 * x[0]


@kernel(checked=False)
def index_guarded_by_a_branch(x, emit):
    for n in range(ROWS):
        below = x[COUNTS[n] * 10**7 - 10**7] if COUNTS[n] == 1 else 0.5
        emit(log1p(exp(below)) * COVARIATE[n])


@kernel
def undefined_where_not_taken(x, emit):
    for n in range(ROWS):
        if COVARIATE[n] * x[0] > 0:
            emit(log(COVARIATE[n] * x[0]))
        elif COUNTS[n] == 0:
            emit(x[1] ** 2)


@kernel
def small_array_for_each_row(x, emit):
    for n in range(ROWS):
        logits = zeros(4)
        logits[1] = x[0] * COVARIATE[n]
        logits[COUNTS[n]] += x[1]
        if COVARIATE[n] > x[2]:
            logits[3] = x[3]
        emit(logits[3 - COUNTS[n]] ** 2 + logits[1])


def in_python(function, x):
    terms = []
    function(x, terms.append)
    return sum(terms)


def compiled(function):
    module = Module()
    with module.function("main") as builder:
        point = builder.parameter(0, len(POINT))
        function(Array(point, POINT.shape), add_to_target)
        differentiate_in_shares(builder, "main", point, builder.parameter(1, len(POINT), writable=True))
    return Compiled(module)


def longest_loop_with(code, op):
    loops = [node for node in code.module.functions["main"].body if node.op == "for"]
    return max((loop.args[1] for loop in loops if any(n.op == op for n in loop.blocks[0].walk())), default=0)


@pytest.mark.parametrize(
    ("function", "op", "iterations"),
    [
        (few_distinct_counts, "lgamma", 4),
        (logs_of_an_inner_loop, "log", 6),
        (logs_of_what_the_loop_changes, "log", ROWS),
        (index_guarded_by_a_branch, "if", 0),
        (undefined_where_not_taken, "if", 0),
        (small_array_for_each_row, "alloc", 0),
    ],
)
def test_value_and_gradient_are_kept(function, op, iterations):
    code, gradient = compiled(function), np.zeros(len(POINT))
    assert code.call("main", code.workspace(), POINT, gradient) == pytest.approx(in_python(function, POINT), rel=1e-12)
    assert gradient == pytest.approx(finite_differences(lambda x: in_python(function, x), POINT), rel=1e-6, abs=1e-7)
    assert longest_loop_with(code, op) == iterations
