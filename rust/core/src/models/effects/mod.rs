//! The sum of effects.
