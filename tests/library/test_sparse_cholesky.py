import numpy as np
import pytest
from scipy import sparse

from lacewing.compiler.native import native
from lacewing.library.sparse_cholesky import analyse, colour, factorise, whiten


def grid(side):
    line = sparse.diags_array([-1.0, 2.1, -1.0], offsets=[-1, 0, 1], shape=(side, side))
    return sparse.kronsum(line, line).toarray()


def arrow(size):
    matrix = np.eye(size)
    matrix[0], matrix[:, 0], matrix[0, 0] = 0.1, 0.1, size
    return matrix


def dense(size):
    root = np.random.default_rng(1).normal(size=(size, 2 * size))
    return root @ root.T


def factored(matrix):
    size = len(matrix)
    places, pattern = analyse(size, *np.nonzero(matrix), 10**6)
    ordered = matrix[np.ix_(np.argsort(places), np.argsort(places))]
    rows, columns = np.nonzero(np.tril(ordered))
    values, scales, work = np.zeros(len(pattern.rows)), np.zeros(size), np.zeros(size + 1)
    values[pattern.places(rows, columns)] = ordered[rows, columns]
    volume = native(factorise, quick=True)(pattern, values, scales, work, np.zeros(size), pattern.room_for_corner())
    return ordered, (pattern, values, scales), volume, bool(work[-1])


def crossed(size):
    design = sparse.hstack(
        [sparse.eye_array(size).tocsr()[own] for own in np.random.default_rng(1).integers(size, size=(2, 12 * size))]
    )
    return (design.T @ design).toarray() + np.eye(2 * size)


MATRICES = {"map": grid(12), "arrow": arrow(150), "dense": dense(23), "unit": np.eye(3), "corner": crossed(300)}


@pytest.mark.parametrize("name", MATRICES)
def test_the_factor_is_that_of_lapack(name):
    matrix = MATRICES[name]
    ordered, factor, volume, is_spoiled = factored(matrix)
    lower, x = np.linalg.cholesky(ordered), np.random.default_rng(2).normal(size=len(matrix))
    assert volume == pytest.approx(np.log(np.diag(lower)).sum()) and not is_spoiled
    assert bool(factor[0].corner) == (name == "corner")
    for solve, triangle in ((whiten, lower), (colour, lower.T)):
        native(solve, quick=True)(*factor, solved := x.copy())
        np.testing.assert_allclose(triangle @ solved, x, atol=1e-12)


def test_the_order_keeps_the_factor_sparse():
    assert len(factored(arrow(150))[1][0].rows) == 2 * 150 - 1
    shuffled = np.random.default_rng(3).permutation(900)
    assert len(factored(grid(30)[np.ix_(shuffled, shuffled)])[1][0].rows) < 900 * 30 / 2  # half of a band's
    assert analyse(900, *np.nonzero(grid(30)), 5000) is None


@pytest.mark.parametrize("size", [2, 200])
def test_a_matrix_that_is_not_positive_definite_still_has_a_factor(size):
    *_, volume, is_spoiled = factored(2 - np.eye(size))
    assert np.isfinite(volume) and is_spoiled
