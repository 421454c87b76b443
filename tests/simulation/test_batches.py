import numpy as np
import pytest

import linbandit_fast as lb

PROBLEM = lb.problems.soare(angle=0.5)


class Cycling:
    """Pulls each arm in turn, and logs its calls."""

    works_in_batches = True

    def __init__(self, arms):
        self.rewards, self.calls = [], set()

    def select(self):
        self.calls.add("select")
        return len(self.rewards) % 3

    def update(self, arm, reward):
        self.rewards.append(reward)

    def select_many(self, n):
        self.calls.add("select_many")
        return [(len(self.rewards) + i) % 3 for i in range(min(n, 7))]

    def update_many(self, arms, rewards):
        self.rewards.extend(rewards)


class OwnUpdate(Cycling):
    def update(self, arm, reward):
        super().update(arm, reward)


class OwnSelect(Cycling):
    def select(self):
        return super().select()


class BothUpdates(OwnUpdate):
    def update_many(self, arms, rewards):
        super().update_many(arms, rewards)


class Unflagged(Cycling):
    works_in_batches = False


class Wrapper:
    def __init__(self, arms):
        self.inner = Cycling(arms)

    def __getattr__(self, name):
        return getattr(self.inner, name)

    def update(self, arm, reward):
        self.inner.update(arm, reward)


def patched(arms):
    policy = Cycling(arms)
    policy.update = lambda arm, reward: policy.rewards.append(reward)
    return policy


def played(factory):
    policy = factory(None)
    return policy, lb.simulate(PROBLEM, lambda arms: policy, horizon=50).regret["<lambda>"]


@pytest.mark.parametrize("factory", [Cycling, BothUpdates, OwnUpdate, OwnSelect, Wrapper, patched])
def test_batches_never_go_round_an_override_and_give_the_same_run(factory):
    (policy, regret), (plain, expected) = played(factory), played(Unflagged)
    assert plain.calls == {"select"}
    assert policy.calls == {"select_many" if factory in (Cycling, BothUpdates) else "select"}
    assert policy.rewards == plain.rewards and np.array_equal(regret, expected)


def test_an_empty_subclass_of_a_search_is_run_in_batches(monkeypatch):
    monkeypatch.setattr(lb.RAGE, "select", lambda self: pytest.fail("played round by round"))
    result = lb.identify(PROBLEM, ["rage", type("Mine", (lb.RAGE,), {})], runs=2)
    assert np.array_equal(result.samples["Mine"], result.samples["rage"])


@pytest.mark.parametrize("batch", [[], None, [0] * 51, [3], [-1], [0.5], [[0, 1]]])
def test_a_bad_batch_is_refused(batch):
    faulty = type("Faulty", (Cycling,), {"select_many": lambda self, n: batch})
    with pytest.raises((ValueError, TypeError, IndexError), match="select_many"):
        played(faulty)


def test_the_contract_covers_batches():
    class Empty(lb.PhasedElimination):
        def select(self):
            return int(super().select_many(1)[0])

        def select_many(self, n):
            return []

    with pytest.raises(AssertionError, match="selects batches"):
        lb.testing.check_policy(Empty)
