import bz2
import gzip
import lzma
import unicodedata

import numpy as np
import pandas as pd
import pytest
from harness import traced

import linbandit_fast as lb
from linbandit_fast import tables
from linbandit_fast._tables.io import spelling

CLEAN = """\
base,ligand,conc (µM),temp,yield
KOAc,Café,0.057,90,12.5
"2,6-Lutidine",XPhos,0.1,90,0
KOAc,XPhos,0.153,120,-3.25
None,NA,0.1,120,99
"""
EXPECTED = pd.DataFrame(
    {
        "base": ["KOAc", "2,6-Lutidine", "KOAc", "None"],
        "ligand": ["Café", "XPhos", "XPhos", "NA"],
        "conc (µM)": [0.057, 0.1, 0.153, 0.1],
        "temp": [90, 90, 120, 120],
        "yield": [12.5, 0, -3.25, 99],
    }
)


def separated(by, text=CLEAN):
    return text.replace(",", by).replace(f"2{by}6", "2,6")


@pytest.fixture
def read(tmp_path):
    def write_and_read(content, name="table.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tables.read(tmp_path / name)

    return write_and_read


SAVED_AS = {
    "clean": CLEAN,
    "semicolons": separated(";").replace('"', ""),
    "tabs": separated("\t"),
    "bars": separated("|"),
    "decimal commas": separated(";").replace(".", ","),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "Windows text": CLEAN.encode("cp1252"),
    "UTF-16": separated("\t").encode("utf-16"),
    "UTF-16 with no mark": CLEAN.encode("utf-16-le"),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "padded with zeros": CLEAN + "\0" * 9,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n  \n,,,,\n"),
    "title": "Screen 4, March\n\n" + CLEAN,
    "padded title": "Screen 4,,,,\nExported,2024-03-01,,,\n" + CLEAN,
    "title and decimal commas": "A, B\nC, D\n" + separated(";").replace(".", ","),
    "separator hint": "sep=;\n" + separated(";"),
    "spaces": separated(" , ").replace("\n", " \n"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the names": CLEAN.replace("\n", ",\n").replace("yield,", "yield"),
    "other spellings of numbers": CLEAN.replace("0.057", "5.7E-2").replace("-3", "\u22123"),
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_a_file_saved_another_way_reads_as_the_clean_one(read, way):
    pd.testing.assert_frame_equal(read(SAVED_AS[way]), EXPECTED)


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("XZ", lzma)])
def test_compressed_files_are_read_and_truncated_ones_refused(read, suffix, module):
    packed = module.compress(CLEAN.encode())
    pd.testing.assert_frame_equal(read(packed, f"t.csv.{suffix}"), EXPECTED)
    with pytest.raises(ValueError, match="cannot decompress"):
        read(packed[:-12], f"t.csv.{suffix}")


@pytest.mark.parametrize(
    "level", ["溜惫办良", "Гону", "→ β→н", "👨‍🎨 ✅", "±±±°°", "N#C[O-]", "a\nb", "2'-OH"]
)
def test_text_stays_text(read, level):
    assert read(f'x,y\n"{level}",1\nb,2\n')["x"].tolist() == [level, "b"]


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ('x,y\na,"1,234.5"\nb,2\n', [1234.5, 2]),
        ("x;y\na;1.234,5\nb;2\n", [1234.5, 2]),
        ("x;y\na;1\xa0234,5\nb;2\n", [1234.5, 2]),
        ("x,y\na,1.234\nb,2\n", [1.234, 2]),
        ("x;y\n0,5;1,234\n1;2\n", [1.234, 2]),
        ("x\ty\n0,5\t1,234\n1\t2\n", [1.234, 2]),
        ("x,y\na,45%\nb,7.5 %\n", [45, 7.5]),
        ("y\n1.5\n2\n", [1.5, 2]),
        (",y\n0,1.5\n1,2\n", [1.5, 2]),
        ("x,y,\na,1.5,0\na,2,1\n", [1.5, 2]),
        ("400,410,y\n1,2,3\n4,5,6\n", [3, 6]),
    ],
)
def test_numbers_are_read_as_they_were_meant(read, text, values):
    assert read(text)["y"].tolist() == values


