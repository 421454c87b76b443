"""The result of `identify`."""

from __future__ import annotations

import math
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from linbandit_fast._blocks.design import lower_bound
from linbandit_fast._checks import Ints
from linbandit_fast._noises import Gaussian
from linbandit_fast._simulation.intervals import margin, share_interval
from linbandit_fast._simulation.result import Result
from linbandit_fast._simulation.text import figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from linbandit_fast._simulation.study import Outcome, Study


class Search(NamedTuple):
    samples: int
    recommended: int
    stopped: bool


class IdentificationResult(Result):
    """For each label and run: `samples`, `recommended`, `correct` and `stopped`."""

    def __init__(self, study: Study, outcomes: dict[str, list[Outcome]], **goal: Any) -> None:
        super().__init__(study, outcomes, **goal)

        def gather(field: str, dtype: type) -> dict[str, NDArray[Any]]:
            return {
                label: np.array([getattr(outcome.measured, field) for outcome in runs], dtype)
                for label, runs in outcomes.items()
            }

        problem = study.problem
        self.samples: dict[str, Ints] = gather("samples", np.int64)
        self.recommended: dict[str, Ints] = gather("recommended", np.int64)
        self.stopped: dict[str, NDArray[np.bool_]] = gather("stopped", np.bool_)
        self.correct: dict[str, NDArray[np.bool_]] = {
            label: problem._gaps[rows] <= goal["epsilon"] + problem._rounding
            for label, rows in self.recommended.items()
        }
        conditions = {
            "linear means": problem.theta is not None,
            "Gaussian noise": type(problem.noise) is Gaussian,
            "epsilon = 0": goal["epsilon"] == 0,
            "delta < 0.5": goal["delta"] < 0.5,
        }
        self._bound_lacks = [condition for condition, met in conditions.items() if not met]
        self._model: Any = None if self._bound_lacks else (problem.arms, problem.theta)

    @cached_property
    def _bound(self) -> float | None:
        """Computed when first shown, since it takes an optimal design."""
        if self._model is None:
            return None
        delta, noise_sd = self._settings["delta"], self._problem["noise_sd"]
        return lower_bound(*self._model, delta=delta, noise_sd=noise_sd)

    def _useful_bound(self) -> float | None:
        return self._bound if self._bound and math.isfinite(self._bound) else None

    def _heading(self) -> str:
        goal = self._settings
        budget = "" if goal["budget"] is None else f", budget {goal['budget']:,}"
        return f"{super()._heading()}, delta {goal['delta']:g}, epsilon {goal['epsilon']:g}{budget}"

    def _errors(self, label: str) -> int:
        return int(np.count_nonzero(~self.correct[label]))

    def _cells(self, label: str) -> dict[str, str]:
        cells = self._mean_cells("samples", self.samples[label])
        if bound := self._useful_bound():
            cells["x bound"] = figure(self.samples[label].mean() / bound)
        cells["errors"] = f"{self._errors(label)}/{self._runs}"
        if interval := share_interval(self._errors(label), self._runs):
            cells["error rate"] = "{:.1%} to {:.1%}".format(*interval)
        cells["unfinished"] = str(np.count_nonzero(~self.stopped[label]))
        return cells

    def _bound_note(self) -> str:
        if self._bound is None:
            return f"No lower bound is shown: it needs {' and '.join(self._bound_lacks)}."
        if math.isinf(self._bound):
            return "Lower bound: infinite, as distinct arms tie for best. Set epsilon above 0."
        return (
            f"Lower bound: {figure(self._bound)} samples on average, for a method that errs at "
            "most delta on every problem."
        )

    def _footnotes(self) -> list[str]:
        notes = [self._bound_note()]
        if not all(stopped.all() for stopped in self.stopped.values()):
            notes.append(
                f"Unfinished runs were cut off at {self._settings['max_samples']:,} samples, so "
                "their means are too low. A larger epsilon stops sooner."
            )
        return ["\n".join(notes)]

    def _shared(self) -> dict[str, Any]:
        return {"lower_bound": self._bound, "lower_bound_note": self._bound_note()}

    def _entry(self, label: str) -> dict[str, Any]:
        return {
            "mean_samples": self.samples[label].mean(),
            "margin": margin(self.samples[label]),
            "error_rate": self._errors(label) / self._runs,
            "error_rate_interval": share_interval(self._errors(label), self._runs),
            "samples": self.samples[label],
            "recommended": self.recommended[label],
            "correct": self.correct[label],
            "stopped": self.stopped[label],
        }

    def _draw(self, ax: Axes) -> None:
        names = []
        for place, (label, samples) in enumerate(self.samples.items()):
            ax.barh(place, samples.mean(), xerr=margin(samples), height=0.6, capsize=3)
            unfinished = np.count_nonzero(~self.stopped[label])
            cut_off = f", {unfinished} unfinished" if unfinished else ""
            names.append(f"{label}\n{self._errors(label)}/{self._runs} wrong{cut_off}")
        ax.set_yticks(range(len(names)), names, parse_math=False)
        ax.set_ylim(len(names) - 0.5, -0.9)
        ax.set_xlim(left=0)
        ax.set_xlabel("samples" if self._runs == 1 else "samples (mean, 95% interval)")
        if bound := self._useful_bound():
            ax.axvline(bound, color="black", linestyle="--", label=f"lower bound: {figure(bound)}")
            ax.legend(frameon=False, loc="upper right")
