"""`identify`: what it costs identifiers to name the best arm, and how often they are wrong."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from linbandit_fast import _checks
from linbandit_fast._registry.recipes import Specs
from linbandit_fast._simulation.identification_result import IdentificationResult, Search
from linbandit_fast._simulation.loops import checked_row, pulls
from linbandit_fast._simulation.problem import Problem
from linbandit_fast._simulation.running import repeat_warnings, run_all
from linbandit_fast._simulation.study import Advance, Study
from linbandit_fast._warnings import MisfitWarning


def identify(
    problem: Problem,
    policies: Specs,
    *,
    delta: float = 0.05,
    epsilon: float = 0.0,
    budget: int | None = None,
    runs: int = 1,
    max_samples: int = 10**8,
    seed: _checks.Seed = 0,
    jobs: int | None = None,
    progress: bool = True,
) -> IdentificationResult:
    """Play each identifier on `problem` until it is done, `runs` times, and judge its answers.

    `policies`, `seed`, `jobs` and `progress` are as in `simulate`. Factories are also offered
    `delta`, the allowed chance of error; `epsilon`, the largest gap that counts as correct; and
    `budget`, the pulls of a fixed-budget method. A run that is not done after `max_samples` pulls
    is cut off and shown as unfinished.

    The result has `samples[label]`, `recommended[label]`, `correct[label]`, `stopped[label]` and
    `seconds[label]`, each of shape `(runs,)`. It prints as a table, beside the lower bound where
    one applies, and has `to_dict()` and `plot(ax=None)`.

    >>> import linbandit_fast as lb
    >>> result = lb.identify(lb.problems.soare(angle=0.2), "gap-elimination", runs=3)
    >>> result.recommended["gap-elimination"]
    array([0, 0, 0])
    """
    goal: dict[str, Any] = {
        "delta": _checks.probability(delta, "delta"),
        "epsilon": _checks.non_negative(epsilon, "epsilon"),
    }
    max_samples = _checks.count(max_samples, "max_samples")
    if budget is not None:
        goal["budget"] = _checks.count(budget, "budget")
    study = Study(
        problem,
        policies,
        partial(_search, max_samples),
        runs=runs,
        seed=seed,
        offered=goal,
        stand_ins={"horizon": goal.get("budget", max_samples)},
    )
    outcomes = run_all(study, jobs=jobs, progress=progress, work=1)
    # On a linear problem, a misfit is a false alarm unless a policy was told too little noise.
    sd = problem.noise.sd
    told_less = any((made.settings.get("noise_sd") or sd) < sd for made in study.recipes.values())
    repeat_warnings(outcomes, but=() if problem.theta is None or told_less else (MisfitWarning,))
    return IdentificationResult(
        study, outcomes, **{"budget": None, **goal}, max_samples=max_samples
    )


def _search(
    max_samples: int, policy: Any, problem: Problem, rng: np.random.Generator, advance: Advance
) -> Search:
    if not isinstance(getattr(policy, "done", None), bool | np.bool_) or not hasattr(
        policy, "recommend"
    ):
        raise TypeError(
            "an identifier needs a `done` property that is True or False, and recommend(). To use "
            "a regret policy, wrap it: online-to-batch:policy=NAME,budget=1000"
        )
    samples = sum(map(len, pulls(policy, problem, rng, max_samples, until_done=True)))
    advance(1)
    return Search(
        samples, checked_row(policy.recommend(), problem, "recommend()"), bool(policy.done)
    )
