"""A batch for several goals: the rows that are expected to add most to the hypervolume.

The hypervolume is the volume of outcomes that the results match or beat in every reward. It is
proportional to the mean, over directions from a reference point, of how far the results reach
along each, raised to the number of rewards (Golovin and Zhang 2020). A scenario pairs one such
direction with one draw of every unknown result.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import reduce
from statistics import NormalDist

import numpy as np
from numpy.random import Generator

from linbandit_fast._experiments.experiment import Experiment
from linbandit_fast._experiments.goals import Goal
from linbandit_fast._experiments.models import GoalModel
from linbandit_fast._models.interactions.model import Progress, quiet, sample
from linbandit_fast._support.checks import Floats, Ints
from linbandit_fast._tables.rewards import Mask

# Scenarios take these quantiles of each reward in turn for their reference point. Most ask for a
# balance, and the rest keep the far ends of the trade-off in play.
_REFERENCES = [0.25] * 7 + [0.0]
# Limits on the cost: the rows that are scored in full, their product with the scenarios, and the
# rows, among those under way and in a batch, whose effect on the others is worked out.
_MOST_SCORED, _MOST_HELD, _MOST_UPDATES = 1000, 2**18, 128
_FEWEST_SCENARIOS, _MOST_SCENARIOS = 16, 512
# The doubt, as a share of the results' spread, that a shortlist grants every row.
_TYPICAL_SD = 0.5
# A logistic curve of this slope is within 0.01 of the normal distribution function, and never 0.
_PROBIT = 1.702


def unbeaten(values: Floats) -> Ints:
    """The rows that no other matches in every column and beats in one, best first in the first."""
    left, front = np.lexsort(-values.T[::-1]), []
    while len(left):
        front.append(left[0])
        left = left[(values[left] > values[left[0]]).any(axis=1)]
    return np.array(front, dtype=np.int64)


def affordable(experiment: Experiment, free: Mask, size: int) -> Mask:
    """The better half of `free` in each known reward, while that leaves a choice of `size` rows.

    Before there are results, these are the rows that stand to add the most volume.
    """
    for goal in filter(lambda goal: goal.known, experiment.rewards):
        better = free & (goal.sign * goal.values >= np.median(goal.sign * goal.values[free]))
        if len(np.unique(experiment.conditions[1][better])) >= 4 * size:
            free = better
    return free


class TradeOffs:
    """Chooses for the rewards that are known or in `models`, within the limits on the latter.

    Values are signed so that larger is better, and standardised if they have a model.
    """

    def __init__(
        self, experiment: Experiment, models: Mapping[Goal, GoalModel], rng: Generator
    ) -> None:
        self._models, self._rng = models, rng
        self._rewards = [goal for goal in experiment.rewards if goal.known or goal in models]
        self._known = {g: _scaled(g.sign * g.values) for g in self._rewards if g.known}
        self._limits = {
            g: np.sort(m.data.standardised(g.direction / m.data.unit * np.array([g.low, g.high])))
            for g, m in models.items()
            if g.is_limited
        }
        done = np.flatnonzero(experiment.done)
        # Predictions stand in for results, which luck may flatter and some of which are missing.
        results = {goal: values[done] for goal, values in self._known.items()}
        results |= {g: m.data.standardised(m.forecast(done, quiet)[0]) for g, m in models.items()}
        counted = experiment.allowed[done] & self._within_limits(results)
        values = np.array([results[goal] for goal in self._rewards])
        self._front = values[:, counted][:, unbeaten(values[:, counted].T)]
        # Whatever the models say of the rows that are left, a known reward spans all of them.
        reached = values[:, counted] if counted.any() else values
        spans = [
            self._known[goal][experiment.allowed] if goal.known else each
            for goal, each in zip(self._rewards, reached, strict=True)
        ]
        self._references = np.array([np.quantile(span, _REFERENCES) for span in spans])
        heights = np.array([[span.max()] for span in spans]) - self._references
        self._heights = np.maximum(heights, [[1e-9 if g.known else 1] for g in self._rewards])

    def choose(self, free: Ints, planned: Ints, size: int, progress: Progress) -> Ints:
        """Return `size` of the `free` rows, given that the `planned` rows will be run."""
        rng, per_update = self._rng, math.ceil(size / _MOST_UPDATES)
        planned = rng.permutation(planned)[:_MOST_UPDATES]
        if len(free) > (most := max(_MOST_SCORED, 2 * size)):
            free = free[sample(self._rough_scores(free), most, 3 * most // 4, rng)]
        rows = np.concatenate([planned, rng.permutation(free)])
        count = int(np.clip(_MOST_HELD // len(rows), _FEWEST_SCENARIOS, _MOST_SCENARIOS))
        scenarios = _Scenarios(self._front, self._references, self._heights, count, rng)
        updates = len(planned) + math.ceil(size / per_update)
        beliefs = {goal: model.belief(rows, updates) for goal, model in self._models.items()}
        # Each row's mean in each scenario, which the drawn results of planned runs move.
        means = {goal: np.tile(each.mean, (count, 1)) for goal, each in beliefs.items()}
        means |= {goal: values[np.newaxis, rows] for goal, values in self._known.items()}
        chance = self._log_chance({goal: (each.mean, each.sd) for goal, each in beliefs.items()})

        def plan(place: int) -> None:
            for goal, belief in beliefs.items():
                means[goal] += scenarios.normals() * belief.expect(place)
            drawn = {goal: values[:, [place]] for goal, values in means.items()}
            scenarios.add([drawn[goal] for goal in self._rewards], self._within_limits(drawn))

        for place in range(len(planned)):
            plan(place)
        places = list(range(len(planned)))
        while (left := len(planned) + size - len(places)) > 0:
            progress(1 - left / size)
            sds = {goal: belief.sd for goal, belief in beliefs.items()}
            moments = [(means[goal], sds.get(goal, 0.0)) for goal in self._rewards]
            scores = chance + scenarios.log_gains(moments)
            scores[places] = -np.inf
            best = np.argsort(-scores.round(9), kind="stable")[: min(per_update, left)]
            places += best.tolist()
            plan(best[0])
        return rows[places[len(planned) :]]

    def _rough_scores(self, rows: Ints) -> Floats:
        count = 2 * _FEWEST_SCENARIOS
        scenarios = _Scenarios(self._front, self._references, self._heights, count, self._rng)
        scores = []
        for part in np.array_split(rows, math.ceil(len(rows) * count / _MOST_HELD)):
            rough = {g: (model.rough_means(part), _TYPICAL_SD) for g, model in self._models.items()}
            rough |= {goal: (values[part], 0.0) for goal, values in self._known.items()}
            gains = scenarios.log_gains([rough[goal] for goal in self._rewards])
            scores.append(gains + self._log_chance(rough))
        return np.concatenate(scores)

    def _within_limits(self, values: Mapping[Goal, Floats]) -> Mask:
        kept = [(low <= values[g]) & (values[g] <= high) for g, (low, high) in self._limits.items()]
        return np.asarray(np.all(kept, axis=0))

    def _log_chance(self, moments: Mapping[Goal, tuple[Floats, Floats | float]]) -> Floats | float:
        """The log of each row's chance of keeping the limits, taken as independent."""
        total: Floats | float = 0.0
        for goal, (low, high) in self._limits.items():
            mean, sd = moments[goal]
            above, below = (_PROBIT * (mean - at) / np.maximum(sd, 1e-9) for at in (low, high))
            # The logistic's mass between two points, as a product that loses nothing to rounding.
            total -= np.logaddexp(0, -above) + np.logaddexp(0, below)
            total += np.log(np.maximum(-np.expm1(below - above), 1e-9))
        return total


