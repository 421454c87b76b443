"""Warnings."""

import sys
import warnings


class MisfitWarning(UserWarning):
    """The data contradict the model, or the noise scale, that was assumed."""


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warns, and points at the nearest line outside this package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("linbandit_fast."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def warn_of_misfit() -> None:
    """The native module calls this, at most once for a model."""
    warn(
        "the model's errors have stayed far beyond what its noise_sd and prior_sd predict, so it "
        "may be sure of a poor arm. Leave the scales out to have them learnt, or give larger ones",
        MisfitWarning,
    )
