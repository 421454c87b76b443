"""The report of `explain`, as frames and as text."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from linbandit_fast._experiments.experiment import Experiment
from linbandit_fast._experiments.explanation import Explanation, shortened
from linbandit_fast._experiments.outcomes import RunOrder, best_trade_offs
from linbandit_fast._support.extras import needs
from linbandit_fast._support.text import aligned, counted, listed
from linbandit_fast._tables.rewards import Mask

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_FACTORS, _MOST_IN_DETAIL, _MOST_SETTINGS, _MOST_TRADE_OFFS = 20, 8, 12, 20
# Left-out predictions that explain less of the variance than this get a caution.
_POOR_FIT = 0.2


class Report:
    """What `explain` found. Print it for a summary.

    `factors` is a frame indexed by factor, most important first. `importance` is the factor's share
    of the predictions' variance, and `best` is its level or value that is best on average.
    `predictions` holds the mean and standard deviation of one run's result on every row. With
    several rewards, its columns are `predicted NAME` and `uncertainty NAME` for each measured goal.
    `factors` is then about the first, and also has `importance NAME` and `best NAME` for each.
    """

    def __init__(
        self, experiment: Experiment, found: list[Explanation], order: RunOrder, index: Any
    ) -> None:
        self._experiment, self._found, self._order = experiment, found, order
        self.factors, self.predictions = found[0].factors.copy(), pd.DataFrame(index=index)
        for each in found:
            for title in ("importance", "best"):
                self.factors[experiment.column(title, each.goal)] = each.factors[title]
            self.predictions[experiment.column("predicted", each.goal)] = each.predicted
            self.predictions[experiment.column("uncertainty", each.goal)] = each.uncertainty

    def __repr__(self) -> str:
        experiment, explained = self._experiment, [each.goal for each in self._found]
        parts = [part for each in self._found for part in self._about(each)]
        unexplained = [goal.name for goal in experiment.measured if goal not in explained]
        parts += [[f"{name}: no two results differ yet."] for name in unexplained]
        if len(experiment.rewards) > 1 or experiment.rewards[0].known:
            parts += [self._trade_offs(title, rows) for title, rows in experiment.scopes.items()]
        return "\n\n".join("\n".join(lines) for lines in parts if lines)

    def plot(self) -> Figure:
        """Draw each factor's effect, the fit, the progress and any trade-offs. Return the figure.

        Only the most important factors are drawn. It needs matplotlib.
        """
        with needs("plot"):
            from linbandit_fast._experiments.report_figure import draw

        return draw(self._experiment, self._found, self._order)

    def _about(self, found: Explanation) -> Iterator[list[str]]:
        goal, runs = found.goal, found.checks["runs"]
        results = f"{runs.sum():,} results on {counted(len(runs), 'condition')}"
        yield [f"{goal.name}: {results}; {', '.join(filter(None, [goal.aim, goal.limits()]))}"]
        yield _importances(found.factors)
        for name in found.factors.index[:_MOST_IN_DETAIL]:
            yield _settings(name, found.settings[name], goal.direction)
        scopes = self._experiment.scopes.items() if goal.sign else []
        yield [
            *(title + line for title, rows in scopes for line in self._best(found, rows)),
            *_fit(found),
        ]

    def _best(self, found: Explanation, among: Mask) -> Iterator[str]:
        """The best rows by the model, since noise flatters the best single result."""
        experiment, goal = self._experiment, found.goal
        likely = [
            each.goal.admits(np.where(np.isnan(each.goal.values), each.predicted, each.goal.values))
            for each in self._found
        ]
        scores = goal.sign * found.predicted
        if len(rows := np.flatnonzero(np.all([among, experiment.allowed, *likely], axis=0))):
            row = rows[scores[rows].argmax()]
            forecast = f"{found.predicted[row]:.4g} ± {found.uncertainty[row]:.2g}"
            yield f"The best prediction is {forecast}, for row {row}."
        else:
            yield "No row is predicted to keep the limits."
        if len(rows := np.flatnonzero(among & experiment.successes)):
            row = rows[scores[rows].argmax()]
            yield (
                f"Of the rows that were run, the model ranks row {row} best, at "
                f"{found.predicted[row]:.4g}; it measured {goal.values[row]:g}."
            )

    def _trade_offs(self, title: str, among: Mask) -> list[str]:
        if not len(best := best_trade_offs(self._experiment, among)):
            return [f"{title}No run has every result, within the limits, yet."]
        # A long list is thinned evenly, so that both ends are in it.
        shown = np.unique(np.linspace(0, len(best) - 1, _MOST_TRADE_OFFS).round().astype(int))
        factors = [name for name in self.factors.index[:_MOST_IN_DETAIL] if name not in best]
        rows = [["row", *best.columns, *factors]]
        for row, *values in best.iloc[shown].itertuples():
            settings = (_text(self._experiment.setting(name, row)) for name in factors)
            rows.append([str(row), *map(_text, values), *settings])
        some = f" ({len(shown)} of {len(best):,})" * (len(shown) < len(best))
        return [
            f"{title}The best trade-offs so far, which no other run beats in every reward{some}:",
            aligned(rows, left=0, also_left=range(1 + best.shape[1], len(rows[0]))),
        ]


def _importances(factors: pd.DataFrame) -> list[str]:
    rows = [
        [str(name), f"{share:.0%}", best if isinstance(best, str) else _text(best)]
        for name, share, best in factors.head(_MOST_FACTORS).itertuples()
    ]
    lines = [aligned([["factor", "importance", "best on average"], *rows], also_left=[2])]
    if len(rest := factors["importance"].iloc[_MOST_FACTORS:]):
        lines.append(f"and {len(rest):,} more, with {rest.sum():.0%} in all")
    return lines


def _settings(name: str, settings: pd.DataFrame, direction: int) -> list[str]:
    """Levels from best to worst, and then those never run; or a number's few values."""
    if settings.index.dtype.kind != "f":
        order = np.lexsort([-direction * settings["average"], settings["runs"] == 0])
        settings = settings.iloc[order]
    elif len(settings) > _MOST_SETTINGS:
        return []
    rows = [
        [_text(label), f"{average:.4g}", f"± {doubt:.2g}", f"{runs:,}" if runs else "never run"]
        for label, average, doubt, runs in settings.head(_MOST_SETTINGS).itertuples()
    ]
    lines = [aligned([[name, "average", "doubt", "runs"], *rows], also_left=[2])]
    if len(rest := settings.iloc[_MOST_SETTINGS:]):
        untried = [*rest.index[rest["runs"] == 0]]
        never = f"; never run: {listed(untried, 5)}" * bool(untried)
        lines.append(f"and {len(rest):,} more{never}")
    return lines


def _fit(found: Explanation) -> Iterator[str]:
    share = f"{found.explained:.0%}"
    yield f"Predictions of results that were left out explain {share} of their variance."
    if found.explained < _POOR_FIT:
        yield "That is little: do not rely on this report without more results."


def _text(setting: object) -> str:
    return f"{setting:g}" if isinstance(setting, float) else shortened(str(setting), 40)
