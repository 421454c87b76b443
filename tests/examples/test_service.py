import json
import subprocess
import sys
import time
from urllib.error import HTTPError, URLError

import pytest
import readers
import service
from stores import free_port, quick_folder

from linbandit_fast._cli import main


@pytest.fixture
def running():
    with quick_folder() as folder:
        store, port = str(folder / "agent.db"), free_port()
        command = [sys.executable, service.__file__, store, "--port", str(port)]
        with subprocess.Popen(command) as server:
            try:
                while not answers(port):
                    assert server.poll() is None
                    time.sleep(0.1)
                yield store, port
            finally:
                server.terminate()


def answers(port):
    try:
        readers.post(port, "/decisions/unknown/click")
    except HTTPError as error:
        with error:
            return error.code == 404
    except URLError:
        return False


def test_from_requests_to_a_report_and_a_verdict(running, monkeypatch, capsys):
    store, port = running
    monkeypatch.setattr(sys, "argv", ["readers.py", store, "--port", str(port), "--readers", "600"])
    readers.main()
    printed = capsys.readouterr().out

    assert main(["report", store, "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert (report["settled"], report["pending"]) == (600, 0)
    assert f"clicked {report['rewards']} times" in printed
    assert report["gain_over_uniform"][0]["interval"][0] > 0

    # The best policy earns 0.8, and the service less, since it explores.
    verdict = readers.verdict(store)
    assert "of 300 rows" in printed
    assert verdict.interval[0] > 0
    assert verdict.value < 0.8 - 1 / 3

    first, again = (readers.post(port, "/decisions?id=r1", {"age": age}) for age in (20, 70))
    assert first == again
