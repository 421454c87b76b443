"""The model with every interaction, against dense algebra on single results."""

import itertools

import numpy as np
import pytest

from linbandit_fast._models.interactions import batch_choice
from linbandit_fast._models.interactions import model as interactions
from linbandit_fast._models.interactions.factors import FactorSpace, conditions
from linbandit_fast._models.interactions.model import InteractionModel
from linbandit_fast._models.interactions.priors import Priors
from linbandit_fast._models.interactions.results import Results

A, B, DOSE = np.array(list(itertools.product(range(4), range(3), range(5)))).T
SPACE = FactorSpace([A, B, DOSE.astype(float)])
ROWS = np.random.default_rng(0).integers(60, size=40)  # with replicates
Y = np.random.default_rng(1).normal(50 + 9 * np.sin(A * B + DOSE / 2)[ROWS])
STANDARD = (Y - Y.mean()) / Y.std()


def kernels(priors):
    """Each prior's covariance of all 60 rows, from the formula in the docs."""
    r = np.sqrt(5) * np.abs(DOSE[:, None] - DOSE) / 4
    smooth = [1 - (1 + r / ell + (r / ell) ** 2 / 3) * np.exp(-r / ell) for ell in (0.3, 1.2)]
    distances = np.stack([A[:, None] != A, B[:, None] != B, *smooth], axis=-1)
    for mains, rates, noise in zip(priors.mains, priors.rates, priors.noise, strict=True):
        yield 1 + (1 - distances) @ mains + np.exp(-distances @ rates), noise


def posterior(kernel, noise, rows, y):
    inverse = np.linalg.inv(kernel[np.ix_(rows, rows)] + noise * np.eye(len(rows)))
    gain = kernel[:, rows] @ inverse
    return gain @ y, np.diag(kernel - gain @ kernel[rows]), y @ inverse @ y


@pytest.fixture(scope="module")
def model():
    return InteractionModel(SPACE, Results.pooled(ROWS, Y), np.random.default_rng(0))


def test_forecasts_mix_the_exact_posteriors(model):
    means, variances = [], []
    for kernel, noise in kernels(model.priors):
        mean, variance, q = posterior(kernel, noise, ROWS, STANDARD)
        means.append(mean)
        variances.append((variance + noise) * q / 37)
    predicted, uncertainty = model.forecast(SPACE.points)
    np.testing.assert_allclose(predicted, Y.mean() + Y.std() * np.mean(means, axis=0), 1e-5)
    spread = np.sqrt(np.mean(variances, axis=0) + np.var(means, axis=0))
    np.testing.assert_allclose(uncertainty, Y.std() * spread, 1e-3)
    np.testing.assert_allclose(model.predict(SPACE.points), predicted)


def test_a_left_out_prediction_uses_none_of_that_rows_results(model):
    refits = [
        [posterior(*prior, ROWS[row != ROWS], STANDARD[row != ROWS])[0][row] for row in set(ROWS)]
        for prior in kernels(model.priors)
    ]
    expected = Y.mean() + Y.std() * np.mean(refits, axis=0)
    np.testing.assert_allclose(model.left_out(), expected[np.argsort(list(set(ROWS)))], 1e-4)


def test_each_row_of_a_batch_is_the_best_given_the_rows_planned_before_it(model):
    free, planned = np.setdiff1d(np.arange(60), ROWS).tolist(), []
    planned.append(free.pop())
    rng = np.random.default_rng(0)
    batch = batch_choice.optimistic_rows(model, np.array(free), np.array(planned), 5, rng)
    for row in batch:
        score = 0
        for kernel, noise in kernels(model.priors):
            mean, _, q = posterior(kernel, noise, ROWS, STANDARD)
            rows = np.append(ROWS, planned)
            score += mean + 2 * np.sqrt(q / 39 * posterior(kernel, noise, rows, 0.0 * rows)[1])
        assert row == max(free, key=score.__getitem__)
        planned.append(free.pop(free.index(row)))


def test_the_slope_is_that_of_the_evidence_of_the_single_results():
    def evidence(z):
        [(kernel, noise)] = kernels(Priors(SPACE, z[None]))
        c = kernel[np.ix_(ROWS, ROWS)] + noise * np.eye(40)
        return -np.linalg.slogdet(c)[1] / 2 - 39 / 2 * np.log(
            STANDARD @ np.linalg.solve(c, STANDARD)
        )

    z, results = np.random.default_rng(2).normal(size=10), Results.pooled(ROWS, STANDARD)
    points = SPACE.points[:, results.rows]
    slope = Priors(SPACE, z[None]).evidence_slope(SPACE.distances(points, points), results)
    expected = [(evidence(z + step) - evidence(z - step)) / 2e-5 for step in 1e-5 * np.eye(10)]
    np.testing.assert_allclose(slope[0], expected, atol=1e-5)


@pytest.mark.parametrize("noise", [0.5, 2.0])
def test_uncertainty_follows_the_noise(noise):
    rng = np.random.default_rng(3)
    rows = np.tile(np.arange(60), 2)
    results = Results.pooled(rows, rng.normal(A[rows], noise))
    uncertainty = InteractionModel(SPACE, results, rng).forecast(SPACE.points)[1]
    assert 0.85 * noise < uncertainty.mean() < 1.3 * noise


def test_results_that_are_not_centres_still_count(monkeypatch):
    monkeypatch.setattr(interactions, "_MOST_CENTRES", 30)
    monkeypatch.setattr(interactions, "_MOST_TO_LEARN_FROM", 60)
    rng = np.random.default_rng(0)
    x = np.linspace(0, 1, 2000)
    results = Results.pooled(np.arange(2000), rng.normal(np.sin(5 * x), 0.5))
    model = InteractionModel(space := FactorSpace([x]), results, rng)
    assert model.centres.shape[1] == 30
    assert np.abs(model.predict(space.points) - np.sin(5 * x)).mean() < 0.04  # 30 alone: over 0.1


def test_conditions_are_told_apart_by_any_of_very_many_factors():
    rows = np.array([[0] * 99, [1] + [0] * 98, [0] * 99, [0] * 98 + [1], [1] * 99])
    firsts, groups = conditions(list(rows.T))
    assert (firsts.tolist(), groups.tolist()) == ([0, 1, 3, 4], [0, 1, 0, 2, 3])


def test_a_low_tail_of_hundreds_of_decades_stays_finite():
    evened = Results.pooled(np.arange(30), -(10.0 ** np.arange(-290, 1, 10))).unskewed()
    assert np.isfinite([evened.means, evened.scatter]).all() and evened.means.argmin() == 29


def test_only_results_with_a_long_tail_are_put_on_a_log_scale():
    normal = np.random.default_rng(0).normal(size=200)
    assert (results := Results.pooled(np.arange(200), normal)).unskewed() is results
    for skewed in [np.exp(normal), -np.exp(-normal)]:
        evened = Results.pooled(np.arange(200), skewed).unskewed().means
        assert np.corrcoef(evened, normal)[0, 1] > 0.93 > np.corrcoef(skewed, normal)[0, 1]
