//! A second-order XY solver: Mehrotra's primal-dual interior-point method.
//!
//! It minimises the total weight subject to `1 / variance >= 1` for each direction. That
//! precision is concave in the weights and far closer to linear than the variance is. Weights stay
//! positive, so a singular optimum is approached through designs of full rank.

use super::allocation::normalise;
use super::subproblem::{Dual, Solution, Subproblem};
use crate::linalg::{Cholesky, Dense, add_scaled, dot, largest, whitener};
use crate::support::memory::{TryCollect, copied, filled};
use crate::{Interrupt, Result};

const MAX_STEPS: usize = 60;
/// Steps that may pass without a better certificate, once rounding error may be the reason.
const PATIENCE: usize = 8;
/// The share of the way to the boundary that a step may go.
const REACH: f64 = 0.95;
/// Beyond this many entries, the matrices would take too much memory.
const MAX_ENTRIES: usize = 1 << 24;

/// Multiply-adds in a typical solve.
pub fn cost(arms: usize, directions: usize, rank: usize) -> f64 {
    if arms * arms.max(directions) > MAX_ENTRIES {
        return f64::INFINITY;
    }
    let (m, n, r) = (arms as f64 + 16.0, directions as f64 + 16.0, rank as f64);
    20.0 * m * (m * (m / 4.0 + n + r) + n * r)
}

/// Solves to a gap of `target`, or as near to it as rounding allows.
pub fn solve(problem: &Subproblem, target: f64, interrupt: &mut Interrupt) -> Result<Solution> {
    let mut best = Solution::none(problem)?;
    let mut point =
        Point::central(&problem.measure(&best.weights, interrupt)?.0, best.weights.len())?;
    // Whitening the whitened points again, not the originals, keeps tiny weights accurate.
    let (mut arms, mut directions) = (problem.arms.try_clone()?, problem.directions.try_clone()?);
    let mut total = Dense::identity(arms.columns())?;
    let mut idle_steps = 0;
    for _ in 0..MAX_STEPS {
        let step = whitener(&arms, &point.weights.primal, interrupt)?;
        arms = arms.times(&step, interrupt)?;
        directions = directions.times(&step, interrupt)?;
        total = total.times(&step, interrupt)?;
        let variances = directions.squared_norms()?;

        let gap = best.gap();
        let images = directions.times(&total.transposed()?, interrupt)?;
        point.offer(&mut best, problem, &variances, images, interrupt)?;
        idle_steps = if best.gap() < gap || gap > 1e-4 { 0 } else { idle_steps + 1 };
        if best.gap() <= target || idle_steps > PATIENCE {
            break;
        }
        let newton = Newton::at(&point, &arms, &directions, &variances, interrupt)?;
        point.advance(&newton)?;
    }
    Ok(best)
}

/// Positive variables and their multipliers, whose products are driven to zero together.
struct Pairs {
    primal: Vec<f64>,
    dual: Vec<f64>,
}

/// An iterate, or a step from one.
struct Point {
    weights: Pairs,
    /// For each direction, by how much its precision exceeds one.
    slacks: Pairs,
}

impl Point {
    /// Equal weights that give every direction a precision of two or more.
    fn central(variances: &[f64], arms: usize) -> Result<Self> {
        let total = 2.0 * largest(variances);
        let weight = total / arms as f64;
        let slacks = variances.iter().map(|variance| total / variance - 1.0).try_collect_vec()?;
        let multipliers = slacks.iter().map(|z| weight / z).try_collect_vec()?;
        Ok(Self {
            weights: Pairs { primal: filled(weight, arms)?, dual: filled(1.0, arms)? },
            slacks: Pairs { primal: slacks, dual: multipliers },
        })
    }

    /// Each direction's multiplier, as a priority on its variance.
    fn priorities(&self, variances: &[f64]) -> Result<Vec<f64>> {
        let pairs = self.slacks.dual.iter().zip(variances);
        pairs.map(|(multiplier, v)| multiplier / v / v).try_collect_vec()
    }

    fn offer(
        &self,
        best: &mut Solution,
        problem: &Subproblem,
        variances: &[f64],
        images: Dense,
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        let mut weights = copied(&self.weights.primal)?;
        let total: f64 = weights.iter().sum();
        normalise(&mut weights);
        best.offer_weights(&weights, total * largest(variances));
        let mut priorities = self.priorities(variances)?;
        normalise(&mut priorities);
        let images = images.with_rows_scaled(|_| total);
        let dual = Dual::new(&problem.directions, &images, &priorities, interrupt)?;
        let largest_gain = largest(&problem.gains(&dual, interrupt)?);
        best.offer_dual(&priorities, dual, largest_gain);
        Ok(())
    }

    /// A predictor step finds how far the products could fall; the corrector aims there.
    fn advance(&mut self, newton: &Newton) -> Result<()> {
        let (arms, directions) = (self.weights.primal.len(), self.slacks.primal.len());
        let predictor = newton.step(self, &filled(0.0, arms)?, &filled(0.0, directions)?)?;
        let (primal, dual) = self.reach(&predictor);
        let length = primal.min(dual);
        let products = dot(&self.weights.primal, &self.weights.dual)
            + dot(&self.slacks.primal, &self.slacks.dual);
        // Products that fall faster than the errors do would jam the iterate against the boundary.
        let floor = (0.5 * newton.infeasibility).min(products);
        let aim =
            ((1.0 - length).powi(2).max(0.02) * products).max(floor) / (arms + directions) as f64;
        let corrected = |step: &Pairs| {
            step.primal.iter().zip(&step.dual).map(|(p, d)| aim - length * p * d).try_collect_vec()
        };
        let step =
            newton.step(self, &corrected(&predictor.weights)?, &corrected(&predictor.slacks)?)?;
        let (primal, dual) = self.reach(&step);
        for (pairs, step) in [(&mut self.weights, step.weights), (&mut self.slacks, step.slacks)] {
            add_scaled(&mut pairs.primal, primal, &step.primal);
            add_scaled(&mut pairs.dual, dual, &step.dual);
        }
        Ok(())
    }

