"""LinGapE: best-arm identification that chooses every single pull."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from linbandit_fast import _checks, _native
from linbandit_fast._blocks import posterior as _posterior
from linbandit_fast._blocks.arms import ArmSet, snapshot
from linbandit_fast._blocks.posterior import Posterior
from linbandit_fast._checks import Seed
from linbandit_fast._identifiers.distinct_arms import DistinctArms
from linbandit_fast._policies.per_round import FixedArms
from linbandit_fast._saving import Saved


class LinGapE(FixedArms):
    """Best-arm identification one pull at a time (Xu, Honda and Sugiyama 2018).

    The leader is the best arm under ridge regression, and the challenger is the arm whose lead over
    it has the largest upper bound. The search stops when that bound is at most `epsilon`. Until
    then it pulls the arm that most shrinks the uncertainty about that lead. A round costs O(K d²).

    The answer is within `epsilon` of the best with probability 1 − `delta`, provided that the means
    are linear, the noise is `noise_sd`-sub-Gaussian, and ‖θ‖ ≤ `theta_bound`. With a bound that is
    too small it stops early, and can be wrong. `prior_sd` sets the ridge, as in `Posterior`.

    >>> search = LinGapE([[1, 0], [0, 1]], theta_bound=1, seed=0)
    >>> while not search.done:
    ...     arm = search.select()
    ...     search.update(arm, reward=[0.0, 1.0][arm])
    >>> search.recommend()
    1
    """

    def __init__(
        self,
        arms: ArmSet | ArrayLike,
        *,
        delta: float = 0.05,
        epsilon: float = 0.0,
        noise_sd: float = 1.0,
        seed: Seed = None,
        theta_bound: float,
        prior_sd: float = 1.0,
    ) -> None:
        self._aim(snapshot(arms), delta, epsilon, theta_bound)
        self._posterior = Posterior(self._arms.dim, noise_sd=noise_sd, prior_sd=prior_sd)
        self._start(_checks.random_state(seed))

    def _aim(self, arms: ArmSet, delta: float, epsilon: float, theta_bound: float) -> None:
        self._goal = {
            "delta": _checks.probability(delta, "delta"),
            "epsilon": _checks.non_negative(epsilon, "epsilon"),
            "theta_bound": _checks.non_negative(theta_bound, "theta_bound"),
        }
        if not arms.active.any():
            raise ValueError("every row of arms is retired; add one")
        # Identical arms count as one, so that they cannot challenge each other for ever.
        arms.retire(np.setdiff1d(np.arange(len(arms)), DistinctArms(arms).rows))
        self._arms = arms

    @property
    def done(self) -> bool:
        """Whether the search has ended."""
        return self._core.verdict()[1]

    def recommend(self) -> int:
        """The leader."""
        return self._core.verdict()[0]

    def _count_arms(self) -> int:
        return len(self._arms)

    def _assemble(self) -> _native.Policy:
        return _native.Policy.lingape(
            posterior=self._posterior._core, arms=self._arms._core, **self._goal
        )

    def _dump(self) -> dict[str, Any]:
        return {"arms": self._arms, "posterior": self._posterior, **self._goal, **super()._dump()}

    def _restore(self, saved: Saved) -> None:
        self._aim(saved.object("arms", ArmSet), **saved.values("delta", "epsilon", "theta_bound"))
        self._posterior = _posterior.checked(
            saved.object("posterior", Posterior), "posterior", self._arms.dim
        )
        super()._restore(saved)
