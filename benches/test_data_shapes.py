"""`argmax` on features that are not Gaussian. It should never be much slower than a plain scan."""

import itertools

import numpy as np
import pytest
from gb1 import read_proteins
from scipy import sparse

import linbandit_fast as lb

N, DIM = 200_000, 64


def clusters(rng, count, spread):
    return rng.normal(size=(count, DIM))[rng.integers(count, size=N)] + rng.normal(
        0, spread, (N, DIM)
    )


SHAPES = {
    "50 clusters": lambda rng: clusters(rng, 50, 0.1),
    "2 tight clusters": lambda rng: clusters(rng, 2, 1e-3),
    "heavy tails (t, 2 d.f.)": lambda rng: rng.standard_t(2, (N, DIM)),
    "1,000 from the origin": lambda rng: rng.normal(1000, 1, (N, DIM)),
    "two distinct arms, repeated": lambda rng: clusters(rng, 2, 0),
    "identical arms": lambda rng: clusters(rng, 1, 0),
}


def searches(race, label, features):
    arms, scores = lb.ArmSet(features), np.empty(len(features), np.float32)
    thetas = np.random.default_rng(1).normal(size=(101, features.shape[1]))
    wide, narrow = itertools.cycle(thetas), itertools.cycle(thetas.astype(np.float32))
    # The screen declines a θ this small, which leaves the library's own full scan.
    tiny = itertools.cycle(1e-280 * thetas)
    scans = {
        "float32 BLAS scan": lambda: features.dot(next(narrow), scores).argmax(),
        "our full scan": lambda: arms.argmax(next(tiny)),
    }
    race(f"`argmax`, {label}", lambda: arms.argmax(next(wide)), scans, target=0.83)


@pytest.mark.parametrize("shape", SHAPES)
def test_generated(race, shape):
    searches(race, shape, SHAPES[shape](np.random.default_rng(0)).astype(np.float32))


def sparse_searches(race, label, features):
    arms, matrix = lb.ArmSet(features), sparse.csr_array(features)
    thetas = np.random.default_rng(1).normal(size=(101, features.shape[1]))
    wide, narrow = itertools.cycle(thetas), itertools.cycle(thetas.astype(np.float32))
    product = {"SciPy CSR product": lambda: (matrix @ next(narrow)).argmax()}
    race(f"`argmax`, {label}", lambda: arms.argmax(next(wide)), product, target=1)


def test_proteins(race, data):
    searches(race, "GB1 proteins, 149,361 × 80", read_proteins(data / "gb1.csv.gz")[0])


def test_proteins_beside_a_sparse_matrix(race, data):
    sparse_searches(race, "GB1 proteins, 149,361 × 80", read_proteins(data / "gb1.csv.gz")[0])


def test_one_hot_beside_a_sparse_matrix(race):
    levels = np.random.default_rng(0).integers(100, size=(10**5, 5, 1))
    features = (levels == np.arange(100)).reshape(10**5, 500).astype(np.float32)
    sparse_searches(race, "5 one-hot factors, 10⁵ × 500", features)


@pytest.mark.parametrize("ties", ["θ = 0", "identical arms"])
def test_breaking_a_tie_of_all_arms(race, ties):
    features = clusters(np.random.default_rng(0), 50, 1).astype(np.float32)
    if ties == "identical arms":
        features[:] = features[0]
    # Without exploration or data, every draw is the prior mean, 0.
    policy = lb.LinTS(features, exploration=float(ties != "θ = 0"), auto=False, seed=0)
    scores, theta = np.empty(N, np.float32), np.ones(DIM, np.float32)
    scan = {"float32 BLAS scan": lambda: features.dot(theta, scores).argmax()}
    race(f"`LinTS.select`, {ties}", policy.select, scan, target=1)
