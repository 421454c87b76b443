//! The dense linear algebra that the design solvers need.

mod blocks;
mod dense;
mod factor;
mod product;
mod vectors;

pub use blocks::for_each_block;
pub use dense::Dense;
pub use factor::{Cholesky, whitener};
pub use vectors::{add_scaled, dot, quadratic_form, subtract_outer};

/// The largest of some non-negative values; zero if there are none.
pub fn largest(values: &[f64]) -> f64 {
    (values.iter()).fold(0.0, |best, &value| if value > best { value } else { best })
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
pub fn descending(values: &[f64]) -> Vec<usize> {
    let mut order: Vec<usize> = (0..values.len()).collect();
    order.sort_by(|&a, &b| values[b].total_cmp(&values[a]));
    order
}
