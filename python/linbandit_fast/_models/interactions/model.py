"""The model with every interaction: a Bayesian linear model in dual form, under several priors."""

from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np

from linbandit_fast._models.interactions.factors import FactorSpace, Points
from linbandit_fast._models.interactions.priors import Priors
from linbandit_fast._models.interactions.results import Results
from linbandit_fast._support.checks import Floats, Ints

# Called now and then with the share of the work that is done.
Progress: TypeAlias = Callable[[float], object]

# Limits that keep the cost linear in the results: the conditions from which priors are learned,
# and the centres, whose covariances with a row are its features.
_MOST_TO_LEARN_FROM, _MOST_DISTANCES = 300, 2**23
_FEWEST_CENTRES, _MOST_CENTRES, _CENTRE_WORK = 400, 800, 5e9
# Covariances held at one time.
_BLOCK = 2**21
_JITTER = 1e-7


def quiet(share: float) -> None:
    """Show no progress."""


def stage(progress: Progress, start: float, end: float) -> Progress:
    """Return the progress of a stage that takes the whole from `start` to `end`."""
    return lambda share: progress(start + share * (end - start))


def stages(progress: Progress, count: int) -> list[Progress]:
    """Return the progress of each of `count` equal stages."""
    return [stage(progress, i / count, (i + 1) / count) for i in range(count)]


