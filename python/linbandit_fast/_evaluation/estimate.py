"""`evaluate` and its result."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from linbandit_fast._evaluation import intervals
from linbandit_fast._evaluation.ids import ids_of, is_policy, known_ids
from linbandit_fast._evaluation.log import Log
from linbandit_fast._evaluation.reward_models import learner
from linbandit_fast._evaluation.target import ArrayTarget, PolicyTarget, Target
from linbandit_fast._evaluation.terms import Terms, terms_of
from linbandit_fast._support import checks
from linbandit_fast._support.checks import Floats
from linbandit_fast._support.text import aligned, counted, figure
from linbandit_fast._support.warnings import warn

# With fewer rows, the mean may well lie outside the range of the rewards that were seen.
_ROWS_THAT_SHOW_THE_RANGE = 20


@dataclass(frozen=True, repr=False)
class Estimate:
    """What a policy would have earned for each slot of a log, or its lead over a baseline."""

    value: float
    interval: tuple[float, float]
    ips: float
    snips: float
    doubly_robust: float | None
    effective_size: float
    _rows: int
    _delta: float
    _guaranteed: bool
    _paired: bool = False

    def __repr__(self) -> str:
        low, high = self.interval
        # Enough digits to show how the estimates differ, beside their doubt.
        like = 10 * (high - low) if 0 < high - low < abs(self.value) / 10 else None
        kind = "guaranteed" if self._guaranteed else "approximate; reward_range gives a guarantee"
        level = f"{100 * (1 - self._delta):.10g}% interval"
        lines = [
            ("difference" if self._paired else "mean reward", figure(self.value, like)),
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
    baseline: Any = None,
    learn: bool = False,
    reward_range: tuple[float, float] | None = None,
    delta: float = 0.05,
    seed: checks.Seed = None,
) -> Estimate:
    """Estimate the mean reward that `policy` would have earned, from another policy's log.

    Each row of the log has one of `arms`, its reward, and the probability with which the logger
    chose it, as `decide` returns. For slates, each of the three has a column for each slot, and a
    slot's reward is taken to depend only on its own arm, place and context. `contexts` has an entry
    for each row. `among` is what `policy` may choose from: one list or mask of arms, or one for
    each row. `Agent.log` gives all of these.

    `policy` is anything with a `probabilities` method, such as a `Bandit`; an array of its chance
    of each logged arm; or an array with a further axis, of its chance of every arm. It is never
    changed. With `learn`, a copy is scored on each row and then learns from it: `value` is then the
    average worth of policies trained on the earlier rows, not what the policy would earn by
    exploring for itself. `seed` fixes the draws that give a Thompson policy's chances.

    With `baseline`, which is another such policy or `"logged"`, every estimate is of how much more
    `policy` earns than that. Both meet the same rows, so this is sharper than two estimates.

    The result has `ips`, `snips` and `doubly_robust`, which needs the chance of every arm; `value`,
    which is the last of those that exists, kept within what rewards allow; `effective_size`; and
    `interval`. Poor overlap between a policy and the log is a warning.

    **Guarantee.** Suppose that the probabilities are right, that every reward that any arm could
    pay lies in `reward_range`, that no row was left out or moved for its arm or reward, and that
    the policies were made without this log. Then `interval` holds the truth with probability
    1 - `delta`, even if the logger was learning. Without `reward_range` it is an approximation.

    >>> import linbandit_fast as lb
    >>> arms, rewards = [0, 1, 1, 0] * 100, [0, 1, 0, 0] * 100
    >>> always_1 = [[0, 1]] * 400
    >>> estimate = lb.evaluate(always_1, arms, rewards, [0.5] * 400, reward_range=(0, 1))
    >>> estimate.ips, estimate.effective_size
    (0.5, 200.0)
    """
    delta, learn = checks.probability(delta, "delta"), checks.flag(learn, "learn")
    policies = {"policy": policy}
    if isinstance(baseline, str):
        if baseline != "logged":
            raise ValueError(f'baseline must be a policy or "logged", not {baseline!r}')
    elif baseline is not None:
        policies["baseline"] = baseline
    ids = known_ids(arms, [*policies.values()])
    log = Log(arms, rewards, probabilities, among, reward_range, ids)
    if learn:
        _check_learning(policy, log)
    if among is not None and not log.among_varies and not any(map(is_policy, policies.values())):
        raise ValueError("among restricts a policy's choices, and an array has made its own")

    draws = checks.whole_seed(seed)  # the same for both, so that equal policies do not differ
    targets: list[Target] = [
        PolicyTarget(each, name, log, contexts, learn, draws)
        if is_policy(each)
        else ArrayTarget(each, name, log)
        for name, each in policies.items()
    ]
    reader = next((each for each in policies.values() if ids_of(each)), policy)
    terms = terms_of(targets, log, partial(learner, reader, contexts, log))
    sizes = [_effective_size(*each) for each in zip(terms.weights, policies, strict=True)]
    if isinstance(baseline, str):
        terms.weights.append(np.ones(log.arms.shape))
        if terms.expected is not None and terms.fitted is not None:
            terms.expected.append(terms.fitted)
    shared_draws = [target.shared_draws for target in targets if target.shared_draws]
    return _estimate(log, terms, min(sizes), shared_draws, delta)


def _estimate(
    log: Log, terms: Terms, size: float, shared_draws: list[int], delta: float
) -> Estimate:
    rewards, paired = log.rewards, len(terms.weights) == 2
    ips = float(np.mean(_lead(terms.weights) * rewards))
    normalised = [each / mean if (mean := each.mean()) else each for each in terms.weights]
    levels = [float(np.mean(each * rewards)) if each.any() else math.nan for each in normalised]
    snips = float(_lead(levels))
    if terms.expected is None or terms.fitted is None:  # by the delta method
        doubly_robust, weights = None, _lead(normalised)
        errors = rewards - levels[0]
        parts = _lead([w * (rewards - level) for w, level in zip(normalised, levels, strict=True)])
    else:
        weights, errors = _lead(terms.weights), rewards - terms.fitted
        parts = _lead(terms.expected) + weights * errors
        doubly_robust = float(parts.mean())

    least, most = log.reward_range or (float(rewards.min()), float(rewards.max()))
    limits = (least - most, most - least) if paired else (least, most)
    value = float(np.clip(snips if doubly_robust is None else doubly_robust, *limits))
    if log.reward_range is not None:
        ends = _guaranteed(terms, (rewards - least) / (most - least), shared_draws, delta)
        # It does not rest on `value`. Widening it to hold that keeps the guarantee.
        points = np.append((0 if paired else least) + (most - least) * np.array(ends), value)
        points = points.clip(*limits)
    elif len(log) == 1 or least == most or math.isnan(value):
        points = np.array([-math.inf, math.inf])  # nothing shows how large a reward can be
    else:
        margins = intervals.approximate(parts, weights, rewards, errors, shared_draws, delta)
        # What a baseline may earn more, the policy may lead by less.
        for each, way in zip(terms.weights, (1, -1), strict=False):
            margins += intervals.unseen_margins(each, rewards)[::way]
        points = value + margins * [-1, 1]
        if len(log) >= _ROWS_THAT_SHOW_THE_RANGE:
            points = points.clip(*limits)
    interval = float(np.nanmin(points)), float(np.nanmax(points))
    guaranteed = log.reward_range is not None
    return Estimate(
        value, interval, ips, snips, doubly_robust, size, len(log), delta, guaranteed, paired
    )


def _guaranteed(
    terms: Terms, rewards: Floats, shared_draws: list[int], delta: float
) -> tuple[float, float]:
    if len(terms.weights) == 1:
        draws = min(shared_draws, default=None)
        return intervals.guaranteed(terms.weights[0], rewards, delta, draws)
    shared = np.minimum(*terms.weights) if terms.shared is None else terms.shared
    excess = _lead(terms.weights)
    return intervals.guaranteed_difference(excess, shared, rewards, delta, shared_draws)


def _lead(each: list[Any]) -> Any:
    """The policy's, less the baseline's if there is one."""
    return each[0] if len(each) == 1 else each[0] - each[1]


def _effective_size(weights: Floats, name: str) -> float:
    """In rows. It warns of poor overlap, by two heuristics."""
    n, mean = len(weights), float(weights.mean())
    size = n / float(np.mean((weights / mean) ** 2)) if mean else 0.0
    if size < min(100, n / 20):
        trouble = f"the {counted(n, 'row')} count as only {figure(size)}"
    elif abs(intervals.surplus(weights)) > max(0.05, 10 / n):
        trouble = (
            f"the importance weights average {figure(mean)} and should average 1, so check that "
            "`probabilities` are the logger's and that `among` is what it chose from"
        )
    else:
        return size
    warn(
        f"poor overlap between the {name} and the log: {trouble}. Log more rows, log with a "
        "higher `floor`, or judge a policy that is nearer to the logger"
    )
    return size


def _check_learning(policy: Any, log: Log) -> None:
    """A learner can tell what comes next in a sorted log, and would earn what no policy can."""
    if not is_policy(policy):
        raise TypeError("with `learn=True`, policy must have probabilities and update methods")
    arms, rewards = log.arms[:, 0], log.rewards.sum(axis=1)
    surprising = np.log(log.probabilities[:, 0]).sum() < -100
    if _is_grouped(rewards) or (surprising and _is_grouped(arms)):
        raise ValueError(
            "with `learn=True`, rows must be in the order of the decisions, and these are sorted "
            "by reward or by arm; if that order is lost, shuffle them"
        )


def _is_grouped(column: Any) -> bool:
    """Whether equal values stand together, or all values in order, as chance would not have it."""
    counts = np.unique(column, return_counts=True)[1]
    steps = np.diff(column)
    if len(counts) > len(column) / 2:
        return len(column) >= 20 and bool((steps >= 0).all() or (steps <= 0).all())
    others = len(column) - counts.max()
    return bool(others >= 10 and np.count_nonzero(steps) < len(counts))
