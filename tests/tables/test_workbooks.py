import datetime
import io
import re
import zipfile

import openpyxl
import pandas as pd
import pytest
from harness import traced
from openpyxl.xml.constants import REL_NS, SHEET_MAIN_NS

from linbandit_fast import tables
from linbandit_fast._tables.io import workbooks
from linbandit_fast._tables.table import load

NAMES = ["base", "conc", "yield"]
BODY = [["KOH", 1.234, 12], ["KOH", 0.5, 30], ["CsF", 1.234, 48], ["CsF", 0.5, 7]]
EXPECTED = pd.DataFrame(BODY, columns=NAMES)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "t.xlsx"


def book(rows=(NAMES, *BODY), *merged):
    made = openpyxl.Workbook()
    for row in rows:
        made.active.append(row)
    for cells in merged:
        made.active.merge_cells(cells)
    return made


def read(made, path, **options):
    made.save(path)
    return tables.read(path, **options)


def edit(path, pattern, replacement):
    """Change the XML, to get what openpyxl does not write."""
    with zipfile.ZipFile(path) as old:
        parts = {name: old.read(name).decode() for name in old.namelist()}
    assert any(re.search(pattern, xml) for xml in parts.values())
    with zipfile.ZipFile(path, "w") as new:
        for name, xml in parts.items():
            new.writestr(name, re.sub(pattern, replacement, xml))


