"""Plots the time of a round against the number of arms: python benches/scaling.py --plot FILE"""

import argparse
import json
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
from baselines import NumPyLinTS
from threadpoolctl import threadpool_limits
from workloads import NOISY, rounds, unit_arms

import linbandit_fast as lb

DIM = 64


def seconds(call, calls):
    def lap():
        start = time.perf_counter()
        for _ in range(calls):
            call()
        return (time.perf_counter() - start) / calls

    return statistics.median(lap() for _ in range(7))


def measure(n_arms):
    arms, process = unit_arms(n_arms, DIM), psutil.Process()
    lb.LinTS(arms[:1000], auto=False)
    memory, start = process.memory_info().rss, process.cpu_times()
    policy = lb.LinTS(arms, noise_sd=NOISY, auto=False, seed=0)
    end, result = process.cpu_times(), {"bytes": process.memory_info().rss - memory}
    result["build"], result["system"] = end.user - start.user, end.system - start.system
    result["round"] = seconds(rounds(policy, arms, NOISY), max(3, 3 * 10**7 // (n_arms + 5000)))
    # The plainest read there is: the largest of the features' bits, on as many threads as ours.
    parts = np.array_split(arms.view(np.int32).ravel(), lb.build_info()["threads"])
    with ThreadPoolExecutor(len(parts)) as pool:
        result["read"] = seconds(lambda: list(pool.map(np.max, parts)), 1)
    return result


def plot(path):
    import matplotlib.pyplot as plt

    sizes, lines = [m * 10**power for power in range(2, 7) for m in (1, 3)] + [10**7], {}
    for n_arms in sizes:
        arms, calls = unit_arms(n_arms, DIM), max(2, 10**6 // (n_arms + 1000))
        plays = {
            "NumPy": rounds(NumPyLinTS(arms, NOISY), arms, NOISY),
            "linbandit-fast": rounds(
                lb.LinTS(arms, noise_sd=NOISY, auto=False, seed=0), arms, NOISY
            ),
        }
        for name, play in plays.items():
            lines.setdefault(name, []).append(1e6 * seconds(play, calls))
    figure, ax = plt.subplots(figsize=(6.4, 4), layout="constrained")
    for name, times in lines.items():
        ax.loglog(sizes, times, "o-", label=name)
    ax.set(
        xlabel="arms", ylabel="select + update (µs)", title="LinTS, 64 float32 features, one thread"
    )
    ax.grid(alpha=0.3)
    ax.legend()
    figure.savefig(path, dpi=100)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    choice = parser.add_mutually_exclusive_group(required=True)
    choice.add_argument("--plot", metavar="FILE", help="run with LINBANDIT_THREADS=1")
    choice.add_argument("--measure", metavar="ARMS", type=int, help="print JSON for one size")
    args = parser.parse_args()
    with threadpool_limits(1):
        if args.plot:
            plot(args.plot)
        else:
            print(json.dumps(measure(args.measure)))
