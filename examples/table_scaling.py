"""Time and peak memory of the table commands on the reaction tables, and on ten times the rows.

    python examples/table_scaling.py DATA_FOLDER

The larger table is ten copies, told apart by one more numeric factor. Linux only.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import linbandit_fast as lb

TABLES = ["aryl_amination.csv", "direct_arylation.csv", "amidation.csv"]
COMMANDS = {
    "design": "design table.csv --batch 96",
    "suggest": "suggest table.csv --batch 5",
    "certify": "certify table.csv results.csv --noise-sd 30 --epsilon 5",
}


def measure(command, folder):
    """CPU seconds and peak megabytes of one command, start-up included."""
    line = [sys.executable, "-m", "linbandit_fast", *command.split(), "--reward", "yield"]
    env = os.environ | {"LINBANDIT_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    quiet = subprocess.DEVNULL
    with subprocess.Popen(line, cwd=folder, env=env, stdout=quiet, stderr=quiet) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"linbandit {command} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def prepare(table, copies, folder):
    """Write the table with 50 yields known, and the results of a first batch from `certify`."""
    table = table.iloc[:, 1:]  # the first column numbers the rows
    table = pd.concat([table.assign(copy=i) for i in range(copies)], ignore_index=True)
    known = np.random.default_rng(0).permutation(len(table)) < 50
    table.assign(**{"yield": table["yield"].where(known)}).to_csv(folder / "table.csv", index=False)
    measure("certify table.csv --noise-sd 30 --epsilon 5 --output results.csv", folder)
    batch = pd.read_csv(folder / "results.csv")
    batch["yield"] = table["yield"].to_numpy()[batch["row"]]
    batch.to_csv(folder / "results.csv", index=False)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder that holds " + ", ".join(TABLES))
    data = parser.parse_args().data

    print("| Table | Rows |", " | ".join(f"`{name}`" for name in COMMANDS), "|")
    print("|---" * (2 + len(COMMANDS)) + "|")
    for name in TABLES:
        table = lb.tables.read(data / name)
        for copies in (1, 10):
            with tempfile.TemporaryDirectory() as folder:
                prepare(table, copies, Path(folder))
                costs = [measure(command, folder) for command in COMMANDS.values()]
            cells = " | ".join(f"{seconds:.1f} s, {peak:.0f} MB" for seconds, peak in costs)
            print(f"| `{name}` | {copies * len(table):,} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
