import copy
import datetime
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import linbandit_fast as lb
from linbandit_fast.tables import Encoder, features

FRAME = pd.DataFrame(
    {
        "id": [7, 3, 9, 4],
        "plan": ["free", "pro", "pro", "team"],
        "age": [20, 30, 30, 60],
        " shop": pd.Categorical([1, 2, 2, 1]),
        "new": [True, False, True, True],
        "share": ["0,5", "0,25", "1", "0,5"],
    }
)
ROW = FRAME.to_dict("records")[1]


@pytest.mark.parametrize("options", [{}, {"interactions": True}, {"columns": ["age", "plan"]}])
def test_every_form_of_rows_gets_the_features_of_the_fitted_frame(options):
    encoder, expected = Encoder(FRAME, **options), features(FRAME, **options)
    assert list(encoder.feature_names) == list(expected)
    for rows in [FRAME, FRAME.iloc[:, ::-1], FRAME.to_dict("records")]:
        np.testing.assert_array_equal(encoder(rows), expected)
    for row in [ROW, FRAME.iloc[1], {**ROW, " shop": 2.0, "plan": "pro "}]:
        np.testing.assert_array_equal(encoder(row), expected.iloc[1])
    assert encoder([]).shape == encoder(FRAME[:0]).shape == (0, expected.shape[1])


def test_later_rows_keep_the_first_scale():
    first, later = pd.DataFrame({"temp": [20, 40, 60]}), pd.DataFrame({"temp": [80, 100]})
    encoder = Encoder(first)
    posterior = lb.Posterior(2, noise_sd=0.01, prior_sd=100)
    posterior.update_many(encoder(first), first["temp"].to_numpy())
    np.testing.assert_allclose(posterior.predict(encoder(later)), [80, 100], rtol=1e-6)


def test_an_unseen_level_gives_zeros_and_one_warning():
    encoder, row = Encoder(FRAME, columns=["plan", "new"], interactions=True), {"new": True}
    with pytest.warns(UserWarning, match="'plan' has the level 'gold'") as warned:
        got = encoder([{**row, "plan": level} for level in ["gold", "gold", "tin"]])
    assert len(warned) == 1
    assert {encoder.feature_names[i] for i in got.nonzero()[1]} == {"Intercept", "new[True]"}


def test_text_that_a_short_frame_shows_once_is_kept():
    frame = pd.DataFrame({"plan": ["free", "pro", "team"], "age": [20, 35, 50], "id": list("abc")})
    assert Encoder(frame).columns == ["plan", "age"]
    long = pd.DataFrame({"who": [f"u{i}" for i in range(200)], "age": [20, 35] * 100})
    with pytest.warns(UserWarning, match="'who'.*taken for a label"):
        assert Encoder(long).columns == ["age"]


@pytest.mark.parametrize("fitted", [np.float32, np.float64])
@pytest.mark.parametrize("given", [float, np.float32, lambda x: float(np.float32(x))])
def test_levels_match_in_either_precision(fitted, given):
    encoder = Encoder(pd.DataFrame({"x": pd.Categorical(np.array([0.1, 0.7, 0.1], fitted))}))
    assert encoder([{"x": given(0.1)}, {"x": given(0.7)}]).tolist() == [[1, 1, 0], [1, 0, 1]]


def test_a_column_that_varies_only_by_rounding_is_constant():
    noisy, constant = (Encoder(pd.DataFrame({"x": [0.3, x] * 2})) for x in (0.1 + 0.2, 0.3))
    assert noisy({"x": 0.31}) == pytest.approx(constant({"x": 0.31}))
    assert abs(noisy({"x": 0.31})[1]) < 0.1


def test_a_polars_frame_is_fitted_and_encoded():
    frame = pytest.importorskip("polars").DataFrame(FRAME[["plan", "age"]].to_dict("list"))
    np.testing.assert_array_equal(Encoder(frame)(frame), features(FRAME[["plan", "age"]]))


def test_polars_durations_are_levels_that_later_rows_match():
    waits = [datetime.timedelta(hours=hours) for hours in (1, 2, 1, 2)]
    frame = pytest.importorskip("polars").DataFrame({"wait": waits})
    encoder = Encoder(frame, columns=["wait"])
    np.testing.assert_array_equal(encoder(frame)[:, 1:], [[1, 0], [0, 1]] * 2)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ({"plan": "pro"}, "column 'age' is missing"),
        ({**ROW, "age": "old"}, "'age' must be a finite number"),
        ({**ROW, "age": None}, "'age' must be a finite number"),
        ([ROW, {**ROW, "plan": float("nan")}], "row 1: column 'plan' is empty"),
        (FRAME.assign(age=[1, 2, np.inf, 4]), "row 2: column 'age'"),
        (FRAME.to_dict("list"), "as a frame"),
        (np.eye(2), "rows must be"),
    ],
)
def test_bad_rows_are_explained(rows, message):
    with pytest.raises((ValueError, TypeError), match=message):
        Encoder(FRAME)(rows)


def test_it_lasts_through_a_pickle_a_copy_and_a_file_that_loads_without_pandas(tmp_path):
    encoder = Encoder(FRAME, interactions=True)
    encoder.save(tmp_path / "e")
    for twin in [
        pickle.loads(pickle.dumps(encoder)),
        copy.deepcopy(encoder),
        lb.load(tmp_path / "e"),
    ]:
        assert twin.feature_names == encoder.feature_names
        np.testing.assert_array_equal(twin(FRAME), encoder(FRAME))
    script = (
        "import sys; sys.modules['pandas'] = None; import linbandit_fast as lb\n"
        f"print(lb.load('e')({ROW!r}).tolist())"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert printed == f"{encoder(ROW).tolist()}\n"


def test_a_truth_value_may_come_back_as_a_number():
    encoder = Encoder(FRAME, columns=["new"])
    rows = [{"new": value} for value in (1, 1.0, np.True_, 0, np.int8(0))]
    assert encoder(rows)[:, 1:].tolist() == [[0, 1]] * 3 + [[1, 0]] * 2


def test_a_factor_that_looks_like_a_label_is_not_dropped_in_silence():
    frame = pd.DataFrame({"size": [4, 5, 6, 7], "plan": ["a", "b", "a", "b"]})
    with pytest.warns(UserWarning, match="'size' counts up by one.*`columns`"):
        assert "size" not in Encoder(frame).feature_names
    assert "size" in Encoder(frame, columns=["size", "plan"]).feature_names


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (pd.to_datetime([1, 1, 2, 3], unit="D"), "'extra' holds times"),
        (pd.to_timedelta([1, 2, 3, 4], unit="s"), "'extra' holds times"),
        (["2024-03-01", "2024-03-01", "2024-03-02", "2024-03-04"], "'extra' holds times"),
        (["02139", "02139", "10001", "94103"], "'extra' holds digits.*category"),
    ],
)
def test_a_column_that_would_be_misread_is_pointed_out(cells, message):
    with pytest.warns(UserWarning, match=message):
        Encoder(FRAME.assign(extra=cells))


def test_a_column_of_vectors_is_named():
    with pytest.raises(ValueError, match="column 'extra': its cells are lists"):
        Encoder(FRAME.assign(extra=list(np.eye(4))))
