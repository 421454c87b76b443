"""The two models behind `suggest` and `explain`, with the same methods on a table's rows.

Both need results that vary, except to `choose`. Larger results are better.
"""

from __future__ import annotations

import copy
from collections.abc import Sequence

import numpy as np

from linbandit_fast._design import g_optimal_design
from linbandit_fast._models.interactions.batch_choice import Belief, optimistic_rows, spread_rows
from linbandit_fast._models.interactions.factors import Factor, FactorSpace
from linbandit_fast._models.interactions.model import InteractionModel, Progress, quiet, stage
from linbandit_fast._models.interactions.results import Results
from linbandit_fast._models.posterior import Posterior
from linbandit_fast._support.checks import Floats, Ints

# The linear model's heuristics, for results standardised to variance 1. The noise also stands for
# what the model cannot express.
_NOISE_SD = 0.5
# Draws start wide, since a few results understate the table's spread, and narrow to half the
# posterior's width, which suits campaigns that run a small share of the table.
_RESULTS, _EXPLORATION = (0, 30), (2.5, 0.5)
# A first batch is a design only while that takes a few seconds and some hundred megabytes.
_MOST_DESIGN_WORK = 2**24


class Measurements:
    """A table's `results`, and the same `pooled` on the first row of each condition.

    A reward of NaN is no result. The others are divided by `unit`, to keep squares in range.
    """

    def __init__(self, firsts: Ints, conditions: Ints, rewards: Floats) -> None:
        self.done = ~np.isnan(rewards)
        self.unit = float(np.abs(rewards[self.done]).max(initial=0)) or 1.0
        self.results = rewards[self.done] / self.unit
        self.pooled = Results.pooled(firsts[conditions[self.done]], self.results)
        # Results that do not vary give neither a scale nor a direction.
        self.vary = len(np.unique(self.results)) > 1

    def standardised(self, values: Floats) -> Floats:
        """Values that were divided by `unit`, on the scale where results have mean 0 and sd 1."""
        centre, scale = self.pooled.centre_and_scale()
        return (values - centre) / scale


class EveryInteraction:
    """The default model, on the factors themselves. It is fitted when first needed."""

    def __init__(
        self,
        factors: Sequence[Factor],
        space: FactorSpace,
        data: Measurements,
        rng: np.random.Generator,
    ) -> None:
        self.space, self._factors, self.data, self._rng = space, factors, data, rng
        self._guiding = data.pooled.unskewed() if data.vary else data.pooled
        self._fits: dict[Results, InteractionModel] = {}

    def fit(self, results: Results, progress: Progress) -> InteractionModel:
        """Return the posterior after `results`."""
        if results not in self._fits:
            self._fits[results] = InteractionModel(self.space, results, self._rng, progress)
        return self._fits[results]

    def choose(self, free: Ints, planned: Ints, size: int, progress: Progress) -> Ints:
        """Return `size` of the `free` rows, given that the `planned` rows will be run."""
        if not self.data.vary:
            taken = np.concatenate([self.data.pooled.rows, planned])
            if not len(taken) and (places := self._balanced(free, size)):
                return free[places]
            return spread_rows(self.space, free, taken, size, self._rng)
        guide = self.fit(self._guiding, stage(progress, 0, 0.4))
        return optimistic_rows(guide, free, planned, size, self._rng, stage(progress, 0.4, 1))

    def _balanced(self, free: Ints, size: int) -> list[int]:
        """A design for the main effects of text factors. A number would get only its two ends."""
        if any(factor.dtype.kind == "f" for factor in self._factors):
            return []
        levels = [np.unique(factor[free]) for factor in self._factors]
        width = 1 + sum(map(len, levels))
        if size < width - len(levels) or width * max(len(free), width**2) > _MOST_DESIGN_WORK:
            return []
        pairs = zip(self._factors, levels, strict=True)
        indicators = [factor[free, np.newaxis] == each for factor, each in pairs]
        return _spanning_design(np.hstack([np.ones((len(free), 1)), *indicators]), size)

    def forecast(self, rows: Ints, progress: Progress) -> tuple[Floats, Floats]:
        """Return the mean and standard deviation of one run's result on each of `rows`."""
        model = self.fit(self.data.pooled, stage(progress, 0, 0.5))
        return model.forecast(self.space.points[:, rows], stage(progress, 0.5, 1))

    def belief(self, rows: Ints, updates: int) -> Belief:
        """Return what is known of `rows`, on up to `updates` of which runs will be planned."""
        return Belief(self.fit(self.data.pooled, quiet), rows, updates)

    def rough_means(self, rows: Ints) -> Floats:
        """Return the standardised means of `rows`, quickly and roughly."""
        return self.fit(self.data.pooled, quiet).rough_scores(self.space.points[:, rows])

    def left_out(self, progress: Progress) -> Floats:
        """Return each measured condition's prediction from the results of the others."""
        return self.fit(self.data.pooled, progress).left_out(progress)


