//! A small set's features again, with eight arms side by side in float64.
//!
//! A [scan](super::scan) of short rows spends most of its time on widening and on adding across
//! lanes. This copy needs neither, and sums in the same order, so its scores are the same.

use super::features::Slotted;
use crate::Result;
use crate::kernels::aligned::{Aligned, Group};
use crate::kernels::{LANES, Simd, dispatch, with_short_length};

/// The most numbers that are copied. They stay in the first-level cache.
const MOST: usize = 4096;

/// Slot `8 b + i` has feature `j` in lane `i` of group `b · padded dim + j`. Lanes past the last
/// arm repeat it.
#[derive(Debug)]
pub(super) struct Columns(Aligned);

impl Columns {
    /// A copy of `rows`, if they are few enough.
    pub fn of(rows: Slotted) -> Result<Option<Self>> {
        let (len, dim) = (rows.len().next_multiple_of(LANES), rows.dim().next_multiple_of(LANES));
        if !(1..=MOST).contains(&(len * dim)) {
            return Ok(None);
        }
        let (mut columns, mut x) = (Aligned::zeros(len * dim)?, Aligned::zeros(dim)?);
        for row in 0..len {
            rows.read(row.min(rows.len() - 1), &mut x);
            let block = &mut columns.groups_mut()[row / LANES * dim..];
            block.iter_mut().zip(&*x).for_each(|(column, &x)| column[row % LANES] = x);
        }
        Ok(Some(Self(columns)))
    }

    /// Scores every arm, and returns the largest score.
    pub fn score(&self, theta: &[Group], out: &mut [Group]) -> f64 {
        dispatch!(|simd| with_short_length!(theta, self.score_with(simd, theta, out), 1 2))
    }

    #[inline(always)]
    fn score_with<S: Simd>(&self, simd: S, theta: &[Group], out: &mut [Group]) -> f64 {
        let mut best = simd.splat(f64::NEG_INFINITY);
        let blocks = self.0.groups().as_chunks::<LANES>().0.chunks_exact(theta.len());
        for (block, out) in blocks.zip(out) {
            let low = simd.add(pair(simd, block, theta, 0), pair(simd, block, theta, 2));
            let high = simd.add(pair(simd, block, theta, 4), pair(simd, block, theta, 6));
            let scores = simd.add(low, high);
            (*out, best) = (simd.array(scores), simd.max(best, scores));
        }
        simd.largest(best)
    }
}

/// What a scan collects in lanes `lane` and `lane + 1`, added, for eight arms.
#[inline(always)]
fn pair<S: Simd>(simd: S, block: &[[Group; LANES]], theta: &[Group], lane: usize) -> S::Vector {
    let mut even = simd.mul(simd.load(&block[0][lane]), simd.splat(theta[0][lane]));
    let mut odd = simd.mul(simd.load(&block[0][lane + 1]), simd.splat(theta[0][lane + 1]));
    for (x, theta) in block[1..].iter().zip(&theta[1..]) {
        even = simd.add(even, simd.mul(simd.load(&x[lane]), simd.splat(theta[lane])));
        odd = simd.add(odd, simd.mul(simd.load(&x[lane + 1]), simd.splat(theta[lane + 1])));
    }
    simd.add(even, odd)
}
