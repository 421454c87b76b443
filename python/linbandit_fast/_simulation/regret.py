"""`simulate`: the cumulative regret of policies."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from linbandit_fast import _checks
from linbandit_fast._checks import Floats, Ints
from linbandit_fast._registry.factories import Offer, Specs
from linbandit_fast._simulation.loops import pulls
from linbandit_fast._simulation.problem import Problem
from linbandit_fast._simulation.result import Result, margin
from linbandit_fast._simulation.study import Advance, Outcome, Study
from linbandit_fast._simulation.text import counted
from linbandit_fast._simulation.workers import repeat_warnings, run_all

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_STEPS = 1000


def simulate(
    problem: Problem,
    policies: Specs,
    *,
    horizon: int,
    runs: int = 1,
    seed: _checks.Seed = 0,
    jobs: int | None = None,
    progress: bool = True,
) -> RegretResult:
    """Play each policy on `problem` for `horizon` rounds, `runs` times, and record its regret.

    `policies` is one spec, a list of specs, or a dict from label to spec. A spec is a registered
    name with options, such as `"lints:exploration=0.5"`, or a factory such as `LinTS`. A factory
    is called with its own snapshot of the arms, and with those of `seed`, `noise_sd`, `prior_sd`,
    `theta_bound` and `horizon` that its signature names and its spec has not set.

    A run depends on `seed` and its own number alone. `jobs` is joblib's number of workers, and
    does not change the results. `progress` shows a bar when standard error is a terminal.

    The result has `steps`, up to 1,000 round numbers that end with `horizon`; `regret[label]`,
    the gaps of the arms pulled summed up to each step, of shape `(runs, len(steps))`; and
    `seconds[label]`, of shape `(runs,)`. It prints as a table, and has `to_dict()` and
    `plot(ax=None)`.

    >>> import linbandit_fast as lb
    >>> problem = lb.problems.sphere(50, 4)
    >>> result = lb.simulate(problem, ["lints", "uniform"], horizon=2000, runs=5)
    >>> result.regret["lints"].shape
    (5, 1000)
    >>> bool(result.regret["lints"][:, -1].mean() < result.regret["uniform"][:, -1].mean() / 5)
    True
    """
    horizon = _checks.count(horizon, "horizon")
    points = min(horizon, _MOST_STEPS)
    steps = np.array([horizon * (point + 1) // points for point in range(points)], dtype=np.int64)
    offer = Offer({"horizon": horizon}, {"budget": horizon, "delta": 0.05, "epsilon": 0.0})
    study = Study(problem, policies, offer, partial(_regret_at, steps), runs=runs, seed=seed)
    outcomes = run_all(study, jobs=jobs, progress=progress, work=horizon)
    repeat_warnings(outcomes)
    return RegretResult(study, outcomes, steps)


def _regret_at(
    steps: Ints, policy: Any, problem: Problem, rng: np.random.Generator, advance: Advance
) -> Floats:
    regret = np.empty(len(steps))
    played, recorded, total = 0, 0, 0.0
    for rows in pulls(policy, problem, rng, int(steps[-1]), until_done=False):
        # One running sum through all stretches, so that rounding does not depend on their lengths.
        sums = problem._gaps.take(rows)
        sums[0] += total
        total = sums.cumsum(out=sums)[-1]
        reached = int(steps.searchsorted(played + len(rows), side="right"))
        regret[recorded:reached] = sums[steps[recorded:reached] - (played + 1)]
        played, recorded = played + len(rows), reached
        advance(len(rows))
    return regret


class RegretResult(Result):
    """`regret[label]` is cumulative, with a row for each run and a column for each of `steps`."""

    def __init__(self, study: Study, outcomes: dict[str, list[Outcome]], steps: Ints) -> None:
        super().__init__(study, outcomes, horizon=int(steps[-1]))
        self.steps = steps
        self.regret: dict[str, Floats] = {
            label: np.array([outcome.measured for outcome in runs])
            for label, runs in outcomes.items()
        }

    def _heading(self) -> str:
        return f"{super()._heading()} of {counted(int(self.steps[-1]), 'round')}"

    def _cells(self, label: str) -> dict[str, str]:
        return self._mean_cells("regret", self.regret[label][:, -1])

    def _shared(self) -> dict[str, Any]:
        return {"steps": self.steps}

    def _entry(self, label: str) -> dict[str, Any]:
        regret = self.regret[label]
        return {
            "mean_regret": regret.mean(axis=0),
            "margin": margin(regret),
            "final_regret": regret[:, -1],
        }

    def _draw(self, ax: Axes) -> None:
        lines = []
        for label, regret in self.regret.items():
            mean, half = regret.mean(axis=0), margin(regret)
            (line,) = ax.plot(self.steps, mean, label=label, marker="o" if len(mean) == 1 else "")
            lines.append(line)
            if half is not None:
                ax.fill_between(
                    self.steps, mean - half, mean + half, color=line.get_color(), alpha=0.2, lw=0
                )
        band = "" if self._runs == 1 else " (mean, 95% interval)"
        ax.set(xlabel="round", ylabel=f"cumulative regret{band}")
        ax.set_xlim(left=0)
        ax.set_ylim(bottom=0)
        # Set afterwards, since matplotlib hides a label that starts with _ and typesets $...$.
        legend = ax.legend(lines, [""] * len(lines), frameon=False, loc="upper left")
        for text, label in zip(legend.get_texts(), self.regret, strict=True):
            text.set(text=label, parse_math=False)
