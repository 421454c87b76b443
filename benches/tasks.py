"""Seven bandit tasks made from real tables, with raw features and text one-hot."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from mushroom import read_mushrooms
from sklearn.datasets import load_digits

import linbandit_fast as lb


@dataclass
class Task:
    """`contexts` is (n, d), or (n, k, d) candidates; `means` is (n, k)."""

    contexts: np.ndarray
    means: np.ndarray
    pay: Callable = lambda mean, rng: mean
    rounds: int = 2000


def one_hot(frame):
    return pd.get_dummies(frame).to_numpy(float)


def right_label(labels):
    labels = np.asarray(labels)
    return (labels[:, None] == np.unique(labels)).astype(float)


def labelled(path, label):
    table = pd.read_csv(path)
    return one_hot(table.drop(columns=label)), right_label(table[label])


def mushroom(data):
    contexts, edible = read_mushrooms(data / "mushroom.data")
    means = np.column_stack([np.zeros(len(edible)), np.where(edible, 5, -15)])
    return Task(contexts, means, lambda mean, rng: rng.choice([5, -35]) if mean < 0 else mean)


def shuttle(data):
    return Task(*labelled(data / "shuttle.csv.gz", "class"))


def shuttle_clicks(data):
    contexts, right = labelled(data / "shuttle.csv.gz", "class")
    return Task(contexts, 0.005 + 0.045 * right, lambda mean, rng: rng.random() < mean, 5000)


def digits(data):
    features, labels = load_digits(return_X_y=True)
    return Task(features, right_label(labels))


def adult_dollars(data):
    contexts, right = labelled(data / "adult.csv.gz", "relationship")
    return Task(contexts, 2000 * right, lambda mean, rng: mean * rng.lognormal(-(1.5**2) / 2, 1.5))


def banking(data):
    with np.load(data / "banking.npz") as file:
        return Task(file["features"].astype(float), right_label(file["labels"]))


def aryl(data):
    table, rng = pd.read_csv(data / "aryl_amination.csv"), np.random.default_rng(0)
    offers = np.array([rng.choice(len(table), 50, replace=False) for _ in range(4000)])
    features = one_hot(table.drop(columns=["entry", "yield"]))
    return Task(features[offers], table["yield"].to_numpy()[offers])


TASKS = [mushroom, shuttle, shuttle_clicks, digits, adult_dollars, banking, aryl]


def regret_share(task, policy, seed, delay=0):
    """Regret as a percentage of uniform play's. Each reward comes `delay` rounds late."""
    rng = np.random.default_rng([seed, 1])
    cases, pulls = rng.integers(len(task.means), size=task.rounds), []
    for now, case in enumerate(cases):
        arm = policy.select(task.contexts[case])
        pulls.append((arm, float(task.pay(task.means[case, arm], rng)), task.contexts[case]))
        if now >= delay:
            policy.update(*pulls[now - delay])
    means = task.means[cases]
    best, earned = (
        means.max(axis=1).sum(),
        means[np.arange(task.rounds), [p[0] for p in pulls]].sum(),
    )
    return 100 * (best - earned) / (best - means.mean(axis=1).sum())


def ours(task, rule, seed, **settings):
    (*_, dim), n_arms = task.contexts.shape, task.means.shape[1]
    if task.contexts.ndim == 3:
        return getattr(lb, f"Contextual{rule}")(dim, seed=seed, **settings)
    return getattr(lb, f"Disjoint{rule}")(n_arms, dim, seed=seed, **settings)
