//! From weights to whole pulls.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::allocation::Allocation;
use super::axes::heaviest_basis;
use super::directions::{Directions, Targets};
use super::exchange::{improve, whitener_of};
use super::pairs::Effort;
use super::span::Span;
use super::subproblem::{Dual, Subproblem};
use super::working_set::promising;
use crate::linalg::{Dense, descending, whitener};
use crate::support::memory::{TryCollect, copied, filled};
use crate::{Interrupt, Result, Rows, ensure};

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
    ensure!(weights.len() == rows.len(), "weights must have one entry for each arm");
    let design = Allocation::positive(0..rows.len(), weights)?;
    let spread = |pulled: &[usize], counts: &[u64]| {
        let mut all = filled(0, rows.len())?;
        pulled.iter().zip(counts).for_each(|(&row, &count)| all[row] = count);
        Ok(all)
    };
    let apportioned = (repeats && pulls >= design.len() as u64)
        .then(|| apportion(&design.weights, pulls))
        .transpose()?;
    if let Some(counts) = &apportioned {
        let mut shares = counts.iter().zip(&design.weights);
        if shares.all(|(&count, weight)| count as f64 >= GOOD_ENOUGH * weight * pulls as f64) {
            return spread(&design.rows, counts);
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
        Some(counts) => copied(counts)?,
        None => few_pulls(&problem.arms, &pool, pulls as usize, repeats, interrupt)?,
    };
    let improved = improve(&problem, start, repeats, interrupt)?;

    // The exchange watches only some directions, and must not lose apportionment's guarantee.
    let mut value = |counts: &[u64]| -> Result<f64> {
        let whitener = whitener_of(&problem.arms, counts, interrupt)?;
        Ok(directions.worst(&whitener, 0.0, 0, Effort::Thorough, interrupt)?.0)
    };
    match apportioned {
        Some(counts) if value(&counts)? <= value(&improved)? => spread(&design.rows, &counts),
        _ => spread(&pool.rows, &improved),
    }
}

/// Efficient apportionment (Pukelsheim and Rieder 1992), which maximises the smallest ratio of
/// count to weight. Every count is positive, so `pulls` must be at least the number of weights.
fn apportion(weights: &[f64], pulls: u64) -> Result<Vec<u64>> {
    // Rounding up from this total cannot overshoot, even where a float has too few digits.
    let total = (pulls - weights.len() as u64) as f64 * (1.0 - 1e-11);
    let mut counts = weights.iter().map(|weight| (total * weight) as u64 + 1).try_collect_vec()?;
    // Positive floats are ordered as their bits are.
    let entry = |i: usize, count: u64| Reverse(((count as f64 / weights[i]).to_bits(), i));
    let entries = counts.iter().enumerate().map(|(i, &count)| entry(i, count));
    let mut neediest = BinaryHeap::from(entries.try_collect_vec()?);
    let mut left = pulls - counts.iter().sum::<u64>();
    while let Some(Reverse((_, i))) = neediest.pop().filter(|_| left > 0) {
        let more = left.min(1 + (counts[i] >> 40));
        counts[i] += more;
        left -= more;
        neediest.push(entry(i, counts[i]));
    }
    Ok(counts)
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
    let (_, keys) =
        directions.worst(&whitener, 0.0, candidates(span.rank()), Effort::Quick, interrupt)?;
    let mut problem = Subproblem { arms, directions: directions.gather(&keys, interrupt)? };
    let mut pool = design.try_clone()?;
    if spare > 0 {
        let (variances, images) = problem.measure(&design.weights, interrupt)?;
        let dual = Dual::new(&problem.directions, &images, &variances, interrupt)?;
        let mut gains = span.arms.squared_norms(&dual.root, interrupt)?;
        design.rows.iter().for_each(|&row| gains[row] = -1.0);
        let others = promising(&gains, -1.0, spare)?;
        let order = descending(&others.iter().map(|&row| gains[row]).try_collect_vec()?)?;
        order.iter().map(|&i| others[i]).try_append_to(&mut pool.rows)?;
        order.iter().map(|_| 0.0).try_append_to(&mut pool.weights)?;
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
    let support = (0..pool.len()).take_while(|&i| pool.weights[i] > 0.0).try_collect_vec()?;
    let basis = heaviest_basis(&arms.gather(&support)?, &pool.weights, interrupt)?;
    let mut counts = filled(0, pool.len())?;
    basis.iter().for_each(|&position| counts[position] = 1);
    let left = pulls.saturating_sub(basis.len());
    if !repeats {
        let mut others = descending(&pool.weights)?;
        others.retain(|&i| counts[i] == 0);
        others.into_iter().take(left).for_each(|position| counts[position] = 1);
        return Ok(counts);
    }
    let owed = support
        .iter()
        .map(|&i| (pulls as f64 * pool.weights[i] - counts[i] as f64).max(0.0))
        .try_collect_vec()?;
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
