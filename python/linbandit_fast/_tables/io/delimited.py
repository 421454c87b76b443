"""From the bytes of a CSV file, as people and spreadsheets save it, to rows of text."""

import bz2
import csv
import gzip
import io
import lzma
import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import chardet

from linbandit_fast._support.options import option
from linbandit_fast._tables.io.sheet import MAX_BYTES, SAMPLE, Grid, unmarked
from linbandit_fast._tables.io.spelling import tidy

_UNPACK: dict[str, Callable[[Any], Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
# A few short cells are too little text to tell one code page from another.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "cp1252"]
_GARBLED = re.compile(r"[^\0-\x7f]{3}")  # rare in Western text, usual in other scripts' bytes
_DELIMITERS = "\t;,|"  # in order of preference: a comma may be a decimal mark, a tab never is


def read_grid(path: str, encoding: str | None) -> Grid:
    """The rows that hold anything, and their line numbers as a spreadsheet shows them."""
    text, notes = _decode(path, _unpack(path), encoding)
    delimiter = _delimiter(text)
    has_apostrophes = "'" in text
    lines, rows, line = [], [], 0
    try:
        for line, cells in enumerate(_parse(text, delimiter, strict=True), 1):
            if any(row := list(map(tidy, map(unmarked, cells) if has_apostrophes else cells))):
                lines.append(line)
                rows.append(row)
    except csv.Error as error:
        raise ValueError(f"{path}, line {line + 1}: {error}; check its quotation marks") from None
    return Grid(path, lines, rows, notes, delimiter)


def _unpack(path: str) -> bytes:
    data = Path(path).read_bytes()
    if (unpack := _UNPACK.get(Path(path).suffix.lower())) is None:
        return data
    try:
        with unpack(io.BytesIO(data)) as stream:
            if stream.seek(MAX_BYTES + 1) <= MAX_BYTES:  # seeking keeps nothing in memory
                stream.seek(0)
                return bytes(stream.read())
    except (OSError, EOFError, ValueError, zlib.error, lzma.LZMAError) as error:
        raise ValueError(f"{path}: cannot decompress it ({error}); copy it again") from None
    raise ValueError(
        f"{path}: it unpacks to more than the limit of {MAX_BYTES >> 20} MiB; "
        "if that is meant, unpack it yourself"
    )


def _decode(path: str, data: bytes, encoding: str | None) -> tuple[str, list[str]]:
    """The text, and a note if its encoding is a guess."""
    if encoding is not None:
        try:
            return data.decode(encoding).removeprefix("\ufeff"), []
        except LookupError:
            raise ValueError(f"encoding must be a name like cp1251, not {encoding!r}") from None
        except UnicodeError as error:
            raise ValueError(f"{path}: {error}; give another {option('encoding')}") from None
    guess = chardet.detect(data, include_encodings=_ENCODINGS, max_bytes=len(data) + 1)
    found = guess["encoding"] or "utf-8"  # one control character makes a short file "binary"
    try:
        text = data.decode(found)
    except UnicodeError:
        text = None
    if text is None or re.search("[\0-\x08]", text[:16]):
        raise ValueError(
            f'{path}: this is not CSV text in UTF-8; save it as "CSV UTF-8" or as a workbook whose '
            f"name ends in .xlsx, or give its {option('encoding')}"
        )
    if text.isascii() or found.lower().startswith("utf-8"):
        return text, []
    kind = "warning: " if _GARBLED.search(text) and "1252" in found else ""
    note = (
        f"not UTF-8, so read as {found}; if its letters look wrong, give its {option('encoding')}"
    )
    return text, [f"{kind}{path}: {note}"]


def _parse(text: str, delimiter: str, *, strict: bool) -> Iterator[list[str]]:
    if '" ' in text:  # the parser forbids spaces after a quoted cell
        quoted = rf'(?<![^{delimiter}\r\n])( *+"[^"]*+(?:""[^"]*+)*+")'
        text = re.sub(rf"{quoted}(?: +(?=[{delimiter}\r\n]|$))?", r"\1", text)
    stream = io.StringIO(text, newline=None)
    return csv.reader(stream, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _delimiter(text: str) -> str:
    """The delimiter that splits the most lines, and the most of them alike."""

    def score(delimiter: str) -> int:
        rows = islice(_parse(text[: csv.field_size_limit()], delimiter, strict=False), SAMPLE)
        widths = Counter(len(row) for row in rows if len(row) > 1)
        return widths.total() + max(widths.values(), default=0)

    return max(_DELIMITERS, key=score)
