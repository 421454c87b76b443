//! Optimal designs.
