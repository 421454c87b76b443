//! Kernels that take one vector at a time.

use super::dense::Dense;
use crate::kernels::{LANES, Simd, dispatch};

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    dispatch!(|simd| dot_with(simd, a, b))
}

/// `to += factor · from`.
pub fn add_scaled(to: &mut [f64], factor: f64, from: &[f64]) {
    dispatch!(|simd| add_scaled_with(simd, to, factor, from));
}

/// The squared length of each row.
pub fn squared_norms(data: &[f64], stride: usize) -> Vec<f64> {
    let mut norms = vec![0.0; data.len() / stride];
    dispatch!(|simd| for (norm, row) in norms.iter_mut().zip(data.chunks_exact(stride)) {
        *norm = dot_with(simd, row, row);
    });
    norms
}

/// Removes from each row its part along a unit vector, and records the squared length left.
pub fn project_out(data: &mut [f64], axis: &[f64], norms: &mut [f64]) {
    dispatch!(|simd| for (norm, row) in norms.iter_mut().zip(data.chunks_exact_mut(axis.len())) {
        let along = dot_with(simd, row, axis);
        add_scaled_with(simd, row, -along, axis);
        *norm = dot_with(simd, row, row);
    });
}

/// Sets `image = M x` and returns `xᵀM x`, for a symmetric `M`. Both vectors are padded.
pub fn quadratic_form(matrix: &Dense, x: &[f64], image: &mut [f64]) -> f64 {
    dispatch!(|simd| {
        let stride = matrix.stride() / LANES;
        let groups = matrix.data().as_chunks::<LANES>().0.chunks(LANES * stride);
        // Eight rows at a time, so that their sums are independent and are reduced together.
        for (out, rows) in image.as_chunks_mut().0.iter_mut().zip(groups) {
            let mut sums = [simd.splat(0.0); LANES];
            for (k, x) in x.as_chunks().0.iter().enumerate() {
                for (i, sum) in sums.iter_mut().enumerate() {
                    if let Some(entries) = rows.get(i * stride + k) {
                        *sum = simd.mul_add(simd.load(entries), simd.load(x), *sum);
                    }
                }
            }
            *out = simd.array(simd.sums(sums));
        }
        dot_with(simd, x, image)
    })
}

/// `M -= scale · x xᵀ`, for a padded `x`.
pub fn subtract_outer(matrix: &mut Dense, scale: f64, x: &[f64]) {
    dispatch!(|simd| for (row, entry) in matrix.data_mut().chunks_exact_mut(x.len()).zip(x) {
        add_scaled_with(simd, row, -scale * entry, x);
    });
}

#[inline(always)]
fn dot_with<S: Simd>(simd: S, a: &[f64], b: &[f64]) -> f64 {
    let ((a, a_tail), (b, b_tail)) = (a.as_chunks(), b.as_chunks());
    let mut sum = simd.splat(0.0);
    for (a, b) in a.iter().zip(b) {
        sum = simd.mul_add(simd.load(a), simd.load(b), sum);
    }
    let mut total = simd.sum(sum);
    for (a, b) in a_tail.iter().zip(b_tail) {
        total += a * b;
    }
    total
}

#[inline(always)]
fn add_scaled_with<S: Simd>(simd: S, to: &mut [f64], factor: f64, from: &[f64]) {
    let ((to, to_tail), (from, from_tail)) = (to.as_chunks_mut(), from.as_chunks());
    for (to, from) in to.iter_mut().zip(from) {
        *to = simd.array(simd.mul_add(simd.splat(factor), simd.load(from), simd.load(to)));
    }
    for (to, from) in to_tail.iter_mut().zip(from_tail) {
        *to += factor * from;
    }
}
