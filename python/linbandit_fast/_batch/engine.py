"""The bookkeeping of policies that work in batches."""

from __future__ import annotations

import inspect
from abc import abstractmethod
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from linbandit_fast._arms.arm_set import ArmSet, snapshot
from linbandit_fast._batch import files
from linbandit_fast._batch.evidence import Squares
from linbandit_fast._batch.pulls import LARGEST_REWARD, Batch, extremes
from linbandit_fast._batch.records import History, Running, Verdict
from linbandit_fast._batch.refutation import Refutation
from linbandit_fast._saving import Saveable, Saved
from linbandit_fast._support import checks, warnings
from linbandit_fast._support.checks import Floats, Ints
from linbandit_fast._support.locked import Lock
from linbandit_fast._support.settings import built_in_class


class BatchPolicy(Saveable):
    """A policy that plans a batch, owes its pulls, and judges it once all are reported.

    A subclass gives `_plan` and `_judge`, which are functions of the history and change nothing.
    Each call here ends by replacing the history in one assignment, so an error or Ctrl-C leaves
    all of the call or none. What is saved is the arms, the history and the keyword
    settings, each of which is kept under its name with a leading underscore.
    """

    works_in_batches = True
    _learns_noise = False

    def __init__(self, arms: ArmSet | ArrayLike, seed: checks.Seed) -> None:
        self._lock = Lock()
        self._arms = snapshot(arms)
        if not self._arms.active.any():
            raise ValueError("arms are all retired; at least one must be active")
        self._candidates = self._find_candidates()
        self._history = History.fresh(self._candidates, checks.generator(seed))

    @abstractmethod
    def _plan(self, history: History) -> Batch:
        """Return the next batch."""

    @abstractmethod
    def _judge(self, history: History) -> Verdict:
        """Return the verdict after the last batch of `history`, which holds the one before."""

    def _find_candidates(self) -> Ints:
        return np.flatnonzero(self._arms.active)

    def _stopped(self, history: History) -> bool:
        return False

    def _answer(self, history: History) -> int:
        """Return the arm to select once stopped."""
        return history.verdict.leader

    def _misfit(self, batch: Batch) -> Squares:
        """Return what the policy's model leaves of the averages of one batch."""
        return Squares()

    def _refute(self, history: History) -> Refutation | None:
        """Return an assumption that the results contradict."""
        return None

    @property
    def rejected(self) -> str | None:
        """None, or why the results refute the model or the settings. There is then no guarantee."""
        return self._history.verdict.rejected

    def select(self) -> int:
        """Return the next pull that is owed, the same until it is reported."""
        return int(self.select_many(1)[0])

    def select_many(self, n: int) -> Ints:
        """Return up to `n` pulls still owed in this batch, the same until they are reported.

        An identifier that is done returns its recommendation `n` times.
        """
        n = checks.count(n, "n", least=0)
        with self._lock:
            if self._stopped(self._history):
                return np.full(n, self._answer(self._history), dtype=np.int64)
            return self._running().upcoming(n)

    def update(self, arm: int, reward: float) -> None:
        """Report the reward of one pull. Feedback that is not owed is a `ValueError`."""
        row = checks.row(arm, "arm", len(self._arms))
        if abs(reward := checks.number(reward, "reward")) > LARGEST_REWARD:
            raise ValueError(f"reward must be within ±{LARGEST_REWARD:g}, not {reward}")
        self._pay(np.array([row]), np.array([reward]), "arm")

    def update_many(self, arms: ArrayLike, rewards: ArrayLike) -> None:
        """Report owed pulls, in any order. If one is bad or not owed, none is applied."""
        rows, values = self._checked(arms, rewards, "arms")
        if len(rows):
            self._pay(rows, values, "arms")

    def reseed(self, seed: checks.Seed) -> None:
        """Restart the randomness that orders the owed pulls and breaks ties."""
        rng = checks.generator(seed)
        with self._lock:
            self._history = self._history.reseeded(rng)

    def _checked(self, rows: ArrayLike, rewards: ArrayLike, name: str) -> tuple[Ints, Floats]:
        rows, rewards = copied_pulls(rows, rewards, name, len(self._arms))
        if max(-rewards.min(initial=0), rewards.max(initial=0)) > LARGEST_REWARD:
            large = np.argmax(np.abs(rewards) > LARGEST_REWARD)
            found = f"row {large} holds {rewards[large]}"
            raise ValueError(f"rewards must be within ±{LARGEST_REWARD:g}, but {found}")
        return rows, rewards

    def _running(self) -> Running:
        # Planning waits until it is needed, so that replaying whole batches solves no designs.
        if (running := self._history.running) is None:
            running = self._history.start(self._plan(self._history))
            self._history = replace(self._history, running=running)
        return running

    def _pay(self, rows: Ints, rewards: Floats, name: str) -> None:
        with self._lock:
            if self._stopped(before := self._history):
                return
            running = self._running().paid(rows, rewards, name)
            after = self._history = (
                replace(before, running=running)
                if running.owed.any()
                else self._completed(before, running.finished(), running.extremes)
            )
        self._warn(before, after)

    def _add_batch(self, rows: ArrayLike, rewards: ArrayLike) -> None:
        rows, rewards = self._checked(rows, rewards, "rows")
        if len(rows) == 0:
            raise ValueError("rows must hold at least one pull")
        if not (active := self._arms.active[rows]).all():
            bad = active.argmin()
            raise ValueError(f"row {bad}: rows must be active, but arm {rows[bad]} is retired")
        with self._lock:
            if self._stopped(before := self._history):
                return
            # This batch might depend on those rewards, and would be counted ahead of them.
            if before.running and (before.running.owed < before.running.batch.counts).any():
                raise ValueError(
                    "rows cannot be added while a batch is under way: first report the "
                    f"{before.running.owed.sum():,} pulls that select_many() still lists"
                )
            batch, seen = Batch.of_pulls(rows, rewards), extremes(before.evidence.extremes, rewards)
            after = self._history = self._completed(before, batch, seen)
        self._warn(before, after)

    def _completed(self, before: History, batch: Batch, seen: Floats) -> History:
        """Return the history after `batch`, with which the rewards have the extremes `seen`."""
        evidence = before.evidence.after_batch(batch, seen, self._misfit(batch), self._learns_noise)
        history = History(before.key, before.verdict, (*before.batches, batch), None, evidence)
        return self._tested(replace(history, verdict=self._judge(history)), before)

    def _tested(self, history: History, before: History) -> History:
        if why := before.verdict.rejected or self._refute(history):
            verdict = replace(history.verdict, gap_bound=np.inf, rejected=str(why))
            return replace(history, verdict=verdict)
        return history

    def _warn(self, before: History, after: History) -> None:
        # The batch is applied and the lock is free, so nothing is lost if warnings are errors.
        if after.verdict.rejected and not before.verdict.rejected:
            warnings.warn(after.verdict.rejected, warnings.MisfitWarning)

    def _dump(self) -> dict[str, Any]:
        settings = {name: getattr(self, f"_{name}") for name in _settings(built_in_class(self))}
        return {"arms": self._arms, **settings, **files.fields(self._history)}

    def _restore(self, saved: Saved) -> None:
        settings = saved.values(*_settings(built_in_class(self)))
        self._rebuild(saved.object("arms", ArmSet), settings)
        self._history = files.history(saved, self._arms.active, self._candidates)

    def _rebuild(self, arms: ArmSet, settings: dict[str, Any]) -> None:
        built_in_class(self).__init__(self, arms, **settings)


def copied_pulls(rows: ArrayLike, rewards: ArrayLike, name: str, arms: int) -> tuple[Ints, Floats]:
    """Return checked copies. Copying comes first, since another thread may rewrite the inputs."""
    rows = checks.rows(checks.numbers(rows, name).copy(), name, arms)
    return rows, checks.array(checks.numbers(rewards, "rewards").copy(), "rewards", (len(rows),))


def _settings(kind: type) -> list[str]:
    return [name for name in inspect.signature(kind).parameters if name not in ("arms", "seed")]
