"""A worker's own copy of the model, which learns what the store holds, in the store's order."""

import io
import logging
from collections.abc import Iterable
from typing import Any

from linbandit_fast._agent.store import BATCH, Head, Id, Store, decode_all
from linbandit_fast._policies.bandit import Bandit, from_json
from linbandit_fast._saving import loading, state

# Places between checkpoints. A larger model is written less often, at this many bytes a place.
_LEAST_INTERVAL, _BYTES_PER_PLACE = 1000, 2048
# A warning could be set to raise, and a checkpoint must never stop a worker.
_LOGGER = logging.getLogger("linbandit_fast")


class Replica:
    """`bandit` has learnt all up to `place`, and its arms are `ids`."""

    bandit: Bandit
    place: int
    ids: set[Id]
    # Whether it lacks decisions that were trimmed. It then must not replace the checkpoint.
    is_partial: bool

    def __init__(self, store: Store) -> None:
        self._store = store
        self._restart()
        # False while learning, so that a model that was interrupted is not used again.
        self.is_sound = True
        self._interval = _LEAST_INTERVAL
        # The place of a checkpoint that could not be read.
        self._unreadable: int | None = None

    def catch_up(self) -> Head:
        head = self._store.head()
        if not self.is_sound or head.place < self.place:  # the store may be back from a backup
            self._restart()
        self.is_sound = False
        if self.is_partial or not self.place or head.checkpoint > self.place + self._interval:
            self._load(head.checkpoint)
        while self.place < head.place:
            up_to = min(self.place + BATCH, head.place)
            lessons, trimmed = self._store.lessons(self.place, up_to)
            if trimmed > self.place and not self.is_partial:
                self._load(self._store.head().checkpoint)
                self.is_partial = trimmed > self.place
                if self.is_partial:
                    _LOGGER.warning(
                        f"the checkpoint of the store {self._store.database.driver.title} is "
                        "damaged or from a newer release, so this worker lacks what the trimmed "
                        "decisions taught. It takes up the next checkpoint that it can read; if no "
                        "other worker can write one, `trim` saves this worker's model"
                    )
            else:
                self._learn(lessons)
                self.place = up_to
        self.is_sound = True
        return head

    def save_if_due(self, head: Head, least_news: int | None = None) -> None:
        """A failure costs only time at the next start, so the call that it came in goes on."""
        is_due = self.place >= head.checkpoint_due
        is_wanted = least_news is not None and self.place >= head.checkpoint + least_news
        if self.is_partial or not (is_due or is_wanted or self._unreadable == head.checkpoint):
            return
        try:
            if not is_due or self._store.claim_checkpoint(self.place, self.place + self._interval):
                self.save()
        except OSError as error:
            _LOGGER.warning("no checkpoint was written: %s", error)

    def save(self) -> None:
        self._unreadable = None
        state.write(self.bandit, file := io.BytesIO())
        self._interval = _interval(model := file.getvalue())
        self._store.save_checkpoint(self.place, model, self.place + self._interval)
        self.is_partial = False

    def numbers_of(self, among: Iterable[Id]) -> list[int]:
        """The store's numbers for the eligible arms. `among` may name some that were deleted."""
        ids, numbers = self.ids.intersection(among), self._numbers
        if not ids <= numbers.keys():
            new = self._store.arm_numbers(len(numbers))
            numbers.update({id: number for number, id in enumerate(new, len(numbers))})
        return [numbers[id] for id in ids]

    def _restart(self) -> None:
        self._numbers: dict[Id, int] = {}
        self._hold(Bandit._keyed(self._store.key), 0)

    def _hold(self, bandit: Bandit, place: int) -> None:
        bandit._lenient = True
        self.bandit, self.place, self.ids = bandit, place, set(bandit.arms)
        self.is_partial = False

    def _load(self, place: int) -> None:
        """Takes up the checkpoint, which was last seen at `place`, if that can be read."""
        if not place or place == self._unreadable:
            return
        try:
            place, model = self._store.checkpoint()
            bandit = loading.read(io.BytesIO(model), "the checkpoint")
            if not isinstance(bandit, Bandit):
                raise TypeError
        except (ValueError, TypeError):
            self._unreadable = place
        else:
            self._hold(bandit, place)
            self._interval = _interval(model)

    def _learn(self, lessons: list[Any]) -> None:
        parsed = decode_all([f"[{arms},{rewards or 'null'}]" for _, rewards, arms, _, _ in lessons])
        for (arms, rewards), (*_, record, default) in zip(parsed, lessons, strict=True):
            if rewards is None:
                self._change(arms, record)
                continue
            context = from_json(record)
            for arm, reward in zip(arms, rewards, strict=True):
                if (reward := default if reward is None else reward) is not None:
                    self.bandit.update(arm, reward, context)

    def _change(self, id: Id, record: str | None) -> None:
        if record is None:
            self.bandit.arms.pop(id, None)
            self.ids.discard(id)
        else:
            self.bandit.arms[id] = from_json(record)
            self.ids.add(id)


def _interval(model: bytes) -> int:
    return max(_LEAST_INTERVAL, len(model) // _BYTES_PER_PLACE)
