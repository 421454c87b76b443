"""A study: several policies on a problem, and what it takes to make any one run of it."""

import threading
import time
import traceback
import warnings
from collections.abc import Callable, Container, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from linbandit_fast._arms.spaces import Space
from linbandit_fast._registry.built_in import Shape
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


class PullCounts(NamedTuple):
    """How often a run pulled each arm. It names only the rows pulled, to travel light."""

    identity_of_arms: object
    n_arms: int
    rows: Ints
    counts: Ints


class Record:
    """One policy's outcomes, which arrive in any order, and its pulls summed as they do."""

    def __init__(self, runs: range) -> None:
        self.pulls: Ints | None = None
        self.by_run: dict[int, Outcome] = {}
        self._runs = runs
        self._identity_of_arms: object = None

    @property
    def outcomes(self) -> list[Outcome]:
        return [self.by_run[run] for run in self._runs]

    def add(self, run: int, outcome: Outcome, pulls: PullCounts | None) -> None:
        if pulls and not self.by_run:
            self.pulls = np.zeros(pulls.n_arms, np.int64)
            self._identity_of_arms = pulls.identity_of_arms
        self.by_run[run] = outcome
        if pulls and self.pulls is not None and pulls.identity_of_arms == self._identity_of_arms:
            np.add.at(self.pulls, np.asarray(pulls.rows, np.int64), pulls.counts)
        else:
            self.pulls = None


# A policy's label, the run's number, and what came of it.
Played = tuple[str, int, Outcome, PullCounts | None]


class Study:
    def __init__(
        self,
        problem: AnyProblem | Callable[..., AnyProblem],
        policies: Specs,
        offer: Offer,
        measure: Measure,
        *,
        goal: dict[str, Any],
        runs: int | range,
        seed: Any,
    ) -> None:
        # The goal is the settings of the call that decide what a run measures.
        self._offer, self._measure, self.goal = offer, measure, goal
        self.problem = problem if callable(problem) else _checked(problem, "problem must be")
        self.runs = _run_numbers(runs)
        self.specs = labelled(policies)
        self.options = {label: unpacked(spec)[2] for label, spec in self.specs.items()}
        # With one problem for all runs, a bad spec fails now and a costly setting is computed once.
        self._factories: dict[str, BoundFactory] = {}
        if isinstance(problem, AnyProblem):
            self._factories = self._bind(problem, list(self.specs))
        # Any kind of seed becomes an int, which the results record and which repeats the study.
        self.seed, self.is_seeded = checks.whole_seed(seed), seed is not None

    def tasks(self, finished: Mapping[str, Container[int]]) -> Iterator[tuple[int, list[str]]]:
        """Each run with the policies still to play it. They share a task that builds a problem."""
        # Policies take turns, so a faulty one fails early and the bar's estimate is even.
        for run in self.runs:
            labels = [label for label in self.specs if run not in finished[label]]
            if isinstance(self.problem, AnyProblem):
                yield from ((run, [label]) for label in labels)
            elif labels:
                yield run, labels

    def play(self, number: int, labels: list[str], advance: Advance) -> Iterator[Played]:
        """One run. All policies meet the same noise in it, which sharpens their comparison."""
        problem, summary, identity = self._problem_of(number)
        factories = self._factories or self._bind(problem, labels)
        seed = self._seed_of(number, _POLICY)
        arms = problem._truth.arms if isinstance(problem, Problem) else None
        for label in labels:
            rng = np.random.default_rng(self._stream(number, _NOISE))
            with _blaming(f"policy {label!r}, run {number}"), _held_warnings() as warned:
                started = time.perf_counter()
                run = Run(factories[label].build(arms, seed), problem, rng)
                measured = self._measure(run, advance)
                seconds = time.perf_counter() - started
            outcome = Outcome(measured, seconds, warned, summary, factories[label].settings(seed))
            yield label, number, outcome, _sparse(run.game.pulls, identity)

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
    values = {**problem._offered_settings(offer.values.get("horizon")), **offer.values}
    if isinstance(problem, ContextualProblem):
        shape = Shape.VECTOR if problem._contexts.ndim == 2 else Shape.CANDIDATES
    else:
        shape = Shape.SPACE if isinstance(problem._truth.arms, Space) else Shape.LIST
    return Offer(values, offer.fallbacks, shape).bind(spec)


def _sparse(pulls: Ints | None, identity_of_arms: object) -> PullCounts | None:
    if pulls is None:
        return None
    return PullCounts(identity_of_arms, len(pulls), rows := np.flatnonzero(pulls), pulls[rows])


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
