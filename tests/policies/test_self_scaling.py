"""The self-scaling linear policies, and the warning for fixed scales that do not fit."""

import pickle
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule
from numpy.testing import assert_allclose
from self_scaling_model import PlainModel

import linbandit_fast as lb

SIZES, SHIFTS = np.array([1, 1e3, 1e-2, 5]), np.array([0, -7e3, 3, 1e4])
generators = st.integers(0, 2**32).map(np.random.default_rng)


def rows(rng, n):
    return rng.normal(size=(n, 4)) * SIZES + SHIFTS


def rewards_of(rng, X):
    return 50 + ((X - SHIFTS) / SIZES).sum(axis=1) + rng.normal(size=len(X))


def alpha_after(count):
    """LinUCB's number of widths, which depends on nothing but the count of observations."""
    policy = lb.LinUCB([[0]])
    policy.update_many(np.zeros(count, int), np.arange(count) % 2)
    return (policy.scores()[0] - policy.posterior.predict([0])) / policy.posterior.width([0])


def test_linucb_takes_one_width_plus_half_a_standard_normal():
    alphas = [alpha_after(count) for count in range(2, 1000)]
    expected = np.quantile(abs(np.random.default_rng(0).normal(1, 0.5, 10**5)), [0.1, 0.5, 0.9])
    assert_allclose(np.quantile(alphas, [0.1, 0.5, 0.9]), expected, atol=0.07)


class Interleaving(RuleBasedStateMachine):
    """What can be done to every shape. `posteriors()` gives the policy's, in the model's order."""

    @rule(rng=generators, n=st.integers(1, 12))
    def merge(self, rng, n):
        X, other = rows(rng, n), lb.Posterior(4)
        y, part = rewards_of(rng, X), rng.integers(len(self.plain.seen))
        other.update_many(X, y)
        self.posteriors()[part].merge(other)
        self.plain.seen[part] = np.vstack([self.plain.seen[part], np.c_[X, y, np.ones(n)]])
        self.plain.refit()

    @rule(rng=generators)
    def update_a_posterior_directly(self, rng):
        X, part = rows(rng, 1), rng.integers(len(self.plain.seen))
        pull = X[0], rewards_of(rng, X)[0], rng.uniform(0.5, 2)
        self.posteriors()[part].update(*pull)
        self.plain.update(part, *pull)

    @rule(by_file=st.booleans())
    def restart(self, by_file):
        with tempfile.TemporaryDirectory() as folder:
            self.policy.save(Path(folder, "policy"))
            loaded = lb.load(Path(folder, "policy"))
        self.policy = loaded if by_file else pickle.loads(pickle.dumps(self.policy))


class CatalogueAndModel(Interleaving):
    @initialize(rng=generators, n_arms=st.sampled_from([5, 300, 4200]))
    def start(self, rng, n_arms):
        self.features, self.active = rows(rng, n_arms), np.ones(n_arms, bool)
        self.policy, self.plain = lb.LinUCB(self.features, seed=0), PlainModel(1, 4)
        self.plain.catalogue = self.features

    def posteriors(self):
        return [self.policy.posterior]

    @rule(rng=generators, n=st.integers(1, 20), batch=st.booleans())
    def update(self, rng, n, batch):
        arms = rng.integers(len(self.active), size=n)
        y, self.plain.catalogue = rewards_of(rng, self.features[arms]), self.features
        if batch:
            self.policy.update_many(arms, y)
        for arm, reward in zip(arms, y, strict=True):
            self.plain.update(0, self.features[arm], reward)
            if not batch:
                self.policy.update(arm, reward)
                self.agree()

    @rule(rng=generators, n=st.integers(1, 30))
    def add(self, rng, n):
        # A seed may come twice, and equal arms would tie.
        rng = np.random.default_rng([rng.integers(2**32), len(self.features)])
        self.policy.arms.add(new := SHIFTS + rng.choice([0.1, 3]) * (rows(rng, n) - SHIFTS))
        self.features, self.active = np.vstack([self.features, new]), np.r_[self.active, [True] * n]

    @rule()
    def retire_the_leader(self):
        if self.active.sum() > 2:
            self.policy.arms.retire(leader := self.policy.select())
            self.active[leader] = False

    @invariant()
    def agree(self):
        if self.plain.fitted_at is None:
            return assert_allclose(self.policy.probabilities(), self.active / self.active.sum())
        means, widths = self.plain.means_and_widths(0, self.features)
        bounds = np.where(self.active, means + alpha_after(self.plain.count) * widths, -np.inf)
        assert_allclose(self.policy.scores(), bounds)
        assert self.policy.select() == bounds.argmax()


