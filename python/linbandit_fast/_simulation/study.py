"""A study: several policies on a problem, and what it takes to make any one run of it."""

import threading
import time
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from linbandit_fast._registry.factories import BoundFactory, Offer, Spec, Specs, labelled, unpacked
from linbandit_fast._registry.specs import keywords
from linbandit_fast._simulation.contextual import ContextualProblem
from linbandit_fast._simulation.loops import Run
from linbandit_fast._simulation.problem import Problem
from linbandit_fast._support import checks
from linbandit_fast._support.checks import Ints

AnyProblem = Problem | ContextualProblem
Advance = Callable[[int], object]
# Plays a run to its end, reports progress, and returns what it measured.
Measure = Callable[[Run, Advance], Any]

# The independent random streams of a run.
_POLICY, _NOISE, _PROBLEM = range(3)


class Outcome(NamedTuple):
    """One policy's run."""

    measured: Any
    seconds: float
    warned: dict[type[Warning], str]
    problem: dict[str, Any]
    settings: dict[str, Any]


class Pulls(NamedTuple):
    """How often a run pulled each arm. It names only the rows pulled, to travel light."""

    identity_of_arms: object
    n_arms: int
    rows: Ints
    counts: Ints


class Record:
    """One policy's outcomes in the order of their runs, and its pulls summed as they arrive."""

    def __init__(self) -> None:
        self.outcomes: list[Outcome] = []
        self.pulls: Ints | None = None
        self._identity_of_arms: object = None

    def add(self, outcome: Outcome, pulls: Pulls) -> None:
        if not self.outcomes:
            self.pulls = np.zeros(pulls.n_arms, np.int64)
            self._identity_of_arms = pulls.identity_of_arms
        self.outcomes.append(outcome)
        if self.pulls is not None and pulls.identity_of_arms == self._identity_of_arms:
            self.pulls[pulls.rows] += pulls.counts
        else:
            self.pulls = None


class Study:
    def __init__(
        self,
        problem: AnyProblem | Callable[..., AnyProblem],
        policies: Specs,
        offer: Offer,
        measure: Measure,
        *,
        runs: int | range,
        seed: Any,
    ) -> None:
        self._offer, self._measure = offer, measure
        self.problem = problem if callable(problem) else _checked(problem, "problem must be")
        self.runs = _run_numbers(runs)
        self.specs = labelled(policies)
        self.options = {label: unpacked(spec)[2] for label, spec in self.specs.items()}
        # With one problem for all runs, a bad spec fails now and a costly setting is computed once.
        self._factories: dict[str, BoundFactory] = {}
        if isinstance(problem, AnyProblem):
            self._factories = self._bind(problem, list(self.specs))
        # Any kind of seed becomes an int, which the results record and which repeats the study.
        self.seed = checks.whole_seed(seed)

    def tasks(self) -> Iterator[tuple[int, list[str]]]:
        """Each run with the policies that play it. They share a task if it must build a problem."""
        # Policies take turns, so a faulty one fails early and the bar's estimate is even.
        is_shared = isinstance(self.problem, AnyProblem)
        groups = [[each] for each in self.specs] if is_shared else [list(self.specs)]
        return ((run, labels) for run in self.runs for labels in groups)

    def play(
        self, number: int, labels: list[str], advance: Advance
    ) -> list[tuple[str, Outcome, Pulls]]:
        """One run. All policies meet the same noise in it, which sharpens their comparison."""
        problem, summary, identity = self._problem_of(number)
        factories, played = self._factories or self._bind(problem, labels), []
        seed = self._seed_of(number, _POLICY)
        arms = problem._arms if isinstance(problem, Problem) else None
        for label in labels:
            rng = np.random.default_rng(self._stream(number, _NOISE))
            with _blaming(f"policy {label!r}, run {number}"), _held_warnings() as warned:
                started = time.perf_counter()
                run = Run(factories[label].build(arms, seed), problem, rng)
                measured = self._measure(run, advance)
                seconds = time.perf_counter() - started
            outcome = Outcome(measured, seconds, warned, summary, factories[label].settings(seed))
            rows = np.flatnonzero(run.pulls)
            played.append((label, outcome, Pulls(identity, len(run.pulls), rows, run.pulls[rows])))
        return played

    def _problem_of(self, run: int) -> tuple[AnyProblem, dict[str, Any], object]:
        """A run's problem, its summary, and a value that is equal where arms are."""
        if isinstance(self.problem, AnyProblem):
            return self.problem, self.problem._summary(), None
        seed = self._seed_of(run, _PROBLEM)
        with _blaming(f"the problem of run {run}"):
            by_name = "seed" in keywords(self.problem)[0]
            made = self.problem(seed=seed) if by_name else self.problem(seed)
            problem = _checked(made, "the function must return")
        return problem, problem._summary() | {"seed": seed}, problem._identity_of_arms()

    def _bind(self, problem: AnyProblem, labels: list[str]) -> dict[str, BoundFactory]:
        return {label: bind(self.specs[label], problem, self._offer) for label in labels}

    def _stream(self, run: int, purpose: int) -> np.random.SeedSequence:
        return np.random.SeedSequence(self.seed, spawn_key=(run, purpose))

    def _seed_of(self, run: int, purpose: int) -> int:
        # 32 bits, which every library that a plugin might use accepts as a seed.
        return int(self._stream(run, purpose).generate_state(1)[0])


def bind(spec: Spec, problem: AnyProblem, offer: Offer) -> BoundFactory:
    """A policy's factory, given what it names of `offer` and of the problem's settings."""
    context_axes = 0 if isinstance(problem, Problem) else problem._contexts.ndim - 1
    values = {**problem._offered_settings(), **offer.values}
    return Offer(values, offer.fallbacks, context_axes).bind(spec)


def _checked(problem: object, rule: str) -> AnyProblem:
    if not isinstance(problem, AnyProblem):
        raise TypeError(
            f"{rule} a Problem or a ContextualProblem, not {type(problem).__name__}: build one "
            "with lb.Problem(arms, means) or lb.problems.sphere(n_arms, dim)"
        )
    return problem


def _run_numbers(runs: int | range) -> range:
    if not isinstance(runs, range):
        return range(checks.count(runs, "runs"))
    if not runs or min(runs[0], runs[-1]) < 0:
        raise ValueError(f"runs must hold at least one run, numbered from 0 up, not {runs}")
    return runs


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
