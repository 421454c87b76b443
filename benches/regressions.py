"""Bayesian linear regression as a tuned program would do it with BLAS and LAPACK."""

import numpy as np
from scipy.linalg import blas, lapack


class RefactoringLinTS:
    """Thompson sampling with forgetting, which factors the precision for each draw."""

    def __init__(self, arms, forgetting):
        self.arms, self.forgetting, self.rng = arms, forgetting, np.random.default_rng(0)
        dim = arms.shape[1]
        self.precision, self.moment = np.eye(dim, order="F"), np.zeros(dim)
        self.diagonal = self.precision.reshape(-1, order="F")[:: dim + 1]

    def select(self):
        root = lapack.dpotrf(self.precision, lower=1, clean=0)[0]
        whitened = blas.dtrsv(root, self.moment, lower=1) + self.rng.standard_normal(len(root))
        return (self.arms @ blas.dtrsv(root, whitened, lower=1, trans=1)).argmax()

    def update(self, arm, reward):
        x = self.arms[arm]
        blas.dsyrk(1.0, x[:, None], self.forgetting, self.precision, lower=1, overwrite_c=1)
        self.diagonal += 1 - self.forgetting
        self.moment = self.forgetting * self.moment + reward * x


def whitened_ridge(X, y, block=2048):
    """The ridge estimate with the accuracy of QR: each block is whitened by the factor so far."""
    dim = X.shape[1]

    def rows(start, count):
        return np.column_stack([X[start : start + count], y[start : start + count]])

    root = np.triu(lapack.dtpqrt(0, min(32, dim), np.eye(dim + 1, order="F"), rows(0, 2 * dim))[0])
    for start in range(2 * dim, len(X), block):
        inverse = lapack.dtrtri(root)[0]
        gram = blas.dsyrk(
            1.0, blas.dtrmm(1.0, inverse, rows(start, block).T, trans_a=1, overwrite_b=1)
        )
        gram[np.diag_indices(dim + 1)] += 1
        root = blas.dtrmm(1.0, lapack.dpotrf(gram)[0], root)
    return blas.dtrsv(root[:dim, :dim], root[:dim, dim])


class Factored:
    """A fitted posterior at unit scales. The factor, its inverse and the mean are ready made."""

    def __init__(self, X, y):
        self.root = lapack.dpotrf(X.T @ X + np.eye(X.shape[1]))[0]
        self.inverse = lapack.dtrtri(self.root)[0]
        self.mean, self.rng = lapack.dpotrs(self.root, y @ X)[0], np.random.default_rng(0)

    def predict(self, X):
        return X @ self.mean

    def width(self, X):
        whitened = blas.dtrmm(1.0, self.inverse, X.T, trans_a=1)
        return np.sqrt(np.einsum("ji,ji->i", whitened, whitened))

    def sample(self, size):
        noise = self.rng.standard_normal((size, len(self.mean)))
        draws = blas.dtrmm(1.0, self.inverse, noise.T, overwrite_b=1).T
        draws += self.mean
        return draws

    @property
    def covariance(self):
        upper = lapack.dpotri(self.root)[0]
        return upper + np.triu(upper, 1).T
