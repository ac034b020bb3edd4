from math import nan

import pytest

from lacewing.common.errors import LacewingError
from lacewing.data import load_data, read_table


@pytest.mark.parametrize(
    "text",
    [
        "x,y\n1,2.5\n2,NA\n3,-1200",
        "\ufeffx,y\r\n1,2.5\r\n2,\r\n3,-1.2e3\r\n\r\n",
        "x;y\r1;2,5\r2;n/a\r3;-1.200\r",
        "sep=;\nx;y;\n1;2,5;\n2;#NV;\n3;−1 200,0;\n",
        "x\ty\n1\t2,5\n2\t\n3\t-1200\n",
        'x, y\n1, "2,5"\n2, .\n3, -1200\n',
        'x,y\n1,2.5\n2,NULL\n3,"-1,200"\n',
        "  x    y\n  1  2.5\n  2   NA\n  3 -1200\n",
        "Trial 7, by plot\n\nx;y\n1;2,5\n\n2;NaN\n;\n3;-1200\n\nSource: the lab\n",
        "Growth,\nx,y\n1,2.5\n2,NA\n3,-1200\n",
        "Source:,lab\n\nx,y\n1,2.5\n2,NA\n3,-1200\n",
        b"# by M\xfcller, 2020\n# x,y\n1,2.5\n2,nan\n3,-1200\n",
        '"","x","y"\n"1",1,2.5\n"2",2,NA\n"3",3,-1200\n',
        '"x" "y"\n"a" 1 2.5\n"b" 2 NA\n"c" 3 -1200\n',
        '"x","y"\n"7",1,2.5\n"8",2,NA\n"9",3,-1200\n',
        'x,note,y\n1,"a;b,\nc",2.5\n2,d;e,NA\n3,f;g,-1200\n',
    ],
)
def test_ways_of_saving_one_table(holds, write, text):
    holds(write(text), x=[1, 2, 3], y=[2.5, nan, -1200])


def test_one_column(holds, write):
    holds(write("y\n1,5\n2,25\n"), y=[1.5, 2.25])
    holds(write('y\n1\n""\n3\n'), y=[1, nan, 3])
    holds(write("y\nTRUE\nFALSE\n"), y=[1, 0])


def test_shorter_columns(holds, write):
    for text in ("y,u,N\n1,5,3\n2,6,\n3,,\n", "y,u,N\n1,5,3\n2,6\n3\n"):
        assert len(holds(write(text), y=[1, 2, 3], u=[5, 6, nan], N=3).notices) == 2


def test_other_columns_settle_a_doubtful_mark(holds, write):
    holds(write("a;b\n0,5;1,234\n"), a=[0.5], b=[1.234])
    assert "thousands" in holds(write("a;b\n0,5;1.234\n"), a=[0.5], b=[1234]).notices[0]
    holds(write("a,b\n1,1.234\n"), a=[1], b=[1.234])


@pytest.mark.parametrize(
    ("text", "place", "words"),
    [
        ("x,y\n1,2\n\n2,oops\n3,4\n", (4, 3), "y[2] is 'oops'"),
        ("x,y\n1,2\n2,1_0\n", (3, 3), "y[2] is '1_0'"),
        ("x,y\n1,kg\n2,5\n", (2, 3), "y[1] is 'kg'"),
        ("x,y\n1,2 kg\n2,5 kg\n", (2, 3), "a number with a unit"),
        ("x,y\n1,a\n2,b\n", (2, 3), "column of text"),
        ('x,y\n1,"1,234"\n', (2, 4), "may mean 1234 or 1.234"),
        ("x;y\n1;1.234\n", (2, 3), "may mean 1.234 or 1234"),
        ("x;y\n1;1.5\n2;2,5\n", (3, 3), "both decimal points and decimal commas"),
        ("x,y,y\n1,2,3\n", (2, 5), "two different columns"),
    ],
)
def test_a_faulty_column_spares_the_others(write, text, place, words):
    dataset = load_data(write(text))
    assert list(dataset) == ["x"]
    error = dataset.unreadable["y"]
    assert words in error.cause
    assert (error.location.line, error.location.column) == place


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("1,2\n3,4\n", 1, "no header"),
        ("x,y\n\n", 1, "no rows"),
        ("x,y\n1,2,5\n2,3,5\n", 2, "3 cells, but the header has 2"),
        ("x,y,z\n1,2,3\n4,5\n6,7,8\n", 3, "2 of the header's 3"),
        ("body mass y\n1 2\n3 4\n", 2, "2 of the header's 3"),
        ("y\n1\n\n3\n", 3, "blank row"),
        ('g,y\na,1\n"b,2\n"c",3\n', 3, "cannot be split"),
        ("g,y\na,1\nb,2\nTotal,3\n", 4, "summary"),
        ("g,y\na,1\nb,3\nMean,2\nSD,1.4\n", 4, "summary"),
        ("g,y\na,1\nb,2\nprovisional\n", 4, "only the text"),
        ("x,y\n-,-\n1,2\n", 2, "dashes"),
        ("x,y\n1,2\nx,y\n3,4\n", 3, "header appears again"),
    ],
)
def test_faults_of_the_whole_table(refusal, write, text, line, words):
    error = refusal(write(text, "data.csv"))
    assert words in error.cause
    assert error.location.line == line


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("word", ["½", "£5", "§", "é", "Süd", "µg", "“Ø”", "€"])
def test_encodings(write, word, encoding):
    assert read_table(write(f"{word}g\ty\r\n{word}\t1\r\n".encode(encoding))).to_dict("list") == {
        f"{word}g": [word],
        "y": [1],
    }


def test_files_that_hold_no_text_are_named(refusal, write):
    assert "UTF-16" in refusal(write("y\n1\n".encode("utf-16-le"))).cause
    assert "UTF-16" in refusal(write("y\n1\n".encode("utf-16")[:-1])).cause
    assert "is empty" in refusal(write("\n")).cause


def test_read_table_keeps_text(write):
    frame = read_table(write(b"g;n;y\nM\xfcller;1;2,5\nM\xf6ller;2;\nNA;3;1\nnull;4;1\n"))
    assert frame["g"].nunique() == 3
    assert frame["g"].isna().tolist() == [False, False, True, False]
    assert frame["n"].dtype == "int64"
    assert frame["y"][0] == 2.5


def test_read_table_never_turns_a_used_column_of_numbers_into_text(write):
    path = write("id,y\n1,5\n2,6\n2b,7\n")
    with pytest.raises(LacewingError, match=r"id\[3\]"):
        read_table(path)
    assert read_table(path, used=["y"])["id"].tolist() == ["1", "2", "2b"]
