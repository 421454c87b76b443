"""What depends on how the process was started."""

import json
import os
import sys

import pytest
from harness import printed_by

import linbandit_fast as lb

# Near-ties everywhere: the arms differ only in their last bits. There are enough for two threads.
CHOICES = """
import json, numpy as np, linbandit_fast as lb
rng = np.random.default_rng(0)
arms = lb.ArmSet(np.arange(1, 12) * (1 + 2.0**-52 * rng.integers(4, size=(1_000_000, 11))))
chosen = arms.top_k(rng.normal(size=(2, 11)), 5).tolist()
spread = rng.normal(size=(5000, 21))
for policy in lb.LinTS(arms, seed=0), lb.LinTS(spread, seed=0), lb.LinUCB(spread, seed=0):
    for reward in rng.normal(size=4 if policy.arms.dim == 11 else 200):
        chosen.append(policy.select())
        policy.update(chosen[-1], reward)
    chosen.append(policy.posterior.mean.tolist())
print(json.dumps([lb.build_info(), chosen]))
"""


def test_every_kernel_and_thread_count_gives_the_same_bits():
    info, expected = json.loads(
        printed_by(CHOICES, LINBANDIT_KERNEL="portable", LINBANDIT_THREADS="1")
    )
    assert (info["kernel"], info["threads"]) == ("portable", 1)
    for kernel in ("avx2", "avx512", "avx512-vnni"):
        info, found = json.loads(
            printed_by(CHOICES, LINBANDIT_KERNEL=kernel, LINBANDIT_THREADS="4")
        )
        assert found == expected
        if info["kernel"] == lb.build_info()["kernel"] and "LINBANDIT_KERNEL" not in os.environ:
            break  # that is the best, which stands in for those that the processor lacks


def test_build_info():
    info = lb.build_info()
    assert list(info) == ["version", "kernel", "threads", "optimized"]
    assert info["optimized"] is True


@pytest.mark.skipif(os.cpu_count() < 2, reason="one core has no share")
def test_a_worker_takes_its_share_of_the_cores_unless_told_otherwise(monkeypatch):
    monkeypatch.delenv("LINBANDIT_THREADS", raising=False)
    code = "import linbandit_fast as lb; print(lb.build_info()['threads'])"
    assert printed_by(code, OMP_NUM_THREADS="1") == "1\n"
    assert printed_by(code, OMP_NUM_THREADS="1", LINBANDIT_THREADS="2") == printed_by(
        code, OMP_NUM_THREADS="2"
    )


def test_importing_loads_no_other_package():
    code = "import sys, linbandit_fast as lb; lb.LinTS([[1]]).select(); print(*sys.modules)"
    loaded = set(printed_by(code).split())
    assert not loaded & {"pandas", "matplotlib", "joblib", "pluggy", "tqdm", "scipy", "formulaic"}


@pytest.mark.parametrize(
    ("package", "extra", "call"),
    [
        ("pandas", "tables", "lb.tables.read('any.csv')"),
        ("matplotlib", "plot", "lb.simulate(lb.problems.soare(), 'uniform', horizon=1).plot()"),
    ],
)
def test_a_missing_extra_names_the_install_command(package, extra, call):
    code = f"import sys, linbandit_fast as lb\nsys.modules['{package}'] = None\n"
    message = printed_by(code + f"try: {call}\nexcept ImportError as error: print(error)")
    assert message.count("\n") == 1
    assert f'pip install ".[{extra}]"' in message


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on address space")
@pytest.mark.parametrize(
    "call",
    [
        "lb.DisjointLinTS(1000, 4096)",
        "lb.DisjointLinTS(2**31 - 1, 1)",
        "lb.GaussianTS(2**31 - 1)",
        "lb.Uniform(2**31 - 1).probabilities()",
        "lb.Uniform(2**31 - 1).top_k(2**30)",
        "lb.Uniform(2).select_many(10**12)",
        "lb.ArmSet(np.zeros((40_000_000, 2)))",
        "lb.g_optimal_design(np.ones((30_000_000, 1)))",
        "lb.xy_optimal_design(np.eye(4096))",
    ],
)
def test_running_out_of_memory_is_an_exception_not_an_abort(call):
    code = f"""
import resource, numpy as np, linbandit_fast as lb, psutil
limit = psutil.Process().memory_info().vms + 2**30
resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
try: {call}
except MemoryError: print("refused")
"""
    assert printed_by(code) == "refused\n"
