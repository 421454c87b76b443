//! The ways from a belief to a score.

mod optimism;
mod thompson;

pub use optimism::Optimism;
pub use thompson::Thompson;

use super::Chance;
use crate::kernels::aligned::Aligned;
use crate::models::{Belief, Model};
use crate::{Interrupt, Random, Result};

pub trait Rule: Send + Sync {
    fn chance(&self) -> Chance;

    /// For arms that share θ. Fills `theta`, and returns α: an arm scores ⟨x, `theta`⟩ + α · width.
    fn aim(
        &self,
        model: &mut dyn Model,
        random: &mut Random,
        theta: &mut Aligned,
        interrupt: &mut Interrupt,
    ) -> Result<f64>;

    /// For a rule that draws θ, what the spread of the draws is multiplied by.
    fn spread(&self) -> f64 {
        0.0
    }

    /// For each of `n_arms` arms that have their own θ: its score less its mean, in widths.
    fn deviation(&self, belief: &Belief, n_arms: usize) -> Result<Normal>;
}

/// A normal variable; or with an `sd` of 0, a fixed number.
#[derive(Debug, Clone, Copy, Default)]
pub struct Normal {
    pub mean: f64,
    pub sd: f64,
}
