"""Sums over trees of counts, whose links are those of `count_links.py`.

Trees of one shape lie side by side in the lanes of a batch. Each count is summed below a limit, which grows until no
mass is left near it. Messages pass up to the roots, and the posterior of each count passes down again and gives the
derivatives.
"""

from math import inf, nan
from typing import NamedTuple

from lacewing.compiler.arrays import Array
from lacewing.compiler.intrinsics import Matrix, Rng, Vector, exp, is_finite, log, zeros
from lacewing.compiler.kernels import kernel
from lacewing.library.count_links import LANES, SEPARATE, Form, Link, add_up
from lacewing.library.weights import draw_position

# The data's log likelihood rises by DETECTION for each further member, besides `ratios`.
DETECTION, SURVIVAL, IMMIGRATION, RECRUITMENT = PARAMETERS = range(4)
NEGLIGIBLE_MASS = 2e-5  # on the highest count of a row, in all its lanes


class Forest(NamedTuple):
    """A row holds one count of each tree in a batch. Parents come first."""

    edges: Vector  # of the batches, in rows
    parents: Vector  # by row: a place in the batch, or -1
    has_recruits: Vector  # by row
    least: Matrix  # by row and lane: the least count that the data allow
    ratios: Matrix  # by row, count and lane: the likelihood over that of one fewer, but for DETECTION
    powers: Matrix  # see `Link`
    form: Form  # of the links below the roots
    longest: int  # of the batches


class _Work(NamedTuple):
    """By place in the batch, count and lane. The last two serve each place in turn."""

    below: Matrix  # the likelihood of the data at and below a count; afterwards, its posterior
    message: Matrix
    saved: Matrix
    chances: Matrix
    mixed: Matrix
    spare: Matrix


def _allocate(forest: Forest) -> _Work:
    shape = forest.longest, forest.ratios.shape[1] + 1, LANES
    return _Work(*(Array.allocate(own, zeroed=False) for own in (*[shape] * 4, *[shape[1:]] * 2)))


@kernel(checked=False)
def _link(forest: Forest, first: int, place: int, given: Matrix, limits: Vector, work: _Work) -> Link:
    row, parent = first + place, forest.parents[first + place]
    limit, parent_limit = int(limits[row]), int(limits[first + parent]) if parent >= 0 else 1
    rates = given[row, SURVIVAL], given[row, IMMIGRATION], given[row, RECRUITMENT]
    sizes = parent_limit, limit, limit if forest.has_recruits[row] else 1
    own = work.message[place], work.saved[place], work.chances[place]
    return Link(*rates, *sizes, forest.powers, *own, work.mixed, work.spare)


@kernel(checked=False)
def _weigh_data(forest: Forest, row: int, detection: Vector, limit: int, below: Matrix) -> None:
    weight, fall = zeros(LANES), zeros(LANES)
    for j in range(LANES):
        fall[j] = exp(detection[j])
    for k in range(limit):
        for j in range(LANES):
            weight[j] = weight[j] * (forest.ratios[row, k, j] * fall[j]) + float(forest.least[row, j] == k)
            below[k, j] = weight[j]


@kernel(checked=False)
def _pass_up(forest: Forest, batch: int, given: Matrix, limits: Vector, work: _Work) -> float:
    """Gives the log likelihood."""
    first, result, scale = forest.edges[batch], 0.0, zeros(LANES)
    count = forest.edges[batch + 1] - first
    for place in range(count):
        _weigh_data(
            forest, first + place, given[first + place, DETECTION], int(limits[first + place]), work.below[place]
        )
    for place in range(count - 1, -1, -1):
        link, below = _link(forest, first, place, given, limits, work), work.below[place]
        add_up(scale, 0, link.limit, lambda k, j: below[k, j])  # noqa: B023
        for j in range(LANES):
            result += log(scale[j]) + (0.0 if 0 <= link.survival[j] <= 1 else nan)
            scale[j], link.mixed[link.limit, j] = 1.0 / scale[j], 0.0
        for k in range(link.limit):
            for j in range(LANES):
                below[k, j] = link.mixed[k, j] = below[k, j] * scale[j]
        if forest.form is SEPARATE or place == 0:
            SEPARATE.send(link)
        else:
            forest.form.send(link)
        above = work.below[max(forest.parents[first + place], 0)]
        for n in range(link.parent_limit if place else 0):
            for j in range(LANES):
                above[n, j] = above[n, j] * link.message[n, j]
    for j in range(LANES):
        result += log(work.message[0, 0, j])
    return result


