"""What a policy shares with its copies: nothing, and its future choices only if it is seeded."""

import copy
import os
import pickle

import numpy as np
import pytest
from saveables import KINDS, play, used

import linbandit_fast as lb

ARMS = np.eye(100)
POLICIES = {
    "LinTS": lambda seed: (lb.LinTS(ARMS, seed=seed), ()),
    "LinUCB": lambda seed: (lb.LinUCB(ARMS, seed=seed), ()),
    "GaussianTS": lambda seed: (lb.GaussianTS(100, seed=seed), ()),
    "Uniform": lambda seed: (lb.Uniform(100, seed=seed), ()),
    "ContextualLinTS": lambda seed: (lb.ContextualLinTS(100, seed=seed), (ARMS,)),
    "DisjointLinUCB": lambda seed: (lb.DisjointLinUCB(100, 1, seed=seed), ([1],)),
}


def choices(policy, context):
    return bytes(policy.decide(*context, floor=0.5, draws=2)[0] for _ in range(8))


def forked(policy, context, _):
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        try:
            os.write(writer, choices(policy, context))
        finally:
            os._exit(0)
    os.close(writer)
    os.waitpid(child, 0)
    with open(reader, "rb") as pipe:
        return pipe.read()


def loaded(policy, context, path):
    policy.save(path)
    return choices(lb.load(path), context)


WAYS = {
    "load": loaded,
    "copy": lambda policy, context, _: choices(copy.copy(policy), context),
    "deepcopy": lambda policy, context, _: choices(copy.deepcopy(policy), context),
    "pickle": lambda policy, context, _: choices(pickle.loads(pickle.dumps(policy)), context),
    **({"fork": forked} if hasattr(os, "fork") else {}),
}


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*:DeprecationWarning")
@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("name", POLICIES)
@pytest.mark.parametrize(("seed", "futures"), [(None, 3), (0, 1)])
def test_copies_choose_alike_only_with_a_seed(seed, futures, name, way, tmp_path):
    policy, context = POLICIES[name](seed)
    choices(policy, context)
    copies = [WAYS[way](policy, context, tmp_path / "policy") for _ in range(2)]
    assert len({*copies, choices(policy, context)}) == futures


@pytest.mark.parametrize(("first", "then", "futures"), [(None, 1, 1), (1, None, 2)])
def test_the_last_seed_decides(first, then, futures):
    policy = lb.LinTS(ARMS, seed=first)
    policy.reseed(then)
    policy.posterior = lb.Posterior(100)
    assert len({choices(copy.copy(policy), ()) for _ in range(2)}) == futures


@pytest.mark.parametrize("kind", KINDS)
def test_using_a_shallow_copy_leaves_the_original(kind):
    thing = used(kind)
    ahead = play(copy.copy(thing), range(7, 30))
    assert play(thing, range(7, 30)) == ahead == play(used(kind), range(7, 30))
