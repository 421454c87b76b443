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

from linbandit_fast._extras import needs
from linbandit_fast._simulation.study import Outcome, Study
from linbandit_fast._simulation.text import aligned, counted, figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LEVEL = 0.95


class Result(ABC):
    """Holds plain data only, so that it pickles whatever the policies were."""

    def __init__(self, study: Study, outcomes: dict[str, list[Outcome]], **goal: Any) -> None:
        self.seconds = {
            label: np.array([outcome.seconds for outcome in runs])
            for label, runs in outcomes.items()
        }
        self._runs = study.runs
        self._problem = study.problem._summary()
        self._settings = {**goal, "runs": study.runs, "seed": study.seed}
        self._given = {label: plain(study.given(label)) for label in outcomes}

    def to_dict(self) -> dict[str, Any]:
        """The settings and results as plain values that `json.dumps` takes.

        Under `policies`, each label has its results and `given`, the arguments of its factory.
        A missing interval or an infinite number is `None`.
        """
        policies = {
            label: {"given": given, **self._entry(label), "seconds": self.seconds[label]}
            for label, given in self._given.items()
        }
        whole = {"problem": self._problem, **self._settings, **self._shared(), "policies": policies}
        return dict(plain(whole))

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
        rows = {label: self._cells(label) for label in self._given}
        columns = ["policy", *next(iter(rows.values())), "seconds/run"]
        lines = [
            [label, *cells.values(), figure(self.seconds[label].mean())]
            for label, cells in rows.items()
        ]
        return "\n\n".join([self._heading(), aligned([columns, *lines]), *self._footnotes()])

    def _heading(self) -> str:
        about = self._problem
        sizes = f"{counted(about['arms'], 'arm')}, {counted(about['dim'], 'feature')}"
        return f"{sizes}, noise sd {about['noise_sd']:.3g}; {counted(self._runs, 'run')}"

    def _mean_cells(self, title: str, values: NDArray[Any]) -> dict[str, str]:
        mean, half = values.mean(), margin(values)
        interval = {} if half is None else {"95% interval": f"+/- {figure(half, like=mean)}"}
        return {title: figure(mean), **interval}

    def _footnotes(self) -> list[str]:
        return []

    @abstractmethod
    def _shared(self) -> dict[str, Any]:
        """What `to_dict` holds besides settings and policies."""

    @abstractmethod
    def _entry(self, label: str) -> dict[str, Any]:
        """One policy's part of `to_dict`."""

    @abstractmethod
    def _cells(self, label: str) -> dict[str, str]:
        """One policy's line of the table, by column."""

    @abstractmethod
    def _draw(self, ax: Axes) -> None: ...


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
