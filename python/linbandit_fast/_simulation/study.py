"""A study: several policies on one problem, and what it takes to make any one run of it."""

import threading
import time
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from linbandit_fast import _checks
from linbandit_fast._registry.factories import BoundFactory, Offer, Specs, labelled
from linbandit_fast._simulation.problem import Problem

Advance = Callable[[int], object]
# Plays one policy to the end of one run, reports progress, and returns what it measured.
Measure = Callable[[Any, Problem, np.random.Generator, Advance], Any]


class Outcome(NamedTuple):
    label: str
    measured: Any
    seconds: float
    warned: dict[type[Warning], str]


class Study:
    def __init__(
        self,
        problem: Problem,
        policies: Specs,
        offer: Offer,
        measure: Measure,
        *,
        runs: int,
        seed: Any,
    ) -> None:
        if not isinstance(problem, Problem):
            raise TypeError(
                f"problem must be a Problem, not {type(problem).__name__}: build one with "
                "lb.Problem(arms, means) or lb.problems.sphere(n_arms, dim)"
            )
        self.problem = problem
        self.runs = _checks.count(runs, "runs")
        self.factories = bound_factories(problem, policies, offer)
        self._measure = measure
        # Any kind of seed becomes an int, which the results record and which repeats the study.
        rng = _checks.generator(seed)
        self.seed = int(seed if isinstance(seed, int | np.integer) else rng.integers(2**53))

    def policy_seed(self, run: int) -> int:
        # 32 bits, which every library that a plugin might use accepts as a seed.
        return int(np.random.SeedSequence(self.seed, spawn_key=(run, 0)).generate_state(1)[0])

    def play(self, label: str, run: int, advance: Advance) -> Outcome:
        """One run. All policies meet the same noise in it, which sharpens their comparison."""
        rng = np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=(run, 1)))
        with _blaming(f"policy {label!r}, run {run}"), _held_warnings() as warned:
            started = time.perf_counter()
            policy = self.factories[label].build(self.problem._arms, self.policy_seed(run))
            measured = self._measure(policy, self.problem, rng, advance)
            return Outcome(label, measured, time.perf_counter() - started, warned)

    def given(self, label: str) -> dict[str, Any]:
        """The arguments of a policy's factory; `seed` has one entry for each run."""
        made = self.factories[label]
        seeds = {"seed": list(map(self.policy_seed, range(self.runs)))} if made.takes_seed else {}
        return made.settings | seeds


def bound_factories(problem: Problem, policies: Specs, offer: Offer) -> dict[str, BoundFactory]:
    """Offer each policy the problem's scales too, but never its means."""
    scales = {"noise_sd": float(problem.noise.sd), "prior_sd": problem._prior_sd}
    values = {**scales, "theta_bound": lambda: problem._theta_bound, **offer.values}
    offer = Offer(values, offer.fallbacks)
    return {label: offer.bind(spec) for label, spec in labelled(policies).items()}


@contextmanager
def _blaming(culprit: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        for kind in (ValueError, TypeError, IndexError):
            if isinstance(error, kind):
                raise kind(f"{culprit}: {error}{_place(error)}") from error
        error.add_note(f"in {culprit}")
        raise


def _place(error: Exception) -> str:
    """Where a user's code raised the error, since a command shows no traceback."""
    for frame, line in traceback.walk_tb(error.__traceback__):
        package = frame.f_globals.get("__name__", "").partition(".")[0]
        if package not in ("linbandit_fast", "contextlib"):
            return f" (in {frame.f_code.co_name}, {frame.f_code.co_filename}, line {line})"
    return ""


@contextmanager
def _held_warnings() -> Iterator[dict[type[Warning], str]]:
    """Hold back the first warning of each category, so that a study can give it once."""
    held: dict[type[Warning], str] = {}
    # Warning filters belong to the whole process, so threads that swapped them would collide.
    if threading.current_thread() is not threading.main_thread():
        yield held
        return

    def hold(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
        held.setdefault(category, str(message))

    with warnings.catch_warnings(action="always", category=UserWarning):
        warnings.showwarning = hold
        yield held
