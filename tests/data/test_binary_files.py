from math import nan
from pathlib import Path

import pytest

from lacewing.data import load_data, read_table

FILES = Path(__file__).parent / "files"  # written by files/make.R


@pytest.fixture
def workbook(tmp_path):
    openpyxl = pytest.importorskip("openpyxl")

    def workbook(**sheets):
        book = openpyxl.Workbook()
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "data.xlsx")
        return tmp_path / "data.xlsx"

    return workbook


def test_workbook(holds, workbook):
    rows = [["Trial"], [], ["g", "x", "y", "z"], ["a", 1.234, True, "2,5"], ["b", None, False, "NA"], ["c", 3, 1, 1]]
    path = workbook(about=[["Read me"]], data=rows, old=[["x"], [1]])
    dataset = holds(path, x=[1.234, nan, 3], y=[1, 0, 1], z=[2.5, nan, 1])
    assert any("not old" in notice for notice in dataset.notices)
    assert read_table(path)["g"].tolist() == ["a", "b", "c"]


def test_workbook_faults_name_the_cell(refusal, workbook, write):
    assert "cell B3" in load_data(workbook(s=[["x", "y"], [1, 2], [2, "#DIV/0!"]])).unreadable["y"].cause
    assert "cell B2: this formula" in refusal(workbook(s=[["x", "y"], [1, "=A2*2"]])).cause
    assert "not a readable xlsx" in refusal(write("x,y", "text.xlsx")).cause


def test_workspace(holds):
    pytest.importorskip("rdata")
    columns = {"y": [1.5, nan], "g": [2, 1], "k": [nan, 7]}
    dataset = holds(FILES / "workspace.RData", N=3, m=[[1, 3, 5], [2, nan, 6]], counts=[[1, 1], [0, 1]], **columns)
    assert set(dataset.unreadable) == {"helper", "label", "day"}


def test_rds_frame():
    pytest.importorskip("rdata")
    frame = read_table(FILES / "frame.rds")
    assert frame["g"].cat.categories.tolist() == ["low", "high"]
    assert frame["label"].tolist() == ["u", "v"]


def test_text_keeps_its_encoding_gaps_and_shape(holds):
    pytest.importorskip("rdata")
    assert read_table(FILES / "text.rds")["word"].fillna("?").tolist() == ["é", "?", "ü", "é"]
    holds(FILES / "digits.rds", digits=[[1, 3, 5], [2, 4, 6]])


def test_damaged_and_oversized_r_files(refusal, write):
    pytest.importorskip("rdata")
    assert "limit" in refusal(FILES / "long_sequence.rds").cause
    assert "cannot be read as R data" in refusal(write((FILES / "frame.rds").read_bytes()[:60], "cut.rds")).cause


def test_a_data_frame_within_a_list_is_a_matrix(holds):
    holds(FILES / "list.rds", n=2, cuts=[[1, 3.5], [nan, 4]])


def test_code_in_an_r_list_hides_no_numbers(holds):
    dataset = holds(FILES / "code.rds", y=[1, 2, 3])
    assert set(dataset.unreadable) == {"f", "total", "place", "formula", "fit"}
    assert "is a function" in dataset.unreadable["f"].cause
    assert read_table(FILES / "model_frame.rds").to_dict("list") == {"y": [1.5, 2], "x": [3, 4]}


def test_long_ids_in_binary_files(workbook):
    tags = [2**56 + 1, 2**56 + 2]
    for path in (FILES / "tags.rds", workbook(s=[["tag"], *([str(tag)] for tag in tags)])):
        assert read_table(path)["tag"].tolist() == tags
        assert "too long to tell apart" in load_data(path).unreadable["tag"].cause


def test_merged_cells_are_not_missing(holds, workbook):
    path = workbook(s=[["Trial"], ["plot", "y"], [7, 1], [None, 2], [8, 3], [None, 4]])
    book = pytest.importorskip("openpyxl").load_workbook(path)
    book["s"].merge_cells("A1:B1")
    book["s"].merge_cells("A3:A4")
    book.save(path)
    holds(path, plot=[7, 7, 8, nan], y=[1, 2, 3, 4])
