"""Every kind of policy gives the estimate that the array of its chances gives."""

import copy
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from harness import traced

import linbandit_fast as lb

pytestmark = pytest.mark.filterwarnings("ignore:poor overlap")

RNG = np.random.default_rng(0)
ROWS = 120
FEATURES = RNG.normal(size=(4, 3))
ARMS, REWARDS, PROBABILITIES = LOG = RNG.integers(4, size=ROWS), RNG.random(ROWS), [0.25] * ROWS
VECTORS, CANDIDATES = RNG.normal(size=(ROWS, 3)), RNG.normal(size=(ROWS, 4, 3))
MASK = (RNG.random((ROWS, 4)) < 0.5) | np.eye(4, dtype=bool)[ARMS]
LISTS = [np.flatnonzero(row).tolist() for row in MASK]


def taught(policy, contexts):
    for row in range(20):
        policy.update(ARMS[row], REWARDS[row], *(() if contexts is None else (contexts[row],)))
    return policy, contexts


EXACT = {
    "fixed arms": lambda: taught(lb.LinUCB(FEATURES), None),
    "vectors": lambda: taught(lb.DisjointLinUCB(4, 3), VECTORS),
    "candidates": lambda: taught(lb.ContextualLinUCB(3), CANDIDATES),
}
AMONG = {
    "all": (None, [None] * ROWS),
    "one list": ([0, 2], [[0, 2]] * ROWS),
    "one mask": ([True, False, True, False], [[0, 2]] * ROWS),
    "masks": (MASK, LISTS),
    "lists": (LISTS, LISTS),
    "a series": (pd.Series(LISTS, index=range(ROWS, 0, -1)), LISTS),
    "a matrix": (np.column_stack([ARMS, (ARMS + 1) % 4]), [[arm, (arm + 1) % 4] for arm in ARMS]),
}


@pytest.mark.parametrize("learn", [False, True])
@pytest.mark.parametrize("form", AMONG)
@pytest.mark.parametrize("shape", EXACT)
def test_a_built_in_is_scored_as_row_by_row_and_is_not_changed(shape, form, learn):
    (policy, contexts), (among, each) = EXACT[shape](), AMONG[form]
    twin, chances = copy.deepcopy(policy), []
    for row in range(ROWS):
        context = () if contexts is None else (contexts[row],)
        chances.append(twin.probabilities(*context, among=each[row]))
        if learn:
            twin.update(ARMS[row], REWARDS[row], *context)
    before = pickle.dumps(policy)
    found = lb.evaluate(policy, *LOG, contexts=contexts, among=among, learn=learn)
    expected = lb.evaluate(chances, *LOG, contexts=contexts)
    assert (found.ips, found.snips) == pytest.approx((expected.ips, expected.snips))
    if contexts is not None:  # otherwise the policy's arms give the model features
        assert found.doubly_robust == pytest.approx(expected.doubly_robust)
    assert pickle.dumps(policy) == before


@pytest.mark.parametrize(
    ("policy", "options"),
    [
        (lb.GaussianTS(2), {}),
        (lb.LinTS(np.eye(2), auto=False), {"among": [[0, 1]] * 400}),
        (lb.DisjointLinTS(2, 1, auto=False), {"contexts": np.ones(400)}),
        (lb.ContextualLinTS(2, auto=False), {"contexts": np.tile(np.eye(2), (400, 1, 1))}),
    ],
)
def test_the_error_of_thompson_draws_averages_out_and_the_seed_repeats_it(policy, options):
    # Every row logs arm 0, so IPS is the average of its chance, which is one half.
    log = [0] * 400, [1] * 400, [1] * 400
    first, again, *others = (lb.evaluate(policy, *log, seed=s, **options).ips for s in (0, 0, 1, 2))
    assert first == again != others[0]
    assert [first, *others] == pytest.approx([0.5] * 3, abs=0.015)


def test_draws_that_all_rows_share_widen_the_guaranteed_interval():
    arms = np.random.default_rng(0).integers(2, size=5000)
    log = arms, arms, [0.5] * 5000
    sampled, exact = (
        lb.evaluate(policy, *log, reward_range=(0, 1), seed=0).interval
        for policy in (lb.GaussianTS(2), lb.Uniform(2))
    )
    assert 1.1 < np.ptp(sampled) / np.ptp(exact) < 1.6


