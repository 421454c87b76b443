"""Choosing, learning, saving and sharing."""

import copy
import os
import pickle
import signal
import stat
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import linbandit_fast as lb


def test_it_learns_what_suits_whom(bandit, play, visit):
    rounds = range(150, 450)
    right = [
        (arm == "tea") == (visit(t)["age"] > 50)
        for t, arm in zip(rounds, play(bandit, rounds), strict=True)
    ]
    assert np.mean(right[100:]) > 0.85


@pytest.mark.parametrize("absurd", [({"age": 1e300}, 1), ({"taste": [1e300] * 3}, 0), ({}, 1e300)])
def test_one_absurd_value_or_reward_does_no_lasting_harm(absurd, bandit, play, visit):
    bandit.update("ice", absurd[1], visit(0) | absurd[0])
    rounds = range(150, 750)
    right = [
        (arm == "tea") == (visit(t)["age"] > 50)
        for t, arm in zip(rounds, play(bandit, rounds), strict=True)
    ]
    assert np.mean(right[400:]) > 0.85


def test_choosing_changes_nothing_in_the_model(bandit, play, state, visit):
    quiet, stranger = (
        copy.copy(bandit),
        {"age": 3, "plan": "unheard of", "fresh": 1, "user_id": 999},
    )
    for t in range(150, 300):
        bandit.top_k(stranger, 2), bandit.decide(visit(t), 0.1, draws=4), bandit.predict(stranger)
        for each in (bandit, quiet):
            each.update("tea", t % 2, visit(t))
    bandit.reseed(1), quiet.reseed(1)
    bandit.probabilities(visit(0))
    assert state(bandit) == state(quiet)


def test_among_limits_choices_and_orders_predictions(bandit, visit):
    context = visit(0)
    assert {bandit.select(context, among) for among in ([7], np.array([7]), {7}, (7, 7))} == {7}
    assert sorted(bandit.top_k(context, 5, np.array(["tea", "ice", "tea"]))) == ["ice", "tea"]
    assert bandit.top_k(context, 5, []) == []
    all_arms = np.array(bandit.predict(context))
    assert np.array_equal(bandit.predict(context, [7, "tea", 7]), all_arms[:, [2, 0, 2]])
    assert (all_arms[1] > 0).all()


def test_logged_probabilities_are_the_chances_of_each_slot(bandit):
    context, arms, n = {"age": 50}, list(bandit.arms), 3000
    weights, counts = np.zeros((2, 3)), np.zeros((2, 3))
    for _ in range(n):
        slate, chances = bandit.decide(context, 0.3, draws=16, k=2)
        at = [0, 1], [arms.index(arm) for arm in slate]
        weights[at] += 1 / chances
        counts[at] += 1
    assert weights / n == pytest.approx(np.ones((2, 3)), abs=0.2)
    expected = 0.7 * bandit._slot_probabilities(context, 2, None, 5000) + 0.1
    assert counts / n == pytest.approx(expected, abs=0.04)
    assert bandit.decide(context, 0.3, ["ice"]) == ("ice", pytest.approx(1))
    assert bandit.decide(context, 0.3, ["ice"], k=4)[0] == ["ice"]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda b: b.update("soup", 1, {"fresh": 1}), KeyError, "no arm 'soup'"),
        (lambda b: b.update("7", 1), KeyError, "no arm '7'"),
        (lambda b: b.update(7.0, 1), TypeError, "a string or an int"),
        (lambda b: b.update(7, np.nan), ValueError, "reward must be finite"),
        (lambda b: b.update(7, "1"), TypeError, "reward"),
        (lambda b: b.update_many([7, 8], [1, 1]), KeyError, "no arm 8"),
        (lambda b: b.update_many([7, 7], [1, np.inf]), ValueError, "row 1"),
        (lambda b: b.update_many([7, 7], [1]), ValueError, "rewards must be"),
        (lambda b: b.update_many([7, 7], [1, 1], [{}]), ValueError, "each of 2 arms, not 1"),
        (lambda b: b.update_many([7], [1], {"age": 1}), TypeError, "list of records, not dict"),
        (lambda b: b.select(among=["tea", "soup"]), KeyError, "no arm 'soup'"),
        (lambda b: b.select(among="tea"), TypeError, "among must be a list of ids"),
        (lambda b: b.select(among=np.ones(3, bool)), TypeError, "an int, not bool"),
        (lambda b: b.select(among=[]), ValueError, "among is empty"),
        (lambda b: b.top_k(None, 0), ValueError, "k must be at least 1"),
        (lambda b: b.decide(None, 2), ValueError, "floor must be"),
        (lambda b: b.probabilities(draws=0), ValueError, "draws must be"),
        (lambda b: lb.Bandit().select(), ValueError, "there are no arms"),
    ],
)
def test_a_bad_argument_is_named_and_changes_nothing(call, error, message, bandit, state):
    before = state(bandit)
    with pytest.raises(error, match=message):
        call(bandit)
    assert state(bandit) == before


