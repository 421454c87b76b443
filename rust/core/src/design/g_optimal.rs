//! The G-optimal design, found as the D-optimal one.
//!
//! By Kiefer and Wolfowitz (1960) the weights that maximise `log det A` also minimise the largest
//! variance of any arm, and that minimum is the rank. So the variances certify themselves.

use super::Design;
use super::allocation::{Allocation, normalise};
use super::multiplicative::Shares;
use super::progress::Progress;
use super::span::Span;
use super::start::Start;
use super::subproblem::Subproblem;
use super::working_set::{promising, shuffle, thin, unlike};
use super::{block_ascent, interior_point};
use crate::linalg::{Dense, largest, quadratic_form, subtract_outer, whitener};
use crate::support::memory::{TryCollect, copied, filled};
use crate::{Interrupt, Result};

/// Sweeps of coordinate ascent between two looks at the whole pool.
const SWEEPS: usize = 4;
/// Steps go this much further than the best along their coordinate, which converges faster.
const OVERSHOOT: f64 = 1.3;
/// At high rank, a target under this is reached soonest by ascent in blocks.
const FINE: f64 = 0.02;
/// The largest support that is worth a Newton solve only to make it smaller.
const MOST_GATHERED: usize = 500;

/// Weights under which no arm's variance exceeds the rank by more than the share `tolerance`.
///
/// If rounding error stops the search short of that, the certificate is wider but still true.
pub fn g_optimal(span: &Span, tolerance: f64, interrupt: &mut Interrupt) -> Result<Design> {
    let Span { arms, pivots, .. } = span;
    if pivots.is_empty() {
        return Design::trivial(&[0], 0);
    }
    let rank = arms.rank() as f64;
    let pool_size = (arms.rank().pow(2) + 256).max(arms.len() / 64);
    let Start { mut design, mut newcomers, mut variances } =
        Start::of(arms, pivots, pool_size, interrupt)?;
    let mut target = if pool_size < arms.len() { 0.02 } else { 0.0 };
    let mut progress = Progress::default();
    loop {
        design.admit(newcomers, 0.0)?;
        let pool = arms.gather(&design.rows, interrupt)?;
        let on_pool =
            solve_pool(&pool, &design.weights, f64::max(target, 0.9 * tolerance), interrupt)?;
        design =
            Allocation::positive(on_pool.rows.iter().map(|&i| design.rows[i]), &on_pool.weights)?;

        variances.move_to(arms, &design, interrupt)?;
        let value = largest(&variances.values).max(rank);
        let gap = value / rank - 1.0;
        if gap <= tolerance || progress.has_stalled(gap) {
            return Ok(Design { allocation: design, rank: arms.rank(), value, bound: rank });
        }
        // Arms just inside the ellipsoid come too: the next design may push them out.
        newcomers = promising(&variances.values, rank * (0.95 - gap).max(0.5), pool_size)?;
        target = if gap > 0.25 { (gap / 100.0).min(0.01) } else { 0.0 };
    }
}

/// The design on a pool of arms, to within `target`. Its rows are positions in the pool.
fn solve_pool(
    pool: &Dense,
    weights: &[f64],
    target: f64,
    interrupt: &mut Interrupt,
) -> Result<Allocation> {
    let rank = pool.columns();
    let crowded = rank > 64 && pool.rows() < rank * rank / 8;
    let by_blocks = crowded && target < FINE;
    let mut weights = match crowded {
        true => balance(pool, target, if by_blocks { 2 } else { 40 }, interrupt)?,
        false => copied(weights)?,
    };
    let is_solved = by_blocks && block_ascent::solve(pool, &mut weights, target, interrupt)?;
    let mut design = Allocation::positive(0..pool.rows(), &weights)?;
    if is_solved && design.len() > MOST_GATHERED {
        return Ok(design);
    }
    let mut progress = Progress::default();
    let (mut work, mut newton) = (0.0, false);
    for round in 0.. {
        let support = pool.gather(&design.rows)?;
        let whitener = whitener(&support, &design.weights, interrupt)?;
        let variances = pool.squared_norms_times(&whitener, interrupt)?;
        let gap = largest(&variances) / rank as f64 - 1.0;
        if gap <= target {
            if newton || !is_swollen(&support, &whitener, interrupt)? {
                break;
            }
            work = f64::INFINITY;
        }
        // Ascent crawls among near copies of an arm. Turn to Newton's method once it is cheaper.
        newton = work > interior_point::cost(design.len(), design.len(), rank);
        if (newton || round % 64 == 63) && progress.has_stalled(gap) {
            break;
        }
        design.admit(promising(&variances, rank as f64, 4 + design.len() / 2)?, 0.0)?;
        let active = pool.gather(&design.rows)?.times(&whitener, interrupt)?;
        if newton {
            design = solve_by_newton(design.rows, active, target, interrupt)?;
        } else {
            work += (4 * SWEEPS * design.len() * (rank + 8).pow(2)) as f64;
            ascend(&active, &mut design.weights, round, interrupt)?;
            design = Allocation::positive(design.rows, &design.weights)?;
        }
    }
    Ok(design)
}

