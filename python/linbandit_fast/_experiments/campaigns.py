"""The two searches behind `certify`, in terms of a table's rows and the user's own units."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from linbandit_fast._batch.refutation import Refutation
from linbandit_fast._experiments.batch_files import BatchFile
from linbandit_fast._identifiers.replays import LinearReplay, ModelFreeReplay, Replay
from linbandit_fast._models.interactions.factors import conditions
from linbandit_fast._support import checks
from linbandit_fast._support.checks import Ints
from linbandit_fast._support.options import named, option
from linbandit_fast._tables.table import Table

_TOO_FEW_REPEATS = (
    "No bound yet: it takes more repeat runs that differ to tell how large the noise is."
)


class LinearCampaign:
    """GapElimination on the table's features. Results in the table itself are not read."""

    def __init__(self, table: Table, sign: int, **goal: Any) -> None:
        self._table, self._sign = table, sign
        self.search = LinearReplay(table.features, **goal)

    def enter(self, results: BatchFile) -> None:
        """Add one batch."""
        self.search.add_batch(results.rows, self._sign * results.rewards)

    def next_rows(self, batch: int | None) -> Ints:
        """Return the next batch, which is empty once the search is done."""
        if batch is not None and batch < (rank := self.search.rank):
            raise ValueError(
                f"{named('batch')} must be at least {rank}, the rank of the model, not {batch}"
            )
        return self.search.next_batch(batch)

    def asks_for(self, results: BatchFile, sizes: list[int | None]) -> bool:
        """Whether these runs are the next batch of one of these sizes."""
        sizes = [size for size in sizes if size is None or size >= self.search.rank]
        return _is_one_of(results.rows, self.search.next_batch, sizes)

    def leader(self) -> int | None:
        """Return the leading row, once there are grounds for one."""
        return self.search.recommend() if self.search.has_batches or self.search.done else None

    def lack_of_fit(self) -> float:
        """Return the model's p-value."""
        return self.search.lack_of_fit

    def rejection(self) -> str | None:
        """Return why there is no guarantee, and what to do about it."""
        if (found := self.search.refutation) is None:
            return None
        if found.setting == "noise_sd":
            return _too_noisy(found, self.search, found.arm)
        table, p_value = self._table, self.lack_of_fit()
        is_plain = table.formula is None and all(len(term) <= 1 for term in table.terms)
        richer = option("interactions", True) if is_plain else f"a fuller {option('formula')}"
        if not self.search.learns_noise:
            richer += f", or with a larger {option('noise_sd')} if repeat runs vary more"
        figure = "" if math.isnan(p_value) else f" (lack of fit p = {p_value:.2g})"
        return (
            f"the results reject the linear model{figure}. They still count if you carry on "
            f"without a model, by giving {option('top')} or {option('best_possible')} in place of "
            f"{option('linear')}. Or start again with {richer}. {table.curve_advice() or ''}"
        ).strip()

    def findings(self) -> Iterator[str]:
        """Say what is known."""
        search, best, p_value = self.search, self.leader(), self.lack_of_fit()
        if best is None or search.done:
            # Plans for a line use only its two ends, so no result would show a curve.
            yield from filter(None, [self._table.curve_advice()])
        if best is None:
            return
        if math.isnan(p_value):
            yield (
                "The fit could not be tested: the model can match any results on the rows run so "
                f"far{', or no repeats differ' * search.learns_noise}."
            )
        else:
            yield f"The results do not reject the linear model (lack of fit p = {p_value:.2g})."
        claim = f"within {search.gap_bound:.3g} of the best" if search.gap_bound else "the best"
        claim += f", at {_percent(1 - search.delta)} confidence"
        if search.done:
            assumed = f"the model holds and {_noise(search)}"
            yield f"Finished: row {best} is {claim}, provided that {assumed}."
        elif search.gap_bound <= search.epsilon:
            yield f"If the model holds, row {best} is {claim}. The next batch tests the model."
        elif math.isfinite(search.gap_bound):
            left = len(search.survivors)
            yield f"Row {best} leads and is {claim}; {left:,} rows may still be best."
        elif math.isinf(search.noise_sd):
            yield _TOO_FEW_REPEATS
        else:
            yield (
                "No bound yet: each file is fitted alone, and these are too small to compare all "
                "rows. Join the parts of one batch into one file."
            )


