"""Draw regret against the horizon T, the dimension d and the misspecification epsilon.

    python examples/rates.py docs/figures/rates.png

The rates are for the worst problem: on any one problem, regret grows as log T once the gaps are
resolved. So each point is the worst over a range of lengths of theta, which scale the gaps.
Each run has a problem of its own, and policies are told its true scales.

Dashed lines are the terms of phased elimination's bound, with the unknown constants set to 1:
sd * sqrt(d T log(K log T / delta)) and epsilon * T * sqrt(d).
"""

import argparse
from functools import partial

import numpy as np
from matplotlib.figure import Figure

import linbandit_fast as lb

ARMS, DIM, NOISE_SD, DELTA = 200, 8, 0.3, 0.05
DIMS = np.array([2, 4, 8, 16, 32])
EPSILONS = np.array([0.005, 0.01, 0.02, 0.04, 0.08])
THETA_LENGTHS = 2.0 ** -np.arange(8)
NAMES = ["lints", "linucb", "phased-elimination"]


def draw_problem(dim, epsilon, length, seed):
    """A new problem whose theta has this length, with the prior that fits such a theta."""
    sphere = lb.problems.sphere(ARMS, dim, seed=seed)
    problem = lb.Problem.linear(
        sphere.arms,
        length * sphere.theta,
        noise=f"gaussian:sd={NOISE_SD}",
        prior_sd=length / np.sqrt(dim),
    )
    return problem.misspecified("uniform", epsilon, seed=seed) if epsilon else problem


def worst_regret(horizon, runs, dim=DIM, epsilon=0.0):
    """Each policy's mean regret at the length of theta that is worst for it."""
    policies = {name: name for name in NAMES}
    if epsilon:
        policies["phased-elimination, told ε"] = f"phased-elimination:misspecification={epsilon}"
    worst = dict.fromkeys(policies, 0.0)
    for length in THETA_LENGTHS:
        problem = partial(draw_problem, dim, epsilon, length)
        result = lb.simulate(problem, policies, horizon=horizon, runs=runs, progress=False)
        for label, regret in result.regret.items():
            worst[label] = max(worst[label], regret[:, -1].mean())
    return worst


def noise_term(horizon, dim):
    return NOISE_SD * np.sqrt(dim * horizon * np.log(ARMS * np.log(horizon) / DELTA))


def panel(ax, variable, values, points, rate, rate_label):
    for name in points[0]:
        means = [point[name] for point in points]
        ax.loglog(values, means, "o-", markersize=4, label=name)
        slope = np.polyfit(np.log(values), np.log(means), 1)[0]
        print(f"{name:>26} against {variable:<8} slope {slope:.2f}")
    ax.legend(
        handles=ax.loglog(values, rate, "k--", label=rate_label), frameon=False, loc="upper left"
    )
    ax.spines[["top", "right"]].set_visible(False)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("output", help="the image to write")
    parser.add_argument("--horizon", type=int, default=10_000)
    parser.add_argument("--runs", type=int, default=5)
    args = parser.parse_args()
    horizon, runs = args.horizon, args.runs

    figure = Figure(figsize=(11, 3.8), layout="constrained")
    by_horizon, by_dim, by_epsilon = figure.subplots(1, 3, sharey=True)

    horizons = (horizon * np.geomspace(0.1, 10, 5)).round().astype(int)
    points = [worst_regret(rounds, runs) for rounds in horizons]
    label = r"$\sigma\sqrt{dT\,\log(K \log T/\delta)}$"
    panel(by_horizon, "T", horizons, points, noise_term(horizons, DIM), label)
    by_horizon.set(xlabel="horizon $T$", ylabel="worst mean regret", title=f"$d$ = {DIM}, linear")

    points = [worst_regret(horizon, runs, dim=dim) for dim in DIMS]
    panel(by_dim, "d", DIMS, points, noise_term(horizon, DIMS), label)
    by_dim.set(xlabel="dimension $d$", title=f"$T$ = {horizon:,}, linear")

    points = [worst_regret(horizon, runs, epsilon=epsilon) for epsilon in EPSILONS]
    rate = EPSILONS * horizon * np.sqrt(DIM)
    panel(by_epsilon, "epsilon", EPSILONS, points, rate, r"$\epsilon T\sqrt{d}$")
    by_epsilon.set(xlabel=r"misspecification $\epsilon$", title=f"$T$ = {horizon:,}, $d$ = {DIM}")

    for ax, values in ((by_dim, DIMS), (by_epsilon, EPSILONS)):
        ax.set_xticks(values, [f"{value:g}" for value in values])
        ax.set_xticks([], minor=True)
    figure.legend(handles=by_epsilon.lines[:-1], loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(args.output, dpi=90)


if __name__ == "__main__":
    main()
