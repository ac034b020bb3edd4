import pickle
from math import inf, nan

import numpy as np
import pandas as pd
import pytest

from lacewing.data import load_data


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (3, 3),
        (None, nan),
        (np.ma.masked, nan),
        ([True, False], [1, 0]),
        ([1, None, pd.NA, np.ma.masked, np.float32(2)], [1, nan, nan, nan, 2]),
        (np.ma.masked_equal([[1, 9], [3, 4]], 9), [[1, nan], [3, 4]]),
        (np.asfortranarray([[1, 2], [3, 4]]), [[1, 2], [3, 4]]),
        ([np.array([1, 2]), (3, 4), range(5, 7)], [[1, 2], [3, 4], [5, 6]]),
        (pd.Series([1, None], dtype="Int64"), [1, nan]),
        (pd.Series([True, None], dtype="boolean"), [1, nan]),
        (pd.DataFrame({"a": [1, 2], "b": [3.5, None]}), [[1, 3.5], [2, nan]]),
        (["NaN", "Inf", "-Infinity"], [nan, inf, -inf]),
        ([[], []], np.empty((2, 0))),
    ],
)
def test_values(holds, value, expected):
    holds({"x": value}, x=expected)


def test_arrays_are_read_only_copies():
    y = np.zeros(2)
    dataset = load_data({"y": y})
    y[0] = 1
    assert dataset["y"][0] == 0
    assert not dataset["y"].flags.writeable


def test_ragged_rows_are_padded_with_a_notice(holds):
    dataset = holds({"y": [[1, 2], [3], None]}, y=[[1, 2], [3, nan], [nan, nan]])
    assert "rows of y differ" in dataset.notices[0]


def test_a_number_beside_lists_is_refused(refusal):
    assert "y[2] is a single value" in refusal({"y": [[1, 2], 3]}).cause


def test_frame_with_a_factor_text_and_dates(holds):
    frame = pd.DataFrame(
        {
            "g": pd.Categorical(["low", None, "high"], categories=["low", "high"]),
            "y": ["1", "oops", "3"],
            "day": pd.date_range("2020", periods=3),
        }
    )
    dataset = holds(frame, g=[1, nan, 2])
    assert "1 = low, 2 = high" in dataset.notices[0]
    assert "y[2] is the text 'oops'" in dataset.unreadable["y"].cause
    assert "day" in dataset.unreadable


def test_oversized_values_are_refused_before_they_are_built(refusal):
    endless = []
    endless += [endless, endless]
    assert "dimensions" in refusal({"x": endless}).cause
    assert "limit" in refusal({"x": range(10**30)}).cause
    assert "limit" in refusal({"x": np.broadcast_to(0.0, (10**6, 10**6))}).cause
    assert "too large" in refusal({"x": [10**400]}).cause


def test_sources_merge_and_keep_their_origins(holds, write):
    path = write('{"N": 2, "y": [1, null]}', "a.json")
    dataset = holds([path, None, {"y": [1, nan], "k": 1}], N=2, y=[1, nan], k=1)
    assert dataset.origins["N"] == str(path)
    assert load_data({"k": 1}).origins == {"k": "the data"}
    assert load_data(dataset) is dataset
    assert pickle.loads(pickle.dumps(dataset)).origins == dataset.origins


def test_a_conflict_names_both_sources_and_the_element(refusal, write):
    cause = refusal([write('{"y": [1, 2]}', "a.json"), write("y <- c(1, 3)", "b.R")]).cause
    assert "a.json and" in cause
    assert "b.R" in cause
    assert "y[2] is 2 and 3" in cause


def test_generator_state_in_inits_is_ignored(holds, write):
    assert not holds(write('".RNG.name" <- "base::Super-Duper"\n.RNG.seed <- 1\na <- 0'), a=0).unreadable


def test_data_without_names_is_refused(refusal):
    assert "gives no names" in refusal(np.zeros(3)).cause


def test_missing_file_suggests_a_neighbour(refusal, write):
    path = write("y\n1", "plants.csv")
    assert "plants.csv?" in refusal(path.with_name("plant.csv")).mend
    assert "cannot be read" in refusal(path.parent).cause
