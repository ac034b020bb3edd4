import json

import numpy as np
import pandas as pd
import pytest

import lacewing as lw
from lacewing.data import load_data, read_table

TAGS = [98512101234567801, 98512101234567802]


def test_ids_that_would_merge_are_refused(write):
    files = [write("tag\n{}\n{}\n".format(*TAGS), "a.csv"), write(json.dumps({"tag": TAGS}), "a.json")]
    objects = [TAGS, np.array(TAGS), pd.Series([*TAGS, None], dtype="Int64"), list(map(str, TAGS))]
    for data in [*files, *({"tag": values} for values in objects)]:
        assert "too long to tell apart" in load_data(data).unreadable["tag"].cause
    assert load_data({"n": [10**20, 10**21, 10**20]})["n"].tolist() == [1e20, 1e21, 1e20]


def test_a_frame_keeps_the_digits(write):
    frame = read_table(write(f"a,b,c,d\n{TAGS[0]},{TAGS[0]},007,{10**20 + 1}\n{TAGS[1]},,12,1\n"))
    assert frame.iloc[0].tolist() == [TAGS[0], TAGS[0], "007", str(10**20 + 1)]


def test_counts_that_are_nearly_whole(holds):
    holds({"y": [0, 0.1 * 3 * 10, np.nan, 0.57 * 100], "n": 0.1 * 3 * 10}, y=[0, 3, np.nan, 57], n=3)
    kept = {"x": [0.5, 0.1 * 3 * 10], "p": [1e-16, 1 - 1e-16], "top": 1 - 1e-15, "t": [1e14 + 0.5]}
    holds(kept, **kept)


def test_a_count_further_off_shows_its_digits():
    with pytest.raises(lw.LacewingError, match=r"3\.0000002"):
        lw.Model("model { y ~ dpois(rate)  rate ~ dexp(1) }", {"y": 3.0000002}).check()