def test_candidates_may_vary_in_number():
    policy, _ = EXACT["candidates"]()
    contexts = [rows[: max(arm + 1, 2)] for rows, arm in zip(CANDIDATES, ARMS, strict=True)]
    rewards = np.array([5 + rows[arm, 0] for rows, arm in zip(contexts, ARMS, strict=True)])
    chosen = [policy.select(rows) for rows in contexts]
    found = lb.evaluate(policy, ARMS, rewards, PROBABILITIES, contexts=contexts)
    assert found.ips == pytest.approx(np.mean(4 * rewards * (chosen == ARMS)))
    truth = np.mean([5 + rows[arm, 0] for rows, arm in zip(contexts, chosen, strict=True)])
    assert found.doubly_robust == pytest.approx(truth, abs=0.15)


def test_a_policy_of_ones_own_may_read_any_context_and_have_any_number_of_arms():
    class Last:
        def probabilities(self, request):
            return np.eye(request["offers"])[-1]

    requests = [{"offers": max(arm + 1, 2)} for arm in ARMS]
    found = lb.evaluate(Last(), *LOG, contexts=requests)
    assert found.ips == pytest.approx(np.mean(4 * REWARDS * (ARMS > 0)))
    assert np.isfinite(found.doubly_robust)


@pytest.mark.parametrize("form", [pd.DataFrame.copy, lambda frame: frame.to_dict("records")])
def test_named_contexts_are_aligned_by_name(form):
    policy, frame = lb.DisjointLinUCB(4, 3), pd.DataFrame(VECTORS, columns=["a", "b", "c"])
    policy.update_many(ARMS, REWARDS, frame)
    found = lb.evaluate(policy, *LOG, contexts=form(frame[["c", "a", "b"]]))
    assert found.value == pytest.approx(lb.evaluate(policy, *LOG, contexts=VECTORS).value)


@pytest.mark.parametrize("series", [pd.Series, pl.Series])
@pytest.mark.parametrize("dim", [1, 3])
def test_a_series_holds_one_context_for_each_row(series, dim):
    policy, contexts = lb.DisjointLinUCB(4, dim), VECTORS[:, :dim]
    policy.update_many(ARMS, REWARDS, contexts)
    found = lb.evaluate(policy, *LOG, contexts=series(contexts.squeeze().tolist()))
    assert found.value == pytest.approx(lb.evaluate(policy, *LOG, contexts=contexts).value)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_frame_with_text_is_never_read_column_by_column(frame):
    class Own:
        def probabilities(self, visitor):
            return [1, 0]

    square = frame({"age": [30, 40], "city": ["Oslo", "Lima"]})
    with pytest.raises(TypeError, match=r"contexts must be real numbers.* list of dicts"):
        lb.evaluate(Own(), [0, 1], [1, 0], [0.5, 0.5], contexts=square)


def test_a_subclass_is_asked_through_its_own_method():
    class Stubborn(lb.DisjointLinTS):
        def probabilities(self, context):
            return [0, 1, 0, 0]

    found = lb.evaluate(Stubborn(4, 3), *LOG, contexts=VECTORS)
    assert found.ips == pytest.approx(np.mean(4 * REWARDS * (ARMS == 1)))


def test_contexts_serve_the_model_alone_when_the_policy_takes_none():
    found = lb.evaluate(lb.Uniform(4), *LOG, contexts=VECTORS)
    assert found.value == pytest.approx(
        lb.evaluate([[0.25] * 4] * ROWS, *LOG, contexts=VECTORS).value
    )


def test_the_features_of_a_catalogue_predict_arms_that_were_never_logged():
    rng = np.random.default_rng(0)
    items = rng.normal(size=(5000, 3))
    policy = lb.LinUCB(items, exploration=0, prior_mean=[1, 0, 0])
    arms = rng.choice(np.flatnonzero(items[:, 0] < items[:, 0].max()), 1000)
    found = lb.evaluate(policy, arms, items[arms, 1], [1 / 5000] * 1000)
    assert found.doubly_robust == pytest.approx(items[policy.select(), 1], abs=0.05)


