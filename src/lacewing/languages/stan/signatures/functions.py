"""Signatures of the operators, and of the functions that are not distributions. `matching` explains the notation."""

from collections.abc import Mapping


def _by_name(*families: Mapping[str, str]) -> dict[str, str]:
    """Each key lists names that share its overloads. A name can be in several families."""
    table: dict[str, str] = {}
    for family in families:
        for names, overloads in family.items():
            for name in names.split():
                table[name] = f"{table[name]}; {overloads}" if name in table else overloads
    return table


PAIRWISE = "R, R -> R; R, real -> R; real, R -> R"
SCALING = "S, S -> S; M, real -> M; real, M -> M"

UNARY_OPERATORS = _by_name(
    {"- +": "N -> N", "!": "S -> int", "'": "vector -> row_vector; row_vector -> vector; matrix -> matrix"}
)
BINARY_OPERATORS = _by_name(
    {
        "+ - .* ./": f"{SCALING}; M, M -> M",
        "*": f"""{SCALING}; row_vector, vector -> real; vector, row_vector -> matrix;
                matrix, vector -> vector; row_vector, matrix -> row_vector; matrix, matrix -> matrix""",
        "/": f"{SCALING}; row_vector, matrix -> row_vector; matrix, matrix -> matrix",
        "\\": "matrix, vector -> vector; matrix, matrix -> matrix",
        "% %/%": "int, int -> int",
        "^ .^": PAIRWISE,
        "== != < <= > >= && ||": "S, S -> int",
    }
)
NAMED_OPERATORS = {
    "add": "+",
    "subtract": "-",
    "multiply": "*",
    "divide": "/",
    "modulus": "%",
    "elt_multiply": ".*",
    "elt_divide": "./",
    "mdivide_left": "\\",
    "mdivide_right": "/",
    "minus": "-",
    "plus": "+",
    "logical_negation": "!",
    "logical_and": "&&",
    "logical_or": "||",
    "logical_eq": "==",
    "logical_neq": "!=",
    "logical_lt": "<",
    "logical_lte": "<=",
    "logical_gt": ">",
    "logical_gte": ">=",
}

SCALAR = {
    """pi e sqrt2 log2 log10 not_a_number positive_infinity negative_infinity machine_precision target""": "-> real",
    """acos acosh asin asinh atan atanh cos cosh sin sinh tan tanh cbrt sqrt square inv inv_sqrt inv_square
       exp exp2 expm1 log log2 log10 log1p log1m log1p_exp log1m_exp logit inv_logit log_inv_logit log1m_inv_logit
       inv_cloglog erf erfc inv_erfc Phi Phi_approx inv_Phi std_normal_qf std_normal_log_qf
       tgamma lgamma digamma trigamma lambert_w0 ceil floor round trunc fabs""": "R -> R",
    "abs": "N -> N",
    """pow atan2 hypot fdim fmin fmax fmod lbeta beta lchoose lmultiply gamma_p gamma_q owens_t
       log_sum_exp log_diff_exp log_inv_logit_diff log_falling_factorial log_rising_factorial
       log_modified_bessel_first_kind""": PAIRWISE,
    """bessel_first_kind bessel_second_kind modified_bessel_first_kind modified_bessel_second_kind
       binary_log_loss lmgamma""": "I, R -> R; int, R -> R; I, real -> R",
    "falling_factorial rising_factorial ldexp": "R, I -> R; R, int -> R; real, I -> R",
    "choose": "I, I -> I; I, int -> I; int, I -> I",
    "step": "real -> real",
    "int_step": "S -> int",
    "is_inf is_nan": "real -> int",
    "to_int": "R -> I",
    "min max": "S, S -> S",
    "inc_beta log_mix fma": "real, real, real -> real",
    "fma": """M, M, M -> M; M, M, real -> M; M, real, M -> M; real, M, M -> M;
              M, real, real -> M; real, M, real -> M; real, real, M -> M""",
    "log_mix": "reals, real[]|vector|row_vector|vector[]|row_vector[] -> real",
    "hypergeometric_1F0": "real, real -> real",
}

REDUCTIONS = {
    "min max sum prod": "S[] -> S; M -> real",
    "mean variance sd log_sum_exp": "real[]|vector|row_vector|matrix -> real",
    "norm1 norm2 dot_self": "L -> real",
    "distance squared_distance dot_product": "vector|row_vector, vector|row_vector -> real; real[], real[] -> real",
    "squared_distance": "real, real -> real",
    "quantile": "L, real -> real; L, real[] -> real[]",
    "size num_elements": "T -> int",
    "dims": "T -> int[]",
    "rows cols": "M -> int",
    "rank": "int[], int -> int; L, int -> int",
    "columns_dot_product": "M, M -> row_vector",
    "rows_dot_product": "M, M -> vector",
    "columns_dot_self": "M -> row_vector",
    "rows_dot_self": "M -> vector",
}

