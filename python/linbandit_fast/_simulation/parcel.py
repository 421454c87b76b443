"""Sending a study to worker processes once, however many runs it has."""

import inspect
import pickle
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import cloudpickle
import numpy as np
from numpy.typing import NDArray

from linbandit_fast._registry.claims import registered_by_hand
from linbandit_fast._registry.discovery import Claim

_Contents = tuple[Any, tuple[Claim, ...]]

# The last parcel that this worker opened from a shared file, under that file's unique name.
_last_opened: dict[str, _Contents] = {}


class Parcel:
    """A pickled study, with the plugins that were registered by hand.

    The bytes are one NumPy array. Past a megabyte, joblib writes such an array to a file once and
    sends each task its name. For Dask, joblib sends a large argument to each worker once.
    """

    def __init__(self, study: Any) -> None:
        self._contents: _Contents | None = None
        self._claims: list[bytes] = []
        with _plugin_modules_by_value():
            try:
                self._study: NDArray[np.uint8] = np.frombuffer(cloudpickle.dumps(study), np.uint8)
            except (TypeError, pickle.PicklingError) as error:
                raise TypeError(
                    f"a policy's factory or the noise cannot be sent to workers ({error}): "
                    "create such objects inside the factory, or use jobs=1"
                ) from error
            for _, claims in registered_by_hand():
                for claim in claims:
                    # One that cannot travel must not stop a study that does not use it.
                    with suppress(TypeError, pickle.PicklingError):
                        self._claims.append(cloudpickle.dumps(claim))

    def open(self) -> _Contents:
        if self._contents is None:
            file = getattr(self._study, "filename", None)
            self._contents = _last_opened.get(file or "") or self._unpickle()
            if file:
                _last_opened.clear()
                _last_opened[file] = self._contents
        return self._contents

    def _unpickle(self) -> _Contents:
        claims = []
        for pickled in self._claims:
            with suppress(ImportError):
                claims.append(pickle.loads(pickled))
        try:
            return pickle.loads(self._study.data), tuple(claims)
        except ImportError as error:
            raise ImportError(
                f"a worker cannot import a policy or the noise ({error}): install that module "
                "where the workers run, pass it to lb.plugins.register, or use jobs=1"
            ) from error

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_contents": None}

    def __sizeof__(self) -> int:
        # This is how joblib tells that an argument is large.
        return self._study.nbytes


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