class ModelFreeCampaign:
    """ModelFreeSearch with an arm for each condition that has not been set aside."""

    def __init__(
        self, table: Table, sign: int, best_possible: float | None, top: float | None, **goal: Any
    ) -> None:
        self._table, self._sign = table, sign
        self._limit = (
            None if best_possible is None else checks.number(best_possible, "best_possible")
        )
        factors = list(table.variables.values())
        self._rows, self._arm_of = _arms(table, conditions(factors)[1])
        known = np.flatnonzero(~np.isnan(table.rewards))
        pairs = zip(self._arm_of[known], table.rewards[known], strict=True)
        self._row_of_result = dict(zip(pairs, known, strict=True))
        self.search = ModelFreeReplay(
            [factor[self._rows] for factor in factors],
            self._arm_of[known],
            sign * table.rewards[known],
            best_possible=None if self._limit is None else sign * self._limit,
            top=0.0 if top is None else top,
            **goal,
        )

    def enter(self, results: BatchFile) -> None:
        """Add one batch, unless it shows that the table has changed since the start."""
        arms, source = self._arm_of[results.rows], self._table.sheet.source
        for run, (arm, reward) in enumerate(zip(arms, results.rewards, strict=True)):
            if arm < 0:
                raise results.sheet.error(
                    f"row {results.rows[run]} has a result here, but {source} marks its condition "
                    "failed or skip; remove the mark, since only those set at the start are safe",
                    run,
                )
            if (row := self._row_of_result.get((arm, reward))) is not None:
                raise results.sheet.error(
                    f"the result {reward:g} is also in row {row} of {source}, and would count "
                    "twice; empty it there (if it is another run that came out the same, tell "
                    "them apart by adding a last digit there)",
                    run,
                )
        self.search.add_batch(arms, self._sign * results.rewards)

    def next_rows(self, batch: int | None) -> Ints:
        """Return the next batch, which is empty once the search is done."""
        return np.sort(self._rows[self.search.next_batch(batch)])

    def asks_for(self, results: BatchFile, sizes: list[int | None]) -> bool:
        """Whether these runs are the next batch of one of these sizes."""
        return _is_one_of(self._arm_of[results.rows], self.search.next_batch, sizes)

    def leader(self) -> int | None:
        """Return the leading row, once there are grounds for one."""
        grounds = self._row_of_result or self.search.has_batches or self.search.done
        return int(self._rows[self.search.recommend()]) if grounds else None

    def lack_of_fit(self) -> float:
        """Return nan, as there is no model to test."""
        return math.nan

    def rejection(self) -> str | None:
        """Return why there is no guarantee, and what to do about it."""
        if (found := self.search.refutation) is None:
            return None
        row = None if found.arm is None else int(self._rows[found.arm])
        if found.setting == "noise_sd":
            return _too_noisy(found, self.search, row)
        return (
            f"the results refute {option('best_possible')}: the mean result of row {row} is "
            f"{self._at_worst(found.value)}, which passes {self._limit:g}. Look for a mistyped "
            f"result, or give a bound that no row can pass, or use {option('top')} without one."
        )

    def findings(self) -> Iterator[str]:
        """Say what is known, and what is left to do."""
        search, best = self.search, self.leader()
        if not (search.has_batches or search.done):
            yield from self._outlook()
        if math.isfinite(search.lower_bound):
            yield (
                f"Row {best} leads: its mean result is {self._at_worst(search.lower_bound)}, "
                f"at {_percent(1 - search.delta)} confidence."
            )
        elif best is not None and not search.done:
            yield f"Row {best} has the best result so far, but only a repeat can vouch for it."
        if search.has_batches and math.isinf(search.noise_sd) and not search.done:
            yield _TOO_FEW_REPEATS

        if search.done:
            limit = "" if self._limit is None else f" and no row's mean passes {self._limit:g}"
            yield (
                f"Finished: row {best} is {self._claim()}, at {_percent(1 - search.delta)} "
                f"confidence, provided that {_noise(search)}{limit}."
            )
            return
        if math.isfinite(search.gap_bound):
            yield f"So it is {self._claim()}; the goal is {search.epsilon:g}."
        yield f"About {search.runs_left():,} runs remain at worst, if no better row turns up."

    def _outlook(self) -> Iterator[str]:
        search, count = self.search, f"{len(self._rows):,} conditions"
        yield f"With no model, the goal is a row within {search.epsilon:g} of {self._target()}."
        if search.audit_size < len(self._rows):
            task = f"{search.audit_size:,} of the {count}, drawn at random, must each be run"
        else:
            task = f"every row must be run ({count})"
        if self._limit is not None:
            yield f"Unless a row proves to be that close to {self._limit:g}, {task}."
        elif search.top:
            yield f"For that, {task}."
        else:
            yield f"Without {option('best_possible')} or {option('top')}, {task}."

    def _target(self) -> str:
        count = self.search.top_count
        share = (
            f"the best {_percent(self.search.top)} ({count:,} of {len(self._rows):,} conditions)"
        )
        return share if count > 1 else "the best"

    def _claim(self) -> str:
        if self.search.gap_bound:
            return f"within {self._rounded_up(self.search.gap_bound)} of {self._target()}"
        return f"among {self._target()}" if self.search.top_count > 1 else "the best"

    def _at_worst(self, lower_bound: float) -> str:
        """Put a bound on the search's scale, where larger is better, in the user's terms."""
        worst = -self._sign * self._rounded_up(-lower_bound) + 0.0
        return f"at {'least' if self._sign > 0 else 'most'} {worst:.12g}"

    def _rounded_up(self, value: float) -> float:
        """Keep about a hundredth of the noise, erring on the side that leaves a bound true."""
        places = 2 - math.floor(math.log10(self.search.noise_sd))
        nearest = round(value, places)
        return nearest if nearest >= value else round(nearest + 10.0**-places, places)


