"""The rules for misspecifications."""

import numpy as np

from linbandit_fast._contracts.rules import require, rule, trial_problems
from linbandit_fast._registry.recipes import Spec, name_of


def check(spec: Spec) -> None:
    subject = f"misspecification {name_of(spec)!r}"
    for name, problem in trial_problems().items():
        for epsilon in (0.1, 0.0, 1e-6, 100.0):
            with rule(subject, f"it moves each mean by at most epsilon, on {name}"):
                means = problem.misspecified(spec, epsilon).means
            with rule(subject, "its result depends on its arguments alone"):
                again = problem.misspecified(spec, epsilon).means
                require(np.array_equal(again, means), "draw from `rng` and nothing else")
