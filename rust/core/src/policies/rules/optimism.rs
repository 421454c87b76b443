//! Optimism: take the arm whose mean plus α widths is largest.

use super::{Chance, Normal, Rule};
use crate::kernels::aligned::Aligned;
use crate::models::{Belief, Model};
use crate::{Interrupt, Radius, Random, Result};

#[derive(Debug, Clone, Copy)]
pub struct Optimism {
    /// α. Without it, `radius` gives α.
    pub exploration: Option<f64>,
    pub radius: Radius,
}

impl Optimism {
    /// α for each of `n` models, whose radii must all hold at once.
    fn alpha(&self, belief: &Belief, n: usize) -> Result<f64> {
        match (self.exploration, belief.scaling) {
            (Some(alpha), _) => Ok(alpha),
            (None, Some(_)) => Ok(varying_alpha(belief.round)),
            (None, None) => {
                Radius { delta: self.radius.delta / n as f64, ..self.radius }.at(&belief.gaussian)
            }
        }
    }
}

/// |1 + z / 2|, for a standard normal z. No radius is proven for scales that were learnt, and any
/// one α shuts a good arm out for good with some chance. z depends on the round alone, so that
/// asking twice gives the same scores.
fn varying_alpha(round: u64) -> f64 {
    (1.0 + Random::from_number(round).normal() / 2.0).abs()
}

impl Rule for Optimism {
    fn chance(&self) -> Chance {
        Chance::Ties
    }

    fn aim(
        &self,
        model: &mut dyn Model,
        _: &mut Random,
        theta: &mut Aligned,
        interrupt: &mut Interrupt,
    ) -> Result<f64> {
        let belief = &model.belief(0, interrupt)?;
        belief.mean_into(theta)?;
        self.alpha(belief, 1)
    }

    fn deviation(&self, belief: &Belief, n_arms: usize) -> Result<Normal> {
        Ok(Normal { mean: self.alpha(belief, n_arms)?, sd: 0.0 })
    }
}