@kernel(checked=False)
def _pass_down(forest: Forest, batch: int, given: Matrix, limits: Vector, work: _Work, slopes: Matrix) -> None:
    """Each derivative follows from the mean numbers of parents, survivors and recruits."""
    first = forest.edges[batch]
    parents, members, by_immigration, by_recruitment = zeros(LANES), zeros(LANES), zeros(LANES), zeros(LANES)
    for place in range(forest.edges[batch + 1] - first):
        row, link, below = first + place, _link(forest, first, place, given, limits, work), work.below[place]
        above = work.below[max(forest.parents[row], 0)]
        add_up(parents, 1, link.parent_limit, lambda n, j: n * above[n, j])  # noqa: B023
        for n in range(link.parent_limit):
            for j in range(LANES):
                posterior, message = above[n, j], link.message[n, j]
                link.message[n, j] = (posterior if place else 1.0) / max(message, 1e-300)
        if forest.form is SEPARATE or place == 0:
            SEPARATE.receive(link, by_immigration, by_recruitment)
        else:
            forest.form.receive(link, by_immigration, by_recruitment)
        for k in range(link.limit):
            for j in range(LANES):
                below[k, j] = below[k, j] * link.mixed[k, j]
        add_up(members, 1, link.limit, lambda k, j: k * below[k, j])  # noqa: B023
        for j in range(LANES):
            recruits = link.immigration[j] * by_immigration[j] + link.recruitment[j] * by_recruitment[j]
            p = link.survival[j]
            slopes[row, DETECTION, j] = members[j] - forest.least[row, j]
            slopes[row, SURVIVAL, j] = (members[j] - recruits - p * parents[j]) / max(p * (1.0 - p), 1e-100)
            slopes[row, IMMIGRATION, j] = by_immigration[j] - 1.0
            slopes[row, RECRUITMENT, j] = by_recruitment[j] - parents[j]


@kernel(checked=False)
def _has_mass(posterior: Vector) -> bool:
    mass = 0.0
    for j in range(LANES):
        mass += posterior[j]
    return mass > NEGLIGIBLE_MASS


@kernel(checked=False)
def log_likelihood(forest: Forest, given: Matrix, limits: Vector, slopes: Matrix, may_grow: bool) -> float:
    """The parameters are by row, kind and lane, and so are the derivatives that it writes.

    Each row begins from its limit, which is then replaced by the least that would have done.
    """
    work, result, capacity = _allocate(forest), 0.0, forest.ratios.shape[1]
    for batch in range(len(forest.edges) - 1):
        first, stop, own, has_grown = forest.edges[batch], forest.edges[batch + 1], 0.0, True
        while has_grown:
            own, has_grown = _pass_up(forest, batch, given, limits, work), False
            _pass_down(forest, batch, given, limits, work, slopes)
            for row in range(first, stop if may_grow and is_finite(own) else first):
                limit = int(limits[row])
                if limit < capacity and _has_mass(work.below[row - first, limit - 1]):
                    limits[row], has_grown = min(limit + limit // 2 + 2, capacity), True
        for row in range(first, stop if is_finite(own) else first):
            limit = int(limits[row])
            is_cut = _has_mass(work.below[row - first, limit - 1])
            while limit > 2 and not (is_cut or _has_mass(work.below[row - first, limit - 2])):
                limit = limit - 1
            limits[row] = limit
        result += own if is_finite(own) else -inf
    return result


@kernel(checked=False)
def _draw_link(rng: Rng, given: Vector, parent: int, below: Vector, limit: int, weights: Matrix) -> tuple[int, int]:
    """The survivors and the recruits, given the parent's count and the data."""
    p, mean = given[SURVIVAL], given[IMMIGRATION] + parent * given[RECRUITMENT]
    survivors, recruits, most = weights[0], weights[1], parent if p > 0 else 0
    survivors[0], recruits[0], reach = 1.0, 1.0, limit if mean > 0 else 1
    for r in range(1, reach):
        recruits[r] = recruits[r - 1] * (mean / r)
    for n in range(1, most + 1):
        survivors[n] = 0.0
        for s in range(n, 0, -1):
            survivors[s] = (1.0 - p) * survivors[s] + p * survivors[s - 1]
        survivors[0] = (1.0 - p) * survivors[0]
    for s in range(most + 1):
        fit = 0.0
        for r in range(min(limit - s, reach)):
            fit += recruits[r] * below[s + r]
        survivors[s] = survivors[s] * fit
    chosen = draw_position(rng, survivors[: most + 1])
    for r in range(min(limit - chosen, reach)):
        recruits[r] = recruits[r] * below[chosen + r]
    return chosen, draw_position(rng, recruits[: min(limit - chosen, reach)])


@kernel(checked=False)
def draw_counts(rng: Rng, forest: Forest, given: Matrix, limits: Vector, drawn: Matrix) -> None:
    """Writes the survivors and then the recruits, by row and lane. The limits must be high enough."""
    work, weights = _allocate(forest), zeros((2, forest.ratios.shape[1]))
    for batch in range(len(forest.edges) - 1):
        first = forest.edges[batch]
        _pass_up(forest, batch, given, limits, work)
        for row in range(first, forest.edges[batch + 1]):
            above, below = first + forest.parents[row], work.below[row - first]
            for j in range(LANES):
                parent = int(drawn[0, above, j] + drawn[1, above, j]) if above >= first else 0
                own = _draw_link(rng, given[row, :, j], parent, below[:, j], int(limits[row]), weights)
                drawn[0, row, j], drawn[1, row, j] = own
