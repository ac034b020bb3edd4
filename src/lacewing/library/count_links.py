"""The link from a count to the next: its binomial survivors, plus Poisson recruits whose mean is a line in it.

Arrays have a row for each value of a count, and a column for each of several links side by side, so that every loop
vectorises. Each form of link can *send* a function of the child to its mean given the parent, and can *receive* weights
on the parent as weights on the child. Either costs the product of the two limits.

Survivors need no table of probabilities: by de Casteljau's algorithm, n steps that each mix neighbours turn f(r) into
the mean of f(r + survivors of n).
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from lacewing.compiler.intrinsics import Matrix, Vector, exp, zeros
from lacewing.compiler.kernels import kernel

LANES = 16


class Link(NamedTuple):
    survival: Vector
    immigration: Vector
    recruitment: Vector  # for each member of the parent
    parent_limit: int
    limit: int
    most_recruits: int  # and one more
    powers: Matrix  # n^r / r!, for `BRANCHING`
    message: Matrix  # by the parent's value: what is sent, and later the weights to receive
    saved: Matrix  # this and the next go from sending to receiving
    chances: Matrix
    mixed: Matrix  # by the child's value: the function to send, with a last row of 0, and later the weights received
    spare: Matrix


class Form(NamedTuple):
    """`receive` also writes the expected number of recruits by immigration, and by recruitment, over their rates."""

    send: Callable[[Link], None]
    receive: Callable[[Link, Vector, Vector], None]


@kernel(checked=False)
def add_up(totals: Vector, start: int, stop: int, term: Callable[[int, int], float]) -> None:
    own = zeros(LANES)
    for r in range(start, stop):
        for j in range(LANES):
            own[j] = own[j] + term(r, j)
    totals[:] = own


@kernel(checked=False)
def _thin(values: Matrix, survival: Vector, count: int) -> None:
    for r in range(count):
        for j in range(LANES):
            values[r, j] = (1.0 - survival[j]) * values[r, j] + survival[j] * values[r + 1, j]


@kernel(checked=False)
def _thin_transposed(values: Matrix, survival: Vector, count: int) -> None:
    for r in range(count - 1, 0, -1):
        for j in range(LANES):
            values[r, j] = (1.0 - survival[j]) * values[r, j] + survival[j] * values[r - 1, j]
    for j in range(LANES):
        values[0, j] = (1.0 - survival[j]) * values[0, j]


@kernel(checked=False)
def _send_separately(link: Link) -> None:
    chances, saved, mixed, top = link.chances, link.saved, link.mixed, min(link.parent_limit, link.limit)
    for j in range(LANES):
        chances[0, j] = exp(-link.immigration[j]) if link.immigration[j] >= 0 else 0.0
    for r in range(1, link.most_recruits):
        for j in range(LANES):
            chances[r, j] = chances[r - 1, j] * (link.immigration[j] * (1.0 / r))
    for s in range(top + 1):
        add_up(saved[s], 0, min(link.most_recruits, link.limit - s), lambda r, j: chances[r, j] * mixed[s + r, j])  # noqa: B023
    mixed[: top + 1] = saved[: top + 1]
    for n in range(link.parent_limit):
        link.message[n] = mixed[0]
        _thin(mixed, link.survival, min(top, link.parent_limit - n - 1))


@kernel(checked=False)
def _receive_separately(link: Link, by_immigration: Vector, by_recruitment: Vector) -> None:
    survivors, top = link.spare, min(link.parent_limit, link.limit)
    survivors[:top] = by_recruitment[:] = 0.0
    for n in range(link.parent_limit - 1, -1, -1):
        _thin_transposed(survivors, link.survival, min(top, link.parent_limit - n))
        for j in range(LANES):
            survivors[0, j] = survivors[0, j] + link.message[n, j]
    add_up(by_immigration, 0, top, lambda s, j: survivors[s, j] * link.saved[s + 1, j])
    for k in range(link.limit):
        first, stop = max(k + 1 - link.most_recruits, 0), min(k + 1, top)
        add_up(link.mixed[k], first, stop, lambda s, j: survivors[s, j] * link.chances[k - s, j])  # noqa: B023


@kernel(checked=False)
def _write_powers(powers: Matrix, base: Callable[[int], float], count: int) -> None:
    power, factor = zeros(LANES), zeros(LANES)
    for j in range(LANES):
        power[j], factor[j] = 1.0, base(j)
    for r in range(count):
        for j in range(LANES):
            powers[r, j], power[j] = power[j], power[j] * factor[j]


@kernel(checked=False)
def _send_branching(link: Link) -> None:
    rate, mixed = link.recruitment, link.mixed
    _write_powers(link.chances, lambda j: exp(-rate[j]) if rate[j] >= 0 else 0.0, link.parent_limit)
    _write_powers(link.spare, lambda j: max(rate[j], 0.0), link.limit)
    for r in range(link.limit):
        for j in range(LANES):
            link.saved[r, j] = mixed[r, j] * link.spare[r, j]
    for n in range(link.parent_limit):
        add_up(link.message[n], 0, link.limit, lambda r, j: link.powers[n, r] * link.saved[r, j])  # noqa: B023
        for j in range(LANES):
            link.message[n, j] = link.message[n, j] * link.chances[n, j]


@kernel(checked=False)
def _receive_branching(link: Link, by_immigration: Vector, by_recruitment: Vector) -> None:
    rate, mixed = link.recruitment, link.mixed
    for n in range(link.parent_limit):
        for j in range(LANES):
            link.message[n, j] = link.message[n, j] * link.chances[n, j]
    for r in range(link.limit):
        add_up(mixed[r], 0, link.parent_limit, lambda n, j: link.powers[n, r] * link.message[n, j])  # noqa: B023
    add_up(by_recruitment, 1, link.limit, lambda r, j: r * mixed[r, j] * link.saved[r, j])
    _write_powers(link.spare, lambda j: max(rate[j], 0.0), link.limit)
    for r in range(link.limit):
        for j in range(LANES):
            mixed[r, j] = mixed[r, j] * link.spare[r, j]
    for j in range(LANES):
        by_immigration[j], by_recruitment[j] = 0.0, by_recruitment[j] / rate[j] if rate[j] > 0 else 0.0


@kernel(checked=False)
def _send_coupled(has_survivors: bool, link: Link) -> None:
    """By Horner's rule. `saved` is the message, were there one more recruit."""
    mixed, mean, total, shifted = link.mixed, zeros(LANES), zeros(LANES), zeros(LANES)
    for n in range(link.parent_limit):
        for j in range(LANES):
            mean[j], total[j], shifted[j] = link.immigration[j] + n * link.recruitment[j], 0.0, 0.0
        for r in range(link.limit - 1, -1, -1):
            for j in range(LANES):
                ratio = mean[j] * (1.0 / (r + 1.0))
                total[j], shifted[j] = mixed[r, j] + ratio * total[j], mixed[r + 1, j] + ratio * shifted[j]
        for j in range(LANES):
            link.chances[n, j] = none = exp(-mean[j]) if mean[j] >= 0 else 0.0
            link.message[n, j], link.saved[n, j] = none * total[j], none * shifted[j]
        if has_survivors:
            _thin(mixed, link.survival, link.limit)


