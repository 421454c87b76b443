"""The same rounds in tuned NumPy: LAPACK and BLAS called directly, in place, and a float32 scan."""

import numpy as np
from scipy.linalg.blas import daxpy, dger, dsyr
from scipy.linalg.lapack import dpotrf, dtrtrs


class NumPyLinTS:
    def __init__(self, arms, noise_sd):
        dim = arms.shape[1]
        self.arms, self.noise_sd = arms, noise_sd
        self.precision = np.asfortranarray(noise_sd**2 * np.eye(dim))
        self.moment = np.zeros(dim)
        self.scores = np.empty(len(arms), np.float32)
        self.rng = np.random.default_rng(0)

    def select(self):
        factor = dpotrf(self.precision, 1, 0)[0]
        half = dtrtrs(factor, self.moment, 1)[0]
        half = daxpy(self.rng.standard_normal(len(half)), half, a=self.noise_sd)
        theta = dtrtrs(factor, half, 1, 1)[0]
        return self.arms.dot(theta.astype(np.float32), self.scores).argmax()

    def select_many(self, n):
        factor = dpotrf(self.precision, 1, 0)[0]
        half = dtrtrs(factor, self.moment, 1)[0]
        noise = self.rng.standard_normal((n, len(half))).T
        thetas = dtrtrs(factor, half[:, None] + self.noise_sd * noise, 1, 1)[0]
        return (thetas.T.astype(np.float32) @ self.arms.T).argmax(axis=1)

    def update(self, arm, reward):
        x = self.arms[arm].astype(np.float64)
        dsyr(1.0, x, 1, a=self.precision, overwrite_a=1)
        daxpy(x, self.moment, a=reward)


class NumPyLinUCB:
    """Keeps every arm's variance, and updates it by rank one."""

    def __init__(self, arms, noise_sd, exploration):
        dim = arms.shape[1]
        self.arms, self.scale = arms, np.float32(exploration * noise_sd)
        self.inverse = np.asfortranarray(np.eye(dim) / noise_sd**2)
        self.moment = np.zeros(dim)
        self.variances = np.einsum("ij,ij->i", arms, arms) / np.float32(noise_sd**2)
        self.scores, self.spare = np.empty((2, len(arms)), np.float32)

    def select(self):
        theta = self.inverse @ self.moment / self.scale
        self.arms.dot(theta.astype(np.float32), self.scores)
        self.scores += np.sqrt(self.variances, self.spare)
        return self.scores.argmax()

    def update(self, arm, reward):
        x = self.arms[arm].astype(np.float64)
        gain = self.inverse @ x
        gain /= np.sqrt(1 + gain @ x)
        dger(-1.0, gain, gain, a=self.inverse, overwrite_a=1)
        daxpy(x, self.moment, a=reward)
        shrink = self.arms.dot(gain.astype(np.float32), self.spare)
        self.variances -= np.square(shrink, shrink)
        np.abs(self.variances, self.variances)  # Rounding in float32 can take one below zero.
