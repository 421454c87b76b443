import itertools

import numpy as np
import shortest_path


def test_the_oracle_finds_each_route_and_the_best_for_any_signs():
    space = shortest_path.routes(3)
    thetas = np.random.default_rng(0).normal(size=(500, space.dim))
    found = space.argmax(thetas)
    every = np.unique(found, axis=0)
    assert len(every) == len([*itertools.combinations(range(6), 3)])
    assert (every.sum(axis=1) == 6).all()
    assert np.array_equal(found, every[(thetas @ every.T).argmax(axis=1)])


def test_it_learns_a_quick_route():
    taken, quickest = shortest_path.commute(size=5, trips=1000)
    assert taken[:10].mean() > 1.15 * quickest
    assert taken[-100:].mean() < 1.03 * quickest
