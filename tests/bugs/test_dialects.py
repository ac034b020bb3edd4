"""Text to which JAGS and OpenBUGS give different meanings."""

from dataclasses import replace

import numpy as np
import pytest
from bugs.posteriors import assert_moments, fit, moments
from scipy import stats

import lacewing as lw

URN = "model { x ~ dhyper(6, 7, n, 2) %s }"


def log_density(text, data, **options):
    return lw.Model(text, data, **options).log_density([])[0]


def test_dhyper_takes_the_arguments_of_the_language():
    data = {"x": 5, "n": 10}
    assert log_density(URN % "", data, language="jags") == pytest.approx(
        stats.nchypergeom_fisher.logpmf(5, 13, 6, 10, 2)
    )
    as_openbugs = stats.nchypergeom_fisher.logpmf(5, 10, 6, 7, 2)
    assert log_density(URN % "", data, language="openbugs") == pytest.approx(as_openbugs)
    with pytest.raises(lw.LacewingError, match=r"(?s)dhyper can be read in two ways.*language"):
        lw.Model(URN % "", data)


@pytest.mark.parametrize(("n", "urn"), [(5, (13, 6, 5)), (20, (20, 6, 7))])
def test_the_data_can_decide(n, urn):
    assert log_density(URN % "", {"x": 3, "n": n}) == pytest.approx(stats.nchypergeom_fisher.logpmf(3, *urn, 2))


@pytest.mark.parametrize(
    ("more", "title", "urn"), [("ifelse(1, 2, 3)", "JAGS", (13, 6, 10)), ("gammap(1, 2)", "OpenBUGS", (10, 6, 7))]
)
def test_the_rest_of_the_text_can_decide(more, title, urn):
    model = lw.Model(URN % f"; y <- {more}", {"x": 5, "n": 10})
    assert model.log_density([])[0] == pytest.approx(stats.nchypergeom_fisher.logpmf(5, *urn, 2))
    assert any(f"written for {title}" in notice for notice in model.notices)


def test_a_text_with_signs_of_both_decides_nothing():
    with pytest.raises(lw.LacewingError, match="two ways"):
        lw.Model(URN % "; y <- ifelse(1, 2, gammap(1, 2))", {"x": 5, "n": 10})


def test_i_with_an_unknown_bound():
    text = "model { a ~ dnorm(0, 1); b ~ dnorm(0, 1) I(a, ) }"
    assert_moments(fit(text, language="jags"), "a", 0, 1)
    assert_moments(fit(text, language="openbugs"), "a", *moments(lambda a: stats.norm.pdf(a) * stats.norm.sf(a), -7, 7))
    with pytest.raises(lw.LacewingError, match=r"it is T\(,\) in JAGS"):
        lw.Model(text)


def test_i_with_unknown_parameters_or_in_a_cycle_is_openbugs_alone():
    for body in (
        "b ~ dnorm(0, 1) I(a, ); a ~ dnorm(0, 1) I(, b)",
        "b ~ dnorm(0 * a + m, 1) I(a, ); a ~ dnorm(0, 1); m ~ dnorm(0, 1e8)",
    ):
        assert_moments(fit(f"model {{ {body} }}"), "a", -1 / np.sqrt(np.pi), np.sqrt(1 - 1 / np.pi))


def test_equals_allows_the_margin_of_the_language():
    text, data = "model { out <- equals(x, 1) }", {"x": 1 + 1e-9}
    values = [lw.fit(text, data, language=name, monitor="out", draws=4)["out"].max() for name in ("jags", "openbugs")]
    assert values == [0, 1]
    with pytest.raises(lw.LacewingError, match="equal in OpenBUGS, but not in JAGS"):
        lw.Model(text, data)


@pytest.mark.parametrize(
    ("body", "language"),
    [("b ~ dnorm(0, 1) I(a, )", "openbugs"), ("x ~ dhyper(6, 7, 10, exp(a))", "jags")],
)
def test_a_fit_saved_with_no_dialect_keeps_the_reading_that_it_had(body, language):
    run = lw.fit(f"model {{ a ~ dnorm(0, 1); {body} }}", language=language, draws=4, seed=1).run
    assert lw.Model.of_record(replace(run, language="bugs")).language == language
