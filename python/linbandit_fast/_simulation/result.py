"""What the results of `simulate` and `identify` have in common, and their 95% intervals."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cache
from statistics import NormalDist
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from linbandit_fast._simulation.study import Record, Study
from linbandit_fast._support.checks import Ints
from linbandit_fast._support.extras import needs
from linbandit_fast._support.text import aligned, counted, figure

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_LEVEL = 0.95
_SIZES = {"cases": "case", "arms": "arm", "targets": "target", "dim": "feature"}


class Result(ABC):
    """Holds plain data only, so that it pickles whatever the policies were."""

    def __init__(self, study: Study, records: dict[str, Record]) -> None:
        self.seconds = {
            label: np.array([outcome.seconds for outcome in record.outcomes])
            for label, record in records.items()
        }
        self.pulls: dict[str, Ints | None] = {label: each.pulls for label, each in records.items()}
        self._numbers, self._runs = study.runs, len(study.runs)
        self._problem = _merged([each.problem for each in next(iter(records.values())).outcomes])
        self._settings = {
            **study.goal,
            "runs": self._runs,
            "run_numbers": list(study.runs),
            "seed": study.seed,
        }
        self._given = {
            label: plain(study.options[label]) | _merged([run.settings for run in record.outcomes])
            for label, record in records.items()
        }

    def to_dict(self) -> dict[str, Any]:
        """The settings and results as plain values that `json.dumps` takes.

        Under `policies`, each label has its results and `given`, the arguments of its factory.
        A missing interval or an infinite number is `None`.
        """
        policies = {
            label: {
                "given": given,
                **self._entry(label),
                "above_best": (above := self._above_best(label)).mean(),
                "above_best_margin": margin(above),
                "seconds": self.seconds[label],
            }
            for label, given in self._given.items()
        }
        whole = {"problem": self._problem, **self._settings, **self._shared(), "policies": policies}
        return dict(plain(whole))

    def to_frame(self) -> pd.DataFrame:
        """A row for each policy and run: `policy`, `run`, that run's figures, and `seconds`.

        Needs the extra `tables`.
        """
        with needs("tables"):
            import pandas as pd

        frames = [
            pd.DataFrame(
                {"policy": label, "run": self._numbers, **self._figures(label), "seconds": seconds}
            )
            for label, seconds in self.seconds.items()
        ]
        return pd.concat(frames, ignore_index=True)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the means with 95% intervals on `ax`, or on a new figure, and return the axes.

        Needs the extra `plot`.
        """
        if ax is None:
            with needs("plot"):
                from matplotlib import pyplot

            _, ax = pyplot.subplots(layout="constrained")
        self._draw(ax)
        ax.set_title(self._heading(), fontsize="medium", parse_math=False)
        ax.spines[["top", "right"]].set_visible(False)
        return ax

    def __repr__(self) -> str:
        rows = {label: self._cost_cells(label) | self._cells(label) for label in self._given}
        columns = ["policy", *next(iter(rows.values())), "seconds/run"]
        lines = [
            [label, *cells.values(), figure(self.seconds[label].mean())]
            for label, cells in rows.items()
        ]
        return "\n\n".join([self._heading(), aligned([columns, *lines]), *self._footnotes()])

    def _heading(self) -> str:
        about = self._problem
        sizes = [about["space"]] if isinstance(about.get("space"), str) else []
        for name, noun in _SIZES.items():
            if name in about:
                sizes.append(f"{_spread(about[name], ',')} {noun}{'s' * (about[name] != 1)}")
        sizes += ["drifting"] * ("drifting" in about)
        sizes.append(f"noise sd {_spread(about['noise_sd'], '.3g')}")
        own = "each run's own problem: " if "seed" in about else ""
        return f"{own}{', '.join(sizes)}; {counted(self._runs, 'run')}"

    def _cost(self, label: str) -> tuple[str, NDArray[Any]]:
        return next(iter(self._figures(label).items()))

    def _above_best(self, label: str) -> NDArray[Any]:
        """Each run's cost, less that of the policy whose mean is least in the same run."""
        best = min((self._cost(each)[1] for each in self._given), key=np.mean)
        above: NDArray[Any] = self._cost(label)[1] - best
        return above

    def _cost_cells(self, label: str) -> dict[str, str]:
        title, cost = self._cost(label)
        cells = {title: figure(cost.mean())}
        if (half := margin(cost)) is not None:
            cells["95% interval"] = f"+/- {figure(half, like=cost.mean())}"
        if len(self._given) > 1:
            above = self._above_best(label)
            mean, half = above.mean(), margin(above)
            like = max(mean, half or 0)
            interval = "" if half is None else f" +/- {figure(half, like)}"
            cells["above best, paired"] = figure(mean, like) + interval if above.any() else "0"
        return cells

    def _cells(self, label: str) -> dict[str, str]:
        """The rest of one policy's line of the table, by column."""
        return {}

    def _footnotes(self) -> list[str]:
        return []

    @abstractmethod
    def _shared(self) -> dict[str, Any]:
        """What `to_dict` holds besides settings and policies."""

    @abstractmethod
    def _entry(self, label: str) -> dict[str, Any]:
        """One policy's part of `to_dict`."""

    @abstractmethod
    def _figures(self, label: str) -> dict[str, NDArray[Any]]:
        """One policy's figures for each run. The first is the cost that policies are ranked by."""

    @abstractmethod
    def _draw(self, ax: Axes) -> None: ...


def _merged(runs: list[dict[str, Any]]) -> dict[str, Any]:
    """One value for what all runs share, and a list for what differs. A `seed` is always a list."""
    merged = {}
    for name in runs[0]:
        values = [run.get(name) for run in runs]
        same = name != "seed" and values.count(values[0]) == len(values)
        merged[name] = values[0] if same else values
    return merged


def _spread(value: Any, form: str) -> str:
    """A number that all runs share, or the range of those that they have."""
    values = [each for each in value if each is not None] if isinstance(value, list) else [value]
    return " to ".join(dict.fromkeys(format(end(values), form) for end in (min, max)))


def plain(value: Any) -> Any:
    """A copy of `value` in the types of JSON. What has no such form is described in text."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, int | str) else repr(value)


def margin(values: NDArray[Any]) -> Any:
    """Half the width of Student's interval for the mean along axis 0; None for a single run."""
    runs = len(values)
    if runs == 1:
        return None
    # In units of the largest value, so that squares neither overflow nor vanish.
    unit = np.abs(values).max() or 1.0
    return _student_quantile(runs - 1) * unit * (values / unit).std(axis=0, ddof=1) / runs**0.5


@cache
def _student_quantile(freedom: int) -> float:
    # With t = sqrt(freedom) tan(a), the angle a has density proportional to cos(a)^(freedom - 1).
    edges = np.linspace(0, min(math.pi / 2, 10 / freedom**0.5), 10_001)
    mass = np.cumsum(np.cos((edges[:-1] + edges[1:]) / 2) ** (freedom - 1))
    return math.sqrt(freedom) * math.tan(np.interp(_LEVEL * mass[-1], mass, edges[1:]))


def share_interval(hits: int, runs: int) -> tuple[float, float] | None:
    """Wilson's interval for a proportion, which has width even at 0; None for a single run."""
    if runs == 1:
        return None
    z = NormalDist().inv_cdf((1 + _LEVEL) / 2)
    centre = (hits + z**2 / 2) / (runs + z**2)
    half = z * math.sqrt(hits * (runs - hits) / runs + z**2 / 4) / (runs + z**2)
    return max(centre - half, 0.0), min(centre + half, 1.0)
