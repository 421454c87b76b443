"""The methods of the policies that decide every round. Each checks its arguments and calls Rust."""

from __future__ import annotations

import copy
import dataclasses
from typing import Any, ClassVar, cast, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from linbandit_fast import _native
from linbandit_fast._models.posterior import Posterior, checked
from linbandit_fast._saving import Saveable, Saved
from linbandit_fast._support import checks
from linbandit_fast._support.checks import Floats, Ints, Seed
from linbandit_fast._support.names import Names
from linbandit_fast._support.settings import Setting

# A lottery holds one row for each slot of each draw.
MAX_DRAWS = 10**8
# Where a linear policy finds the settings of its model.
MODEL = "_shape.posterior"


class PerRound(Saveable):
    """Holds a rule and a shape, and the native policy that they make.

    A rule is a dataclass of settings. A shape holds what is scored and what is known of it: it has
    `native(rule)`, and `fields()` and `restored(saved)` for saving.
    """

    _RULE: ClassVar[type]
    _SHAPE: ClassVar[Any]
    _core: Any

    def _hold(self, rule: Any, shape: Any, seed: Seed) -> None:
        self._assemble(rule, shape, checks.seed_state(seed))

    def _assemble(self, rule: Any, shape: Any, random_state: bytes | None) -> None:
        core = shape.native(rule)
        core.set_random_state(random_state)
        self._rule, self._shape, self._core = rule, shape, core

    def reseed(self, seed: Seed) -> None:
        """Starts a new sequence of random choices.

        A seeded policy carries on exactly when it is loaded, copied, unpickled or forked. With a
        seed of None, each of those takes fresh randomness.
        """
        self._core.set_random_state(checks.seed_state(seed))

    def _set_exploration(self, exploration: float | None) -> None:
        self._rule = dataclasses.replace(self._rule, exploration=exploration)
        self._core.set_rule(self._rule.native())

    def __getstate__(self) -> dict[str, Any]:
        # A subclass's pickle holds its private attributes, but these come back from the fields.
        return {n: v for n, v in super().__getstate__().items() if n not in ("_rule", "_shape")}

    def _dump(self) -> dict[str, Any]:
        random = dump_random(self._core.random_state())
        return {**self._shape.fields(), **vars(self._rule), "random": random}

    def _restore(self, saved: Saved) -> None:
        settings = saved.values(*(field.name for field in dataclasses.fields(self._RULE)))
        self._assemble(self._RULE(**settings), self._SHAPE.restored(saved), restore_random(saved))


def dump_random(state: bytes | None) -> NDArray[np.uint8] | None:
    """The saved field `random`. An unseeded policy has no state to keep."""
    return None if state is None else np.frombuffer(state, np.uint8)


def restore_random(saved: Saved) -> bytes | None:
    if saved["random"] is None:
        return None
    random = saved.array("random", (32,), np.uint8)
    if not random.any():
        raise ValueError("random must not be all zeros")
    return random.tobytes()


def _posterior(policy: PerRound) -> Any:
    """What the policy knows. It is live, and assigning installs a copy, with its settings."""
    return policy._shape.posterior


def _install(policy: PerRound, posterior: Posterior) -> None:
    features = policy._shape.posterior._features
    own = copy.copy(checked(posterior, "posterior", features))
    own._features = dataclasses.replace(features, names=features.names or own._features.names)
    policy._assemble(policy._rule, policy._shape.holding(own), policy._core.random_state())


# The attribute `posterior` of the policies whose arms share one θ.
LIVE_POSTERIOR = cast(Posterior, property(_posterior, _install))


