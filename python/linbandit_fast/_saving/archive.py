"""The container of a saved file: an uncompressed `.npz`, written atomically and read warily."""

from __future__ import annotations

import math
import os
import zipfile
from collections.abc import Mapping
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from linbandit_fast._support import checks
from linbandit_fast._support.files import replacing


def write(path: str, arrays: Mapping[str, Any]) -> None:
    with replacing(path) as file:
        np.savez(file, **arrays)


class Archive:
    """Reads arrays by name, taking memory only for data that the file really holds."""

    def __init__(self, file: BinaryIO) -> None:
        self._size = os.fstat(file.fileno()).st_size
        self._zip = zipfile.ZipFile(file)
        self.unread = {name.removesuffix(".npy") for name in self._zip.namelist()}

    def read(self, name: str, shape: checks.Shape, *dtypes: type[np.generic]) -> NDArray[Any]:
        """The array `name`, which must have this shape and one of these dtypes."""
        try:
            member = self._zip.getinfo(f"{name}.npy")
        except KeyError:
            raise ValueError(f"the array {name} is missing") from None
        self.unread.discard(name)
        if member.compress_type != zipfile.ZIP_STORED:
            raise ValueError(f"{name} is compressed, and save() writes no compressed arrays")
        with self._zip.open(member) as stream:
            np.lib.format.read_magic(stream)
            found, _, dtype = np.lib.format.read_array_header_1_0(stream)
            if dtype.type not in dtypes:
                raise ValueError(f"{name} must hold {dtypes[0].__name__}, not {dtype}")
            if not checks.fits(found, shape):
                wanted = checks.describe(shape)
                raise ValueError(f"shapes disagree: {name} must be {wanted}, not of shape {found}")
            # Equality also makes the read reach the member's end, where its checksum is tested.
            size = stream.tell() + math.prod(found) * dtype.itemsize
            if size != member.file_size or size > self._size:
                raise ValueError(f"{name} declares the shape {found}, which its data do not fill")
            stream.seek(0)
            array = np.lib.format.read_array(stream, allow_pickle=False)
        return np.asarray(array, dtype=dtype.type, order="C")
