//! Optimal designs: which arms to measure, and how often.
//!
//! Every solver alternates between a small working set, which it optimises, and one pass over
//! all arms, which either certifies the result or names the arms to add. Work is cut into pieces
//! by shape alone, so results do not depend on the number of threads.

mod allocation;
mod axes;
mod block_ascent;
mod directions;
mod exchange;
mod g_optimal;
mod interior_point;
mod multiplicative;
mod pairs;
mod points;
mod progress;
mod rank;
mod rounding;
mod span;
mod start;
mod subproblem;
mod value;
mod variance_bounds;
mod working_set;
mod xy_optimal;

pub use allocation::Allocation;
pub use directions::Targets;
pub use g_optimal::g_optimal;
pub use rounding::round;
pub use span::Span;
pub use value::{design_value, span_coordinates};
pub use xy_optimal::xy_optimal;

use crate::Result;
use crate::support::memory::copied;

/// Weights on arms with their certificate: `bound <= optimum <= value`.
#[derive(Debug)]
pub struct Design {
    /// Positive weights that sum to one, on arms that span all the others.
    pub allocation: Allocation,
    /// The dimension of the span of the arms.
    pub rank: usize,
    /// The largest variance of any target under these weights.
    pub value: f64,
    /// No weights have a smaller value than this.
    pub bound: f64,
}

impl Design {
    /// The design for targets that are all zero, which any weights measure exactly.
    fn trivial(rows: &[usize], rank: usize) -> Result<Self> {
        Ok(Self { allocation: Allocation::uniform(copied(rows)?)?, rank, value: 0.0, bound: 0.0 })
    }
}
