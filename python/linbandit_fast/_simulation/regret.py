"""`simulate`: the cumulative regret of policies."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from linbandit_fast import _checks
from linbandit_fast._checks import Floats, Ints
from linbandit_fast._registry.recipes import Specs
from linbandit_fast._simulation.loops import pulls
from linbandit_fast._simulation.problem import Problem
from linbandit_fast._simulation.regret_result import RegretResult
from linbandit_fast._simulation.running import repeat_warnings, run_all
from linbandit_fast._simulation.study import Advance, Study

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
    study = Study(
        problem,
        policies,
        partial(_regret_at, steps),
        runs=runs,
        seed=seed,
        offered={"horizon": horizon},
        stand_ins={"budget": horizon, "delta": 0.05, "epsilon": 0.0},
    )
    outcomes = run_all(study, jobs=jobs, progress=progress, work=horizon)
    repeat_warnings(outcomes)
    return RegretResult(study, outcomes, steps)


def _regret_at(
    steps: Ints,
    policy: Any,
    problem: Problem,
    rng: np.random.Generator,
    advance: Advance,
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
