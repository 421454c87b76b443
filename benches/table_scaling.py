"""Time and peak memory of the table commands, from thousands of rows to 150,000.

    python benches/table_scaling.py DATA_FOLDER

The larger reaction table is ten copies, told apart by one more numeric factor. Linux only.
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

COMMANDS = {"design": "--batch 96", "suggest": "--batch 5", "explain": ""}


def measure(command, folder):
    """CPU seconds and peak megabytes of one command, start-up included."""
    line = [sys.executable, "-m", "linbandit_fast", *command.split()]
    env = os.environ | {"LINBANDIT_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    quiet = subprocess.DEVNULL
    with subprocess.Popen(line, cwd=folder, env=env, stdout=quiet, stderr=quiet) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"linbandit {command} failed")
    return f"{usage.ru_utime + usage.ru_stime:.1f} s, {usage.ru_maxrss / 1024:.0f} MB"


def cases(data):
    """Each table's file name, cells and options. The last column is the reward."""
    reactions = lb.tables.read(data / "aryl_amination.csv").drop(columns="entry")
    copies = pd.DataFrame({"copy": range(10)}).merge(reactions, how="cross")
    for table in (reactions, copies):
        yield "aryl_amination.csv", table, ""
        yield "aryl_amination.xlsx", table, ""
    yield "gb1.csv", lb.tables.read(data / "gb1.csv.gz"), "--sequences Variants"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder with aryl_amination.csv and gb1.csv.gz")
    data = parser.parse_args().data

    print("| Table | Rows |", " | ".join(f"`{name}`" for name in COMMANDS), "|")
    print("|---" * (2 + len(COMMANDS)) + "|")
    for name, table, options in cases(data):
        reward = table.columns[-1]
        known = np.random.default_rng(0).permutation(len(table)) < 50
        table = table.assign(**{reward: table[reward].where(known)})
        with tempfile.TemporaryDirectory() as folder:
            save = table.to_excel if name.endswith(".xlsx") else table.to_csv
            save(Path(folder, name), index=False)
            costs = [
                measure(f"{command} {name} --reward {reward} {batch} {options}", folder)
                for command, batch in COMMANDS.items()
            ]
        print(f"| `{name}` | {len(table):,} | {' | '.join(costs)} |", flush=True)


if __name__ == "__main__":
    main()
