"""What all the per-round policies promise."""

import copy
import itertools
import pickle
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import linbandit_fast as lb

ARMS = np.random.default_rng(0).normal(size=(6, 3))
FIXED = [lb.LinTS, lb.LinUCB, lb.GaussianTS, lb.Uniform]


class Given:
    """A contextual policy with its context filled in, so that it can be used like the others."""

    def __init__(self, policy, context):
        self.policy, self.context, self.reseed = policy, context, policy.reseed
        for name in ("select", "top_k", "probabilities", "decide"):
            setattr(self, name, partial(getattr(policy, name), context))
        self.update = partial(policy.update, context=context)


MAKERS = {
    **{kind.__name__: partial(kind, ARMS) for kind in FIXED},
    "ContextualLinTS": lambda seed: Given(lb.ContextualLinTS(3, seed=seed), ARMS),
    "ContextualLinUCB": lambda seed: Given(
        lb.ContextualLinUCB(3, seed=seed), np.tile(np.eye(3), (2, 1))
    ),
    "DisjointLinTS": lambda seed: Given(lb.DisjointLinTS(6, 3, seed=seed), ARMS[0]),
    "DisjointLinUCB": lambda seed: Given(lb.DisjointLinUCB(6, 3, seed=seed), ARMS[0]),
    "LinUCB": partial(lb.LinUCB, np.eye(6)),  # arms that tie, so that its seed matters
}


@pytest.fixture(params=MAKERS)
def make(request):
    return MAKERS[request.param]


def play(policy, rounds=40):
    pulled = []
    for _ in range(rounds):
        pulled.append(policy.select())
        policy.update(pulled[-1], 0.1 * pulled[-1])
    return pulled


def test_a_seed_fixes_the_choices_whatever_numpys_global_seed(make):
    runs = []
    for unrelated, seed in enumerate([7, 7, 8]):
        np.random.seed(unrelated)  # noqa: NPY002
        runs.append(play(make(seed=seed)))
    assert runs[0] == runs[1] != runs[2]
    assert {type(arm) for arm in runs[0]} == {int}


@pytest.mark.parametrize("seed", [np.random.default_rng, np.random.SeedSequence, np.int32])
def test_other_kinds_of_seed(make, seed):
    assert play(make(seed=seed(1))) == play(make(seed=seed(1))) != play(make(seed=seed(2)))


def test_copies_agree_until_reseeded(make):
    policy = make(seed=0)
    twin, other = copy.deepcopy(policy), pickle.loads(pickle.dumps(policy))
    other.reseed(1)
    assert play(policy) == play(twin) != play(other)


def test_asking_for_probabilities_changes_no_choice(make):
    asked = make(seed=0)
    asked.probabilities()
    assert play(asked) == play(make(seed=0))


@pytest.mark.parametrize("among", [[4, 1, 4, 2], np.isin(range(6), [1, 2, 4])])
def test_among_restricts_every_kind_of_choice(make, among):
    policy = make(seed=0)
    play(policy, 8)
    shares = policy.probabilities(among=among, draws=20_000)
    chosen = np.bincount([policy.select(among=among) for _ in range(3000)], minlength=6)
    assert_allclose(shares, chosen / 3000, atol=0.035)
    assert_allclose(shares[[1, 2, 4]].sum(), 1)
    assert sorted(policy.top_k(3, among=among)) == [1, 2, 4]
    assert {policy.decide(0.5, among=among)[0] for _ in range(100)} == {1, 2, 4}


def test_inverse_weighting_by_decide_is_unbiased_even_with_few_draws(make):
    policy, totals = make(seed=0), np.zeros(6)
    play(policy)
    for _ in range(20_000):
        arm, probability = policy.decide(0.3, draws=2)
        totals[arm] += 1 / probability
    assert_allclose(totals / 20_000, 1, atol=0.12)


