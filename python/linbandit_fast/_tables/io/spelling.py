"""The ways in which text and numbers are written in a cell."""

import math
import re
import unicodedata


def _pattern(mark: str, groups: str) -> re.Pattern[str]:
    whole = rf"(?:[1-9]\d{{0,2}}(?:[{groups}' \xa0\u202f]\d{{3}})+|\d+)"
    digits = rf"(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)"
    return re.compile(rf"[-+\u2212]?{digits}(?:[eE][-+]?\d+)?(?:\s?%)?")


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_PLAIN = {
    ".": str.maketrans("\u2212", "-", ",' \xa0\u202f%"),
    ",": str.maketrans("\u2212,", "-.", ".' \xa0\u202f%"),
}
_SIMPLE = re.compile(r"(?:-?[0-9]+(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?)?")
CODE = re.compile(r"0\d+|[-+]?\d{16,}")  # digits that a spreadsheet would change as a number
MARKS = ("running", "pending", "failed", "skip")  # words that stand where a result would
# Where a formula could start: a spreadsheet may also split a cell at a semicolon, a tab or a line.
_FORMULA = r"""(?=['"]*[=+@-]|['" ]*=)"""
_TO_MARK = re.compile(rf"(?:^|(?<=[;\t\r\n])){_FORMULA}")
_MARKED = re.compile(rf"(?:^|(?<=[;\t\r\n]))'{_FORMULA}")
_UNSEEN = dict.fromkeys(map(ord, "\0\u200b\ufeff"))


def tidy(text: str) -> str:
    """`text` without the differences that nobody can see."""
    if text.isascii() and "\0" not in text:
        return text.strip()
    return unicodedata.normalize("NFC", text.translate(_UNSEEN)).strip()


def marked(text: str) -> str:
    """`text` with an apostrophe before whatever a spreadsheet would run as a formula."""
    return text if len(text) == 1 or is_number(text) else _TO_MARK.sub("'", text)


def unmarked(text: str) -> str:
    """`text` without those apostrophes."""
    return _MARKED.sub("", text) if "'" in text else text


def plain(text: str, mark: str) -> str:
    """A number written with the decimal `mark`, as Python writes it."""
    return "".join(text.split()).translate(_PLAIN[mark])


def parse(text: str, mark: str) -> float:
    """The value of `text` if its decimal mark is `mark`, or NaN if it is then no number."""
    return float(plain(text, mark)) if _PATTERNS[mark].fullmatch(text) else math.nan


def parse_all(texts: list[str]) -> dict[str, list[float]]:
    """The value of each text under each decimal mark, as `parse` gives it."""
    if not all(map(_SIMPLE.fullmatch, texts)):
        return {mark: [parse(text, mark) for text in texts] for mark in ".,"}
    # Most columns are as a program writes them, and a point there seldom fits thousands as well.
    fits = _PATTERNS[","].fullmatch
    return {
        ".": [float(text) if text else math.nan for text in texts],
        ",": [float(text.replace(".", "")) if fits(text) else math.nan for text in texts],
    }


def is_number(text: str) -> bool:
    """Whether `text` is a number under either decimal mark."""
    return bool(_PATTERNS["."].fullmatch(text) or _PATTERNS[","].fullmatch(text))


def needs(text: str, mark: str) -> bool:
    """Whether `text` is a number only if `mark` is its decimal mark, as 0,5 needs the comma."""
    other = "." if mark == "," else ","
    return mark in text and is_number(text) and not _PATTERNS[other].fullmatch(text)
