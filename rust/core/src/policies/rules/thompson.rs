//! Thompson sampling: draw θ, and take the arm that is best under it.

use super::{Chance, Normal, Rule};
use crate::kernels::aligned::Aligned;
use crate::models::{Belief, Model};
use crate::{Interrupt, Random, Result};

#[derive(Debug, Clone, Copy)]
pub struct Thompson {
    /// Multiplies the spread of the draws.
    pub exploration: f64,
}

impl Rule for Thompson {
    fn chance(&self) -> Chance {
        if self.exploration > 0.0 { Chance::Draws } else { Chance::Ties }
    }

    fn aim(
        &self,
        model: &mut dyn Model,
        random: &mut Random,
        theta: &mut Aligned,
        interrupt: &mut Interrupt,
    ) -> Result<f64> {
        model.draw_into(self.exploration, random, theta, interrupt)?;
        Ok(0.0)
    }

    fn spread(&self) -> f64 {
        self.exploration
    }

    /// Each θ is used for one score only, so drawing that score is the same as drawing θ.
    fn deviation(&self, _: &Belief, _: usize) -> Result<Normal> {
        Ok(Normal { mean: 0.0, sd: self.exploration })
    }
}
