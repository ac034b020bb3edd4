import subprocess
import sys
from math import inf, nan

import pandas as pd
import pytest

from lacewing.data import read_table


def test_stan_conventions(holds, write):
    text = '{"m": [[1, 2, 3], [4, null, 6]], "s": ["NaN", "-Inf", "Infinity", NaN], "e": [], "b": true}'
    holds(write(text), m=[[1, 2, 3], [4, nan, 6]], s=[nan, -inf, inf, nan], e=[], b=1)


def test_tuples_give_an_array_a_slot(holds, write):
    text = '{"t": {"1": 1, "2": {"1": 2, "2": [3]}}, "a": [[{"1": 1, "2": [2, 3]}], [{"2": [5, 6], "1": 4}]]}'
    holds(write(text), **{"t.1": 1, "t.2.1": 2, "t.2.2": [3], "a.1": [[1], [4]], "a.2": [[[2, 3]], [[5, 6]]]})


def test_records_become_columns(holds, write):
    holds(write('[{"x": 1, "y": 2}, {"x": 3}]'), x=[1, 3], y=[2, nan])


def test_text_is_a_fault_only_when_used(holds, write):
    dataset = holds(write('{"N": 1,\n "about": {"by": "me"},\n "y": [1, "two"]}'), N=1)
    assert set(dataset.unreadable) == {"about", "y"}
    assert dataset.unreadable["y"].location.line == 3


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ('{"a": 1,\n "y": [1, NA]}', 2, "not valid JSON"),
        ('{"y": 1, "y": 2}', 1, "given twice"),
        ("[1, 2]", 1, "no names"),
        ('{"y":' + "[" * 50 + "]" * 50 + "}", 1, "dimensions"),
        ('{"y":' + '{"1":' * 150 + "1" + "}" * 151, 1, "nested"),
        ("[" * 100_000, 1, "nested"),
    ],
    ids=range(6),
)
def test_faults(refusal, write, text, line, words):
    error = refusal(write(text, "data.json"))
    assert words in error.cause
    assert error.location.line == line


def test_text_files_load_without_pandas(write):
    paths = [write('{"y": [1, "a"]}', "a.json"), write("x <- 1:3", "b.R"), write("z\n1", "c.csv")]
    script = "import sys, lacewing.data as d; d.load_data(sys.argv[1:]); assert 'pandas' not in sys.modules"
    subprocess.run([sys.executable, "-c", script, *paths], check=True)


@pytest.mark.parametrize("options", [{}, {"orient": "records"}, {"orient": "records", "lines": True}])
def test_tables_that_pandas_writes(holds, write, options):
    frame = pd.DataFrame({"soil": ["clay", "sand"], "y": [1.5, nan]})
    path = write(frame.to_json(**options), "table.json")
    holds(path, y=[1.5, nan])
    pd.testing.assert_frame_equal(read_table(path), frame)
