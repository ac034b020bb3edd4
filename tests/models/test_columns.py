"""Tables as people keep them."""

import datetime
import unicodedata

import numpy as np
import pandas as pd
import pytest

import lacewing as lw
from lacewing.models.columns import Columns, Factor
from lacewing.models.timeline import Timeline

DAYS = pd.date_range("2020-03-01", periods=40)
TAGS = [98512101234567801, 98512101234567802, 98512101234567901]


@pytest.fixture(params=["frame", "csv", "json"])
def table(request, tmp_path):
    def table(cells):
        frame, path = pd.DataFrame({"x": cells, "y": range(len(cells))}), tmp_path / f"table.{request.param}"
        if request.param == "frame":
            return Columns(frame)
        frame.to_csv(path, index=False) if request.param == "csv" else frame.to_json(path, orient="records")
        return Columns(path)

    return table


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["12.5 kg", "3kg", None, "0"], [12.5, 3, np.nan, 0]),
        (["$1,200", "-$3.50"], [1200, -3.5]),
        (["1.200,5 €", "3 €"], [1200.5, 3]),
        (["−3 °C", "4.5 °C"], [-3, 4.5]),
        (["3 eggs", "5 eggs"], [3, 5]),
        (["01", "12"], [1, 12]),
        (["2020-01-01", None, "2021-01-01"], [2020, np.nan, 2021]),
    ],
)
def test_amounts_and_dates_are_numbers(table, cells, numbers):
    np.testing.assert_array_equal(table(cells).values("x"), numbers)


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        (["12 kg", "900 g"], "'900 g' in row 2, whose unit"),
        (["12%", "50%"], "proportion"),
        (["1.234 €", "2.500 €"], "thousands"),
        (["<0.5", "<0.5", "1.5"], "<0.5"),
        (["12:30", "13:45"], "12:30"),
        (["n.d."] * 20 + [f"{k}.5" for k in range(12)], "n.d."),
        (["01/02/2020", "01/03/2020"], "1 February 2020 or 2 January 2020"),
        (["25/03/2020", "03/26/2020"], "row 2"),
        (["25/03/55", "25/03/85"], "century"),
        (["25. März 2020", "26. März 2020"], "English"),
        (["25-Mar", "26-Mar"], "with a year"),
    ],
)
def test_what_is_in_doubt_is_no_factor(table, cells, words):
    with pytest.raises(lw.LacewingError, match=words):
        table(cells).values("x")


@pytest.mark.parametrize(
    "cells",
    [["1st", "2nd"], ["1a", "2a"], ["18-25", "65+"], ["1 low", "2 high"], ["1980s", "1990s"], ["Marsh 11", "Marsh 12"]],
)
def test_labels_with_digits_are_factors(table, cells):
    assert table(cells).values("x").levels == cells


@pytest.mark.parametrize("ids", [TAGS, ["007", "8", "010"], [str(10**20 + k) for k in range(3)]])
def test_ids_keep_their_digits(table, ids):
    assert table(ids).factor("x").levels == list(map(str, ids))


def test_ids_in_floating_point():
    assert Factor.of([1e15 + 1, 1e15 + 2]).levels == ["1000000000000001", "1000000000000002"]
    assert Columns({"x": np.array([*TAGS, None])}).factor("x").levels == list(map(str, TAGS))
    with pytest.raises(lw.LacewingError, match="lost digits"):
        Columns({"x": np.array(TAGS, float)}).factor("x")


def test_levels_that_look_the_same_are_one(table):
    twins = ["é b", "é b ", "é\u00a0b", "é  b\u200b", unicodedata.normalize("NFD", "é b")]
    for factor in (table(["a", *twins]).factor("x"), Factor.of(pd.Categorical(["a", *twins], ["a", *twins]))):
        assert (factor.levels, factor.codes.tolist()) == (["a", "é b"], [1, 2, 2, 2, 2, 2])
    assert Factor.of([0.3, 0.1 * 3]).levels == ["0.3"]


def test_what_the_reader_assumed_is_told(tmp_path):
    (tmp_path / "t.csv").write_text("soil,y\nsand,1\nSand,2\nclay,-\nn/a,4\nclay,3\n")
    notices = "\n".join(lw.models.regression("y ~ soil", tmp_path / "t.csv").notices)
    assert all(words in notices for words in ["Sand and sand", "'-' in y", '"n/a" is taken as a level'])


@pytest.mark.parametrize(
    "layout",
    ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y %H:%M", "%d-%b-%y", "%A, %B %d, %Y", "%d%b%Y", "%Y%m%d"],
)
def test_ways_of_writing_dates(table, layout):
    assert Timeline.read(table(list(DAYS.strftime(layout))), "x").points.tolist() == DAYS.tolist()


def test_times_of_day_and_date_objects():
    read = Columns({"x": ["25/03/2020 1:30 PM", "2/04/2020 9:00 AM"], "d": [datetime.date(2020, 3, 1), None]})
    assert read.dates("x").astype(str).tolist() == ["2020-03-25 13:30:00", "2020-04-02 09:00:00"]
    assert read.dates("d")[0] == DAYS[0]


def test_a_date_is_no_lifetime():
    with pytest.raises(lw.LacewingError, match="dates, not lifetimes"):
        lw.models.survival("end ~ 1", {"end": DAYS})


def test_a_change_among_dates_prints_as_a_date(tmp_path):
    data = {"day": DAYS, "cases": np.where(DAYS <= "2020-03-25", 60, 3)}
    lw.models.changepoint("cases", data, time="day").sample(seed=1, draws=50, output=tmp_path / "fit.nc")
    assert str(lw.load(tmp_path / "fit.nc")).splitlines()[3].split()[:4] == ["change", "2020-03-25", "0", "d"]


@pytest.mark.parametrize(
    ("kind", "options"),
    [("intensity", {}), ("intensity", {"trend": "linear"}), ("changepoint", {"smooth": True}), ("autoregression", {})],
)
def test_a_series_uses_all_the_data_that_it_makes(kind, options):
    model = getattr(lw.models, kind)("n", {"day": DAYS, "n": np.arange(40) % 7}, time="day", **options)
    assert not [notice for notice in model.notices if "not use" in notice]


def test_new_rows_share_the_units_and_ids_of_the_fit():
    data = {"w": ["1 kg", "2 kg", "4 kg", "3 kg"], "site": ["007", "012"] * 2, "y": [1.0, 2, 3, 5]}
    model = lw.models.regression("y ~ w + factor(site)", data)
    fit = model.sample(seed=1, draws=20, warmup=50)
    as_fitted = model.expected(fit, {"w": ["2 kg", "1 kg"], "site": ["012", "007"]})
    np.testing.assert_array_equal(model.expected(fit, {"w": [2, 1], "site": [12, 7]}), as_fitted)
    with pytest.raises(lw.LacewingError, match="in g, but was fitted in kg"):
        model.expected(fit, {"w": ["900 g"]})
