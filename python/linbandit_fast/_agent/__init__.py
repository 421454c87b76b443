"""A `Bandit` that many workers share through a database, with a log of all that it does."""

from linbandit_fast._agent.agent import Agent

__all__ = ["Agent"]
