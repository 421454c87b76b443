"""The target policy's chance of each arm in each row of a log, a block of rows at a time."""

import copy
from inspect import Parameter, signature
from typing import Any

import numpy as np

from linbandit_fast._evaluation.log import Log, naming_row, require
from linbandit_fast._policies.base import WithContext
from linbandit_fast._policies.baselines import GaussianTS
from linbandit_fast._policies.fixed import LinTS
from linbandit_fast._support import checks, names
from linbandit_fast._support.checks import Floats
from linbandit_fast._support.settings import is_built_in
from linbandit_fast._support.warnings import warn

# A Thompson policy's chances are frequencies. Where each row has draws of its own, their errors
# average out, and few will do. Where all rows share them, there must be more than there are rows.
_OWN_DRAWS = 128
_LEAST_SHARED_DRAWS, _SHARED_DRAWS_PER_ROW, _MOST_SHARED_DRAWS = 10_000, 10, 10**7
# Chances may have been kept as float32, or rounded to six places.
_SUM_TOLERANCE = 1e-4


class ArrayTarget:
    """Chances that the caller has computed: of every arm, or only of the logged one."""

    shared_draws = None

    def __init__(self, chances: Any, log: Log) -> None:
        rule = "policy must have a probabilities method, or be chances of shape (n, K) or (n,)"
        try:
            self.given = checks.numbers(chances, "policy")
        except TypeError:
            raise TypeError(f"{rule}, not {type(chances).__name__}") from None
        if self.given.ndim not in (1, 2):
            raise ValueError(f"{rule}, not {checks.describe(self.given.shape)}")
        log.column(self.given, "policy")
        if log.among is not None:
            raise ValueError("among restricts a policy's choices, and an array has made its own")
        if self.given.ndim == 1:
            valid = (self.given >= 0) & (self.given <= 1 + _SUM_TOLERANCE)
            require(valid, self.given, "policy must hold chances from 0 to 1")
            if self.given.dtype.kind in "iu" and log.arms.max() == 1:
                warn(
                    "policy holds integers, which are read as chances of the logged arms; if they "
                    "are the arms that it chose, pass `chosen == arms`, and otherwise floats"
                )

    def chances(self, rows: slice) -> Floats:
        return _distributions(np.asarray(self.given[rows], np.float64), rows.start)


class PolicyTarget:
    """Chances from an object's `probabilities`. With `learn`, a copy learns from each row after."""

    def __init__(self, policy: Any, log: Log, learn: bool, seed: checks.Seed) -> None:
        self._log, self._learn, self._rng = log, learn, checks.generator(seed)
        parameters = signature(policy.probabilities).parameters
        self._takes_context = _takes_context(list(parameters.values()), log)
        if learn and not hasattr(policy, "update"):
            raise TypeError("with `learn=True`, policy must have an update method")
        # Asking does not advance a policy's generator, so fresh draws take a copy and a new seed.
        self._reseeds = hasattr(policy, "reseed")
        self._takes_draws = self._reseeds and "draws" in parameters
        self._policy = copy.deepcopy(policy) if learn or self._reseeds else policy
        self._shared: Floats | None = None
        # The number of draws behind chances that all rows share, if they are frequencies.
        self.shared_draws: int | None = None
        stacked = self._takes_context and isinstance(log.contexts, np.ndarray)
        self._in_batches = stacked and is_built_in(policy) and not learn
        if self._in_batches:
            with naming_row(0):  # the public method says what is wrong with a context's shape
                self._n_arms = len(self._ask(0, 1))
        elif not (learn or self._takes_context or log.among_varies):
            draws = max(_LEAST_SHARED_DRAWS, _SHARED_DRAWS_PER_ROW * len(log))
            draws = min(draws, _MOST_SHARED_DRAWS)
            self._shared = _distributions(self._ask(0, draws)[np.newaxis], 0)[0]
            if isinstance(policy, LinTS | GaussianTS) and self._takes_draws:
                self.shared_draws = draws

    def chances(self, rows: slice) -> Floats:
        """A row of chances for each of `rows`, or one vector that holds for them all."""
        if self._shared is not None:
            return self._shared
        if self._in_batches:
            return self._ask_many(rows)
        answers = []
        for row in range(rows.start, rows.stop):
            with naming_row(row):
                answers.append(self._ask(row, _OWN_DRAWS))
                arm = checks.row(self._log.arms[row], "arms", len(answers[-1]))
                if self._learn:
                    self._policy.update(arm, float(self._log.rewards[row]), *self._context(row))
        return _distributions(padded(answers), rows.start)

    def _context(self, row: int) -> tuple[Any, ...]:
        contexts: Any = self._log.contexts
        return (contexts[row],) if self._takes_context else ()

    def _ask(self, row: int, draws: int) -> Floats:
        if self._reseeds:
            self._policy.reseed(int(self._rng.integers(2**63)))
        among = self._log.among_of(row)
        options = {} if among is None else {"among": among}
        if self._takes_draws:
            options["draws"] = draws
        answer = self._policy.probabilities(*self._context(row), **options)
        # A copy, since a policy may fill the same array each time.
        return checks.array(answer, "policy.probabilities()", (None,)).copy()

    def _ask_many(self, rows: slice) -> Floats:
        contexts: Any = self._log.contexts
        block = np.ascontiguousarray(contexts[rows], np.float64)
        self._policy.reseed(self._rng)
        among = self._log.among_mask(rows, self._n_arms)
        chances: Floats = self._policy._probabilities_many(block, among, _OWN_DRAWS)
        return chances


def as_read_by(policy: Any, contexts: Any) -> Any:
    """A log's contexts with their features in the order that a contextual built-in has them."""
    if contexts is None or not isinstance(policy, WithContext):
        return contexts
    # One axis is the rows, whatever their labels. A polars series of records converts to two.
    if len(getattr(contexts, "shape", ())) == 1 and (column := np.asarray(contexts)).ndim == 1:
        contexts = list(column) if column.dtype == np.object_ else column[:, np.newaxis]
    return names.aligned(contexts, policy._shape.posterior._feature_names, "contexts")


def padded(arrays: list[Floats]) -> Floats:
    """Arrays whose first axes differ in length, filled out with zeros and stacked."""
    stack = np.zeros((len(arrays), max(map(len, arrays)), *arrays[0].shape[1:]))
    for into, array in zip(stack, arrays, strict=True):
        into[: len(array)] = array
    return stack


def _distributions(chances: Floats, first_row: int) -> Floats:
    least, total = chances.min(axis=1, initial=0), chances.sum(axis=1)
    require(least >= 0, least, "policy must give chances of at least 0", first_row)
    whole = np.abs(total - 1) <= _SUM_TOLERANCE
    require(whole, total, "policy must give chances that add up to 1", first_row)
    return chances


def _takes_context(parameters: list[Parameter], log: Log) -> bool:
    """Whether `probabilities` wants a context. Otherwise contexts serve the reward model alone."""
    by_place = [each for each in parameters if each.kind <= Parameter.VAR_POSITIONAL]
    if not by_place or by_place[0].name in ("among", "draws"):
        return False
    optional = (
        by_place[0].default is not Parameter.empty or by_place[0].kind is Parameter.VAR_POSITIONAL
    )
    if log.contexts is None and not optional:
        raise TypeError("contexts must be given, since the policy chooses by context")
    return log.contexts is not None
