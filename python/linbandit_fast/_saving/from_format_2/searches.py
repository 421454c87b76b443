"""Searches gain their evidence on the noise and the fit, and keep the rule that they began with."""

import math
from typing import Any

import numpy as np

from linbandit_fast import _native

_IN_BATCHES = (
    "PhasedElimination",
    "GapElimination",
    "RAGE",
    "StaticDesign",
    "ODLinBAI",
    "ModelFreeSearch",
)


def upgrade(kind: str, fields: dict[str, Any]) -> None:
    """Every noise was given, so evidence that starts from nothing changes no bound."""
    none, no_rows = np.empty(0), np.empty(0, dtype=np.int64)
    if kind == "LinGapE":
        posterior = fields["posterior"]
        fields.update(noise_sd=posterior.noise_sd, prior_sd=posterior.prior_sd, rejected=None)
        fields.update(lengths=no_rows, rows=no_rows, counts=no_rows, sums=none, scatter=none)
        fields.update(recent_rows=no_rows, recent_rewards=none)
    elif kind in _IN_BATCHES:
        if fields.get("budget"):
            _spend_small_budget(kind, fields)
        if misfit := fields.pop("misfit"):
            fields["gap_bound"] = None
        fields["rejected"] = "the results refuted its model or its settings" if misfit else None
        running = slice(len(fields["rows"]) - len(fields["owed"]), None)
        paid = fields["counts"][running] - fields["owed"]
        fields.update(origins=fields["sums"][running] / np.maximum(paid, 1), running_extremes=none)
        fields.setdefault("scatter", np.zeros(len(fields["rows"])))
    else:
        return
    fields.update(squares=np.zeros((4, 2)), ties=0, extremes=none)
    if kind in ("GapElimination", "RAGE"):
        fields["targets"] = None
    if kind == "StaticDesign":
        fields["space"] = None
    if kind == "GapElimination":
        fields.update(betting=fields.get("betting", False), tests_fit=False)


def _spend_small_budget(kind: str, fields: dict[str, Any]) -> None:
    """Release 0.1 found a lower rank in some float32 arms, and so allowed a smaller budget.

    If what is left cannot span the arms in each round, it all goes into the batch under way.
    """
    survivors, features = fields["survivors"], fields["arms"].features
    left = fields["budget"] - int(fields["counts"].sum())
    rank = _native.span_coordinates(features[fields["arms"].active]).shape[1]
    rounds = math.ceil(math.log2(max(rank, 2))) if kind == "ODLinBAI" else 1
    if len(survivors) == 1 or not 0 < left < rank * (rounds - len(fields["lengths"])):
        return
    if not len(fields["owed"]):
        places, weights, *_ = _native.g_optimal(features[survivors], 1e-2)
        rows = np.sort(survivors[places[np.argsort(-weights)[:left]]])
        fields["owed"] = zeros = np.zeros(len(rows), dtype=np.int64)
        added = {"lengths": np.array([len(rows)]), "rows": rows, "counts": zeros, "sums": zeros}
        fields.update({name: np.append(fields[name], more) for name, more in added.items()})
    shares = np.bincount(np.arange(left) % len(fields["owed"]), minlength=len(fields["owed"]))
    fields["owed"] = fields["owed"] + shares
    fields["counts"] = fields["counts"] + np.pad(shares, (len(fields["counts"]) - len(shares), 0))
