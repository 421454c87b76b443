"""`bandit` in studies and in `linbandit compare`."""

import datetime as dt
import json

import numpy as np
import pytest

import linbandit_fast as lb
from linbandit_fast._cli import main
from linbandit_fast._tables.records import labelled_records


@pytest.mark.parametrize("shape", ["arms", "vectors", "candidates"])
def test_it_plays_a_problem_of_any_shape(shape):
    x = np.random.default_rng(0).normal(size=(60, 4, 2))
    problem = {
        "arms": lambda: lb.problems.sphere(30, 3, noise="gaussian:sd=0.2", seed=0),
        "vectors": lambda: lb.ContextualProblem.from_labels(x[:, 0], abs(x[:, 0, 0]) > 0.7),
        "candidates": lambda: lb.ContextualProblem(x, x.sum(2), noise="gaussian:sd=0.2"),
    }[shape]()
    regret = lb.simulate(problem, ["bandit", "uniform"], horizon=600, runs=1, seed=0).regret
    assert regret["bandit"][0, -1] < regret["uniform"][0, -1] / 3


def test_a_table_is_read_as_records(tmp_path):
    lines = [
        "id,at,user_id,age,plan,y",
        "1,2024-01-02 10:00,7,NA,free,a",
        "2,,9,33,NA,b",
        "3,,7,,,a",
    ]
    (path := tmp_path / "t.csv").write_text("\n".join(lines))
    records, labels, _, summary = labelled_records(path, "y", {})
    bandit = lb.Bandit(dict(enumerate(records)))
    assert list(bandit.arms.values()) == [
        {"at": dt.datetime(2024, 1, 2, 10), "user_id": 7, "age": None, "plan": "free"},
        {"at": None, "user_id": 9, "age": 33, "plan": "NA"},
        {"at": None, "user_id": 7, "age": None, "plan": None},
    ]
    assert summary.startswith("'at' as dates; ")
    assert labels.tolist() == ["a", "b", "a"]


def test_compare_plays_a_table_that_has_no_features(capsys, tmp_path):
    rows = [f"{i if i % 3 else ''},{'ab'[i % 2]},{'ny'[i % 3 == 0]}" for i in range(90)]
    (path := tmp_path / "t.csv").write_text("\n".join(["income,region,churn", *rows]))
    line = ["compare", f"--table={path}", "--label=churn", "--horizon=400", "--runs=1", "--json"]
    assert main(line) == 0
    out, err = capsys.readouterr()
    regret = {name: each["mean_regret"][-1] for name, each in json.loads(out)["policies"].items()}
    assert list(regret) == ["bandit", "uniform"]
    assert regret["bandit"] < 40
    assert "cannot play this table" in err and "the cell is empty" in err
    assert main([*line, "--policy=bandit", "--policy=lints"]) == 2
