"""The self-scaling model in plain NumPy: it keeps every observation, and solves from scratch.

It is for data with no absurd values.
"""

import math

import numpy as np


class PlainModel:
    def __init__(self, parts, dim, forgetting=1.0, noise_sd=None):
        self.dim, self.forgetting, self.given = dim, forgetting, noise_sd
        self.seen = [np.empty((0, dim + 2)) for _ in range(parts)]  # rows of [x, y, weight]
        self.catalogue, self.fitted_at = np.empty((0, dim)), None

    @property
    def count(self):
        return sum(map(len, self.seen))

    def update(self, part, x, reward, weight=1.0):
        self.seen[part] = np.vstack([self.seen[part], [*x, reward, weight]])
        if self.fitted_at is None:
            return self.refit()
        memory = round(1 / (1 - self.forgetting)) if self.forgetting < 1 else math.inf
        gap = min(max(2, math.ceil(self.fitted_at / 2)), memory)
        self.drift += weight and weight * (reward - self.level) ** 2 / self.variance - 1
        n = min(self.fitted_at, memory)
        most_drift = 0.04 * n + 32 + min(len(self.seen) * self.dim, 0.16 * n)
        if self.count >= self.fitted_at + gap or abs(self.drift) > most_drift:
            self.refit()

    def faded(self, rows):
        return rows[:, -1] * self.forgetting ** np.arange(len(rows))[::-1]

    def refit(self):
        rows, w = np.vstack(self.seen), np.concatenate([self.faded(each) for each in self.seen])
        X, y = rows[:, :-2], rows[:, -2]
        if len(set(y[rows[:, -1] > 0])) < 2:
            return
        self.fitted_at, self.drift, t = self.count, 0, w.sum()
        n = sum(self.faded(each > 0).sum() for each in self.seen)
        self.centre, self.level = w @ X / t, w @ y / t
        span = np.ptp(X[rows[:, -1] > 0], axis=0)
        if len(self.catalogue):
            listed = np.ptp(self.catalogue, axis=0)
            is_absurd = (span > 0) & (listed > 11 * span) & (self.count >= 8)
            span = np.where(is_absurd, span, np.maximum(span, listed))
        size = np.where(span > 0, span, np.maximum(abs(self.centre), 1))
        total = np.sum((w @ (X - self.centre) ** 2 / t / size**2)[span > 0])
        self.size = size * (np.sqrt(total) or 1)
        self.variance = w @ (y - self.level) ** 2 / n
        self.noise = self.given**2 if self.given else self.variance
        self.prior = v = max(self.variance, self.noise) * n / t
        for _ in range(10):
            used = length = residual = 0
            for part, each in enumerate(self.seen):
                beta, covariance = self.solve(part)
                used += self.dim + 1 - np.trace(covariance) / self.prior
                errors = each[:, -2] - self.level - self.scaled(each[:, :-2]) @ beta
                length, residual = length + beta @ beta, residual + self.faded(each) @ errors**2
            self.prior = (length + 2 * v) / (used + 2)
            if not self.given:
                self.noise = (residual + 2 * self.variance) / (max(n - used, 0) + 2)

    def scaled(self, X):
        return np.column_stack([(X - self.centre) / self.size, np.ones(len(X))])

    def solve(self, part):
        rows = self.seen[part]
        Z, w = self.scaled(rows[:, :-2]), self.faded(rows)
        covariance = np.linalg.inv(Z.T * w @ Z / self.noise + np.eye(self.dim + 1) / self.prior)
        return covariance @ (Z.T * w @ (rows[:, -2] - self.level)) / self.noise, covariance

    def means_and_widths(self, part, X):
        (beta, covariance), Z = self.solve(part), self.scaled(X)
        return self.level + Z @ beta, np.sqrt(np.sum(Z @ covariance * Z, axis=1))
