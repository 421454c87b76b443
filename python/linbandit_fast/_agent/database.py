"""One connection, which survives threads, forks, locks and a server's restart."""

import copy
import math
import os
import random
import threading
import time
import weakref
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, TypeVar

from linbandit_fast._agent import drivers

T = TypeVar("T")
_JITTER = random.SystemRandom()


class Database:
    """Runs SQL, with parameters written `:name`. A statement outside a transaction commits itself.

    After a lock or a lost connection, a statement or a whole transaction is run again. Its commit
    may have gone through unheard, so each must be harmless to repeat.
    """

    def __init__(self, driver: drivers.Driver, create: bool) -> None:
        self.driver = driver
        # A fork waits for this lock, so whatever else it guards is whole in the child too.
        self.lock = threading.RLock()
        self._cursor: Any = None
        self._process = os.getpid()
        self._sql: dict[str, str] = {}
        self._closed = self._was_reached = self._is_trying = False
        self._gave_up: tuple[float, Exception] = -math.inf, OSError()
        with _forking:
            driver.check(create)
            _open.add(self)

    def rows(self, sql: str, **values: Any) -> list[Any]:
        return self._retrying(lambda: list(self._execute(sql, values).fetchall()))

    def run(self, sql: str, **values: Any) -> int:
        """The number of rows that it changed."""
        return self._retrying(lambda: int(self._execute(sql, values).rowcount))

    def run_each(self, sql: str, values: Iterable[dict[str, Any]]) -> None:
        """Within a transaction."""
        self._cursor.executemany(self.driver.dialect(sql), values)

    def transaction(self, work: Callable[[], T], writes: bool = True) -> T:
        def attempt() -> T:
            try:
                self.run(self.driver.BEGIN_WRITE if writes else self.driver.BEGIN_READ)
                result = work()
                self.run("COMMIT")
            except BaseException:
                with suppress(self.driver.Error):
                    self._cursor.connection.rollback()
                raise
            return result

        return self._retrying(attempt)

    def fail_with_those_ahead(self, since: float) -> None:
        """For a call that has queued for `lock`, so that none waits out an outage in turn."""
        when, failure = self._gave_up
        if when > since:
            raise copy.copy(failure)

    def close(self) -> None:
        with self.lock:
            self._closed = True
            self._disconnect()

    def _execute(self, sql: str, values: dict[str, Any]) -> Any:
        if sql not in self._sql:
            self._sql[sql] = self.driver.dialect(sql)
        return self._cursor.execute(self._sql[sql], values)

    def _retrying(self, attempt: Callable[[], T]) -> T:
        deadline, pause = time.monotonic() + drivers.PATIENCE, 0.001
        with self.lock:
            if self._is_trying:  # a step of a transaction
                return attempt()
            if self._closed:
                raise ValueError("the agent is closed")
            while True:
                try:
                    self._is_trying = True
                    if self._cursor is None or self._process != os.getpid():
                        self._connect()
                    return attempt()
                except self.driver.Error as error:
                    # It is raised outside this clause, so that the driver's is not chained to it.
                    failure = self.driver.explain(error)
                finally:
                    self._is_trying = False
                if not isinstance(failure, TimeoutError):
                    self._disconnect()
                    pause = min(4 * pause, 0.5)
                # A server that was never reached is more likely a wrong URL than a restart.
                passes = TimeoutError | ConnectionError if self._was_reached else TimeoutError
                if not isinstance(failure, passes):
                    raise failure
                if (now := time.monotonic()) > deadline:
                    self._gave_up = now, copy.copy(failure)
                    raise failure
                time.sleep(pause * _JITTER.random())

    def _connect(self) -> None:
        self._disconnect()
        cursor = self.driver.connect()
        try:
            for sql in self.driver.session():
                cursor.execute(sql)
        except BaseException:
            cursor.connection.close()
            raise
        self._cursor, self._process, self._was_reached = cursor, os.getpid(), True

    def _disconnect(self) -> None:
        cursor, self._cursor = self._cursor, None
        if cursor is not None:
            with suppress(self.driver.Error):
                cursor.connection.close()

    def __del__(self) -> None:
        if self._process == os.getpid():
            self._disconnect()


# No connection may cross a fork. The child of an SQLite connection believes that it holds the
# parent's locks, even on a new connection, and can then lose its commits.
_open: weakref.WeakSet[Database] = weakref.WeakSet()
_forking = threading.RLock()
_held: list[Database] = []


def _before_fork() -> None:
    _forking.acquire()
    for database in list(_open):
        database.lock.acquire()
        _held.append(database)
        database._disconnect()


def _after_fork() -> None:
    while _held:
        _held.pop().lock.release()
    _forking.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork
    )
