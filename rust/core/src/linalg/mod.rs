//! Dense linear algebra for the designs and the posteriors.
//!
//! Whatever allocates returns an error if it is refused, and whatever is long takes an
//! [`Interrupt`](crate::Interrupt). Work is cut by shape alone, so threads do not change a result.

// Loops over a tile go by index, which keeps its sums in registers under any build profile.
#![allow(clippy::needless_range_loop)]

mod blocks;
mod dense;
mod factor;
mod panels;
mod product;
pub mod rows;
mod triangular;
mod vectors;

pub use blocks::for_each_block;
pub use dense::Dense;
pub use factor::{Cholesky, whitener};
pub use panels::Panels;
pub use product::{largest_products, tile_width};
pub use triangular::divide_rows;
pub use vectors::{add_scaled, dot, quadratic_form, subtract_outer};

use crate::Result;
use crate::support::memory::TryCollect;

/// The largest of some non-negative values; zero if there are none.
pub fn largest(values: &[f64]) -> f64 {
    let larger = |best: f64, value: f64| if value > best { value } else { best };
    // Separate lanes let the comparisons overlap.
    let (groups, rest) = values.as_chunks::<8>();
    let lanes = groups
        .iter()
        .fold([0.0; 8], |best, group| std::array::from_fn(|i| larger(best[i], group[i])));
    lanes.iter().chain(rest).copied().fold(0.0, larger)
}

/// The positions of the values that exceed `level`, in order.
pub fn positions_above(values: &[f64], level: f64) -> Result<Vec<usize>> {
    let mut positions = Vec::new();
    for (first, values) in (0..).step_by(256).zip(values.chunks(256)) {
        // Writing every position and keeping some avoids a branch that cannot be predicted.
        let (mut found, mut count) = ([0; 256], 0);
        for (position, &value) in (first..).zip(values) {
            found[count % 256] = position;
            count += usize::from(value > level);
        }
        found[..count].iter().copied().try_append_to(&mut positions)?;
    }
    Ok(positions)
}

/// The first position of the largest value.
pub fn position_of_largest(values: &[f64]) -> usize {
    let mut best = (0, f64::NEG_INFINITY);
    for (position, &value) in values.iter().enumerate() {
        if value > best.1 {
            best = (position, value);
        }
    }
    best.0
}

/// The positions of the values, from that of the largest down. Ties keep their order.
pub fn descending(values: &[f64]) -> Result<Vec<usize>> {
    let mut order = (0..values.len()).try_collect_vec()?;
    // A stable sort would allocate, and abort if it were refused.
    order.sort_unstable_by(|&a, &b| values[b].total_cmp(&values[a]).then(a.cmp(&b)));
    Ok(order)
}
