"""Features that come with names."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import linbandit_fast as lb

FRAME = pd.DataFrame({"price": [1, 0, 1, 2], "age": [0, 1, 1, 0]})
SWAPPED, Y = FRAME[["age", "price"]], [3, -1, 2, 6]


class ArrowTable:
    """What NumPy and the library see of a `pyarrow.Table`."""

    column_names = property(lambda self: list(self.frame))
    columns = property(lambda self: list(self.frame.to_numpy().T))

    def __init__(self, frame):
        self.frame = frame

    def __array__(self, dtype=None, copy=None):
        return self.frame.to_numpy(dtype)


FORMS = {
    "arrow": ArrowTable,
    "pandas": lambda frame: frame,
    "polars": lambda frame: pl.DataFrame(frame.to_dict("list")),
    "columns": lambda frame: frame.to_dict("list"),
    "dicts": lambda frame: frame.to_dict("records"),
    "series": lambda frame: [row for _, row in frame.iterrows()],
    "named tuples": lambda frame: list(frame.itertuples(index=False)),
    "struct": lambda frame: pl.DataFrame(frame.to_dict("list")).to_struct(),
}


def fitted(X=FRAME):
    post = lb.Posterior(2, noise_sd=0.01)
    post.update_many(X, Y)
    return post


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_later_input_is_aligned_by_name(form, tmp_path):
    fitted(form(FRAME)).save(tmp_path / "state")
    post = lb.load(tmp_path / "state")
    assert post.feature_names == ("price", "age")
    post.update_many(form(SWAPPED), Y)
    post.update({"age": 1, "price": 0}, -1)
    assert_allclose(post.predict(form(SWAPPED)), Y, atol=1e-3)
    assert_array_equal(post.width(form(SWAPPED)), post.width(FRAME.to_numpy()))
    assert post.predict(SWAPPED.iloc[3]) == pytest.approx(6, abs=1e-3)


def test_a_named_row_is_aligned_wherever_it_is_in_a_list():
    rows = [[1, 0], SWAPPED.iloc[1], {"age": 1, "price": 1}, SWAPPED.iloc[3]]
    assert_allclose(fitted().predict(rows), Y, atol=1e-3)


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_other_names_are_refused_in_every_form(form):
    post, other = fitted(), form(SWAPPED.rename(columns={"price": "Price"}))
    for call in (
        post.predict,
        post.width,
        lambda X: post.update_many(X, Y),
        lb.LinTS(FRAME).arms.add,
    ):
        with pytest.raises(ValueError, match="lacks 'price' and has unknown 'Price'"):
            call(other)
    assert post.count == len(Y)


def test_too_many_names_or_too_few_are_refused():
    post = fitted()
    with pytest.raises(ValueError, match="X has unknown 'id'"):
        post.predict(FRAME.assign(id=0))
    with pytest.raises(ValueError, match="x lacks 'age'"):
        post.update({"price": 1}, 0)
    with pytest.raises(ValueError, match="have no names"):
        fitted(FRAME.to_numpy()).predict({"price": 1, "age": 0})


def test_only_distinct_strings_in_a_first_update_that_succeeds_are_names():
    for labels in [0, 1], ["a", "a"], ["a", 1]:
        assert fitted(FRAME.set_axis(labels, axis=1)).feature_names is None
    late, refused = fitted(FRAME.to_numpy()), lb.Posterior(2)
    late.update_many(FRAME, Y)
    refused.predict(FRAME)
    refused.update_many(FRAME[:0], [])
    with pytest.raises(ValueError, match="reward"):
        refused.update(FRAME.iloc[0], 1e200)
    assert late.feature_names is refused.feature_names is None


def test_a_catalogue_names_its_arms_its_posterior_and_its_prior():
    policy = lb.LinTS(lb.ArmSet(FRAME), prior_mean={"age": 9, "price": 0})
    assert policy.feature_names == policy.arms.feature_names == ("price", "age")
    assert_array_equal(policy.posterior.mean, [0, 9])
    (row,) = policy.arms.add({"age": 5, "price": -1})
    assert_array_equal(policy.arms.features[row], [-1, 5])
    assert policy.arms.argmax(pd.Series({"age": 0, "price": 1})) == 3
    policy.posterior = lb.Posterior(2)
    assert policy.posterior.feature_names == ("price", "age")


def test_merging_and_assigning_refuse_names_that_differ():
    policy, disjoint = lb.LinTS(FRAME, noise_sd=0.01), lb.DisjointLinTS(2, 2)
    disjoint.update(1, 0, FRAME.iloc[0])
    with pytest.raises(ValueError, match="another order"):
        policy.posterior.merge(fitted(SWAPPED))
    with pytest.raises(ValueError, match="another order"):
        policy.posterior = fitted(SWAPPED)
    with pytest.raises(ValueError, match="lacks 'age'"):
        disjoint.posteriors[0] = fitted(FRAME.rename(columns={"age": "years"}))
    policy.posterior.merge(fitted(FRAME.to_numpy()))
    assert policy.posterior.count == 4


def test_contexts_are_aligned_for_every_arm():
    policy = lb.DisjointLinUCB(2, 2, noise_sd=0.01, prior_sd=1, exploration=0)
    policy.select({"age": 1, "price": 0})
    policy.update_many([0] * 4, Y, FRAME)
    policy.add_arm()
    policy.posteriors[2].update({"age": 1, "price": 0}, 5)
    assert_allclose([each.mean for each in policy.posteriors], [[3, -1], [0, 0], [0, 5]], atol=1e-2)
    assert_array_equal(policy.select_many(SWAPPED), [0, 2, 2, 0])

    policy = lb.ContextualLinUCB(2, noise_sd=0.01, exploration=0)
    policy.update_many(range(4), Y, [FRAME, SWAPPED, SWAPPED, FRAME])
    assert (policy.feature_names, policy.select(SWAPPED)) == (("price", "age"), 3)


def test_the_first_data_bring_their_names_by_a_merge_or_despite_a_warning():
    total, warned = lb.Posterior(2, noise_sd=0.01), lb.Posterior(2, noise_sd=0.01)
    total.merge(fitted())
    with pytest.raises(ValueError, match="another order"):
        total.merge(fitted(SWAPPED))
    with pytest.raises(lb.MisfitWarning):  # warnings are errors in these tests
        warned.update_many(pd.concat([FRAME] * 50), np.arange(200))
    assert total.feature_names == warned.feature_names == ("price", "age")


@pytest.mark.parametrize("form", [pd.DataFrame, lambda data: lb.ArmSet(pd.DataFrame(data))])
def test_theta_and_directions_follow_the_names_of_the_arms(form):
    arms, theta = form({"a": [1.0, 0, 0.5], "b": [0, 1.0, 0.9]}), pd.Series({"b": 1.0, "a": 2.0})
    assert lb.Problem.linear(arms, theta).means.tolist() == [2, 1, 1.9]
    assert lb.lower_bound(arms, theta) == lb.lower_bound(arms, [2, 1])
    assert lb.xy_optimal_design(arms, pd.DataFrame({"b": [0], "a": [1]})).weights[0] > 0.99


@pytest.mark.parametrize("series", [pd.Series, pl.Series])
def test_a_column_of_vectors_is_a_matrix(series):
    assert_array_equal(lb.ArmSet(series([[1.0, 2.0], [3.0, 4.0]])).features, [[1, 2], [3, 4]])
    with pytest.raises(ValueError, match="equal length"):
        lb.ArmSet(series([[1.0, 2.0], [3.0]]))
