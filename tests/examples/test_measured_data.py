import gb1
import mushroom
import numpy as np


def test_the_mushroom_bandit_has_under_12_percent_of_uniform_regret(data):
    mushrooms = mushroom.read_mushrooms(data / "mushroom.data")
    policy = mushroom.POLICIES["DisjointLinUCB"]
    shares = [mushroom.share_of_uniform_regret(policy, *mushrooms, seed) for seed in range(20)]
    assert np.mean(shares) < 0.12


def test_lints_beats_uniform_on_the_proteins(data):
    regret = gb1.compare(data / "gb1.csv.gz", horizon=2000, runs=1).regret
    assert regret["lints"][0, -1] < 0.8 * regret["uniform"][0, -1]
