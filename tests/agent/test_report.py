"""`linbandit report`."""

import json

import numpy as np
import pytest

import linbandit_fast as lb
from linbandit_fast._cli import main


def report(store, capsys, *options):
    assert main(["report", str(store), *options]) == 0
    out, err = capsys.readouterr()
    assert not err
    return json.loads(out) if "--json" in options else out


def test_the_counts_and_the_gain(store, worker, expire, capsys):
    agent, rng, rates = worker(floor=0.5), np.random.default_rng(0), {"a": 0.9, "b": 0.2, "c": 0.1}
    arms, rewards = [], []
    for _ in range(300):
        decision = agent.decide({"age": 30})
        arms.append(decision.arm)
        rewards.append(rng.normal(rates[decision.arm], 0.05))
        agent.reward(decision.id, rewards[-1])
    silent = agent.decide({"age": "thirty"}, among=["b"])
    expire(agent)
    agent.reward(silent.id, 1)
    agent.sync()
    agent.reward(agent.decide().id, 1000)  # it has not settled

    found = report(store, capsys, "--json")
    counts = [found[name] for name in ("decisions", "pending", "rewards", "silent", "late")]
    assert (counts, found["conflicts"]) == ([302, 1, 300, 1, 1], {"age": 1})
    assert found["mean_reward"] == pytest.approx(sum(rewards) / 301)
    assert (found["arms"][0]["arm"], found["arms"][0]["shown"]) == ("a", arms.count("a"))
    assert sum(period["decisions"] for period in found["periods"]) == 301
    (gain,) = found["gain_over_uniform"]
    assert 0 < gain["interval"][0] < gain["value"] < gain["interval"][1]
    assert gain["value"] == pytest.approx(found["mean_reward"] - 0.4, abs=0.12)

    text = report(store, capsys)
    assert "302: 301 settled, 1 pending" in text
    assert "'age': taken as missing 1 time" in text


@pytest.mark.parametrize("decisions", [0, 1, 120])
def test_any_ids_slates_and_silence_can_be_printed_and_drawn(file, expire, capsys, decisions):
    ids = ["$\\bad{$", "_hidden", "\x1b[2J", "x" * 500, *range(30)]
    with lb.Agent(file, ids, default_reward=None, floor=1) as agent:
        for number in range(decisions):
            decision = agent.decide(among=ids[: 4 if number % 2 else 34], k=1 + number % 3)
            agent.reward(decision.id, number % 5, decision.arm)
        expire(agent)
    before = file.read_bytes()
    text = report(file, capsys, "--plot", str(plot := file.with_suffix(".svg")))
    assert "\x1b" not in text
    assert max(map(len, text.splitlines())) < 200
    assert ("_hidden" if decisions > 1 else "mean reward") in plot.read_text()
    assert report(file, capsys, "--json")["settled"] == decisions
    assert file.read_bytes() == before


def test_a_missing_or_empty_store_is_not_made(file, capsys):
    assert main(["report", str(file)]) == 2
    assert not file.exists()
    file.touch()
    assert main(["report", str(file)]) == 2
    assert "not an agent's store" in capsys.readouterr().err
    assert file.read_bytes() == b""
