"""What the results say of the noise and of the fit. See docs/methods/guarantees.md."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from linbandit_fast._batch.pulls import Batch, extremes
from linbandit_fast._support.checks import Floats, Ints

# Results that differ by less than this share of their size agree, but for rounding.
ROUNDING = 1e-10


class Squares(NamedTuple):
    """A sum of squares that is σ² times a χ² on `freedom` degrees, unless the means add to it."""

    total: float = 0.0
    freedom: float = 0.0

    def plus(self, other: Squares) -> Squares:
        """Return the sum of both."""
        return Squares(self.total + other.total, self.freedom + other.freedom)


_NONE = Squares()


@dataclass(frozen=True, eq=False)
class Evidence:
    """All `pulls` as one batch, their `extremes`, and sums of squares over the batches.

    Each sum takes from a batch only what was settled before its results were seen. A sum about a
    fit to all the pulls would not be χ², since later pulls depend on earlier errors.

    - `repeats` is the scatter within batches, and `misfit` what a batch's own fit leaves of its
      averages.
    - `pure_error` bounds an unknown noise without a model, and `residual` with one. Neither
      counts repeats that agree exactly, as zero yields do; `ties` does.
    """

    pulls: Batch = field(default_factory=Batch.empty)
    extremes: Floats = field(default_factory=lambda: np.empty(0))
    repeats: Squares = _NONE
    misfit: Squares = _NONE
    pure_error: Squares = _NONE
    residual: Squares = _NONE
    ties: float = 0.0

    def after_batch(
        self, batch: Batch, seen: Floats, misfit: Squares, learns_noise: bool
    ) -> Evidence:
        """Add a batch that was fixed before its results. `seen` are the new `extremes`."""
        repeats = Squares(float(batch.scatter.sum()), batch.size - len(batch.rows))
        tests = self.pulls.plus(batch), seen, self.repeats.plus(repeats), self.misfit.plus(misfit)
        if not learns_noise:
            return Evidence(*tests)
        within, ties = _untied(batch, batch.scatter, batch.counts - 1)
        across, more_ties = self._against_forecasts(batch, batch.counts == 1)
        # Both rest on the rows' averages, so only one of the two may count.
        of_averages = misfit if misfit.freedom and misfit.total else across
        return Evidence(
            *tests,
            self.pure_error.plus(within).plus(across),
            self.residual.plus(within).plus(of_averages),
            self.ties + ties + more_ties,
        )

    def after_sequence(self, rows: Ints, rewards: Floats) -> Evidence:
        """Add pulls of which each may have been chosen from the results before it."""
        batch = Batch.of_pulls(rows, rewards)
        errors, ties = self._against_forecasts(batch, True)
        return replace(
            self.after_unordered(batch, rewards),
            pure_error=self.pure_error.plus(errors),
            residual=self.residual.plus(errors),
            ties=self.ties + ties,
        )

    def after_unordered(self, batch: Batch, values: Floats) -> Evidence:
        """Add results of unknown order, which serve as forecasts but bound no noise."""
        return replace(self, pulls=self.pulls.plus(batch), extremes=extremes(self.extremes, values))

    def _against_forecasts(self, batch: Batch, wanted: np.ndarray | bool) -> tuple[Squares, float]:
        """Return the errors from the `wanted` rows' earlier averages, where those are good."""
        counts, sums = self.pulls.at(batch.rows)
        used = wanted & (counts >= 2)
        errors = batch.scatter + batch.counts * (batch.means - sums / np.maximum(counts, 1)) ** 2
        return _untied(batch, errors * used, batch.counts * used)


def _untied(batch: Batch, squares: Floats, freedom: Ints) -> tuple[Squares, float]:
    """Sum over the rows whose results differ, and count the degrees of freedom of the rest."""
    differ = squares > batch.counts * (ROUNDING * batch.means) ** 2
    kept = float(freedom @ differ)
    return Squares(float(squares @ differ), kept), float(freedom.sum()) - kept