@pytest.mark.parametrize(
    ("call", "error", "name"),
    [
        (lambda p: p.update(-1, 1.0), IndexError, "arm"),
        (lambda p: p.update(6, 1.0), IndexError, "arm"),
        (lambda p: p.update(10**30, 1.0), IndexError, "arm"),
        (lambda p: p.update(1.0, 1.0), TypeError, "arm"),
        (lambda p: p.update(True, 1.0), TypeError, "arm"),
        (lambda p: p.update(0, np.nan), ValueError, "reward"),
        (lambda p: p.update(0, 1e308), ValueError, "reward"),
        (lambda p: p.update(0, "1"), TypeError, "reward"),
        (lambda p: p.update(0, None), TypeError, "reward"),
        (lambda p: p.select(among=[]), ValueError, "among is empty"),
        (lambda p: p.select(among=[True]), ValueError, "length 6"),
        (lambda p: p.top_k(7), ValueError, "k must"),
        (lambda p: p.decide(1.5), ValueError, "floor"),
        (lambda p: p.decide(), TypeError, "floor"),
        (lambda p: p.probabilities(draws=0), ValueError, "draws"),
        (lambda p: p.reseed(-1), ValueError, "seed"),
        (lambda p: p.reseed(0.5), TypeError, "seed"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(make, call, error, name):
    policy = make(seed=0)
    with pytest.raises(error, match=name):
        call(policy)
    assert play(policy) == play(make(seed=0))


@pytest.mark.parametrize("kind", FIXED)
def test_batches_equal_single_calls_and_are_all_or_nothing(kind):
    single, batched = kind(ARMS, seed=0), kind(ARMS, seed=0)
    for arm in range(6):
        single.update(np.int8(arm), np.float32(arm))
    batched.update_many(range(6), range(6))
    batched.update_many([], [])
    for rewards in ([1, np.nan, 0], [1, 1e200, 0]):
        with pytest.raises(ValueError, match="row 1"):
            batched.update_many([0, 1, 2], rewards)
    # NumPy checks a list, and the core checks an array.
    for arm, form in itertools.product([-2, 6, 2**32], [list, np.array]):
        with pytest.raises(IndexError, match=f"row 2: arms must be from 0 to 5, not {arm}$"):
            batched.update_many(form([0, 1, arm]), [9, 9, 9])
    expected = np.array([single.select() for _ in range(50)])
    assert_array_equal(batched.select_many(50), expected, strict=True)


@pytest.mark.parametrize("kind", FIXED)
@pytest.mark.parametrize("arms", [np.eye(2), np.ones((2, 2)), np.zeros((2, 2))])
def test_ties_are_broken_at_random(kind, arms):
    assert 440 < kind(arms, seed=0).select_many(1000).sum() < 560


@pytest.mark.parametrize("kind", [lb.LinTS, lb.LinUCB])
@pytest.mark.parametrize("odd_one", [1, 0])
def test_many_identical_arms_are_all_in_play(kind, odd_one):
    arms = np.ones((500_000, 2), np.float32)
    arms[0] = odd_one
    policy = kind(arms, prior_mean=[9, 9], seed=0)
    chosen = policy.select_many(24)
    assert len(set(chosen)) == 24
    assert chosen.min() < 100_000 < 400_000 < chosen.max()


def test_ties_among_a_few_are_even():
    shares = np.bincount(lb.LinUCB(np.eye(7), auto=False, seed=0).select_many(140_000)) / 140_000
    assert_allclose(shares, 1 / 7, atol=0.004)


@pytest.mark.parametrize("kind", FIXED)
def test_one_arm_and_retired_arms(kind):
    assert kind([[1.0]]).select() == 0
    arms = lb.ArmSet(np.eye(4))
    arms.retire([0, 2])
    policy = kind(arms, seed=0)
    arms.retire([1])
    policy.update(0, 5)
    assert set(policy.select_many(200)) == {1, 3}


def test_the_callers_array_is_copied():
    arms = ARMS.copy()
    policy = lb.LinTS(arms, seed=0)
    arms[:] = 0
    assert play(policy) == play(lb.LinTS(ARMS, seed=0))


def test_the_posterior_is_live_and_assigning_installs_a_copy():
    policy, other = lb.LinTS(np.eye(2), auto=False, seed=0), lb.Posterior(2, prior_mean=[0, 50])
    old = policy.posterior
    old.update([1, 0], 50, weight=100)
    assert set(policy.select_many(50)) == {0}
    policy.posterior = other
    policy.update(1, 50)
    assert set(policy.select_many(50)) == {1}
    assert (old.count, other.count, policy.posterior.count) == (1, 0, 1)
    with pytest.raises(ValueError, match="posterior must have 2 features"):
        policy.posterior = lb.Posterior(3, auto=False)


def test_a_subclass_keeps_its_own_attributes_in_a_copy():
    class Noting(lb.LinTS):
        pass

    policy = Noting(ARMS)
    policy.notes = ["mine"]
    assert copy.deepcopy(policy).notes == ["mine"]


def test_disjoint_arms_learn_apart_and_can_be_added():
    policy = lb.DisjointLinTS(2, 2, prior_mean=[1, 1], seed=0)
    with pytest.raises(ValueError, match="row 1"):
        policy.update_many([0, 1], [1, 1], [[1, 0], [1e200, 0]])
    policy.update_many([0, 1, 1], [-90, -90, -90], [[1, 0], [1, 0], [1, 0]])
    assert policy.add_arm() == 2
    assert [post.count for post in policy.posteriors] == [1, 2, 0]
    assert_array_equal(policy.posteriors[2].mean, [1, 1])
    assert_array_equal(policy.select_many([[1, 0], [-1, 0]]), [2, 1])


def test_the_protocols_describe_the_built_ins():
    assert isinstance(lb.LinTS(ARMS), lb.Policy)
    assert isinstance(lb.ContextualLinTS(2), lb.ContextualPolicy)
    assert isinstance(lb.LinGapE(ARMS, theta_bound=1), lb.Identifier)
    assert not isinstance(lb.LinTS(ARMS), lb.Identifier)


def test_a_mask_of_integers_is_not_taken_for_rows_0_and_1():
    with pytest.raises(ValueError, match=r"among.*astype\(bool\)"):
        lb.Uniform(5).select(among=[0, 0, 0, 1, 1])
    assert lb.Uniform(5).select(among=[0, 1]) in (0, 1)
