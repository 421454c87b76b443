"""The priors of the model with every interaction, and how they are learned from results.

With d_c the distances between two rows, their covariance in units of an unknown variance is

    1 + Σ a_c (1 − d_c) + exp(−Σ θ_c d_c), plus ν for the same run.

The sum holds the main effects. Multiplied out, the exponential holds every interaction.
"""

from __future__ import annotations

import numpy as np

from linbandit_fast._models.interactions.factors import FactorSpace, Points
from linbandit_fast._models.interactions.results import Results
from linbandit_fast._support.checks import Floats

# log θ, log(a / θ) and log ν are normal. These are their medians, and their standard deviations.
_RATE, _MAIN, _NOISE = 0.5, 0.5, 0.02
_ALL_RATES_SD, _FACTOR_SD, _LENGTH_SD, _MAIN_SD, _NOISE_SD = 0.55, 0.8, 0.7, 1.0, 1.5
# Rows that differ in more factors than this share the same total θ, or all would be unrelated.
_MOST_DIFFERENCES = 5.0
# Results without noise would drive a / ν on until no covariance could be factorised.
_LEAST_NOISE, _MOST_MAIN = 1e-4, 300.0
_CLIMBING_STEPS = 10
# Distances are worked out in pieces of this many, which stay in the cache.
_PIECE = 2**16


class Priors:
    """Several priors at once. Each is a row of `z`, which is standard normal before any results."""

    def __init__(self, space: FactorSpace, z: Floats) -> None:
        self.space, self._z = space, z
        owners = space.owners
        lengths = np.bincount(owners)[owners]  # a number's two distances share one factor's θ
        self._length_sd = _LENGTH_SD * (lengths > 1)
        shared, main, noise = z[:, :3].T
        by_factor, by_length = np.split(z[:, 3:], [len(space.variety)], axis=1)
        median = _RATE / lengths / max(1.0, space.variety.sum() / _MOST_DIFFERENCES)
        spread = _FACTOR_SD * by_factor[:, owners] + self._length_sd * by_length
        self.rates: Floats = median * np.exp(_ALL_RATES_SD * shared[:, None] + spread)
        mains = _MAIN * np.exp(_MAIN_SD * main[:, None]) * self.rates
        self.mains: Floats = np.minimum(mains, _MOST_MAIN)
        self.noise: Floats = _LEAST_NOISE + _NOISE * np.exp(_NOISE_SD * noise)
        self.variance: Floats = 2 + self.mains.sum(axis=1)

    @classmethod
    def typical(cls, space: FactorSpace) -> Priors:
        """Return the one prior in the middle of all."""
        return cls(space, np.zeros((1, 3 + len(space.variety) + len(space.owners))))

    @classmethod
    def learned(
        cls, space: FactorSpace, results: Results, count: int, rng: np.random.Generator
    ) -> Priors:
        """Draw `count` priors, and move each to a balance of the evidence and its own start.

        This is randomised maximum likelihood, which approximates draws from their posterior.
        """
        points = space.points[:, results.rows]
        distances = space.distances(points, points)
        z = start = rng.normal(size=(count, cls.typical(space)._z.shape[1]))
        # Rprop: a coordinate's step grows while its slope keeps its sign, and halves when not.
        steps, before = np.full(z.shape, 0.3), np.zeros(z.shape)
        for _ in range(_CLIMBING_STEPS):
            slope = cls(space, z).evidence_slope(distances, results) - (z - start)
            direction = np.sign(slope.round(6))
            steps *= np.where(direction == before, 1.2, np.where(before == 0, 1.0, 0.5))
            z, before = z + steps * direction, direction
        return cls(space, z)

    def __len__(self) -> int:
        return len(self._z)

    def first(self) -> Priors:
        """Return the first prior alone."""
        return Priors(self.space, self._z[:1])

    def covariance(self, a: Points, b: Points) -> Floats:
        """Return the covariances of the means at `a` and `b`, of shape (priors, a, b)."""
        out = np.empty((len(self), a.shape[1], b.shape[1]))
        step = 1 + _PIECE // ((len(self.space.owners) + 1) * max(b.shape[1], 1))
        for at in range(0, a.shape[1], step):
            main, product = self._parts(self.space.distances(a[:, at : at + step], b))
            np.add(main, product, out=out[:, at : at + step])
        return out

    def _parts(self, distances: Floats) -> tuple[Floats, Floats]:
        """Return the constant with the main effects, and the interactions."""
        sums = np.tensordot(-np.vstack([self.mains, self.rates]), distances, axes=1)
        main, exponent = sums[: len(self)], sums[len(self) :]
        main += (self.variance - 1)[:, None, None]
        return main, np.exp(exponent, out=exponent)

    def evidence_slope(self, distances: Floats, results: Results) -> Floats:
        """Return the gradient in `z` of the log evidence, with the variance integrated out.

        For N results on n conditions with covariance C and q = yᵀC⁻¹y + scatter / ν, the
        evidence is |C|^(−1/2) · ν^(−(N − n)/2) · q^(−(N − 1)/2).
        """
        n, total, scatter = len(results), results.total, results.scatter.sum()
        main, product = self._parts(distances)
        noise = self.noise[:, None, None] * np.diag(1 / results.counts)
        inverse = np.linalg.inv(main + product + noise)
        alpha = inverse @ results.means
        precision = (total - 1) / (alpha @ results.means + scatter / self.noise + 1e-12)
        in_c = (precision[:, None, None] * alpha[:, :, None] * alpha[:, None, :] - inverse) / 2

        in_mains = in_c.sum(axis=(1, 2))[:, None] - np.tensordot(in_c, distances, ((1, 2), (1, 2)))
        in_rates = -np.tensordot(in_c * product, distances, ((1, 2), (1, 2)))
        in_noise = in_c.diagonal(axis1=1, axis2=2) @ (1 / results.counts)
        in_noise += (precision * scatter / self.noise - (total - n)) / (2 * self.noise)

        in_log_mains = self.mains * in_mains * (self.mains < _MOST_MAIN)
        in_log_rates = self.rates * in_rates + in_log_mains
        in_factors = np.zeros((len(self), len(self.space.variety)))
        np.add.at(in_factors.T, self.space.owners, in_log_rates.T)
        return np.column_stack(
            [
                _ALL_RATES_SD * in_log_rates.sum(axis=1),
                _MAIN_SD * in_log_mains.sum(axis=1),
                _NOISE_SD * (self.noise - _LEAST_NOISE) * in_noise,
                _FACTOR_SD * in_factors,
                self._length_sd * in_log_rates,
            ]
        )
