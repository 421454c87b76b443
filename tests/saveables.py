"""One small object of every kind that can be saved, and a way to watch any of them behave."""

import copy
import json
import pickle

import numpy as np
import pandas as pd

import linbandit_fast as lb

ARMS = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [0.5, 0.5, 0.25], [0.75, -0.5, 0]])
MEANS = ARMS @ [0.25, 1, -0.5]
MODEL = {"noise_sd": 0.5, "prior_sd": 2.0, "prior_mean": [0, 0.5, 0], "forgetting": 0.875}
GOAL = {"delta": 0.125, "epsilon": 0.0625, "noise_sd": 0.5, "seed": 1}


def arms():
    arms = lb.ArmSet(np.float32([*ARMS, [9, 9, 9]]))
    arms.retire([5])
    return arms


FORMAT_1 = {
    "Posterior": lambda: lb.Posterior(3, **MODEL),
    "ArmSet": arms,
    "LinTS": lambda: lb.LinTS(arms(), **MODEL, exploration=0.5, seed=1),
    "LinUCB": lambda: lb.LinUCB(arms(), **MODEL, delta=0.125, theta_bound=1.5, seed=1),
    "GaussianTS": lambda: lb.GaussianTS(arms(), noise_sd=0.5, seed=1),
    "Uniform": lambda: lb.Uniform(arms(), seed=1),
    "ContextualLinTS": lambda: lb.ContextualLinTS(3, **MODEL, seed=1),
    "ContextualLinUCB": lambda: lb.ContextualLinUCB(3, **MODEL, exploration=2, seed=1),
    "DisjointLinTS": lambda: lb.DisjointLinTS(2, 3, **MODEL, seed=1),
    "DisjointLinUCB": lambda: lb.DisjointLinUCB(2, 3, **MODEL, seed=1),
    "PhasedElimination": lambda: lb.PhasedElimination(arms(), misspecification=0.125, seed=1),
    "GapElimination": lambda: lb.GapElimination(arms(), **GOAL),
    "RAGE": lambda: lb.RAGE(arms(), **GOAL),
    "LinGapE": lambda: lb.LinGapE(arms(), **GOAL, theta_bound=1.5),
    "StaticDesign": lambda: lb.StaticDesign(arms(), **GOAL, criterion="xy"),
    "ODLinBAI": lambda: lb.ODLinBAI(arms(), budget=30, seed=1),
    "OnlineToBatch": lambda: lb.OnlineToBatch(
        lb.LinTS(arms(), auto=False, seed=2), budget=30, seed=1
    ),
}


def named():
    return {name: ARMS[:, column] for column, name in enumerate(["heat", "time", "dose"])}


def encoder():
    return lb.tables.Encoder(pd.DataFrame({"heat": [20, 40, 90], "base": ["KOH", "DBU", "KOH"]}))


# Each is called by its class's name, and then by what makes it need format 2.
AUTO = {"auto": True, "seed": 1}
FORMAT_2 = {
    "Posterior-auto": lambda: lb.Posterior(3, forgetting=0.875, auto=True),
    "ArmSet-named": lambda: lb.ArmSet(named()),
    "LinTS-auto": lambda: lb.LinTS(arms(), **AUTO),
    "LinUCB-auto-named": lambda: lb.LinUCB(named(), **AUTO),
    "ContextualLinTS-auto": lambda: lb.ContextualLinTS(3, **AUTO),
    "ContextualLinUCB-auto": lambda: lb.ContextualLinUCB(3, **AUTO),
    "DisjointLinTS-auto": lambda: lb.DisjointLinTS(2, 3, **AUTO),
    "DisjointLinUCB-auto": lambda: lb.DisjointLinUCB(2, 3, forgetting=0.875, **AUTO),
    "GapElimination-betting": lambda: lb.GapElimination(arms(), noise_sd=0.5, seed=1),
    "ModelFreeSearch": lambda: lb.ModelFreeSearch(arms(), **GOAL, best_possible=4, top=0.25),
    "Encoder": encoder,
}
SPACES = {
    "Ball": lambda: lb.spaces.Ball(3, radius=2),
    "Box": lambda: lb.spaces.Box([0, -1, 2], [1, 1, 3]),
    "Subsets": lambda: lb.spaces.Subsets(3, 2),
    "Product": lambda: lb.spaces.Product([1, 2]),
    "Polytope": lambda: lb.spaces.Polytope([*-np.eye(3), [1, 1, 2]], [0, 0, 0, 1]),
}
FORMAT_3 = {
    **SPACES,
    "Bandit": lambda: lb.Bandit({"a": {"tags": ["x", "y"]}, "b": {"price": 2.5}, 7: {}}, seed=1),
    "LinTS-space": lambda: lb.LinTS(SPACES["Box"](), seed=1),
    "OnlineToBatch-space": lambda: lb.OnlineToBatch(
        lb.LinTS(SPACES["Ball"](), seed=2), budget=30, seed=1
    ),
    "StaticDesign-space": lambda: lb.StaticDesign(SPACES["Ball"](), epsilon=0.5, seed=1),
    "GapElimination-targets": lambda: lb.GapElimination(ARMS, targets=ARMS[::-1], seed=1),
    "RAGE-learnt": lambda: lb.RAGE(arms(), seed=1),
    "LinGapE-learnt": lambda: lb.LinGapE(arms(), theta_bound=1.5, seed=1),
    "GaussianTS-learnt": lambda: lb.GaussianTS(arms(), seed=1),
    "LinTS-noise": lambda: lb.LinTS(arms(), noise_sd=0.5, seed=1),
}
KINDS = FORMAT_1 | FORMAT_2 | FORMAT_3


