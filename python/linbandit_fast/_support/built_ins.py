"""The one list of what is built in. It names modules, and imports each only when it is used.

A line makes a name public. If the name is that of a class with `save`, it is also the kind in saved
files, and `load` finds the class here. `policy` is its name in studies and commands.
"""

import importlib
from typing import Any, NamedTuple

PACKAGE = "linbandit_fast"


class BuiltIn(NamedTuple):
    home: str
    policy: str | None = None
    # The public module that shows it, if that is not the package itself.
    shown_in: str | None = None


BUILT_INS = {
    "ArmSet": BuiltIn("_arms.arm_set"),
    "Ball": BuiltIn("_arms.spaces", shown_in="spaces"),
    "Box": BuiltIn("_arms.spaces", shown_in="spaces"),
    "Subsets": BuiltIn("_arms.spaces", shown_in="spaces"),
    "Product": BuiltIn("_arms.spaces", shown_in="spaces"),
    "Polytope": BuiltIn("_arms.oracles", shown_in="spaces"),
    "Posterior": BuiltIn("_models.posterior"),
    "Encoder": BuiltIn("_tables.encoder", shown_in="tables"),
    "load": BuiltIn("_saving.loading"),
    # Policies.
    "Bandit": BuiltIn("_policies.bandit", "bandit"),
    "LinTS": BuiltIn("_policies.fixed", "lints"),
    "LinUCB": BuiltIn("_policies.fixed", "linucb"),
    "GaussianTS": BuiltIn("_policies.baselines", "gaussian-ts"),
    "Uniform": BuiltIn("_policies.baselines", "uniform"),
    "ContextualLinTS": BuiltIn("_policies.contextual"),
    "ContextualLinUCB": BuiltIn("_policies.contextual"),
    "DisjointLinTS": BuiltIn("_policies.disjoint"),
    "DisjointLinUCB": BuiltIn("_policies.disjoint"),
    "PhasedElimination": BuiltIn("_batch.phased_elimination", "phased-elimination"),
    # Searches for the best arm.
    "GapElimination": BuiltIn("_identifiers.gap_elimination", "gap-elimination"),
    "RAGE": BuiltIn("_identifiers.rage", "rage"),
    "LinGapE": BuiltIn("_identifiers.lingape", "lingape"),
    "StaticDesign": BuiltIn("_identifiers.static_design", "static-design"),
    "ODLinBAI": BuiltIn("_identifiers.od_linbai", "od-linbai"),
    "OnlineToBatch": BuiltIn("_identifiers.online_to_batch", "online-to-batch"),
    "ModelFreeSearch": BuiltIn("_identifiers.model_free", "model-free"),
    "MisfitWarning": BuiltIn("_support.warnings"),
    # Designs.
    "Design": BuiltIn("_design"),
    "design_value": BuiltIn("_design"),
    "g_optimal_design": BuiltIn("_design"),
    "xy_optimal_design": BuiltIn("_design"),
    "oracle_design": BuiltIn("_design"),
    "lower_bound": BuiltIn("_design"),
    "sample_size": BuiltIn("_design"),
    # Studies, logs and plugins.
    "Problem": BuiltIn("_simulation"),
    "ContextualProblem": BuiltIn("_simulation"),
    "simulate": BuiltIn("_simulation"),
    "identify": BuiltIn("_simulation"),
    "evaluate": BuiltIn("_evaluation"),
    "Agent": BuiltIn("_agent"),
    "Policy": BuiltIn("_policies.protocols"),
    "ContextualPolicy": BuiltIn("_policies.protocols"),
    "Identifier": BuiltIn("_policies.protocols"),
    "hookimpl": BuiltIn("_registry.hooks"),
    "build_info": BuiltIn("_native"),
}
PUBLIC_MODULES = ["experiments", "plugins", "problems", "spaces", "tables", "testing"]
# Modules that register names by hooks, as any plugin does.
PLUGINS = [
    "_registry.built_in",
    "_simulation.noises",
    "_simulation.misspecifications",
    "_simulation.generated",
]


def module(name: str) -> Any:
    return importlib.import_module(f"{PACKAGE}.{name}")


def find(name: str) -> Any:
    return getattr(module(BUILT_INS[name].home), name)


def public_name(name: str) -> str:
    """The name as `pkgutil.resolve_name` takes it."""
    shown_in = BUILT_INS[name].shown_in
    return f"{PACKAGE}.{shown_in}:{name}" if shown_in else f"{PACKAGE}:{name}"
