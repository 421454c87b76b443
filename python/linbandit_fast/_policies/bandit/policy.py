"""`Bandit`: the policy on records. Each method checks its plain arguments and calls Rust."""

from __future__ import annotations

from collections.abc import Iterable, MutableMapping
from itertools import repeat
from typing import Any, Self, overload

import numpy as np
from numpy.typing import ArrayLike

from linbandit_fast import _native
from linbandit_fast._policies.bandit.arms import Arms, Id, arm_records, id_tuple
from linbandit_fast._policies.bandit.values import Record, each_record
from linbandit_fast._policies.base import MAX_DRAWS, dump_random, restore_random
from linbandit_fast._saving import Saveable, Saved
from linbandit_fast._support import checks
from linbandit_fast._support.checks import Floats, Seed
from linbandit_fast._support.text import counted

Among = Iterable[Id] | None


class Bandit(Saveable):
    """Chooses among named arms from raw records, with nothing to declare or tune.

    `arms` is a list of ids, a dict from id to attributes, a frame indexed by id, a count, or a
    matrix with a row for each arm. An id is a string or an int. A context, or an arm's attributes,
    is a record: a dict, a series, a named tuple or a vector. The method is a heuristic, with no
    bound on its regret.

    >>> import linbandit_fast as lb
    >>> bandit = lb.Bandit(["tea", "ice"], seed=0)
    >>> for day in range(300):
    ...     weather = {"celsius": day * 7 % 30}
    ...     offer = bandit.select(weather)
    ...     bandit.update(offer, (offer == "ice") == (weather["celsius"] > 15), weather)
    >>> bandit.predict({"celsius": 28})[0].round().tolist() == [0, 1]
    True
    """

    # A saved file holds recent records.
    _IS_PRIVATE = True
    # A study shows it a table's rows as they are, and not their features.
    _takes_records = True

    def __init__(self, arms: Any = (), *, seed: Seed = None) -> None:
        rng = checks.generator(seed)
        key = int(rng.bit_generator.random_raw())
        self._core = _native.Bandit(key, checks.seed_state(None if seed is None else rng))
        self.arms.update(arm_records(arms))

    @classmethod
    def _keyed(cls, key: bytes) -> Self:
        """A bandit without arms whose model follows the first 8 bytes of `key`. It is unseeded."""
        bandit = cls._blank()
        bandit._core = _native.Bandit(int.from_bytes(key[:8]), None)
        return bandit

    @property
    def arms(self) -> MutableMapping[Id, Record]:
        """Each arm's attributes by its id, in order of arrival.

        Assigning adds an arm, or changes its attributes and keeps what was learnt. `del` withdraws
        one, and its late rewards are still learnt from.
        """
        return Arms(self._core)

    @property
    def fields(self) -> dict[str, str]:
        """Each field that updates have had, as "number", "category", "id", "tags" or "vector"."""
        return dict(self._core.fields(False))

    @property
    def arm_fields(self) -> dict[str, str]:
        """The same for the arms' attributes."""
        return dict(self._core.fields(True))

    def select(self, context: Record = None, among: Among = None) -> Id:
        """The id of the arm to pull. `among` restricts it to a list of ids."""
        return self._core.select(context, None if among is None else id_tuple(among, "among"))

    def top_k(self, context: Record, k: int, among: Among = None) -> list[Id]:
        """`k` different arms, best first; fewer, if fewer are eligible."""
        return self._core.top_k(context, checks.count(k, "k"), _among(among))

    def update(self, arm: Id, reward: float, context: Record = None) -> None:
        """Reports the reward of one pull, with the context in which it was chosen."""
        self._core.update(arm, checks.number(reward, "reward"), context)

    def select_many(self, contexts: Any) -> list[Id]:
        """One choice for each row of a frame or matrix, or for each of a list of records."""
        return self._core.select_many(each_record(contexts))

    def update_many(self, arms: Iterable[Id], rewards: ArrayLike, contexts: Any = None) -> None:
        """Reports several pulls, exactly as one by one; or none, if one is refused."""
        ids = id_tuple(arms, "arms")
        given = repeat(None, len(ids)) if contexts is None else each_record(contexts)
        self._core.update_many(ids, checks.array(rewards, "rewards", (len(ids),)), given)

    @overload
    def decide(
        self, context: Record, floor: float, among: Among = ..., draws: int = ..., k: None = ...
    ) -> tuple[Id, float]: ...
    @overload
    def decide(
        self, context: Record, floor: float, among: Among = ..., draws: int = ..., *, k: int
    ) -> tuple[list[Id], Floats]: ...
    def decide(
        self,
        context: Record,
        floor: float,
        among: Among = None,
        draws: int = 256,
        k: int | None = None,
    ) -> tuple[Any, Any]:
        """An arm, and the probability with which it was chosen, as in `LinTS.decide`.

        With `k` it gives a list of up to `k` arms, and an array of their chances in those slots.
        """
        slots, floor = 1 if k is None else checks.count(k, "k"), checks.number(floor, "floor")
        arms, chances = self._core.decide(context, slots, floor, _draws(draws), _among(among))
        return (arms[0], chances[0]) if k is None else (arms, np.array(chances))

    def probabilities(
        self, context: Record = None, among: Among = None, draws: int = 1000
    ) -> Floats:
        """Each arm's share of `draws` choices, in the order of `arms`. Asking changes nothing."""
        return self._core.probabilities(context, 1, _draws(draws), _among(among))

    def _slot_probabilities(self, context: Record, k: int, among: Among, draws: int) -> Floats:
        """For each slot of `top_k`, a row with each arm's chance of standing in it."""
        return self._core.probabilities(context, k, _draws(draws), _among(among)).reshape(k, -1)

    def predict(self, context: Record = None, among: Among = None) -> tuple[Floats, Floats]:
        """Each arm's mean reward, and the standard deviation of that estimate.

        They are in the order of `among`, or else of `arms`.
        """
        return self._core.predict(context, _among(among))

    def reseed(self, seed: Seed) -> None:
        """Starts a new sequence of random choices, as in `LinTS.reseed`. The model is unchanged."""
        self._core.set_random_state(checks.seed_state(seed))

    def _check(self, context: Record) -> None:
        """Refuses a context that a bandit which is not lenient would refuse to learn from."""
        self._core.check(context)

    @property
    def _lenient(self) -> bool:
        """Whether a value that does not fit its field counts as missing, and the reward of an
        unknown arm is passed over. It is not saved."""
        return self._core.lenient

    @_lenient.setter
    def _lenient(self, is_lenient: bool) -> None:
        self._core.lenient = is_lenient

    @property
    def _conflicts(self) -> dict[str, int]:
        """How often learning has taken each field as missing in that way."""
        return self._core.conflicts()

    def _dump(self) -> dict[str, Any]:
        (catalogue, model), random = self._core.save()
        return {"catalogue": catalogue, "model": model, "random": dump_random(random)}

    def _restore(self, saved: Saved) -> None:
        catalogue, model = (saved.array(name, (None,), np.uint8) for name in ("catalogue", "model"))
        self._core = _native.Bandit.load(catalogue, model, restore_random(saved))

    def __repr__(self) -> str:
        return f"<Bandit: {counted(len(self.arms), 'arm')}, {counted(len(self.fields), 'field')}>"


def _among(among: Among) -> tuple[Any, ...] | None:
    return None if among is None else id_tuple(among, "among")


def _draws(draws: int) -> int:
    return checks.count(draws, "draws", most=MAX_DRAWS)