class _Scenarios:
    """Directions, and how far along each the results and the planned runs reach."""

    def __init__(
        self, front: Floats, references: Floats, heights: Floats, count: int, rng: Generator
    ) -> None:
        turns = np.arange(count)[:, None] % references.shape[1]
        self._reference, self._rng = references[:, turns], rng
        self._quantiles = np.array([NormalDist().inv_cdf((i + 0.5) / count) for i in range(count)])
        directions = np.abs([self.normals() for _ in references]) + 1e-9
        self._slopes = np.linalg.norm(directions, axis=0) / directions / heights[:, turns]
        self._doubts = [self.normals() for _ in references]
        self._reached = self._reach(list(front)).max(axis=1, keepdims=True, initial=0)

    def normals(self) -> Floats:
        """A standard normal for each scenario, spread evenly over the distribution."""
        return self._rng.permutation(self._quantiles)[:, None]

    def _reach(self, values: list[Floats]) -> Floats:
        axes = zip(values, self._reference, self._slopes, strict=True)
        reach: Floats = reduce(np.minimum, ((each - at) * slope for each, at, slope in axes))
        return reach

    def add(self, values: list[Floats], counts: Mask) -> None:
        """Add a run with these values in each scenario, in those in which it `counts`."""
        self._reached = np.maximum(self._reached, np.where(counts, self._reach(values), 0))

    def log_gains(self, moments: list[tuple[Floats, Floats | float]]) -> Floats:
        """The log of the volume that each row adds on average, given each reward's mean and sd.

        Rows that add none in any scenario come last, in order of how narrowly they miss.
        """
        pairs = zip(moments, self._doubts, strict=True)
        reach = self._reach([mean + sd * doubt for (mean, sd), doubt in pairs])
        miss = np.minimum((reach - self._reached).max(axis=0), 0)
        volumes = math.prod([np.maximum(reach, self._reached, out=reach)] * len(moments))
        gains = np.mean(volumes - math.prod([self._reached] * len(moments)), axis=0)
        return np.asarray(np.log(gains + 1e-12) + miss)


def _scaled(values: Floats) -> Floats:
    return values / (np.nanmax(np.abs(values)) or 1.0)
