"""Writing runs, and what may be written over."""

import csv
import io
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from openpyxl.comments import Comment

from linbandit_fast import tables
from linbandit_fast._tables.io.sheet import Sheet
from linbandit_fast._tables.runs import Runs

TEXTS = ["tile_x0041_y", "a;=1+1;", "b\t@SUM(1)", 'c;"=1', "d\n-e", "f;'=1", "=A1", "#N/A", "-"]


def runs(texts=("a", "b"), **options):
    sheet = Sheet("frame", pd.DataFrame({"x": texts, "y": np.nan}))
    return Runs(sheet, np.arange(len(texts)), **options)


@pytest.mark.parametrize("name", ["o.csv", "o.xlsx"])
def test_text_comes_back_as_it_was(tmp_path, name):
    runs(TEXTS).save(str(tmp_path / name))
    assert tables.read(tmp_path / name)["x"].tolist() == TEXTS


def test_what_looks_like_an_escape_is_escaped_in_a_workbook(tmp_path):
    runs(["tile_x0041_y"]).save(str(path := tmp_path / "o.xlsx"))
    with zipfile.ZipFile(path) as parts:
        assert any(b">tile_x005F_x0041_y<" in parts.read(name) for name in parts.namelist())


@pytest.mark.parametrize("delimiter", ",;\t")
def test_no_cell_is_a_formula_wherever_a_spreadsheet_splits_the_line(delimiter):
    runs(TEXTS).write(text := io.StringIO())
    rows = csv.reader(text.getvalue().splitlines(), delimiter=delimiter)
    assert not [c for row in rows for c in row if len(c) > 1 and c.startswith(tuple("=+-@"))]


def test_what_a_workbook_cannot_hold_is_refused(tmp_path):
    path = str(tmp_path / "o.xlsx")
    for text in ["a\uffff", "a\x0bb", "a" * 40_000]:
        with pytest.raises(ValueError, match=r"a workbook .*hold.*write CSV"):
            runs([text]).save(path)
    with pytest.raises(ValueError, match="at most 1,048,576 rows"):
        Runs(runs().sheet, np.zeros(2**20, dtype=np.int64)).save(path)
    assert not list(tmp_path.iterdir())


ADDITIONS = {
    "a hidden sheet": lambda book: setattr(book.create_sheet(), "sheet_state", "hidden"),
    "a note": lambda book: setattr(book.active["B2"], "comment", Comment("cloudy", "")),
    "a remark to the side": lambda book: book.active.cell(2, 9, "cloudy"),
    "a mean below": lambda book: book.active.cell(9, 4, 1.5),
    "a remark over a forecast": lambda book: book.active.cell(2, 4, "cloudy"),
    "a new column": lambda book: book.active.cell(1, 5, "purity"),
    "a result": lambda book: book.active.cell(2, 3, 71.5),
}


@pytest.mark.parametrize("new", [(), ["x"]])
@pytest.mark.parametrize("addition", ADDITIONS)
def test_a_workbook_is_replaced_only_until_something_is_added(tmp_path, addition, new):
    path, batch = tmp_path / "o.xlsx", runs(added={"predicted y": np.ones(2)}, new=new)
    batch.save(str(path))
    openpyxl.load_workbook(path).save(path)
    batch.save(str(path))
    ADDITIONS[addition](book := openpyxl.load_workbook(path))
    book.save(path)
    before = path.read_bytes()
    with pytest.raises(ValueError, match="would overwrite"):
        batch.save(str(path))
    assert path.read_bytes() == before


def test_new_conditions_have_no_row():
    (batch := runs(new=["x"])).write(text := io.StringIO())
    assert text.getvalue() == "row,x,y\n,a,\n,b,\n"
    assert batch.frame()["row"].isna().all()
