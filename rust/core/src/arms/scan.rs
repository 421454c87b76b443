//! The definition of a score: ⟨x, θ⟩ in float64, summed in one fixed order.
//!
//! Feature j goes to lane j mod 8, each lane adds its products in turn, and [`Simd::sum`] adds the
//! lanes. There is no fused multiply-add, so every kernel gives the same bits.

use std::ops::Range;

use crate::Rows;
use crate::aligned::Group;
use crate::kernels::{Element, LANES, Simd, dispatch, with_short_length};
use crate::rows::with_values;

/// How far ahead of a scan its memory is requested, in bytes.
const AHEAD: usize = 4096;

/// Scores a run of rows, and returns the largest score.
pub(crate) fn score_run(rows: Rows, theta: &[Group], run: Range<usize>, out: &mut [Group]) -> f64 {
    with_values!(rows, |values| dispatch!(|simd| {
        with_short_length!(theta, scan(simd, values, rows.dim(), theta, run, out), 1 2 3 4)
    }))
}

/// Scores the listed rows.
pub(crate) fn score_listed(rows: Rows, theta: &[Group], listed: &[u32], out: &mut [Group]) {
    let dim = rows.dim();
    with_values!(rows, |values| dispatch!(|simd| {
        let mut upcoming = listed.iter().skip(LANES);
        for (eight, out) in listed.chunks(LANES).zip(out) {
            let mut products = [simd.splat(0.0); LANES];
            for (products, &row) in products.iter_mut().zip(eight) {
                if let Some(&later) = upcoming.next() {
                    simd.prefetch_all(values, later as usize * dim, dim);
                }
                *products = multiply(simd, &values[row as usize * dim..], theta);
            }
            *out = simd.array(simd.sums(products));
        }
    }));
}

/// Asks for the listed rows, which will be scored soon.
pub(crate) fn prefetch(rows: Rows, listed: &[u32]) {
    let dim = rows.dim();
    with_values!(rows, |values| dispatch!(|simd| {
        listed.iter().for_each(|&row| simd.prefetch_all(values, row as usize * dim, dim));
    }));
}

#[inline(always)]
fn scan<S: Simd, T: Element>(
    simd: S,
    values: &[T],
    dim: usize,
    theta: &[Group],
    run: Range<usize>,
    out: &mut [Group],
) -> f64 {
    let (mut best, padded) = (simd.splat(f64::NEG_INFINITY), theta.len() * LANES);
    for (first, out) in run.clone().step_by(LANES).zip(out) {
        let scores = match values[first * dim..].get(..(LANES - 1) * dim + padded) {
            // The usual case needs one bounds check for all eight rows.
            Some(eight) if first + LANES <= run.end => {
                simd.prefetch_all(eight, AHEAD / size_of::<T>(), LANES * padded);
                let mut products = [simd.splat(0.0); LANES];
                for (lane, products) in products.iter_mut().enumerate() {
                    *products = multiply(simd, &eight[lane * dim..][..padded], theta);
                }
                simd.sums(products)
            }
            _ => {
                let mut products = [simd.splat(0.0); LANES];
                for (lane, products) in products.iter_mut().enumerate() {
                    let row = (first + lane).min(run.end - 1);
                    *products = multiply(simd, &values[row * dim..], theta);
                }
                simd.sums(products)
            }
        };
        (*out, best) = (simd.array(scores), simd.max(best, scores));
    }
    simd.largest(best)
}

/// The lane sums for the row at the start of `values`.
///
/// The last group may run on into the next row. Those numbers are finite and meet the zeros that
/// pad θ, so they add nothing.
#[inline(always)]
fn multiply<S: Simd, T: Element>(simd: S, values: &[T], theta: &[Group]) -> S::Vector {
    let Some(row) = values.get(..theta.len() * LANES) else {
        return simd.load(&multiply_at_end(values, theta));
    };
    let row = row.as_chunks().0;
    let mut sums = simd.mul(T::load(simd, &row[0]), simd.load(&theta[0]));
    for (x, theta) in row.iter().zip(theta).skip(1) {
        sums = simd.add(sums, simd.mul(T::load(simd, x), simd.load(theta)));
    }
    sums
}

#[cold]
#[inline(never)]
fn multiply_at_end<T: Element>(values: &[T], theta: &[Group]) -> Group {
    let mut sums = [0.0; LANES];
    for (j, (&x, theta)) in values.iter().zip(theta.as_flattened()).enumerate() {
        sums[j % LANES] += x.into() * theta;
    }
    sums
}
