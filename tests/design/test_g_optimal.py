import copy
import pickle

import numpy as np
import pytest

import linbandit_fast as lb


@pytest.mark.parametrize("tolerance", [0.5, 1e-3, 1e-7])
def test_certificate_is_true_and_within_tolerance(arms, tolerance, largest_variance):
    design = lb.g_optimal_design(arms, tolerance=tolerance)
    assert design.rank == design.bound == np.linalg.matrix_rank(arms)
    assert design.bound <= design.value <= (1 + tolerance) * design.bound
    assert design.value == pytest.approx(largest_variance(arms, design.weights, arms), rel=1e-9)
    assert design.weights.min() >= 0
    assert design.weights.sum() == pytest.approx(1, abs=1e-12)
    assert np.array_equal(design.support, np.flatnonzero(design.weights))


@pytest.mark.parametrize("shape", [(30_000, 12), (400, 130)])
def test_many_arms_or_many_features(shape, largest_variance):
    arms = np.random.default_rng(1).normal(size=shape)
    design = lb.g_optimal_design(arms)
    assert design.value == pytest.approx(largest_variance(arms, design.weights, arms))
    assert design.value <= 1.001 * shape[1]
    assert len(design.support) <= shape[1] * (shape[1] + 1) / 2


def test_cubic_regression_weights_the_legendre_points():
    t = np.linspace(-1, 1, 2001)
    weights = lb.g_optimal_design(np.vander(t, 4), tolerance=1e-6).weights
    for point in (-1, -(0.2**0.5), 0.2**0.5, 1):
        assert weights[np.abs(t - point) < 0.0011].sum() == pytest.approx(0.25, abs=1e-4)


def test_quadratic_on_the_square_has_the_published_weights(quadratic):
    arms = quadratic([-1, 0, 1], 2)
    weights = lb.g_optimal_design(arms, tolerance=1e-6).weights
    corner, edge, centre = 0.1458, 0.0802, 0.0962
    expected = [corner, edge, corner, edge, centre, edge, corner, edge, corner]
    assert weights == pytest.approx(expected, abs=1e-4)
    assert np.linalg.slogdet((arms.T * weights) @ arms)[1] == pytest.approx(-4.47178, abs=1e-5)


@pytest.mark.parametrize("unit", [1, 1e6, 1e-300, 1e300])
def test_units_do_not_matter(quadratic, unit, largest_variance):
    arms = quadratic(range(-5, 6), 3)
    design = lb.g_optimal_design(arms * np.where(np.arange(10) == 4, unit, 1))
    assert design.rank == 10
    assert 10 - 1e-9 <= largest_variance(arms, design.weights, arms) <= 10.01


def test_fewer_arms_than_features():
    design = lb.g_optimal_design([[1, -1, -1], [1, 1, -1]])
    assert (design.rank, design.value) == (2, pytest.approx(2))
    assert design.weights == pytest.approx([0.5, 0.5])


def test_one_rare_arm_that_adds_a_dimension_is_found():
    arms = np.random.default_rng(2).normal(size=(20_000, 3)) @ [
        [1, 0, 0, 1],
        [0, 1, 0, 1],
        [0, 0, 1, 1],
    ]
    arms[12_345, 3] += 1e-7
    design = lb.g_optimal_design(arms)
    assert design.rank == 4
    assert design.weights[12_345] == pytest.approx(0.25, rel=0.01)


def test_calendar_years_keep_their_rank():
    assert lb.g_optimal_design(np.vander(np.arange(2000.0, 2026.0), 4)).rank == 4


def test_float32_rounding_adds_no_dimension():
    rng = np.random.default_rng(3)
    arms = (rng.normal(size=(500, 4)) @ rng.normal(size=(4, 12))).astype(np.float32)
    assert lb.g_optimal_design(arms).rank == 4


def test_one_arm_and_zero_arms():
    assert lb.g_optimal_design([[3, 4]]).weights.tolist() == [1]
    assert lb.g_optimal_design([[0, 0], [0, 2], [0, 0]]).weights.tolist() == [0, 1, 0]
    nothing = lb.g_optimal_design(np.zeros((3, 2)))
    assert (nothing.rank, nothing.value, nothing.weights.sum()) == (0, 0, 1)
    assert nothing.round(4).sum() == 4
    assert nothing.round(2, repeats=False).tolist() == [1, 1, 0]


