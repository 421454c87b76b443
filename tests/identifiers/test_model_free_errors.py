"""ModelFreeSearch errs in at most delta of runs on problems built to fool it.

Each test is run again with a part of the rule taken out, to show that it would notice.
"""

import numpy as np
import pytest

import linbandit_fast as lb
from linbandit_fast._identifiers.model_free import bounds, search, tally
from linbandit_fast._simulation import noises

DELTA = 0.1
NOISES = [noises.Gaussian(0.1), noises.Uniform(0.1), noises.Bernoulli()]
every_noise = pytest.mark.parametrize("noise", NOISES, ids=["gaussian", "uniform", "bernoulli"])


def errors_with_a_hidden_best(noise, top, runs=6):
    """Means rise with the one feature, but for a few arms at its low end, which are the best."""
    feature = np.linspace(0, 1, 40)
    means = np.where(np.arange(40) < max(1, 40 * top), 1.0, 0.4 * feature)
    goal = {"delta": DELTA, "epsilon": 0.3, "noise_sd": noise.sd, "top": top}
    wrong = []
    for seed in range(runs):
        rng, policy = (
            np.random.default_rng(seed),
            lb.ModelFreeSearch(feature[:, None], **goal, seed=seed),
        )
        rows = np.repeat([20, 30, 39], 2)  # a start that confirms the trend
        while len(rows):
            policy.add_batch(rows, noise.sample(means[rows], rng))
            rows = policy.next_batch(int(120 * noise.sd))
        wrong.append(1 - means[policy.recommend()] > policy.gap_bound)
    return np.mean(wrong)


def errors_with_a_lucky_winner(noise, runs=50):
    """The winner of 4,000 equal arms is repeated, while a better arm is never pulled."""
    arms, wrong = lb.ArmSet(np.ones((4001, 1))), []
    for seed in range(runs):
        rng = np.random.default_rng(seed)
        policy = lb.ModelFreeSearch(
            arms, delta=DELTA, noise_sd=noise.sd, best_possible=2, seed=seed
        )
        first, claims = noise.sample(np.full(4000, 0.5), rng), []
        policy.add_batch(np.arange(4000), first)
        for size in [1, 1, 2, 12]:
            policy.add_batch([first.argmax()] * size, noise.sample(np.full(size, 0.5), rng))
            claims.append(policy.gap_bound)
        wrong.append(min(claims) < 2 - 0.5)
    return np.mean(wrong)


@every_noise
@pytest.mark.parametrize("top", [0, 0.2])
def test_the_audit_catches_best_arms_that_the_features_call_the_worst(noise, top, monkeypatch):
    assert errors_with_a_hidden_best(noise, top) <= DELTA
    monkeypatch.setattr(search, "draw_audit", lambda key, arms, top, delta: arms[:0])
    assert errors_with_a_hidden_best(noise, top) > 0.5


@every_noise
def test_the_allowance_keeps_a_lucky_winner_from_being_certified(noise, monkeypatch):
    assert errors_with_a_lucky_winner(noise) <= DELTA / 2
    monkeypatch.setattr(bounds.Bounds, "lower_allowance", lambda self, pulls, k: 0)
    assert errors_with_a_lucky_winner(noise, runs=20) > 3 * DELTA


def test_counting_the_result_that_led_to_a_nomination_would_break_the_bound(monkeypatch):
    after = tally.Tally.after

    def counting_all(self, batch):
        new = after(self, batch)
        return tally.Tally(new.every, new.every, new.nominations)

    monkeypatch.setattr(tally.Tally, "after", counting_all)
    assert errors_with_a_lucky_winner(NOISES[0]) > DELTA
