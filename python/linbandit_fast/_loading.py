"""Opens saved files."""

from __future__ import annotations

import json
import os
from importlib import import_module
from pkgutil import iter_modules
from typing import Any
from zipfile import BadZipFile

import numpy as np

from linbandit_fast import _batch, _checks, _identifiers, _policies
from linbandit_fast._archive import Archive
from linbandit_fast._saving import FORMAT, Saveable, Saved

# A class becomes a kind that can be loaded when its module is imported.
for _package in (_policies, _batch, _identifiers):
    for _module in iter_modules(_package.__path__, f"{_package.__name__}."):
        import_module(_module.name)


def load(path: str | os.PathLike[str]) -> Any:
    """Reads a `Posterior`, `ArmSet` or built-in policy that `save` wrote.

    Every shape and value is checked and nothing is unpickled. A file that is damaged, is another
    program's, or comes from a newer release raises a `ValueError` that says which.
    """
    with open(_checks.path(path), "rb") as file:
        try:
            return _read(Archive(file))
        except MemoryError:
            raise
        except BadZipFile as error:
            reason = f"it is truncated, damaged or not an .npz file ({error})"
        except (ValueError, TypeError, IndexError) as error:
            reason = str(error)
        # The parsers of zip files and array headers raise a dozen other types on damaged bytes.
        except Exception as error:
            reason = f"it is damaged ({error!r})"
    raise ValueError(f"cannot load {os.fspath(path)}: {reason}")


def _read(archive: Archive) -> Saveable:
    if "format" not in archive or "description" not in archive:
        raise ValueError("it is another program's file, with no format number or description")
    version = int(archive.read("format", (), np.int64))
    if version > FORMAT:
        raise ValueError(f"its format {version} is newer than {FORMAT}; upgrade linbandit-fast")
    if version < 1:
        raise ValueError(f"there is no format {version}")
    description = json.loads(archive.read("description", (None,), np.uint8).tobytes())
    return Saved(archive, description).build(Saveable)
