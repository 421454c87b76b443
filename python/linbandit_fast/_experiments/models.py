"""The two models behind `suggest` and `explain`, with the same methods on a table's rows.

Both need results that vary, except to `choose`. Larger results are better.
"""

from collections.abc import Sequence

import numpy as np

from linbandit_fast._design import g_optimal_design
from linbandit_fast._models.interactions.batch_choice import optimistic_rows, spread_rows
from linbandit_fast._models.interactions.factors import Factor, Space, conditions
from linbandit_fast._models.interactions.model import InteractionModel, Progress, stage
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

    def __init__(self, factors: Sequence[Factor], rewards: Floats) -> None:
        firsts, self.conditions = conditions(factors)
        self.done = ~np.isnan(rewards)
        self.unit = float(np.abs(rewards[self.done]).max(initial=0)) or 1.0
        self.results = rewards[self.done] / self.unit
        self.pooled = Results.pooled(firsts[self.conditions[self.done]], self.results)
        # Results that do not vary give neither a scale nor a direction.
        self.vary = len(np.unique(self.results)) > 1


class EveryInteraction:
    """The default model, on the factors themselves. It is fitted when first needed."""

    def __init__(
        self, factors: Sequence[Factor], data: Measurements, rng: np.random.Generator
    ) -> None:
        self.space, self._factors, self._data, self._rng = Space(factors), factors, data, rng
        self._guiding = data.pooled.unskewed() if data.vary else data.pooled
        self._fits: dict[Results, InteractionModel] = {}

    def fit(self, results: Results, progress: Progress) -> InteractionModel:
        """Return the posterior after `results`."""
        if results not in self._fits:
            self._fits[results] = InteractionModel(self.space, results, self._rng, progress)
        return self._fits[results]

    def choose(self, free: Ints, planned: Ints, size: int, progress: Progress) -> Ints:
        """Return `size` of the `free` rows, given that the `planned` rows will be run."""
        if not self._data.vary:
            taken = np.concatenate([self._data.pooled.rows, planned])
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
        model = self.fit(self._data.pooled, stage(progress, 0, 0.5))
        return model.forecast(self.space.points[:, rows], stage(progress, 0.5, 1))

    def left_out(self, progress: Progress) -> Floats:
        """Return each measured condition's prediction from the results of the others."""
        return self.fit(self._data.pooled, progress).left_out(progress)


class Linear:
    """The model of a formula, on its features. It chooses by Thompson draws."""

    def __init__(self, features: Floats, data: Measurements, rng: np.random.Generator) -> None:
        self._features, self._data, self._rng = features, data, rng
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
        if not self._data.vary:
            taken = np.concatenate([np.flatnonzero(self._data.done), planned])
            return free[self._spread(features, taken, size)]
        exploration = np.interp(len(self._data.results), _RESULTS, _EXPLORATION)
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
        variances = prior.width(features) ** 2
        for _ in range(size):
            places.append(place := self._best(variances, places))
            # A surprise of one standard deviation moves each prediction by the root of the variance
            # that it explains. That updates every row in O(d), where a fresh width takes O(d²).
            before, x = prior.mean, features[place]
            prior.update(x, x @ before + np.sqrt(variances[place] + _NOISE_SD**2))
            variances -= (features @ (prior.mean - before)) ** 2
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

    def left_out(self, progress: Progress) -> Floats:
        """Return each measured condition's prediction from the results of the others."""
        data = self._data.pooled
        leverage = data.counts * (self._posterior.width(self._features[data.rows]) / _NOISE_SD) ** 2
        residuals = data.means - self.forecast(data.rows, progress)[0]
        predicted: Floats = data.means - residuals / (1 - leverage)
        return predicted


def _spanning_design(features: Floats, size: int) -> list[int]:
    """The places of a G-optimal batch, or none if `size` rows cannot span the features."""
    if size >= np.linalg.matrix_rank(features.T @ features, hermitian=True):
        design = g_optimal_design(features)
        if size >= design.rank:
            return np.flatnonzero(design.round(size, repeats=False)).tolist()
    return []
