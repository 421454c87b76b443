//! Kernels that take one vector at a time.

use super::dense::Dense;
use crate::kernels::aligned::Group;
use crate::kernels::{LANES, Simd, dispatch, with_short_length};

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    dispatch!(|simd| dot_with(simd, a, b))
}

/// `to += factor · from`.
pub fn add_scaled(to: &mut [f64], factor: f64, from: &[f64]) {
    dispatch!(|simd| add_scaled_with(simd, to, factor, from));
}

/// The squared length of each row.
pub fn squared_norms(data: &[f64], stride: usize, norms: &mut [f64]) {
    dispatch!(|simd| for (norm, row) in norms.iter_mut().zip(data.chunks_exact(stride)) {
        *norm = dot_with(simd, row, row);
    });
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
    let (x, image) = (x.as_chunks().0, image.as_chunks_mut().0);
    dispatch!(|simd| with_short_length!(x, quadratic_form_with(simd, matrix, x, image)))
}

#[inline(always)]
fn quadratic_form_with<S: Simd>(simd: S, matrix: &Dense, x: &[Group], image: &mut [Group]) -> f64 {
    let (rows, mut total) = (matrix.data().as_chunks().0, simd.splat(0.0));
    for (column, (out, own)) in image.iter_mut().zip(x).enumerate() {
        // Four sums, so that their additions overlap.
        let mut sums = [simd.splat(0.0); 4];
        let mut fours = rows.chunks_exact(4 * x.len());
        for (four, factors) in fours.by_ref().zip(x.as_flattened().as_chunks::<4>().0) {
            for i in 0..4 {
                let entries = simd.load(&four[i * x.len() + column]);
                sums[i] = simd.mul_add(simd.splat(factors[i]), entries, sums[i]);
            }
        }
        let rest = fours.remainder().chunks_exact(x.len());
        for (row, &factor) in rest.zip(&x.as_flattened()[matrix.rows() / 4 * 4..]) {
            sums[0] = simd.mul_add(simd.splat(factor), simd.load(&row[column]), sums[0]);
        }
        let sum = simd.add(simd.add(sums[0], sums[1]), simd.add(sums[2], sums[3]));
        (*out, total) = (simd.array(sum), simd.mul_add(sum, simd.load(own), total));
    }
    simd.sum(total)
}

/// `M -= scale · x xᵀ`, for a padded `x`.
pub fn subtract_outer(matrix: &mut Dense, scale: f64, x: &[f64]) {
    let (rows, x) = (matrix.data_mut().as_chunks_mut::<LANES>().0, x.as_chunks::<LANES>().0);
    dispatch!(|simd| with_short_length!(
        x,
        for (row, entry) in rows.chunks_exact_mut(x.len()).zip(x.as_flattened()) {
            add_scaled_with(simd, row.as_flattened_mut(), -scale * entry, x.as_flattened());
        }
    ));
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
