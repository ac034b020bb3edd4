"""The map between standard scores and effects, which follows the hyperparameters.

Under the normal approximation with precision L Lᵀ and slopes b, the variables are L⁻ᵀ P (L⁻¹ b + z) for standard normal
z, where P projects onto the constraints. Any factor gives a one-to-one map with a known Jacobian, and the density is
always the model's own. So a poor approximation can slow a chain, but cannot bias it.
"""

from typing import Any, NamedTuple

import numpy as np

from lacewing.common.arrays import Floats, Ints
from lacewing.compiler.intrinsics import Matrix, Vector, call_function, is_finite, log, sqrt
from lacewing.compiler.kernels import kernel
from lacewing.library.matrices.blas import add_product
from lacewing.library.sparse_cholesky import Pattern, colour, factorise, whiten
from lacewing.target.latent import Dense, Entries, LatentBlock, Monomials

DENSITY, MODEL_WORKSPACE, VALUES, VALUES_WORKSPACE, FRAME, IS_SPOILED = range(6)  # places in `Map.words`
LOG_DENSITY, HALF_SQUARE = range(2)  # in `Point.marks`; the second is of the projected scores


class Point(NamedTuple):
    position: Floats
    gradient: Floats
    scores: Floats
    marks: Floats

    @staticmethod
    def allocate(dimension: int, size: int) -> "Point":
        return Point(np.zeros(dimension), np.zeros(dimension), np.zeros(size), np.zeros(2))


class Frames(NamedTuple):
    """What follows from the hyperparameters alone, in a row for the present ones and a row for those proposed."""

    monomials: Floats
    values: Floats  # the factor, an orthonormal row for each constraint, and the scores of the mean
    scales: Floats


class Map(NamedTuple):
    words: Ints
    hyper: Ints
    effects: Ints
    monomials: Monomials
    jacobian: Entries
    transform: Entries
    pattern: Pattern
    entries: Any  # and `dense` follow from the sites
    dense: Dense | None
    frames: Frames
    point: Point
    variables: Floats  # with a 1 at the end, after `place`
    force: Floats
    listed: Floats
    work: Floats
    corner: Floats | None
    matrices: tuple[Floats, ...]  # of the dense rows: plain, weighted, and their Gram matrix

    @staticmethod
    def allocate(block: LatentBlock, dimension: int) -> "Map":
        size, powers, rows = block.pattern.size, np.flatnonzero(block.jacobian), np.count_nonzero(block.is_dense)
        places = len(block.pattern.rows) + (block.constraint_count + 1) * (size + 1)
        return Map(
            words=np.zeros(IS_SPOILED + 1, np.int64),
            hyper=block.hyper,
            effects=block.effects,
            monomials=block.monomials._replace(point=block.monomials.point.copy()),
            jacobian=Entries.of(block.jacobian[powers], powers),
            transform=block.transform,
            pattern=block.pattern,
            entries=None,
            dense=None,
            frames=Frames(*(np.zeros((2, length)) for length in (len(block.jacobian), places, size))),
            point=Point.allocate(dimension, size),
            variables=np.zeros(size + 1),
            force=np.zeros(size + 1),
            listed=np.zeros(block.value_count),
            work=np.zeros(size),
            corner=block.pattern.room_for_corner(),
            matrices=tuple(np.zeros((height, block.width)) for height in (rows, rows, block.width)),
        )


