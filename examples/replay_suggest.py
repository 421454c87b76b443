"""Replay `linbandit suggest` on three measured reaction tables, beside rows chosen at random.

    python examples/replay_suggest.py DATA_FOLDER

Each campaign starts with every yield hidden and reveals ten batches of five. The tables are by
Ahneman and others (Science 360, 2018), Shields and others (Nature, 2021) and Wang and others
(Nature 626, 2024).
"""

import argparse
import contextlib
import io
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import linbandit_fast as lb
from linbandit_fast._cli import main as linbandit

TABLES = ["aryl_amination.csv", "direct_arylation.csv", "amidation.csv"]
BATCHES, BATCH = 10, 5


def campaign(table, seed, folder):
    """The rows that `suggest` asks for, in order, with their predictions and true yields."""
    sheet, answer = folder / "sheet.csv", folder / "next.csv"
    known = table.assign(**{"yield": np.nan})
    batches = []
    for _ in range(BATCHES):
        known.to_csv(sheet, index=False)
        options = f"--reward yield --batch {BATCH} --seed {seed}".split()
        with contextlib.redirect_stderr(io.StringIO()) as messages:
            if linbandit(["suggest", str(sheet), *options, "--output", str(answer)]):
                raise SystemExit(messages.getvalue())
        batch = pd.read_csv(answer, index_col="row")
        batch["yield"] = known.loc[batch.index, "yield"] = table.loc[batch.index, "yield"]
        batches.append(batch)
    return pd.concat(batches)


def expected_best(yields, n):
    """The exact mean of the best among `n` different rows drawn at random."""
    ranks = np.arange(1, len(yields) + 1)
    all_within = np.prod([np.maximum(ranks - i, 0) / (len(yields) - i) for i in range(n)], axis=0)
    return np.sort(yields) @ np.diff(all_within, prepend=0)


def mean_and_error(values):
    return f"{np.mean(values):.1f} ± {np.std(values, ddof=1) / np.sqrt(len(values)):.1f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder that holds " + ", ".join(TABLES))
    parser.add_argument("--seeds", type=int, default=20, help="campaigns per table (default: 20)")
    parser.add_argument("--tables", nargs="+", default=TABLES, help="default: all three")
    args = parser.parse_args()

    print("| Table | Best of 50 | Best of 50 at random | Last 25 | Table's mean | Within 2 SD |")
    print("|---|---|---|---|---|---|")
    for name in args.tables:
        table = lb.tables.read(args.data / name)
        with tempfile.TemporaryDirectory() as folder:
            runs = [campaign(table, seed, Path(folder)) for seed in range(args.seeds)]
        picks = pd.concat(runs).dropna(subset="predicted")
        covered = (picks["yield"] - picks["predicted"]).abs() <= 2 * picks["uncertainty"]
        cells = [
            f"`{name}`",
            mean_and_error([run["yield"].max() for run in runs]),
            f"{expected_best(table['yield'], BATCHES * BATCH):.1f}",
            mean_and_error([run["yield"].tail(25).mean() for run in runs]),
            f"{table['yield'].mean():.1f}",
            f"{covered.mean():.0%}",
        ]
        print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
