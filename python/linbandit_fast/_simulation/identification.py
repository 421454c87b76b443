"""`identify`: what it costs identifiers to name the best arm, and how often they are wrong."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cached_property, partial
from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from linbandit_fast._arms.spaces import Space
from linbandit_fast._design import lower_bound
from linbandit_fast._registry.factories import Offer, Specs
from linbandit_fast._simulation.checkpoint import Folder
from linbandit_fast._simulation.contextual import ContextualProblem
from linbandit_fast._simulation.loops import Run
from linbandit_fast._simulation.noises import Gaussian
from linbandit_fast._simulation.problem import Problem
from linbandit_fast._simulation.result import Result, margin, share_interval
from linbandit_fast._simulation.study import Advance, Outcome, Record, Study
from linbandit_fast._simulation.workers import repeat_warnings, run_all
from linbandit_fast._support import checks
from linbandit_fast._support.checks import Ints
from linbandit_fast._support.options import option
from linbandit_fast._support.text import figure
from linbandit_fast._support.warnings import MisfitWarning, warn

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ENDLESS = 10**8
# Options by which a spec makes assumptions of its own, which the problem may not meet.
_CLAIMS = frozenset(["best_possible", "prior_sd", "theta_bound", "policy"])
_NO_BEST_ARM = "problem is a ContextualProblem, which has no one best arm to identify: use simulate"


def identify(
    problem: Problem | Callable[..., Problem],
    policies: Specs,
    *,
    delta: float = 0.05,
    epsilon: float = 0.0,
    budget: int | None = None,
    runs: int | range = 1,
    max_samples: int = _ENDLESS,
    seed: checks.Seed = 0,
    jobs: int | None = None,
    progress: bool = True,
    checkpoint: Folder | None = None,
) -> IdentificationResult:
    """Play each identifier on `problem` until it is done, `runs` times, and judge its answers.

    `problem` is a `Problem`, or a function from a seed to one. `policies`, `runs`, `seed`, `jobs`,
    `progress` and `checkpoint` are as in `simulate`. Factories are also offered `delta`, the
    allowed chance of error; `epsilon`, the largest gap that counts as correct; `budget`, the pulls
    of a fixed-budget method; and the problem's `targets`. A run is unfinished if it is cut off at
    `max_samples` pulls, or if its search is `rejected`.

    The result has `samples[label]`, `recommended[label]`, `correct[label]`, `stopped[label]` and
    `seconds[label]`, each of shape `(runs,)`, and `pulls[label]`. On a space, `recommended` has a
    row for each run. It prints as a table, beside the lower bound where one applies, and has
    `to_frame()`, `to_dict()` and `plot(ax=None)`.

    >>> import linbandit_fast as lb
    >>> result = lb.identify(lb.problems.soare(angle=0.2), "gap-elimination", runs=3)
    >>> result.recommended["gap-elimination"]
    array([0, 0, 0])
    """
    if isinstance(problem, ContextualProblem):
        raise TypeError(_NO_BEST_ARM)
    goal: dict[str, Any] = {
        "delta": checks.probability(delta, "delta"),
        "epsilon": checks.non_negative(epsilon, "epsilon"),
        "budget": None if budget is None else checks.count(budget, "budget"),
    }
    max_samples = checks.count(max_samples, "max_samples")
    offer = Offer(goal, {"horizon": goal["budget"] or max_samples})
    measure = partial(_search, max_samples, goal["epsilon"])
    goal = goal | {"max_samples": max_samples}
    study = Study(problem, policies, offer, measure, goal=goal, runs=runs, seed=seed)
    endless = not goal["epsilon"] and budget is None and max_samples >= _ENDLESS
    if endless and isinstance(problem, Problem) and problem._choices().has_tied_best():
        warn(
            f"different arms tie for best, so runs may last for {max_samples:,} samples each; "
            f"set {option('epsilon')} to the gap that you would accept"
        )
    records = run_all(study, jobs=jobs, progress=progress, work=1, checkpoint=checkpoint)
    for label, record in records.items():
        for outcome in record.outcomes:
            _drop_false_alarms(outcome, study.options[label])
    repeat_warnings(records)
    return IdentificationResult(study, records)


def _search(max_samples: int, epsilon: float, run: Run, advance: Advance) -> Search:
    policy, problem = run.policy, run.problem
    if not isinstance(problem, Problem):
        raise TypeError(_NO_BEST_ARM)
    says_done = isinstance(getattr(policy, "done", None), bool | np.bool_)
    if not (says_done and hasattr(policy, "recommend")):
        raise TypeError(
            "an identifier needs a `done` property that is True or False, and recommend(). To use "
            "a regret policy, wrap it: online-to-batch:policy=NAME,budget=1000"
        )
    samples = sum(map(len, run.stretches(max_samples, until_done=True)))
    advance(1)
    answer, gap = problem._choices().judged(policy.recommend())
    rejected = getattr(policy, "rejected", None)
    # A plugin may use that name for something else, such as the arms that it has dropped.
    stopped = bool(policy.done) and not (isinstance(rejected, str | bool) and rejected)
    return Search(samples, answer, bool(gap <= epsilon), stopped)


def _drop_false_alarms(outcome: Outcome, options: dict[str, Any]) -> None:
    """A misfit is a false alarm if all that the policy assumes is known to be true."""
    told = (outcome.settings | options).get("noise_sd")
    enough_noise = isinstance(told, Real) and float(told) >= outcome.problem["noise_sd"]
    if outcome.problem["linear"] and enough_noise and _CLAIMS.isdisjoint(options):
        for category in [each for each in outcome.warned if issubclass(each, MisfitWarning)]:
            del outcome.warned[category]


class Search(NamedTuple):
    samples: int
    recommended: int | list[float]
    correct: bool
    stopped: bool


class IdentificationResult(Result):
    """For each label and run: `samples`, `recommended`, `correct` and `stopped`."""

    def __init__(self, study: Study, records: dict[str, Record]) -> None:
        super().__init__(study, records)
        searches = {
            label: [Search(*each.measured) for each in record.outcomes]
            for label, record in records.items()
        }

        def gather(field: str) -> dict[str, NDArray[Any]]:
            return {
                label: np.array([getattr(search, field) for search in runs])
                for label, runs in searches.items()
            }

        self.samples: dict[str, Ints] = gather("samples")
        self.recommended = gather("recommended")
        self.correct: dict[str, NDArray[np.bool_]] = gather("correct")
        self.stopped: dict[str, NDArray[np.bool_]] = gather("stopped")
        problem, goal = study.problem, study.goal
        conditions, model = {"one problem for all runs": isinstance(problem, Problem)}, {}
        if isinstance(problem, Problem):
            model = {"arms": problem.arms, "theta": problem.theta, "targets": problem.targets}
            conditions["a list of arms"] = not isinstance(problem.arms, Space)
            conditions["linear means"] = problem.theta is not None
            conditions["Gaussian noise"] = type(problem.noise) is Gaussian
        conditions |= {"epsilon = 0": goal["epsilon"] == 0, "delta < 0.5": goal["delta"] < 0.5}
        self._bound_lacks = [condition for condition, met in conditions.items() if not met]
        self._model: Any = None if self._bound_lacks else model

    @cached_property
    def _bound(self) -> float | None:
        """Computed when first shown, since it takes an optimal design."""
        if self._model is None:
            return None
        delta, noise_sd = self._settings["delta"], self._problem["noise_sd"]
        return lower_bound(**self._model, delta=delta, noise_sd=noise_sd)

    def _useful_bound(self) -> float | None:
        return self._bound if self._bound and math.isfinite(self._bound) else None

    def _heading(self) -> str:
        goal = self._settings
        budget = "" if goal["budget"] is None else f", budget {goal['budget']:,}"
        return f"{super()._heading()}, delta {goal['delta']:g}, epsilon {goal['epsilon']:g}{budget}"

    def _errors(self, label: str) -> int:
        return int(np.count_nonzero(~self.correct[label]))

    def _figures(self, label: str) -> dict[str, NDArray[Any]]:
        figures = {name: getattr(self, name)[label] for name in Search._fields}
        # A column of a frame has one axis, so each point is one of its objects.
        if (points := figures["recommended"]).ndim > 1:
            figures["recommended"] = np.fromiter(points, object, len(points))
        return figures

    def _cells(self, label: str) -> dict[str, str]:
        cells = {}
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
        most = self._settings["max_samples"]
        unfinished = np.concatenate(
            [self.samples[each][~self.stopped[each]] for each in self.samples]
        )
        if (unfinished == most).any():
            notes.append(
                f"Unfinished runs were cut off at {most:,} samples, so "
                "their means are too low. A larger epsilon stops sooner."
            )
        if rejected := np.count_nonzero(unfinished < most):
            notes.append(
                f"Unfinished runs include {rejected:,} that rejected their model or settings."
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
