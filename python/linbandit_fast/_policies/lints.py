"""Linear Thompson sampling."""

from __future__ import annotations

from numpy.typing import ArrayLike

from linbandit_fast._blocks.arms import ArmSet
from linbandit_fast._checks import Seed
from linbandit_fast._policies.linear import Linear
from linbandit_fast._policies.rules import Model, Thompson


class LinTS(Linear):
    """Linear Thompson sampling: draws one θ from the posterior and pulls the best arm under it.

    `noise_sd`, `prior_sd`, `prior_mean` and `forgetting` are those of `Posterior`. `exploration`
    multiplies the spread of the draws. At 1, each arm is pulled with the posterior probability
    that it is best, and the regret bound is Bayesian: it holds on average over the prior. The
    worst-case bound needs an inflated posterior (Agrawal and Goyal 2013).

    >>> policy = LinTS([[1, 0], [0, 1]], noise_sd=0.1, seed=0)
    >>> for _ in range(20):
    ...     arm = policy.select()
    ...     policy.update(arm, reward=[0.0, 1.0][arm])
    >>> policy.select()
    1
    """

    _rule_type = Thompson

    def __init__(
        self,
        arms: ArmSet | ArrayLike,
        *,
        noise_sd: float = 1.0,
        prior_sd: float = 1.0,
        prior_mean: ArrayLike | None = None,
        forgetting: float = 1.0,
        exploration: float = 1.0,
        seed: Seed = None,
    ) -> None:
        model = Model(noise_sd, prior_sd, prior_mean, forgetting)
        super().__init__(arms, model, Thompson(exploration), seed)