class FormulaModel:
    """The model of a formula, on its features. It chooses by Thompson draws."""

    def __init__(self, features: Floats, data: Measurements, rng: np.random.Generator) -> None:
        self._features, self.data, self._rng = features, data, rng
        self._posterior = self._prior()
        if data.vary:
            self._centre, self._scale = data.results.mean(), data.results.std()
            standardised = (data.results - self._centre) / self._scale
            self._posterior.update_many(features[data.done], standardised)

    def _prior(self) -> Posterior:
        # Under this prior a typical row's reward has variance 1, like the standardised results.
        prior_sd = np.sqrt(len(self._features)) / (np.linalg.norm(self._features) or 1.0)
        return Posterior(self._features.shape[1], noise_sd=_NOISE_SD, prior_sd=prior_sd)

    def choose(self, free: Ints, planned: Ints, size: int, progress: Progress) -> Ints:
        """Return `size` of the `free` rows, given that the `planned` rows will be run."""
        features = self._features[free]
        if not self.data.vary:
            taken = np.concatenate([np.flatnonzero(self.data.done), planned])
            return free[self._spread(features, taken, size)]
        exploration = np.interp(len(self.data.results), _RESULTS, _EXPLORATION)
        mean, places = self._posterior.mean, list[int]()
        for draw in self._posterior.sample(size, seed=self._rng):
            progress(len(places) / size)
            places.append(self._best(features @ (mean + exploration * (draw - mean)), places))
        return free[places]

    def _spread(self, features: Floats, taken: Ints, size: int) -> list[int]:
        """A G-optimal batch if it is the first and can span the rows, else the least known rows."""
        if not len(taken) and (design := _spanning_design(features, size)):
            return design

        # Variances do not depend on rewards, so rows can be chosen one by one before any is run.
        prior, places = self._prior(), list[int]()
        if len(taken):
            prior.update_many(self._features[taken], np.zeros(len(taken)))
        belief = _LinearBelief(prior, features)
        for _ in range(size):
            places.append(place := self._best(belief.sd**2, places))
            belief.expect(place)
        return places

    def _best(self, scores: Floats, taken: list[int]) -> int:
        """Return the best place not `taken`. Ties, up to rounding, are broken at random."""
        scores = scores.copy()
        scores[taken] = -np.inf
        return int(self._rng.choice(np.flatnonzero(scores >= scores.max() - 1e-9)))

    def forecast(self, rows: Ints, progress: Progress) -> tuple[Floats, Floats]:
        """Return the mean and standard deviation of one run's result on each of `rows`."""
        features = self._features[rows]
        predicted = self._centre + self._scale * self._posterior.predict(features)
        return predicted, self._scale * np.hypot(self._posterior.width(features), _NOISE_SD)

    def belief(self, rows: Ints, updates: int) -> _LinearBelief:
        """Return what is known of `rows`, on some of which runs will be planned."""
        return _LinearBelief(self._posterior, self._features[rows])

    def rough_means(self, rows: Ints) -> Floats:
        """Return the standardised means of `rows`."""
        return np.asarray(self._posterior.predict(self._features[rows]))

    def doubts(self, rows: Ints, groups: Ints) -> Floats:
        """Return the standard deviation of the average mean in each group of `rows`."""
        sums = np.zeros((groups.max() + 1, self._features.shape[1]))
        np.add.at(sums, groups, self._features[rows])
        return np.asarray(self._scale * self._posterior.width(sums / np.bincount(groups)[:, None]))

    def left_out(self, progress: Progress) -> Floats:
        """Return each measured condition's prediction from the results of the others."""
        data = self.data.pooled
        leverage = data.counts * (self._posterior.width(self._features[data.rows]) / _NOISE_SD) ** 2
        residuals = data.means - self.forecast(data.rows, progress)[0]
        predicted: Floats = data.means - residuals / (1 - leverage)
        return predicted


class _LinearBelief:
    """The standardised `mean` and `sd` of some rows, as runs are planned on them."""

    def __init__(self, posterior: Posterior, features: Floats) -> None:
        self._posterior, self._features = copy.copy(posterior), features
        self.mean: Floats = features @ posterior.mean
        self.sd: Floats = np.asarray(posterior.width(features))

    def expect(self, place: int) -> Floats:
        """Plan a run, and return how each mean would move if its result were one sd too high."""
        # Each move is the root of the variance that the run explains. That updates every row in
        # O(d), where a fresh width takes O(d²).
        before, x = self._posterior.mean, self._features[place]
        self._posterior.update(x, x @ before + np.hypot(self.sd[place], _NOISE_SD))
        moves: Floats = self._features @ (self._posterior.mean - before)
        self.sd = np.sqrt(np.maximum(self.sd**2 - moves**2, 0))
        return moves


GoalModel = EveryInteraction | FormulaModel


def _spanning_design(features: Floats, size: int) -> list[int]:
    """The places of a G-optimal batch, or none if `size` rows cannot span the features."""
    if size >= np.linalg.matrix_rank(features.T @ features, hermitian=True):
        design = g_optimal_design(features)
        if size >= design.rank:
            return np.flatnonzero(design.round(size, repeats=False)).tolist()
    return []
