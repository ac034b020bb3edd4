"""dinterval, dround, dsum and sum where they are observed, against enumeration and closed forms."""

import itertools

import numpy as np
import pytest
from bugs.posteriors import assert_moments, fit, moments, weighted_moments
from scipy import special, stats

import lacewing as lw

pois, binom = stats.poisson.pmf, stats.binom.pmf


def test_cut_points_stay_in_order_beside_a_class_that_is_empty():
    text = "model { for (k in 1:3) { c[k] ~ dunif(0, 6) }\n for (i in 1:2) { y[i] ~ dinterval(x[i], c) } }"
    result = fit(text, {"x": [1, 5], "y": [0, 3]})
    for k, sd in ((1, 0.6**0.5), (2, 0.8**0.5), (3, 0.6**0.5)):  # three ordered uniforms between 1 and 5
        assert_moments(result, f"c[{k}]", 1 + k, sd)


def test_cut_points_stay_in_order_where_the_values_are_latent():
    text = "model { for (k in 1:2) { c[k] ~ dnorm(0, 1) }\n z ~ dnorm(0, 1); y ~ dinterval(z, c) }"
    assert_moments(fit(text, {"y": 0}), "c[1]", 0, 0.66983)  # the median of three standard normals


def test_cut_points_that_the_data_order_keep_their_gradients():
    text = """model { for (k in 1:2) { c[k] ~ dnorm(0, 1) }
    for (i in 1:3) { z[i] ~ dnorm(0, 1); y[i] ~ dinterval(z[i], c) } }"""
    assert lw.Model(text, {"y": [0, 1, 2]}).plan().methods("c") == {"NUTS"}


def test_a_row_of_cut_points_may_be_padded():
    result = fit("model { x ~ dnorm(0, 1); y ~ dinterval(x, c) }", {"y": 0, "c": [0, None]})
    assert_moments(result, "x", -np.sqrt(2 / np.pi), np.sqrt(1 - 2 / np.pi))


@pytest.mark.parametrize(
    ("x", "digits", "seen", "counts"),
    [("n", -1, 10, range(6, 15)), ("n", -1, 0, range(6)), ("n / 2", 0, 4, (7, 8, 9)), ("-n / 20", 1, -0.4, (7, 8, 9))],
)
def test_a_tie_belongs_to_the_even_digit(x, digits, seen, counts):
    result = fit(f"model {{ n ~ dpois(8); r ~ dround({x}, {digits}) }}", {"r": seen})
    assert np.unique(result["n"]).tolist() == list(counts)


def test_the_digits_may_be_unknown():
    text = "model { for (i in 1:2) { coarse[i] ~ dbern(0.5); n[i] ~ dbin(0.5, 24); r[i] ~ dround(n[i], -coarse[i]) } }"
    result = fit(text, {"r": [10, 12]})
    assert_moments(
        result, "coarse[1]", *weighted_moments([0, 1], [binom(10, 24, 0.5), binom(range(6, 15), 24, 0.5).sum()])
    )
    assert result["coarse[2]"].max() == 0


def test_dsum_adds_arrays_element_by_element():
    text = """model { for (i in 1:2) { for (j in 1:2) { a[i, j] ~ dpois(i); b[i, j] ~ dpois(j) } }
    total ~ dsum(a, b) }"""
    result = fit(text, {"total": [[4, 300], [6, None]]})
    assert_moments(result, "a[1,2]", 100, np.sqrt(300 * 2 / 9))
    assert_moments(result, "b[2,1]", 2, np.sqrt(6 * 2 / 9))
    assert_moments(result, "total[2,2]", 4, 2)


def test_a_sum_of_real_vectors():
    text = "model { a ~ dmnorm.vcov(c(0, 0), S); b ~ dmnorm.vcov(c(0, 0), S); total ~ dsum(a, b) }"
    assert_moments(fit(text, {"S": [[2, 1], [1, 2]], "total": [3, -1]}), "b[2]", -0.5, 1)


@pytest.mark.parametrize("order", [1, -1])
def test_terms_may_depend_on_one_another(order):
    lines = ["a ~ dpois(2)", "b ~ dpois(1 + a)", "c ~ dbin(0.5, b)"][::order]
    result = fit(f"model {{ {'; '.join(lines)}; total ~ dsum(a, b, c) }}", {"total": 6})
    a, b = np.indices((7, 7)).reshape(2, -1)
    assert_moments(result, "b", *weighted_moments(b, pois(a, 2) * pois(b, 1 + a) * binom(6 - a - b, b, 0.5)))


