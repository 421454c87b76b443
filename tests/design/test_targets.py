import itertools
import math

import numpy as np
import pytest

import linbandit_fast as lb
from linbandit_fast._design import differences_design, span_coordinates, target_coordinates

RNG = np.random.default_rng(0)
# Arms of rank 3, and targets that share a part which the arms cannot measure.
ARMS = np.c_[RNG.normal(size=(9, 3)) * [1e-3, 1, 1e3], np.zeros(9)]
TARGETS = np.c_[RNG.normal(size=(6, 3)) * [1e-3, 1, 1e3], np.ones(6)]


def test_the_lower_bound_on_two_targets_has_its_closed_form():
    # With unit vectors for arms, the least variance along y is the square of its 1-norm.
    targets, theta = np.array([[1, 0, 0], [0.8, 0.5, -0.1]]), [1, 0, 0]
    complexity = 2 * 3**2 * 0.8**2 / 0.2**2
    expected = complexity * 0.9 * math.log(19)
    found = lb.lower_bound(np.eye(3), theta, noise_sd=3, targets=targets)
    assert expected * 0.998 <= found <= expected


def test_the_arms_as_targets_change_nothing():
    theta = [1e3, 1, 1e-3, 0]
    assert lb.lower_bound(ARMS, theta, targets=ARMS) == pytest.approx(
        lb.lower_bound(ARMS, theta), rel=2e-3
    )
    assert lb.lower_bound(ARMS, theta, targets=TARGETS[:1]) == 0


def test_targets_have_the_coordinates_of_the_arms():
    to_coordinates = np.linalg.lstsq(ARMS, span_coordinates(ARMS))[0]
    expected = (TARGETS - TARGETS[0]) @ to_coordinates
    assert target_coordinates(ARMS, TARGETS) == pytest.approx(expected)


def test_a_design_on_differences_of_targets_is_that_on_their_list():
    rows = [1, 2, 4, 5]
    pairs = [a - b for a, b in itertools.combinations(TARGETS[rows], 2)]
    design = differences_design(ARMS, rows, targets=TARGETS, tolerance=1e-6)
    assert design.value == pytest.approx(lb.xy_optimal_design(ARMS, pairs, tolerance=1e-6).value)
    assert design.round(5).sum() == 5


@pytest.mark.parametrize("call", [lb.lower_bound, lb.Problem.linear])
def test_a_difference_outside_the_span_is_refused(call):
    with pytest.raises(ValueError, match="targets: row 2 less row 0 is outside the span"):
        call(np.eye(3)[:2], [1, 0, 0], targets=np.eye(3))
    with pytest.raises(ValueError, match="targets must be"):
        call(np.eye(3), [1, 0, 0], targets=np.eye(2))