class InteractionModel:
    """The posterior after `results` on rows of `space`.

    Up to 800 measured rows are all centres, and the posterior is exact. Beyond that, the best and
    a random sample are, and what they cannot express of another row counts as its noise (FITC).
    """

    def __init__(
        self,
        space: FactorSpace,
        results: Results,
        rng: np.random.Generator,
        progress: Progress = quiet,
    ) -> None:
        self._centre, self._scale = results.centre_and_scale()
        self._results = results = results.rescaled(self._centre, self._scale)
        self._points, n = space.points[:, results.rows], len(results)

        most = min(_MOST_TO_LEARN_FROM, int(np.sqrt(_MOST_DISTANCES / (len(space.owners) + 1))))
        some = results[sample(results.means, most, 1, rng)]
        self.priors = Priors.learned(space, some, 8 if n <= 100 else 4 if n <= 600 else 2, rng)
        most = int(np.clip(np.sqrt(_CENTRE_WORK / n), _FEWEST_CENTRES, _MOST_CENTRES))
        self.centres = self._points[:, sample(results.means, most, most // 3, rng)]
        self._fit(progress)

    def _fit(self, progress: Progress) -> None:
        """Regress on the features φ = L⁻¹k, where LLᵀ is the centres' covariance."""
        priors, results, eye = self.priors, self._results, np.eye(self.centres.shape[1])
        gram = priors.covariance(self.centres, self.centres) + _JITTER * eye
        self._whiten = np.linalg.inv(np.linalg.cholesky(gram)).mT
        precision = np.tile(eye, (len(priors), 1, 1))
        moments, squares = np.zeros(precision.shape[:2]), results.scatter.sum() / priors.noise
        for part, k in self._blocks(self._points, progress):
            features, noise = self._features(k, results[part])
            features /= np.sqrt(noise)[:, :, None]
            y = results.means[part] / np.sqrt(noise)
            precision += features.mT @ features
            moments += np.einsum("pnc,pn->pc", features, y)
            squares += np.sum(y**2, axis=1)
        self._doubt = np.linalg.inv(precision)
        # Multiplying by the inverse would lose the small difference that is taken below.
        weights = np.linalg.solve(precision, moments[:, :, None])[:, :, 0]

        # With k a row's covariances to the centres, its mean is k·alpha and kᵀ·gain·k is explained.
        self.alpha: Floats = np.einsum("pcd,pd->pc", self._whiten, weights)
        self.gain: Floats = self._whiten @ (eye - self._doubt) @ self._whiten.mT
        # The estimate of the unknown variance, in whose units the priors are. Only rounding can put
        # yᵀC⁻¹y under |y|² / trace(C).
        least = 1 / (priors.variance + priors.noise)
        unexplained = np.maximum(squares - np.sum(weights * moments, axis=1), least)
        self.unit_variance: Floats = unexplained / (results.total - 1)
        # Not knowing that variance leaves Student's t, which is this much wider.
        self._widened: Floats = unexplained / max(results.total - 3, 1)

    def _features(self, k: Floats, results: Results) -> tuple[Floats, Floats]:
        """Return the features of `results`, and the variance of their means about them."""
        features = k @ self._whiten
        unexpressed = self.priors.variance[:, None] - np.sum(features**2, axis=2)
        return features, np.maximum(unexpressed, 0) + self.priors.noise[:, None] / results.counts

    def _blocks(self, points: Points, progress: Progress) -> Iterator[tuple[slice, Floats]]:
        """Yield parts of `points`, with their covariances to the centres."""
        step = 1 + _BLOCK // (len(self.priors) * self.centres.shape[1])
        for at in range(0, points.shape[1], step):
            progress(at / points.shape[1])
            part = slice(at, at + step)
            yield part, self.priors.covariance(points[:, part], self.centres)

    def moments(self, k: Floats) -> tuple[Floats, Floats]:
        """Return each prior's standardised means, and variances in its own unit, given `k`."""
        explained = np.einsum("pnc,pnc->pn", k @ self.gain, k)
        return self._means(k), np.maximum(self.priors.variance[:, None] - explained, 0)

    def _means(self, k: Floats) -> Floats:
        means: Floats = (k @ self.alpha[:, :, None])[:, :, 0]
        return means

    def predict(self, points: Points, progress: Progress = quiet) -> Floats:
        """Return the expected result at each of `points`."""
        means = np.empty(points.shape[1])
        for part, k in self._blocks(points, progress):
            means[part] = self._means(k).mean(axis=0)
        predicted: Floats = self._centre + self._scale * means
        return predicted

    def rough_scores(self, points: Points, progress: Progress = quiet) -> Floats:
        """Return scores that rank `points` about as `predict` does, from the first prior alone."""
        prior, scores = self.priors.first(), np.empty(points.shape[1])
        step = 1 + _BLOCK // (16 * self.centres.shape[1])
        for at in range(0, len(scores), step):
            progress(at / len(scores))
            part = slice(at, at + step)
            scores[part] = prior.covariance(points[:, part], self.centres)[0] @ self.alpha[0]
        return scores

    def forecast(self, points: Points, progress: Progress = quiet) -> tuple[Floats, Floats]:
        """Return the mean and standard deviation of one run's result at each of `points`."""
        mean, variance = np.empty((2, points.shape[1]))
        for part, k in self._blocks(points, progress):
            means, variances = self.moments(k)
            of_a_run = (variances + self.priors.noise[:, None]) * self._widened[:, None]
            mean[part] = means.mean(axis=0)
            variance[part] = of_a_run.mean(axis=0) + means.var(axis=0)
        return self._centre + self._scale * mean, self._scale * np.sqrt(variance)

    def average(self, points: Points) -> tuple[float, float]:
        """Return the mean and standard deviation of the average of the true means at `points`."""
        k = self.priors.covariance(points, self.centres).mean(axis=1, keepdims=True)
        means, variances = (each[:, 0] for each in self.moments(k))
        explained = self.priors.variance - variances
        left = np.maximum(self.priors.covariance(points, points).mean(axis=(1, 2)) - explained, 0)
        sd = np.sqrt(np.mean(left * self._widened) + means.var())
        return self._centre + self._scale * means.mean(), self._scale * sd

    def left_out(self, progress: Progress = quiet) -> Floats:
        """Return each measured row's prediction from the others' results, under the same priors."""
        errors = np.empty(len(self._results))
        for part, k in self._blocks(self._points, progress):
            features, noise = self._features(k, self._results[part])
            leverage = np.einsum("pnc,pnc->pn", features @ self._doubt, features) / noise
            residuals = self._results.means[part] - self._means(k)
            errors[part] = np.mean(residuals / (1 - leverage), axis=0)
        predicted: Floats = self._centre + self._scale * (self._results.means - errors)
        return predicted


def sample(scores: Floats, most: int, best: int, rng: np.random.Generator) -> Ints:
    """Return up to `most` places: those of the `best` highest scores, and others at random."""
    if len(scores) <= most:
        return np.arange(len(scores))
    order = np.argsort(-scores, kind="stable")
    return np.concatenate([order[:best], rng.choice(order[best:], most - best, replace=False)])
