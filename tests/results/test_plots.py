from html.parser import HTMLParser

import numpy as np
import pytest
from arviz_stats.base import array_stats
from matplotlib import pyplot
from results.synthetic import draws_of, fit_of, normal

from lacewing.common.errors import LacewingError
from lacewing.results import curves

SIZE = {"chains": 2, "length": 200}
TIME = np.array([3.0, 1, 2, 5, 4])
MU = normal(5, **SIZE) + 2 * TIME
A = normal(seed=1, **SIZE)


@pytest.fixture(autouse=True)
def no_windows():
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def fit():
    return fit_of(
        {"a": A, "mu": MU, "k": (A > 0.5) + 1.0},
        discrete=["k"],
        stats={"diverging": A > 2},
        data={"t": TIME, "y": 2 * TIME + 1},
        warmup=draws_of({"a": A[:, :30] + 5}),
    )


def test_trace_puts_warmup_before_the_draws(fit):
    line = fit.plot.trace("a").axes[0].lines[1]
    np.testing.assert_array_equal(line.get_ydata(), [*(A[1, :30] + 5), *A[1]])
    assert line.get_xdata()[30] == 1
    assert len(fit.plot.trace("a", warmup=False).axes[0].lines[0].get_xdata()) == 200


@pytest.mark.parametrize("font", [10, 18])
@pytest.mark.parametrize("kind", ["trace", "rank", "autocorrelation", "pairs"])
def test_long_numbers_stay_on_the_figure(kind, font):
    wide = fit_of({"big": 1e4 * A - 123_456, "tiny": 3e-5 * MU[..., 0] - 7e-4})
    with pyplot.rc_context({"font.size": font}):
        figure = getattr(wide.plot, kind)()
        drawn = figure.get_tightbbox()
    assert (drawn.min >= 0).all() and (drawn.max <= figure.get_size_inches()).all()


def test_density_has_unit_area(fit):
    x, y = fit.plot.trace(7 * fit["a"]).axes[1].lines[0].get_data()
    assert np.trapezoid(y, x) == pytest.approx(1, abs=0.03)


def test_forest_spans_the_quantiles(fit):
    segments = np.array(fit.plot.forest("mu", level=0.8).axes[0].collections[0].get_segments())
    np.testing.assert_allclose(segments[:, :, 0], np.quantile(MU, [0.1, 0.9], axis=(0, 1)).T)


def test_pairs_marks_every_divergence(fit):
    np.testing.assert_array_equal(fit.plot.pairs(["a", "mu[1]"]).axes[1].lines[1].get_xdata(), A[A > 2])


def test_pairs_shows_a_skewed_scale_as_its_log(fit):
    panel = fit.plot.pairs([{"sd": np.exp(fit["a"])}, {"other": fit["mu[1]"]}]).axes[1]
    assert panel.get_xlabel() == "log(sd)"
    np.testing.assert_allclose(panel.lines[1].get_xdata(), A[A > 2])


def test_bars_are_probabilities(fit):
    heights = [bar.get_height() for bar in fit.plot.bars().axes[0].patches]
    assert heights == pytest.approx([np.mean(A <= 0.5), np.mean(A > 0.5)])


def test_band_follows_the_covariate_over_the_data(fit):
    median, data = fit.plot.band("mu[1:4]", x="t", y="y").axes[0].lines
    assert median.get_xdata().tolist() == [1, 2, 3, 5]
    np.testing.assert_allclose(median.get_ydata(), [2, 4, 6, 10], atol=0.2)
    np.testing.assert_array_equal(data.get_ydata(), 2 * data.get_xdata() + 1)


@pytest.mark.parametrize(
    ("plot", "arguments"),
    [("band", ["a"]), ("band", ["mu", "age"]), ("band", ["mu", [1, 2]]), ("pairs", ["a"]), ("bars", ["a"])],
)
def test_impossible_plots_are_refused(fit, plot, arguments):
    with pytest.raises(LacewingError):
        getattr(fit.plot, plot)(*arguments)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.sources, self.text = [], [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_report_is_ordered_self_contained_and_inert(tmp_path):
    markup = '<script>x</script>"$\\bad{$'
    awkward = {"fixed": np.full_like(A, 0.1), "nan": A * np.nan, "inf": np.where(A > 1, np.inf, A)}
    fit = fit_of(
        {**awkward, markup: normal(40, **SIZE) + np.arange(2)[:, None, None]},
        derived=list(awkward),
        labels={markup: [[f"{markup}{i}" for i in range(40)]]},
        model_name=markup,
        model_text=f"# comment {markup}",
        plan=f"planned {markup}",
        notices=[markup],
    )
    fit.report(tmp_path / "report.html")
    page = Page((tmp_path / "report.html").read_text(encoding="utf-8"))
    assert "script" not in page.tags + Page(fit._repr_html_()).tags
    assert page.tags.count("img") == 5
    assert all(source.startswith(("data:", "#")) for source in page.sources)
    landmarks = ["Not converged", "mcse_mean", "Open a variable", "Traces", f"planned {markup}", f"# comment {markup}"]
    places = [page.text.index(landmark) for landmark in landmarks]
    assert places == sorted(places)
    assert all(label in page.text for label in fit.summary().index)
    assert not pyplot.get_fignums()
    with pytest.raises(LacewingError, match="already exists"):
        fit.report(tmp_path / "report.html")


def test_densities_and_autocorrelations_are_arviz_s():
    values = np.convolve(np.random.default_rng(1).gamma(2, size=1000), [1, 0.7, 0.3])
    grid, heights, _ = array_stats.kde(values, bw="scott")
    np.testing.assert_allclose(curves.density(values), [grid, heights], atol=0.01 * heights.max())
    np.testing.assert_allclose(curves.autocorrelations(values, 50), array_stats.autocorr(values)[:51], atol=1e-12)
