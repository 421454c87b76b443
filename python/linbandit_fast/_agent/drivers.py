"""All that differs between SQLite and PostgreSQL: connecting, a few words of SQL, and errors."""

import os
import re
import sqlite3
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar, TypeAlias

from linbandit_fast._support import checks
from linbandit_fast._support.extras import needs

# Seconds for which a call waits on a store that is locked or out of reach.
PATIENCE = 10.0


class SQLite:
    """A file. It is opened through SQLite alone, since closing it any other way drops its locks."""

    # A write takes its lock at once: one that began as a read fails if another write came between.
    BEGIN_WRITE, BEGIN_READ = "BEGIN IMMEDIATE", "BEGIN"
    TYPES: ClassVar = {"serial": "INTEGER PRIMARY KEY", "bytes": "BLOB"}
    FIND_STORE = "SELECT name = 'linbandit_store' FROM sqlite_master ORDER BY 1 DESC LIMIT 1"
    BEFORE_TABLES: ClassVar[list[str]] = []
    AFTER_TABLES: ClassVar[list[str]] = []
    Error = sqlite3.Error

    def __init__(self, path: str) -> None:
        if path in ("", ":memory:"):
            raise ValueError(f"store must name a file, since it is to last, not {path!r}")
        self.title, self._path = path, os.path.abspath(path)

    def check(self, create: bool) -> None:
        """Before the first connection."""
        if create:
            with suppress(FileExistsError):
                os.close(os.open(self._path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
        size = os.stat(self._path).st_size
        # SQLite takes a file of one byte for an empty one, and would write over it.
        if not os.path.isfile(self._path) or size == 1:
            raise not_a_store(self.title)

    def connect(self) -> Any:
        # SQLite's own waits grow to 0.1 s, which would starve a worker among busy ones.
        connection = sqlite3.connect(
            f"{Path(self._path).as_uri()}?mode=rw",
            uri=True,
            timeout=0.02,
            isolation_level=None,
            check_same_thread=False,
        )
        # SQLite's own clock counts whole milliseconds.
        connection.create_function("clock", 0, time.time)
        return connection.cursor()

    def session(self) -> list[str]:
        return [
            # It is FULL with a write-ahead log, and also durable in a copy that has lost that mode.
            "PRAGMA synchronous = EXTRA",
            "PRAGMA fullfsync = ON",
            # Otherwise trimmed records would stay in the file's free pages.
            "PRAGMA secure_delete = ON",
        ]

    def claim(self) -> list[str]:
        """Before an empty database becomes a store. SQLite gives its other files the same mode."""
        with suppress(OSError):  # it may be another's, who has shared it
            os.chmod(self._path, 0o600)
        return ["PRAGMA journal_mode = WAL"]

    def dialect(self, sql: str) -> str:
        return sql

    def explain(self, error: Exception) -> Exception:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_PROTOCOL):
            return locked(self.title)
        if code == sqlite3.SQLITE_NOTADB:
            return not_a_store(self.title)
        if code == sqlite3.SQLITE_CORRUPT:
            return ValueError(f"{self.title} is damaged ({error}); restore it from a backup")
        hint = "; is the disk full?" * (code == sqlite3.SQLITE_IOERR)
        return OSError(f"cannot use the store {self.title}: {error}{hint}")


class PostgreSQL:
    """A server's database. No message holds its URL, which may hold a password."""

    BEGIN_WRITE, BEGIN_READ = "BEGIN", "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
    TYPES: ClassVar = {"serial": "BIGINT GENERATED ALWAYS AS IDENTITY", "bytes": "BYTEA"}
    FIND_STORE = (
        "SELECT true FROM pg_tables "
        "WHERE tablename = 'linbandit_store' AND schemaname = ANY (current_schemas(false))"
    )
    # Workers that start together would otherwise all make the tables. The number is arbitrary.
    BEFORE_TABLES: ClassVar = ["SELECT pg_advisory_xact_lock(7811903150428349540)"]
    AFTER_TABLES: ClassVar = [
        # Compressing a model takes longer than writing it.
        "ALTER TABLE linbandit_checkpoint ALTER model SET STORAGE EXTERNAL"
    ]

    def __init__(self, url: str) -> None:
        with needs("postgres"):
            import psycopg

        self._psycopg, self.Error = psycopg, psycopg.Error
        given: dict[str, Any] | None = None
        # A stray @ or / moves part of a password into the host or the name, which errors show.
        with suppress(psycopg.Error, UnicodeError):
            if "@" not in re.sub(r"^\w+://[^@/]*@", "", url).partition("?")[0]:
                given = psycopg.conninfo.conninfo_to_dict(url)
        if given is None or not re.fullmatch(r"[\d,]*", given.get("port", "")):
            raise ValueError(
                "store is not a valid URL: write postgresql://user:password@host:port/database, "
                "and percent-encode any of @ / : ? & % in the password"
            )
        timeouts = {"connect_timeout": int(PATIENCE), "tcp_user_timeout": 30_000}
        self._settings: dict[str, Any] = timeouts | given
        self.title = f"postgresql://{given.get('host', '')}/{given.get('dbname', '')}"

    def check(self, create: bool) -> None:
        pass

    def connect(self) -> Any:
        return self._psycopg.connect(autocommit=True, **self._settings).cursor(binary=True)

    def session(self) -> list[str]:
        return [
            # An update that waited for a row must test the row again, and not fail.
            "SET default_transaction_isolation = 'read committed'",
            "SET lock_timeout = '1s'",
            # A plan that was made while the store was small is kept, and must not scan it all.
            # The huge cost by which scans are ruled out would set off the compiler of queries.
            "SET enable_seqscan = off",
            "SET enable_bitmapscan = off",
            "SET jit = off",
            # A worker that freezes in a transaction would hold up all others.
            "SET idle_in_transaction_session_timeout = '60s'",
            "SELECT set_config('synchronous_commit', 'on', false) "
            "WHERE current_setting('synchronous_commit') = 'off'",
        ]

    def claim(self) -> list[str]:
        return []

    def dialect(self, sql: str) -> str:
        sql = sql.replace("clock()", "date_part('epoch', clock_timestamp())")
        return re.sub(r":(\w+)", r"%(\1)s", sql)

    def explain(self, error: Exception) -> Exception:
        state, reason = getattr(error, "sqlstate", None) or "", " ".join(str(error).split())
        if state in ("55P03", "40P01"):  # a lock's timeout, and a deadlock
            return locked(self.title)
        lost = not state and isinstance(error, self._psycopg.OperationalError)
        if lost or state.startswith(("08", "57P", "25P03")):  # ended by the network or the server
            return ConnectionError(f"cannot reach the store {self.title}: {reason}")
        return OSError(f"cannot use the store {self.title}: {reason}")


Driver: TypeAlias = SQLite | PostgreSQL


def driver(store: Any) -> Driver:
    if not isinstance(store, str | bytes | os.PathLike):
        raise TypeError(f"store must be a file name or a URL, not {type(store).__name__}")
    name = checks.path(store)
    if name.startswith(("postgresql://", "postgres://")):
        return PostgreSQL(name)
    if re.match(r"\s*[\w+.-]{2,}:/", name) or "password=" in name:
        raise ValueError("store must be a file name, or a string that starts with postgresql://")
    return SQLite(name)


def not_a_store(title: str) -> ValueError:
    return ValueError(f"{title} is not an agent's store, and was left as it is")


def locked(title: str) -> TimeoutError:
    return TimeoutError(f"the store {title} is locked by another program; try again")
