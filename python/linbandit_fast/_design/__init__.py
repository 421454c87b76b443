"""Optimal designs: what to measure, and how many measurements a question needs."""

from linbandit_fast._design.complexity import lower_bound, oracle_design, sample_size, size_for
from linbandit_fast._design.design import Design
from linbandit_fast._design.solvers import (
    checked_targets,
    design_value,
    differences_design,
    g_optimal_design,
    span_coordinates,
    target_coordinates,
    xy_optimal_design,
)

__all__ = [
    "Design",
    "checked_targets",
    "design_value",
    "differences_design",
    "g_optimal_design",
    "lower_bound",
    "oracle_design",
    "sample_size",
    "size_for",
    "span_coordinates",
    "target_coordinates",
    "xy_optimal_design",
]
