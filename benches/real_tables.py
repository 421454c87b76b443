"""The measured tables on which campaigns are replayed, from the folder `LINBANDIT_DATA`."""

import os
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

AMIDATION = ["base_name", "solvent_name", "activator_name", "nucleophile_name", "yield"]
REACTIONS = ["aryl amination", "direct arylation", "amidation"]
SEVEN = [*REACTIONS, "GB1, 4,000 rows", "crossed barrel", "P3HT", "OER"]


def read(name, **options):
    path = Path(os.environ.get("LINBANDIT_DATA", "")) / name
    if not path.exists():
        pytest.skip(f"set LINBANDIT_DATA to a folder that holds {name}")
    return pd.read_csv(path, **options)


def proteins():
    variants, fitness = read("gb1.csv.gz").T.to_numpy()
    positions = pd.DataFrame(map(list, variants), columns=["p1", "p2", "p3", "p4"])
    return positions.assign(fitness=fitness.astype(float))


FRAMES = {
    "aryl amination": lambda: read("aryl_amination.csv").drop(columns="entry"),
    "direct arylation": lambda: read("direct_arylation.csv").drop(columns="entry"),
    "amidation": lambda: read("amidation.csv")[AMIDATION],
    "GB1": proteins,
    "GB1, 4,000 rows": lambda: proteins().sample(4000, random_state=0),
    "crossed barrel": lambda: read("crossed_barrel.csv"),
    "P3HT": lambda: read("p3ht.csv"),
    "OER": lambda: read("oer.csv").eval("overpotential = -overpotential"),
}


@cache
def load(name):
    """The factors as a frame and as arrays, and the results, of which larger is better."""
    frame = FRAMES[name]()
    frame, results = frame.iloc[:, :-1], frame.iloc[:, -1].to_numpy(float)
    factors = [
        column.to_numpy(float)
        if column.dtype.kind in "if"
        else np.unique(column, return_inverse=True)[1]
        for _, column in frame.items()
    ]
    return frame, factors, results
