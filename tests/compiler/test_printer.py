"""What each pass makes of a small function, as printed IR."""

import textwrap
from contextlib import contextmanager

import numpy as np

from lacewing.compiler.arrays import Array
from lacewing.compiler.autodiff import differentiate
from lacewing.compiler.builder import Module
from lacewing.compiler.control import add_to_target, branches, loop
from lacewing.compiler.intrinsics import exp, log
from lacewing.compiler.merging import merge_repeated_iterations
from lacewing.compiler.passes import remove_dead_code, tabulate
from lacewing.compiler.printer import format_function


@contextmanager
def building():
    with Module().function("main") as builder:
        yield builder, Array(builder.parameter(0, 2), (2,))


def assert_prints(builder, text):
    assert format_function(builder.open[0]) == textwrap.dedent(text).strip()


def test_building_hoists_a_value_and_makes_it_once():
    with building() as (builder, x), loop(0, 3) as i, branches(x[0] < i) as (then, otherwise):
        with builder.inside(then):
            add_to_target(exp(x[1]) * exp(x[1]))
        with builder.inside(otherwise):
            add_to_target(-1)
    expected = """
        %0: float* = parameter [0, size 2, frozen]
        %1: float = load %0, 0 [pure]
        %2: float = load %0, 1 [pure]
        %3: float = exp %2
        %4: float = mul %3, %3
        %5: int = for 0, 3
          %6: float = int_to_float %5
          %7: bool = lt %1, %6
          if %7
            target %4
          else
            target -1.0
    """
    assert_prints(builder, expected)


def test_memory_that_is_never_read_goes_with_the_loop_that_fills_it():
    with building() as (builder, x):
        Array.allocate((5,))[:] = exp(x[0])
        add_to_target(x[1])
        remove_dead_code(builder.open[0], keep_derivatives=False)
    expected = """
        %0: float* = parameter [0, size 2, frozen]
        %1: float = load %0, 1 [pure]
        target %1
    """
    assert_prints(builder, expected)


def test_costly_work_on_data_becomes_a_table():
    with building() as (builder, x):
        with loop(0, 3) as i:
            add_to_target(x[0] * log(Array.constant(np.array([1.0, 2, 3]))[i]))
        tabulate(builder.module, builder.open[0])
        remove_dead_code(builder.open[0], keep_derivatives=False)
    expected = """
        %0: float* = global [constant, size 3]
        %1: float* = parameter [0, size 2, frozen]
        %2: float = load %1, 0 [pure]
        %3: int = for 0, 3
          %4: float = table %0, %3
          %5: float = mul %2, %4
          target %5
    """
    assert_prints(builder, expected)


def test_iterations_with_equal_data_become_one_with_a_weight():
    with building() as (builder, x):
        with loop(0, 20) as i:
            add_to_target(x[0] * Array.constant(np.tile([2.0, 5], 10))[i])
        merge_repeated_iterations(builder.module, builder.open[0])
    expected = """
        %0: float* = global [constant, size 2]
        %1: float* = global [constant, size 2]
        %2: float* = parameter [0, size 2, frozen]
        %3: float = load %2, 0 [pure]
        %4: int = for 0, 2
          %5: float = table %1, %4
          %6: float = table %0, %4
          %7: float = mul %3, %6
          %8: float = mul %5, %7
          target %8
    """
    assert_prints(builder, expected)


def test_a_sum_is_reversed_inside_its_own_loop_with_no_tape():
    with building() as (builder, x):
        with loop(0, 2) as i:
            add_to_target(exp(x[i]))
        differentiate(builder, x.pointer, builder.parameter(1, 2, writable=True))
    expected = """
        %0: float* = parameter [1, size 2]
        %1: float* = parameter [0, size 2, frozen]
        %2: int = for 0, 2
          %3: float = load %1, %2 [pure]
          %4: float = exp %3
          target %4
          accumulate %0, %2, %4
    """
    assert_prints(builder, expected)
