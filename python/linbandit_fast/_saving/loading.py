"""Opens saved files."""

from __future__ import annotations

import json
import os
from typing import IO, Any
from zipfile import BadZipFile

import numpy as np

from linbandit_fast._saving.archive import read_arrays
from linbandit_fast._saving.migrations import Fields, check_format
from linbandit_fast._saving.state import Saveable, Saved, restore, unknown
from linbandit_fast._support import built_ins, checks


def load(path: str | os.PathLike[str]) -> Any:
    """Reads what the `save` of any built-in class wrote, in this release or an earlier one.

    Every shape and value is checked and nothing is unpickled. A file that is damaged, is another
    program's, or comes from a newer release raises a `ValueError` that says which.
    """
    with open(checks.path(path), "rb") as file:
        return read(file, os.fspath(path))


def read(file: IO[bytes], title: str) -> Any:
    """As `load`, from an open file, which errors call `title`."""
    try:
        return _read(file)
    except MemoryError:
        raise
    except BadZipFile as error:
        reason = f"it is truncated, damaged or not an .npz file ({error})"
    except (ValueError, TypeError, IndexError) as error:
        reason = str(error)
    # The parsers of zip files and array headers raise a dozen other types on damaged bytes.
    except Exception as error:
        reason = f"it is damaged ({error!r})"
    raise ValueError(f"cannot load {title}: {reason}")


def _read(file: IO[bytes]) -> Saveable:
    arrays = read_arrays(file)
    header = Saved({name: arrays.pop(name) for name in ("format", "description")})
    check_format(version := int(header.array("format", (), np.int64)))
    description = json.loads(header.array("description", (None,), np.uint8).tobytes())
    if not _describes_an_object(description):
        raise ValueError("kind is missing")
    # An array's name is the prefix of its object, and then its field.
    by_prefix: dict[str, Fields] = {}
    for path, array in arrays.items():
        holder, dot, field = path.rpartition(".")
        by_prefix.setdefault(holder + dot, {})[field] = array
    thing = _build(description, by_prefix, version)
    for prefix, unused in by_prefix.items():
        raise unknown(prefix + min(unused))
    return thing


def _describes_an_object(value: object) -> bool:
    return isinstance(value, dict) and "kind" in value


def _build(fields: Fields, arrays: dict[str, Fields], version: int, prefix: str = "") -> Saveable:
    name = fields.pop("kind")
    kind = built_ins.find(name) if name in built_ins.BUILT_INS else None
    if not (isinstance(kind, type) and issubclass(kind, Saveable)):
        raise ValueError(f"{prefix}kind cannot be {name!r}")
    for field, value in fields.items():
        if _describes_an_object(value):
            fields[field] = _build(value, arrays, version, f"{prefix}{field}.")
    own = arrays.pop(prefix, {})
    if twice := own.keys() & fields.keys():
        raise ValueError(f"it holds {prefix}{min(twice)} twice")
    restore(thing := kind._blank(), fields | own, version, prefix)
    return thing