@kernel(checked=False)
def _receive_coupled(has_survivors: bool, link: Link, by_immigration: Vector, by_recruitment: Vector) -> None:
    mixed, mean, chance = link.mixed, zeros(LANES), zeros(LANES)
    add_up(by_immigration, 0, link.parent_limit, lambda n, j: link.message[n, j] * link.saved[n, j])
    add_up(by_recruitment, 0, link.parent_limit, lambda n, j: n * link.message[n, j] * link.saved[n, j])
    mixed[: link.limit] = 0.0
    for n in range(link.parent_limit - 1, -1, -1):
        if has_survivors:
            _thin_transposed(mixed, link.survival, link.limit)
        for j in range(LANES):
            mean[j], chance[j] = link.immigration[j] + n * link.recruitment[j], link.message[n, j] * link.chances[n, j]
        for r in range(link.limit):
            for j in range(LANES):
                mixed[r, j], chance[j] = mixed[r, j] + chance[j], chance[j] * (mean[j] * (1.0 / (r + 1.0)))


SEPARATE = Form(_send_separately, _receive_separately)  # with no recruitment
BRANCHING = Form(_send_branching, _receive_branching)  # with recruitment alone
WITHOUT_SURVIVORS, COUPLED = (
    Form(partial(_send_coupled, has), partial(_receive_coupled, has)) for has in (False, True)
)
