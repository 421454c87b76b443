"""One step from each format to the next, so that a class knows only today's fields.

A step changes the fields of one object in place, for a file and a pickle alike. Its arrays are
among them, not yet checked, and the objects inside it have already been rebuilt.
"""

from typing import Any

from linbandit_fast._saving.from_format_2 import disjoint, scales, searches

Fields = dict[str, Any]


def _from_format_1(kind: str, fields: Fields) -> None:
    """Format 2 only added kinds and fields, and let each new field be left out."""


def _from_format_2(kind: str, fields: Fields) -> None:
    if kind in ("ArmSet", "Posterior"):
        fields.setdefault("feature_names", None)
    scales.upgrade(kind, fields)
    disjoint.upgrade(kind, fields)
    searches.upgrade(kind, fields)


_STEPS = [_from_format_1, _from_format_2]
NEWEST_FORMAT = len(_STEPS) + 1


def check_format(version: int) -> None:
    if version > NEWEST_FORMAT:
        raise ValueError(
            f"its format {version} is newer than {NEWEST_FORMAT}; upgrade linbandit-fast"
        )
    if version < 1:
        raise ValueError(f"there is no format {version}")


def migrate(kind: str, fields: Fields, version: int) -> None:
    """Brings the fields of an object of this kind from format `version` to the newest."""
    check_format(version)
    for step in _STEPS[version - 1 :]:
        step(kind, fields)
