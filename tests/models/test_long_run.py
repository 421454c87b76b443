import mpmath
import numpy as np
import psutil
import pytest
from numpy.testing import assert_allclose

import linbandit_fast as lb


# The noise is far above the default noise_sd.
@pytest.mark.filterwarnings("ignore::linbandit_fast.MisfitWarning")
def test_ten_million_nearly_collinear_updates_stay_accurate_and_take_no_memory():
    """Features are integers over 2²⁰, so XᵀX and Xᵀy can be summed exactly."""
    rng, dim, unit = np.random.default_rng(0), 4, 2**20
    post, process = lb.Posterior(dim, auto=False), psutil.Process()
    sums = np.zeros((dim + 1, dim + 1), object)
    for batch in range(200):
        X = rng.integers(-unit, unit, (50_000, 1)) + rng.integers(-2, 3, (50_000, dim))
        y = X @ [1, -2, 3, 1] + rng.integers(-unit, unit, 50_000)
        post.update_many(X / unit * 1024, y / unit * 1024)
        both = np.column_stack([X, y])
        sums += (both.T @ both).astype(object)
        if batch == 10:
            memory = process.memory_info().rss
    assert post.count == 10**7
    assert process.memory_info().rss < memory + 2**22

    with mpmath.workdps(60):
        exact = mpmath.matrix(sums.tolist()) / 1024**2
        covariance = (exact[:dim, :dim] + mpmath.eye(dim)) ** -1
        mean = covariance * exact[:dim, dim]
        along = float(mpmath.sqrt(sum(covariance)))
    covariance = np.array(covariance.tolist(), float)
    assert np.linalg.cond(covariance) > 1e11
    assert_allclose(post.mean, np.array(mean.tolist(), float)[:, 0], rtol=1e-6)
    assert_allclose(post.covariance, covariance, rtol=1e-6)
    assert_allclose(post.width(np.ones(dim)), along, rtol=1e-6)
