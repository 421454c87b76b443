"""`evaluate` and its result."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from linbandit_fast._evaluation import intervals
from linbandit_fast._evaluation.log import Log
from linbandit_fast._evaluation.reward_models import reward_model
from linbandit_fast._evaluation.target import ArrayTarget, PolicyTarget, as_read_by
from linbandit_fast._support import checks
from linbandit_fast._support.checks import Floats
from linbandit_fast._support.text import aligned, counted, figure
from linbandit_fast._support.warnings import warn

# Limits on a block of rows, which bound memory and the wait for Ctrl-C.
_BLOCK_CHANCES, _BLOCK_ROWS = 2**17, 4096


@dataclass(frozen=True, repr=False)
class Estimate:
    """What a policy would have earned for each row of a log."""

    value: float
    interval: tuple[float, float]
    ips: float
    snips: float
    doubly_robust: float | None
    effective_size: float
    _rows: int
    _delta: float
    _guaranteed: bool

    def __repr__(self) -> str:
        low, high = self.interval
        # Enough digits to show how the estimates differ, beside their doubt.
        like = 10 * (high - low) if 0 < high - low < abs(self.value) / 10 else None
        kind = "guaranteed" if self._guaranteed else "approximate; reward_range gives a guarantee"
        level = f"{100 * (1 - self._delta):.10g}% interval"
        lines = [
            ("mean reward", figure(self.value, like)),
            (level, f"{figure(low, like)} to {figure(high, like)} ({kind})"),
            ("effective size", f"{figure(self.effective_size)} of {counted(self._rows, 'row')}"),
        ]
        others = {"doubly robust": self.doubly_robust, "SNIPS": self.snips, "IPS": self.ips}
        lines += [(name, figure(each, like)) for name, each in others.items() if each is not None]
        return aligned(lines, left=2)


def evaluate(
    policy: Any,
    arms: ArrayLike,
    rewards: ArrayLike,
    probabilities: ArrayLike,
    *,
    contexts: Any = None,
    among: Any = None,
    learn: bool = False,
    reward_range: tuple[float, float] | None = None,
    delta: float = 0.05,
    seed: checks.Seed = None,
) -> Estimate:
    """Estimate the mean reward that `policy` would have earned, from another policy's log.

    Each row of the log, in the order of the decisions, has one of `arms`, its reward, and the
    probability with which the logger chose it, as `decide` returns. `contexts` has an entry for
    each row. `among` is what `policy` may choose from: one list or mask of arms, or one for each
    row.

    `policy` is anything with a `probabilities` method, an `(n, K)` array of its chances, or an
    `(n,)` array of its chance of each logged arm. It is never changed. With `learn`, a copy is
    scored on each row and then learns from it: `value` is then the average worth of policies
    trained on the earlier rows, not what the policy would earn by exploring for itself. `seed`
    fixes the draws that give a Thompson policy's chances.

    The result has `ips`, `snips` and `doubly_robust`, which is `None` for an `(n,)` array; `value`,
    which is the last of those that exists; `effective_size`; and `interval`. Poor overlap between
    the two policies is a warning.

    **Guarantee.** Suppose that the probabilities are right, that every reward that any arm could
    pay lies in `reward_range`, that no row was left out or moved for its arm or reward, and that
    `policy` was made without this log. Then `interval` holds the truth with probability
    1 - `delta`, even if the logger was learning. Without `reward_range` it is a normal
    approximation.

    >>> import linbandit_fast as lb
    >>> arms, rewards = [0, 1, 1, 0] * 100, [0, 1, 0, 0] * 100
    >>> always_1 = [[0, 1]] * 400
    >>> estimate = lb.evaluate(always_1, arms, rewards, [0.5] * 400, reward_range=(0, 1))
    >>> estimate.ips, estimate.effective_size
    (0.5, 200.0)
    """
    delta = checks.probability(delta, "delta")
    target: PolicyTarget | ArrayTarget
    log = Log(arms, rewards, probabilities, as_read_by(policy, contexts), among, reward_range)
    if callable(getattr(policy, "probabilities", None)) and not isinstance(policy, type):
        target = PolicyTarget(policy, log, learn, seed)
    elif learn:
        raise TypeError("with `learn=True`, policy must have probabilities and update methods")
    else:
        target = ArrayTarget(policy, log)

    if isinstance(target, ArrayTarget) and target.given.ndim == 1:
        weights, terms = target.given / log.probabilities, None
    else:
        weights, terms = _weights_and_terms(target, log, policy)
    mean_weight = float(weights.mean())
    ips = float(np.mean(weights * log.rewards))
    snips = ips / mean_weight if mean_weight else math.nan
    doubly_robust = None if terms is None else float(terms.mean())
    value = snips if doubly_robust is None else doubly_robust
    size = len(log) / float(np.mean((weights / mean_weight) ** 2)) if mean_weight else 0.0
    if trouble := _poor_overlap(weights, size):
        warn(
            f"poor overlap between the policy and the log: {trouble}. Log more rows, log with a "
            "higher `floor`, or judge a policy that is nearer to the logger"
        )
    elif terms is not None and _seems_sorted(terms, weights * (log.rewards - snips) + snips):
        warn(
            f"the doubly robust estimate, {figure(value)}, and SNIPS, {figure(snips)}, differ by "
            "more than chance explains. Rows must be in the order of the decisions, not sorted by "
            "arm or by when their rewards came; if that order is lost, shuffle them"
        )

    if log.reward_range is None:
        if terms is None:  # by the delta method
            terms = weights * (log.rewards - snips) / (mean_weight or 1)
        interval = intervals.approximate(value, terms, delta)
    else:
        least, most = log.reward_range
        scaled = (log.rewards - least) / (most - least)
        ends = intervals.guaranteed(weights, scaled, delta, target.shared_draws)
        # It does not rest on `value`. Widening it to hold that keeps the guarantee.
        points = np.append(least + (most - least) * np.array(ends), value).clip(least, most)
        interval = float(np.nanmin(points)), float(np.nanmax(points))
    guaranteed = log.reward_range is not None
    return Estimate(value, interval, ips, snips, doubly_robust, size, len(log), delta, guaranteed)


def _weights_and_terms(
    target: PolicyTarget | ArrayTarget, log: Log, policy: Any
) -> tuple[Floats, Floats]:
    """Each row's importance weight, and its term of the doubly robust estimate."""
    weights, terms = np.empty(len(log)), np.empty(len(log))
    first = slice(0, 1)
    chances = target.chances(first)
    weights[first] = _of_logged_arms(chances, log, first) / log.probabilities[first]
    # The first row has nothing earlier to learn from. Guessing 0 would make the estimate depend
    # on where the rewards' zero lies, so that row's term is its reward.
    terms[first] = log.rewards[first]
    model = reward_model(log, policy, chances.shape[-1])

    for learnt, stage in _stages(len(log)):
        model.learn(learnt)
        earlier = log.rewards[: stage.start]
        least, most = earlier.min(), earlier.max()
        size = max(1, min(_BLOCK_CHANCES // chances.shape[-1], _BLOCK_ROWS))
        if chances.ndim == model.predict(first).ndim == 1:  # nothing is held for each row
            size = len(log)
        for start in range(stage.start, stage.stop, size):
            rows = slice(start, min(start + size, stage.stop))
            chances = target.chances(rows)
            weights[rows] = _of_logged_arms(chances, log, rows) / log.probabilities[rows]
            # Measured from `least`, so that chances that only nearly add up to 1 do no harm.
            guesses = _with_width(model.predict(rows).clip(least, most) - least, chances.shape[-1])
            errors = log.rewards[rows] - least - _of_logged_arms(guesses, log, rows)
            expected = least + np.einsum("...k,...k->...", chances, guesses)
            terms[rows] = expected + weights[rows] * errors
    return weights, terms


def _with_width(guesses: Floats, n_arms: int) -> Floats:
    """A policy of the user's may have more or fewer arms in some rows than the model knows."""
    if (missing := n_arms - guesses.shape[-1]) > 0:
        return np.concatenate([guesses, np.zeros((*guesses.shape[:-1], missing))], axis=-1)
    return guesses[..., :n_arms]


def _stages(n_rows: int) -> Iterator[tuple[slice, slice]]:
    """Stretches of rows that grow by a quarter, each with the one before it."""
    before = slice(0, 1)
    while before.stop < n_rows:
        stage = slice(before.stop, min(before.stop * 5 // 4 + 1, n_rows))
        yield before, stage
        before = stage


def _of_logged_arms(table: Floats, log: Log, rows: slice) -> Floats:
    """The logged arm's entry in each row of `table`, or in the one vector that they share."""
    arms, n_arms = log.arms[rows], table.shape[-1]
    if arms.max() >= n_arms:
        place = int(np.argmax(arms >= n_arms))
        raise IndexError(
            f"row {rows.start + place}: arms must be from 0 to {n_arms - 1}, as the policy's are, "
            f"not {arms[place]}"
        )
    return table[arms] if table.ndim == 1 else table[np.arange(len(arms)), arms]


def _poor_overlap(weights: Floats, size: float) -> str | None:
    """Both tests are heuristics. With overlap and true probabilities, weights average 1."""
    n, mean = len(weights), float(weights.mean())
    if size < min(100, n / 20):
        return f"the {counted(n, 'row')} count as only {figure(size)}"
    if abs(mean - 1) > max(0.05, 4 * _standard_error(weights), 10 / n):
        return (
            f"the importance weights average {figure(mean)} and should average 1, so check that "
            "`probabilities` are the logger's and that `among` is what it chose from"
        )
    return None


def _seems_sorted(terms: Floats, without_model: Floats) -> bool:
    """A heuristic. In a log's true order, the reward model moves the estimate only by chance."""
    shifts = terms - without_model
    rounding = 1e-9 * float(np.abs(terms).max())
    # The margins are wide, since large weights that a log lacks make standard errors too small.
    chance = max(8 * _standard_error(shifts), 3 * _standard_error(terms), rounding)
    return len(terms) >= 100 and abs(float(shifts.mean())) > chance


def _standard_error(values: Floats) -> float:
    return float(values.std()) / math.sqrt(len(values))