LAYOUTS = {
    "plain": [[NAMES, *BODY]],
    "title": [[["Screen 4"], [], NAMES, *BODY]],
    "merged title": [[["Screen 4"], NAMES, *BODY], "A1:C1"],
    "margins": [[[], [None, "Screen 4"], *([None, *row] for row in [NAMES, *BODY])]],
    "groups of names": [[["Conditions", None, "yield"], NAMES, *BODY], "A1:B1", "C1:C2"],
    "merged levels": [[NAMES, *BODY], "A2:A3", "A4:A5"],
    "numbers as text": [[NAMES, *([str(cell) for cell in row] for row in BODY)]],
    "a formula's rounding": [[NAMES, ["KOH", 1.234 + 4e-16, 12], *BODY[1:]]],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_workbook_laid_out_another_way_reads_as_the_plain_one(path, layout):
    pd.testing.assert_frame_equal(read(book(*LAYOUTS[layout]), path), EXPECTED, check_exact=True)


def test_a_wrongly_declared_size_loses_no_rows(path):
    book().save(path)
    edit(path, 'ref="A1:C5"', 'ref="A1:B2"')
    pd.testing.assert_frame_equal(tables.read(path), EXPECTED)


def test_a_pasted_line_break_makes_no_new_level(path):
    book().save(path)
    edit(path, "<t>KOH</t>", "<t>KOH_x000D_\n</t>")
    pd.testing.assert_frame_equal(tables.read(path), EXPECTED)


def test_a_filter_on_text_hides_nothing(path):
    book().save(path)
    rule = '<customFilters><customFilter operator="notEqual" val="KOH"/></customFilters>'
    added = f'<autoFilter ref="A1:C5"><filterColumn colId="0">{rule}</filterColumn></autoFilter>'
    edit(path, "</sheetData>", f"</sheetData>{added}")
    pd.testing.assert_frame_equal(tables.read(path), EXPECTED)


FLAWS = {
    "an empty fill": [("<fill><patternFill ?/></fill>", "<fill/>")],
    "an empty style": [('<c r="B2"', '<c r="B2" s=""')],
    "lost print titles": [
        (
            "<definedNames ?/>",
            '<definedNames><definedName name="_xlnm.Print_Titles" localSheetId="0">#N/A'
            "</definedName></definedNames>",
        )
    ],
    "an unknown view": [("<sheetView ", '<sheetView showEverything="1" ')],
    "the Strict form": [
        (f"schemas.openxmlformats.org/{part}/2006/{name}", f"purl.oclc.org/ooxml/{part}/{name}")
        for part, name in [("officeDocument", "relationships"), ("spreadsheetml", "main")]
    ],
}


@pytest.mark.parametrize("flaw", FLAWS)
def test_a_workbook_from_another_program_reads_as_the_plain_one(path, flaw):
    book().save(path)
    for change in FLAWS[flaw]:
        edit(path, *change)
    pd.testing.assert_frame_equal(tables.read(path), EXPECTED)


def test_parts_may_be_named_with_backslashes(path):
    book().save(packed := io.BytesIO())
    with zipfile.ZipFile(packed) as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            new.writestr(name.replace("/", "\\"), old.read(name))
    pd.testing.assert_frame_equal(tables.read(path), EXPECTED)


def test_escapes_are_decoded_in_shared_and_inline_text(path):
    book([["x", "y"], ["Cs_x0020_F", 1], ["shared", 2]]).save(path)
    edit(path, 't="inlineStr"><is><t>shared</t></is>', 't="s"><v>0</v>')
    link = f'<Relationship Id="s" Type="{REL_NS}/sharedStrings" Target="strings.xml"/>'
    edit(path, '(<Relationship [^>]*/styles")', rf"{link}\1")
    text = "<r><t>tile_x005F_x0041_</t></r><r><t>y</t></r><rPh><t>its sound</t></rPh>"
    with zipfile.ZipFile(path, "a") as parts:
        parts.writestr("xl/strings.xml", f'<sst xmlns="{SHEET_MAIN_NS}"><si>{text}</si></sst>')
    assert tables.read(path)["x"].tolist() == ["Cs F", "tile_x0041_y"]


@pytest.mark.parametrize("form", ["[h]:mm", "[h]:mm:ss", "[mm]:ss"])
def test_a_duration_is_hours(path, form):
    made = book([["x", "y"], ["a", 1 / 12], ["b", 1.5625]])
    made.active["B2"].number_format = made.active["B3"].number_format = form
    assert read(made, path)["y"].tolist() == [2, 37.5]


def test_a_built_in_east_asian_date_is_a_date(path):
    made = book([["x", "y"], ["a", 45352]])
    made.active["B2"].number_format = "mm-dd-yy"
    made.save(path)
    edit(path, 'numFmtId="14"', 'numFmtId="31"')
    assert tables.read(path)["y"].tolist() == ["2024-03-01"]


def test_an_error_among_text_is_refused_unless_its_column_is_left_out(path):
    with pytest.raises(ValueError, match=r"line 6\), column 'base': '#N/A' is an error"):
        read(book([NAMES, *BODY, ["#N/A", 1, 2]]), path)
    with pytest.raises(ValueError, match="'#N/A' is an error"):
        load(path, "yield")
    assert list(load(path, "yield", ignore="base").variables) == ["conc"]


def test_a_formula_for_text_needs_its_value_too(path):
    book([["x", "y"], ["a", 5], ['="b"', 6]]).save(path)
    edit(path, r'<c r="A3">(.*?</f>)<v ?/>', r'<c r="A3" t="str">\1')
    with pytest.raises(ValueError, match="formula in cell A3 was saved without its value"):
        tables.read(path)


def test_a_summary_beside_the_runs_may_hold_anything(path):
    made = book()
    for cell, value in {
        "E2": "Summary",
        "E3": "base",
        "F3": "SD",
        "E4": "KOH",
        "F4": "#N/A",
    }.items():
        made.active[cell] = value
    made.active.merge_cells("E2:F2")
    pd.testing.assert_frame_equal(read(made, path), EXPECTED)


def test_one_of_several_sheets_must_be_named(path):
    made = book()
    made.create_sheet("Empty", 0)
    made.create_sheet("Lists").append(["KOH"])
    made["Lists"].sheet_state = "hidden"
    pd.testing.assert_frame_equal(read(made, path), EXPECTED)
    made.create_sheet("Notes", 0).append(["by me"])
    with pytest.raises(ValueError, match=r"several sheets \('Notes', 'Sheet'\).*`sheet`"):
        read(made, path)
    pd.testing.assert_frame_equal(tables.read(path, sheet="sheet"), EXPECTED)
    with pytest.raises(ValueError, match=r"no sheet 'Data'.*'Notes'"):
        tables.read(path, sheet="Data")


@pytest.mark.parametrize(
    ("form", "first"), [("0%", 45), ("0.00%;[Red]-0.00%", 45), ('0.0"%"', 0.45), (r"0\%", 0.45)]
)
def test_a_percentage_is_the_number_that_the_sheet_shows(path, form, first):
    made = book([["x", "y"], ["a", 0.45], ["b", 0.07]])
    made.active["B2"].number_format = made.active["B3"].number_format = form
    assert read(made, path)["y"][0] == first


def test_dates_and_truth_values_are_text(path):
    days = [datetime.date(2024, 3, 1), datetime.datetime(2024, 3, 2, 9, 30)]
    frame = read(book([["day", "dry"], [days[0], True], [days[1], False]]), path)
    assert frame.to_dict("list") == {
        "day": ["2024-03-01", "2024-03-02 09:30:00"],
        "dry": ["True", "False"],
    }


def test_a_formula_gives_its_saved_value_or_is_refused(path):
    made = book([["x", "y"], ["a", 5], ["b", "=2*3"], ["c", "=IF(1,T(0))"]])
    with pytest.raises(ValueError, match="formula in cell B3 was saved without its value"):
        read(made, path)
    edit(path, r"</f><v ?/>|</f><v></v>", "</f><v>0</v>")  # as XlsxWriter leaves them
    with pytest.raises(ValueError, match="formula in cell B3 was saved without its value"):
        tables.read(path)
    edit(path, 'fullCalcOnLoad="1"', 'fullCalcOnLoad="true"')
    with pytest.raises(ValueError, match="formula in cell B3 was saved without its value"):
        tables.read(path)
    edit(path, r"3</f><v>0", "3</f><v>6")
    edit(path, r'<c r="B4">(.*?</f>)<v>0', r'<c r="B4" t="str">\1<v>')
    assert tables.read(path)["y"].fillna(-1).tolist() == [5, 6, -1]


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        ([[NAMES, *BODY], "A1:B1"], "A1:B1 are merged"),
        ([[NAMES, [None, "stock"], *BODY], "A1:A2", "C1:C2"], r"1:.2 are merged.*`header_row`"),
        ([[NAMES, ["Series A"], *BODY], "A2:C2"], "A2:C2 are merged"),
        ([[NAMES, *BODY, ["KOH", "0,7", 1]]], "'conc'.*decimal mark"),
        ([[NAMES, *BODY, ["KOH", datetime.date(2024, 1, 2), 1]]], "'2024-01-02' is not a number"),
        ([[NAMES, *BODY, ["KOH", 1, "#DIV/0!"]]], r"line 6\), column 'yield': '#DIV/0!'"),
        ([[]], "empty"),
    ],
)
def test_a_workbook_that_could_be_misread_is_refused(path, layout, message):
    with pytest.raises(ValueError, match=message):
        read(book(*layout), path)


def test_a_file_that_is_no_workbook_is_refused(path):
    path.write_text("x,y\na,1\n")
    with pytest.raises(ValueError, match=r"t\.xlsx: cannot open it as a workbook"):
        tables.read(path)


def test_a_workbook_past_the_limits_is_refused_before_memory_is_taken(path, monkeypatch):
    made = book()
    made.active["XFD9"] = made.active["XFD10"] = "stray"
    monkeypatch.setattr(workbooks, "MAX_CELLS", 20_000)
    with pytest.raises(ValueError, match="limit of 20,000 cells"):
        read(made, path)
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as packed,
        packed.open("xl/sharedStrings.xml", "w") as part,
    ):
        for _ in range(257):
            part.write(bytes(1 << 20))
    with traced() as memory, pytest.raises(ValueError, match="limit of 256 MiB"):
        tables.read(path)
    assert memory.peak < 5e6