CONSTRUCTORS = {
    "rep_array": "T, int -> T[]; T, int, int -> T[][]; T, int, int, int -> T[][][]",
    "rep_vector": "real, int -> vector",
    "rep_row_vector": "real, int -> row_vector",
    "rep_matrix": "real, int, int -> matrix; V, int -> matrix",
    "identity_matrix": "int -> matrix",
    "linspaced_array": "int, real, real -> real[]",
    "linspaced_int_array": "int, int, int -> int[]",
    "linspaced_vector": "int, real, real -> vector",
    "linspaced_row_vector": "int, real, real -> row_vector",
    "one_hot_array": "int, int -> real[]",
    "one_hot_int_array": "int, int -> int[]",
    "one_hot_vector": "int, int -> vector",
    "one_hot_row_vector": "int, int -> row_vector",
    "ones_array zeros_array": "int -> real[]",
    "ones_int_array zeros_int_array": "int -> int[]",
    "ones_vector zeros_vector uniform_simplex": "int -> vector",
    "ones_row_vector zeros_row_vector": "int -> row_vector",
}

RESHAPING = {
    "to_vector": "real[]|vector|row_vector|matrix -> vector",
    "to_row_vector": "real[]|vector|row_vector|matrix -> row_vector",
    "to_matrix": """vector|row_vector|matrix|real[][]|row_vector[] -> matrix;
                    real[]|vector|row_vector|matrix, int, int {int} -> matrix""",
    "to_array_1d": "; ".join(["M -> real[]", *(f"S{'[]' * rank} -> S[]" for rank in range(1, 11))]),
    "to_array_2d": "matrix -> real[][]",
    "append_array": "T[], T[] -> T[]",
    "append_col": """matrix|vector, matrix|vector -> matrix; row_vector, row_vector|real -> row_vector;
                     real, row_vector -> row_vector""",
    "append_row": """matrix|row_vector, matrix|row_vector -> matrix; vector, vector|real -> vector;
                     real, vector -> vector""",
    "head tail": "V, int -> V; T[], int -> T[]",
    "segment": "V, int, int -> V; T[], int, int -> T[]",
    "reverse": "V -> V; T[] -> T[]",
    "sort_asc sort_desc cumulative_sum": "int[] -> int[]; L -> L",
    "sort_indices_asc sort_indices_desc": "int[] -> int[]; L -> int[]",
    "col": "matrix, int -> vector",
    "row": "matrix, int -> row_vector",
    "block": "matrix, int, int, int, int -> matrix",
    "sub_col": "matrix, int, int, int -> vector",
    "sub_row": "matrix, int, int, int -> row_vector",
    "transpose": UNARY_OPERATORS["'"],
    "diag_matrix": "vector -> matrix",
}

LINEAR_ALGEBRA = {
    "softmax log_softmax": "V -> V; V[] -> V[]",
    "trace determinant log_determinant log_determinant_spd": "matrix -> real",
    "diagonal eigenvalues_sym": "matrix -> vector",
    """crossprod tcrossprod multiply_lower_tri_self_transpose symmetrize_from_lower_tri inverse inverse_spd chol2inv
       generalized_inverse cholesky_decompose eigenvectors_sym qr_Q qr_R qr_thin_Q qr_thin_R
       matrix_exp""": "matrix -> matrix",
    "qr qr_thin": "matrix -> matrix & matrix",
    "eigendecompose_sym": "matrix -> matrix & vector",
    "add_diag": "matrix, real|vector|row_vector -> matrix",
    "diag_pre_multiply": "V, matrix -> matrix",
    "diag_post_multiply quad_form_diag": "matrix, V -> matrix",
    "quad_form quad_form_sym": "matrix, vector -> real; matrix, matrix -> matrix",
    "trace_quad_form": "matrix, vector|matrix -> real",
    "trace_gen_quad_form": "matrix, matrix, matrix -> real",
    "trace_dot": "matrix, matrix -> real",
    "mdivide_left_tri_low mdivide_left_spd": BINARY_OPERATORS["\\"],
    "mdivide_right_tri_low mdivide_right_spd": "row_vector, matrix -> row_vector; matrix, matrix -> matrix",
    "matrix_exp_multiply": "matrix, matrix -> matrix",
    "scale_matrix_exp_multiply": "real, matrix, matrix -> matrix",
    "matrix_power": "matrix, int -> matrix",
    "csr_extract_w": "matrix -> vector",
    "csr_extract_u csr_extract_v": "matrix -> int[]",
    "csr_extract": "matrix -> vector & int[] & int[]",
    "csr_to_dense_matrix": "int, int, vector, int[], int[] -> matrix",
    "csr_matrix_times_vector": "int, int, vector, int[], int[], vector -> vector",
}


