import numpy as np
import pytest
from library.compiled_arrays import check_compiled
from scipy import special, stats

from lacewing.common.errors import LacewingError
from lacewing.compiler.native import native
from lacewing.library import vectors

REFERENCES = {
    "total": np.sum,
    "product": np.prod,
    "mean": np.mean,
    "variance": lambda x: np.var(x, ddof=1),
    "sd": lambda x: np.std(x, ddof=1),
    "smallest": np.min,
    "largest": np.max,
    "log_sum_exp": special.logsumexp,
    "softmax": special.softmax,
    "log_softmax": special.log_softmax,
    "cumulative_sum": np.cumsum,
    "order": lambda x: np.argsort(x, kind="stable") + 1,
    "sort": np.sort,
    "rank": stats.rankdata,
}


@pytest.mark.parametrize("name", REFERENCES)
def test_plain_values_with_ties(name):
    for size in (2, 3, 8, 37):
        x = np.random.default_rng(size).integers(-4, 9, size) / 2
        assert getattr(vectors, name)(x) == pytest.approx(REFERENCES[name](x))


@pytest.mark.parametrize("name", REFERENCES)
@pytest.mark.parametrize(("size", "sizes"), [(3, "fixed"), (11, "run-time")])
def test_compiled(name, size, sizes):
    x = np.random.default_rng(2).normal(size=size)
    check_compiled(getattr(vectors, name), x, reference=REFERENCES[name], sizes=sizes)


def test_empty_and_single():
    empty = np.zeros(0)
    assert (vectors.total(empty), vectors.product(empty), vectors.smallest(empty)) == (0, 1, np.inf)
    assert vectors.log_sum_exp(empty) == vectors.largest(empty) == -np.inf
    assert np.isnan(vectors.mean(empty)) and len(vectors.rank(empty)) == 0
    assert vectors.sd(np.array([3.0])) == 0


def test_extremes():
    assert vectors.log_sum_exp(np.array([-np.inf, -np.inf])) == -np.inf
    assert vectors.log_sum_exp(np.array([np.inf, 0.0])) == np.inf
    assert vectors.softmax(np.array([1e300, 1e300, -np.inf])) == pytest.approx([0.5, 0.5, 0])
    with_gap = np.array([2.0, np.nan, 1.0])
    assert np.isnan(vectors.largest(with_gap)) and vectors.order(with_gap).tolist() == [3, 1, 2]


def test_interpolation():
    xs, ys = np.array([0.0, 1.0, 2.5, 4.0, 7.0]), np.array([1.0, -1.0, 3.0, 2.0, 5.0])
    for x in (-1.0, 0.0, 0.3, 2.5, 6.9, 7.0, 8.0, np.nan):
        assert native(vectors.interpolate)(x, xs, ys) == pytest.approx(np.interp(x, xs, ys), nan_ok=True)
    check_compiled(vectors.interpolate, 3.0, xs, ys, reference=np.interp)


def test_lengths_must_match():
    with pytest.raises(LacewingError, match="differ in length"):
        native(vectors.dot)(np.ones(2), np.ones(3))
