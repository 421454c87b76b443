"""Real embeddings to search, and what a tuned NumPy program would do with them."""

import functools

import numpy as np
from scipy.linalg import blas

# The token tables of two public models: 30,522 × 384 and 50,257 × 768.
TABLES = {
    "MiniLM": ("sentence-transformers/all-MiniLM-L6-v2", "embeddings.word_embeddings.weight"),
    "GPT-2": ("distilbert/distilgpt2", "transformer.wte.weight"),
}


@functools.cache
def table(name, dim=None):
    """A table in float32, or its first `dim` principal components. The first call downloads it."""
    if dim is not None:
        full = table(name)
        axes = np.linalg.eigh((full.T @ full).astype(float))[1][:, : -dim - 1 : -1]
        return full @ axes.astype(np.float32)
    from huggingface_hub import hf_hub_download
    from safetensors import safe_open

    model, tensor = TABLES[name]
    with safe_open(hf_hub_download(model, "model.safetensors"), "np") as file:
        return np.array(file.get_tensor(tensor), np.float32)


def label(name, features):
    return f"{name} {len(features):,} × {features.shape[1]}"


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def directions(features, kind, count):
    """`random` ones are like draws from a prior; a `user-like` one is the mean of ten items."""
    rng = np.random.default_rng(0)
    if kind == "random":
        return rng.standard_normal((count, features.shape[1]))
    return features[rng.integers(len(features), size=(count, 10))].mean(axis=1, dtype=float)


def best_of(scores, k):
    if k == 1:
        return scores.argmax()
    best = np.argpartition(scores, -k)[-k:]
    return best[np.argsort(-scores[best])]


def tiled_argmax(features, thetas):
    """A float32 product, a megabyte of scores at a time so that they stay in the cache."""
    rows, every = max(1024, 2**18 // len(thetas)), np.arange(len(thetas))
    top, winners = np.full(len(thetas), -np.inf, np.float32), np.zeros(len(thetas), int)
    for start in range(0, len(features), rows):
        scores = thetas @ features[start : start + rows].T
        leaders = scores.argmax(axis=1)
        better = scores[every, leaders] > top
        top[better], winners[better] = scores[every, leaders][better], start + leaders[better]
    return winners


class SquareRootLinTS:
    """Keeps a square root of the covariance, by Potter's update, and scans in float32."""

    def __init__(self, features):
        self.features, self.rng = features, np.random.default_rng(0)
        self.root, self.mean = np.eye(features.shape[1], order="F"), np.zeros(features.shape[1])

    def select(self):
        noise = self.rng.standard_normal(len(self.mean))
        theta = blas.dgemv(1.0, self.root, noise, 1.0, self.mean)
        return (self.features @ theta.astype(np.float32)).argmax()

    def select_many(self, n):
        thetas = self.mean + self.rng.standard_normal((n, len(self.mean))) @ self.root.T
        return tiled_argmax(self.features, thetas.astype(np.float32))

    def update(self, arm, reward):
        x = self.features[arm].astype(float)
        whitened = blas.dgemv(1.0, self.root, x, trans=1)
        gain, share = blas.dgemv(1.0, self.root, whitened), 1 / (1 + whitened @ whitened)
        self.mean += share * (reward - x @ self.mean) * gain
        blas.dger(-share / (1 + share**0.5), gain, whitened, a=self.root, overwrite_a=1)


class RankOneLinUCB:
    """Keeps every arm's mean and variance, and updates both by one float32 scan a round."""

    def __init__(self, features):
        self.features, self.information = features, 0.0
        self.covariance = np.eye(features.shape[1], order="F")
        self.means = np.zeros(len(features))
        self.variances = np.einsum("ij,ij->i", features, features).astype(float)

    def select(self):
        # The library's default radius, at δ = 0.05 and unit scales.
        radius = (self.information - 2 * np.log(0.05)) ** 0.5 + len(self.covariance) ** 0.5
        return (self.means + radius * np.sqrt(self.variances)).argmax()

    def update(self, arm, reward):
        x = self.features[arm].astype(float)
        gain = blas.dsymv(1.0, self.covariance, x)
        share, moved = 1 / (1 + x @ gain), self.features @ gain.astype(np.float32)
        blas.dsyr(-share, gain, a=self.covariance, overwrite_a=1)
        self.means += share * (reward - self.means[arm]) * moved
        self.variances -= share * moved * moved
        self.information -= np.log(share)
