"""The built-in names. This module is an ordinary plugin."""

from linbandit_fast import _misspecifications, _noises
from linbandit_fast._batch.phased_elimination import PhasedElimination
from linbandit_fast._identifiers.gap_elimination import GapElimination
from linbandit_fast._identifiers.lingape import LinGapE
from linbandit_fast._identifiers.od_linbai import ODLinBAI
from linbandit_fast._identifiers.rage import RAGE
from linbandit_fast._identifiers.static_design import StaticDesign
from linbandit_fast._policies.gaussian_ts import GaussianTS
from linbandit_fast._policies.lints import LinTS
from linbandit_fast._policies.linucb import LinUCB
from linbandit_fast._policies.uniform import Uniform
from linbandit_fast._registry.hooks import Factory, hookimpl
from linbandit_fast._registry.online_to_batch import online_to_batch


@hookimpl
def linbandit_policies() -> dict[str, Factory]:
    return {
        "lints": LinTS,
        "linucb": LinUCB,
        "gaussian-ts": GaussianTS,
        "uniform": Uniform,
        "phased-elimination": PhasedElimination,
        "gap-elimination": GapElimination,
        "rage": RAGE,
        "lingape": LinGapE,
        "static-design": StaticDesign,
        "od-linbai": ODLinBAI,
        "online-to-batch": online_to_batch,
    }


@hookimpl
def linbandit_noises() -> dict[str, Factory]:
    return {
        "gaussian": _noises.Gaussian,
        "uniform": _noises.Uniform,
        "bernoulli": _noises.Bernoulli,
    }


@hookimpl
def linbandit_misspecifications() -> dict[str, Factory]:
    return {
        "uniform": _misspecifications.uniform,
        "sine": _misspecifications.sine,
        "adversarial": _misspecifications.adversarial,
    }
