"""Every linear identifier on Soare's example: pulls beside the lower bound, and a plot.

python examples/soare.py --runs 200 --plot docs/figures/soare.png
"""

import argparse

import numpy as np
from matplotlib.figure import Figure

import linbandit_fast as lb

DIMS = (2, 5, 10)
BUDGET = 150_000
METHODS = {
    "GapElimination": "gap-elimination",
    # Any epsilon above 0 selects the pairwise rule.
    "GapElimination, pairwise rule": "gap-elimination:epsilon=1e-12",
    "LinGapE": "lingape",
    "RAGE": "rage",
    "StaticDesign, XY": "static-design:criterion=xy",
    "StaticDesign, G": "static-design:criterion=g",
    "ODLinBAI, fixed budget": f"od-linbai:budget={BUDGET}",
    "OnlineToBatch of LinUCB, fixed budget": f"online-to-batch:budget={BUDGET}",
}


def efficiency(problem: lb.Problem, pulls: np.ndarray) -> float:
    """Return the share of these pulls in which the oracle would tell the best arm as clearly."""
    arms = problem.arms.features
    directions = arms[0] - arms[1:]
    solved = np.linalg.solve(arms.T @ (pulls[:, None] / pulls.sum() * arms), directions.T)
    variances, gaps = np.sum(directions * solved.T, axis=1), directions @ problem.theta
    return lb.oracle_design(arms, problem.theta).value / np.max(2 * variances / gaps**2)


def tables(names: list[str], runs: int, jobs: int | None) -> str:
    """Return Markdown tables of mean pulls and errors, and of each allocation's efficiency."""
    cells: dict[str, list[str]] = {name: [] for name in ["Lower bound", *names]}
    shares: dict[str, list[str]] = {name: [] for name in names}
    for dim in DIMS:
        problem = lb.problems.soare(dim)
        bound = lb.lower_bound(problem.arms, problem.theta)
        cells["Lower bound"] += [f"{bound:,.0f}", "1", ""]
        result = lb.identify(problem, {name: METHODS[name] for name in names}, runs=runs, jobs=jobs)
        for name in names:
            pulls = result.samples[name]
            error = 1.96 * pulls.std(ddof=1) / np.sqrt(runs)
            cells[name] += [
                f"{round(pulls.mean(), -3):,.0f}" + (f" ± {round(error, -3):,.0f}" * bool(error)),
                f"{pulls.mean() / bound:.1f}",
                f"{np.sum(~result.correct[name])}",
            ]
            shares[name].append(f"{efficiency(problem, result.pulls[name]):.1%}")
    header = [text for dim in DIMS for text in (f"Pulls, d = {dim}", "Ratio", "Wrong")]
    return markdown(header, cells) + "\n\n" + markdown([f"d = {dim}" for dim in DIMS], shares)


def markdown(header: list[str], rows: dict[str, list[str]]) -> str:
    """Return a table with a line for each method."""
    lines = [["Method", *header], ["---"] + ["---:"] * len(header)]
    lines += [[name, *cells] for name, cells in rows.items()]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def allocation(search: lb.GapElimination | lb.RAGE | lb.StaticDesign, problem: lb.Problem):
    """Return each arm's share of the pulls in one run."""
    rng, counts = np.random.default_rng(0), np.zeros(len(problem.means))
    while not search.done:
        rows = search.select_many(65_536)
        search.update_many(rows, rng.normal(problem.means[rows]))
        counts += np.bincount(rows, minlength=len(counts))
    return counts / counts.sum()


def plot(path: str) -> None:
    """Draw where each method's pulls go, for d = 5."""
    problem = lb.problems.soare(5)
    arms = problem.arms
    shares = {
        "Oracle design": lb.oracle_design(arms, problem.theta).weights,
        "GapElimination": allocation(lb.GapElimination(arms, seed=0), problem),
        "RAGE": allocation(lb.RAGE(arms, seed=0), problem),
        "StaticDesign, G": allocation(lb.StaticDesign(arms, seed=0), problem),
    }
    names = ["e₁ (best)", "e₂", "e₃", "e₄", "e₅", "near e₁"]
    figure = Figure(figsize=(9, 2.6), layout="constrained")
    panels = figure.subplots(1, len(shares), sharex=True, sharey=True)
    for axes, (title, share) in zip(panels, shares.items(), strict=True):
        axes.bar_label(axes.barh(names, 100 * share), fmt="%.1f", padding=2)
        axes.set(title=title, xlabel="Share of pulls (%)", xlim=(0, 125), xticks=[0, 50, 100])
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].invert_yaxis()
    figure.savefig(path, dpi=100)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200, help="runs of each method, at least 2")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--jobs", type=int, help="worker processes")
    parser.add_argument("--plot", default="soare.png", help="where to write the plot")
    args = parser.parse_args()
    plot(args.plot)
    print(tables(args.methods, args.runs, args.jobs))
