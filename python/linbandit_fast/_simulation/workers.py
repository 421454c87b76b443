"""Making every run of a study, here or in joblib's workers, behind a progress bar."""

import inspect
import itertools
import pickle
import sys
import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import cloudpickle
import joblib
import numpy as np

from linbandit_fast._registry.discovery import Registration
from linbandit_fast._registry.registrations import registered_by_hand, using_registrations
from linbandit_fast._simulation.checkpoint import Checkpoint, Folder
from linbandit_fast._simulation.study import Advance, Played, Record, Study
from linbandit_fast._support.progress import bar
from linbandit_fast._support.warnings import warn

_Task = tuple[int, list[str]]
_Contents = tuple[Study, tuple[Registration, ...]]

# The last study that this worker unpickled. Its bytes may arrive again with any task.
_last_read: dict[uuid.UUID, _Contents] = {}

_BAR = "{percentage:3.0f}% |{bar}| {elapsed} elapsed, {remaining} left"


def run_all(
    study: Study, *, jobs: int | None, progress: bool, work: int, checkpoint: Folder | None
) -> dict[str, Record]:
    """Each policy's record. One policy's run advances the bar by `work`."""
    if jobs is not None and (isinstance(jobs, bool) or not isinstance(jobs, int | np.integer)):
        raise TypeError(f"jobs must be a whole number or None, not {jobs!r}")
    if jobs == 0:
        raise ValueError("jobs must not be 0: give a number of workers, or -1 to use every core")

    records = {label: Record(study.runs) for label in study.specs}
    kept = None if checkpoint is None else Checkpoint(checkpoint, study)
    if kept:
        for label, run in itertools.product(records, study.runs):
            if found := kept.read(label, run):
                records[label].add(run, *found)
    finished = {label: set(record.by_run) for label, record in records.items()}
    if left := len(study.runs) * len(records) - sum(map(len, finished.values())):
        with bar(wanted=progress, total=left * work, bar_format=_BAR) as shown:
            for label, *result in _played(study, study.tasks(finished), jobs, shown.update, work):
                if kept:
                    kept.write(label, *result)
                records[label].add(*result)
    return records


def _played(
    study: Study, tasks: Iterator[_Task], jobs: int | None, advance: Advance, work: int
) -> Iterator[Any]:
    if joblib.effective_n_jobs(jobs) == 1:
        for task in tasks:
            yield from study.play(*task, advance)
        return

    pickled = PickledStudy(study)
    for played in _as_finished(
        (joblib.delayed(_in_worker)(pickled, *task) for task in tasks), jobs
    ):
        advance(work * len(played))
        yield from played


def _as_finished(calls: Iterator[Any], jobs: int | None) -> Iterator[list[Played]]:
    """Results come as they are ready, so that a checkpoint does not wait for a slow run."""
    try:
        parallel = joblib.Parallel(n_jobs=jobs, return_as="generator_unordered")
    except ValueError:  # the backend, such as "multiprocessing", returns only whole lists
        with joblib.Parallel(n_jobs=jobs) as parallel:
            while some := list(itertools.islice(calls, 8 * joblib.effective_n_jobs(jobs))):
                yield from parallel(some)
    else:
        yield from parallel(calls)


def _in_worker(pickled: "PickledStudy", run: int, labels: list[str]) -> list[Played]:
    study, by_hand = pickled.contents()
    with using_registrations(by_hand):
        return list(study.play(run, labels, lambda _: None))


def repeat_warnings(records: dict[str, Record]) -> None:
    """Give the caller of a study each policy's warnings, once for each category."""
    for label, record in records.items():
        runs = [outcome.warned for outcome in record.outcomes]
        for category, times in Counter(category for run in runs for category in run).items():
            first = next(run[category] for run in runs if category in run)
            where = f"policy {label!r}, {times} of {len(runs)} runs"
            warn(f"{first} ({where})", category)


class PickledStudy:
    """A study and the plugins that were registered by hand, pickled once for all its runs.

    The bytes are one NumPy array. Past a megabyte, joblib writes such an array to a file once and
    sends each task its name. For Dask, joblib sends a large argument to each worker once.
    """

    def __init__(self, study: Study) -> None:
        # Threads use these as they are, so only a worker process may refuse the study.
        self._contents: _Contents | None = (study, ())
        self._bytes, self._refusal = np.empty(0, np.uint8), ""
        self._key = uuid.uuid4()
        self._by_hand: list[bytes] = []
        with _plugin_modules_by_value():
            try:
                self._bytes = np.frombuffer(cloudpickle.dumps(study), np.uint8)
            except MemoryError:
                raise
            except Exception as error:  # each object that refuses has an error of its own
                self._refusal = str(error)
            for registration in (each for _, added in registered_by_hand() for each in added):
                # One that cannot travel must not stop a study that does not use it.
                with suppress(Exception):
                    self._by_hand.append(cloudpickle.dumps(registration))

    def contents(self) -> _Contents:
        if self._contents is None:
            self._contents = _last_read.get(self._key) or self._unpickle()
            _last_read.clear()
            _last_read[self._key] = self._contents
        return self._contents

    def _unpickle(self) -> _Contents:
        if self._refusal:
            raise TypeError(
                f"a policy's factory or the problem cannot be sent to workers ({self._refusal}): "
                "create such objects inside the function that needs them, or use jobs=1"
            )
        by_hand = []
        for pickled in self._by_hand:
            with suppress(ImportError):
                by_hand.append(pickle.loads(pickled))
        try:
            return pickle.loads(self._bytes.data), tuple(by_hand)
        except ImportError as error:
            raise ImportError(
                f"a worker cannot import a policy or the problem ({error}): install that module "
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
