"""Opens saved files."""

from __future__ import annotations

import json
import os
from typing import Any
from zipfile import BadZipFile

import numpy as np

from linbandit_fast._arms.arm_set import ArmSet
from linbandit_fast._batch.phased_elimination import PhasedElimination
from linbandit_fast._identifiers.gap_elimination import GapElimination
from linbandit_fast._identifiers.lingape import LinGapE
from linbandit_fast._identifiers.model_free import ModelFreeSearch
from linbandit_fast._identifiers.od_linbai import ODLinBAI
from linbandit_fast._identifiers.online_to_batch import OnlineToBatch
from linbandit_fast._identifiers.rage import RAGE
from linbandit_fast._identifiers.static_design import StaticDesign
from linbandit_fast._models.posterior import Posterior
from linbandit_fast._policies.baselines import GaussianTS, Uniform
from linbandit_fast._policies.contextual import ContextualLinTS, ContextualLinUCB
from linbandit_fast._policies.disjoint import DisjointLinTS, DisjointLinUCB
from linbandit_fast._policies.fixed import LinTS, LinUCB
from linbandit_fast._saving.archive import Archive
from linbandit_fast._saving.kinds import NEWEST_FORMAT
from linbandit_fast._saving.state import Saveable, build, unknown
from linbandit_fast._support import checks
from linbandit_fast._tables.encoder import Encoder

_CLASSES: list[type[Saveable]] = [
    *(ArmSet, Posterior, Encoder, GaussianTS, Uniform, PhasedElimination),
    *(LinTS, LinUCB, ContextualLinTS, ContextualLinUCB, DisjointLinTS, DisjointLinUCB),
    *(GapElimination, LinGapE, ModelFreeSearch, ODLinBAI, OnlineToBatch, RAGE, StaticDesign),
]


def load(path: str | os.PathLike[str]) -> Any:
    """Reads a `Posterior`, `ArmSet`, `Encoder` or built-in policy that `save` wrote.

    Every shape and value is checked and nothing is unpickled. A file that is damaged, is another
    program's, or comes from a newer release raises a `ValueError` that says which.
    """
    with open(checks.path(path), "rb") as file:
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
    if not archive.unread >= {"format", "description"}:
        raise ValueError("it is another program's file, with no format number or description")
    version = int(archive.read("format", (), np.int64))
    if version > NEWEST_FORMAT:
        raise ValueError(
            f"its format {version} is newer than {NEWEST_FORMAT}; upgrade linbandit-fast"
        )
    if version < 1:
        raise ValueError(f"there is no format {version}")
    description = json.loads(archive.read("description", (None,), np.uint8).tobytes())
    thing = build(description, Saveable, archive, {kind.__name__: kind for kind in _CLASSES})
    if archive.unread:
        raise unknown(min(archive.unread))
    return thing
