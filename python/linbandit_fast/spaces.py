"""Arm sets that are too large to list. An arm is its vector."""

from linbandit_fast._arms.oracles import Oracle, Polytope
from linbandit_fast._arms.spaces import Ball, Box, Product, Subsets

__all__ = ["Ball", "Box", "Oracle", "Polytope", "Product", "Subsets"]
