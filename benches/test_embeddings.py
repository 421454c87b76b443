"""Searches and rounds on real embeddings, beside BLAS."""

import copy
import itertools

import numpy as np
import pytest
from embeddings import (
    TABLES,
    RankOneLinUCB,
    SquareRootLinTS,
    best_of,
    directions,
    label,
    table,
    tiled_argmax,
    unit,
)
from workloads import rounds

import linbandit_fast as lb

KINDS = ["random", "user-like"]
WIDTHS = [("MiniLM", 64), ("MiniLM", 128), ("MiniLM", None), ("GPT-2", None)]
MANY_TARGET = 3 if "vnni" in lb.build_info()["kernel"] else 2


def searches(race, work, features, thetas, k):
    """Each lap searches once for each of `thetas`."""
    arms, scores = lb.ArmSet(features), np.empty(len(features), np.float32)
    wide, narrow = itertools.cycle(thetas), itertools.cycle(thetas.astype(np.float32))
    race(
        f"{'`argmax`' if k == 1 else f'`top_k({k})`'}, {work}",
        lambda: arms.top_k(next(wide), k),
        {"float32 BLAS scan": lambda: best_of(features.dot(next(narrow), scores), k)},
        target=3.5 if k <= 10 else 2.5,
        rounds=5,
        calls=len(thetas),
    )


@pytest.mark.parametrize("k", [1, 10, 100])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", TABLES)
def test_one_direction(race, name, kind, k):
    features = table(name)
    searches(race, f"{label(name, features)}, {kind}", features, directions(features, kind, 12), k)


@pytest.mark.parametrize("name", TABLES)
def test_rows_from_worst_to_best(race, name):
    thetas = directions(table(name), "user-like", 12)
    features = table(name)[np.argsort(table(name) @ thetas.mean(axis=0).astype(np.float32))]
    searches(race, f"{label(name, features)}, user-like, worst rows first", features, thetas, 10)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("name", "dim"), WIDTHS)
def test_256_directions(race, name, dim, kind):
    features = table(name, dim)
    arms, thetas = lb.ArmSet(features), directions(features, kind, 256)
    product = {"tiled float32 product": lambda: tiled_argmax(features, thetas.astype(np.float32))}
    work = f"`argmax` of 256, {label(name, features)}, {kind}"
    race(work, lambda: arms.argmax(thetas), product, target=MANY_TARGET, rounds=3)


CALLS = {
    "select_many(256)": lambda policy: policy.select_many(256),
    "decide": lambda policy: policy.decide(0.01, draws=256),
    "probabilities": lambda policy: policy.probabilities(draws=256),
}


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize(("name", "dim"), WIDTHS)
def test_256_draws(race, name, dim, call):
    features = unit(table(name, dim))
    ours, theirs = lb.LinTS(features, auto=False, seed=0), SquareRootLinTS(features)
    for policy, arm in itertools.product([ours, theirs], range(20)):
        policy.update(arm, 0.0)
    product = {"tiled float32 product": lambda: theirs.select_many(256)}
    work = f"`{call}`, {label(name, features)}"
    race(work, lambda: CALLS[call](ours), product, target=MANY_TARGET, rounds=3)


@pytest.mark.parametrize("name", TABLES)
def test_lints_round(race, name):
    features = unit(table(name))
    ours = rounds(lb.LinTS(features, auto=False, seed=0), features, 1.0)
    theirs = {"square-root factor and scan": rounds(SquareRootLinTS(features), features, 1.0)}
    race(f"LinTS, {label(name, features)}", ours, theirs, target=3, rounds=5, calls=12)


@pytest.mark.parametrize(
    ("name", "dim", "n"), [("MiniLM", 128, 200), ("MiniLM", None, 100), ("GPT-2", None, 30)]
)
def test_first_rounds_of_textbook_linucb(race, name, dim, n):
    features = unit(table(name, dim))
    arms, fresh = lb.ArmSet(features), RankOneLinUCB(features)

    def first_rounds(policy):
        rounds(policy, features, 1.0, warm_up=n)

    race(
        f"LinUCB's first {n} rounds, {label(name, features)}",
        lambda: first_rounds(lb.LinUCB(arms, auto=False, seed=0)),
        {
            "rank-one variances": lambda: first_rounds(
                copy.deepcopy(fresh, {id(features): features})
            )
        },
        target=1,
        rounds=3,
        calls=1,
    )


@pytest.mark.parametrize(
    ("dim", "count"), [(48, 400), (64, 500), (None, 500), (64, None), (None, None)]
)
def test_among(race, dim, count):
    features, rng = table("GPT-2", dim), np.random.default_rng(0)
    arms, theta = lb.ArmSet(features), directions(features, "random", 1)[0]
    narrow = theta.astype(np.float32)
    is_mask, subset = count is None, f"{count} rows" if count else "a 1% mask"
    among = rng.random(len(arms)) < 0.01 if is_mask else rng.choice(len(arms), count, replace=False)

    def gather():
        rows = np.flatnonzero(among) if is_mask else among
        return rows[(features.take(rows, axis=0) @ narrow).argmax()]

    work = f"`argmax` among {subset}, {label('GPT-2', features)}"
    race(work, lambda: arms.argmax(theta, among=among), {"gather and BLAS": gather}, target=1)
