//! A first-order XY solver: multiplicative updates with momentum, on both sides of the saddle.
//!
//! Weight flows to arms of high gain, and priority to directions of high variance. Updates by a
//! factor reach weights of any size equally fast. The step sizes are a heuristic; the certificate
//! does not depend on them.

use super::allocation::normalise;
use super::subproblem::{Dual, Solution, Subproblem};
use crate::linalg::{dot, largest};
use crate::support::memory::{TryCollect, filled};
use crate::{Interrupt, Result};

/// The powers to which gains and variances are raised in a step.
const WEIGHT_STEP: f64 = 0.65;
const PRIORITY_STEP: f64 = 0.7;

/// Multiply-adds in one step, with an allowance for the logarithms.
pub fn step_cost(arms: usize, directions: usize, rank: usize) -> f64 {
    ((arms + directions + rank) * (rank + 24).pow(2)) as f64
}

pub struct Settings {
    /// The gap at which to stop.
    pub target: f64,
    pub max_steps: usize,
    /// From 1 for full speed down to 0 for the plain, cautious updates.
    pub boldness: f64,
}

/// Improves on `weights` and `priorities`. Also returns the number of steps taken.
pub fn solve(
    problem: &Subproblem,
    weights: &[f64],
    priorities: &[f64],
    settings: &Settings,
    interrupt: &mut Interrupt,
) -> Result<(Solution, usize)> {
    let mut best = Solution::none(problem)?;
    let reserve = 0.15 * settings.target;
    let (mut weights, mut priorities) =
        (Shares::new(weights, reserve)?, Shares::new(priorities, reserve)?);
    for step in 1..=settings.max_steps {
        let (variances, images) = problem.measure(&weights.values, interrupt)?;
        let value = largest(&variances);
        best.offer_weights(&weights.values, value);
        // Momentum overshoots while the gap is wide, and pays once only a slow drift is left.
        let momentum = settings.boldness * if best.gap() > 0.1 { 0.5 } else { 0.7 };
        priorities.update(&variances, PRIORITY_STEP, momentum);

        // Leaning on the present variances damps the circling of weights and priorities.
        let pairs = priorities.values.iter().zip(&variances);
        let mut leaning = pairs.map(|(q, v)| q * (v / value)).try_collect_vec()?;
        normalise(&mut leaning);
        let dual = Dual::new(&problem.directions, &images, &leaning, interrupt)?;
        let gains = problem.gains(&dual, interrupt)?;
        best.offer_dual(&leaning, dual, largest(&gains));
        if best.gap() <= settings.target {
            return Ok((best, step));
        }
        weights.update(&gains, WEIGHT_STEP, momentum);
    }
    Ok((best, settings.max_steps))
}

/// Positive numbers that sum to one, with the last change of each one's logarithm.
pub struct Shares {
    pub values: Vec<f64>,
    velocities: Vec<f64>,
    floor: f64,
}

impl Shares {
    /// No share falls under its part of `reserve`, so each can recover quickly.
    pub fn new(values: &[f64], reserve: f64) -> Result<Self> {
        let floor = reserve / values.len() as f64;
        let mut values = values.iter().map(|value| value.max(floor)).try_collect_vec()?;
        normalise(&mut values);
        Ok(Self { velocities: filled(0.0, values.len())?, values, floor })
    }

    /// Multiplies each share by its score's ratio to the mean score, to the power `step`.
    pub fn update(&mut self, scores: &[f64], step: f64, momentum: f64) {
        let mean = dot(&self.values, scores);
        for ((value, velocity), score) in
            self.values.iter_mut().zip(&mut self.velocities).zip(scores)
        {
            // Carried on in full, a leap would overshoot.
            let carried = momentum * velocity.clamp(-0.5, 0.5);
            *velocity = carried + step * (score / mean).max(1e-30).ln();
            *value *= velocity.exp();
            if *value < self.floor {
                (*value, *velocity) = (self.floor, 0.0);
            }
        }
        normalise(&mut self.values);
    }
}