/// Whether a support is mostly near copies. Ascent leaves weight spread over those, where Newton's
/// method gathers it.
fn is_swollen(support: &Dense, whitener: &Dense, interrupt: &mut Interrupt) -> Result<bool> {
    let (len, rank) = (support.rows(), support.columns());
    Ok((2 * rank..=MOST_GATHERED).contains(&len)
        && 2 * unlike(&support.times(whitener, interrupt)?, 0.99, interrupt)?.len() < len)
}

/// Multiplicative steps from equal weights. At high rank most of a small pool is in the support,
/// and then these matrix products get close to the optimum sooner than one arm at a time does.
fn balance(pool: &Dense, target: f64, steps: usize, interrupt: &mut Interrupt) -> Result<Vec<f64>> {
    let mut weights = Shares::new(&filled(1.0, pool.rows())?, 1e-3 * target)?;
    for _ in 0..steps {
        let variances =
            pool.squared_norms_times(&whitener(pool, &weights.values, interrupt)?, interrupt)?;
        if largest(&variances) <= (1.0 + target) * pool.columns() as f64 {
            break;
        }
        weights.update(&variances, 1.2, 0.6);
    }
    Ok(weights.values)
}

/// Coordinate ascent on `log det A - rank · Σ weight`, whose maximum has weights that sum to one.
/// `arms` must be whitened under `weights`, so that `A⁻¹` starts as the identity.
fn ascend(
    arms: &Dense,
    weights: &mut [f64],
    round: usize,
    interrupt: &mut Interrupt,
) -> Result<()> {
    let rank = arms.columns() as f64;
    let mut inverse = Dense::identity(arms.columns())?;
    let mut image = copied(arms.padded_row(0))?;
    let mut order = (0..weights.len()).try_collect_vec()?;
    for sweep in 0..SWEEPS {
        // In a fixed order each arm undoes the last, as all of them share the total weight.
        shuffle(&mut order, round * SWEEPS + sweep);
        for &arm in &order {
            interrupt.spend(2 * image.len().pow(2))?;
            let variance = quadratic_form(&inverse, arms.padded_row(arm), &mut image);
            let best = 1.0 / rank - 1.0 / variance;
            // Overshooting is safe only where log det is nearly quadratic.
            let gentle = (best * variance).abs() < 0.25;
            let step = (if gentle { OVERSHOOT * best } else { best }).max(-weights[arm]);
            if step != 0.0 {
                weights[arm] += step;
                subtract_outer(&mut inverse, step / (1.0 + step * variance), &image);
            }
        }
    }
    normalise(weights);
    Ok(())
}

/// A G-optimal design is an XY design whose directions are the arms themselves.
fn solve_by_newton(
    rows: Vec<usize>,
    arms: Dense,
    target: f64,
    interrupt: &mut Interrupt,
) -> Result<Allocation> {
    let problem = Subproblem { directions: arms.try_clone()?, arms };
    // A few more steps make the weights that belong at zero easy to tell from the others.
    let weights = interior_point::solve(&problem, target / 1000.0, interrupt)?.weights;
    let limit = problem.arms.columns() as f64 * (1.0 + target / 2.0);
    thin(&Allocation { rows, weights }, &problem.arms, &problem.directions, limit, interrupt)
}
