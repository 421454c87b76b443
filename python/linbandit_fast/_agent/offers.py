"""Which arms a decision could choose from, kept without a list of ids in every row.

With no `among`, they follow from the changes of arms that its worker knew. Otherwise the row has
the arms' numbers, as the gaps between them, compressed.
"""

import zlib
from bisect import bisect_right
from collections.abc import Sequence

import numpy as np

from linbandit_fast._agent.store import Id, Store, decode_all


def pack(numbers: list[int]) -> bytes:
    gaps = np.diff(np.sort(numbers), prepend=0).astype("<u4")
    # All low bytes first, so that the zeros of the high ones stand together.
    return zlib.compress(gaps.view(np.uint8).reshape(-1, 4).T.tobytes(), 1)


def unpack(packed: bytes) -> list[int]:
    gaps = np.frombuffer(zlib.decompress(packed), np.uint8).reshape(4, -1).T.copy().view("<u4")
    numbers: list[int] = gaps.cumsum().tolist()
    return numbers


def offers(
    store: Store, known: Sequence[int], among: Sequence[bytes | None]
) -> list[list[Id]] | None:
    """The arms on offer in each decision, or None if they were always today's.

    Decisions with the same offer share one list.
    """
    sql = "SELECT place, arm, record IS NOT NULL FROM linbandit_changes ORDER BY place"
    places, ids, is_kept = zip(*store.rows(sql), strict=True)
    changes = list(zip(decode_all(ids), is_kept, strict=True))
    # An offer is packed numbers, or the count of changes that made the catalogue.
    keys = [packed or bisect_right(places, at) for at, packed in zip(known, among, strict=True)]
    distinct = set(keys)

    lists: dict[bytes | int, list[Id]] = {}
    catalogue: dict[Id, None] = {}
    listed: list[Id] | None = None
    for count, (id, kept) in enumerate(changes, 1):
        if kept and id not in catalogue:
            catalogue[id], listed = None, None
        elif not kept and id in catalogue:
            del catalogue[id]
            listed = None
        if count in distinct:
            lists[count] = listed = listed or list(catalogue)
    if all(key in lists and lists[key] is listed for key in distinct):
        return None

    ever = store.arm_numbers()
    for key in distinct - lists.keys():
        # A count is missing only if a trim overtook a decision that was being made.
        lists[key] = [ever[n] for n in unpack(key)] if isinstance(key, bytes) else list(catalogue)
    return [lists[key] for key in keys]
