"""A folder that keeps a study's finished runs, so that the same call can carry on.

`linbandit-study.json` says which study it is. Each policy has a folder named by its fingerprint,
with a file of gzipped JSON for each run. Nothing in it is unpickled.
"""

from __future__ import annotations

import gzip
import hashlib
import json
import os
import sys
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from linbandit_fast import _native
from linbandit_fast._registry.factories import unpacked
from linbandit_fast._simulation.fingerprints import fingerprint
from linbandit_fast._simulation.study import Outcome, PullCounts, Study
from linbandit_fast._support.files import replacing

Folder = str | os.PathLike[str]


class Checkpoint:
    def __init__(self, folder: Folder, study: Study) -> None:
        """Refuses the folder of another study. One with no seed of its own takes the folder's."""
        if not isinstance(folder, str | os.PathLike):
            raise TypeError(f"checkpoint must be the name of a folder, not {folder!r}")
        if Path(folder).is_file():
            raise ValueError(f"checkpoint must be a folder, and {folder} is a file")
        Path(folder).mkdir(parents=True, exist_ok=True)
        self._title = Path(folder, "linbandit-study.json")
        stored = self._stored_title()
        if stored and not study.is_seeded:
            study.seed = stored.get("seed", study.seed)
        release, problem = _native.build_info()["version"], fingerprint(study.problem)
        self._study = {"release": release, "problem": problem, **study.goal, "seed": study.seed}
        self._is_claimed = stored is not None
        if stored is not None and stored != self._study:
            raise ValueError(
                f"checkpoint {folder} belongs to another study: "
                f"{_difference(stored, self._study)}. Name another folder, or delete this one"
            )
        # With the study in each name, runs cannot be mixed even if the title is lost.
        self._folders = {
            label: Path(folder, _name(self._study, fingerprint(*unpacked(spec)[1:])))
            for label, spec in study.specs.items()
        }

    def _stored_title(self) -> dict[str, Any] | None:
        try:
            return dict(json.loads(self._title.read_bytes()))
        except FileNotFoundError:
            return None
        except (ValueError, TypeError):
            raise ValueError(
                f"{self._title} is damaged: delete it, and the runs are kept"
            ) from None

    def read(self, label: str, run: int) -> tuple[Outcome, PullCounts | None] | None:
        """A finished run; or None if it is missing or damaged, and must be made again."""
        try:
            kept = json.loads(gzip.decompress(self._file(label, run).read_bytes()))
        except (FileNotFoundError, gzip.BadGzipFile, EOFError, zlib.error, ValueError):
            return None
        warned = {_category(*name): message for name, message in kept["outcome"].pop("warned")}
        pulls = kept["pulls"] and PullCounts(**kept["pulls"])
        return Outcome(**kept["outcome"], warned=warned), pulls

    def write(self, label: str, run: int, outcome: Outcome, pulls: PullCounts | None) -> None:
        # A study that fails before its first run leaves the folder free for the corrected call.
        if not self._is_claimed:
            with replacing(str(self._title)) as file:
                file.write(json.dumps(self._study, indent=1).encode())
            self._is_claimed = True
        warned = [((kind.__module__, kind.__name__), text) for kind, text in outcome.warned.items()]
        kept = {
            "outcome": outcome._asdict() | {"warned": warned},
            "pulls": pulls and pulls._asdict(),
        }
        text = json.dumps(kept, default=lambda numbers: np.asarray(numbers).tolist())
        self._folders[label].mkdir(exist_ok=True)
        with replacing(str(self._file(label, run))) as file:
            file.write(gzip.compress(text.encode(), 1))

    def _file(self, label: str, run: int) -> Path:
        return self._folders[label] / f"{run}.json.gz"


def _name(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


def _difference(stored: dict[str, Any], wanted: dict[str, Any]) -> str:
    if stored.keys() != wanted.keys():
        return "one is of simulate, and the other of identify"
    name = next(name for name in wanted if stored[name] != wanted[name])
    if name == "problem":
        return "its problem is different"
    return f"its {name} is {stored[name]}, not {wanted[name]}"


def _category(module: str, name: str) -> type[Warning]:
    found = getattr(sys.modules.get(module), name, None)
    return found if isinstance(found, type) and issubclass(found, Warning) else UserWarning
