"""Checks that a plugin keeps the rules, for use in its own tests."""

from linbandit_fast._simulation.contracts import check_misspecification, check_noise, check_policy

__all__ = ["check_misspecification", "check_noise", "check_policy"]
