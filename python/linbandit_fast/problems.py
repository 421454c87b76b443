"""Generated linear problems."""

from linbandit_fast._simulation.generated import ball, soare, sphere

__all__ = ["ball", "soare", "sphere"]
