"""Fast linear bandits: Thompson sampling, optimal design and best-arm identification."""

import importlib as _importlib
import typing as _typing

from linbandit_fast._native import build_info

# Each public name is imported from its module on first use. __init__.pyi lists them for editors.
_HOMES = {
    "_arms.arm_set": ["ArmSet"],
    "_design": [
        "Design",
        "design_value",
        "g_optimal_design",
        "lower_bound",
        "oracle_design",
        "sample_size",
        "xy_optimal_design",
    ],
    "_evaluation": ["evaluate"],
    "_identifiers.gap_elimination": ["GapElimination"],
    "_identifiers.lingape": ["LinGapE"],
    "_identifiers.model_free": ["ModelFreeSearch"],
    "_identifiers.od_linbai": ["ODLinBAI"],
    "_identifiers.online_to_batch": ["OnlineToBatch"],
    "_identifiers.rage": ["RAGE"],
    "_identifiers.static_design": ["StaticDesign"],
    "_loading": ["load"],
    "_policies.contextual": ["ContextualLinTS", "ContextualLinUCB"],
    "_policies.disjoint": ["DisjointLinTS", "DisjointLinUCB"],
    "_policies.baselines": ["GaussianTS", "Uniform"],
    "_policies.fixed": ["LinTS", "LinUCB"],
    "_batch.phased_elimination": ["PhasedElimination"],
    "_policies.protocols": ["ContextualPolicy", "Identifier", "Policy"],
    "_models.posterior": ["Posterior"],
    "_registry.hooks": ["hookimpl"],
    "_simulation": ["ContextualProblem", "Problem", "identify", "simulate"],
    "_support.warnings": ["MisfitWarning"],
}
_MODULES = ["experiments", "plugins", "problems", "tables", "testing"]
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names}

__all__ = ["build_info"]
__all__ += [*_HOME_OF, *_MODULES]
__version__ = build_info()["version"]


def __getattr__(name: str) -> _typing.Any:
    if name in _MODULES:
        return _importlib.import_module(f"{__name__}.{name}")
    if name not in _HOME_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(_importlib.import_module(f"{__name__}.{_HOME_OF[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
