"""One pass over a log, for what each row contributes to the estimates."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from linbandit_fast._evaluation.log import Log
from linbandit_fast._evaluation.reward_models import LoggedPulls, Model
from linbandit_fast._evaluation.target import Target, widened
from linbandit_fast._support.checks import Floats, Ints

# Limits on a block of rows, which bound memory and the wait for Ctrl-C.
_BLOCK_CHANCES, _BLOCK_ROWS = 2**17, 4096


@dataclass
class Terms:
    """Arrays of (rows, slots), in a list where there is one for each policy."""

    # A policy's chance of the logged arm, over the logger's.
    weights: list[Floats]
    # The reward that the model expects of a policy, and that of the logged arm.
    expected: list[Floats] | None = None
    fitted: Floats | None = None
    # The chance that two policies share: the sum over arms of the lesser of theirs.
    shared: Floats | None = None


def terms_of(
    targets: list[Target], log: Log, learner: Callable[[int], Callable[[LoggedPulls], Model]]
) -> Terms:
    """`learner` is given the number of arms, and gives what fits the reward model."""
    known = [target for target in targets if target.of_logged is None]
    weights = [
        np.empty(log.arms.shape) if each.of_logged is None else each.of_logged / log.probabilities
        for each in targets
    ]
    if not known:
        return Terms(weights)
    expected = [np.empty(log.arms.shape) for _ in known]
    fitted, shared = np.empty(log.arms.shape), np.empty(log.arms.shape)
    to_fill = [into for into, each in zip(weights, targets, strict=True) if each in known]

    rows, model = slice(0, 1), None
    while rows.start < len(log):
        chances = [target.chances(rows) for target in known]
        for table in chances:
            _check_arms(log, table.shape[-1], rows if table.ndim == 3 else slice(0, len(log)))
        n_arms = max(table.shape[-1] for table in chances)
        chances = [widened(table, n_arms) for table in chances]
        model = model or _CrossFit(log, learner(n_arms))
        for into, table in zip(to_fill, chances, strict=True):
            into[rows] = _of_arms(table, log.arms[rows]) / log.probabilities[rows]
        if len(chances) == 2:
            shared[rows] = np.minimum(*chances).sum(axis=-1)
        model.predict(rows, chances, expected, fitted)

        size = max(1, min(_BLOCK_CHANCES // (n_arms * log.slots), _BLOCK_ROWS))
        if model.is_constant and all(table.ndim == 2 for table in chances):
            size = len(log)  # nothing is held for each arm of each row
        rows = slice(rows.stop, min(rows.stop + size, len(log)))
    if len(known) < len(targets):
        return Terms(weights)
    return Terms(weights, expected, fitted, shared if len(known) == 2 else None)


class _CrossFit:
    """Predicts each half of the rows from the other half, and each slot by a model of its own.

    The halves are random, so the order of the rows does not matter.
    """

    def __init__(self, log: Log, learn: Callable[[LoggedPulls], Model]) -> None:
        self._log = log
        order = np.random.default_rng(0).permutation(len(log))
        halves = np.array_split(order, 2) if len(log) > 1 else [order, order]
        self._half = np.zeros(len(log), np.int8)
        self._half[halves[1]] = 1
        self._models = [
            [learn(LoggedPulls(rows, arms[rows], rewards[rows])) for rows in reversed(halves)]
            for arms, rewards in zip(log.arms.T, log.rewards.T, strict=True)
        ]
        self._ranges = [(log.rewards[rows].min(), log.rewards[rows].max()) for rows in halves[::-1]]
        self.is_constant = not callable(self._models[0][0])

    def predict(
        self, block: slice, chances: list[Floats], expected: list[Floats], fitted: Floats
    ) -> None:
        """Fills in these rows of `expected` and `fitted`."""
        for half, (least, most) in enumerate(self._ranges):
            if not len(places := np.flatnonzero(self._half[block] == half)):
                continue
            rows = block.start + places
            for slot, models in enumerate(self._models):
                guesses = model(rows) if callable(model := models[half]) else model
                # Measured from `least`, so that chances that only nearly add up to 1 do no harm.
                guesses = widened(guesses.clip(least, most) - least, chances[0].shape[-1])
                arms = self._log.arms[rows, slot]
                of_logged = (
                    guesses[arms] if guesses.ndim == 1 else guesses[np.arange(len(arms)), arms]
                )
                fitted[rows, slot] = least + of_logged
                for into, table in zip(expected, chances, strict=True):
                    own = table[slot] if table.ndim == 2 else table[places, slot]
                    into[rows, slot] = least + np.einsum("...k,...k->...", own, guesses)


def _check_arms(log: Log, n_arms: int, rows: slice) -> None:
    if (arms := log.arms[rows]).max() >= n_arms:
        row = int((arms >= n_arms).any(axis=1).argmax())
        raise IndexError(
            f"row {rows.start + row}: arms must be from 0 to {n_arms - 1}, as the policy's are, "
            f"not {arms[row].max()}"
        )


def _of_arms(table: Floats, arms: Ints) -> Floats:
    """The entry of each slot's arm, from each row of `table` or from the one that all share."""
    slots = np.arange(arms.shape[1])
    if table.ndim == 2:
        return table[slots, arms]
    return table[np.arange(len(arms))[:, np.newaxis], slots, arms]