class DisjointAndModel(Interleaving):
    @initialize()
    def start(self):
        self.policy, self.plain = lb.DisjointLinUCB(3, 4, seed=0), PlainModel(3, 4)

    def posteriors(self):
        return self.policy.posteriors

    @rule(rng=generators, n=st.integers(1, 20), batch=st.booleans())
    def update(self, rng, n, batch):
        X, arms = rows(rng, n), rng.integers(len(self.plain.seen), size=n)
        y = rewards_of(rng, X) * (1 + arms / 100)
        if batch:
            self.policy.update_many(arms, y, X)
        for arm, reward, x in zip(arms, y, X, strict=True):
            self.plain.update(arm, x, reward)
            if not batch:
                self.policy.update(arm, reward, x)

    @rule()
    def add_arm(self):
        self.policy.add_arm()
        self.plain.seen.append(np.empty((0, 6)))

    @rule()
    def assign(self):
        self.policy.posteriors[1] = self.policy.posteriors[0]
        self.plain.seen[1], self.plain.fitted_at = self.plain.seen[0], None
        self.plain.refit()

    @invariant()
    def agree(self):
        X, k = rows(np.random.default_rng(self.plain.count), 1), len(self.plain.seen)
        expected, t = np.full(k, 1 / k), self.plain.count
        if self.plain.fitted_at is not None:
            known = np.array([self.plain.means_and_widths(arm, X) for arm in range(k)])
            bounds = known[..., 0] @ [1, alpha_after(t)]
            best = bounds == bounds.max()
            starved = np.array([len(each) for each in self.plain.seen]) < np.sqrt(t / k)
            share = min(0.5, 2 * starved.sum() / np.sqrt(t * k))
            expected = (1 - share) * best / best.sum() + share * starved / max(starved.sum(), 1)
        assert_allclose(self.policy.probabilities(X[0]), expected)
        assert expected[self.policy.select(X[0])] > 0


TestCatalogue, TestDisjoint = CatalogueAndModel.TestCase, DisjointAndModel.TestCase
TestCatalogue.settings = TestDisjoint.settings = settings(
    max_examples=10, stateful_step_count=25, derandomize=True, database=None, deadline=None
)


def test_every_way_of_choosing_gives_starved_arms_their_share():
    policy, x = lb.DisjointLinUCB(4, 1, seed=0), [1.0]
    arms = np.repeat([0, 1, 2, 3], [300, 96, 2, 2])
    policy.update_many(arms, -arms, np.ones((400, 1)))
    expected = [0.9, 0, 0.05, 0.05]
    assert_allclose(policy.probabilities(x), expected)
    decided = [policy.decide(x, 0) for _ in range(4000)]
    assert all(probability == pytest.approx(expected[arm]) for arm, probability in decided)
    for chosen in (
        policy.select_many(np.ones((4000, 1))),
        [policy.top_k(x, 2)[0] for _ in range(4000)],
        [arm for arm, _ in decided],
    ):
        assert_allclose(np.bincount(chosen) / 4000, expected, atol=0.02)
    assert_allclose(policy.probabilities(x, among=[0, 1, 3]), [0.95, 0, 0, 0.05])
    with pytest.raises(ValueError, match="auto must be the same"):
        policy.posteriors[0] = lb.Posterior(1, auto=False)


