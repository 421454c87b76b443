"""Stating a rule, and the problems that rules are tried on."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from linbandit_fast._simulation import Problem


@contextmanager
def rule(subject: str, statement: str) -> Iterator[None]:
    """Any exception inside counts as breaking the rule."""
    try:
        yield
    except Exception as error:
        raise AssertionError(f"{subject} breaks the rule that {statement}: {error}") from error


def require(condition: object, otherwise: str) -> None:
    # Not `assert`, which `python -O` removes.
    if not condition:
        raise AssertionError(otherwise)


def trial_problems() -> dict[str, Problem]:
    """Small problems with wide gaps, so that most identifiers finish within a check."""
    arms: dict[str, Any] = {
        "ordinary arms": [[1, 0, 0], [0, 1, 0], [0, 0, 1], [-0.6, 0.8, 0], [0, -0.6, -0.8]],
        "float32 arms that repeat and do not span their space": np.array(
            [[0, 1, 1], [1, 0, 0], [1, 0, 0], [-1, 1, 1]], dtype=np.float32
        ),
        "a single arm": [[0.5, 1, 0]],
    }
    return {
        name: Problem.linear(features, [1.0, -0.5, 0.1], noise="gaussian:sd=0.2")
        for name, features in arms.items()
    }
