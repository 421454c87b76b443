"""The keyword settings of the policies that work in batches, and of OnlineToBatch."""

import copy
import pickle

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


class Labelled(lb.GapElimination):
    def __init__(self, arms, **settings):
        self.epsilon = "mine"
        super().__init__(arms, **settings)


def test_a_subclass_keeps_its_own_value_under_a_settings_name():
    search = build(Labelled, GOAL)
    search.add_batch([0, 1], [0.5, 0.0])
    for twin in search, copy.deepcopy(search), pickle.loads(pickle.dumps(search)):
        assert (twin.epsilon, twin.delta, twin.done) == ("mine", 0.125, False)
        twin = copy.copy(twin)
        twin.add_batch([0, 1], [50.0, 0.0])
        assert twin.done
