//! Upper bounds on every arm's variance, which carry over from one design to the next.
//!
//! If `A ⪯ g A′`, no variance under `A′` exceeds `g` times its value under `A`. So after one pass
//! over all arms, only those that may be near the largest variance need be computed again.

use super::allocation::Allocation;
use super::points::Points;
use crate::linalg::{Dense, positions_above, whitener};
use crate::support::memory::filled;
use crate::{Interrupt, Result};

/// Bounds above this share of the rank are exact. The rest of the way absorbs their rounding.
const EXACT_FROM: f64 = 0.97;
/// Each squaring halves the logarithm of the error in a bound on an eigenvalue.
const SQUARINGS: i32 = 6;

pub struct VarianceBounds {
    /// Empty before the first design.
    pub values: Vec<f64>,
    /// The whitener of the design that they hold for.
    pub whitener: Dense,
}

impl VarianceBounds {
    pub fn unknown(arms: &Points) -> Result<Self> {
        Ok(Self { values: Vec::new(), whitener: Dense::identity(arms.rank())? })
    }

    /// Makes the bounds hold for a design of full rank.
    pub fn move_to(
        &mut self,
        arms: &Points,
        design: &Allocation,
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        let support = arms.gather(&design.rows, interrupt)?.times(&self.whitener, interrupt)?;
        let step = whitener(&support, &design.weights, interrupt)?;
        self.whitener = self.whitener.times(&step, interrupt)?;
        if self.values.is_empty() {
            self.values = arms.squared_norms(&self.whitener, interrupt)?;
            return Ok(());
        }
        let growth =
            above_eigenvalues(step.gram(&filled(1.0, step.rows())?, interrupt)?, interrupt)?;
        self.values.iter_mut().for_each(|value| *value *= growth);
        let doubtful = positions_above(&self.values, EXACT_FROM * arms.rank() as f64)?;
        let exact =
            arms.squared_norms_of(doubtful.len(), |i| doubtful[i], &self.whitener, interrupt)?;
        doubtful.into_iter().zip(exact).for_each(|(row, value)| self.values[row] = value);
        Ok(())
    }
}

/// A bound on the eigenvalues of a positive definite `M`: `tr(Mᵖ)^(1/p)` for a large `p`.
fn above_eigenvalues(mut power: Dense, interrupt: &mut Interrupt) -> Result<f64> {
    let trace_of = |matrix: &Dense| (0..matrix.rows()).map(|i| matrix.row(i)[i]).sum::<f64>();
    let mut trace = trace_of(&power);
    let mut bound = trace;
    for squarings in 1..=SQUARINGS {
        // Dividing by the trace keeps the powers in range.
        let unit = power.with_rows_scaled(|_| trace.recip());
        power = unit.times(&unit, interrupt)?;
        trace = trace_of(&power);
        bound *= trace.powf(0.5f64.powi(squarings));
    }
    Ok(bound)
}

#[cfg(test)]
mod tests {
    use super::super::span::Span;
    use super::*;
    use crate::{Random, Rows, Values};

    #[test]
    fn bounds_hold_for_every_variance_and_are_exact_near_the_rank() {
        let (random, interrupt) = (&mut Random::from_number(0), &mut Interrupt::never());
        for dim in [1, 3, 10] {
            let values: Vec<f64> = (0..2000 * dim).map(|_| random.normal().powi(3)).collect();
            let arms =
                Span::of(Rows::new(Values::F64(&values), dim).unwrap(), interrupt).unwrap().arms;
            let design = |step| Allocation::uniform((0..2000).step_by(step).collect()).unwrap();
            let mut bounds = VarianceBounds::unknown(&arms).unwrap();
            for step in [1, 2, 50, 3, 3, 97] {
                bounds.move_to(&arms, &design(step), interrupt).unwrap();
                let mut exact = VarianceBounds::unknown(&arms).unwrap();
                exact.move_to(&arms, &design(step), interrupt).unwrap();
                for (&bound, exact) in bounds.values.iter().zip(exact.values) {
                    assert!(bound >= exact * (1.0 - 1e-9));
                    assert!(bound < dim as f64 || bound <= exact * (1.0 + 1e-9));
                }
            }
        }
    }
}
