"""What `Agent` promises, on each database."""

import copy
import datetime
import pickle
import time

import numpy as np
import pytest

import linbandit_fast as lb
from linbandit_fast._agent import offers


def rewards_of(agent, **options):
    return agent.log(**options)["rewards"].tolist()


def test_the_first_reward_counts_through_any_worker(worker):
    one, other = worker(), worker()
    decision = one.decide({"age": 30})
    assert decision.arms == [decision.arm]
    assert [other.reward(decision.id, 3), one.reward(decision.id, 5)] == [True, False]
    log = one.log()
    assert {name: list(column) for name, column in log.items()} == {
        "arms": decision.arms,
        "rewards": [3],
        "probabilities": decision.probabilities,
        "contexts": [{"age": 30}],
    }
    assert other.reward(decision.id, 5) is False
    with pytest.raises(KeyError, match="nobody"):
        one.reward("nobody", 1)


def test_a_retried_request_gets_its_decision_even_if_its_arms_are_gone(worker):
    one, other = worker(), worker()
    first = one.decide(among=["a", "b"], k=2, id="request")
    assert other.decide(id="request") == first
    del one.arms["a"]
    assert one.decide(among=["a", "b"], k=2, id="request") == first
    assert (one.decide(id=7).id, one.decide(id="7").id) == (7, "7")


def test_a_reward_after_the_wait_is_late_whether_or_not_the_decision_has_settled(worker):
    agent = worker(wait=0.01, default_reward=-1)
    unsettled = agent.decide()
    time.sleep(0.02)
    assert agent.reward(unsettled.id, 1) is False
    assert rewards_of(agent) == [-1]
    assert agent.reward(unsettled.id, 2) is False
    assert agent._store.decision(f'"{unsettled.id}"').late == [1]


def test_each_decision_keeps_the_terms_that_it_was_made_under(worker, expire):
    agents = [worker(default_reward=default) for default in (5, None, 7)]
    for agent in agents:
        agent.decide()
    worker(wait=1e-9).sync()
    assert rewards_of(agents[0]) == []
    expire(agents[0])
    assert rewards_of(agents[1]) == [5, 7]


def test_a_click_waits_for_the_silences_before_it(worker, expire):
    agent = worker(["a"])
    decisions = [agent.decide() for _ in range(40)]
    for decision in decisions[::4]:
        agent.reward(decision.id, 1)
    assert rewards_of(agent) == [1]
    expire(agent)
    assert rewards_of(agent) == [1, 0, 0, 0] * 10
    assert agent.bandit.predict()[0] == pytest.approx([0.25], abs=0.05)


def test_learnt_rates_are_unbiased_at_all_times(worker):
    agent, clicks = worker(["a"], wait=0.1), []
    for round in range(400):
        decision = agent.decide()
        clicks.append(round % 5 == 0 and agent.reward(decision.id, 1))
        if round % 40 == 0:
            learnt = rewards_of(agent)
            assert learnt == clicks[: len(learnt)]
            time.sleep(0.02)
    assert 40 < len(learnt) < 400


def test_each_slot_of_a_slate_has_its_own_reward(worker, expire):
    agent = worker()
    whole, partial, short = agent.decide(k=2), agent.decide(k=2), agent.decide(among=["c"], k=2)
    assert (len(set(whole.arms)), short.arms, short.probabilities) == (2, ["c"], [1])
    with pytest.raises(ValueError, match="`arm` must say which"):
        agent.reward(whole.id, 1)
    with pytest.raises(ValueError, match="one of the decision's"):
        agent.reward(short.id, 1, "a")
    counted = [agent.reward(whole.id, reward, whole.arms[reward % 2]) for reward in (1, 2, 3)]
    assert counted == [True, True, False]
    assert agent.reward(partial.id, 4, partial.arms[1])
    assert rewards_of(agent) == [[2, 1]]
    expire(agent)
    with pytest.raises(ValueError, match=r"sizes \[1, 2\]"):
        agent.log()
    assert (rewards_of(agent, k=2), rewards_of(agent, k=1)) == ([[2, 1], [0, 4]], [0])
    assert agent.log(k=2)["arms"] == [whole.arms, partial.arms]


