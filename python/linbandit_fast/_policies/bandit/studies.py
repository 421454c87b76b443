"""`Bandit` on a contextual problem, whose arms are numbered from 0."""

from linbandit_fast._policies.bandit.policy import Bandit
from linbandit_fast._support.checks import Floats, Seed


def on_vectors(n_arms: int, *, seed: Seed = None) -> Bandit:
    """`Bandit`, where each round shows a context."""
    return Bandit(n_arms, seed=seed)


class OnCandidates:
    """`Bandit`, where each round shows candidates. Candidates of equal features are one arm."""

    def __init__(self, *, seed: Seed = None) -> None:
        self._bandit = Bandit(seed=seed)
        self._ids: dict[bytes, int] = {}

    def select(self, context: Floats) -> int:
        ids = [self._id(features) for features in context]
        return ids.index(int(self._bandit.select(among=ids)))

    def update(self, arm: int, reward: float, context: Floats) -> None:
        self._bandit.update(self._id(context[arm]), reward)

    def _id(self, features: Floats) -> int:
        if (key := features.tobytes()) not in self._ids:
            self._bandit.arms[len(self._ids)] = features
        return self._ids.setdefault(key, len(self._ids))