class FixedArms(_native.Rounds, PerRound):
    """A policy that needs no context. Its shape has `n_arms`.

    `select` and `update` are in `rust/bindings/src/rounds.rs`, since two Python frames would be a
    sixth of a small round. They call the next two methods for all but the usual arguments.
    """

    _plays_natively = True
    _core: _native.Policy

    def _check_among(self, among: ArrayLike | None) -> Any:
        return checks.among(among, self._shape.n_arms)

    def _check_pull(self, arm: int, reward: float) -> tuple[int, float]:
        return checks.row(arm, "arm", self._shape.n_arms), checks.number(reward, "reward")

    def select_many(self, n: int) -> Ints:
        """`n` independent choices, as from `n` calls of `select`."""
        return select_many(self, n)

    def update_many(self, arms: ArrayLike, rewards: ArrayLike) -> None:
        """Reports several pulls; or none, if one is refused."""
        self._core.update_many(*pulls(arms, rewards, self._shape.n_arms))

    def top_k(self, k: int, among: ArrayLike | None = None) -> Ints:
        """`k` different arms under one draw, best first."""
        subset = self._check_among(among)
        return self._core.top_k(checks.count(k, "k"), subset)

    def probabilities(self, among: ArrayLike | None = None, draws: int = 1000) -> Floats:
        """Each arm's chance of being selected. Asking does not change later choices.

        For Thompson sampling these are frequencies in `draws` choices; otherwise they are exact.
        """
        return self._slot_probabilities(1, among, draws).ravel()

    @overload
    def decide(
        self, floor: float, among: ArrayLike | None = ..., draws: int = ..., k: None = ...
    ) -> tuple[int, float]: ...
    @overload
    def decide(
        self, floor: float, among: ArrayLike | None = ..., draws: int = ..., *, k: int
    ) -> tuple[Ints, Floats]: ...
    def decide(
        self, floor: float, among: ArrayLike | None = None, draws: int = 256, k: int | None = None
    ) -> tuple[Any, Any]:
        """An arm, and the probability with which it was chosen, for a log.

        The arm is sampled from `probabilities` of fresh `draws`, mixed with the uniform
        distribution at weight `floor`. The probability is exact given the draws, and never 0.
        With `floor` above 0, inverse weighting by it is unbiased for every target policy.

        With `k` it gives two arrays: a slate of `k` different arms, and for each slot the chance
        that this arm would stand in it.
        """
        subset, k = self._check_among(among), k if k is None else checks.count(k, "k")
        return self._core.decide(k, checks.number(floor, "floor"), _draws(draws, k), subset)

    def _slot_probabilities(self, k: int, among: ArrayLike | None, draws: int) -> Floats:
        """`probabilities` for each slot of `top_k`. Slots beyond the eligible arms hold zeros."""
        subset = self._check_among(among)
        return self._core.probabilities(k, _draws(draws, k), subset).reshape(k, -1)

    def _play(self, means: Floats, variates: Floats, bernoulli: bool) -> Ints:
        """Plays a round for each variate, or until done, and returns the arms pulled.

        A reward is its mean plus the variate or, if `bernoulli`, whether the variate is under it.
        Means that drift have a row for each round.
        """
        cases = np.arange(len(variates)) if means.ndim == 2 else None
        return self._core.play(np.atleast_2d(means), variates, bernoulli, None, cases)


