import numpy as np
import pandas as pd
import pytest

from lacewing.common.errors import LacewingError
from lacewing.data import complete


def test_frame_keeps_its_index_types_and_observations():
    def frame(y, k, g):
        columns = {"y": y, "k": pd.array(k, dtype="Int64"), "g": pd.Categorical(g, ["b", "a"]), "note": ["u", None]}
        return pd.DataFrame(columns, index=[7, 7])

    original = frame([1.5, None], [None, 2], ["b", None])
    result = complete(original, {"y": np.array([9, 2.5]), "k": np.array([4, 9]), "g": np.array([2, 2])})
    pd.testing.assert_frame_equal(result, frame([1.5, 2.5], [4, 2], ["b", "a"]))
    assert original.isna().sum().sum() == 4


def test_each_part_of_a_list_keeps_its_form(write):
    parts = [write("g;y\na;0,5\nb;\n", "a.csv"), write("m <- structure(c(1, NA), dim = 1:2)"), {"s": None, "N": 2}]
    table, dump, mapping = complete(parts, {"y": np.array([0, 7]), "m": np.array([[0, 8]]), "s": np.array(9)})
    assert table.to_dict("list") == {"g": ["a", "b"], "y": [0.5, 7]}
    assert dump["m"].tolist() == [[1, 8]]
    assert mapping == {"s": 9, "N": 2}


def test_the_model_may_cover_more_or_less_than_the_data():
    np.testing.assert_array_equal(complete({"y": [None, 1, None]}, {"y": np.array([5, 5])})["y"], [5, 1, np.nan])
    np.testing.assert_array_equal(complete({"y": [None, 1]}, {"y": np.array([5, 5, 5])})["y"], [5, 1])


def test_an_imputed_level_must_exist():
    with pytest.raises(LacewingError, match="levels"):
        complete(pd.DataFrame({"g": pd.Categorical(["a", None])}), {"g": np.array([1, 1.5])})
