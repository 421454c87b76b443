"""Arms to search, and rounds to time."""

import itertools

import numpy as np

# So much noise that the posterior stays near the prior, and no draw resembles the last.
NOISY = 1e4


def unit_arms(n_arms, dim, seed=0):
    arms = np.random.default_rng(seed).standard_normal((n_arms, dim), np.float32)
    arms /= np.sqrt(np.einsum("ij,ij->i", arms, arms))[:, None]
    return arms


def rounds(policy, arms, noise_sd, warm_up=0):
    """A function that plays one `select` and `update`, as a program in Python would."""
    rng = np.random.default_rng(1)
    means = memoryview((arms @ unit_arms(1, arms.shape[1], seed=2)[0]).astype(np.float64))
    noise = itertools.cycle((noise_sd * rng.standard_normal(100_003)).tolist())
    select, update = policy.select, policy.update

    def play():
        arm = select()
        update(arm, means[arm] + next(noise))

    for _ in range(warm_up):
        play()
    return play


def size(n_arms, dim):
    powers = {10**5: "10⁵", 10**6: "10⁶", 10**7: "10⁷"}
    return f"{powers.get(n_arms, f'{n_arms:,}')} × {dim}"
