"""The rules for policies and identifiers."""

from typing import Any

import cloudpickle
import numpy as np

from linbandit_fast._contracts.rules import require, rule, trial_problems
from linbandit_fast._registry.recipes import Spec, name_of
from linbandit_fast._simulation import Problem
from linbandit_fast._simulation.loops import checked_row
from linbandit_fast._simulation.study import policy_recipes

_ROUNDS = 300


def check(spec: Spec) -> None:
    subject = f"policy {name_of(spec)!r}"
    offered = {"horizon": _ROUNDS, "delta": 0.05, "epsilon": 0.1}
    for name, problem in trial_problems().items():
        with rule(subject, f"its factory builds a policy from {name} and the settings it names"):
            (recipe,) = policy_recipes(problem, [spec], offered, {"budget": _ROUNDS // 2}).values()
            policy = recipe.build(problem.arms, seed=1)
        with rule(subject, f"it selects rows and takes their rewards, on {name}"):
            rows = _play(policy, problem)
        with rule(subject, "one seed and the same feedback give the same choices"):
            again = _play(recipe.build(problem.arms, seed=1), problem)
            require(again == rows, "name `seed` in the factory, and use no other source of chance")
        if hasattr(policy, "done"):
            with rule(subject, "an identifier answers at any time, and keeps its answer once done"):
                _check_identifier(recipe.build(problem.arms, seed=1), problem)
    with rule(subject, "its factory can be sent to a worker process"):
        cloudpickle.dumps(recipe)


def _play(policy: Any, problem: Problem, rounds: int = _ROUNDS, seed: int = 0) -> list[int]:
    rows = []
    for error in np.random.default_rng(seed).normal(0, problem.noise.sd, rounds):
        rows.append(checked_row(policy.select(), problem, "select()"))
        policy.update(rows[-1], float(problem.means[rows[-1]] + error))
    return rows


def _check_identifier(policy: Any, problem: Problem) -> None:
    for round_number in range(_ROUNDS):
        require(
            isinstance(policy.done, bool | np.bool_), "`done` must be a property, True or False"
        )
        answer = checked_row(policy.recommend(), problem, "recommend()")
        if policy.done:
            for _ in range(20):
                require(policy.select() == answer, "once done, select() must return recommend()")
                policy.update(answer, -100.0)
                unmoved = policy.done and policy.recommend() == answer
                require(unmoved, "once done, it must ignore feedback")
            return
        _play(policy, problem, rounds=1, seed=round_number)