def reloaded(bandit, folder):
    bandit.save(folder / "bandit.npz")
    return lb.load(folder / "bandit.npz")


def copies(bandit, folder):
    return [
        reloaded(bandit, folder),
        pickle.loads(pickle.dumps(bandit)),
        copy.copy(bandit),
        copy.deepcopy(bandit),
    ]


def test_a_seeded_bandit_carries_on_exactly(bandit, play, state, tmp_path):
    del bandit.arms["ice"]
    bandit.arms["soup"] = {"price": 4}
    twins, expected = copies(bandit, tmp_path), play(bandit, range(150, 300))
    for twin in twins:
        assert play(twin, range(150, 300)) == expected
        assert state(twin) == state(bandit)


def test_an_unseeded_bandit_chooses_afresh_in_each_copy(tmp_path):
    bandit = lb.Bandit(1000)
    bandit.select()
    slates = [each.top_k(None, 5) for each in [bandit, *copies(bandit, tmp_path)]]
    assert len(set(map(tuple, slates))) == 5


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize("seed", [None, 0])
def test_a_fork_chooses_afresh_unless_seeded(seed):
    bandit, (read, write) = lb.Bandit(250, seed=seed), os.pipe()
    bandit.select()
    with warnings.catch_warnings(action="ignore"):
        child = os.fork()
    slate = bytes(bandit.top_k(None, 5))
    if not child:
        os.write(write, slate)
        os._exit(0)
    os.waitpid(child, 0)
    assert (os.read(read, 5) == slate) == (seed is not None)
    os.close(read), os.close(write)


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_a_new_file_is_its_owners_alone(bandit, tmp_path):
    bandit.save(path := tmp_path / "bandit.npz")
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    path.chmod(0o640)
    bandit.save(path)
    assert stat.S_IMODE(path.stat().st_mode) == 0o640


@pytest.mark.parametrize("name", ["catalogue", "model"])
def test_damage_behind_a_good_checksum_is_refused_or_harmless(name, bandit, visit):
    rng, fields, refused = np.random.default_rng(0), bandit._dump(), 0
    for trial in range(400):
        damaged = fields[name].copy()
        damaged[rng.integers(min(len(damaged), 10 ** (2 + trial % 4)))] = rng.integers(256)
        damaged = damaged[: rng.integers(len(damaged))] if trial % 10 == 0 else damaged
        try:
            (twin := lb.Bandit._blank()).__setstate__(
                bandit.__getstate__() | {"_fields": fields | {name: damaged}}
            )
            dict(twin.arms), twin.update(twin.select(visit(0)), 1, visit(0))
        except ValueError:
            refused += 1
    assert refused >= 40


def test_threads_share_a_bandit(visit):
    bandit = lb.Bandit(["tea", "ice"], seed=0)

    def work(worker):
        for t in range(100):
            bandit.arms[worker] = {"price": t}
            bandit.update_many(bandit.select_many([visit(t)] * 2), [worker, t % 2], [visit(t)] * 2)
            del bandit.arms[worker]
        return copy.copy(bandit)

    with ThreadPoolExecutor(4) as pool:
        assert all(each.select(visit(0)) in each.arms for each in pool.map(work, range(4)))
    assert list(bandit.arms) == ["tea", "ice"]


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs timers")
def test_an_interrupted_batch_is_undone(bandit, state):
    before, n = state(bandit), 10**6

    def stop(*_):
        raise KeyboardInterrupt

    def contexts():
        yield from ({"fresh": t} for t in range(n // 2))
        yield from [None] * (n // 2)
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.25)

    old = signal.signal(signal.SIGVTALRM, stop)
    try:
        with pytest.raises(KeyboardInterrupt):
            bandit.update_many(["tea"] * n, np.arange(n) % 2, contexts())
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, old)
    assert state(bandit) == before
