"""Problems, and the machinery that plays policies against them."""

from linbandit_fast._simulation.contextual import ContextualProblem
from linbandit_fast._simulation.identification import identify
from linbandit_fast._simulation.problem import Problem
from linbandit_fast._simulation.regret import simulate

__all__ = ["ContextualProblem", "Problem", "identify", "simulate"]
