//! From weights to whole pulls.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::allocation::Allocation;
use super::axes::heaviest_basis;
use super::directions::{Directions, Targets};
use super::exchange::improve;
use super::linalg::{descending, whitener};
use super::span::Span;
use super::subproblem::{Dual, Subproblem};
use super::working_set::promising;
use crate::{Result, Rows, Watch};

/// Apportioned counts that are proven this efficient are left as they are.
const GOOD_ENOUGH: f64 = 0.98;

/// A count for each arm. They sum to `pulls` and span the arms.
///
/// The caller sees to it that the arms with weight span the others, that `pulls` is at least
/// their rank, and that without `repeats` it is at most their number.
pub fn round(
    rows: Rows,
    targets: Targets,
    weights: &[f64],
    pulls: u64,
    repeats: bool,
    watch: &mut Watch,
) -> Result<Vec<u64>> {
    let design = Allocation::of_all(rows, weights)?;
    let spread = |pulled: &[usize], counts: &[u64]| {
        let mut all = vec![0; rows.len()];
        pulled.iter().zip(counts).for_each(|(&row, &count)| all[row] = count);
        all
    };
    let apportioned =
        (repeats && pulls >= design.len() as u64).then(|| apportion(&design.weights, pulls));
    if let Some(counts) = &apportioned {
        let mut shares = counts.iter().zip(&design.weights);
        if shares.all(|(&count, weight)| count as f64 >= GOOD_ENOUGH * weight * pulls as f64) {
            return Ok(spread(&design.rows, counts));
        }
    }
    let span = Span::of(rows, watch)?;
    let (directions, _) = Directions::new(targets, &span, watch)?;
    // With several pulls for each arm of the support, other arms have little to offer.
    let spare = if repeats && pulls >= 3 * design.len() as u64 {
        0
    } else {
        candidates(span.rank()) + if repeats { 0 } else { pulls as usize }
    };
    let (pool, problem) = shortlist(&span, &directions, &design, spare, watch)?;
    let mut counts = match apportioned {
        Some(counts) => counts,
        None => heaviest(&problem, &pool, pulls as usize, watch)?,
    };
    counts.resize(pool.len(), 0);
    Ok(spread(&pool.rows, &improve(&problem, counts, repeats, watch)?))
}

/// Efficient apportionment (Pukelsheim and Rieder 1992), which maximises the smallest ratio of
/// count to weight. Every count is positive, so `pulls` must be at least the number of weights.
fn apportion(weights: &[f64], pulls: u64) -> Vec<u64> {
    // Rounding up from this total cannot overshoot, even where a float has too few digits.
    let total = (pulls - weights.len() as u64) as f64 * (1.0 - 1e-11);
    let mut counts: Vec<u64> = weights.iter().map(|weight| (total * weight) as u64 + 1).collect();
    // Positive floats are ordered as their bits are.
    let entry = |i: usize, count: u64| Reverse(((count as f64 / weights[i]).to_bits(), i));
    let mut neediest: BinaryHeap<_> =
        counts.iter().enumerate().map(|(i, &count)| entry(i, count)).collect();
    let mut left = pulls - counts.iter().sum::<u64>();
    while let Some(Reverse((_, i))) = neediest.pop().filter(|_| left > 0) {
        let more = left.min(1 + (counts[i] >> 40));
        counts[i] += more;
        left -= more;
        neediest.push(entry(i, counts[i]));
    }
    counts
}

/// The most arms to try beyond the support, and the most directions to watch.
fn candidates(rank: usize) -> usize {
    (8 * rank * rank + 64).min(4096).max(4 * rank)
}

/// The directions of highest variance, and a pool of the support followed by the `spare` arms
/// that do most for those directions, best first.
fn shortlist(
    span: &Span,
    directions: &Directions,
    design: &Allocation,
    spare: usize,
    watch: &mut Watch,
) -> Result<(Allocation, Subproblem)> {
    let arms = span.arms.gather(&design.rows, watch)?;
    let whitener = whitener(&arms, &design.weights, watch)?;
    let (_, keys) = directions.worst(&whitener, 0.0, candidates(span.rank()), watch)?;
    let mut problem = Subproblem { arms, directions: directions.gather(&keys, watch)? };
    let mut pool = design.clone();
    if spare > 0 {
        let (variances, images) = problem.measure(&design.weights, watch)?;
        let dual = Dual::new(&problem.directions, &images, &variances, watch)?;
        let mut gains = span.arms.squared_norms(&dual.root, watch)?;
        design.rows.iter().for_each(|&row| gains[row] = -1.0);
        let mut others = promising(&gains, -1.0, spare);
        others.sort_by(|&a, &b| gains[b].total_cmp(&gains[a]));
        pool.rows.extend(others);
        pool.weights.resize(pool.len(), 0.0);
        problem.arms = span.arms.gather(&pool.rows, watch)?;
    }
    Ok((pool, problem))
}

/// One pull each for a basis, and then for the heaviest of the other arms.
fn heaviest(
    problem: &Subproblem,
    pool: &Allocation,
    pulls: usize,
    watch: &mut Watch,
) -> Result<Vec<u64>> {
    let support: Vec<usize> = (0..pool.len()).take_while(|&i| pool.weights[i] > 0.0).collect();
    let mut merits = pool.weights.clone();
    for position in heaviest_basis(&problem.arms.gather(&support), &pool.weights, watch)? {
        merits[position] = f64::INFINITY;
    }
    let mut counts = vec![0; pool.len()];
    descending(&merits).into_iter().take(pulls).for_each(|position| counts[position] = 1);
    Ok(counts)
}
