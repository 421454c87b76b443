"""The four hooks that a plugin can implement. Each returns a dict from name to factory."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import pluggy

PROJECT = "linbandit_fast"

Factory = Callable[..., Any]

hookspec = pluggy.HookspecMarker(PROJECT)
hookimpl = pluggy.HookimplMarker(PROJECT)


class Hooks(Protocol):
    @hookspec
    def linbandit_policies(self) -> dict[str, Factory]:
        """Each factory is `factory(arms, **offered)` and returns a Policy or an Identifier."""

    @hookspec
    def linbandit_noises(self) -> dict[str, Factory]:
        """Each factory is `factory(**options)` and returns an object with `sd` and `sample`."""

    @hookspec
    def linbandit_misspecifications(self) -> dict[str, Factory]:
        """Each is `f(features, means, epsilon, rng, **options)` and returns new means."""

    @hookspec
    def linbandit_problems(self) -> dict[str, Factory]:
        """Each factory is `factory(**options)` and returns what `simulate` takes as its problem."""


class Kind(NamedTuple):
    noun: str
    hook: str
    positional: int  # how many arguments its factories take before their options


POLICY = Kind("policy", "linbandit_policies", 1)
NOISE = Kind("noise", "linbandit_noises", 0)
MISSPECIFICATION = Kind("misspecification", "linbandit_misspecifications", 4)
PROBLEM = Kind("problem", "linbandit_problems", 0)
KINDS = (POLICY, NOISE, MISSPECIFICATION, PROBLEM)
