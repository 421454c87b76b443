"""What a `Problem` keeps from its policies: the true means of listed, drifting or unlisted arms."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from linbandit_fast import _native
from linbandit_fast._arms.arm_set import ArmSet
from linbandit_fast._arms.spaces import SLACK, Space
from linbandit_fast._simulation.noises import Bernoulli, Noise
from linbandit_fast._support import checks
from linbandit_fast._support.checks import Floats, Ints
from linbandit_fast._support.names import aligned

Thetas = ArrayLike | Callable[[int], ArrayLike]


class Listed:
    """Rows with a mean each. A `gap` is how far a row trails the best active one."""

    def __init__(self, arms: ArmSet, means: Floats) -> None:
        self.arms, self.means, self.active = arms, means, _active(arms)
        live = means[self.active]
        with np.errstate(over="ignore"):  # such means are refused by `check`
            self.gaps: Floats = live.max() - means
        # Gaps that differ by less than this are equal but for rounding.
        self.rounding = 16 * float(np.spacing(np.abs(live).max()))

    @classmethod
    def linear(cls, arms: ArmSet, theta: Floats) -> Listed:
        # Unlike BLAS, einsum gives identical arms identical means and does not copy float32 arms.
        means = np.einsum("kd,d->k", arms.features, theta)
        return cls(arms, checks.array(means, "means", (None,)))

    def check(self, noise: Noise) -> None:
        check_means(self.means, noise, self.active)

    def judged(self, answer: Any) -> tuple[int, float]:
        """A recommendation, checked, and the least that its gap can be."""
        row = checked_row(answer, self.active, "recommend()")
        return row, self.gaps[row] - self.rounding

    def has_tied_best(self) -> bool:
        best = self.arms.features[self.active & (self.gaps <= self.rounding)]
        return bool((best != best[0]).any())


class Drifting:
    """Rows whose means are linear in a θ that changes with the round."""

    def __init__(self, arms: ArmSet, thetas: Thetas) -> None:
        self.arms, self.active = arms, _active(arms)
        self._thetas: Any = thetas
        if not callable(thetas):
            thetas = aligned(thetas, arms.feature_names, "thetas")
            self._thetas = checks.array(thetas, "thetas", (None, arms.dim)).copy()

    def check(self, noise: Noise) -> None:
        """The means are checked as they are played."""

    def require(self, horizon: int) -> None:
        if not callable(self._thetas) and len(self._thetas) < horizon:
            raise ValueError(
                f"thetas has {len(self._thetas):,} rows, too few for a horizon of {horizon:,}"
            )

    def thetas(self, rounds: range) -> Floats:
        if not callable(self._thetas):
            return np.asarray(self._thetas[rounds.start : rounds.stop])
        thetas, names = np.empty((len(rounds), self.arms.dim)), self.arms.feature_names
        for theta, t in zip(thetas, rounds, strict=True):
            name = f"thetas({t})"
            theta[:] = checks.array(aligned(self._thetas(t), names, name), name, theta.shape)
        return thetas

    def means(self, rounds: range) -> Floats:
        return np.asarray(np.einsum("td,kd->tk", self.thetas(rounds), self.arms.features))

    def longest_theta(self, horizon: int) -> float:
        blocks = (range(horizon)[start : start + 1024] for start in range(0, horizon, 1024))
        return max(float(np.linalg.norm(self.thetas(block), axis=1).max()) for block in blocks)


class Unlisted:
    """The points of a space, whose means are linear in `theta`."""

    def __init__(self, space: Space, theta: Floats) -> None:
        self.arms, self.theta = space, theta
        ends = space.argmax([-theta, theta])
        self._extremes = self.means(ends)
        # What a solver's tolerance, or else rounding, may do to a mean.
        precision = SLACK if space._core is None else 16 * np.finfo(np.float64).eps
        self._size = float((np.abs(ends) @ np.abs(theta)).max())
        self.rounding = float(precision * self._size)
        self.gaps(ends)

    def check(self, noise: Noise) -> None:
        low, high = self._extremes
        if isinstance(noise, Bernoulli) and not -self.rounding <= low <= high <= 1 + self.rounding:
            raise ValueError(
                f"Bernoulli noise needs means from 0 to 1, and these run from {low:g} to {high:g}: "
                "rescale theta, or use gaussian or uniform noise"
            )
        _require_moderate(self._extremes)

    def means(self, points: Floats) -> Floats:
        out = np.empty(len(points))
        _native.point_means(points, self.theta, out)
        return out

    def gaps(self, points: Floats) -> Floats:
        """How far each point trails the best. One that is no arm is refused."""
        if not (inside := self.arms._holds(points)).all():
            raise ValueError(f"{points[inside.argmin()]} is not a point of {self.arms!r}")
        gaps: Floats = self._extremes[1] - self.means(points)
        if gaps.min(initial=0) < -2 * SLACK * self._size:
            raise ValueError(
                f"{points[gaps.argmin()]} beats the best point of {self.arms!r}: either it is "
                "outside that space, or the oracle is not an argmax"
            )
        return gaps.clip(0)

    def checked(self, answer: Any, source: str) -> Floats:
        """What a policy returned, as a vector of the caller's own."""
        return checks.array(answer, f"the point from {source}", (self.arms.dim,)).copy()

    def judged(self, answer: Any) -> tuple[list[float], float]:
        point = self.checked(answer, "recommend()")
        return point.tolist(), self.gaps(point[None])[0] - self.rounding

    def has_tied_best(self) -> bool:
        return False


def _active(arms: ArmSet) -> NDArray[np.bool_]:
    if not (active := np.array(arms.active)).any():
        raise ValueError("arms are all retired: a problem needs one that can be pulled")
    return active


def _require_moderate(means: Floats) -> None:
    if not np.abs(means).max() <= 1e150:
        raise ValueError("means beyond 1e150 would overflow the regret: rescale them")


def check_means(
    means: Floats,
    noise: Noise,
    playable: NDArray[np.bool_] | bool = True,
    rounds: range | None = None,
) -> None:
    """Refuses means that `noise` cannot serve. A matrix has a row for each case, or of `rounds`."""
    _require_moderate(means)
    if isinstance(noise, Bernoulli) and (outside := playable & ((means < 0) | (means > 1))).any():
        *row, arm = place = np.unravel_index(outside.argmax(), means.shape)
        when = f" in round {rounds[row[0]]}" if rounds else f" in case {row[0]}" if row else ""
        raise ValueError(
            f"Bernoulli noise needs means from 0 to 1, and arm {arm} has {means[place]:g}{when}: "
            "rescale the means, or use gaussian or uniform noise"
        )


def checked_row(answer: Any, active: NDArray[np.bool_], source: str) -> int:
    """What a policy returned, as the row of an arm that can be pulled."""
    last = len(active) - 1
    rule = f"{source} returned {answer!r}, but must return an int from 0 to {last}"
    if isinstance(answer, bool) or not isinstance(answer, int | np.integer):
        raise TypeError(rule)
    row = int(answer)
    if not 0 <= row <= last:
        raise IndexError(rule)
    if not active[row]:
        raise ValueError(f"{source} returned the retired arm {row}: choose among `arms.active`")
    return row


def checked_rows(answer: Any, active: NDArray[np.bool_]) -> Ints:
    """`checked_row` for a batch."""
    rows = checks.rows(answer, "the arms from select_many()", len(active))
    if not (playable := active.take(rows)).all():
        checked_row(rows[playable.argmin()], active, "select_many()")
    return rows
