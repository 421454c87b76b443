//! Records as numbers, levels and ids.
