import json
import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork, RLIMIT_AS and /proc")
def test_every_cap_on_memory_gives_an_answer_or_a_memory_error():
    # glibc then asks the system for each large block and returns it at once, so a cap bites.
    allocator = {"MALLOC_MMAP_THRESHOLD_": "32768", "MALLOC_TOP_PAD_": "0"}
    environment = os.environ | allocator | {"OPENBLAS_NUM_THREADS": "1", "LINBANDIT_THREADS": "1"}
    command = [sys.executable, Path(__file__).with_name("memory_caps.py")]
    outcomes = json.loads(subprocess.check_output(command, env=environment))

    assert {call: fault for call, fault in outcomes.items() if isinstance(fault, str)} == {}
    # A few calls need no memory, but a sweep that is never refused shows nothing.
    assert sum(refusals > 0 for refusals in outcomes.values()) > len(outcomes) / 2
