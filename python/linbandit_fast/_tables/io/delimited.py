"""From the bytes of a CSV file, as people and spreadsheets save it, to rows of text."""

import bz2
import codecs
import csv
import gzip
import io
import lzma
import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

import chardet

from linbandit_fast._support.options import named, option
from linbandit_fast._tables.io.sheet import MAX_BYTES, SAMPLE, Grid
from linbandit_fast._tables.io.spelling import tidy, unmarked

_UNPACK: dict[str, Callable[[Any], Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_UNICODE = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le"]
_CODE_PAGES = ["cp1252", "cp1251", "cp1253", "gb18030", "big5", "cp932", "cp949"]
_DELIMITERS = "\t;,|"  # in order of preference: a comma may be a decimal mark, a tab never is


def read_grid(path: str, encoding: str | None, code_page: str | None = None) -> Grid:
    """The rows that hold anything. Unlike `encoding`, `code_page` gives way to Unicode."""
    if (data := _unpack(path)).startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")):  # zip, and .xls
        raise ValueError(f"{path}: this is not CSV text; save a workbook with the type .xlsx")
    text, notes = _decode(path, data, encoding, code_page)
    delimiter = _delimiter(text)
    # Cells recur, and sharing them saves most of the time and memory.
    clean = lru_cache(1 << 16)((lambda cell: tidy(unmarked(cell))) if "'" in text else tidy)
    lines, rows, line = [], [], 0
    try:
        for line, cells in enumerate(_parse(text, delimiter, strict=True), 1):
            if any(row := list(map(clean, cells))):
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


def _decode(
    path: str, data: bytes, encoding: str | None, code_page: str | None
) -> tuple[str, list[str]]:
    """The text, and a note if its encoding is a guess."""
    notes, name = [], option("encoding")
    if encoding is None:
        guess = chardet.detect(
            data.rstrip(b"\0"), include_encodings=_UNICODE + _CODE_PAGES, max_bytes=len(data) + 1
        )
        found = codecs.lookup(guess["encoding"] or "utf-8").name
        # A few short cells may pass for any code page, so a guess at one is only reported.
        encoding = found if found in _UNICODE else code_page or "cp1252"
        if found not in _UNICODE and code_page is None:
            note = (
                f"{path}: not UTF-8, so read as Windows-1252; if that garbles it, give its {name}"
            )
            notes.append(note if found == encoding else f"warning: {note}, perhaps {found}")
    try:
        return data.decode(encoding).removeprefix("\ufeff"), notes
    except (LookupError, TypeError):
        raise ValueError(
            f"{named('encoding')} must be a name like cp1251, not {encoding!r}"
        ) from None
    except UnicodeError:
        fix = f'save it as "CSV UTF-8" or as .xlsx, or give another {name}'
        raise ValueError(f"{path}: this is not CSV text in {encoding}; {fix}") from None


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
