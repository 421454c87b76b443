//! Thompson sampling on a space: draw θ, and take the point that is best under it.

use super::Space;
use crate::kernels::aligned::Aligned;
use crate::linalg::dot;
use crate::models::{Model, Observation, Observations, PartOf};
use crate::policies::Noise;
use crate::policies::rules::Rule;
use crate::{Interrupt, Random, Result, Rows, Values, ensure};

/// Room for a draw of θ, which is kept so that a round allocates nothing.
#[derive(Default)]
pub struct Scratch(Aligned);

/// The parts of a policy, borrowed for one call. The rule must add no widths to its scores.
pub struct Rounds<'a> {
    pub model: &'a mut dyn Model,
    pub rule: &'a dyn Rule,
    pub random: &'a mut Random,
    pub scratch: &'a mut Scratch,
}

impl Rounds<'_> {
    /// The θ whose best point is the next choice.
    pub fn direction(&mut self, interrupt: &mut Interrupt) -> Result<&[f64]> {
        let (dim, Scratch(theta)) = (self.model.dim(), &mut *self.scratch);
        interrupt.spend(self.model.work())?;
        if self.model.is_informed() {
            let optimism = self.rule.aim(self.model, self.random, theta, interrupt)?;
            ensure!(optimism == 0.0, "optimism needs a list of arms");
        } else {
            theta.clear_to(dim)?;
        }
        let theta = &mut theta[..dim];
        // With nothing to go on, uniform play is the best point in a random direction.
        if theta.iter().all(|&t| t == 0.0) {
            self.random.fill_normal(theta);
        }
        let is_finite = theta.iter().fold(true, |all, t| all & t.is_finite());
        ensure!(is_finite, "theta overflows: rescale the rewards");
        Ok(theta)
    }

    pub fn update(&mut self, point: &[f64], reward: f64, interrupt: &mut Interrupt) -> Result<()> {
        let rows = Rows::new(Values::F64(point), self.model.dim())?;
        self.model.update(rows, Observation { part: 0, row: 0, reward, weight: 1.0 }, interrupt)
    }

    pub fn update_many(
        &mut self,
        rows: Rows,
        rewards: &[f64],
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        ensure!(rows.len() == rewards.len(), "rewards must have one entry for each of arms");
        let batch =
            Observations { part: PartOf::All(0), rows, picks: None, rewards, weights: None };
        self.model.update_many(&batch, interrupt)
    }

    /// Simulates a round for each variate, under the true `theta`. The pulls go into `points`.
    pub fn play(
        &mut self,
        (space, theta, noise): (&Space, &[f64], Noise),
        variates: &[f64],
        points: &mut [f64],
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        ensure!(theta.len() == space.dim(), "theta must be as long as a point");
        for (point, &variate) in points.chunks_exact_mut(theta.len()).zip(variates) {
            space.argmax(self.direction(interrupt)?, point);
            self.update(point, noise.reward(dot(point, theta), variate), interrupt)?;
        }
        Ok(())
    }
}
