import numpy as np
import pytest
from library.compiled_arrays import check_compiled, random_covariance, symmetrised
from scipy import linalg

from lacewing.common.errors import LacewingError
from lacewing.compiler.arrays import Array
from lacewing.compiler.builder import Module
from lacewing.compiler.intrinsics import computed, copy
from lacewing.compiler.kernels import kernel
from lacewing.compiler.native import native
from lacewing.library import matrices

# Unrolled, looped, and by LAPACK.
each_path = pytest.mark.parametrize(("size", "sizes"), [(3, "fixed"), (8, "fixed"), (7, "run-time")])


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape)


def signed_eigenvectors(a):
    vectors = np.linalg.eigh(a)[1]
    return vectors * np.sign(vectors[0])


def signed_qr(a):
    q, r = np.linalg.qr(a)
    signs = np.sign(np.diag(r))
    return q * signs, r * signs[:, None]


SYMMETRIC = {
    "cholesky": np.linalg.cholesky,
    "inverse_spd": np.linalg.inv,
    "log_determinant_spd": lambda a: np.linalg.slogdet(a)[1],
    "symmetric_eigenvalues": np.linalg.eigvalsh,
    "symmetric_eigenvectors": signed_eigenvectors,
}
GENERAL = {
    "inverse": np.linalg.inv,
    "determinant": np.linalg.det,
    "log_abs_determinant": lambda a: np.linalg.slogdet(a)[1],
    "matrix_exponential": linalg.expm,
    "times_transpose": lambda a: a @ a.T,
}
SYSTEMS = {
    "solve_lower": lambda a, b: np.linalg.solve(np.tril(a), b),
    "solve_upper": lambda a, b: np.linalg.solve(np.triu(a), b),
    "solve": np.linalg.solve,
}


@pytest.mark.parametrize("size", [1, 2, 6, 40])
def test_plain_values(size):
    covariance, b = random_covariance(size), normal(size, 3)
    for references, arguments in [
        (SYMMETRIC, [covariance]),
        (GENERAL, [normal(size, size)]),
        (SYSTEMS, [covariance, b]),
        (SYSTEMS, [covariance, b[:, 0]]),
    ]:
        for name, reference in references.items():
            assert getattr(matrices, name)(*arguments) == pytest.approx(reference(*arguments), rel=1e-8), name


@each_path
@pytest.mark.parametrize("name", SYMMETRIC)
def test_symmetric(name, size, sizes):
    check_compiled(
        lambda a: getattr(matrices, name)(symmetrised(a)),
        random_covariance(size),
        reference=lambda a: SYMMETRIC[name](symmetrised(a)),
        sizes=sizes,
    )


@each_path
@pytest.mark.parametrize("name", GENERAL)
def test_general(name, size, sizes):
    check_compiled(getattr(matrices, name), normal(size, size), reference=GENERAL[name], sizes=sizes)


@each_path
@pytest.mark.parametrize("name", SYSTEMS)
def test_systems(name, size, sizes):
    def both(solve):
        return lambda a, b: (solve(a, b), solve(a, b[:, 1]))

    a = normal(size, size) + 5 * np.eye(size)
    check_compiled(both(getattr(matrices, name)), a, normal(size, 3), reference=both(SYSTEMS[name]), sizes=sizes)


@each_path
def test_products(size, sizes):
    check_compiled(matrices.multiply, normal(size, 3), normal(3, 4), reference=np.matmul, sizes=sizes)
    check_compiled(matrices.multiply_vector, normal(size, 3), normal(3), reference=np.matmul, sizes=sizes)


@pytest.mark.parametrize("shape", [(6, 4), (3, 5)])
def test_qr(shape):
    check_compiled(matrices.thin_qr, normal(*shape), reference=signed_qr)


@pytest.mark.parametrize("shape", [(300, 2), (300, 25), (9, 200)])
def test_products_with_data(shape):
    data = normal(*shape)

    @kernel
    def products(x, b):
        squares = computed(shape, lambda i, j: data[i, j] ** 2)
        return matrices.multiply_vector(squares, x), matrices.multiply(data, b), matrices.multiply(b.T, data.T)

    check_compiled(
        products, normal(shape[1]), normal(shape[1], 2), reference=lambda x, b: (data**2 @ x, data @ b, b.T @ data.T)
    )


def test_a_data_matrix_is_not_copied_at_run_time():
    with Module().function("main") as builder:
        matrices.multiply_vector(Array.constant(normal(500, 20)), Array(builder.parameter(0, 20), (20,)))
        assert max(node.memory.size for node in builder.open[0].walk() if node.op == "alloc") == 500


def test_stated_adjoints_survive_loops_and_overwritten_results():
    @kernel
    def iterated(a, b):
        state = copy(b)
        for _ in range(3):
            factor = matrices.cholesky(symmetrised(a))
            x = matrices.solve_lower(factor, state)
            state[:] = matrices.multiply_vector(factor.T, x)
            factor[:] = 0.0
            x[:] = 0.0
        return state

    check_compiled(iterated, random_covariance(20), normal(20))


@pytest.mark.parametrize("size", [2, 20])
def test_failures_are_nan(size):
    lopsided, gap = np.eye(size), np.eye(size)
    lopsided[0, 1], gap[1, 0] = 1e-6, np.nan
    for a in (-np.eye(size), np.ones((size, size)), lopsided, gap):
        assert np.isnan(matrices.cholesky(a)).all()
    assert np.isnan(matrices.inverse(np.ones((size, size)))).all()
    assert np.isnan(matrices.matrix_exponential(gap)).all()
    assert np.isnan(matrices.symmetric_eigenvalues(lopsided)).all()
    assert matrices.determinant(np.ones((size, size))) == 0


def test_rounding_error_is_not_asymmetry():
    assert matrices.is_symmetric(np.array([[1.0, 1e-17], [-1e-17, 1.0]]))


def test_exponential_of_stiff_rates_keeps_small_elements():
    result = matrices.matrix_exponential(np.array([[-200.0, 0.0], [1.0, -1e-6]]))
    exact = [[np.exp(-200), 0], [np.exp(-1e-6) / (200 - 1e-6), np.exp(-1e-6)]]
    assert result == pytest.approx(np.array(exact), rel=1e-12, abs=0)


def test_empty_matrices(capfd):
    @kernel
    def sizes(a, b):
        return matrices.multiply(a, b).size + matrices.solve(a, b).size + matrices.inverse_spd(a).size

    assert native(sizes)(np.zeros((0, 0)), np.zeros((0, 2))) == 0
    assert capfd.readouterr() == ("", "")


def test_sizes_must_match():
    with pytest.raises(LacewingError, match="do not match"):
        native(lambda a: matrices.multiply(a, a)[0, 0])(np.ones((2, 3)))
