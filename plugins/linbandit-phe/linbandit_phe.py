"""Perturbed-history exploration, built on the public blocks of linbandit-fast."""

import math
from collections import Counter

import numpy as np

import linbandit_fast as lb


class PerturbedHistory:
    """Each round, add fresh coin flips to every past reward, refit, and play the best arm.

    After LinPHE (Kveton, Szepesvari, Ghavamzadeh and Boutilier 2019). The paper adds pseudo-rewards
    of 0 or 1 to rewards between 0 and 1. This variant takes rewards on any scale: a flip is plus or
    minus `perturbation * noise_sd`, and the prior mean is perturbed too, which replaces the paper's
    opening pulls. It is a heuristic, to which the paper's regret bound does not carry over.
    """

    def __init__(
        self,
        arms: lb.ArmSet,
        *,
        perturbation: float = 0.7,
        noise_sd: float = 1.0,
        prior_sd: float = 1.0,
        seed: int | None = None,
    ) -> None:
        if not 0 < perturbation < math.inf:
            raise ValueError(f"perturbation must be a positive number, not {perturbation!r}")
        self._arms = arms
        self._perturbation = perturbation
        self._fit = lb.Posterior(arms.dim, noise_sd=noise_sd, prior_sd=prior_sd)
        self._pulls: Counter[int] = Counter()
        self._rng = np.random.default_rng(seed)

    def select(self) -> int:
        """The best arm under a ridge fit to the perturbed history."""
        fit = self._fit
        # An arm's flips enter the fit only through their sum, which is one binomial draw.
        pulls = np.fromiter(self._pulls.values(), np.int64)
        flips = 2 * self._rng.binomial(pulls, 0.5) - pulls
        push = flips @ self._arms.features[list(self._pulls)] / fit.noise_sd
        push += self._rng.standard_normal(fit.dim) / fit.prior_sd
        # The fit is linear in the rewards, so the perturbation's effect can be added to it.
        return int(self._arms.argmax(fit.mean + self._perturbation * fit.covariance @ push))

    def update(self, arm: int, reward: float) -> None:
        """Record one reward."""
        self._fit.update(self._arms.features[arm], reward)
        self._pulls[arm] += 1


@lb.hookimpl
def linbandit_policies() -> dict[str, object]:
    return {"phe": PerturbedHistory}
