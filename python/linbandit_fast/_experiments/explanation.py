"""What the results so far say: which factors matter, their best settings, and every forecast."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from linbandit_fast._experiments import effects
from linbandit_fast._experiments.models import EveryInteraction, Linear, Measurements
from linbandit_fast._models.interactions.factors import Factor, Space
from linbandit_fast._models.interactions.model import InteractionModel, Progress, quiet, stage
from linbandit_fast._models.interactions.results import Results
from linbandit_fast._support.checks import Floats
from linbandit_fast._support.extras import needs
from linbandit_fast._support.text import counted

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_PRINTED = 20
# Left-out predictions that explain less of the variance than this get a caution.
_POOR_FIT = 0.2
# The rows of a formula's predictions from which its factors' effects are read.
_MOST_COPIED = 600


class Report:
    """What `explain` found. Print it for a summary.

    `factors` is a frame indexed by factor, most important first. `importance` is the factor's share
    of the predictions' variance, and `best` is its level or value that is best on average.
    `predictions` holds the mean and standard deviation of one run's result on every row.
    """

    def __init__(
        self,
        reward: str,
        minimize: bool,
        factors: pd.DataFrame,
        predictions: pd.DataFrame,
        averages: Mapping[str, pd.Series[float]],
        checks: pd.DataFrame,
    ) -> None:
        self.factors, self.predictions = factors, predictions
        self._reward, self._minimize = reward, minimize
        self._averages, self._checks = averages, checks

    def __repr__(self) -> str:
        shown, runs = self.factors.head(_MOST_PRINTED), self._checks["runs"]
        width = max(len(str(name)) for name in [*shown.index, "factor"])
        lines = [
            f"{self._reward}: {runs.sum():,} results on {counted(len(runs), 'condition')}; "
            f"{'smaller' if self._minimize else 'larger'} is better",
            "",
            f"{'factor':{width}}  importance  best on average",
        ]
        for name, importance, best in shown.itertuples():
            setting = f"{best:g}" if isinstance(best, float) else best
            lines.append(f"{name!s:{width}}  {importance:10.0%}  {setting}")
        if hidden := len(self.factors) - len(shown):
            rest = self.factors["importance"].tail(hidden).sum()
            lines.append(f"and {hidden:,} more, with {rest:.0%} in all")
        row = int(np.argmax(self.predictions["predicted"] * (-1 if self._minimize else 1)))
        predicted, uncertainty = self.predictions.iloc[row]
        best = f"The best prediction is {predicted:.4g} ± {uncertainty:.2g}, for row {row}."
        return "\n".join([*lines, "", best, self._verdict()])

    def _explained(self) -> float:
        """Return the share of the variance among conditions that left-out predictions explain."""
        results, left_out = self._checks[["result", "left out"]].to_numpy().T
        if not (unit := np.ptp(results)):
            return 0.0
        return max(
            0.0, float(1 - np.mean(((results - left_out) / unit) ** 2) / np.var(results / unit))
        )

    def _verdict(self) -> str:
        explained = self._explained()
        verdict = (
            f"Predictions of results that were left out explain {explained:.0%} of their variance."
        )
        if explained < _POOR_FIT:
            return f"{verdict}\nThat is little: do not rely on this report without more results."
        return verdict

    def plot(self) -> Figure:
        """Draw each factor's effect, and left-out predictions against results. Return the figure.

        The eight most important factors are drawn. It needs matplotlib.
        """
        with needs("plot"):
            from linbandit_fast._experiments.report_figure import draw

        return draw(self._reward, self.factors, self._averages, self._checks, self._explained())


def explain(
    factors: Mapping[str, Factor],
    rewards: Floats,
    *,
    levels: Mapping[str, Sequence[str]],
    reward: str,
    minimize: bool,
    seed: int,
    index: pd.Index[Any] | None = None,
    features: Floats | None = None,
    progress: Progress | None = None,
) -> Report:
    """Report on `rewards`, of which NaN is none. `levels` names the codes of text factors.

    With `features`, the model is linear in them.
    """
    progress, columns, rng = progress or quiet, list(factors.values()), np.random.default_rng(seed)
    data = Measurements(columns, rewards)
    if not data.vary:
        raise ValueError(f"no two results in {reward!r} differ yet, so there is nothing to explain")
    model = (
        EveryInteraction(columns, data, rng) if features is None else Linear(features, data, rng)
    )
    left_out = model.left_out(stage(progress, 0, 0.3))
    predicted, uncertainty = model.forecast(np.arange(len(rewards)), stage(progress, 0.3, 0.7))

    if isinstance(model, EveryInteraction):
        surface = model.fit(data.pooled, quiet)
    else:
        surface = _copy_of(predicted, Space(columns), rng)
    rows = [effects.settings(column) for column in columns]
    curves = effects.average_predictions(surface, rows, rng, stage(progress, 0.7, 0.85))
    averages = {}
    for (name, column), at, curve in zip(factors.items(), rows, curves, strict=True):
        labels = [levels[name][code] for code in column[at]] if name in levels else column[at]
        averages[name] = pd.Series(data.unit * curve, labels)

    best = [curve.idxmin() if minimize else curve.idxmax() for curve in averages.values()]
    table = pd.DataFrame(index=pd.Index(list(factors), name="factor"))
    table["importance"] = effects.importances(surface, rng, stage(progress, 0.85, 1))
    table["best"] = np.array(best, dtype=object)
    forecasts = {"predicted": data.unit * predicted, "uncertainty": data.unit * uncertainty}
    checks = {"result": data.unit * data.pooled.means, "left out": data.unit * left_out}
    return Report(
        reward,
        minimize,
        table.sort_values("importance", ascending=False, kind="stable"),
        pd.DataFrame(forecasts, index),
        averages,
        pd.DataFrame({**checks, "runs": data.pooled.counts}),
    )


def _copy_of(predicted: Floats, space: Space, rng: np.random.Generator) -> InteractionModel:
    """Return a model that follows a formula's predictions, and has them between rows too."""
    extremes = [predicted.argmin(), predicted.argmax()]
    rows = np.union1d(rng.permutation(len(predicted))[:_MOST_COPIED], extremes)
    return InteractionModel(space, Results.pooled(rows, predicted[rows]), rng)
