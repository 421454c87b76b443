//! Choosing which rows enter a working set, and which leave the final design.

use super::allocation::{Allocation, normalise};
use super::axes::heaviest_basis;
use crate::linalg::{Dense, descending, largest, positions_above, whitener};
use crate::support::memory::{TryCollect, copied};
use crate::{Interrupt, Result};

/// Up to `count` positions spread over `0..len`, one from each of as many equal stretches.
pub fn evenly_spaced(len: usize, count: usize) -> impl Iterator<Item = usize> {
    let count = count.min(len);
    let boundary = move |i: usize| (i as u64 * len as u64 / count as u64) as usize;
    // A fixed step could fall in with the period of a factorial table and miss whole levels.
    (0..count).map(move |i| boundary(i) + scramble(i) % (boundary(i + 1) - boundary(i)))
}

/// Reorders `items`, differently for each `turn`.
pub fn shuffle(items: &mut [usize], turn: usize) {
    for i in 1..items.len() {
        items.swap(i, scramble(turn * items.len() + i) % (i + 1));
    }
}

/// A fixed hash, which stands in for random numbers so that a design needs no seed.
fn scramble(number: usize) -> usize {
    let mixed = (number as u64 + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    ((mixed ^ (mixed >> 29)).wrapping_mul(0xBF58_476D_1CE4_E5B9) >> 33) as usize
}

/// Up to `count` positions whose score is above `level`. Most are the highest. The rest are spread
/// over the others, since the highest may all be near copies of one row.
pub fn promising(scores: &[f64], level: f64, count: usize) -> Result<Vec<usize>> {
    let mut above = positions_above(scores, level)?;
    if above.len() > count {
        let highest = count - count / 4;
        above.select_nth_unstable_by(highest, |&a, &b| scores[b].total_cmp(&scores[a]));
        let others = &above[highest..];
        let spread = evenly_spaced(others.len(), count - highest).map(|i| others[i]);
        above = above[..highest].iter().copied().chain(spread).try_collect_vec()?;
    }
    Ok(above)
}

/// The rows whose squared cosine with every earlier one is under `limit`.
pub fn unlike(points: &Dense, limit: f64, interrupt: &mut Interrupt) -> Result<Vec<usize>> {
    let products = points.times(&points.transposed()?, interrupt)?;
    let squares = points.squared_norms()?;
    let differ = |i: usize, j: usize| products.row(i)[j].powi(2) < limit * squares[i] * squares[j];
    (0..points.rows()).filter(|&i| (0..i).all(|j| differ(i, j))).try_collect_vec()
}

/// Drops the lightest arms of a design while the variance of every one of `directions` stays
/// within `limit` and the rank is kept. `arms` holds the coordinates of the design's rows.
pub fn thin(
    design: &Allocation,
    arms: &Dense,
    directions: &Dense,
    limit: f64,
    interrupt: &mut Interrupt,
) -> Result<Allocation> {
    let mut droppable = copied(&design.weights)?;
    for position in heaviest_basis(arms, &design.weights, interrupt)? {
        droppable[position] = f64::INFINITY;
    }
    let order = descending(&droppable)?;
    let keeping = |count: usize| -> Result<Vec<f64>> {
        let mut weights = copied(&design.weights)?;
        order[count..].iter().for_each(|&position| weights[position] = 0.0);
        normalise(&mut weights);
        Ok(weights)
    };
    let (mut fewest, mut enough) = (arms.columns(), design.len());
    // A large support is not worth searching to the last arm.
    while enough - fewest.min(enough) > enough / 64 {
        let middle = fewest.midpoint(enough);
        let whitener = whitener(arms, &keeping(middle)?, interrupt)?;
        if largest(&directions.squared_norms_times(&whitener, interrupt)?) <= limit {
            enough = middle;
        } else {
            fewest = middle + 1;
        }
    }
    Allocation::positive(design.rows.iter().copied(), &keeping(enough)?)
}
