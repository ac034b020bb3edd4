"""Splitting a costly sum, and its gradient, into shares that several threads can work on.

A share runs the whole function, but only its own stretch of each long loop, and counts all other terms at a fraction
of their weight. The shares depend on the program alone and are added up in order, so the result is the same
whichever threads did the work, and however many.
"""

import os

import numpy as np

from lacewing.compiler.arrays import Array
from lacewing.compiler.autodiff import differentiate
from lacewing.compiler.builder import Builder, Module, current
from lacewing.compiler.control import add_to_target
from lacewing.compiler.hoisting import hoist_repeated_work
from lacewing.compiler.intrinsics import Matrix, Vector, is_nan
from lacewing.compiler.ir import HELPER, SHARE, WRITES, Block, Node, Scalar
from lacewing.compiler.kernels import kernel
from lacewing.compiler.merging import only_adds, weigh_target
from lacewing.compiler.operations import Symbol
from lacewing.compiler.passes import estimate_cost, remove_dead_code
from lacewing.compiler.straightening import straighten_sums
from lacewing.compiler.verifier import verified

LEAST_COST = 5e6  # a few hundred microseconds, which is far more than it takes to hand over a share
SHARE_COUNTS = (8, 4, 2)
MOST_REPEATED = 0.06  # of the cost, in what every share does again
COST_OF_COORDINATE = 4  # clearing a share's derivative and adding it up
FEWEST_ITERATIONS = 64
NAP_MICROSECONDS = 10
PATIENT_TRIES = 50_000
HAS_HELPERS = os.name == "posix"  # they need usleep


@verified
def differentiate_in_shares(builder: Builder, name: str, source: Node, gradient: Node) -> None:
    """As `differentiate`, for the function of that name. Where it pays, the module also gets `name + HELPER`.

    That function works on shares until its workspace, which comes from `Workspace.for_helper`, is stopped.
    """
    root, size = builder.open[0], source.memory.size or 0
    remove_dead_code(root, keep_derivatives=True)
    for improve in (straighten_sums, hoist_repeated_work):
        improve(builder.module, root)
        remove_dead_code(root, keep_derivatives=True)
    loops = [node for position, node in enumerate(root.body) if _can_share(node, root.body[position + 1 :])]
    shared_cost = sum(loop.args[1] * estimate_cost(loop.blocks[0]) for loop in loops)
    repeated_cost = estimate_cost(root) - shared_cost + COST_OF_COORDINATE * size
    count = next((n for n in SHARE_COUNTS if (n - 1) * repeated_cost <= MOST_REPEATED * shared_cost), 0)
    if not count or shared_cost < LEAST_COST or _has_effects(root):
        differentiate(builder, source, gradient)
        return
    for loop in loops:
        loop.attr.shares = tuple(loop.args[1] * k // count for k in range(count + 1))
    for target in [node for node in _walk_nodes([n for n in root.body if n not in loops]) if node.op == "target"]:
        weigh_target(target, 1 / count)
    differentiate(builder, source, gradient)
    builder.module.functions[name + SHARE] = root
    _build_team(builder.module, name, count, size)


def _walk_nodes(nodes: list[Node]) -> list[Node]:
    return list(Block(body=nodes).walk())


def _has_effects(root: Block) -> bool:
    """Whether running it again, or on two threads at once, could be noticed."""
    return any(
        (node.op in WRITES and node.args[0].op != "alloc")
        or (node.op == "call" and getattr(node.attr, "library", None) not in ("blas", "lapack"))
        for node in root.walk()
    )


def _can_share(loop: Node, later: list[Node]) -> bool:
    """These conditions also ensure that the loop is differentiated inside its own body."""
    if loop.op != "for" or loop.static is None or loop.args[1] < FEWEST_ITERATIONS or not only_adds(loop):
        return False
    read = {node.args[0].memory for node in loop.blocks[0].walk() if node.op == "load"}
    writes = (node for node in _walk_nodes(later) if node.op in (*WRITES, "backward"))
    return read.isdisjoint(arg.memory for node in writes for arg in node.args[: None if node.blocks else 1])


def _build_team(module: Module, name: str, count: int, size: int) -> None:
    """The board holds the point, and each share's gradient and value. The flags mark shares as open and as done."""
    board = module.state(np.zeros((count + 1, size + 1)))
    flags = module.state(np.zeros((2, count), np.int64))

    def arrays(builder: Builder) -> tuple[Array, Array]:
        return Array(builder.pointer(board), (count + 1, size + 1)), Array(builder.pointer(flags), (2, count))

    with module.function(name) as builder:
        point, gradient = (Array(builder.parameter(k, size, writable=k == 1), (size,)) for k in range(2))
        add_to_target(_lead(name + SHARE, *arrays(builder), point, gradient))
    if HAS_HELPERS:
        with module.function(name + HELPER) as builder:
            _help(name + SHARE, *arrays(builder))


def _swap(flags: Array, index: tuple[int, Scalar], value: int) -> Scalar:
    return current().effect("swap", flags.pointer, flags.position(index), value, type="int")


def _call_share(function: str, share: Scalar, point: Array, gradient: Array) -> Scalar:
    current().effect("choose_share", share)
    return current().effect("call", point.address(), gradient.address(), attr=function, type="float")


def _nap() -> None:
    current().effect("call", NAP_MICROSECONDS, attr=Symbol("libm", "usleep"))


@kernel(checked=False)
def _take_open_shares(function: str, board: Matrix, flags: Matrix) -> None:
    for share in range(flags.shape[1]):
        if _swap(flags, (0, share), 0):
            board[share] = 0.0
            board[share, -1] = _call_share(function, share, board[-1], board[share])
            _swap(flags, (1, share), 1)


@kernel(checked=False)
def _lead(function: str, board: Matrix, flags: Matrix, point: Vector, gradient: Vector) -> float:
    board[-1, :-1] = point
    for share in range(flags.shape[1]):
        _swap(flags, (0, share), 1)
    _take_open_shares(function, board, flags)
    total = 0.0
    for share in range(flags.shape[1]):
        tries = 0
        while not _swap(flags, (1, share), 0):
            tries += 1
            if HAS_HELPERS and tries > PATIENT_TRIES:  # the helper has lost its core, so let it have this one
                _nap()
        if is_nan(board[share, -1]):  # the record of a failure may have stayed with a helper
            _call_share(function, share, point, board[share])
        total = total + board[share, -1]
        gradient[:] += board[share, :-1]
    return total


@kernel(checked=False)
def _help(function: str, board: Matrix, flags: Matrix) -> None:
    while True:
        _take_open_shares(function, board, flags)
        _nap()
