"""The linear policies whose arms last, and share one θ."""

from __future__ import annotations

from typing import Any, NamedTuple, Self

from numpy.typing import ArrayLike

from linbandit_fast import _native
from linbandit_fast._arms.arm_set import ArmSet, snapshot
from linbandit_fast._models.posterior import Features, Model, Posterior, checked
from linbandit_fast._policies.base import LIVE_POSTERIOR, MODEL, FixedArms
from linbandit_fast._policies.rules import Optimism, Thompson, optimism
from linbandit_fast._saving import Saved
from linbandit_fast._support.checks import Floats, Seed
from linbandit_fast._support.names import Names
from linbandit_fast._support.settings import Setting


class Catalogue(NamedTuple):
    """The shape: a set of arms and one posterior."""

    arms: ArmSet
    posterior: Posterior

    @classmethod
    def fresh(cls, arms: ArmSet | ArrayLike, model: Model) -> Catalogue:
        own = snapshot(arms)
        posterior = model.prior(own.dim, own.feature_names)
        return cls(own, posterior).holding(posterior)

    def holding(self, posterior: Posterior) -> Self:
        """This shape with another posterior, whose scales will allow for every arm."""
        posterior._core.expect(self.arms._core)
        return self._replace(posterior=posterior)

    @property
    def n_arms(self) -> int:
        return len(self.arms)

    def native(self, rule: Thompson | Optimism) -> _native.Policy:
        return _native.Linear.catalogue(self.posterior._core, rule.native(), self.arms._core)

    def fields(self) -> dict[str, Any]:
        return self._asdict()

    @classmethod
    def restored(cls, saved: Saved) -> Catalogue:
        arms, posterior = saved.object("arms", ArmSet), saved.object("posterior", Posterior)
        return cls(arms, checked(posterior, "posterior", Features(arms.dim, arms._feature_names)))


class LinTS(FixedArms):
    """Linear Thompson sampling: draws one θ from the posterior and pulls the best arm under it.

    `noise_sd`, `prior_sd`, `prior_mean`, `forgetting` and `auto` are those of `Posterior`.
    `exploration` multiplies the spread of the draws. At 1, each arm is pulled with the posterior
    probability that it is best, and with fixed scales the regret bound is Bayesian: it holds on
    average over the prior. The worst-case bound needs an inflated posterior (Agrawal and Goyal
    2013).

    >>> policy = LinTS([[1, 0], [0, 1]], seed=0)
    >>> for _ in range(20):
    ...     arm = policy.select()
    ...     policy.update(arm, reward=[0.0, 1.0][arm])
    >>> policy.select()
    1
    """

    _RULE, _SHAPE = Thompson, Catalogue
    _shape: Catalogue
    posterior = LIVE_POSTERIOR
    noise_sd, prior_sd = Setting[float](MODEL), Setting[float](MODEL)
    prior_mean, forgetting = Setting[Floats](MODEL), Setting[float](MODEL)
    auto, feature_names = Setting[bool](MODEL), Setting[Names](MODEL)
    exploration = Setting[float]("_rule", setter="_set_exploration")

    def __init__(
        self,
        arms: ArmSet | ArrayLike,
        *,
        noise_sd: float | None = None,
        prior_sd: float | None = None,
        prior_mean: ArrayLike | None = None,
        forgetting: float = 1.0,
        exploration: float = 1.0,
        auto: bool | None = None,
        seed: Seed = None,
    ) -> None:
        shape = Catalogue.fresh(arms, Model(noise_sd, prior_sd, prior_mean, forgetting, auto))
        self._hold(Thompson(exploration), shape, seed)

    @property
    def arms(self) -> ArmSet:
        """The policy's own arms. They are live, so `add` and `retire` take effect at once."""
        return self._shape.arms


class LinUCB(FixedArms):
    """Pulls the arm whose predicted mean plus α widths is largest.

    `noise_sd`, `prior_sd`, `prior_mean`, `forgetting` and `auto` are those of `Posterior`, and
    `theta_bound` too asks for the textbook model. α is `exploration`, if that is given. Otherwise,
    with scales that are learnt, it varies around 1 from one update to the next, so that no arm is
    shut out for good. That is a heuristic, and takes no `delta`.

    With the textbook model, α is the radius of Abbasi-Yadkori, Pál and Szepesvári (2011). Every
    arm's bound then holds in every round with probability 1 − `delta` (by default 0.05), provided
    that the means are linear, the noise is `noise_sd`-sub-Gaussian, weights are 1, nothing is
    forgotten, and ‖θ − `prior_mean`‖ ≤ `theta_bound`. The default bound, `prior_sd` · √d, is only
    a guess. The radius is cautious, and an `exploration` of 1 or 2 usually has less regret.

    >>> policy = LinUCB([[1, 0], [0, 1], [1, 1]], exploration=1, auto=False)
    >>> policy.update(0, reward=1)
    >>> policy.scores().round(4)
    array([1.2071, 1.    , 1.7247])
    """

    _RULE, _SHAPE = Optimism, Catalogue
    _core: _native.Linear
    _shape: Catalogue
    posterior = LIVE_POSTERIOR
    noise_sd, prior_sd = Setting[float](MODEL), Setting[float](MODEL)
    prior_mean, forgetting = Setting[Floats](MODEL), Setting[float](MODEL)
    auto, feature_names = Setting[bool](MODEL), Setting[Names](MODEL)
    exploration = Setting[float | None]("_rule", setter="_set_exploration")
    delta, theta_bound = Setting[float]("_rule"), Setting[float | None]("_rule")

    def __init__(
        self,
        arms: ArmSet | ArrayLike,
        *,
        noise_sd: float | None = None,
        prior_sd: float | None = None,
        prior_mean: ArrayLike | None = None,
        forgetting: float = 1.0,
        exploration: float | None = None,
        delta: float | None = None,
        theta_bound: float | None = None,
        auto: bool | None = None,
        seed: Seed = None,
    ) -> None:
        model = Model(noise_sd, prior_sd, prior_mean, forgetting, auto)
        rule, model = optimism(exploration, delta, theta_bound, model)
        self._hold(rule, Catalogue.fresh(arms, model), seed)

    @property
    def arms(self) -> ArmSet:
        """The policy's own arms. They are live, so `add` and `retire` take effect at once."""
        return self._shape.arms

    def scores(self) -> Floats:
        """Every arm's upper bound, and −inf for a retired one."""
        return self._core.scores(self.arms._core)
