//! The policy on records.
