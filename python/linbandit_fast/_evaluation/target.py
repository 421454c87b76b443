"""The chances of the policy that is judged: of each arm, in each slot, in each row of a log."""

import copy
from inspect import Parameter, signature
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from linbandit_fast._evaluation.contexts import as_read_by
from linbandit_fast._evaluation.ids import Naming, ids_of
from linbandit_fast._evaluation.log import Log, naming_row, require
from linbandit_fast._policies.baselines import GaussianTS
from linbandit_fast._policies.fixed import LinTS
from linbandit_fast._support import checks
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
    """Chances that the caller has computed: of every arm, or only of the logged ones."""

    shared_draws = None

    def __init__(self, chances: Any, name: str, log: Log) -> None:
        shapes = "(n, k, K) or (n, k)" if log.of_slates else "(n, K) or (n,)"
        rule = f"{name} must have a probabilities method, or be chances of shape {shapes}"
        try:
            given = checks.numbers(chances, name)
        except TypeError:
            raise TypeError(f"{rule}, not {type(chances).__name__}") from None
        if given.ndim and not log.of_slates:
            given = given[:, np.newaxis]
        if given.ndim not in (2, 3) or given.shape[1] != log.slots:
            raise ValueError(f"{rule}, not {checks.describe(np.shape(chances))}")
        self._given, self._name = log.column(given, name), name
        # The chances of the logged arms, if no others are known.
        self.of_logged: Floats | None = given if given.ndim == 2 else None
        if given.ndim == 2:
            valid = (given >= 0) & (given <= 1 + _SUM_TOLERANCE)
            require(valid, given, f"{name} must hold chances from 0 to 1")
            if given.dtype.kind in "iu" and set(log.ids or np.unique(log.arms)) == {0, 1}:
                warn(
                    f"{name} holds integers, which are read as chances of the logged arms; if "
                    "they are the arms that it chose, pass `chosen == arms`, and otherwise floats"
                )

    def chances(self, rows: slice) -> Floats:
        return _distributions(np.asarray(self._given[rows], np.float64), self._name, rows.start)


