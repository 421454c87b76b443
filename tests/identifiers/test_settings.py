"""The keyword settings of the policies that work in batches, and of OnlineToBatch."""

import numpy as np
import pytest

import linbandit_fast as lb

GOAL = {"delta": 0.125, "epsilon": 0.25, "noise_sd": 0.5}
SETTINGS = {
    lb.PhasedElimination: {"noise_sd": 0.5, "delta": 0.125, "misspecification": 0.25},
    lb.GapElimination: GOAL,
    lb.RAGE: GOAL,
    lb.StaticDesign: {**GOAL, "criterion": "xy", "budget": 9},
    lb.ODLinBAI: {"budget": 9},
    lb.OnlineToBatch: {"budget": 9},
}


def build(kind, settings):
    first = lb.Uniform(2, seed=0) if issubclass(kind, lb.OnlineToBatch) else np.eye(2)
    return kind(first, **settings, seed=0)


@pytest.mark.parametrize(("kind", "settings"), SETTINGS.items())
def test_a_setting_is_read_back_and_cannot_be_assigned(kind, settings):
    policy = build(kind, settings)
    for name, value in settings.items():
        with pytest.raises(AttributeError, match=name):
            setattr(policy, name, 1)
        assert getattr(policy, name) == value
