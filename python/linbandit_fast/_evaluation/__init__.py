"""Offline evaluation: what a policy would have earned, from the log of another."""

from linbandit_fast._evaluation.estimate import evaluate

__all__ = ["evaluate"]