@pytest.mark.parametrize("contextual", [False, True])
def test_memory_does_not_grow_as_rows_times_arms(contextual):
    rows, n_arms = 20_000, 300
    policy = lb.DisjointLinUCB(n_arms, 1) if contextual else lb.Uniform(n_arms)
    rng = np.random.default_rng(0)
    log = rng.integers(n_arms, size=rows), rng.random(rows), np.full(rows, 1 / n_arms)
    with traced() as memory:
        lb.evaluate(policy, *log, contexts=np.ones((rows, 1)) if contextual else None)
    assert memory.peak < rows * n_arms * 8 / 4


GOOD = {
    "policy": lb.Uniform(2),
    "arms": [0, 1, 0],
    "rewards": [0, 1, 1],
    "probabilities": [0.5] * 3,
}
DISJOINT = {"policy": lb.DisjointLinUCB(2, 1), "contexts": [[1], [2], [3]]}


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"probabilities": [0.5, 0, 0.5]}, "probabilities .* row 1 has 0"),
        ({"probabilities": [0.5, 0.5, 1.5]}, "probabilities .* row 2 has 1.5"),
        ({"probabilities": [0.5, np.nan, 0.5]}, "probabilities .* row 1"),
        ({"probabilities": [0.5, 1e-320, 0.5]}, "probabilities .* row 1"),
        ({"probabilities": [0.5] * 4}, "probabilities has 4 rows and arms has 3, so row 3"),
        ({"rewards": [0, 1]}, "rewards has 2 rows and arms has 3, so row 2"),
        ({"rewards": [0, 1e200, 0]}, "rewards .* row 1"),
        ({"rewards": [0, 1, 2], "reward_range": (0, 1)}, "reward_range, 0 to 1, but row 2 has 2"),
        ({"reward_range": (1, 0)}, "low first"),
        ({"arms": [0, 1, 2]}, "row 2: arms must be from 0 to 1"),
        ({"arms": [0, -1, 0]}, "row 1: arms"),
        ({"arms": [0, 2, 0], "learn": True}, "row 1 .*arms must be from 0 to 1"),
        ({"arms": []}, "at least one row"),
        ({"delta": 0}, "delta"),
        ({"policy": [0.5, 0.5]}, "policy has 2 rows"),
        ({"policy": [0.5, 2, 0.5]}, "policy .* row 1 has 2"),
        ({"policy": [[1, 0], [1, 0], [0.5, 0.4]]}, "add up to 1, but row 2 has 0.9"),
        ({"policy": [[1, 0], [2, -1], [1, 0]]}, "at least 0, but row 1"),
        ({"policy": [[1, 0], [np.nan, 1], [1, 0]]}, "row 1"),
        ({"policy": lb.PhasedElimination(np.eye(2))}, "must have a probabilities method"),
        ({"policy": lb.Uniform}, "must have a probabilities method"),
        ({"policy": [0.5] * 3, "learn": True}, "learn=True"),
        ({"policy": [0.5] * 3, "among": [0]}, "among"),
        ({"among": [[0], [1]]}, "among has 2 rows"),
        ({"among": [[0], [5], [0]]}, "row 1 of the log"),
        (DISJOINT | {"among": [[0], [0], [5]]}, "row 2 of the log"),
        (DISJOINT | {"among": [[0], [], [0]]}, "row 1: among must name an arm"),
        (DISJOINT | {"contexts": None}, "contexts must be given"),
        (DISJOINT | {"contexts": [[1], [2]]}, "contexts has 2 rows"),
        (DISJOINT | {"contexts": [[1], [np.inf], [3]]}, "contexts .* row 1"),
        (DISJOINT | {"contexts": np.ones((3, 2))}, "context must"),
    ],
)
def test_bad_input_names_its_argument_and_row(bad, message):
    with pytest.raises((ValueError, TypeError, IndexError), match=message):
        lb.evaluate(**GOOD | bad)
