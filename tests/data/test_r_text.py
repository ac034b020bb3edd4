from math import inf, nan

import numpy as np
import pytest

BY_ROWS = [[1, 2, 3], [4, 5, 6]]
BY_COLUMNS = [[1, 3, 5], [2, 4, 6]]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('"x" <-\n1.0E-2', 0.01),
        ("`x` <- c(5L);", [5]),
        ("x = c(1L, NA, NA_real_, -Inf, TRUE, F, .5, 2)", [1, nan, nan, -inf, 1, 0, 0.5, 2]),
        ("x <- c(1, # one\n - 2, 0x1.8p+1, 4:5, a = 6)", [1, -2, 3, 4, 5, 6]),
        ("x <- 1:-1", [1, 0, -1]),
        ("x <- integer(0)", []),
        ("x <- structure(numeric(0), .Dim = c(0, 2))", np.empty((0, 2))),
        ("x <- structure(c(1, 2, 3, 4, 5, 6), .Dim = as.integer(c(2, 3)))", BY_COLUMNS),
        ("x <- structure(.Data = c(1, 2, 3, 4, 5, 6), .Dim = c(2, 3))", BY_COLUMNS),
        ('x <- structure(1:6, dim = 2:3, dimnames = list(c("a", "b"), NULL))', BY_COLUMNS),
        ('x <- structure(c(1, 2), .Names = c("a", "b)"))', [1, 2]),
        ("x <- matrix(1:6, 2)", BY_COLUMNS),
        ("x <- matrix(1:6, ncol = 3, byrow = TRUE)", BY_ROWS),
        ("x <- array(0, c(1, 2))", [[0, 0]]),
        ("x <- c(rep(1:2, 2), rep(3:4, each = 2), rep(5:6, c(1, 2)))", [1, 2, 1, 2, 3, 3, 4, 4, 5, 6, 6]),
        ("x <- list(1:2, 3)", [[1, 2], [3, nan]]),
        ("list(x = structure(.Data = c(1, 2, 3, 4, 5, 6), .\n Dim = c(2, 3)))", BY_ROWS),
        ("list(x = structure(c(1, 2, 3, 4, 5, 6), dim = c(2, 3)))", BY_COLUMNS),
        ('structure(list(structure(1:6, .Dim = c(2L, 3L))), .Names = "x")', BY_COLUMNS),
        ("data <- list(x = 1)", 1),
        (b"\xef\xbb\xbf# M\xfcller\rx <- 1\r", 1),
    ],
)
def test_values(holds, write, text, expected):
    holds(write(text), x=expected)


def test_three_dimensions_in_each_order(holds, write):
    values = "c(" + ", ".join(map(str, range(24))) + "), .Dim = c(2, 3, 4)"
    holds(write(f"list(x = structure(.Data = {values}))"), x=np.arange(24).reshape(2, 3, 4))
    holds(write(f"x <- structure({values})"), x=np.arange(24).reshape(4, 3, 2).T)


def test_a_list_that_shows_nothing_else_of_r_says_how_it_was_read(holds, write):
    dataset = holds(write("list(x = structure(c(1, 2, 3, 4, 5, 6), .Dim = c(2, 3)))"), x=BY_COLUMNS)
    assert "filled by columns" in dataset.notices[0]


def test_data_frame_with_factor_and_text(holds, write):
    text = """d <- structure(list(g = structure(c(2L, NA), levels = c("a", "b"), class = "factor"),
        s = c("u", NA), day = structure(c(1, 2), class = "Date")), class = "data.frame", row.names = c(NA, -2L))"""
    dataset = holds(write(text), g=[2, nan])
    assert "1 = a, 2 = b" in dataset.notices[0]
    assert set(dataset.unreadable) == {"s", "day"}


@pytest.mark.parametrize(
    ("text", "place", "words"),
    [
        ("x <- c(1,\r\n 2, oops, 4)", (2, 5), "'oops' is not a number"),
        ("x <- c(1, 1_000, 4)", (1, 12), "expected a comma"),
        ("x <- c(1,, 4)", (1, 10), "expected a value"),
        ("x <- c(1 2, 4)", (1, 10), "expected a comma"),
        ("x <- c(1, 2", (1, 6), "never closed"),
        ('x <- system("ls")', (1, 6), "system() cannot be used"),
        ("x <- structure(1:5, .Dim = 2:3)", (1, 6), "call for 6 values, but there are 5"),
        ("x <- structure(1:6, .dim = 2:3)", (1, 6), "spelled .Dim"),
        ("list(x = 1, 2)", (1, 13), "no name"),
        ("list(x = structure(.Data = c(1, 2, 3, 4), .Dim = c(2L, 2L)))", (1, 10), "mixes WinBUGS"),
        ("d <- list(x = structure(.Data = c(1, 2, 3, 4), .Dim = c(2, 2)))", (1, 15), "mixes WinBUGS"),
        ("x <- 1:1e12", (1, 6), "limit"),
        ("x <- rep(1:1e4, 1e7)", (1, 6), "limit"),
        ("x <- matrix(0, 1e6, 1e6)", (1, 6), "limit"),
        pytest.param("x <- " + "c(" * 10_000, (1, 208), "nested", id="nesting"),
        ("x[] y[]\n1 2\n3\n4 5\nEND", (3, 1), "one value for each"),
        ("x[] y[]\n1 2\n3 four\nEND", (3, 3), "'four' is not a number"),
        ("x[] y[]\n1 2\n", (2, 4), "no END"),
        ("y[,1] y[,1]\n1 2\nEND", (1, 7), "clashes"),
        ("y[,1000000000000]\n1\nEND", (1, 1), "limit"),
    ],
)
def test_faults(refusal, write, text, place, words):
    error = refusal(write(text))
    assert words in error.cause
    assert (error.location.line, error.location.column) == place


def test_rectangular_block_after_a_list(holds, write):
    text = "list(N = 2)\nx[]\ty[,2] y[ ,1] z[,1,2] # trial\n1 2 3 4 # first\n\n5 NA\n7 8\nEND\n"
    holds(write(text), N=2, x=[1, 5], y=[[3, 2], [7, nan]], z=[[[nan, 4]], [[nan, 8]]])


def test_rectangular_files_each_give_part_of_an_array(holds, refusal, write):
    first, second = write("y[,1]\n1\n2\nEND", "a.txt"), write("y[,3]\n3\nEND", "b.txt")
    holds([first, second], y=[[1, nan, 3], [2, nan, nan]])
    assert "y[2,1] is 2 and 9" in refusal([first, write("y[,1]\n1\n9\nEND")]).cause


def test_a_long_vector_is_exact_and_a_late_fault_is_found(holds, refusal, write):
    values = np.random.default_rng(1).normal(size=30_000)
    text = "x <- c(" + ", ".join(map(repr, values.tolist()))
    holds(write(text + ")"), x=values)
    assert refusal(write(text + ",\noops, 1)")).location.line == 2  # quadratic rescanning would take minutes
