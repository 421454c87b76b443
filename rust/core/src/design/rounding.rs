//! From weights to whole pulls.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::allocation::Allocation;
use super::axes::heaviest_basis;
use super::directions::{Directions, Targets};
use super::exchange::{improve, whitener_of};
use super::linalg::{Dense, descending, whitener};
use super::span::Span;
use super::subproblem::{Dual, Subproblem};
use super::working_set::promising;
use crate::{Interrupt, Result, Rows};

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
    interrupt: &mut Interrupt,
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
    let span = Span::of(rows, interrupt)?;
    let (directions, _) = Directions::new(targets, &span, interrupt)?;
    // With several pulls for each arm of the support, other arms have little to offer.
    let ample = apportioned.as_ref().filter(|_| pulls >= 3 * design.len() as u64);
    let spare = match (ample, repeats) {
        (Some(_), _) => 0,
        (None, true) => candidates(span.rank()),
        (None, false) => candidates(span.rank()) + pulls as usize,
    };
    let (pool, problem) = shortlist(&span, &directions, &design, spare, interrupt)?;
    let start = match ample {
        Some(counts) => counts.clone(),
        None => few_pulls(&problem.arms, &pool, pulls as usize, repeats, interrupt)?,
    };
    let improved = improve(&problem, start, repeats, interrupt)?;

    // The exchange watches only some directions, and must not lose apportionment's guarantee.
    let mut value = |counts: &[u64]| -> Result<f64> {
        let whitener = whitener_of(&problem.arms, counts, interrupt)?;
        Ok(directions.worst(&whitener, 0.0, 0, interrupt)?.0)
    };
    match apportioned {
        Some(counts) if value(&counts)? <= value(&improved)? => Ok(spread(&design.rows, &counts)),
        _ => Ok(spread(&pool.rows, &improved)),
    }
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
    interrupt: &mut Interrupt,
) -> Result<(Allocation, Subproblem)> {
    let arms = span.arms.gather(&design.rows, interrupt)?;
    let whitener = whitener(&arms, &design.weights, interrupt)?;
    let (_, keys) = directions.worst(&whitener, 0.0, candidates(span.rank()), interrupt)?;
    let mut problem = Subproblem { arms, directions: directions.gather(&keys, interrupt)? };
    let mut pool = design.clone();
    if spare > 0 {
        let (variances, images) = problem.measure(&design.weights, interrupt)?;
        let dual = Dual::new(&problem.directions, &images, &variances, interrupt)?;
        let mut gains = span.arms.squared_norms(&dual.root, interrupt)?;
        design.rows.iter().for_each(|&row| gains[row] = -1.0);
        let mut others = promising(&gains, -1.0, spare);
        others.sort_by(|&a, &b| gains[b].total_cmp(&gains[a]));
        pool.rows.extend(others);
        pool.weights.resize(pool.len(), 0.0);
        problem.arms = span.arms.gather(&pool.rows, interrupt)?;
    }
    Ok((pool, problem))
}

/// One pull each for a basis. The other pulls go to the heaviest arms left or, with `repeats`, to
/// a systematic sample by weight, which unlike apportionment can leave light arms out.
fn few_pulls(
    arms: &Dense,
    pool: &Allocation,
    pulls: usize,
    repeats: bool,
    interrupt: &mut Interrupt,
) -> Result<Vec<u64>> {
    let support: Vec<usize> = (0..pool.len()).take_while(|&i| pool.weights[i] > 0.0).collect();
    let basis = heaviest_basis(&arms.gather(&support), &pool.weights, interrupt)?;
    let mut counts = vec![0; pool.len()];
    basis.iter().for_each(|&position| counts[position] = 1);
    let left = pulls.saturating_sub(basis.len());
    if !repeats {
        let others: Vec<usize> =
            descending(&pool.weights).into_iter().filter(|&i| counts[i] == 0).collect();
        others.into_iter().take(left).for_each(|position| counts[position] = 1);
        return Ok(counts);
    }
    let owed: Vec<f64> = support
        .iter()
        .map(|&i| (pulls as f64 * pool.weights[i] - counts[i] as f64).max(0.0))
        .collect();
    let total = owed.iter().sum::<f64>().max(f64::MIN_POSITIVE);
    let (mut running, mut given) = (0.0, 0);
    for (count, owed) in counts.iter_mut().zip(owed) {
        running += owed;
        let due = (left as f64 * running / total).round() as u64;
        *count += due - given;
        given = due;
    }
    Ok(counts)
}