def test_a_count_may_depend_on_the_real_term():
    result = fit("model { x ~ dgamma(2, 1); n ~ dpois(x); total ~ dsum(x, n) }", {"total": 4.5})
    n = np.arange(5)
    assert_moments(result, "n", *weighted_moments(n, stats.gamma.pdf(4.5 - n, 2) * pois(n, 4.5 - n)))


def test_terms_may_be_defined_scaled_or_not_linear():
    text = "model { a ~ dnorm(0, 1); b ~ dnorm(0, 1); u <- 1 - 2 * a; total ~ sum(u, exp(b)) }"
    expected = moments(lambda b: stats.norm.pdf(b) * stats.norm.pdf((np.exp(b) - 2) / 2), -6, 4)
    assert_moments(fit(text, {"total": 3}), "b", *expected)
    result = fit("model { a ~ dbin(0.4, 6); b ~ dbin(0.5, 4); total ~ sum(2 * a, 3 * b) }", {"total": 12})
    assert_moments(result, "b", *weighted_moments([0, 2, 4], binom([6, 3, 0], 6, 0.4) * binom([0, 2, 4], 4, 0.5)))


TABLE = """model { for (i in 1:length(rows)) { for (j in 1:length(columns)) { n[i, j] ~ LAW }
rows[i] ~ sum(n[i, ]) }\n for (j in 1:length(columns)) { columns[j] ~ sum(n[, j]) } }"""


@pytest.mark.parametrize(("rows", "columns"), [([7, 5], [4, 8]), ([6, 5], [4, 3, 4]), ([9, 4, 6], [7, 8, 4])])
def test_a_table_with_both_margins(rows, columns):
    result = fit(TABLE.replace("LAW", "dpois(2)"), {"rows": rows, "columns": columns})
    for i, j in itertools.product(range(len(rows)), range(len(columns))):
        cell = stats.hypergeom(sum(rows), rows[i], columns[j])
        assert_moments(result, f"n[{i + 1},{j + 1}]", cell.mean(), cell.std())


def test_a_table_of_reals_with_both_margins():
    result = fit(TABLE.replace("LAW", "dnorm(0, 1)"), {"rows": [1, 2, 6], "columns": [3, 3, 3]})
    assert_moments(result, "n[3,1]", 2, 2 / 3)


def test_rows_of_counts_with_observed_column_totals():
    text = "model { a[1:3] ~ dmulti(c(1, 1, 2), 5); b[1:3] ~ dmulti(c(3, 1, 1), 6); total ~ dsum(a, b) }"
    total = np.array([4, 3, 4])
    a = np.array([row for row in itertools.product(range(5), range(4), range(5)) if sum(row) == 5])
    weights = (np.array([1 / 3, 1, 2]) ** a / special.factorial(a) / special.factorial(total - a)).prod(axis=1)
    assert_moments(fit(text, {"total": total}), "a[3]", *weighted_moments(a[:, 2], weights))


@pytest.mark.parametrize(
    ("body", "data", "message"),
    [
        ("x ~ dnorm(0, 1); y ~ dinterval(x, c(1, 3, 2))", {"y": 0}, "cut points of y must increase, but 2 follows 3"),
        ("x ~ dnorm(0, 1); y ~ dround(x, 1)", {"y": 0.37}, "y is 0.37, which is not rounded to 1 digit"),
        ("a ~ dpois(1); b ~ dpois(1); s ~ dsum(a, b); t ~ dsum(b, a)", {"s": 3, "t": 4}, "t is 4.*make it 3"),
        ("a ~ dpois(1); b ~ dpois(1); s ~ dsum(a, b)", {"s": 3, "a": 1, "b": 1}, "s is 3.*make it 2"),
        ("a ~ dpois(1); b ~ dpois(1); s ~ dsum(a, b)", {"s": -1}, "less than its terms"),
        ("a ~ dnorm(0, 1); n ~ dpois(1); s ~ dsum(exp(a), n)", {"s": 2.5}, "no term to adjust"),
    ],
)
def test_what_cannot_have_been_seen_is_refused(body, data, message):
    with pytest.raises(lw.LacewingError, match=message):
        lw.Model(f"model {{ {body} }}", data)


def test_the_plan_lists_unknowns_that_are_defined_from_others():
    text = """model { b[1:3] ~ car.normal(adj, w, num, 1); for (i in 1:3) { y[i] ~ dnorm(b[i], 1) }
    u ~ dpois(1); v ~ dpois(2); total ~ dsum(u, v) }"""
    plan = lw.Model(text, {"adj": [2, 1, 3, 2], "w": [1] * 4, "num": [1, 2, 1], "y": [1, 0, 2], "total": 3}).plan()
    assert [plan.methods(name) for name in "buv"] == [{"NUTS"}, {"summed out"}, {"summed out"}]