def test_retired_arms_get_no_weight_and_add_no_rank():
    arms = lb.ArmSet([[1, 0, 0], [0, 0, 9], [0, 1, 0]])
    arms.retire([1])
    design = lb.g_optimal_design(arms)
    assert (design.rank, design.support.tolist()) == (2, [0, 2])
    assert design.round(4).tolist() == [2, 0, 2]
    arms.retire([0, 2])
    with pytest.raises(ValueError, match="all retired"):
        lb.g_optimal_design(arms)


def test_any_array_layout_is_as_a_clean_copy(quadratic):
    clean = quadratic([-1, 0, 1], 2)
    expected = lb.g_optimal_design(clean).weights
    strided = np.repeat(clean, 2, axis=1)[:, ::2]
    for given in (np.asfortranarray(clean), strided, clean.astype(">f8"), clean.astype(np.int8)):
        assert np.array_equal(lb.g_optimal_design(given).weights, expected)


def test_a_design_is_unaffected_by_later_changes_and_survives_copying(quadratic):
    arms = quadratic([-1, 0, 1], 3)
    design = lb.g_optimal_design(arms)
    expected = design.round(12)
    arms[:] = 0
    for same in (design, copy.deepcopy(design), pickle.loads(pickle.dumps(design))):
        assert np.array_equal(same.round(12), expected)
        with pytest.raises(ValueError, match="read-only"):
            same.weights[0] = 1


def test_an_unreachable_tolerance_warns_and_keeps_a_true_certificate(largest_variance):
    arms = np.random.default_rng(4).normal(size=(200, 5))
    with pytest.warns(RuntimeWarning, match="did not reach"):
        design = lb.g_optimal_design(arms, tolerance=1e-30)
    assert (
        5 <= largest_variance(arms, design.weights, arms) <= design.value * (1 + 1e-12) < 5 + 1e-8
    )


@pytest.mark.parametrize(
    ("arms", "tolerance", "message"),
    [
        ([[1, 0], [0, np.nan]], 1e-3, "arms must be finite, but row 1"),
        ([1, 2], 1e-3, "arms must be a 2-d"),
        (np.empty((0, 2)), 1e-3, "arms must have from 1"),
        (np.broadcast_to(1.0, (10**6, 4097)), 1e-3, "4,096 features"),
        ([[1]], 0, "tolerance must be positive"),
    ],
)
def test_bad_input_is_named(arms, tolerance, message):
    with pytest.raises(ValueError, match=message):
        lb.g_optimal_design(arms, tolerance=tolerance)


def test_real_reactions_are_solved_in_their_span(data, largest_variance):
    frame = lb.tables.read(data / "aryl_amination.csv")
    arms = lb.tables.features(frame.drop(columns="yield")).to_numpy()
    design = lb.g_optimal_design(arms)
    assert (arms.shape[1], design.rank) == (45, 41)
    assert largest_variance(arms, design.weights, arms) <= 41 * 1.001


def test_near_copies_of_an_arm_do_not_swell_the_support():
    # By Carathéodory, no optimum needs more than 8 · 9 / 2 arms.
    assert len(lb.g_optimal_design(np.vander(np.linspace(-1, 1, 50_000), 8)).support) <= 36
    assert len(lb.g_optimal_design(np.tile(np.eye(5), (200, 1))).support) == 5


@pytest.mark.parametrize("tolerance", [1e-3, 1e-7])
@pytest.mark.parametrize("copies", [0, 60])
def test_a_high_rank_is_certified_with_or_without_near_copies(largest_variance, copies, tolerance):
    rng = np.random.default_rng(0)
    arms = rng.normal(size=(700, 77)) * np.logspace(0, 3, 77)
    arms[:copies] = 2 * arms[-1] + 0.02 * arms[:copies]
    design = lb.g_optimal_design(arms, tolerance=tolerance)
    assert design.value == pytest.approx(largest_variance(arms, design.weights, arms), rel=1e-9)
    assert design.bound == 77 <= design.value <= 77 * (1 + tolerance)
