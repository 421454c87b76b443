"""The linear policies whose arms last, and share one θ."""

from __future__ import annotations

from typing import Any, NamedTuple, Self

from numpy.typing import ArrayLike

from linbandit_fast import _native
from linbandit_fast._arms.arm_set import ArmSet, snapshot
from linbandit_fast._arms.spaces import Space
from linbandit_fast._models.posterior import Features, Model, Posterior, checked
from linbandit_fast._policies.base import LIVE_POSTERIOR, MODEL, FixedArms
from linbandit_fast._policies.on_space import OnSpace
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


class CatalogueOrSpace:
    """Makes the shape that suits the arms of `LinTS`."""

    @staticmethod
    def fresh(arms: ArmSet | ArrayLike | Space, model: Model) -> Catalogue | OnSpace:
        if isinstance(arms, Space):
            return OnSpace(arms, model.prior(arms.dim))
        return Catalogue.fresh(arms, model)

    @staticmethod
    def restored(saved: Saved) -> Catalogue | OnSpace:
        return (OnSpace if isinstance(saved["arms"], Space) else Catalogue).restored(saved)


class LinTS(FixedArms):
    """Linear Thompson sampling: draws one θ from the posterior and pulls the best arm under it.

    `noise_sd`, `prior_sd`, `prior_mean`, `forgetting` and `auto` are those of `Posterior`.
    `exploration` multiplies the spread of the draws. At 1, each arm is pulled with the posterior
    probability that it is best, and with fixed scales the regret bound is Bayesian: it holds on
    average over the prior. The worst-case bound needs an inflated posterior (Agrawal and Goyal
    2013).

    `arms` may be one of `lb.spaces`. An arm is then its vector, in `select` and `update` alike.

    >>> policy = LinTS([[1, 0], [0, 1]], seed=0)
    >>> for _ in range(20):
    ...     arm = policy.select()
    ...     policy.update(arm, reward=[0.0, 1.0][arm])
    >>> policy.select()
    1
    """

    _RULE, _SHAPE = Thompson, CatalogueOrSpace
    _shape: Any
    posterior = LIVE_POSTERIOR
    noise_sd, prior_sd = Setting[float](MODEL), Setting[float](MODEL)
    prior_mean, forgetting = Setting[Floats](MODEL), Setting[float](MODEL)
    auto, feature_names = Setting[bool](MODEL), Setting[Names](MODEL)
    exploration = Setting[float]("_rule", setter="_set_exploration")

    def __init__(
        self,
        arms: ArmSet | ArrayLike | Space,
        *,
        noise_sd: float | None = None,
        prior_sd: float | None = None,
        prior_mean: ArrayLike | None = None,
        forgetting: float = 1.0,
        exploration: float = 1.0,
        auto: bool | None = None,
        seed: Seed = None,
    ) -> None:
        model = Model(noise_sd, prior_sd, prior_mean, forgetting, auto)
        self._hold(Thompson(exploration), CatalogueOrSpace.fresh(arms, model), seed)

    @property
    def arms(self) -> Any:
        """The space; or the policy's own `ArmSet`, on which `add` and `retire` act at once."""
        return self._shape.arms

    def select_many(self, n: int) -> Any:
        """`n` independent choices, as from `n` calls of `select`."""
        if isinstance(self._shape, OnSpace):
            return self._shape.select_many(self._core, n)
        return super().select_many(n)

    def update_many(self, arms: ArrayLike, rewards: ArrayLike) -> None:
        """Reports several pulls; or none, if one is refused."""
        if isinstance(self._shape, OnSpace):
            return self._shape.update_many(self._core, arms, rewards)
        return super().update_many(arms, rewards)

    # On a space, `select` and `update` come here.
    def _select(self, among: object) -> Any:
        return self._shape.select(self._core, among)

    def _update(self, arm: ArrayLike, reward: float) -> None:
        self._shape.update(self._core, arm, reward)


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
