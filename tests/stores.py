"""Places for an agent's store: a quick folder, and a PostgreSQL server of the tests' own."""

import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest


@contextmanager
def quick_folder():
    """In memory where the system allows, for tests that commit thousands of times."""
    with tempfile.TemporaryDirectory(
        dir="/dev/shm" if os.access("/dev/shm", os.W_OK) else None
    ) as name:
        yield Path(name)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Server:
    """It listens on loopback alone, and asks for a password."""

    def __init__(self, programs, folder, durable):
        self._programs, self._folder, self._durable = Path(programs), folder, durable
        self.port, self.password = free_port(), secrets.token_hex(8)
        self.url = f"postgresql://tester:{self.password}@127.0.0.1:{self.port}/postgres"
        # PostgreSQL refuses to run as root.
        self._user = "nobody" if os.getuid() == 0 else None
        (folder / "password").write_text(self.password)
        if self._user:
            for path in (folder, folder / "password"):
                shutil.chown(path, self._user)
        account = "-U", "tester", "-A", "scram-sha-256", "--pwfile=password"
        self._run("initdb", *account, "-E", "UTF8", "--no-locale", "--no-sync")

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k '' -c fsync={self._durable}"
        self._run("pg_ctl", "start", "-l", "log", "-o", options)

    def stop(self):
        """As in a crash."""
        self._run("pg_ctl", "stop", "-m", "immediate")

    def new_store(self):
        """The URL of an empty schema."""
        import psycopg

        with psycopg.connect(self.url, autocommit=True) as connection:
            connection.execute(f"CREATE SCHEMA {(schema := 's' + secrets.token_hex(6))}")
        return f"{self.url}?options=-csearch_path%3D{schema}"

    def _run(self, program, *arguments):
        command = [self._programs / program, "-D", "data", *arguments]
        subprocess.run(
            command, cwd=self._folder, user=self._user, check=True, stdout=subprocess.DEVNULL
        )


@contextmanager
def postgres(durable=False):
    if not (programs := os.environ.get("LINBANDIT_POSTGRES")):
        pytest.skip(
            "it needs PostgreSQL; set LINBANDIT_POSTGRES to the folder of initdb and pg_ctl"
        )
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:  # which the server's user can reach
        server = Server(programs, Path(folder), durable)
        server.start()
        try:
            yield server
        finally:
            server.stop()
