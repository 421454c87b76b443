"""The table of what can be saved, and of the format that each kind and field needs."""

from collections.abc import Mapping
from typing import Any, NamedTuple

NEWEST_FORMAT = 2


class Added(NamedTuple):
    """A field that came with format `since`. A file without it means `default`."""

    since: int
    default: Any


class Kind(NamedTuple):
    """A class that came with format `since`, and the fields that it has gained."""

    since: int
    added: Mapping[str, Added] = {}
    module: str = "linbandit_fast"


# A kind is its class's public name. Neither a line nor a default may ever change.
KINDS = {
    "ArmSet": Kind(1, {"feature_names": Added(2, None)}),
    "Posterior": Kind(1, {"auto": Added(2, False), "feature_names": Added(2, None)}),
    "LinTS": Kind(1),
    "LinUCB": Kind(1),
    "ContextualLinTS": Kind(1),
    "ContextualLinUCB": Kind(1),
    "DisjointLinTS": Kind(1),
    "DisjointLinUCB": Kind(1),
    "GaussianTS": Kind(1),
    "Uniform": Kind(1),
    "PhasedElimination": Kind(1),
    "GapElimination": Kind(1, {"betting": Added(2, False)}),
    "RAGE": Kind(1),
    "LinGapE": Kind(1),
    "StaticDesign": Kind(1),
    "ODLinBAI": Kind(1),
    "OnlineToBatch": Kind(1),
    "ModelFreeSearch": Kind(2),
    "Encoder": Kind(2, module="linbandit_fast.tables"),
}