class PolicyTarget:
    """Chances that a policy is asked for. With `learn`, a copy learns from each row after."""

    of_logged = None

    def __init__(
        self, policy: Any, name: str, log: Log, contexts: Any, learn: bool, seed: int
    ) -> None:
        self._name, self._log, self._learn = name, log, learn
        self._rng = np.random.default_rng(seed)
        self._naming = Naming(ids_of(policy), log, name)
        parameters = signature(policy.probabilities).parameters
        contexts = as_read_by(policy, contexts, log)
        self._takes_context = _takes_context(list(parameters.values()), contexts is not None)
        self._contexts = contexts if self._takes_context else None
        if learn and not hasattr(policy, "update"):
            raise TypeError(f"with `learn=True`, {name} must have an update method")
        if log.of_slates and not hasattr(policy, "top_k"):
            raise TypeError(f"to be judged on slates, {name} must have a top_k method")
        # Asking does not advance a policy's generator, so fresh draws take a copy and a new seed.
        self._reseeds = hasattr(policy, "reseed")
        self._takes_draws = self._reseeds and "draws" in parameters
        self._policy = copy.deepcopy(policy) if learn or self._reseeds or log.of_slates else policy

        self._shared: Floats | None = None
        # The number of draws behind chances that all rows share, if they are frequencies.
        self.shared_draws: int | None = None
        stacked = isinstance(self._contexts, np.ndarray) and ids_of(policy) is None
        self._in_batches = stacked and is_built_in(policy) and not learn
        if self._in_batches:
            with naming_row(0):  # the public method says what is wrong with a context's shape
                self._n_arms = self._ask(0, 1).shape[1]
        elif not (learn or self._contexts is not None or log.among_varies):
            draws = max(_LEAST_SHARED_DRAWS, _SHARED_DRAWS_PER_ROW * len(log))
            draws = min(draws, _MOST_SHARED_DRAWS)
            self._shared = _distributions(self._ask(0, draws)[np.newaxis], name, 0)[0]
            thompson = isinstance(policy, LinTS | GaussianTS) or ids_of(policy) is not None
            if log.of_slates or (thompson and self._takes_draws):
                self.shared_draws = draws

    def chances(self, rows: slice) -> Floats:
        """An array of (rows, slots, arms), or one of (slots, arms) that holds for every row."""
        if self._shared is not None:
            return self._shared
        if self._in_batches:
            return _distributions(self._ask_many(rows), self._name, rows.start)
        answers = []
        for row in range(rows.start, rows.stop):
            with naming_row(row):
                answers.append(self._ask(row, _OWN_DRAWS))
                arms = [self._naming.arm(arm, answers[-1].shape[1]) for arm in self._log.arms[row]]
                for arm, reward in zip(arms, self._log.rewards[row].tolist(), strict=True):
                    if self._learn and arm is not None:
                        self._policy.update(arm, reward, *self._context(row))
        width = max(answer.shape[1] for answer in answers)
        stack = np.array([widened(answer, width) for answer in answers])
        return _distributions(stack, self._name, rows.start)

    def _context(self, row: int) -> tuple[Any, ...]:
        if self._contexts is not None:
            return (self._contexts[row],)
        return (None,) if self._takes_context else ()

    def _ask(self, row: int, draws: int) -> Floats:
        """An array of (slots, arms)."""
        policy, context = self._policy, self._context(row)
        if self._reseeds:
            policy.reseed(int(self._rng.integers(2**63)))
        among = self._naming.among(self._log.among_of(row))
        options = {} if among is None else {"among": among}
        if not self._log.of_slates:
            if self._takes_draws:
                options["draws"] = draws
            answer = policy.probabilities(*context, **options)
            # A copy, since a policy may fill the same array each time.
            answer = checks.array(answer, f"{self._name}.probabilities()", (None,)).copy()
            return self._naming.in_the_logs_order(answer[np.newaxis])
        if is_built_in(policy):
            answer = policy._slot_probabilities(*context, self._log.slots, among, draws)
        else:
            answer = np.zeros((self._log.slots, len(policy.probabilities(*context, **options))))
            for _ in range(draws):
                slate = policy.top_k(*context, self._log.slots, **options)
                answer[np.arange(len(slate)), self._naming.places(slate)] += 1 / draws
        return self._naming.in_the_logs_order(answer)

    def _ask_many(self, rows: slice) -> Floats:
        contexts: Any = self._contexts
        block = np.ascontiguousarray(contexts[rows], np.float64)
        self._policy.reseed(self._rng)
        slates = (self._log.slots,) if self._log.of_slates else ()
        chances = self._policy._probabilities_many(block, self._mask(rows), _OWN_DRAWS, *slates)
        return np.reshape(chances, (len(block), self._log.slots, -1))

    def _mask(self, rows: slice) -> NDArray[np.bool_] | None:
        """Which arms are on offer in each of these rows."""
        among, n_arms = self._log.among, self._n_arms
        if among is None:
            return None
        mask = np.zeros((rows.stop - rows.start, n_arms), np.bool_)
        if not self._log.among_varies:
            mask[:, checks.among(self._naming.among(among), n_arms)] = True
        elif getattr(among, "dtype", None) == np.bool_ and among.shape[1:] == (n_arms,):
            mask[:] = among[rows]
        else:
            for place, row in enumerate(range(rows.start, rows.stop)):
                with naming_row(row):
                    mask[place, checks.among(self._naming.among(among[row]), n_arms)] = True
        if not (offers := mask.any(axis=1)).all():
            raise ValueError(f"row {rows.start + offers.argmin()}: among must name an arm")
        return mask


Target: TypeAlias = ArrayTarget | PolicyTarget


def widened(table: Floats, n_arms: int) -> Floats:
    """With a last axis of this length. The arms on offer may differ in number from row to row."""
    if (missing := n_arms - table.shape[-1]) > 0:
        return np.concatenate([table, np.zeros((*table.shape[:-1], missing))], axis=-1)
    return table[..., :n_arms]


def _distributions(chances: Floats, name: str, first_row: int) -> Floats:
    least, total = chances.min(axis=-1, initial=0), chances.sum(axis=-1)
    require(least >= 0, least, f"{name} must give chances of at least 0", first_row)
    whole = np.abs(total - 1) <= _SUM_TOLERANCE
    rule = "must give chances that add up to 1" + " in every slot" * (chances.shape[1] > 1)
    require(whole, total, f"{name} {rule}", first_row)
    return chances


def _takes_context(parameters: list[Parameter], has_contexts: bool) -> bool:
    """Whether `probabilities` wants a context. Otherwise contexts serve the reward model alone."""
    by_place = [each for each in parameters if each.kind <= Parameter.VAR_POSITIONAL]
    if not by_place or by_place[0].name in ("among", "draws"):
        return False
    first = by_place[0]
    if has_contexts or first.default is None:
        return True
    if first.default is Parameter.empty and first.kind is not Parameter.VAR_POSITIONAL:
        raise TypeError("contexts must be given, since the policy chooses by context")
    return False
