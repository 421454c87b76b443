import numpy as np
import pytest

import linbandit_fast as lb


@pytest.fixture
def state():
    """state(bandit): everything that it would save, in a form that can be compared."""
    return lambda bandit: {name: np.asarray(x).tobytes() for name, x in bandit._dump().items()}


@pytest.fixture
def visit():
    """visit(t): a context with a value of each kind."""

    def context(t):
        rng = np.random.default_rng(t)
        return {
            "age": int(rng.integers(18, 80)),
            "plan": ["free", "pro", None][t % 3],
            "user_id": t % 70,
            "seen": ["a", "b", "c"][: t % 4],
            "taste": rng.normal(size=3),
            "device": {"mobile": t % 2 == 0},
        }

    return context


@pytest.fixture
def play(visit):
    """play(bandit, rounds): its choices, where the first arm suits the old."""

    def run(bandit, rounds):
        choices = []
        for t in rounds:
            context = visit(t)
            choices.append(bandit.select(context))
            bandit.update(choices[-1], (choices[-1] == "tea") == (context["age"] > 50), context)
        return choices

    return run


@pytest.fixture
def bandit(play):
    arms = {"tea": {"price": 2}, "ice": {"price": 3.5, "tags": ["cold"]}, 7: {}}
    play(trained := lb.Bandit(arms, seed=0), range(150))
    return trained