def _kernel(parameters: str, points: tuple[str, ...] = ("real[]", "vector[]", "row_vector[]")) -> str:
    """A covariance among one set of points, or between two."""
    return "; ".join(f"{x}, {parameters} -> matrix; {x}, {x}, {parameters} -> matrix" for x in points)


STATISTICAL = {
    "gp_exp_quad_cov gp_exponential_cov gp_matern32_cov gp_matern52_cov": (
        f"{_kernel('real, real')}; {_kernel('real, real[]', ('vector[]',))}"
    ),
    "gp_dot_prod_cov": _kernel("real"),
    "gp_periodic_cov": _kernel("real, real, real"),
    "hmm_marginal": "matrix, matrix, vector -> real",
    "hmm_hidden_state_prob": "matrix, matrix, vector -> matrix",
    "hmm_latent_rng": "matrix, matrix, vector -> int[]",
}


def _transforms() -> dict[str, str]:
    """The declared types' transforms, as functions: x_constrain, x_jacobian and x_unconstrain."""

    def over_arrays(given: str, result: str, sizes: str = "") -> str:
        return "; ".join(f"{given}{'[]' * rank} {sizes} -> {result}{'[]' * rank}" for rank in range(8))

    families = {
        "lower_bound upper_bound": ("R, R|real -> R",) * 2,
        "lower_upper_bound offset_multiplier": ("R, R|real, R|real -> R",) * 2,
        "ordered positive_ordered simplex sum_to_zero unit_vector": (over_arrays("vector", "vector"),) * 2,
        "stochastic_column stochastic_row sum_to_zero": (over_arrays("matrix", "matrix"),) * 2,
        "cholesky_factor_corr corr_matrix cov_matrix": (
            over_arrays("vector", "matrix", "int"),
            over_arrays("matrix", "vector"),
        ),
        "cholesky_factor_cov": (over_arrays("vector", "matrix", "int, int"), over_arrays("matrix", "vector")),
    }
    table = {}
    for names, (forward, backward) in families.items():
        table[" ".join(f"{name}_constrain {name}_jacobian" for name in names.split())] = forward
        table[" ".join(f"{name}_unconstrain" for name in names.split())] = backward
    return table


FUNCTIONS = _by_name(SCALAR, REDUCTIONS, CONSTRUCTORS, RESHAPING, LINEAR_ALGEBRA, STATISTICAL, _transforms())

RENAMED = {
    "multiply_log": "lmultiply",
    "binomial_coefficient_log": "lchoose",
    "cov_exp_quad": "gp_exp_quad_cov",
    "get_lp": "target",
}

# Functions that are refused by name, under what they need.
UNSUPPORTED = _by_name(
    {
        """to_complex get_real get_imag arg conj norm polar proj fft fft2 inv_fft inv_fft2 eigenvalues eigenvectors
           eigendecompose complex_schur_decompose complex_schur_decompose_t
           complex_schur_decompose_u""": "Complex numbers",
        "dae dae_tol": "Differential-algebraic solvers",
        "ode_adjoint_tol_ctl": "Adjoint ODE solvers",
        "wiener_lcdf_unnorm wiener_lccdf_unnorm": "The Wiener distribution's CDFs",
        "svd svd_U svd_V singular_values": "Singular value decompositions",
        "hypergeometric_2F1 hypergeometric_3F2 hypergeometric_pFq": "Hypergeometric functions other than 1F0",
        "lambert_wm1 inv_inc_beta": "Some inverses of special functions",
        "student_t_qf": "Quantile functions other than the normal's",
        """integrate_1d_double_exponential integrate_1d_double_exponential_tol integrate_1d_gauss_kronrod
           integrate_1d_gauss_kronrod_tol""": "Integrators other than integrate_1d",
    }
)
LAPLACE_PREFIXES = ("laplace_marginal", "laplace_latent", "generate_laplace_options")
