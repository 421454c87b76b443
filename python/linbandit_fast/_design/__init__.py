"""Optimal designs: what to measure, and how many measurements a question needs."""

from linbandit_fast._design.complexity import lower_bound, oracle_design, sample_size
from linbandit_fast._design.design import Design
from linbandit_fast._design.solvers import (
    design_value,
    differences_design,
    g_optimal_design,
    span_coordinates,
    xy_optimal_design,
)

__all__ = [
    "Design",
    "design_value",
    "differences_design",
    "g_optimal_design",
    "lower_bound",
    "oracle_design",
    "sample_size",
    "span_coordinates",
    "xy_optimal_design",
]
