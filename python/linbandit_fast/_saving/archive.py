"""The container of a saved file: an uncompressed `.npz` of numeric arrays, which is read warily."""

from __future__ import annotations

import math
import os
import zipfile
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray


def read_arrays(file: IO[bytes]) -> dict[str, NDArray[Any]]:
    """Every array by name. Memory is taken only for data that the file really holds."""
    size = file.seek(0, os.SEEK_END)
    with zipfile.ZipFile(file) as archive:
        members = {each.filename.removesuffix(".npy"): each for each in archive.infolist()}
        if not members.keys() >= {"format", "description"}:
            raise ValueError("it is another program's file, with no format number or description")
        if any(each.compress_type != zipfile.ZIP_STORED for each in members.values()):
            raise ValueError("it is compressed, and save() writes no compressed arrays")
        if sum(each.file_size for each in members.values()) > size:
            raise ValueError("its arrays declare more bytes than it holds")
        return {name: _read(archive, member, name) for name, member in members.items()}


def _read(archive: zipfile.ZipFile, member: zipfile.ZipInfo, name: str) -> NDArray[Any]:
    with archive.open(member) as stream:
        np.lib.format.read_magic(stream)
        shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
        if dtype.kind not in "biuf":
            raise ValueError(f"{name} must hold real numbers, not {dtype}")
        # Equality also makes the read reach the member's end, where its checksum is tested.
        if stream.tell() + math.prod(shape) * dtype.itemsize != member.file_size:
            raise ValueError(f"{name} declares the shape {shape}, which its data do not fill")
        stream.seek(0)
        array = np.lib.format.read_array(stream, allow_pickle=False)
    return np.asarray(array, dtype=dtype.type, order="C")
