"""`Bandit` and its rivals, each built from one of the tasks in `traffic.py` and a seed."""

import numpy as np
from vowpalwabbit import Workspace

import linbandit_fast as lb


def bandit(task, seed):
    return lb.Bandit(task.arms, seed=seed)


def one_hot(record):
    """A record as names and numbers."""
    numbers = {}
    for name, value in record.items():
        if isinstance(value, str):
            numbers[f"{name}={value}"] = 1
        elif isinstance(value, list):
            numbers.update((f"{name}={tag}", 1) for tag in value)
        else:
            numbers[name] = value
    return numbers


class Disjoint:
    """`DisjointLinUCB` on one-hot features. It is told the levels ahead, and cannot use ids."""

    def __init__(self, task, seed):
        texts = [name for name, value in task.contexts[0].items() if isinstance(value, str)]
        ids = {name for name in texts if len({each[name] for each in task.contexts}) > 48}
        names = {name for each in task.contexts for name in one_hot(each)}
        self.columns = sorted(name for name in names if name.partition("=")[0] not in ids)
        self.arms = list(task.arms)
        self.rows = {arm: row for row, arm in enumerate(self.arms)}
        self.policy = lb.DisjointLinUCB(len(self.arms), len(self.columns), seed=seed)

    def features(self, context):
        numbers = one_hot(context)
        return np.array([numbers.get(name, 0) for name in self.columns], float)

    def top_k(self, context, k, among=None):
        rows = among and [self.rows[arm] for arm in among]
        return [self.arms[row] for row in self.policy.top_k(self.features(context), k, rows)]

    def update(self, arm, reward, context):
        self.policy.update(self.rows[arm], reward, self.features(context))


class VowpalWabbit:
    """Every product of a context's and an arm's features, at the default learning rate.

    SquareCB picks a single arm. Slates did better by score, with the last slot sometimes random.
    """

    def __init__(self, task, seed):
        self.rng = np.random.default_rng(seed)
        self.arms = {arm: f"|a {self.text({'id': arm, **task.arms[arm]})}" for arm in task.arms}
        self.single = Workspace("--cb_explore_adf --squarecb -q ua -b 22 --quiet")
        self.slates = Workspace("--cb_adf -q ua -b 22 --quiet")

    @staticmethod
    def text(record):
        pairs = one_hot(record).items()
        return " ".join(f"{n.replace(' ', '_').replace(':', '_')}:{x:.6g}" for n, x in pairs if x)

    def lines(self, context, arms):
        return [f"shared |u {self.text(context)}", *(self.arms[arm] for arm in arms)]

    def top_k(self, context, k, among=None):
        arms = among or list(self.arms)
        self.shown, self.is_slate = self.lines(context, arms), k > 1
        if not self.is_slate:
            self.chances = np.array(self.single.predict(self.shown))
            self.row = self.rng.choice(len(arms), p=self.chances / self.chances.sum())
            return [arms[self.row]]
        examples = self.slates.parse(self.shown)
        self.slates.predict(examples)
        costs = [example.get_partial_prediction() for example in examples[1:]]
        self.slates.finish_example(examples)
        rows = np.argsort(costs + 1e-9 * self.rng.random(len(arms)))[:k]
        if self.rng.random() < 0.25 and (row := self.rng.integers(len(arms))) not in rows:
            rows[-1] = row
        return [arms[row] for row in rows]

    def update(self, arm, reward, context):
        """For the round just chosen."""
        if self.is_slate:
            self.slates.learn([self.shown[0], f"0:{-reward}:1 {self.arms[arm]}"])
        else:
            self.shown[1 + self.row] = f"0:{-reward}:{self.chances[self.row]} {self.arms[arm]}"
            self.single.learn(self.shown)
