"""What a policy must offer."""

from typing import Protocol, runtime_checkable

from numpy.typing import ArrayLike

from linbandit_fast._support.settings import is_built_in


@runtime_checkable
class Policy(Protocol):
    """Chooses arms and learns from rewards. These two methods are all that a plugin needs."""

    def select(self) -> int:
        """The row of the arm to pull."""

    def update(self, arm: int, reward: float) -> None:
        """Reports the reward of one pull. Larger is better."""


@runtime_checkable
class ContextualPolicy(Protocol):
    """A policy whose choice depends on a context that comes with each round."""

    def select(self, context: ArrayLike) -> int:
        """The arm to pull in this context."""

    def update(self, arm: int, reward: float, context: ArrayLike) -> None:
        """Reports the reward of one pull, with the context in which it was chosen."""


@runtime_checkable
class Identifier(Policy, Protocol):
    """A policy that looks for the best arm and says when to stop.

    Once it is done, `select` returns the recommendation and feedback is ignored.
    """

    @property
    def done(self) -> bool:
        """Whether the search has ended."""

    def recommend(self) -> int:
        """The arm that looks best so far."""


def plays_natively(policy: object) -> bool:
    """Whether `policy._play` can run whole rounds in Rust."""
    return is_built_in(policy) and getattr(policy, "_plays_natively", False)
