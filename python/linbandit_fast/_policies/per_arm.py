"""A posterior for each arm, all parts of one native model."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike

from linbandit_fast import _native
from linbandit_fast._models.posterior import Model, Posterior, checked
from linbandit_fast._policies.rules import Optimism, Thompson
from linbandit_fast._saving import Saved
from linbandit_fast._saving.migrations import NEWEST_FORMAT
from linbandit_fast._saving.state import restore
from linbandit_fast._support import checks
from linbandit_fast._support.checks import Floats, Ints
from linbandit_fast._support.locked import Lock

# What an arm takes besides its matrices, in 8-byte words.
_OVERHEAD = 256
# Starts the name of each saved field of the posteriors.
_PREFIX = "arms_"


class PerArm:
    """The shape of the disjoint policies. A context is a vector."""

    def __init__(self, first: Posterior, n_arms: int) -> None:
        # Nobody else holds `posterior`, which is always the first arm's.
        self.posterior, self.n_arms, self._lock = first, n_arms, Lock()
        self._handed_out: dict[int, Posterior] = {}

    @classmethod
    def fresh(cls, n_arms: int, dim: int, model: Model) -> PerArm:
        n_arms = checks.count(n_arms, "n_arms", most=checks.MAX_ARMS)
        first = model.prior(dim)
        # Asks once for the memory of them all, so that too many are refused at once.
        np.empty((n_arms, _OVERHEAD + (1 + first.auto) * (first.dim + 8) ** 2))
        for _ in range(n_arms - 1):
            first._core.push()
        return cls(first, n_arms)

    def add(self) -> int:
        with self._lock:
            self.posterior._core.push()
            self.n_arms += 1
            return self.n_arms - 1

    def of(self, arm: int) -> Posterior:
        """The live posterior of `arm`."""
        return self._handed_out.setdefault(arm, self.posterior._sibling(arm))

    def install(self, arm: int, posterior: Posterior) -> None:
        features = self.posterior._features
        checked(posterior, "posterior", features)
        with self._lock:
            # The old object leaves the model with what it knew, so that two arms can be swapped.
            kept = copy.copy(old := self.of(arm))
            old._core.replace(posterior._core)
            features.names = features.names or posterior._features.names
            old._core, old._features = kept._core, kept._features
            del self._handed_out[arm]

    def read(self, context: ArrayLike) -> tuple[Floats, int]:
        if not checks.is_ready_vector(context, dim := self.posterior._features.dim):
            given = self.posterior._aligned(context, "context")
            context = checks.array(given, "context", (dim,), finite=False)
        return context[np.newaxis], self.n_arms

    def read_many(self, contexts: ArrayLike) -> list[Floats]:
        given = self.posterior._aligned(contexts, "contexts")
        matrix = checks.array(given, "contexts", (None, self.posterior.dim), finite=False)
        return [matrix] if len(matrix) else []

    def most_arms(self, stacks: list[Floats]) -> int:
        return self.n_arms

    def pulled(self, arms: Ints, stacks: list[Floats]) -> tuple[Ints, Floats]:
        return arms, stacks[0]

    def native(self, rule: Thompson | Optimism) -> _native.Policy:
        return _native.Linear.disjoint(self.posterior._core, rule.native())

    def fields(self) -> dict[str, Any]:
        """The fields of a `Posterior`, where each that is an arm's own has a row for each arm."""
        (n_arms, stack), known = self.posterior._core.stack(), self.posterior.feature_names
        stack |= {"dim": self.posterior.dim, "feature_names": known and [*known]}
        return {"n_arms": n_arms, **{_PREFIX + name: value for name, value in stack.items()}}

    @classmethod
    def restored(cls, saved: Saved) -> PerArm:
        n_arms = checks.count(saved["n_arms"], "n_arms", most=checks.MAX_ARMS)
        stack = _read_stack(saved, n_arms)
        # Whatever is checked of the first arm's shapes and settings holds for them all.
        restore(first := Posterior._blank(), _first_arm(stack), NEWEST_FORMAT, _PREFIX)
        first._core.push_stack(n_arms, stack)
        return cls(first, n_arms)


def _read_stack(saved: Saved, n_arms: int) -> dict[str, Any]:
    stack = saved.values(*sorted(name for name in saved.unread if name.startswith(_PREFIX)))
    for name, value in stack.items():
        if isinstance(value, np.ndarray):
            shape = (None,) if f"{name}_ends" in stack else (n_arms, None)[: max(value.ndim, 1)]
            array = saved.array(name, shape, np.float64, np.uint64)
            stack[name] = np.ascontiguousarray(array, array.dtype.type)
    return {name.removeprefix(_PREFIX): value for name, value in stack.items()}


def _first_arm(stack: dict[str, Any]) -> dict[str, Any]:
    lists = {name for name in stack if f"{name}_ends" in stack}
    fields = {
        name: value[0] if isinstance(value, np.ndarray) and name not in lists else value
        for name, value in stack.items()
    }
    for name in lists:
        fields[name] = fields[name][: fields.pop(f"{name}_ends")]
    return fields


class Posteriors(Sequence[Posterior]):
    """A policy's live posteriors, one for each arm. Assigning one installs a copy."""

    def __init__(self, shape: PerArm) -> None:
        self._shape = shape

    def __len__(self) -> int:
        return self._shape.n_arms

    @overload
    def __getitem__(self, arms: int) -> Posterior: ...
    @overload
    def __getitem__(self, arms: slice) -> list[Posterior]: ...
    def __getitem__(self, arms: int | slice) -> Posterior | list[Posterior]:
        found = range(len(self))[arms]
        return self._shape.of(found) if isinstance(found, int) else [*map(self._shape.of, found)]

    def __setitem__(self, arm: int, posterior: Posterior) -> None:
        self._shape.install(range(len(self))[arm], posterior)

    def __repr__(self) -> str:
        return f"<posteriors of {len(self):,} arms>"

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (self[:],)
