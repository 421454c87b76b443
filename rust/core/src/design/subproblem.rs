//! The XY problem on a working set of arms and directions, and its dual.

use crate::linalg::{Cholesky, Dense, dot, whitener};
use crate::support::memory::filled;
use crate::{Interrupt, Result};

pub struct Subproblem {
    pub arms: Dense,
    pub directions: Dense,
}

/// The best weights and the best dual point that a solver has seen.
pub struct Solution {
    /// On the arms; they sum to one.
    pub weights: Vec<f64>,
    /// The largest variance of the working directions under `weights`.
    pub value: f64,
    /// On the directions; they sum to one.
    pub priorities: Vec<f64>,
    pub dual: Dual,
    /// The bound that `dual` gives for the working arms alone.
    pub bound: f64,
}

/// A dual point: a priority `q >= 0` and a vector `u` for each direction `y`.
///
/// Call `Σ q ⟨x, u⟩²` the gain of arm `x`. For any design, Cauchy–Schwarz gives
/// `Σ q ⟨y, u⟩² <= Σ q ‖y‖²_{A⁺} ‖u‖²_A <= value · (largest gain)`.
/// That holds for every `u`, so the bound is true however inexactly `u = A⁻¹y` was computed.
pub struct Dual {
    /// `Σ q ⟨y, u⟩²`.
    demand: f64,
    /// `Σ q ⟨y, u⟩`, which is the mean gain under the design that gave `u`.
    pub mean_gain: f64,
    /// The gain of `x` is at most `‖x · root‖²`, and equal to it but for rounding.
    pub root: Dense,
}

impl Dual {
    pub fn new(
        directions: &Dense,
        images: &Dense,
        priorities: &[f64],
        interrupt: &mut Interrupt,
    ) -> Result<Self> {
        let (count, rank) = (directions.rows(), directions.columns());
        let (mut demand, mut mean_gain) = (0.0, 0.0);
        for (j, priority) in priorities.iter().enumerate() {
            let variance = dot(directions.row(j), images.row(j));
            mean_gain += priority * variance;
            demand += priority * variance * variance;
        }
        let root = if count <= rank {
            images.try_clone()?.with_rows_scaled(|j| priorities[j].sqrt())
        } else {
            let shift = 4.0 * f64::EPSILON * rank as f64;
            Cholesky::new(images.gram(priorities, interrupt)?, shift, interrupt)?.upper
        };
        Ok(Self { demand, mean_gain, root: root.transposed()? })
    }

    pub fn bound(&self, largest_gain: f64) -> f64 {
        self.demand / largest_gain
    }
}

impl Subproblem {
    /// For each direction `y` under `weights`: its variance, and its image `A⁻¹y`.
    pub fn measure(&self, weights: &[f64], interrupt: &mut Interrupt) -> Result<(Vec<f64>, Dense)> {
        let whitener = whitener(&self.arms, weights, interrupt)?;
        let whitened = self.directions.times(&whitener, interrupt)?;
        Ok((whitened.squared_norms()?, whitened.times(&whitener.transposed()?, interrupt)?))
    }

    pub fn gains(&self, dual: &Dual, interrupt: &mut Interrupt) -> Result<Vec<f64>> {
        self.arms.times(&dual.root, interrupt)?.squared_norms()
    }
}

impl Solution {
    /// What any iterate improves on.
    pub fn none(problem: &Subproblem) -> Result<Self> {
        let uniform = |count: usize| filled(1.0 / count as f64, count);
        Ok(Self {
            weights: uniform(problem.arms.rows())?,
            value: f64::INFINITY,
            priorities: uniform(problem.directions.rows())?,
            dual: Dual {
                demand: 0.0,
                mean_gain: 0.0,
                root: Dense::identity(problem.arms.columns())?,
            },
            bound: 0.0,
        })
    }

    pub fn offer_weights(&mut self, weights: &[f64], value: f64) {
        if value < self.value {
            self.weights.copy_from_slice(weights);
            self.value = value;
        }
    }

    pub fn offer_dual(&mut self, priorities: &[f64], dual: Dual, largest_gain: f64) {
        let bound = dual.bound(largest_gain);
        if bound > self.bound {
            self.priorities.copy_from_slice(priorities);
            (self.dual, self.bound) = (dual, bound);
        }
    }

    pub fn gap(&self) -> f64 {
        self.value / self.bound - 1.0
    }
}
