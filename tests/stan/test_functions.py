"""Built-in functions against NumPy and SciPy: values directly, and gradients by finite differences."""

import numpy as np
import pytest
from scipy import integrate, linalg, special
from stan.running import assert_density, generated

from lacewing.languages.stan import builtins
from lacewing.languages.stan.signatures.distributions import DISTRIBUTION_FUNCTIONS
from lacewing.languages.stan.signatures.functions import FUNCTIONS

POINT = np.array([0.3, 0.7, -0.4, 1.2, 0.9, -0.2, 0.5, 0.1, -0.8, 1.1, 0.6, 0.4, -0.3, 1.4])
PROGRAM = """
functions {{
  real weighed(vector x) {{ return dot_product(x, sin(linspaced_vector(rows(x), 1, rows(x)))); }}
  {functions}
}}
parameters {{ real a; real b; vector[3] v; matrix[3, 3] m; }}
model {{ matrix[3, 3] s = add_diag(m * m', 1); {body} }}
"""


def names_at(point):
    m = point[5:].reshape(3, 3).T
    return {"a": point[0], "b": point[1], "v": point[2:5], "m": m, "s": m @ m.T + np.eye(3)}


def weighed(values):
    flat = np.ravel(values, "F")
    return flat @ np.sin(np.arange(1, len(flat) + 1))


def positive_qr(matrix):
    q, r = np.linalg.qr(matrix)
    return q * np.sign(np.diag(r)), r * np.sign(np.diag(r))[:, None]


def gaps(x):
    return np.abs(np.subtract.outer(x, x))


# Each group is compiled as one program. The reference is a function of a, b, v, m and s.
GROUPS = {
    "elementary": (
        "[acos(a), asinh(b), atan2(a, b), cbrt(-b), hypot(a, b), fmod(b, a), log10(b), fdim(b, a), a ^ b, -a ^ 2]",
        lambda a, b, **_: [
            *(np.arccos(a), np.arcsinh(b), np.arctan2(a, b), np.cbrt(-b), np.hypot(a, b), b % a, np.log10(b)),
            *(b - a, a**b, -(a**2)),
        ],
    ),
    "logs": (
        "[log1m_exp(-a), log_diff_exp(b, a), log_mix(a, b, -b), log1m_inv_logit(b), lmultiply(a, b), inv_cloglog(a)]",
        lambda a, b, **_: [
            *(np.log(-np.expm1(-a)), np.log(np.exp(b) - np.exp(a)), np.log(a * np.exp(b) + (1 - a) * np.exp(-b))),
            *(special.log_expit(-b), a * np.log(b), 1 - np.exp(-np.exp(a))),
        ],
    ),
    "special": (
        """[Phi(a), inv_Phi(b), std_normal_log_qf(-b), erfc(a), lgamma(-a), digamma(b), lbeta(a, b), lchoose(4 + a, b),
            inc_beta(a, 2 + b, b), gamma_p(b, a), modified_bessel_first_kind(1, b), owens_t(a, b)]""",
        lambda a, b, **_: [
            *(special.ndtr(a), special.ndtri(b), special.ndtri_exp(-b), special.erfc(a), special.gammaln(-a)),
            *(special.psi(b), special.betaln(a, b), np.log(special.binom(4 + a, b)), special.betainc(a, 2 + b, b)),
            *(special.gammainc(b, a), special.iv(1, b), special.owens_t(a, b)),
        ],
    ),
    "reductions": (
        "[prod(v), sd(m), max(m), log_sum_exp(v), norm1(v), norm2(v), distance(v, m[1]), quantile(v, 0.3), rank(v, 2)]",
        lambda v, m, **_: [
            *(v.prod(), m.std(ddof=1), m.max(), special.logsumexp(v), np.abs(v).sum(), np.linalg.norm(v)),
            *(np.linalg.norm(v - m[0]), np.quantile(v, 0.3), np.sum(v < v[1])),
        ],
    ),
    "orderings": (
        "[sort_desc(v)', cumulative_sum(v)', softmax(v)', reverse(v)', v[sort_indices_asc(m[2])]']",
        lambda v, m, **_: [np.sort(v)[::-1], np.cumsum(v), special.softmax(v), v[::-1], v[np.argsort(m[1])]],
    ),
    "reshaping": (
        """[sub_row(m, 2, 1, 3), to_row_vector(block(m, 2, 1, 2, 3))[2:4], to_row_vector(to_array_2d(m)[3]),
            to_row_vector(to_array_1d(m))[3:5], to_matrix(to_vector(m), 3, 3, 0)[1], append_col(a, tail(v', 2))]""",
        lambda a, v, m, **_: [m[1], m[1:].ravel("F")[1:4], m[2], m.ravel("F")[2:5], m[:, 0], [a, *v[1:]]],
    ),
    "matrix scalars": (
        """[trace(m), determinant(m), log_determinant_spd(s), quad_form(m, v), trace_quad_form(s, m),
            trace_gen_quad_form(m, s, m), trace_dot(m, s)]""",
        lambda v, m, s, **_: [
            *(np.trace(m), np.linalg.det(m), np.linalg.slogdet(s)[1], v @ m @ v, np.trace(m.T @ s @ m)),
            *(np.trace(m @ m.T @ s @ m), np.trace(m @ s)),
        ],
    ),
    "solutions": (
        "[(m \\ v)', v' / m, mdivide_left_spd(s, v)', mdivide_right_tri_low(v', s), eigenvalues_sym(s)']",
        lambda v, m, s, **_: [
            *(np.linalg.solve(m, v), np.linalg.solve(m.T, v), np.linalg.solve(s, v)),
            *(np.linalg.solve(np.tril(s).T, v), np.linalg.eigvalsh(s)),
        ],
    ),
    "inverses": (
        "append_row(chol2inv(cholesky_decompose(s)), generalized_inverse(m[:, 1:2]))",
        lambda m, s, **_: np.vstack([np.linalg.inv(s), np.linalg.pinv(m[:, :2])]),
    ),
    "powers": (
        "matrix_power(m, 3) + scale_matrix_exp_multiply(a, m, s) + symmetrize_from_lower_tri(m)",
        lambda a, m, s, **_: m @ m @ m + linalg.expm(a * m) @ s + np.tril(m) + np.tril(m, -1).T,
    ),
    "qr": (
        "append_row(qr_thin_Q(m[:, 1:2]), qr_R(m[:, 1:2]))",
        lambda m, **_: np.vstack([*positive_qr(m[:, :2]), np.zeros(2)]),
    ),
    "sparse": (
        "csr_matrix_times_vector(2, 3, v, {1, 3, 2}, {1, 3, 4}, m[:, 1])",
        lambda v, m, **_: [v[0] * m[0, 0] + v[1] * m[2, 0], v[2] * m[1, 0]],
    ),
    "covariances": (
        """gp_exp_quad_cov(to_array_1d(v), a, b) + gp_periodic_cov(to_array_1d(v), a, b, 3)
           + gp_dot_prod_cov({m[:, 1], m[:, 2], m[:, 3]}, b)""",
        lambda a, b, v, m, **_: (
            a**2 * (np.exp(-0.5 * (gaps(v) / b) ** 2) + np.exp(-2 * (np.sin(np.pi * gaps(v) / 3) / b) ** 2))
            + (b**2 + m.T @ m)
        ),
    ),
    "hidden Markov": (
        "[hmm_marginal(m[1:2, 1:2], [[a, 1 - a], [b, 1 - b]], [0.25, 0.75]')]",
        lambda a, b, m, **_: np.log([0.25, 0.75] * np.exp(m[:2, 0]) @ [[a, 1 - a], [b, 1 - b]] @ np.exp(m[:2, 1])),
    ),
    "transforms there and back": (
        """append_row(append_row(simplex_unconstrain(simplex_constrain(v)), ordered_unconstrain(ordered_constrain(v))),
                      corr_matrix_unconstrain(corr_matrix_constrain(v, 3)))""",
        lambda v, **_: np.tile(v, 3),
    ),
}


