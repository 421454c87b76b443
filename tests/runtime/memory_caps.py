"""Makes each call under ever looser caps on memory, and prints how each sweep ended, as JSON.

A sweep runs in a forked child, so that an abort ends only that sweep. Run by `test_memory_caps`.
"""

import contextlib
import copy
import json
import os
import pickle
import resource
import signal
import sys
import tempfile
from functools import partial

import numpy as np

import linbandit_fast as lb

rng = np.random.default_rng(0)
ARMS, THETA, THETAS = rng.normal(size=(20_000, 6)), rng.normal(size=6), rng.normal(size=(40, 6))
ROWS, ONES = np.arange(len(ARMS)), np.ones(len(ARMS))
MASK, WIDE = ROWS % 7 > 0, rng.normal(size=(600, 136))
FOLDER = tempfile.TemporaryDirectory()
PATH = os.path.join(FOLDER.name, "saved.npz")


def trained(**settings):
    posterior = lb.Posterior(WIDE.shape[1], **settings)
    posterior.update_many(WIDE[:5], ONES[:5])
    return posterior


def loading(thing):
    thing.save(PATH)
    return partial(lb.load, PATH)


def after_blas(call):
    """OpenBLAS itself exits if its first call is refused a buffer, so that call comes first."""
    np.linalg.svd(WIDE.T @ WIDE)
    return call


def with_mask(policy, method, *arguments):
    return lambda: partial(getattr(policy(ARMS), method), *arguments, among=MASK)


