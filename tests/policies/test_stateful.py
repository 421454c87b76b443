"""Any interleaving of changes keeps a policy in step with a plain NumPy model."""

import pickle
import tempfile
from pathlib import Path

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule
from numpy.testing import assert_allclose, assert_array_equal

import linbandit_fast as lb

DIM = 5
generators = st.integers(0, 2**32).map(np.random.default_rng)


class PolicyAndModel(RuleBasedStateMachine):
    # The sizes start a set below the screen's threshold, the shortlist's, or above both.
    @initialize(rng=generators, n_arms=st.sampled_from([3, 250, 4090, 5000]), narrow=st.booleans())
    def start(self, rng, n_arms, narrow):
        self.dtype = np.float32 if narrow else np.float64
        self.features = rng.normal(size=(n_arms, DIM)).astype(self.dtype)
        self.active = np.ones(n_arms, bool)
        self.precision, self.moment, self.count = np.eye(DIM), np.zeros(DIM), 0
        self.policy = lb.LinUCB(self.features, exploration=1.5, auto=False, seed=0)

    def observe(self, X, rewards):
        self.precision += X.astype(float).T @ X
        self.moment += rewards @ X
        self.count += len(X)

    def bounds(self):
        X, inverse = self.features.astype(float), np.linalg.inv(self.precision)
        bounds = X @ inverse @ self.moment + 1.5 * np.sqrt(np.sum(X @ inverse * X, axis=1))
        return np.where(self.active, bounds, -np.inf)

    @rule(rng=generators, n=st.integers(1, 40), scale=st.sampled_from([0.01, 1, 1, 30]))
    def add(self, rng, n, scale):
        # A seed may come twice, and equal arms would tie.
        rng = np.random.default_rng([rng.integers(2**32), len(self.features)])
        new = (scale * rng.normal(size=(n, DIM))).astype(self.dtype)
        assert_array_equal(self.policy.arms.add(new), len(self.features) + np.arange(n))
        self.features = np.vstack([self.features, new])
        self.active = np.append(self.active, np.ones(n, bool))

    @rule(rng=generators)
    def retire_the_leader_and_another(self, rng):
        if self.active.sum() > 2:
            rows = [self.policy.select(), rng.integers(len(self.active))]
            self.policy.arms.retire(rows)
            self.active[rows] = False

    @rule(rng=generators, n=st.integers(1, 30))
    def update(self, rng, n):
        rows, rewards = rng.integers(len(self.active), size=n), rng.normal(size=n)
        rows[0] = self.policy.select()
        self.policy.update(rows[0], rewards[0])
        self.policy.update_many(rows[1:], rewards[1:])
        self.observe(self.features[rows], rewards)

    @rule(rng=generators)
    def merge(self, rng):
        X, rewards, other = (
            rng.normal(size=(7, DIM)),
            rng.normal(size=7),
            lb.Posterior(DIM, auto=False),
        )
        other.update_many(X, rewards)
        self.policy.posterior.merge(other)
        self.observe(X, rewards)

    @rule()
    def start_learning_again(self):
        self.policy.posterior = lb.Posterior(DIM, auto=False)
        self.precision, self.moment, self.count = np.eye(DIM), np.zeros(DIM), 0

    @rule(by_file=st.booleans())
    def restart(self, by_file):
        if not by_file:
            self.policy = pickle.loads(pickle.dumps(self.policy))
            return
        with tempfile.TemporaryDirectory() as folder:
            self.policy.save(Path(folder, "policy"))
            self.policy = lb.load(Path(folder, "policy"))

    @rule(rng=generators, share=st.sampled_from([0.02, 0.6]), as_mask=st.booleans())
    def choose_among(self, rng, share, as_mask):
        mask = rng.random(len(self.active)) < share
        mask[self.active.argmax()] = True
        k = min(4, np.sum(mask & self.active))
        top = self.policy.top_k(k, among=mask if as_mask else np.flatnonzero(mask))
        assert_array_equal(top, np.argsort(-np.where(mask, self.bounds(), -np.inf))[:k])

    @rule(rng=generators)
    def search_nearby_directions(self, rng):
        """Enough of them for a shortlist to be made and used."""
        thetas = 1 + 0.03 * rng.normal(size=(100, DIM))
        scores = np.where(self.active, thetas @ self.features.astype(float).T, -np.inf)
        assert_array_equal(self.policy.arms.argmax(thetas), scores.argmax(axis=1))

    @invariant()
    def agree(self):
        post, arms = self.policy.posterior, self.policy.arms
        assert post.count == self.count
        assert_allclose(post.mean, np.linalg.solve(self.precision, self.moment), atol=1e-9)
        assert_array_equal(arms.features, self.features, strict=True)
        assert_array_equal(arms.active, self.active)
        assert self.policy.select() == self.bounds().argmax()


TestPolicyAndModel = PolicyAndModel.TestCase
TestPolicyAndModel.settings = settings(
    max_examples=40, stateful_step_count=40, derandomize=True, database=None, deadline=None
)