@kernel(checked=False)
def _frame(map: Map) -> tuple[Vector, Vector, Vector, Matrix]:
    frame, size, first = map.words[FRAME], len(map.work), len(map.pattern.rows)
    values = map.frames.values[frame]
    rows = values[first:].reshape((len(values) - first) // (size + 1), size + 1)
    return map.frames.monomials[frame], values, map.frames.scales[frame], rows


@kernel(checked=False)
def factor(map: Map) -> float:
    """Fill the frame for the point's hyperparameters. Gives the log Jacobian of the map, less a constant."""
    (monomials, values, scales, rows), size = _frame(map), len(map.work)
    is_sound = _evaluate_monomials(map, monomials)
    values[:] = 0.0
    links = map.entries.links
    for k in range(len(links)):
        scale = monomials[links[k, 1]] * monomials[links[k, 2]] * monomials[links[k, 3]]
        values[links[k, 0]] += map.entries.amounts[k] * scale
    if map.dense is not None:
        _add_dense(map.dense, map.matrices, monomials, values)
    map.variables[size] = 0.0
    volume = -factorise(map.pattern, values, scales, map.variables, map.work, map.corner)
    map.words[IS_SPOILED] = int(map.variables[size] > 0 or not is_sound)
    for k in range(len(rows)):
        is_mean = k == len(rows) - 1
        whiten(map.pattern, values, scales, rows[k])
        rows[k, size] += float(is_mean)
        _project(rows, k, rows[k], float(is_mean))
        if not is_mean:
            length = sqrt(_dot(rows[k], rows[k], size))
            volume -= log(length)
            for j in range(size + 1):
                rows[k, j] *= 1.0 / length
    for k in range(len(map.jacobian.amounts)):
        volume += map.jacobian.amounts[k] * log(abs(monomials[map.jacobian.links[k, 0]]))
    return volume


@kernel(checked=False)
def _evaluate_monomials(map: Map, monomials: Vector) -> bool:
    """Where they cannot be computed they are all 1, which still gives a map."""
    recipe, first = map.monomials, 1 + len(map.monomials.sources)
    for k in map.hyper:
        recipe.point[k] = map.point.position[k]
    map.listed[1:] = 0.0
    map.listed[0] = len(map.listed)
    check = call_function(map.words[VALUES], map.words[VALUES_WORKSPACE], recipe.point, map.listed)
    monomials[0] = 1.0
    for k in range(len(recipe.sources)):
        monomials[1 + k] = map.listed[recipe.sources[k]] * recipe.inverses[k]
    for k in range(len(recipe.products)):
        a, b = monomials[recipe.products[k, 0]], monomials[recipe.products[k, 1]]
        monomials[first + k] = a * (b if recipe.products[k, 2] > 0 else 1.0 / b)
    for value in monomials:
        check += value
    if not is_finite(check):
        monomials[:] = 1.0
    return is_finite(check)


@kernel(checked=False)
def _add_dense(dense: Dense, matrices: tuple[Matrix, ...], monomials: Vector, values: Vector) -> None:
    plain, weighted, gram = matrices
    cells, sums = plain.reshape(plain.size), gram.reshape(gram.size)
    cells[:], sums[:] = 0.0, 0.0
    for k in range(len(dense.cells.amounts)):
        cells[dense.cells.links[k, 0]] += dense.cells.amounts[k] * monomials[dense.cells.links[k, 1]]
    for i in range(len(plain)):
        weight = dense.weights.amounts[i] * monomials[dense.weights.links[i, 1]]
        for j in range(plain.shape[1]):
            weighted[i, j] = weight * plain[i, j]
    add_product(gram, plain, weighted, "TN")
    for k in range(len(dense.sums.amounts)):
        values[dense.sums.links[k, 0]] += dense.sums.amounts[k] * sums[dense.sums.links[k, 1]]


@kernel(checked=False)
def _dot(a: Vector, b: Vector, size: int) -> float:
    total = 0.0
    for j in range(size):
        total += a[j] * b[j]
    return total


@kernel(checked=False)
def _project(rows: Matrix, count: int, x: Vector, constant: float) -> None:
    """Take the first rows out of x. Their last elements are the constraints' constants."""
    size = rows.shape[1] - 1
    for k in range(count):
        along = _dot(rows[k], x, size) + constant * rows[k, size]
        for j in range(size + 1):
            x[j] -= along * rows[k, j]


@kernel(checked=False)
def place(map: Map) -> float:
    """Set the point's effects from its scores. Gives the log density, less that of standard normal scores."""
    (monomials, values, scales, rows), size, point, x = _frame(map), len(map.work), map.point, map.variables
    x[:size] = point.scores
    _project(rows, len(rows) - 1, x, 0.0)
    square = 0.0
    for j in range(size):
        square += x[j] * x[j]
        x[j] += rows[len(rows) - 1, j]
    colour(map.pattern, values, scales, x)
    x[size] = 1.0
    point.gradient[:] = 0.0
    for k in map.effects:
        point.position[k] = 0.0
    links = map.transform.links
    for k in range(len(links)):
        point.position[links[k, 0]] += map.transform.amounts[k] * monomials[links[k, 1]] * x[links[k, 2]]
    log_density = call_function(map.words[DENSITY], map.words[MODEL_WORKSPACE], point.position, point.gradient)
    point.marks[LOG_DENSITY], point.marks[HALF_SQUARE] = log_density, 0.5 * square
    return log_density + 0.5 * square


@kernel(checked=False)
def pull(map: Map) -> None:
    """Set `force` to the gradient, by the scores, of what `place` gives. It is 0 where the approximation is exact."""
    (monomials, values, scales, rows), links, force = _frame(map), map.transform.links, map.force
    force[:] = 0.0
    for k in range(len(links)):
        force[links[k, 2]] += map.transform.amounts[k] * monomials[links[k, 1]] * map.point.gradient[links[k, 0]]
    whiten(map.pattern, values, scales, force)
    force[: len(map.work)] += map.point.scores
    _project(rows, len(rows) - 1, force, 0.0)


def costs(block: LatentBlock, density_cost: float) -> tuple[float, float]:
    """Of `factor` with `place`, and of `pull` with `place`, in the units of `Compiled.costs`."""
    pattern, constraints = block.pattern, block.constraint_count
    solve = 12 * len(pattern.rows) + 10 * len(block.transform.amounts) + (20 + 4 * constraints) * pattern.size
    factoring = 2 * pattern.multiplications + 30 * len(pattern.rows) + 80 * pattern.size + block.values.costs["values"]
    return factoring + (constraints + 2) * solve + density_cost, 2 * solve + density_cost