Campaign = LinearCampaign | ModelFreeCampaign


def _arms(table: Table, condition_of: Ints) -> tuple[Ints, Ints]:
    """Return a row for each arm, and each row's arm, or -1 if its condition is set aside."""
    # A result elsewhere in the table shows that a condition can be run, whatever its marks.
    aside = np.setdiff1d(condition_of[table.set_aside], condition_of[~np.isnan(table.rewards)])
    usable = np.flatnonzero(~table.set_aside & ~np.isin(condition_of, aside))
    if len(usable) == 0:
        raise table.sheet.error("every row is marked failed or skip; there is nothing to run")
    kept, firsts = np.unique(condition_of[usable], return_index=True)
    arm_of = np.where(np.isin(condition_of, kept), np.searchsorted(kept, condition_of), -1)
    return usable[firsts], arm_of


def _percent(share: float) -> str:
    return f"{100 * share:.10g}%"


def _noise(search: Replay) -> str:
    if not search.learns_noise:
        return f"the noise has a standard deviation of at most {search.noise_sd:g}"
    bound = f" (the results put its standard deviation under {search.noise_sd:.3g})"
    return f"the noise is normal and alike in all rows{bound * math.isfinite(search.noise_sd)}"


def _too_noisy(found: Refutation, search: Replay, row: int | None) -> str:
    return (
        f"the results refute {option('noise_sd')}: repeats of "
        f"{'the same rows' if row is None else f'row {row}'} have a standard deviation of "
        f"{found.value:.3g}, not {search.noise_sd:g}. Look for a mistyped result, or start again "
        f"without {option('noise_sd')} or with a larger one."
    )


def _is_one_of(arms: Ints, plan: Callable[[int | None], Ints], sizes: list[int | None]) -> bool:
    """Whether `arms` are the plan of one of these sizes, perhaps less a few failed runs."""
    given = Counter(arms.tolist())
    plans = (Counter(plan(size).tolist()) for size in dict.fromkeys(sizes))
    return any(given <= each and given.total() >= 0.75 * each.total() for each in plans)
