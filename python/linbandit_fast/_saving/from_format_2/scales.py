"""Format 3 adds what is needed to learn a scale: held outliers, degrees of freedom and drift."""

from typing import Any

import numpy as np


def upgrade(kind: str, fields: dict[str, Any]) -> None:
    if kind == "GaussianTS":
        # Its noise was always given, so none of these is ever read.
        nothing = {"held_arms": np.empty(0, np.int64), "held": np.empty(0)}
        fields |= {"squares": 0.0, "span": np.zeros(2), **nothing}
    if kind == "Posterior" and fields.setdefault("auto", False) is True:
        _upgrade_self_scaling(fields)


def _upgrade_self_scaling(fields: dict[str, Any]) -> None:
    """Every observation is in its sums, and its ranges already allow for a catalogue."""
    count, forgetting, weight = fields["count"], fields["forgetting"], fields["weight"]
    rows = (1 - forgetting**count) / (1 - forgetting) if 0 < forgetting < 1 else count
    mean_weight = np.clip(weight / max(rows, 1), 1e-50, 1e50) if weight else 1
    fields |= {
        "rows": float(rows) if weight else 0.0,
        "held": np.empty(0),
        "drift": np.array([fields["centres"][-1], fields["unit"] * np.sqrt(mean_weight), 0.0]),
        "scaled_noise_sd": fields["noise_sd"],
        "noise_sd": None,
        "catalogue_ranges": np.zeros_like(fields["factors"]),
    }