def test_a_change_of_arms_reaches_every_worker_at_once(worker):
    one, other = worker(), worker()
    for _ in range(100):  # so that `decide` has no other reason to look
        other.reward(other.decide().id, 0)
    other.sync()
    one.arms[4] = {"tags": ["new"]}
    assert other.decide(among=[4]).arm == 4
    for arm in "abc":
        del one.arms[arm]
    assert other.decide(k=4).arms == [4]
    assert dict(other.arms) == {4: {"tags": ["new"]}}
    with pytest.raises(KeyError):
        del other.arms["a"]
    with pytest.raises(KeyError):
        other.decide(among=["never"])
    with pytest.raises(TypeError, match="'colour'"):
        one.arms.update({"fine": None, "bad": {"colour": object()}})
    assert list(one.arms) == [4]


def test_an_old_store_takes_only_ids_that_it_has_never_had(worker):
    agent = worker({"a": {"price": 1}, "b": {"price": 2}})
    del agent.arms["b"]
    agent.reward(agent.decide().id, 1)
    agent.trim(time.time() + 1)
    again = worker({"a": {"price": 9}, "b": {"price": 9}, "c": {"price": 3}})
    assert dict(again.arms) == dict(worker(None).arms) == {"a": {"price": 1}, "c": {"price": 3}}


def offered(agent, **options):
    return ["".join(sorted(ids)) for ids in agent.log(**options)["among"]]


def test_the_log_has_what_was_on_offer(worker, expire):
    agent = worker()
    agent.decide()
    agent.arms["a"] = {"price": 1}
    agent.decide()
    expire(agent)
    assert "among" not in agent.log()
    agent.decide(among=iter(["c", "a"]))
    agent.arms["d"] = None
    del agent.arms["b"]
    middle = datetime.datetime.now()
    agent.decide()
    agent.decide(among=np.array(["d", "b"]))
    expire(agent)
    assert offered(agent) == ["abc", "abc", "ac", "acd", "d"]
    assert offered(agent, since=middle.timestamp()) == ["acd", "d"]
    assert agent.trim(middle) == 3
    assert offered(agent) == ["acd", "d"]


def test_an_offer_of_many_arms_takes_few_bytes():
    rng = np.random.default_rng(0)
    cases = {100: range(2000), 500: rng.choice(2000, 1000, False), 30: [2**31, 0, 70_000]}
    for most, numbers in cases.items():
        assert offers.unpack(packed := offers.pack(list(numbers))) == sorted(numbers)
        assert len(packed) <= most


def play(agent, rounds, seed=0):
    rng = np.random.default_rng(seed)
    for side in rng.choice(["a", "b"], rounds).tolist():
        decision = agent.decide({"side": side, "noise": rng.random()})
        agent.reward(decision.id, (decision.arm == side) + rng.normal(0, 0.1))


def knowledge(bandit):
    return np.array([bandit.predict({"side": side, "noise": 0.5}) for side in "ab"]).tolist()


def test_deciding_keeps_up_and_the_log_gives_a_verdict(worker):
    agent, idle = worker(floor=0.3), worker(floor=0)
    play(agent, 300)
    assert [idle.decide({"side": side}).arm for side in "ab"] == ["a", "b"]
    log = agent.log()
    assert log["rewards"][150:].mean() > 0.6
    uniform = lb.evaluate(np.full(300, 1 / 3), **log, baseline="logged", delta=1e-6)
    assert uniform.interval[0] < 1 / 3 - log["rewards"].mean() < uniform.interval[1] < 0


def test_the_model_is_that_of_the_log_on_every_worker_and_after_a_trim(worker):
    one, other, behind = worker(), worker(), worker()
    for turn in range(4):
        play([one, other][turn % 2], 30, turn)
    log, expected = one.log(), lb.Bandit._keyed(one._store.key)
    expected.arms.update(dict.fromkeys("abc"))
    expected.update_many(log["arms"], log["rewards"], log["contexts"])
    pending = one.decide()

    assert one.trim(0) == 0
    assert one.trim(time.time() + 1) == 120
    for agent in (one, other, behind, worker()):
        assert knowledge(agent.bandit) == knowledge(expected)
    assert rewards_of(one) == []
    assert behind.reward(pending.id, 1)
    assert rewards_of(one) == [1]