# Each entry prepares a call, without a cap.
CALLS = {
    "g_optimal_design": lambda: partial(lb.g_optimal_design, ARMS),
    "g_optimal_design, wide": lambda: partial(lb.g_optimal_design, WIDE[:, :70], tolerance=0.01),
    "xy_optimal_design": lambda: partial(lb.xy_optimal_design, ARMS, tolerance=1),
    "oracle_design": lambda: partial(lb.oracle_design, ARMS, THETA, tolerance=1),
    "design_value": lambda: partial(lb.design_value, ARMS, MASK),
    "sample_size": lambda: partial(lb.sample_size, ARMS, epsilon=1),
    "Design.round": lambda: partial(lb.g_optimal_design(ARMS).round, 10, repeats=False),
    "ArmSet": lambda: partial(lb.ArmSet, ARMS),
    "ArmSet.argmax": with_mask(lb.ArmSet, "argmax", THETAS),
    "ArmSet.top_k": with_mask(lb.ArmSet, "top_k", THETA, 10_000),
    "ArmSet.top_k, listed": lambda: partial(lb.ArmSet(ARMS).top_k, THETA, 10, among=ROWS),
    "ArmSet.add": lambda: partial(lb.ArmSet(ARMS).add, ARMS),
    "ArmSet.retire": lambda: partial(lb.ArmSet(ARMS).retire, ROWS[MASK]),
    **{
        f"{policy.__name__}.{method}": with_mask(policy, method, *arguments)
        for policy in (lb.LinTS, lb.LinUCB, lb.GaussianTS, lb.Uniform)
        for method, *arguments in [("select",), ("top_k", 10_000)]
    },
    "LinTS.select_many": lambda: partial(lb.LinTS(ARMS).select_many, 5000),
    "LinTS.probabilities": with_mask(lb.LinTS, "probabilities"),
    "LinUCB.decide": with_mask(lb.LinUCB, "decide", 0.1),
    "LinTS.update_many": lambda: partial(lb.LinTS(ARMS).update_many, ROWS, ONES),
    "ContextualLinTS.select": lambda: partial(lb.ContextualLinTS(6).select, ARMS),
    "ContextualLinUCB.select": lambda: partial(lb.ContextualLinUCB(6).select, ARMS),
    "DisjointLinTS": lambda: lambda: lb.DisjointLinTS(2000, 6).select_many(THETAS),
    "DisjointLinTS, auto": lambda: partial(lb.DisjointLinTS, 2000, 1, auto=True),
    "DisjointLinUCB": lambda: (
        lambda: lb.DisjointLinUCB(8, 136).update_many(ROWS[:8], ONES[:8], WIDE[:8])
    ),
    "LinGapE": lambda: after_blas(lambda: lb.LinGapE(ARMS, theta_bound=1).select()),
    "GapElimination": lambda: after_blas(lambda: lb.GapElimination(ARMS).select()),
    "PhasedElimination": lambda: after_blas(lambda: lb.PhasedElimination(ARMS).select()),
    "RAGE": lambda: after_blas(lambda: lb.RAGE(ARMS[:3000]).select()),
    "StaticDesign": lambda: after_blas(lambda: lb.StaticDesign(ARMS).select()),
    "ODLinBAI": lambda: after_blas(lambda: lb.ODLinBAI(ARMS, budget=500).select()),
    "ModelFreeSearch": lambda: after_blas(lambda: lb.ModelFreeSearch(ARMS[:3000]).select()),
    "lower_bound": lambda: partial(lb.lower_bound, ARMS[:3000], THETA),
    "Posterior.update_many, auto": lambda: partial(
        trained(auto=True).update_many, WIDE, WIDE[:, 0]
    ),
    "Posterior.update_many": lambda: partial(trained().update_many, WIDE, ONES[:600]),
    "Posterior.merge": lambda: partial(trained().merge, trained()),
    "Posterior.covariance": lambda: partial(getattr, trained(forgetting=0.9), "covariance"),
    "Posterior.width": lambda: partial(trained().width, WIDE),
    "Posterior.sample": lambda: partial(trained(forgetting=0.999).sample, 600),
    "pickle": lambda: partial(lambda thing: pickle.loads(pickle.dumps(thing)), lb.Posterior(800)),
    "deepcopy, many models": lambda: partial(copy.deepcopy, lb.DisjointLinTS(300, 2, auto=True)),
    "unpickle, many models": lambda: partial(pickle.loads, pickle.dumps(lb.DisjointLinTS(600, 2))),
    "many posteriors": lambda: lambda: [lb.Posterior(2, auto=i % 2 == 0) for i in range(2000)],
    "merge, wide": lambda: partial(lb.Posterior(800).merge, lb.Posterior(800)),
    "save": lambda: partial(lb.LinUCB(ARMS).save, PATH),
    "load, many arms": lambda: loading(lb.LinUCB(ARMS)),
    "load, wide": lambda: loading(lb.Posterior(800)),
}


def sweep(call):
    """Returns how many caps gave `MemoryError` before one gave an answer."""
    spare, refusals = 16_384, 0
    _, hard = resource.getrlimit(resource.RLIMIT_AS)
    while True:
        with open("/proc/self/statm") as file:
            used = int(file.read().split()[0]) * resource.getpagesize()
        with contextlib.suppress(MemoryError):
            try:
                resource.setrlimit(resource.RLIMIT_AS, (used + spare, hard))
                call()
                return refusals
            finally:
                resource.setrlimit(resource.RLIMIT_AS, (hard, hard))
        spare, refusals = spare + 32_768 + spare // 32, refusals + 1


def outcome(prepare):
    """The number of refusals, or what went wrong."""
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        os.dup2(writer, 2)
        signal.alarm(60)
        try:
            os.write(2, b"%d" % sweep(prepare()))
        except BaseException as error:
            os.write(2, repr(error).encode())
        os._exit(0)
    os.close(writer)
    with open(reader) as file:
        text = file.read()
    status = os.waitpid(child, 0)[1]
    return int(text) if status == 0 and text.isdigit() else f"status {status}: {text}"


if __name__ == "__main__":
    # Importing under a cap would test Python's loader.
    for name in lb.__all__:
        getattr(lb, name) if name[0].isupper() else None
    loading(lb.Posterior(1))()
    print(json.dumps({name: outcome(CALLS[name]) for name in sys.argv[1:] or CALLS}))
