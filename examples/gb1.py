"""Searches 149,361 variants of the protein GB1 for a fit one: python examples/gb1.py gb1.csv.gz

The data are from Wu, Dai, Olson, Lloyd-Smith and Sun, eLife 5 (2016), with the columns `Variants`
and `Fitness`. Each variant was measured once, so repeat measurements are simulated.
"""

import argparse

import numpy as np

import linbandit_fast as lb


def read_proteins(path):
    """One indicator for each of 20 amino acids at each of 4 positions, and the fitness."""
    table = lb.tables.read(path)
    letters = np.array([list(variant) for variant in table["Variants"]])
    indicators = letters[:, :, np.newaxis] == np.unique(letters)
    return indicators.reshape(len(table), -1).astype(np.float32), table["Fitness"].to_numpy()


def compare(path, horizon=5000, runs=10):
    problem = lb.Problem(*read_proteins(path), noise="gaussian:sd=0.5")
    return lb.simulate(problem, ["lints", "uniform"], horizon=horizon, runs=runs)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path")
    print(result := compare(parser.parse_args().path))
    shares = result.regret["lints"][:, -1] / result.regret["uniform"][:, -1]
    error = np.std(shares, ddof=1) / np.sqrt(len(shares))
    print(f"\nLinTS: {np.mean(shares):.0%} ± {error:.0%} of uniform play's regret")
