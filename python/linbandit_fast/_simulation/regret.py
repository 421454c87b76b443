"""`simulate`: the cumulative regret of policies."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from linbandit_fast._registry.factories import Offer, Specs
from linbandit_fast._simulation.checkpoint import Folder
from linbandit_fast._simulation.loops import Run
from linbandit_fast._simulation.result import Result, margin
from linbandit_fast._simulation.study import Advance, AnyProblem, Record, Study
from linbandit_fast._simulation.workers import repeat_warnings, run_all
from linbandit_fast._support import checks
from linbandit_fast._support.checks import Floats, Ints
from linbandit_fast._support.text import counted

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Regret is recorded at so many rounds. Most are evenly spread, and the rest suit a log axis.
_STEPS, _EVEN_STEPS = 1000, 800


def simulate(
    problem: AnyProblem | Callable[..., AnyProblem],
    policies: Specs,
    *,
    horizon: int,
    runs: int | range = 1,
    seed: checks.Seed = 0,
    jobs: int | None = None,
    progress: bool = True,
    checkpoint: Folder | None = None,
) -> RegretResult:
    """Play each policy on `problem` for `horizon` rounds, `runs` times, and record its regret.

    `problem` is a `Problem` or a `ContextualProblem`, or a function from a seed to one, which gives
    each run a problem of its own.

    `policies` is one spec, a list of specs, or a dict from label to spec. A spec is a registered
    name with options, such as `"lints:exploration=0.5"`, or a factory such as `LinTS`. A factory
    is called with its own snapshot of the arms, and with those of `seed`, `noise_sd`, `prior_sd`,
    `theta_bound` and `horizon` that its signature names and its spec has not set. On a
    contextual problem, `lints`, `linucb` and `uniform` build the policy of the right shape; any
    other factory is given no arms, and is also offered `n_arms` and `dim`.

    A run depends on `seed` and its own number alone, and `runs` may be a range of those numbers.
    `jobs` is joblib's number of workers, and does not change the results. `progress` shows a bar
    when standard error is a terminal.

    `checkpoint` is a folder that keeps each finished run. The same call then carries on where it
    stopped, and one with more runs or policies adds them. A policy whose code has been edited is
    run again, and the folder of another study is refused.

    The result has `steps`, up to 1,000 round numbers from 1 to `horizon`; `regret[label]`,
    the gaps of the arms pulled summed up to each step, of shape `(runs, len(steps))`;
    `seconds[label]`, of shape `(runs,)`; and `pulls[label]`, each arm's pulls summed over runs, or
    `None` if their arms differ. It prints as a table, and has `to_frame()`, `to_dict()` and
    `plot(ax=None)`.

    >>> import linbandit_fast as lb
    >>> problem = lb.problems.sphere(50, 4)
    >>> result = lb.simulate(problem, ["lints", "uniform"], horizon=2000, runs=5)
    >>> result.regret["lints"].shape
    (5, 1000)
    >>> bool(result.regret["lints"][:, -1].mean() < result.regret["uniform"][:, -1].mean() / 5)
    True
    """
    horizon = checks.count(horizon, "horizon")
    steps, goal = _recorded_rounds(horizon), {"horizon": horizon}
    offer = Offer(goal, {"budget": horizon, "delta": 0.05, "epsilon": 0.0})
    measure = partial(_regret_at, steps)
    study = Study(problem, policies, offer, measure, goal=goal, runs=runs, seed=seed)
    records = run_all(study, jobs=jobs, progress=progress, work=horizon, checkpoint=checkpoint)
    repeat_warnings(records)
    return RegretResult(study, records, steps)


def _recorded_rounds(horizon: int) -> Ints:
    if horizon <= _STEPS:
        return np.arange(1, horizon + 1)
    even = [horizon * (step + 1) // _EVEN_STEPS for step in range(_EVEN_STEPS)]
    wanted, early = _STEPS - _EVEN_STEPS, np.empty(0, np.int64)
    # Early terms round to the same round, so it takes more of them than are wanted.
    terms = wanted
    while len(early) < wanted:
        early = np.setdiff1d(np.geomspace(1, horizon, terms, endpoint=False).astype(np.int64), even)
        terms += terms // 20
    return np.union1d(even, early[:wanted])


def _regret_at(steps: Ints, run: Run, advance: Advance) -> Floats:
    regret = np.empty(len(steps))
    played, recorded, total = 0, 0, 0.0
    for sums in run.stretches(int(steps[-1]), until_done=False):
        # One running sum through all stretches, so that rounding does not depend on their lengths.
        sums[0] += total
        total = sums.cumsum(out=sums)[-1]
        reached = int(steps.searchsorted(played + len(sums), side="right"))
        regret[recorded:reached] = sums[steps[recorded:reached] - (played + 1)]
        played, recorded = played + len(sums), reached
        advance(len(sums))
    return regret


class RegretResult(Result):
    """`regret[label]` is cumulative, with a row for each run and a column for each of `steps`."""

    def __init__(self, study: Study, records: dict[str, Record], steps: Ints) -> None:
        super().__init__(study, records)
        self.steps = steps
        self.regret: dict[str, Floats] = {
            label: np.array([outcome.measured for outcome in record.outcomes])
            for label, record in records.items()
        }

    def _heading(self) -> str:
        return f"{super()._heading()} of {counted(int(self.steps[-1]), 'round')}"

    def _figures(self, label: str) -> dict[str, Floats]:
        return {"regret": self.regret[label][:, -1]}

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
        for (label, regret), style in zip(
            self.regret.items(), _styles(len(self.regret)), strict=True
        ):
            mean, half = regret.mean(axis=0), margin(regret)
            marker = "o" if len(mean) == 1 else ""
            (line,) = ax.plot(self.steps, mean, label=label, marker=marker, **style)
            # Unlike limits of 0, these leave the user free to make an axis logarithmic.
            line.sticky_edges.x[:] = line.sticky_edges.y[:] = [0]
            lines.append(line)
            if half is not None:
                low, colour = (mean - half).clip(0), line.get_color()
                ax.fill_between(self.steps, low, mean + half, color=colour, alpha=0.2, lw=0)
        band = "" if self._runs == 1 else " (mean, 95% interval)"
        ax.set(xlabel="round", ylabel=f"cumulative regret{band}")
        # Set afterwards, since matplotlib hides a label that starts with _ and typesets $...$.
        crowded: dict[str, Any] = {"ncols": 2, "fontsize": "small"} if len(lines) > 10 else {}
        legend = ax.legend(lines, [""] * len(lines), frameon=False, loc="upper left", **crowded)
        for text, label in zip(legend.get_texts(), self.regret, strict=True):
            text.set(text=label, parse_math=False)


def _styles(count: int) -> list[dict[str, Any]]:
    """A distinct look for each line. The user's own cycle serves if it is long enough."""
    from matplotlib import colormaps, rcParams

    if count <= len(rcParams["axes.prop_cycle"]):
        return [{}] * count
    # This map has ten dark colours, each followed by a pale one.
    colours, dashes = colormaps["tab20"], ["-", "--", ":", "-."]
    return [
        {"color": colours(2 * (at % 10) + at // 10 % 2), "linestyle": dashes[at // 10 % 4]}
        for at in range(count)
    ]
