//! Improving whole pulls by moving one at a time (Fedorov's exchange). A heuristic.
//!
//! The largest variance is too jagged to descend, so each sweep lowers a weighted sum of the
//! variances, and then priority shifts to the directions that are left worst off.

use super::allocation::normalise;
use super::subproblem::Subproblem;
use crate::linalg::{Dense, descending, dot, largest, quadratic_form, subtract_outer, whitener};
use crate::support::memory::{TryCollect, copied, filled};
use crate::{Interrupt, Result};

const MAX_SWEEPS: usize = 40;
/// Sweeps that may pass without lowering the value by the share `PROGRESS`.
const PATIENCE: usize = 3;
const PROGRESS: f64 = 0.01;
/// Multiply-adds after which no further sweep starts, and after which a sweep is cut short.
const BUDGET: usize = 1 << 27;
const LIMIT: usize = 1 << 33;

/// Counts with the same sum and full rank, whose largest variance is no higher.
pub fn improve(
    problem: &Subproblem,
    mut counts: Vec<u64>,
    repeats: bool,
    interrupt: &mut Interrupt,
) -> Result<Vec<u64>> {
    let mut priorities = filled(1.0, problem.directions.rows())?;
    let (mut best, mut best_value) = (copied(&counts)?, f64::INFINITY);
    // Few pulls have the most to gain, and get a longer search.
    let few = counts.iter().sum::<u64>() <= 4 * problem.arms.columns() as u64;
    let (patience, budget) = if few { (3 * PATIENCE, 8 * BUDGET) } else { (PATIENCE, BUDGET) };
    let (mut work, mut idle_sweeps) = (0, 0);
    for sweeps in 0.. {
        let whitener = whitener_of(&problem.arms, &counts, interrupt)?;
        let directions = problem.directions.times(&whitener, interrupt)?;
        let variances = directions.squared_norms()?;
        let value = largest(&variances);
        idle_sweeps = if value < (1.0 - PROGRESS) * best_value { 0 } else { idle_sweeps + 1 };
        if value < best_value {
            (best, best_value) = (copied(&counts)?, value);
        }
        if value == 0.0 || sweeps == MAX_SWEEPS || idle_sweeps == patience || work > budget {
            break;
        }
        // The start's worst directions are an accident, so the first sweep treats all alike.
        if sweeps > 0 {
            for (priority, variance) in priorities.iter_mut().zip(&variances) {
                *priority = (*priority * (variance / value)).max(1e-12);
            }
        }
        normalise(&mut priorities);
        let (arms, demand) =
            (problem.arms.times(&whitener, interrupt)?, directions.gram(&priorities, interrupt)?);
        work += sweep(&arms, demand, &mut counts, repeats, interrupt)?;
    }
    Ok(best)
}

/// The whitener of the design that pulls the first of `arms` as often as `counts` say.
pub fn whitener_of(arms: &Dense, counts: &[u64], interrupt: &mut Interrupt) -> Result<Dense> {
    let pulled = pulled(counts)?;
    let weights = pulled.iter().map(|&i| counts[i] as f64).try_collect_vec()?;
    whitener(&arms.gather(&pulled)?, &weights, interrupt)
}

fn pulled(counts: &[u64]) -> Result<Vec<usize>> {
    (0..counts.len()).filter(|&i| counts[i] > 0).try_collect_vec()
}

/// Offers one pull of each pulled arm to its best replacement. Returns the multiply-adds spent.
/// `arms` and `demand` must be whitened under `counts`.
fn sweep(
    arms: &Dense,
    demand: Dense,
    counts: &mut [u64],
    repeats: bool,
    interrupt: &mut Interrupt,
) -> Result<usize> {
    let demanded = arms.times(&demand, interrupt)?;
    let gains = (0..arms.rows()).map(|i| dot(arms.row(i), demanded.row(i))).try_collect_vec()?;
    // The pulled arms, least useful first, and as many of the best others as stay in cache.
    let mut pool = pulled(counts)?;
    pool.sort_unstable_by(|&a, &b| gains[a].total_cmp(&gains[b]).then(a.cmp(&b)));
    let (movable, rank) = (pool.len(), arms.columns());
    let others = descending(&gains)?.into_iter().filter(|&i| counts[i] == 0);
    others.take(((1 << 16) / rank).max(movable / 2)).try_append_to(&mut pool)?;

    let gains = pool.iter().map(|&i| gains[i]).try_collect_vec()?;
    let mut state = Exchange::new(arms.gather(&pool)?, demand, gains)?;
    let cost_per_arm = 6 * (pool.len() + 2 * rank) * (rank + 8);
    for from in 0..movable.min(LIMIT / cost_per_arm) {
        interrupt.spend(cost_per_arm)?;
        if let Some(to) = state.best_replacement(from, |arm| repeats || counts[pool[arm]] == 0)? {
            // Adding first keeps the design of full rank throughout.
            state.change(to, 1.0)?;
            state.change(from, -1.0)?;
            counts[pool[to]] += 1;
            counts[pool[from]] -= 1;
        }
    }
    Ok(movable * cost_per_arm)
}

