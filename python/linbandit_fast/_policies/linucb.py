"""Linear upper confidence bounds."""

from __future__ import annotations

from numpy.typing import ArrayLike

from linbandit_fast._blocks.arms import ArmSet
from linbandit_fast._checks import Floats, Seed
from linbandit_fast._policies.linear import Linear
from linbandit_fast._policies.rules import Model, Optimism


class LinUCB(Linear):
    """Pulls the arm whose predicted mean plus α widths is largest.

    α is `exploration` or, if that is None, the radius of Abbasi-Yadkori, Pál and Szepesvári (2011).
    With it, every arm's bound holds in every round with probability 1 − `delta`, provided that the
    means are linear, the noise is `noise_sd`-sub-Gaussian, weights are 1, nothing is forgotten,
    and ‖θ − `prior_mean`‖ ≤ `theta_bound`. The default bound, `prior_sd` · √d, is only a guess.
    The radius is cautious, and an `exploration` of 1 or 2 usually has less regret.

    `noise_sd`, `prior_sd`, `prior_mean` and `forgetting` are those of `Posterior`.

    >>> policy = LinUCB([[1, 0], [0, 1], [1, 1]], exploration=1)
    >>> policy.update(0, reward=1)
    >>> policy.scores().round(4)
    array([1.2071, 1.    , 1.7247])
    """

    _rule_type = Optimism

    def __init__(
        self,
        arms: ArmSet | ArrayLike,
        *,
        noise_sd: float = 1.0,
        prior_sd: float = 1.0,
        prior_mean: ArrayLike | None = None,
        forgetting: float = 1.0,
        exploration: float | None = None,
        delta: float = 0.05,
        theta_bound: float | None = None,
        seed: Seed = None,
    ) -> None:
        model = Model(noise_sd, prior_sd, prior_mean, forgetting)
        super().__init__(arms, model, Optimism(exploration, delta, theta_bound), seed)

    def scores(self) -> Floats:
        """Every arm's upper bound, and −inf for a retired one."""
        return self._core.scores()