def test_the_copy_of_the_model_is_an_ordinary_bandit(worker):
    agent = worker()
    play(agent, 5)
    before, bandit = knowledge(agent.bandit), agent.bandit
    bandit.update("a", 100, {"side": "a"})
    with pytest.raises((TypeError, ValueError), match="side"):
        bandit.update("a", 1, {"side": [1.0, 2.0]})
    assert knowledge(agent.bandit) == before


def test_a_checkpoint_bounds_what_a_new_worker_replays(worker, monkeypatch):
    monkeypatch.setattr("linbandit_fast._agent.replica._interval", lambda model: 20)
    agent, learnt = worker(), []
    play(agent, 200)
    monkeypatch.setattr(lb.Bandit, "update", lambda *lesson: learnt.append(lesson))
    worker()
    assert len(learnt) <= 20 + 32


def test_a_value_of_the_wrong_type_counts_as_missing(worker):
    one, other = worker(), worker()
    contexts = [{"user": {"age": 30, "city": "Oslo"}}, {"user": {"age": "old", "city": "Lima"}}]
    decisions = [
        agent.decide(context) for agent, context in zip([one, other], contexts, strict=True)
    ]
    for decision in decisions:
        one.reward(decision.id, 1)
    assert one.bandit.fields == {"user.age": "number", "user.city": "category"}
    one.reward(one.decide(contexts[1]).id, 0)
    log = other.log()
    assert log["contexts"][2] == {"user": {"age": None, "city": "Lima"}}
    lb.Bandit([*"abc"]).update_many(log["arms"], log["rewards"], log["contexts"])


def test_learning_takes_whatever_was_stored(worker):
    agent = worker({"a": {"size": 1}, "b": {"size": "big"}, "c": [1.0, 2.0]})
    contexts = [{"v": [1.0]}, {"v": [1.0, 2.0]}, {"v": {"w": 1}}, [1.0], [1.0, 2.0], {"x": 1e300}]
    contexts += [{f"{many}-{field}": 1 for field in range(200)} for many in range(30)]
    for number, context in enumerate(contexts):
        agent.reward(agent.decide(context).id, (-1e100) ** (number % 2))
    last = agent.decide(among=["c"])
    agent.arms.clear()
    agent.reward(last.id, 1)
    assert len(worker(["d"]).log()["arms"]) == len(contexts) + 1
    assert agent.decide().arm == "d"


def test_any_text_stays_text(worker):
    texts = ["'); DROP TABLE linbandit_decisions; --", "a\0b", "%s :id ? %(id)s", "é😀", "", "null"]
    agent = worker(texts)
    for text in texts:
        assert agent.decide({"note": text}, among=[text], id=text).id == text
        assert agent.reward(text, 1, text)
    log = worker(None).log()
    assert (log["arms"], log["contexts"]) == (texts, [{"note": text} for text in texts])


def test_bad_input_stores_nothing(worker, expire):
    agent = worker()
    decision = agent.decide()
    for error, message, call in [
        (TypeError, "'when'", lambda: agent.decide({"when": object()})),
        (TypeError, "among", lambda: agent.decide(among="a")),
        (ValueError, "among", lambda: agent.decide(among=[])),
        (ValueError, "k must", lambda: agent.decide(k=0)),
        (TypeError, "id", lambda: agent.decide(id=1.5)),
        (ValueError, "2,000", lambda: agent.decide(id="x" * 3000)),
        (ValueError, "finite", lambda: agent.reward(decision.id, np.nan)),
        (ValueError, "1e100", lambda: agent.reward(decision.id, 1e200)),
        (TypeError, "datetime", lambda: agent.trim("yesterday")),
        (TypeError, "open another", lambda: pickle.dumps(agent)),
        (TypeError, "open another", lambda: copy.copy(agent)),
    ]:
        with pytest.raises(error, match=message):
            call()
    expire(agent)
    assert rewards_of(agent) == [0]
    agent.close()
    with pytest.raises(ValueError, match="closed"):
        agent.decide()


@pytest.mark.parametrize(
    "bad", [{"wait": 0}, {"floor": 2}, {"default_reward": np.inf}, {"arms": ["a", "a"]}]
)
def test_bad_settings_make_no_file(file, bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        lb.Agent(file, **{"default_reward": 0} | bad)
    assert not file.exists()
