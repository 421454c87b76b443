//! The ways from a belief to a score.

mod optimism;
mod thompson;

pub use optimism::Optimism;
pub use thompson::Thompson;

use super::Chance;
use crate::aligned::Aligned;
use crate::models::Belief;
use crate::{Random, Result};

pub trait Rule: Send + Sync {
    fn chance(&self) -> Chance;

    /// For arms that share θ. Fills `theta`, and returns α: an arm scores ⟨x, `theta`⟩ + α · width.
    fn aim(&self, belief: &Belief, random: &mut Random, theta: &mut Aligned<f64>) -> Result<f64>;

    /// For each of `n_arms` arms that have their own θ: its score less its mean, in widths.
    fn deviation(&self, belief: &Belief, n_arms: usize) -> Result<Normal>;
}

/// A normal variable; or with an `sd` of 0, a fixed number.
#[derive(Debug, Clone, Copy, Default)]
pub struct Normal {
    pub mean: f64,
    pub sd: f64,
}