def step(thing, round_):
    """Plays one round, whose noise depends on its number alone, and returns what was chosen."""
    noise, kind = (round_ * 5 % 8 - 3.5) / 8, type(thing).__name__
    if kind == "Posterior":
        thing.update(ARMS[round_ % 5], MEANS[round_ % 5] + noise)
        return thing.sample(seed=round_).tolist()
    if kind == "Encoder":
        return thing({"heat": round_, "base": "DBU"}).tolist()
    if kind == "ArmSet":
        thing.add([noise, round_, 1])
        return thing.top_k([noise, 0.01, 1], 3).tolist()
    if kind in SPACES:
        return thing.argmax([noise, 0.01, 1]).tolist()
    if kind == "Bandit":
        user = {"user_id": round_ % 3, "age": 20 + round_, "taste": ARMS[round_ % 5]}
        thing.update(arm := thing.select(user), noise + (arm == "b"), user)
        return arm
    context = {"Cont": [ARMS], "Disj": [ARMS[round_ % 5]]}.get(kind[:4], [])
    arm = thing.select(*context)
    thing.update(arm, (arm @ MEANS[:3] if np.ndim(arm) else MEANS[arm]) + noise, *context)
    return np.asarray(arm).tolist()


def play(thing, rounds):
    return [step(thing, round_) for round_ in rounds]


def used(kind):
    """Seven rounds in, which is the middle of a batch for those that have batches."""
    thing = KINDS[kind]()
    play(thing, range(7))
    return thing


ROUTES = ["file", "pickle", "deepcopy"]


def restarted(thing, route, folder):
    """`thing`, after it has gone by one of the `ROUTES`."""
    if route == "file":
        thing.save(folder / "state")
        return lb.load(folder / "state")
    return pickle.loads(pickle.dumps(thing)) if route == "pickle" else copy.deepcopy(thing)


def contents(path):
    with np.load(path) as file:
        return {name: file[name] for name in file}


def encoded(description):
    return np.frombuffer(json.dumps(description).encode(), np.uint8)


def change_field(path, field, change):
    """Rewrites a saved file, with `change(old)` in place of one array or value."""
    arrays = contents(path)
    description = json.loads(arrays["description"].tobytes())
    holder = arrays if field in arrays else description
    holder[field] = change(holder[field])
    np.savez(path, **arrays | {"description": encoded(description)})


def knowledge(thing):
    """The numbers that say what `thing` has learnt, by names that every release has."""
    if type(thing).__name__ == "Bandit":
        return np.ravel(thing.predict({"user_id": 1, "age": 22, "taste": ARMS[3]})).tolist()
    models = getattr(thing, "posteriors", None) or [getattr(thing, "posterior", thing)]
    found = [[m.predict(ARMS), m.width(ARMS)] for m in models if isinstance(m, lb.Posterior)]
    return np.ravel(found).tolist()