class WithContext(PerRound):
    """A policy that is given a context each round.

    Its shape's `read(context)` gives a matrix and the number of arms. `read_many(contexts)` gives
    arrays that stack contexts of one size, in which `most_arms` counts the arms. `pulled` makes one
    batch of them.
    """

    _core: _native.Linear
    noise_sd = Setting[float](MODEL)
    prior_sd = Setting[float](MODEL)
    prior_mean = Setting[Floats](MODEL)
    forgetting = Setting[float](MODEL)
    auto, feature_names = Setting[bool](MODEL), Setting[Names](MODEL)
    exploration = Setting[Any]("_rule", setter="_set_exploration")

    def select(self, context: ArrayLike, among: ArrayLike | None = None) -> int:
        """The arm to pull in this context. `among` restricts it to a list of arms, or by a mask."""
        matrix, n_arms = self._shape.read(context)
        return self._core.select(checks.among(among, n_arms), matrix)

    def update(self, arm: int, reward: float, context: ArrayLike) -> None:
        """Reports the reward of one pull, with the context in which it was chosen."""
        matrix, n_arms = self._shape.read(context)
        arm, reward = checks.row(arm, "arm", n_arms), checks.number(reward, "reward")
        posterior = self._shape.posterior
        posterior._learn(posterior._names_for(context), self._core.update, arm, reward, matrix)

    def select_many(self, contexts: ArrayLike) -> Ints:
        """One choice for each of `contexts`, as from that many calls of `select`."""
        stacks = self._shape.read_many(contexts)
        outs = [np.empty(len(stack), np.int64) for stack in stacks]
        for out, stack in zip(outs, stacks, strict=True):
            self._core.select_many(out, stack.reshape(-1, stack.shape[-1]))
        return np.concatenate([np.empty(0, np.int64), *outs])

    def update_many(self, arms: ArrayLike, rewards: ArrayLike, contexts: ArrayLike) -> None:
        """Reports several pulls, each with its own of `contexts`; or none, if one is refused."""
        stacks = self._shape.read_many(contexts)
        rows = checks.rows(arms, "arms", self._shape.most_arms(stacks))
        rewards = checks.array(rewards, "rewards", rows.shape, finite=False)
        if (n := sum(map(len, stacks))) != len(rows):
            raise ValueError(f"contexts must have one entry for each of {len(rows)} arms, not {n}")
        if n:
            rows, matrix = self._shape.pulled(rows, stacks)
            posterior = self._shape.posterior
            known = posterior._names_for(contexts)
            posterior._learn(known, self._core.update_many, rows, rewards, matrix)

    def top_k(self, context: ArrayLike, k: int, among: ArrayLike | None = None) -> Ints:
        """`k` different arms under one draw, best first."""
        matrix, n_arms = self._shape.read(context)
        return self._core.top_k(checks.count(k, "k"), checks.among(among, n_arms), matrix)

    def probabilities(
        self, context: ArrayLike, among: ArrayLike | None = None, draws: int = 1000
    ) -> Floats:
        """Each arm's chance of being selected in this context, as in `LinTS.probabilities`."""
        matrix, n_arms = self._shape.read(context)
        return self._core.probabilities(1, _draws(draws, 1), checks.among(among, n_arms), matrix)

    @overload
    def decide(
        self,
        context: ArrayLike,
        floor: float,
        among: ArrayLike | None = ...,
        draws: int = ...,
        k: None = ...,
    ) -> tuple[int, float]: ...
    @overload
    def decide(
        self,
        context: ArrayLike,
        floor: float,
        among: ArrayLike | None = ...,
        draws: int = ...,
        *,
        k: int,
    ) -> tuple[Ints, Floats]: ...
    def decide(
        self,
        context: ArrayLike,
        floor: float,
        among: ArrayLike | None = None,
        draws: int = 256,
        k: int | None = None,
    ) -> tuple[Any, Any]:
        """An arm or a slate of `k`, with the probabilities for a log, as in `LinTS.decide`."""
        matrix, n_arms = self._shape.read(context)
        subset, k = checks.among(among, n_arms), k if k is None else checks.count(k, "k")
        return self._core.decide(k, checks.number(floor, "floor"), _draws(draws, k), subset, matrix)

    def _slot_probabilities(
        self, context: ArrayLike, k: int, among: ArrayLike | None, draws: int
    ) -> Floats:
        """As `FixedArms._slot_probabilities`."""
        matrix, n_arms = self._shape.read(context)
        subset = checks.among(among, n_arms)
        return self._core.probabilities(k, _draws(draws, k), subset, matrix).reshape(k, -1)

    def _probabilities_many(
        self, contexts: Floats, among: NDArray[np.bool_] | None, draws: int, k: int | None = None
    ) -> Floats:
        """`probabilities`, or with `k` those of each slot, for each of some contexts and masks."""
        (stack,) = self._shape.read_many(contexts)
        masks = None if among is None else np.ascontiguousarray(among, bool).ravel()
        matrix, n = stack.reshape(-1, stack.shape[-1]), len(stack)
        shares = self._core.probabilities(k or 1, draws, masks, matrix, n)
        return shares.reshape((n, -1) if k is None else (n, k, -1))

    def _play_cases(
        self, contexts: Floats, means: Floats, cases: Ints, variates: Floats, bernoulli: bool
    ) -> Ints:
        """As `FixedArms._play`, in one of `cases` each round. Each has a context and its means."""
        (stack,) = self._shape.read_many(contexts)
        matrix = stack.reshape(-1, stack.shape[-1])
        return self._core.play(means, variates, bernoulli, matrix, cases)


def select_many(policy: PerRound, n: int) -> Ints:
    out = np.empty(checks.count(n, "n", least=0), np.int64)
    policy._core.select_many(out)
    return out


def pulls(arms: ArrayLike, rewards: ArrayLike, n_arms: int) -> tuple[Ints, Floats]:
    """Arms, and as many rewards. The core checks their values."""
    rows = checks.rows_for_core(arms, "arms", n_arms)
    return rows, checks.array(rewards, "rewards", rows.shape, finite=False)


def _draws(draws: int, k: int | None) -> int:
    return checks.count(draws, "draws", most=(MAX_DRAWS // k or 1) if k else MAX_DRAWS)
