"""Estimates one real policy's click rate from the log of another: python examples/open_bandit.py

A fashion site ran two recommenders side by side, uniform choice among 80 items and Thompson
sampling, and logged the probability of each choice. A sample of 10,000 rows from each is inside the
wheel of `obp` 0.4.1, which this fetches with pip and reads without installing. The data are the
Open Bandit Dataset of ZOZO Technologies (Saito, Aihara, Matsutani and Narita 2020).
"""

import argparse
import csv
import io
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np

import linbandit_fast as lb

ITEMS = 80


def fetch_wheel(folder):
    command = ["pip", "download", "--quiet", "--no-deps", "--only-binary=:all:", "obp==0.4.1"]
    subprocess.run([sys.executable, "-m", *command, "--dest", folder], check=True)
    return next(Path(folder).glob("obp-0.4.1-*.whl"))


def read_log(wheel, logger):
    """The item, place on the page, click and probability of each row, in order of time."""
    with zipfile.ZipFile(wheel) as archive:
        text = archive.read(f"obp/dataset/obd/{logger}/all/all.csv").decode()
    rows = sorted(csv.DictReader(io.StringIO(text)), key=lambda row: row["timestamp"])
    kinds = {"item_id": int, "position": int, "click": int, "propensity_score": float}
    return [np.array([kind(row[name]) for row in rows]) for name, kind in kinds.items()]


def shares_by_place(log):
    """A logger as a policy: how often it showed each item in each place, from 1 to 3."""
    items, places, _, _ = log
    counts = np.zeros((3, ITEMS))
    np.add.at(counts, (places - 1, items), 1)
    return counts / counts.sum(axis=1, keepdims=True)


def estimate(chances_by_place, log, **options):
    items, places, clicks, probabilities = log
    return lb.evaluate(chances_by_place[places - 1], items, clicks, probabilities, **options)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--wheel", help="the wheel, if you have fetched it already")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        wheel = args.wheel or fetch_wheel(folder)
        uniform, thompson = (read_log(wheel, logger) for logger in ("random", "bts"))

    cases = [
        ("Thompson sampling", shares_by_place(thompson), thompson, "uniform", uniform),
        ("Uniform choice", np.full((3, ITEMS), 1 / ITEMS), uniform, "Thompson", thompson),
    ]
    for name, policy, own_log, logger, other_log in cases:
        print(f"{name} had a click rate of {own_log[2].mean():.4f}. From the {logger} log:\n")
        print(estimate(policy, other_log), end="\n\n")


if __name__ == "__main__":
    main()
