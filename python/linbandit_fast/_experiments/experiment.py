"""An experiment as arrays: what the models and the choice of a batch know of a table."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from linbandit_fast._experiments.goals import Goal
from linbandit_fast._experiments.models import (
    EveryInteraction,
    FormulaModel,
    GoalModel,
    Measurements,
)
from linbandit_fast._models.interactions.factors import Factor, FactorSpace, conditions
from linbandit_fast._support.checks import Floats, Ints
from linbandit_fast._tables.rewards import Mask


@dataclass(frozen=True)
class Experiment:
    """Rows, with their `factors` and `goals`.

    `levels` names the codes of text factors, and `descriptors` has, for some of those, each level's
    coordinates. With `features` the model is linear in them, and the factors only tell conditions
    apart. If there are named `campaigns`, other rows teach the model, but are not ranked.
    """

    factors: dict[str, Factor]
    goals: list[Goal]
    running: Mask
    set_aside: Mask
    levels: dict[str, list[str]] = field(default_factory=dict)
    descriptors: dict[str, Floats] = field(default_factory=dict)
    features: Floats | None = None
    campaigns: dict[str, Mask] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.running)

    @property
    def rewards(self) -> list[Goal]:
        return [goal for goal in self.goals if goal.sign]

    @property
    def measured(self) -> list[Goal]:
        return [goal for goal in self.goals if not goal.known]

    def column(self, title: str, goal: Goal) -> str:
        """The heading of a column about `goal`, which is named unless it is the only reward."""
        return title if self.rewards == [goal] else f"{title} {goal.name}"

    @cached_property
    def done(self) -> Mask:
        """The rows with any result."""
        return np.asarray(~np.isnan([goal.values for goal in self.measured]).all(axis=0))

    @cached_property
    def used(self) -> Mask:
        return self.done | self.running | self.set_aside

    @cached_property
    def current(self) -> Mask:
        """The rows that are not of an earlier campaign."""
        if not self.campaigns:
            return np.ones(len(self), dtype=bool)
        return np.asarray(np.any([*self.campaigns.values()], axis=0))

    @property
    def scopes(self) -> dict[str, Mask]:
        """The sets of rows that are ranked apart, by the words that start a line about each."""
        if len(self.campaigns) < 2:
            return {"": self.current}
        return {f"Campaign {name}: ": rows for name, rows in self.campaigns.items()}

    def setting(self, name: str, row: int) -> str | float:
        value = self.factors[name][row]
        return self.levels[name][value] if name in self.levels else float(value)

    @cached_property
    def allowed(self) -> Mask:
        """The rows of this campaign that keep the known limits."""
        kept = [goal.admits(goal.values) for goal in self.goals if goal.known]
        return np.asarray(np.all([self.current, *kept], axis=0))

    @cached_property
    def successes(self) -> Mask:
        """The allowed rows that have every result, and keep every limit."""
        kept = [goal.admits(goal.values) & ~np.isnan(goal.values) for goal in self.measured]
        return np.asarray(np.all([self.allowed, *kept], axis=0))

    @cached_property
    def conditions(self) -> tuple[Ints, Ints]:
        """The first row of each distinct condition, and each row's condition."""
        return conditions(list(self.factors.values()))

    @cached_property
    def parts(self) -> dict[str, list[Factor]]:
        """Each factor as the model takes it: itself, and then the coordinates of its levels."""
        return {
            name: [factor, *(self.descriptors[name][factor].T if name in self.descriptors else [])]
            for name, factor in self.factors.items()
        }

    @property
    def owners(self) -> Ints:
        """The factor to which each row of the space's points belongs."""
        return np.repeat(np.arange(len(self.parts)), [len(each) for each in self.parts.values()])

    @cached_property
    def space(self) -> FactorSpace:
        return FactorSpace([part for parts in self.parts.values() for part in parts])

    def model(self, goal: Goal, rng: np.random.Generator) -> GoalModel:
        """The model of a measured goal, turned so that larger is better."""
        data = Measurements(*self.conditions, goal.direction * goal.values)
        if self.features is not None:
            return FormulaModel(self.features, data, rng)
        return EveryInteraction(list(self.factors.values()), self.space, data, rng)
