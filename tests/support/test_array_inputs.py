"""Any layout of an array gives the result of a clean float64 copy, wherever arrays are taken."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import linbandit_fast as lb

MATRIX = np.array([[1.0, 0, 1], [0, 1, 1], [1, 1, 0], [0, 0, 1]])


def misaligned(clean):
    array = np.frombuffer(bytearray(clean.nbytes + 1), np.float64, offset=1).reshape(clean.shape)
    array[...] = clean
    return array


def mixed_frame(clean):
    if clean.ndim == 1:
        return pd.Series(clean, index=range(len(clean), 0, -1))
    return pd.DataFrame(clean).astype({0: bool, 1: "Int64"})


LAYOUTS = {
    "column-major": np.asfortranarray,
    "strided": lambda clean: np.repeat(clean, 2, axis=-1)[..., ::2],
    "reversed": lambda clean: clean[::-1].copy()[::-1],
    "big-endian": lambda clean: clean.astype(">f8"),
    "big-endian float32": lambda clean: clean.astype(">f4"),
    "misaligned": misaligned,
    "read-only": lambda clean: np.broadcast_to(clean, clean.shape),
    "integer": lambda clean: clean.astype(np.uint8),
    "boolean": lambda clean: clean.astype(bool),
    "half": lambda clean: clean.astype(np.float16),
    "lists": np.ndarray.tolist,
    "frame": mixed_frame,
}


def learn(form):
    post = lb.Posterior(3, prior_mean=form(MATRIX[0]))
    post.update_many(form(MATRIX), form(MATRIX[:, 0]), form(MATRIX[:, 2]))
    post.update(form(MATRIX[1]), 1)
    return [post.predict(form(MATRIX)), post.width(form(MATRIX))]


def search(form):
    arms = lb.ArmSet(form(MATRIX))
    arms.add(form(MATRIX[::-1]))
    return [*arms.features.ravel(), *arms.argmax(form(MATRIX)), *arms.top_k(form(MATRIX[1]), 3)]


def choose(form):
    shared, disjoint = lb.ContextualLinTS(3, seed=0), lb.DisjointLinUCB(2, 3, seed=0)
    shared.update(2, 1, form(MATRIX))
    disjoint.update_many([0, 1, 1, 0], form(MATRIX[:, 1]), form(MATRIX))
    disjoint.update(0, 1, form(MATRIX[2]))
    return [shared.probabilities(form(MATRIX)), disjoint.select_many(form(MATRIX))]


def design(form):
    weights = lb.g_optimal_design(form(MATRIX)).weights
    return [*weights, lb.design_value(form(MATRIX), form(np.ones(4)))]


@pytest.mark.parametrize("use", [learn, search, choose, design])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_do_not_matter(layout, use):
    assert_array_equal(use(LAYOUTS[layout]), use(np.array))


@pytest.mark.parametrize(
    ("bad", "expected"),
    [
        ([["1", "2"]], "real numbers, not text"),
        (pd.DataFrame({"a": ["1"], "b": [2]}), "real numbers, not str"),
        ([[1j, 2]], "real numbers, not complex"),
        ([[1, None]], "real numbers, not NoneType"),
        ([[1, 2], [3]], "rows of equal length"),
        (np.empty((0, 2)), "from 1 to"),
        ([1, 2], "a 2-d array"),
        (np.ones((2, 2, 2)), "a 2-d array"),
        ([[1, 2], [3, np.inf]], "finite, but row 1"),
        (np.ma.masked_equal([[1, 2]], 2), "masked"),
    ],
)
@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("features", lb.ArmSet),
        ("arms", lb.LinTS),
        ("arms", lb.Uniform),
        ("arms", lb.g_optimal_design),
        ("arms", lb.GapElimination),
        ("context", lambda context: lb.ContextualLinUCB(2).select(context)),
    ],
)
def test_bad_arrays_are_named_with_what_was_expected(name, call, bad, expected):
    with pytest.raises((TypeError, ValueError), match=f"^{name} .*{expected}"):
        call(bad)