@pytest.mark.parametrize("kind", [lb.LinTS, lb.LinUCB, lb.DisjointLinTS, lb.ContextualLinTS])
def test_other_units_change_no_choice(kind):
    def run(scale, shift, reward_scale, reward_shift):
        rng = np.random.default_rng(0)
        X, theta = rng.normal(size=(40, 3)), rng.normal(size=(3, 3))
        shown, pulled = X * scale + shift, []
        sizes = {lb.DisjointLinTS: (3, 3), lb.ContextualLinTS: (3,)}.get(kind, (shown,))
        policy = kind(*sizes, seed=0)
        for case in rng.integers(40, size=300):
            context = {lb.DisjointLinTS: [shown[case]], lb.ContextualLinTS: [shown]}.get(kind, [])
            pulled.append(arm := policy.select(*context))
            mean = X[case] @ theta[arm] if kind is lb.DisjointLinTS else X[arm] @ theta[0]
            policy.update(arm, (mean + rng.normal()) * reward_scale + reward_shift, *context)
        return pulled

    plain = run(1, 0, 1, 0)
    assert run([1e6, 1e-6, 1], [0, 0, 1e6], 1e-6, 0) == run(1, [1e6, -1e6, 0], 1e6, 1e6) == plain


def test_a_first_click_after_5000_rounds_is_learnt_from():
    rng, policy = np.random.default_rng(0), lb.LinTS(np.c_[np.eye(4), [9] * 4], seed=0)
    policy.update_many(policy.select_many(5000), np.zeros(5000))
    assert_allclose(policy.probabilities(), 0.25)
    for _ in range(3000):
        arm = policy.select()
        policy.update(arm, float(arm == 2 and rng.random() < 0.1))
    assert policy.probabilities()[2] > 0.9


def last_choice(seed, **settings):
    policy, rng = lb.LinTS(np.eye(3), seed=seed, **settings), np.random.default_rng(seed)
    for _ in range(500):
        arm = policy.select()
        policy.update(arm, rng.normal([1000, 1200, 1500][arm], 50))
    return policy.select()


def test_rewards_far_from_the_prior_warn_once_and_auto_finds_the_best():
    with pytest.warns(lb.MisfitWarning, match="Leave the scales out") as caught:
        last_choice(0, noise_sd=50, auto=False)
    assert [warning.filename for warning in caught] == [__file__]
    assert sum(last_choice(seed) == 2 for seed in range(20)) >= 19


def test_a_disjoint_policy_warns_once_for_all_its_arms_and_so_does_a_batch():
    rng, policy = np.random.default_rng(0), lb.DisjointLinTS(3, 2, auto=False)
    X, y = rng.normal(size=(3000, 2)), rng.normal(0, 30, 3000)
    with pytest.warns(lb.MisfitWarning) as caught:
        for _ in range(2):
            policy.update_many(np.arange(3000) % 3, y, X)
        lb.Posterior(2, auto=False).update_many(X, y)
    assert len(caught) == 2


def test_right_settings_are_silent_even_with_heavy_tails_and_wide_features():
    rng = np.random.default_rng(0)
    for dim, n in (2, 100_000), (100, 400):
        X, post = rng.normal(size=(n, dim)), lb.Posterior(dim, noise_sd=2, prior_sd=30)
        y = X @ rng.normal(0, 30, dim) + 2 * rng.standard_t(3, n) / np.sqrt(3)
        for x, reward in zip(X, y, strict=True):
            post.update(x, reward)
        assert post.count == n


@pytest.mark.parametrize("auto", [False, True])
def test_a_change_that_forgetting_catches_up_with_is_silent_but_wrong_noise_is_not(auto):
    rng, post = np.random.default_rng(0), lb.Posterior(1, noise_sd=0.1, forgetting=0.98, auto=auto)
    for reward in rng.normal(np.repeat([0, 2, -1], 400), 0.1):
        post.update([1], reward)
    with pytest.warns(lb.MisfitWarning):
        for reward in rng.normal(-1, 3, 600):
            post.update([1], reward)


def test_a_catalogue_of_any_range_can_be_pickled():
    policy = lb.LinTS([[1e100], [-1e100], [0], [1]])
    policy.update_many([2, 3], [0, 1])
    assert pickle.loads(pickle.dumps(policy)).posterior.count == 2
