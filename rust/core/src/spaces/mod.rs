//! Arm sets that are too large to list.
