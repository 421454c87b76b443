"""A disjoint policy's arms, which were a `Posterior` each, become stacked arrays."""

from typing import Any

import numpy as np

_SETTINGS = ("dim", "feature_names", "auto")
_COUNTS = ("count", "fitted_count")


def upgrade(kind: str, fields: dict[str, Any]) -> None:
    if kind not in ("DisjointLinTS", "DisjointLinUCB"):
        return
    arms: list[dict[str, Any]] = []
    while (name := f"posterior{len(arms)}") in fields:
        arms.append(fields.pop(name)._dump())
    if not arms or len(arms) != fields["n_arms"]:
        raise ValueError(f"n_arms is {fields['n_arms']!r}, but there are {len(arms)} posteriors")
    for name, first in arms[0].items():
        values = [arm[name] for arm in arms]
        if name in _SETTINGS or first is None:
            if values.count(first) < len(arms):
                raise ValueError(f"the posteriors' {name} must all be the same")
            fields[f"arms_{name}"] = first
        elif name == "held":
            fields["arms_held"] = np.concatenate(values)
            fields["arms_held_ends"] = np.cumsum([*map(len, values)], dtype=np.uint64)
        else:
            fields[f"arms_{name}"] = np.array(values, np.uint64 if name in _COUNTS else np.float64)