    /// The lengths of a step, at most one, that keep the primal and the dual variables positive.
    fn reach(&self, step: &Self) -> (f64, f64) {
        let reach = |values: &[f64], changes: &[f64]| {
            REACH / values.iter().zip(changes).map(|(x, dx)| -dx / x).fold(REACH, f64::max)
        };
        let (w, z) = (&self.weights, &self.slacks);
        (
            reach(&w.primal, &step.weights.primal).min(reach(&z.primal, &step.slacks.primal)),
            reach(&w.dual, &step.weights.dual).min(reach(&z.dual, &step.slacks.dual)),
        )
    }
}

impl Pairs {
    /// The step that changes the variables by `primal` and brings the products to `aims`.
    fn step(&self, primal: Vec<f64>, aims: &[f64]) -> Result<Self> {
        let dual = (0..primal.len())
            .map(|i| (aims[i] - self.dual[i] * primal[i]) / self.primal[i] - self.dual[i])
            .try_collect_vec()?;
        Ok(Self { primal, dual })
    }
}

/// The optimality conditions, linearised and reduced to one system in the weights.
struct Newton {
    factor: Cholesky,
    /// Row `j` is the gradient of the precision of direction `j`.
    gradients: Dense,
    /// By how much each slack falls short of what its precision allows.
    residuals: Vec<f64>,
    /// The errors in the nonlinear conditions, in the units of the products.
    infeasibility: f64,
}

impl Newton {
    /// `arms` and `directions` must be whitened under the point's weights.
    fn at(
        point: &Point,
        arms: &Dense,
        directions: &Dense,
        variances: &[f64],
        interrupt: &mut Interrupt,
    ) -> Result<Self> {
        let Point { weights, slacks } = point;
        let transposed = arms.transposed()?;
        let mut gradients = directions.times(&transposed, interrupt)?;
        for (j, variance) in variances.iter().enumerate() {
            gradients.row_mut(j).iter_mut().for_each(|c| *c = (*c / variance).powi(2));
        }
        let stiffness = (0..variances.len())
            .map(|j| slacks.dual[j] * (1.0 / slacks.primal[j] - 2.0 * variances[j]))
            .try_collect_vec()?;
        let mut system = gradients.gram(&stiffness, interrupt)?;

        // The Hessian of Σ q · variance is 2 (X A⁻¹ Xᵀ) ∘ (X A⁻¹ B A⁻¹ Xᵀ), for B = Σ q y yᵀ.
        let demand = directions.gram(&point.priorities(variances)?, interrupt)?;
        let plain = arms.times(&transposed, interrupt)?;
        let weighted = arms.times(&demand, interrupt)?.times(&transposed, interrupt)?;
        for i in 0..arms.rows() {
            let row = system.row_mut(i);
            for ((entry, a), b) in row.iter_mut().zip(plain.row(i)).zip(weighted.row(i)) {
                *entry += 2.0 * a * b;
            }
            row[i] += weights.dual[i] / weights.primal[i];
        }
        let residuals = variances
            .iter()
            .zip(&slacks.primal)
            .map(|(v, z)| 1.0 / v - 1.0 - z)
            .try_collect_vec()?;
        let mut excess =
            weights.dual.iter().map(|multiplier| multiplier - 1.0).try_collect_vec()?;
        for (j, &multiplier) in slacks.dual.iter().enumerate() {
            add_scaled(&mut excess, multiplier, gradients.row(j));
        }
        let weighed = |errors: &[f64], by: &[f64]| -> f64 {
            errors.iter().zip(by).map(|(error, by)| error.abs() * by).sum()
        };
        let infeasibility = weighed(&excess, &weights.primal) + weighed(&residuals, &slacks.dual);
        Ok(Self {
            factor: Cholesky::new(system, 1e-14, interrupt)?,
            gradients,
            residuals,
            infeasibility,
        })
    }

    /// The Newton step towards the given products of weights and of slacks with their multipliers.
    fn step(&self, point: &Point, weight_aims: &[f64], slack_aims: &[f64]) -> Result<Point> {
        let Point { weights, slacks } = point;
        let mut change = weight_aims
            .iter()
            .zip(&weights.primal)
            .map(|(aim, w)| aim / w - 1.0)
            .try_collect_vec()?;
        for (j, residual) in self.residuals.iter().enumerate() {
            let pull = (slack_aims[j] - slacks.dual[j] * residual) / slacks.primal[j];
            add_scaled(&mut change, pull, self.gradients.row(j));
        }
        self.factor.solve(&mut change);
        let slack_change = (self.residuals.iter().enumerate())
            .map(|(j, residual)| residual + dot(self.gradients.row(j), &change))
            .try_collect_vec()?;
        Ok(Point {
            weights: weights.step(change, weight_aims)?,
            slacks: slacks.step(slack_change, slack_aims)?,
        })
    }
}
