"""Other libraries behind `select` and `update`, each used in the fastest way that we found."""

import itertools

import gittins
import numpy as np
import vowpalwabbit
from bayesianbandits import NormalInverseGammaRegressor, NormalRegressor
from mabwiser.mab import MAB, LearningPolicy


class BayesianBandits:
    """Its regressor directly, because its agent takes quadratic time to build."""

    def __init__(self, arms):
        self.arms = arms.astype(np.float64)
        self.model = NormalRegressor(alpha=1.0, beta=1.0, random_state=0)

    def select(self):
        return self.model.sample(self.arms).argmax()

    def update(self, arm, reward):
        self.model.partial_fit(self.arms[arm : arm + 1], np.array([reward]))


class VowpalWabbit:
    """ε-greedy on a regressor trained by gradient steps. The arms are parsed only once."""

    def __init__(self, arms):
        self.model = vowpalwabbit.Workspace("--cb_explore_adf --quiet")
        self.lines = [
            "| " + " ".join(f"{j}:{x:.6g}" for j, x in enumerate(row)) for row in arms.tolist()
        ]
        self.examples = self.model.parse(self.lines)
        self.rng = np.random.default_rng(0)

    def select(self):
        self.shares = self.model.predict(self.examples)
        totals = np.cumsum(self.shares)
        return totals.searchsorted(self.rng.random() * totals[-1])

    def update(self, arm, reward):
        self.model.learn([f"0:{-reward}:{self.shares[arm]} {self.lines[arm]}"])


class Gittins:
    """ε-greedy on an online linear model. The candidates are built only once."""

    def __init__(self, arms):
        self.state, self.clock = gittins.create(bits=8, horizon=1e9), itertools.count()
        names = [f"x{j}" for j in range(arms.shape[1])]
        rows = enumerate(arms.tolist())
        self.candidates = [(str(i), dict(zip(names, row, strict=True))) for i, row in rows]

    def select(self):
        self.record = gittins.decide(self.state, {}, self.candidates, next(self.clock), "bench")
        return self.record.chosen

    def update(self, arm, reward):
        gittins.learn(self.state, self.record.decision_id, reward, next(self.clock))


class DisjointBayesianBandits:
    def __init__(self, n_arms, dim):
        self.models = [
            NormalRegressor(alpha=1.0, beta=1.0, random_state=arm) for arm in range(n_arms)
        ]

    def select(self, context):
        return int(np.argmax([model.sample(context[None]) for model in self.models]))

    def update(self, arm, reward, context):
        self.models[arm].partial_fit(context[None], np.array([reward]))


class DisjointMabwiser:
    def __init__(self, n_arms, dim):
        self.model = MAB(list(range(n_arms)), LearningPolicy.LinTS())
        self.model.fit(np.arange(n_arms), np.zeros(n_arms), np.zeros((n_arms, dim)))

    def select(self, context):
        return self.model.predict(context[None])

    def update(self, arm, reward, context):
        self.model.partial_fit([arm], [reward], context[None])


class BayesianBanditsOnTask:
    """Thompson sampling with unknown noise, at its defaults, given a column of ones."""

    def __init__(self, task, seed):
        self.shared, rng = task.contexts.ndim == 3, np.random.default_rng(seed)
        n_models = 1 if self.shared else task.means.shape[1]
        self.models = [NormalInverseGammaRegressor(random_state=rng) for _ in range(n_models)]

    def select(self, context):
        rows = with_ones(context)
        return int(np.argmax([model.sample(rows) for model in self.models]))

    def update(self, arm, reward, context):
        model, x = (self.models[0], context[arm]) if self.shared else (self.models[arm], context)
        model.partial_fit(with_ones(x), np.array([reward]))


def with_ones(rows):
    rows = np.atleast_2d(rows)
    return np.column_stack([rows, np.ones(len(rows))])


class VowpalWabbitOnTask:
    """SquareCB at its defaults, with the context crossed with the arm."""

    def __init__(self, task, seed):
        self.model = vowpalwabbit.Workspace("--cb_explore_adf --squarecb -q sa --quiet")
        self.n_arms, self.rng = task.means.shape[1], np.random.default_rng(seed)

    def lines(self, context):
        def text(x):
            return " ".join(f"{j}:{x[j]:.7g}" for j in np.flatnonzero(x))

        if context.ndim == 2:
            return [f"|a {text(x)}" for x in context]
        return [f"shared |s {text(context)}", *(f"|a arm{arm}" for arm in range(self.n_arms))]

    def select(self, context):
        self.shown = self.lines(context)
        self.shares = np.array(self.model.predict(self.shown))
        return self.rng.choice(self.n_arms, p=self.shares / self.shares.sum())

    def update(self, arm, reward, context):
        """For the round just chosen."""
        line = arm - self.n_arms
        self.shown[line] = f"0:{-reward}:{self.shares[arm]} {self.shown[line]}"
        self.model.learn(self.shown)