/// What is needed to rate any exchange by its effect on `tr(A⁻¹B)`, kept by rank-one updates.
struct Exchange {
    arms: Dense,
    transposed: Dense,
    inverse: Dense,
    /// `B`, the sum over directions of `priority · y yᵀ`.
    demand: Dense,
    /// `xᵀA⁻¹x` and `xᵀA⁻¹BA⁻¹x` for each arm.
    variances: Vec<f64>,
    gains: Vec<f64>,
    /// Gains under this are taken for rounding error.
    negligible: f64,
}

impl Exchange {
    /// `arms` and `demand` must be whitened, so that `A` starts as the identity.
    fn new(arms: Dense, demand: Dense, gains: Vec<f64>) -> Result<Self> {
        Ok(Self {
            transposed: arms.transposed()?,
            inverse: Dense::identity(arms.columns())?,
            variances: arms.squared_norms()?,
            gains,
            negligible: 1e-9 * (0..demand.rows()).map(|i| demand.row(i)[i]).sum::<f64>(),
            arms,
            demand,
        })
    }

    /// `A⁻¹x` for one arm, and two rows that hold `zᵀA⁻¹x` and `zᵀA⁻¹BA⁻¹x` for every arm `z`.
    fn couplings(&self, arm: usize) -> Result<(Vec<f64>, Dense)> {
        let x = self.arms.padded_row(arm);
        let (mut both, mut demanded) = (Dense::zeros(2, self.arms.columns())?, copied(x)?);
        let (image, second) = both.data_mut().split_at_mut(x.len());
        quadratic_form(&self.inverse, x, image);
        quadratic_form(&self.demand, image, &mut demanded);
        quadratic_form(&self.inverse, &demanded, second);
        Ok((copied(image)?, both.times_small(&self.transposed)?))
    }

    /// The allowed arm that lowers `tr(A⁻¹B)` most in place of one pull of `from`, if any does.
    fn best_replacement(
        &self,
        from: usize,
        allowed: impl Fn(usize) -> bool,
    ) -> Result<Option<usize>> {
        let (_, couplings) = self.couplings(from)?;
        let (left, loss) = (1.0 - self.variances[from], self.gains[from]);
        let (mut best, mut best_fall) = (None, self.negligible);
        let arms =
            self.variances.iter().zip(&self.gains).zip(couplings.row(0)).zip(couplings.row(1));
        for (to, (((variance, gain), plain), weighted)) in arms.enumerate() {
            let determinant_ratio = (1.0 + variance) * left + plain * plain;
            let fall = left * gain + 2.0 * plain * weighted - (1.0 + variance) * loss;
            if fall > best_fall * determinant_ratio
                && determinant_ratio > 0.01 * (1.0 + variance).sqrt()
                && to != from
                && allowed(to)
            {
                (best, best_fall) = (Some(to), fall / determinant_ratio);
            }
        }
        Ok(best)
    }

    /// Adds `pulls` pulls of an arm, by Sherman–Morrison.
    fn change(&mut self, arm: usize, pulls: f64) -> Result<()> {
        let (image, couplings) = self.couplings(arm)?;
        let (scale, own_gain) = (pulls / (1.0 + pulls * self.variances[arm]), self.gains[arm]);
        let arms = self.variances.iter_mut().zip(&mut self.gains);
        for (((variance, gain), plain), weighted) in
            arms.zip(couplings.row(0)).zip(couplings.row(1))
        {
            *variance -= scale * plain * plain;
            *gain += scale * plain * (scale * plain * own_gain - 2.0 * weighted);
        }
        subtract_outer(&mut self.inverse, scale, &image);
        Ok(())
    }
}
