"""Making every run of a study, here or in joblib's workers, behind a progress bar."""

import inspect
import pickle
import sys
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import product
from typing import Any

import cloudpickle
import joblib
import numpy as np
from tqdm import tqdm

from linbandit_fast._registry.discovery import Registration
from linbandit_fast._registry.registrations import registered_by_hand, using_registrations
from linbandit_fast._simulation.study import Advance, Outcome, Study

_Contents = tuple[Study, tuple[Registration, ...]]

# The last study that this worker read from a shared file, under that file's unique name.
_last_read: dict[str, _Contents] = {}

_BAR = "{percentage:3.0f}% |{bar}| {elapsed} elapsed, {remaining} left"


def run_all(
    study: Study, *, jobs: int | None, progress: bool, work: int
) -> dict[str, list[Outcome]]:
    """Each policy's outcomes in the order of their runs. A run advances the bar by `work`."""
    if jobs is not None and (isinstance(jobs, bool) or not isinstance(jobs, int | np.integer)):
        raise TypeError(f"jobs must be a whole number or None, not {jobs!r}")
    if jobs == 0:
        raise ValueError("jobs must not be 0: give a number of workers, or -1 to use every core")

    outcomes: dict[str, list[Outcome]] = {label: [] for label in study.factories}
    total = study.runs * len(outcomes) * work
    # To tqdm, disable=None means "unless standard error is a terminal".
    with tqdm(total=total, disable=None if progress else True, leave=False, bar_format=_BAR) as bar:
        for outcome in _outcomes(study, jobs, bar.update, work):
            outcomes[outcome.label].append(outcome)
    return outcomes


def _outcomes(study: Study, jobs: int | None, advance: Advance, work: int) -> Iterator[Outcome]:
    # Policies take turns, so a faulty one fails early and the bar's estimate is even.
    tasks = product(range(study.runs), study.factories)
    if joblib.effective_n_jobs(jobs) == 1:
        yield from (study.play(label, run, advance) for run, label in tasks)
        return

    try:
        parallel = joblib.Parallel(n_jobs=jobs, return_as="generator")
    except ValueError:  # the backend, such as "multiprocessing", returns only a whole list
        parallel = joblib.Parallel(n_jobs=jobs)
    pickled = PickledStudy(study)
    for outcome in parallel(
        joblib.delayed(_in_worker)(pickled, label, run) for run, label in tasks
    ):
        advance(work)
        yield outcome


def _in_worker(pickled: "PickledStudy", label: str, run: int) -> Outcome:
    study, by_hand = pickled.contents()
    with using_registrations(by_hand):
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


class PickledStudy:
    """A study and the plugins that were registered by hand, pickled once for all its runs.

    The bytes are one NumPy array. Past a megabyte, joblib writes such an array to a file once and
    sends each task its name. For Dask, joblib sends a large argument to each worker once.
    """

    def __init__(self, study: Study) -> None:
        # Threads use these as they are, so only a worker process may refuse the study.
        self._contents: _Contents | None = (study, ())
        self._bytes, self._refusal = np.empty(0, np.uint8), ""
        self._by_hand: list[bytes] = []
        with _plugin_modules_by_value():
            try:
                self._bytes = np.frombuffer(cloudpickle.dumps(study), np.uint8)
            except (TypeError, pickle.PicklingError) as error:
                self._refusal = str(error)
            for registration in (each for _, added in registered_by_hand() for each in added):
                # One that cannot travel must not stop a study that does not use it.
                with suppress(TypeError, pickle.PicklingError):
                    self._by_hand.append(cloudpickle.dumps(registration))

    def contents(self) -> _Contents:
        if self._contents is None:
            file = getattr(self._bytes, "filename", None)
            self._contents = _last_read.get(file or "") or self._unpickle()
            if file:
                _last_read.clear()
                _last_read[file] = self._contents
        return self._contents

    def _unpickle(self) -> _Contents:
        if self._refusal:
            raise TypeError(
                f"a policy's factory or the noise cannot be sent to workers ({self._refusal}): "
                "create such objects inside the factory, or use jobs=1"
            )
        by_hand = []
        for pickled in self._by_hand:
            with suppress(ImportError):
                by_hand.append(pickle.loads(pickled))
        try:
            return pickle.loads(self._bytes.data), tuple(by_hand)
        except ImportError as error:
            raise ImportError(
                f"a worker cannot import a policy or the noise ({error}): install that module "
                "where the workers run, pass it to lb.plugins.register, or use jobs=1"
            ) from error

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_contents": None}

    def __sizeof__(self) -> int:
        # This is how joblib tells that an argument is large.
        return self._bytes.nbytes


@contextmanager
def _plugin_modules_by_value() -> Iterator[None]:
    """A plugin registered by hand is not installed, so workers may be unable to import it."""
    names = {
        plugin.__name__ if inspect.ismodule(plugin) else getattr(plugin, "__module__", "")
        for plugin, _ in registered_by_hand()
    }
    with ExitStack() as restore:
        for name in (names & sys.modules.keys()) - cloudpickle.list_registry_pickle_by_value():
            cloudpickle.register_pickle_by_value(sys.modules[name])
            restore.callback(cloudpickle.unregister_pickle_by_value, sys.modules[name])
        yield
