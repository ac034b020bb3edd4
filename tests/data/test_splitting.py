"""A table that is split with array operations has the cells that the csv module finds."""

import random

import numpy as np
import pytest

from lacewing.data import delimited
from lacewing.data.numerals import plain_numbers
from lacewing.data.rows import Rows

CELLS = ["", "1", " 2.5 ", "é", "\t", '"a"', '""', '"a,;\tb"', '" "', "\u00a0"]
AWKWARD = ['"', 'a"b', '"a""b"', ' "a"', '"a" ', '"a\nb"', '"a"b', "\n"]


@pytest.mark.parametrize("delimiter", [",", ";", "\t", "\0"])
def test_the_cells_are_the_same_or_are_left_to_the_csv_module(delimiter):
    rng, split = random.Random(1), 0
    for _ in range(500):
        choices = [*CELLS, *rng.sample(AWKWARD, rng.randrange(2))]
        rows = [rng.choices(choices, k=rng.randrange(4)) for _ in range(rng.randrange(1, 5))]
        lines = "\n".join((delimiter.strip("\0") or " ").join(row) for row in rows).split("\n")
        if ours := delimited._split_at_once(lines, delimiter):
            read = [[cell.strip() for cell in row] for row in delimited._reader(lines, delimiter)]
            theirs, split = Rows.of(delimited._reader(lines, delimiter)), split + 1
            assert ours.first(99) == theirs.first(99) == read
            assert (ours.filled == theirs.filled).all() and (ours.reaches == theirs.reaches).all()
    assert split > 100


def test_cells_are_stripped_of_every_space():
    spaces = [chr(code) for code in range(0x3100) if chr(code).isspace()]
    cells = [
        f"{a * n}{word}{b * n}" for a in spaces for b in (a, " ", "") for word in ("", "é", "“a b”") for n in (1, 40)
    ]
    assert Rows.of([cells])[0] == [cell.strip() for cell in cells]
    assert Rows.of([cells[::2]])[0] == [cell.strip() for cell in cells[::2]]


@pytest.mark.parametrize(
    "last",
    [
        "",
        "NA",
        "NAN",
        "nan",
        "1_0",
        "1e",
        "-",
        ".",
        "1e999",
        "-0",
        "+.5E-3",
        "1 2",
        "٣",
        "0x1",
        "1" * 40,
        "1e-400",
        "1.2.3",
        "1-2",
        "--1",
    ],
)
def test_a_long_column_has_the_numbers_of_a_short_one(last):
    cells = [*map(repr, np.exp(np.random.default_rng(1).normal(0, 30, 200)).tolist()), last]
    column = Rows.of([cell] for cell in cells).column(0, np.arange(len(cells)))
    assert column.tolist() == cells
    np.testing.assert_array_equal(column.numbers(), plain_numbers(cells), strict=True)


def test_decimals_are_the_nearest_doubles():
    rng = random.Random(1)
    cells = [f"{rng.gauss(0, 10 ** rng.uniform(-12, 17)):.{rng.randrange(26)}f}"[:32] for _ in range(40_000)]
    cells += ["9007199254740993", "9007199254740991", "5.", "-.5", "-0.0", "007", f"0.{'0' * 22}1"]
    numbers = Rows.of([cell] for cell in cells).column(0, np.arange(len(cells))).numbers()
    assert numbers.tobytes() == np.array([float(cell) for cell in cells]).tobytes()
