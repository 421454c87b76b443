//! The definition of a score: ⟨x, θ⟩ in float64, summed in one fixed order.
//!
//! Feature j goes to lane j mod 8, each lane adds its products in turn, and [`Simd::sum`] adds the
//! lanes. There is no fused multiply-add, so every kernel gives the same bits.

use std::ops::Range;

use super::features::{Lookup, Precision, Slotted};
use crate::Rows;
use crate::kernels::aligned::Group;
use crate::kernels::{Element, LANES, Simd, dispatch, with_short_length};
use crate::linalg::rows::with_values;

/// How far ahead of a scan its memory is requested, in bytes.
const AHEAD: usize = 4096;
/// From this many groups, one row's additions would wait for each other, so rows go in fours.
const LONG: usize = 9;

/// Scores a run of rows, and returns the largest score.
pub(crate) fn score_run(rows: Rows, theta: &[Group], run: Range<usize>, out: &mut [Group]) -> f64 {
    let dim = rows.dim();
    with_values!(rows, |values| dispatch!(|simd| {
        if theta.len() < LONG {
            return with_short_length!(theta, scan(simd, values, dim, theta, run, out), 1 2 3 4);
        }
        // What follows a run is likely to be scanned next.
        let row = |index: usize| &values[(run.start + index).min(rows.len() - 1) * dim..];
        score_long(simd, row, run.len(), theta, out)
    }))
}

/// Scores the listed slots.
pub(super) fn score_listed(arms: Slotted, theta: &[Group], listed: &[u32], out: &mut [Group]) {
    match arms.lookup() {
        Precision::F32(lookup) => gather(lookup, theta, listed, out),
        Precision::F64(lookup) => gather(lookup, theta, listed, out),
    }
}

/// Asks for the listed slots, which will be scored soon.
pub(super) fn prefetch(arms: Slotted, listed: &[u32]) {
    dispatch!(|simd| for &slot in listed {
        let (rows, row) = arms.locate(slot);
        with_values!(rows, |values| simd.prefetch_all(values, row * rows.dim(), rows.dim()));
    });
}

fn gather<T: Element>(lookup: Lookup<T>, theta: &[Group], listed: &[u32], out: &mut [Group]) {
    dispatch!(
        |simd| with_short_length!(theta, gather_with(simd, lookup, theta, listed, out), 2 4 6 8)
    );
}

#[inline(always)]
fn gather_with<S: Simd, T: Element>(
    simd: S,
    lookup: Lookup<T>,
    theta: &[Group],
    listed: &[u32],
    out: &mut [Group],
) {
    let row = |index: usize| lookup.starting_at(listed[index.min(listed.len() - 1)]);
    if theta.len() >= LONG {
        score_long(simd, row, listed.len(), theta, out);
        return;
    }
    for (first, out) in (0..listed.len()).step_by(LANES).zip(out) {
        let mut products = [simd.splat(0.0); LANES];
        for (products, index) in products.iter_mut().zip(first..listed.len()) {
            if index + LANES < listed.len() {
                simd.prefetch_all(row(index + LANES), 0, theta.len() * LANES);
            }
            *products = multiply(simd, row(index), theta);
        }
        *out = simd.array(simd.sums(products));
    }
}

/// Scores the first `len` rows that `row` gives, and returns the largest score. `row` is also asked
/// for the few after them.
#[inline(always)]
fn score_long<'a, S: Simd, T: Element + 'a>(
    simd: S,
    row: impl Fn(usize) -> &'a [T],
    len: usize,
    theta: &[Group],
    out: &mut [Group],
) -> f64 {
    let (mut best, mut products) = (f64::NEG_INFINITY, [simd.splat(0.0); LANES]);
    for (first, out) in (0..len).step_by(LANES).zip(out) {
        let count = LANES.min(len - first);
        for (half, products) in
            products.as_chunks_mut().0[..count.div_ceil(4)].iter_mut().enumerate()
        {
            let (mut rows, mut next) = ([&[][..]; 4], [&[][..]; 4]);
            for i in 0..4 {
                let index = first + 4 * half + i;
                (rows[i], next[i]) = (row(index.min(len - 1)), row(index + LANES));
            }
            *products = multiply_four(simd, rows, next, theta);
        }
        *out = simd.array(simd.sums(products));
        best =
            out[..count].iter().fold(best, |best, &score| if score > best { score } else { best });
    }
    best
}

/// [`multiply`] for four rows, while the `next` four are requested.
#[inline(always)]
fn multiply_four<S: Simd, T: Element>(
    simd: S,
    rows: [&[T]; 4],
    next: [&[T]; 4],
    theta: &[Group],
) -> [S::Vector; 4] {
    let mut sums = [simd.splat(0.0); 4];
    let whole = |i: usize| rows[i].as_chunks().0.get(..theta.len());
    let (Some(a), Some(b), Some(c), Some(d)) = (whole(0), whole(1), whole(2), whole(3)) else {
        for i in 0..4 {
            sums[i] = multiply(simd, rows[i], theta);
        }
        return sums;
    };
    for group in 0..theta.len() {
        let (features, theta) =
            ([&a[group], &b[group], &c[group], &d[group]], simd.load(&theta[group]));
        for i in 0..4 {
            simd.prefetch(next[i], group * LANES);
            sums[i] = simd.add(sums[i], simd.mul(T::load(simd, features[i]), theta));
        }
    }
    sums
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
    let row = &row.as_chunks().0[..theta.len()];
    let mut sums = simd.mul(T::load(simd, &row[0]), simd.load(&theta[0]));
    for group in 1..theta.len() {
        sums = simd.add(sums, simd.mul(T::load(simd, &row[group]), simd.load(&theta[group])));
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
