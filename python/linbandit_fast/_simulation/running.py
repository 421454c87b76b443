"""Making every run of a study, here or in joblib's workers, behind a progress bar."""

import warnings
from collections import Counter
from collections.abc import Iterator
from itertools import product
from typing import Any

import joblib
import numpy as np
from tqdm import tqdm

from linbandit_fast._registry.claims import borrowing
from linbandit_fast._simulation.parcel import Parcel
from linbandit_fast._simulation.study import Advance, Outcome, Study

_BAR = "{percentage:3.0f}% |{bar}| {elapsed} elapsed, {remaining} left"


def run_all(
    study: Study, *, jobs: int | None, progress: bool, work: int
) -> dict[str, list[Outcome]]:
    """Each policy's outcomes in the order of their runs. A run advances the bar by `work`."""
    if jobs is not None and (isinstance(jobs, bool) or not isinstance(jobs, int | np.integer)):
        raise TypeError(f"jobs must be a whole number or None, not {jobs!r}")
    if jobs == 0:
        raise ValueError("jobs must not be 0: give a number of workers, or -1 to use every core")

    outcomes: dict[str, list[Outcome]] = {label: [] for label in study.recipes}
    total = study.runs * len(outcomes) * work
    # To tqdm, disable=None means "unless standard error is a terminal".
    with tqdm(total=total, disable=None if progress else True, leave=False, bar_format=_BAR) as bar:
        for outcome in _outcomes(study, jobs, bar.update, work):
            outcomes[outcome.label].append(outcome)
    return outcomes


def _outcomes(study: Study, jobs: int | None, advance: Advance, work: int) -> Iterator[Outcome]:
    # Policies take turns, so a faulty one fails early and the bar's estimate is even.
    tasks = product(range(study.runs), study.recipes)
    if joblib.effective_n_jobs(jobs) == 1:
        yield from (study.play(label, run, advance) for run, label in tasks)
        return

    backend, _ = joblib.parallel.get_active_backend()
    cargo = study if getattr(backend, "uses_threads", False) else Parcel(study)
    mode = "generator" if backend.supports_return_generator else "list"
    parallel = joblib.Parallel(n_jobs=jobs, return_as=mode)
    for outcome in parallel(joblib.delayed(_in_worker)(cargo, label, run) for run, label in tasks):
        advance(work)
        yield outcome


def _in_worker(cargo: Study | Parcel, label: str, run: int) -> Any:
    study, claims = cargo.open() if isinstance(cargo, Parcel) else (cargo, ())
    with borrowing(claims):
        return study.play(label, run, lambda _: None)


def repeat_warnings(
    outcomes: dict[str, list[Outcome]], but: tuple[type[Warning], ...] = ()
) -> None:
    """Give the caller of a study each policy's warnings, once for each category."""
    for label, runs in outcomes.items():
        tally = Counter(category for outcome in runs for category in outcome.warned)
        for category, times in tally.items():
            if not issubclass(category, but):
                first = next(o.warned[category] for o in runs if category in o.warned)
                where = f"policy {label!r}, {times} of {len(runs)} runs"
                warnings.warn(f"{first} ({where})", category, stacklevel=3)
