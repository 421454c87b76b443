"""An agent's arms, as a mapping."""

from collections.abc import ItemsView, Iterable, Iterator, MutableMapping
from typing import Any

from linbandit_fast._agent.replica import Replica
from linbandit_fast._agent.store import Id, Store, encode, encode_id
from linbandit_fast._policies.bandit import checked_id, to_json


class StoredArms(MutableMapping[Id, Any]):
    """Writes go to the store, and come back to each worker's model from there."""

    def __init__(self, store: Store, replica: Replica) -> None:
        self._store, self._replica, self._lock = store, replica, store.database.lock

    def __getitem__(self, id: Id) -> Any:
        with self._lock:
            return self._current()[id]

    def __iter__(self) -> Iterator[Id]:
        with self._lock:
            return iter(list(self._current()))

    def __len__(self) -> int:
        with self._lock:
            return len(self._current())

    def __setitem__(self, id: Id, record: Any) -> None:
        self._store.change_arms(encoded([(id, record)]))

    def update(self, other: Any = (), /, **more: Any) -> None:
        """In one transaction: all of them, or none."""
        self._store.change_arms(encoded(dict(other, **more).items()))

    def __delitem__(self, id: Id) -> None:
        if id not in self:
            raise KeyError(id)
        self._store.change_arms({encode(checked_id(id)): None})

    def clear(self) -> None:
        self._store.change_arms({encode(id): None for id in self})

    def items(self) -> ItemsView[Id, Any]:
        """As of one moment, whatever other workers do meanwhile."""
        with self._lock:
            return dict(self._current()).items()

    def __repr__(self) -> str:
        with self._lock:
            return repr(self._current())

    def _current(self) -> MutableMapping[Id, Any]:
        self._replica.catch_up()
        return self._replica.bandit.arms


def encoded(arms: Iterable[tuple[Any, Any]]) -> dict[str, str]:
    return {encode_id(checked_id(id), "an arm's id"): to_json(record) for id, record in arms}
