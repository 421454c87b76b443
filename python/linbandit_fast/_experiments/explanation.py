"""What the results so far say about one goal: which factors matter, and every row's forecast."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from linbandit_fast._experiments import effects
from linbandit_fast._experiments.experiment import Experiment
from linbandit_fast._experiments.goals import Goal
from linbandit_fast._experiments.models import EveryInteraction, GoalModel
from linbandit_fast._models.interactions.factors import FactorSpace
from linbandit_fast._models.interactions.model import InteractionModel, Progress, quiet, stage
from linbandit_fast._models.interactions.results import Results
from linbandit_fast._support.checks import Floats

# The rows of a formula's predictions from which its factors' effects are read.
_MOST_COPIED = 600


@dataclass(frozen=True)
class Explanation:
    """What was found about `goal`, in its own units.

    `factors` has each one's `importance` and `best` setting, most important first. `settings` has,
    for each factor, a frame of each setting's `average` prediction, the `doubt` in that, and the
    `runs` behind it. `checks` has each measured condition's `result`, its `runs`, and its
    prediction when it is `left out`; those predictions account for the share `explained` of the
    variance of single results.
    """

    goal: Goal
    factors: pd.DataFrame
    settings: dict[str, pd.DataFrame]
    predicted: Floats
    uncertainty: Floats
    checks: pd.DataFrame
    explained: float


def explain_goal(experiment: Experiment, goal: Goal, seed: int, progress: Progress) -> Explanation:
    """Explain a measured goal, two of whose results must differ."""
    rng = np.random.default_rng(seed)
    model = experiment.model(goal, rng)
    pooled, unit = model.data.pooled, goal.direction * model.data.unit
    left_out = model.left_out(stage(progress, 0, 0.3))
    predicted, uncertainty = model.forecast(np.arange(len(experiment)), stage(progress, 0.3, 0.7))
    if isinstance(model, EveryInteraction):
        surface = model.fit(pooled, quiet)
    else:
        surface = _copy_of(predicted, experiment.space, rng)
    settings = _settings(experiment, goal, model, surface, rng, stage(progress, 0.7, 0.85))
    factors = pd.DataFrame(index=pd.Index(list(settings), name="factor"))
    points = experiment.space.points[:, experiment.current]
    factors["importance"] = effects.importances(
        surface, points, experiment.owners, rng, stage(progress, 0.85, 1)
    )
    best = [(goal.direction * each["average"]).idxmax() for each in settings.values()]
    factors["best"] = np.array(best, dtype=object)
    checks = {"result": unit * pooled.means, "left out": unit * left_out, "runs": pooled.counts}
    return Explanation(
        goal,
        factors.sort_values("importance", ascending=False, kind="stable"),
        settings,
        unit * predicted,
        abs(unit) * uncertainty,
        pd.DataFrame(checks),
        _explained(pooled, left_out),
    )


def _settings(
    experiment: Experiment,
    goal: Goal,
    model: GoalModel,
    surface: InteractionModel,
    rng: np.random.Generator,
    progress: Progress,
) -> dict[str, pd.DataFrame]:
    """For each factor, a frame of its settings' `average`, `doubt` and `runs`."""
    current, unit, found = np.flatnonzero(experiment.current), model.data.unit, {}
    chosen = [effects.settings(factor[current]) for factor in experiment.factors.values()]
    points, examples = experiment.space.points[:, current], [rows for rows, _ in chosen]
    curves = effects.averages(surface, points, experiment.owners, examples, rng, progress)
    for name, (rows, places), (mean, doubt) in zip(experiment.factors, chosen, curves, strict=True):
        if not isinstance(model, EveryInteraction):  # the copy has none of the formula's doubt
            doubt = model.doubts(current, places)
        # An earlier campaign's runs count towards the settings that this one also has.
        factor = experiment.factors[name]
        values, earlier = factor[current[rows]], factor[model.data.done & ~experiment.current]
        shared = np.searchsorted(values, earlier[np.isin(earlier, values)])
        runs = np.bincount(np.append(places[model.data.done[current]], shared), minlength=len(rows))
        columns = {"average": goal.direction * unit * mean, "doubt": unit * doubt, "runs": runs}
        found[name] = pd.DataFrame(columns, [experiment.setting(name, r) for r in current[rows]])
    return found


def _explained(results: Results, left_out: Floats) -> float:
    """The share of the variance of single results, whose scatter no factor can explain."""
    errors = results.counts @ (results.means - left_out) ** 2 + results.scatter.sum()
    return max(0.0, float(1 - errors / results.total / results.centre_and_scale()[1] ** 2))


def _copy_of(predicted: Floats, space: FactorSpace, rng: np.random.Generator) -> InteractionModel:
    """Return a model that follows a formula's predictions, and has them between rows too."""
    extremes = [predicted.argmin(), predicted.argmax()]
    rows = np.union1d(rng.permutation(len(predicted))[:_MOST_COPIED], extremes)
    return InteractionModel(space, Results.pooled(rows, predicted[rows]), rng)


def shortened(text: str, most: int) -> str:
    """A level's name, cut in the middle, since long ones such as SMILES differ at either end."""
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"
