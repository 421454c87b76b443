"""Ways to watch a call: its peak memory, and what it does beside threads and in other processes."""

import contextlib
import multiprocessing
import os
import subprocess
import sys
import threading
import tracemalloc
from types import SimpleNamespace


@contextlib.contextmanager
def traced():
    """Afterwards, `peak` is the most bytes that Python and NumPy held for the block."""
    memory = SimpleNamespace()
    tracemalloc.start()
    try:
        yield memory
        memory.peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def printed_by(code, **environment):
    """The output of `code` in a new interpreter."""
    command, environment = [sys.executable, "-c", code], os.environ | environment
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60)
    assert result.returncode == 0, result.stderr
    return result.stdout


def in_child(call):
    """What `call` returns or raises in a forked process, which must not hang."""

    def report():
        try:
            writer.send(call())
        except Exception as error:
            writer.send(error)

    context = multiprocessing.get_context("fork")
    reader, writer = context.Pipe(duplex=False)
    child = context.Process(target=report, daemon=True)
    child.start()
    answered = reader.poll(20)
    child.kill()
    assert answered, "the child hung"
    return reader.recv()


@contextlib.contextmanager
def meanwhile(job):
    """Repeats `job` on another thread."""
    stop, started = threading.Event(), threading.Event()

    def repeat():
        while not stop.is_set():
            started.set()
            job()

    (thread := threading.Thread(target=repeat)).start()
    started.wait()
    try:
        yield
    finally:
        stop.set()
        thread.join()
