import pytest
from stan.programs import DATA, expression, refusal, shown

from lacewing.languages.stan.signatures.distributions import DISTRIBUTION_FUNCTIONS
from lacewing.languages.stan.signatures.functions import BINARY_OPERATORS, FUNCTIONS
from lacewing.languages.stan.signatures.matching import CLASSES, read_signatures
from lacewing.languages.stan.types import BASE_RANKS

TYPED = {
    "int": ["n / 2", "abs(n)", "min(n, 2)", "sum(ns)", "x < n", "t.1", "size(ms)", "poisson_rng(x)", "choose(n, 2)"],
    "real": ["n ^ 2", "r * v", "fabs(n)", "max(n, x)", "ms[1, 2, 3, 4]", "pi()", "normal_lpdf(ns | v, 1)", "n ? 1 : x"],
    "vector": ["m * v", "m[:, 1]", "v[ns]", "r'", "1 / v", "pow(v, 2)", "vs[1]", "multi_normal_rng(r, m)", "t.2"],
    "row_vector": ["m[1]", "[1, x]", "r / m", "append_col(1, r)", "head(r, 2)"],
    "matrix": ["v * r", "[r, r]", "m[ns, 2:]", "rep_matrix(v, 2)", "gp_exp_quad_cov(vs, x, xs)", "2 - m"],
    "array[] int": ["{1, n}", "dims(m)", "sort_asc(ns)", "binomial_rng(ns, 0.5)", "to_int(xs)"],
    "array[] real": ["{1, x}", "exp(ns)", "vs[:, 1]", "normal_rng(v, 1)", "append_array(ns, xs)"],
    "array[] vector": ["ms[1, ns, :, 2]", "rep_array(v, 2)", "log(vs)", "multi_student_t_rng(3, vs, m)"],
    "array[,] int": ["rep_array(1, 2, 3)", "{ns, ns}"],
    "tuple(matrix, vector)": ["eigendecompose_sym(m)"],
    "array[] tuple(real, int)": ["{(1, 2), (x, n)}"],
}


@pytest.mark.parametrize(("text", "wanted"), [(text, wanted) for wanted, texts in TYPED.items() for text in texts])
def test_types(text, wanted):
    assert str(expression(text).type) == wanted


@pytest.mark.parametrize(
    ("text", "tree"),
    [
        ("n + x * 2", "(real(n) + (x * 2.0))"),
        ("binomial_lpmf(ns | n, 1)", "binomial_lpmf(ns, n, 1.0)"),
        ("mean(ns)", "mean(real(ns))"),
        ("ms[1][2][ns][1]", "ms[1, 2, ns][1]"),
        ("add(v, elt_multiply(v, v))", "(v + (v .* v))"),
        ("1 / v ^ 2", "(1.0 ./ (v .^ 2.0))"),
        ("x ./ x .* v", "((x / x) * v)"),
        ("normal_log(x, 0, 1)", "normal_lpdf(x, 0.0, 1.0)"),
        ("poisson_log(n, x)", "poisson_lpmf(n, x)"),
        ("poisson_log_log(n, x)", "poisson_log_lpmf(n, x)"),
        ("normal_ccdf_log(x, x, x)", "normal_lccdf(x, x, x)"),
        ("normal_cdf(x, x, x)", "normal_cdf(x, x, x)"),
        ("multiply_log(x, binomial_coefficient_log(x, x))", "lmultiply(x, lchoose(x, x))"),
        ("cov_exp_quad(xs, x, x)", "gp_exp_quad_cov(xs, x, x)"),
        ("if_else(n, 1, 2)", "(n ? 1.0 : 2.0)"),
        ("fabs(n)", "abs(real(n))"),
    ],
)
def test_promotions_are_explicit_and_old_names_are_gone(text, tree):
    assert shown(expression(text)) == tree


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("v * v", "write .*"),
        ("xs + 1", "Arrays have no arithmetic"),
        ("v + r", "Transpose"),
        ("x % 2", "fmod"),
        ("v[x]", "An index must be an int"),
        ("v[1, 2]", "takes one index"),
        ("t.3", "members 1 to 2"),
        ("x.1", "Only a tuple"),
        ("{v, r}", "must have one type"),
        ("[v, v]", "A row of a matrix"),
        ("v ? 1 : 2", "A condition"),
        ("Xs", "Did you mean xs?"),
        ("v(1)", "write v[...]"),
        ("inv_logt(x)", "Did you mean inv_logit?"),
        ("poisson_lpdf(n | x)", "Did you mean poisson_lpmf?"),
        ("normal_lpdf(x, 0, 1)", "needs '|'"),
        ("exp(x | 1)", "takes no '|'"),
        ("cholesky_decompose(v)", "cholesky_decompose(matrix)"),
        ('exp("a")', "A string"),
        ("dae(f, v)", "Differential-algebraic solvers (dae) are not supported"),
        ("fft(v)", "Complex numbers (fft) are not supported"),
    ],
)
def test_refusals(text, words):
    assert words in str(refusal(f"{DATA} model {{ print({text}); }}"))


def test_the_tables_name_only_real_types():
    known = {*BASE_RANKS, *CLASSES, *"SVMLTNRI"}
    for name, overloads in (FUNCTIONS | DISTRIBUTION_FUNCTIONS | BINARY_OPERATORS).items():
        for parameters, result in read_signatures(overloads):
            words = "|".join([*parameters, *result.split(" & ")]).split("|")
            assert {word.rstrip("[]*") for word in words} <= known, name