@pytest.mark.parametrize("group", GROUPS)
def test_functions(group):
    expression, reference = GROUPS[group]
    text = PROGRAM.format(functions="", body=f"target += weighed(to_vector({expression}));")
    assert_density(text, lambda point: weighed(reference(**names_at(point))), POINT)


def test_every_function_that_type_checks_has_a_body():
    assert (FUNCTIONS.keys() | DISTRIBUTION_FUNCTIONS.keys()) - builtins.FUNCTIONS.keys() == set()


@pytest.mark.parametrize("solver", ["rk45", "bdf"])
def test_a_linear_system_follows_its_matrix_exponential(solver):
    text = PROGRAM.format(
        functions="vector slope(real t, vector y, matrix rates) { return rates * y; }",
        body=f"target += weighed(ode_{solver}_tol(slope, v, 0, {{0.5, 1.5}}, 1e-10, 1e-10, 10000, m)[2]);",
    )
    assert_density(text, lambda x: weighed(linalg.expm(1.5 * names_at(x)["m"]) @ x[2:5]), POINT, tolerance=1e-7)


def test_an_integral_has_gradients_by_its_limit_and_its_parameter():
    text = PROGRAM.format(
        functions="""real f(real x, real gap, array[] real t, array[] real xs, array[] int ns) {
                       return exp(-t[1] * x ^ 2); }""",
        body="target += integrate_1d(f, a, positive_infinity(), {b}, {0.0}, {0});",
    )
    assert_density(text, lambda x: integrate.quad(lambda t: np.exp(-x[1] * t * t), x[0], np.inf)[0], POINT, 1e-7)


def test_reduce_sum_covers_every_term_once():
    text = PROGRAM.format(
        functions="real part(array[] int n, int i, int j, vector v) { return dot_product(to_vector(n), v[i:j]); }",
        body="target += reduce_sum(part, {2, 3, 5}, 1, v);",
    )
    assert_density(text, lambda x: x[2:5] @ [2, 3, 5], POINT)


def test_integers_divide_towards_zero():
    fit = generated("generated quantities { array[5] int k = {7 / 2, -7 / 2, -7 % 2, 7 %/% -2, choose(6, 2)}; }")
    assert fit["k"].values.ravel().tolist() == [3, -3, -1, -3, 15]


def test_transformed_data_can_hold_a_result_whose_size_is_found_by_running():
    text = """data { matrix[2, 2] m; } transformed data { vector[rows(csr_extract_w(m))] w = csr_extract_w(m); }
              parameters { real x; } model { target += x * dot_self(w); }"""
    assert_density(text, lambda x: 14 * x[0], [0.5], m=[[1, 0], [2, 3]])
