"""A store of each version, as its release wrote it, opens whole.

Never replace a file that was released. `python tests/agent/test_stored.py` writes today's version.
"""

import datetime
import json
import shutil
import time
from pathlib import Path

import pytest

import linbandit_fast as lb
from linbandit_fast._agent.schema import VERSION
from linbandit_fast._cli import main

HERE = Path(__file__).parent
CONTEXT = {
    "user_id": 2**60,
    "city": "Zürich",
    "tags": ["new"],
    "taste": [0.5, -1.0],
    "seen": {"at": datetime.datetime(2026, 1, 2, 3, 4)},
}


def write(path):
    with lb.Agent(path, {"tea": {"price": 2}, "ice": None, "old": None}, default_reward=0) as agent:
        for number in range(120):  # only the checkpoint keeps these
            arm = ["tea", "ice"][number % 2]
            agent.reward(agent.decide({"n": number}, [arm]).id, 10 * (arm == "tea"))
        del agent.arms["old"]
        agent.trim(time.time())
        agent.arms[7] = {"price": 3}
        agent.reward(agent.decide(CONTEXT, among=[7], id="rich").id, 4)
        slate = agent.decide({"n": "text"}, k=3, id="slate")
        for arm, reward in [("tea", 10), ("ice", 0), (7, 4)]:
            agent.reward(slate.id, reward, arm)
    with lb.Agent(path, default_reward=-1, wait=1e-6) as agent:
        agent.reward(agent.decide(among=["ice"], id=1).id, 5)
    with lb.Agent(path, default_reward=0, wait=1e10) as agent:
        agent.decide(among=["tea"], id="pending")


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_a_stored_file_opens_whole(version, file, capsys):
    shutil.copy(HERE / f"version-{version}.db", file)
    assert main(["report", str(file), "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    counts = [report[name] for name in ("decisions", "pending", "rewards", "silent", "late")]
    assert (counts, report["conflicts"]) == ([4, 1, 4, 1, 1], {"n": 3})

    with lb.Agent(file, ["old"], default_reward=0) as agent:
        assert list(agent.arms) == ["tea", "ice", 7]
        assert agent.arms[7] == {"price": 3}
        # Only the trimmed decisions can have made it so sure.
        means, widths = agent.bandit.predict({"n": 60}, ["tea", "ice"])
        assert means == pytest.approx([10, 0], abs=1)
        assert widths.max() < 1.5

        assert (agent.reward("rich", 9), agent.reward("pending", 8)) == (False, True)
        log, slates = agent.log(k=1), agent.log(k=3)
        assert (log["arms"], log["rewards"].tolist()) == ([7, "ice", "tea"], [4, -1, 8])
        assert (log["contexts"], log["among"]) == ([CONTEXT, None, None], [[7], ["ice"], ["tea"]])
        slate = agent.decide(id="slate")
        assert [slate.arms, slate.probabilities] == [
            slates["arms"][0],
            [*slates["probabilities"][0]],
        ]
        rewards = dict(zip(slate.arms, slates["rewards"][0], strict=True))
        assert rewards == {"tea": 10, "ice": 0, 7: 4}


if __name__ == "__main__":
    (path := HERE / f"version-{VERSION}.db").unlink(missing_ok=True)
    write(path)
    path.chmod(0o644)
