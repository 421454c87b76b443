//! Thompson sampling on a space: draw θ, and take the point that is best under it.

use super::Space;
use crate::kernels::aligned::Aligned;
use crate::linalg::dot;
use crate::models::{Model, Observation, Observations, PartOf};
use crate::policies::Noise;
use crate::policies::rules::Rule;
use crate::{Interrupt, Random, Result, Rows, Values, ensure};

/// All of a policy but its model, its rule and its randomness, which others hold.
pub struct Rounds {
    /// Each feature's least and greatest value in the space. Both are empty if no model needs them.
    low: Vec<f64>,
    high: Vec<f64>,
    theta: Aligned,
}

impl Rounds {
    pub fn new(model: &mut dyn Model, low: Vec<f64>, high: Vec<f64>) -> Self {
        model.expect_between(&low, &high);
        Self { low, high, theta: Aligned::default() }
    }

    /// The θ whose best point is the next choice. The rule must add no widths to its scores.
    pub fn direction(
        &mut self,
        (model, rule): (&mut dyn Model, &dyn Rule),
        random: &mut Random,
        interrupt: &mut Interrupt,
    ) -> Result<&[f64]> {
        let dim = model.dim();
        interrupt.spend(model.work())?;
        self.theta.clear_to(dim)?;
        if model.is_informed() {
            let optimism = rule.aim(model, random, &mut self.theta, interrupt)?;
            ensure!(optimism == 0.0, "optimism needs a list of arms");
        }
        let theta = &mut self.theta[..dim];
        // With nothing to go on, uniform play is the best point in a random direction.
        if theta.iter().all(|&t| t == 0.0) {
            random.fill_normal(theta);
        }
        ensure!(theta.iter().all(|t| t.is_finite()), "theta overflows: rescale the rewards");
        Ok(theta)
    }

    pub fn update(
        &self,
        model: &mut dyn Model,
        point: &[f64],
        reward: f64,
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        model.expect_between(&self.low, &self.high);
        let rows = Rows::new(Values::F64(point), model.dim())?;
        model.update(rows, Observation { part: 0, row: 0, reward, weight: 1.0 }, interrupt)
    }

    pub fn update_many(
        &self,
        model: &mut dyn Model,
        rows: Rows,
        rewards: &[f64],
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        ensure!(rows.len() == rewards.len(), "rewards must have one entry for each of arms");
        model.expect_between(&self.low, &self.high);
        let batch =
            Observations { part: PartOf::All(0), rows, picks: None, rewards, weights: None };
        model.update_many(&batch, interrupt)
    }

    /// Simulates a round for each variate, under the true `theta`, and fills `points` with the pulls.
    pub fn play(
        &mut self,
        (model, rule, space): (&mut dyn Model, &dyn Rule, &Space),
        (theta, noise, variates): (&[f64], Noise, &[f64]),
        random: &mut Random,
        points: &mut [f64],
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        ensure!(theta.len() == space.dim(), "theta must be as long as a point");
        for (point, &variate) in points.chunks_exact_mut(theta.len()).zip(variates) {
            space.argmax(self.direction((model, rule), random, interrupt)?, point);
            self.update(model, point, noise.reward(dot(point, theta), variate), interrupt)?;
        }
        Ok(())
    }
}
