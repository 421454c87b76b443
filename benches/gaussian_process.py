"""Bayesian optimisation as chemists use it: a Gaussian process with expected improvement.

The kernel is Matérn 5/2 with a length for each feature, on one-hot levels and numbers scaled to
[0, 1]. Its settings are the posterior mode under the gamma priors that EDBO (Shields and others,
Nature 2021) uses for one-hot codes. A batch is filled by believing each prediction in turn.
"""

import numpy as np
from scipy.linalg import cho_factor, cho_solve, solve_triangular
from scipy.optimize import minimize
from scipy.special import ndtr

# The gamma prior's shape and rate, and the optimiser's start.
LENGTH, SIGNAL, NOISE = (3.0, 1.0, 2.0), (5.0, 0.2, 20.0), (1.5, 0.1, 5.0)
LEAST_IMPROVEMENT = 0.01


def encode(factors):
    blocks = [
        (f[:, None] - f.min()) / np.ptp(f) if f.dtype.kind == "f" else np.eye(f.max() + 1)[f]
        for f in factors
    ]
    return np.hstack(blocks)


def scaled_distance(a, b):
    squares = np.sum(a**2, axis=1)[:, None] + np.sum(b**2, axis=1) - 2 * a @ b.T
    return np.sqrt(5 * np.maximum(squares, 0))


def matern(r):
    return (1 + r + r**2 / 3) * np.exp(-r)


def condition(kernel, noise, y):
    """The Cholesky factor, the inverse, and the constant mean of generalised least squares."""
    factor = cho_factor(kernel + noise * np.eye(len(y)), lower=True, check_finite=False)
    inverse = cho_solve(factor, np.eye(len(y)), check_finite=False)
    return factor[0], inverse, inverse.sum(axis=0) @ y / inverse.sum()


def fit(x, y):
    """The lengths, the signal's variance and the noise's, by L-BFGS on their logarithms."""
    shape, rate, start = np.array([LENGTH] * x.shape[1] + [SIGNAL, NOISE]).T

    def loss(logs):
        settings = np.exp(logs)
        z, (signal, noise) = x / settings[:-2], settings[-2:]
        r = scaled_distance(z, z)
        kernel = signal * matern(r)
        factor, inverse, mean = condition(kernel, noise, y)
        alpha = inverse @ (y - mean)
        in_kernel = (inverse - np.outer(alpha, alpha)) / 2
        pull = in_kernel * signal * 5 / 3 * (1 + r) * np.exp(-r)
        in_lengths = 2 * (pull.sum(axis=1) @ z**2 - np.sum(z * (pull @ z), axis=0))
        slope = np.r_[in_lengths, np.sum(in_kernel * kernel), noise * in_kernel.trace()]
        value = (y - mean) @ alpha / 2 + np.log(factor.diagonal()).sum()
        return value + rate @ settings - (shape - 1) @ logs, slope + rate * settings - (shape - 1)

    bounds, options = [(-9, 6)] * len(start), {"maxiter": 60, "ftol": 1e-5}
    best = minimize(loss, np.log(start), jac=True, bounds=bounds, options=options)
    return np.exp(best.x[:-2]), *np.exp(best.x[-2:])


def choose(features, rewards, size, rng):
    """`size` rows among those whose reward is NaN; at random until two results differ."""
    taken = ~np.isnan(rewards)
    if len(np.unique(results := rewards[taken])) < 2:
        return rng.choice(np.flatnonzero(~taken), size, replace=False)
    y = (results - results.mean()) / results.std()
    lengths, signal, noise = fit(features[taken], y)
    z = features / lengths
    cross = signal * matern(scaled_distance(z[taken], z))
    factor, inverse, constant = condition(cross[:, taken], noise, y)
    mean = constant + inverse @ (y - constant) @ cross
    whitened = solve_triangular(factor, cross, lower=True, check_finite=False)
    variance, best, rows = signal - np.sum(whitened**2, axis=0), y.max(), []
    for _ in range(size):
        sd = np.sqrt(np.maximum(variance, 1e-12))
        u = (mean - best - LEAST_IMPROVEMENT) / sd
        gain = np.where(taken, -1, sd * (u * ndtr(u) + np.exp(-(u**2) / 2) / np.sqrt(2 * np.pi)))
        rows.append(row := rng.choice(np.flatnonzero(gain >= gain.max() * (1 - 1e-9))))
        shared = signal * matern(scaled_distance(z[[row]], z))[0] - whitened[:, row] @ whitened
        whitened = np.vstack([whitened, shared / np.sqrt(variance[row] + noise)])
        variance, best, taken[row] = variance - whitened[-1] ** 2, max(best, mean[row]), True
    return np.array(rows)
