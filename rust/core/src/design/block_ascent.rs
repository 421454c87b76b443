//! Coordinate ascent for a G-optimal design of high rank, at the speed of a matrix product.
//!
//! Each round whitens the pool, which gives every variance, and then moves only the arms that are
//! furthest from balance. It works through them in blocks, whose changes to A⁻¹ are made together.

use super::allocation::normalise;
use super::working_set::shuffle;
use crate::linalg::{Cholesky, Dense, add_scaled, dot, largest, whitener};
use crate::support::memory::TryCollect;
use crate::{Interrupt, Result};

const BLOCK: usize = 72;
const MAX_ROUNDS: usize = 60;
const MAX_SWEEPS: usize = 4;

/// Moves `weights`, under which `pool` has full rank, towards the optimum. Returns whether no
/// variance then exceeds the rank by more than the share `target`.
pub fn solve(
    pool: &Dense,
    weights: &mut [f64],
    target: f64,
    interrupt: &mut Interrupt,
) -> Result<bool> {
    let rank = pool.columns() as f64;
    let mut pool = pool.times(&whitener(pool, weights, interrupt)?, interrupt)?;
    let mut variances = pool.squared_norms()?;
    for round in 0..MAX_ROUNDS {
        if largest(&variances) <= (1.0 + target) * rank {
            return Ok(true);
        }
        let mut chosen = unbalanced(&variances, weights, rank, target)?;
        let mut inverse = Dense::identity(pool.columns())?;
        // A few arms are swept again and again, while that costs less than the whitening does.
        for sweep in 0..(pool.rows() / (8 * chosen.len() + 1)).clamp(1, MAX_SWEEPS) {
            shuffle(&mut chosen, round * MAX_SWEEPS + sweep);
            for block in chosen.chunks(BLOCK) {
                ascend(&pool, block, weights, &mut inverse, interrupt)?;
            }
        }
        let total: f64 = weights.iter().sum();
        normalise(weights);
        let root = Cholesky::new(inverse.with_rows_scaled(|_| total), 0.0, interrupt)?.upper;
        pool.multiply_by(&root.transposed()?, &mut variances, interrupt)?;
    }
    Ok(false)
}

/// At the optimum, an arm's variance is the rank, or is less and the arm has no weight. These arms
/// miss that by more than most.
fn unbalanced(variances: &[f64], weights: &[f64], rank: f64, target: f64) -> Result<Vec<usize>> {
    let error = |arm: usize| {
        let excess = variances[arm] / rank - 1.0;
        if weights[arm] > 0.0 { excess.abs() } else { excess.max(0.0) }
    };
    let errors = (0..weights.len()).map(error).filter(|&error| error > 0.0).try_collect_vec()?;
    let typical = (dot(&errors, &errors) / errors.len() as f64).sqrt();
    let level = (0.8 * typical).max(target / 2.5);
    (0..weights.len()).filter(|&arm| error(arm) > level).try_collect_vec()
}

/// The best step on `log det A - rank · Σ weight` for each arm of `block` in turn.
fn ascend(
    pool: &Dense,
    block: &[usize],
    weights: &mut [f64],
    inverse: &mut Dense,
    interrupt: &mut Interrupt,
) -> Result<()> {
    let (arms, rank) = (pool.gather(block)?, pool.columns() as f64);
    // Row i becomes A⁻¹x for arm i as of its own step, which adds `scales[i]` times its square.
    let (mut images, mut scales) = (arms.times(inverse, interrupt)?, [0.0; BLOCK]);
    let stride = images.stride();
    for (i, &arm) in block.iter().enumerate() {
        let (earlier, later) = images.data_mut().split_at_mut(i * stride);
        let (x, image) = (arms.padded_row(i), &mut later[..stride]);
        for (earlier, scale) in
            earlier.chunks_exact(stride).zip(scales).filter(|step| step.1 != 0.0)
        {
            add_scaled(image, scale * dot(earlier, x), earlier);
        }
        let variance = dot(image, x);
        let step = (1.0 / rank - 1.0 / variance).max(-weights[arm]);
        weights[arm] += step;
        scales[i] = -step / (1.0 + step * variance);
    }
    let scaled = images.try_clone()?.with_rows_scaled(|i| scales[i]);
    inverse.add_upper_products(scaled.data(), images.data(), interrupt)?;
    inverse.mirror();
    Ok(())
}
