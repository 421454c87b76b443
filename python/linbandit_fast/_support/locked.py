"""The lock on an object whose state lives in Python."""

import os
import threading


class Lock:
    """A re-entrant lock. A copy, and a forked child, start with one that is free."""

    def __init__(self) -> None:
        self._by_process: dict[int, threading.RLock] = {}

    def __enter__(self) -> None:
        self._by_process.setdefault(os.getpid(), threading.RLock()).acquire()

    def __exit__(self, *_: object) -> None:
        self._by_process[os.getpid()].release()

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Lock, ()
