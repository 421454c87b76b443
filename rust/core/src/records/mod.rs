//! Turns the dicts that callers give into numbers, levels, tags and vectors.

mod record;

pub use record::{Record, Value};