def test_only_an_empty_cell_is_missing(read):
    frame = read("x,z,y\nNA,1,\n,2,3\nb,3\n")
    assert frame["x"].isna().tolist() == [False, True, False]
    assert frame["y"].isna().tolist() == [True, False, True]


@pytest.mark.parametrize("word", ["n/a", "NaN", "inf", "1e999", "#DIV/0!", "ca. 90", "10²", "1_0"])
def test_a_word_among_numbers_is_named_by_row_and_column(read, word):
    with pytest.raises(ValueError, match=r"table.csv, row 2 \(line 5\), column 'temp'.*not a num"):
        read("Title\n" + CLEAN.replace("0.153,120", f"0.153,{word}"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('x,y\na,2\nb,"1,234"\n', "row 1.*column 'y'.*could be 1234 or 1.234"),
        ('note,y\n"3,4","12,500"\n,2\n', "row 0.*column 'y'.*could be 12500 or 12.500"),
        ('x,z,y\n"3,4",0.5,"12,500"\n"2,6",1,2\n', "row 0.*column 'y'.*could be 12500"),
        ("x;y\n0,5;1.234\n1;2\n", "row 0.*column 'y'.*could be 1.234 or 1234"),
        ("x;y\na;0.5\nb;0,7\nc;0.9\n", "row 1.*column 'y'.*decimal mark"),
        ("x,y\na,0.4\nb,45%\n", "row 1.*column 'y'.*percent"),
        ("x,y\n,°C\na,1\nb,2\n", "row 0.*column 'y'.*not a number"),
        ("x,z,y\na,1,\nb,0,5,\nc,2,\n", "row 1.*4 cells under 3"),
        ("x,y\na,1\nb,2\nTotal,3\n", "row 2.*column 'x'.*summary"),
        ("x,y\na,1\nb,2\nMean,1.5\nStd. dev.,0.7\nn,2\n", "row 2.*column 'x'.*summary"),
        ('x,y\na,1\n"b,2\nc,3\n', "line 3.*quotation marks"),
        ("x,x,y\n1,2,3\n", "2 columns are named 'x'"),
        ("a,0.5,3\nb,0.7,4\n", "line 1.*looks like data"),
        ("y\n0,5\n1,5\n2,5\n", "looks like data"),
        ("Title\na,0.5,3\nb,0.7,4\n", "line 2.*looks like data"),
        ("x,y\n", "no data rows"),
        ("", "empty"),
        (b"PK\x03\x04\x14\x00\x00\x00", "not CSV text"),
    ],
)
def test_a_file_that_could_be_misread_is_refused(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_the_path_must_be_a_path():
    with pytest.raises(TypeError, match="path"):
        tables.read(3)


@pytest.mark.parametrize(
    "name", ["aryl_amination.csv", "direct_arylation.csv", "amidation.csv", "gb1.csv.gz"]
)
def test_real_tables_read_as_pandas_reads_them(data, name):
    expected = pd.read_csv(data / name, keep_default_na=False)
    pd.testing.assert_frame_equal(tables.read(data / name), expected, rtol=1e-12)


def test_a_quoted_cell_keeps_its_spaces(read):
    assert read('x,y\n"2"" , steel" ,1\nb" ,2\n')["x"].tolist() == ['2" , steel', 'b"']


@pytest.mark.parametrize(("encoding", "word"), [("cp1251", "Толуол"), ("gbk", "甲苯")])
def test_another_code_page_is_read_with_its_name_and_not_silently_without(tmp_path, encoding, word):
    path = tmp_path / "t.csv"
    path.write_text(f"x,y\n{word},1\nb,2\n", encoding)
    assert tables.read(path, encoding=encoding)["x"].tolist() == [word, "b"]
    with pytest.warns(UserWarning, match="not UTF-8.*`encoding`"):
        tables.read(path)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("name,2019,2020\na,1,2\nb,3,4\n", {"name": ["a", "b"], "2019": [1, 3], "2020": [2, 4]}),
        ("name,y\nmedian,1\nmean,2\n", {"name": ["median", "mean"], "y": [1, 2]}),
    ],
)
def test_a_header_row_takes_the_rows_as_they_stand(read, tmp_path, content, expected):
    with pytest.raises(ValueError, match="`header_row=2`"):
        read("\n" + content)
    assert tables.read(tmp_path / "table.csv", header_row=2).to_dict("list") == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("base,solvent,yield\n-,-,%\nKOH,THF,\nCsF,DMF,\n", "row 0.*delete that row"),
        ("base,temp\n-,(°C)\nKOH,20\nCsF,30\n", "row 0.*delete that row"),
        ("base,solvent,yield\nDATA,DATA,DATA\nKOH,THF,\nCsF,DMF,\n", "row 0.*delete that row"),
        ("base,solvent,salt\nDATA,DATA,DATA\nKOH,THF,a\nCsF,DMF,b\n", "row 0.*delete that row"),
        ("base,t,yield\ntext,float,float\nKOH,20,1\nCsF,30,2\n", "row 0.*delete that row"),
        ("base,solvent\nKOH,THF\nbase,solvent\nCsF,DMF\n", "line 3.*repeats the column names"),
    ],
)
def test_a_row_that_is_no_candidate_is_refused(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


@pytest.mark.parametrize("first", ["-,-,", "K,M,", "-,-,running", "none,none,"])
def test_a_first_candidate_is_not_taken_for_units(read, first):
    assert len(read(f"metal,size,yield\n{first}\nNa,L,\nLi,S,\n")) == 3


def test_last_candidates_are_not_taken_for_a_spread(read):
    assert len(read("dopant,y\nP,1\nN,2\nSe,3\n")) == 3


def test_a_barcode_keeps_its_digits(read):
    frame = read("code,y\n12345678901234567,10000000000000000\n12345678901234568,1\n")
    assert frame["code"].tolist() == ["12345678901234567", "12345678901234568"]
    assert frame["y"].tolist() == [1e16, 1]


def test_long_codes_of_either_sign_are_levels(read):
    codes = [-7012345678901234561, -7012345678901234562] * 2
    frame = read("code,y\n" + "".join(f"{code},1\n" for code in codes))
    for given in [frame[["code"]], pd.DataFrame({"code": codes})]:
        assert tables.features(given).to_numpy()[:, 1:].tolist() == [[1, 0], [0, 1]] * 2


def test_marks_stay_among_numbers(read):
    assert read("x;y\na;1,5\nb;Running\nc;failed\n")["y"].tolist() == [1.5, "Running", "failed"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sheet": "A"}, "only a workbook"),
        ({"encoding": "klingon"}, "encoding must be"),
        ({"encoding": "ascii"}, "another `encoding`"),
        ({"header_row": 0}, "header_row must be at least 1"),
        ({"header_row": 9}, "line 9 is empty"),
    ],
)
def test_bad_options_are_explained(read, tmp_path, options, message):
    read(CLEAN)
    with pytest.raises(ValueError, match=message):
        tables.read(tmp_path / "table.csv", **options)


def test_a_file_that_unpacks_past_the_limit_is_refused_before_memory_is_taken(read):
    packed = gzip.compress(bytes(1 << 20)) * 257
    with traced() as memory, pytest.raises(ValueError, match="limit of 256 MiB"):
        read(packed, "t.csv.gz")
    assert memory.peak < 5e6


def test_a_column_of_simple_numbers_is_parsed_as_its_cells_are():
    texts = [
        "",
        "0",
        "-7",
        "007",
        "0.125",
        "1.234",
        "-12.345",
        "1234.567",
        "1.5",
        "1.234e2",
        "1e999",
    ]
    for mark, values in spelling.parse_all(texts).items():
        np.testing.assert_array_equal(values, [spelling.parse(text, mark) for text in texts])


def test_plain_ascii_is_read_with_no_remark_on_its_encoding(tmp_path):
    (path := tmp_path / "plain.csv").write_text("base,temp,y\nKOH,20,1\nCsF,40,\n")
    notes = lb.experiments.suggest(path, "y", batch=1).attrs["notes"]
    assert [note for note in notes if "UTF-8" in note] == []
