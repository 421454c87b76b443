"""Checks that a plugin keeps the rules, for use in its own tests."""

from linbandit_fast import _noises
from linbandit_fast._contracts import misspecification as _misspecification
from linbandit_fast._contracts import noise as _noise
from linbandit_fast._contracts import policy as _policy
from linbandit_fast._registry import recipes as _recipes

__all__ = ["check_misspecification", "check_noise", "check_policy"]


def check_policy(spec: _recipes.Spec) -> None:
    """Raise `AssertionError`, naming the rule, if a policy's spec or factory breaks one.

    A policy returns rows of its arms and takes rewards of either sign, also on a single arm, on
    repeated arms and on arms that do not span their space. Its choices depend on its `seed` and
    feedback alone, and its factory can be sent to a worker process. An identifier must also
    recommend an arm at any time, and once `done` select that arm and ignore feedback. How well
    the policy learns is not checked.

    >>> import linbandit_fast as lb
    >>> lb.testing.check_policy("lints:exploration=0.5")
    """
    _policy.check(spec)


def check_noise(spec: str | _noises.Noise) -> None:
    """Raise `AssertionError`, naming the rule, if a noise's spec or object breaks one.

    A noise has a positive `sd` and returns one finite reward for each mean, without changing the
    means. The rewards depend on `rng` alone, are drawn separately, average to their means, and
    are not spread much wider than `sd`. It can be sent to a worker process. The means tried lie
    between 0 and 1.
    """
    _noise.check(spec)


def check_misspecification(spec: _recipes.Spec) -> None:
    """Raise `AssertionError`, naming the rule, if a misspecification's spec or function breaks one.

    It returns one finite mean for each arm, within `epsilon` of the old one, for small, large and
    zero `epsilon`. The result depends on its arguments alone.
    """
    _misspecification.check(spec)
