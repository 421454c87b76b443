//! The lengths of the rows of a product, without storing the product.

use std::array::from_fn;

use super::dense::Dense;
use crate::aligned::Group;
use crate::kernels::{LANES, Simd, dispatch};

/// Rows multiplied together. Their sums fill the registers of AVX2.
const TILE: usize = 6;

/// A right operand, cut into strips one vector wide. Each ends at its last row that is not zero,
/// which halves the work for an upper triangular matrix.
pub struct Panels(Vec<Vec<Group>>);

impl Panels {
    pub fn of(matrix: &Dense) -> Self {
        let strip = |index: usize| {
            let row = |k: usize| matrix.padded_row(k).as_chunks().0[index];
            let depth = (0..matrix.rows()).rfind(|&k| row(k) != [0.0; LANES]).map_or(0, |k| k + 1);
            (0..depth).map(row).collect()
        };
        Self((0..matrix.stride() / LANES).map(strip).collect())
    }

    /// Sets `out[i]` to `‖row(i) · self‖²`. Rows past the end are asked for too; any will do.
    pub fn squared_norms<'a>(&self, row: impl Fn(usize) -> &'a [f64], out: &mut [f64]) {
        dispatch!(|simd| for (first, out) in (0..).step_by(TILE).zip(out.chunks_mut(TILE)) {
            let mut rows: [&[f64]; TILE] = [&[]; TILE];
            for (i, rows) in rows.iter_mut().enumerate() {
                let later = row(first + i + 3 * TILE);
                simd.prefetch_all(later, 0, later.len());
                *rows = row(first + i);
            }
            self.tile(simd, rows, out);
        });
    }

    #[inline(always)]
    fn tile<S: Simd>(&self, simd: S, rows: [&[f64]; TILE], out: &mut [f64]) {
        let mut squares = [simd.splat(0.0); LANES];
        for strip in &self.0 {
            let mut sums = [simd.splat(0.0); TILE];
            // Slices of one length share one bounds check.
            let rows: [&[f64]; TILE] = from_fn(
                #[inline(always)]
                |i| &rows[i][..strip.len()],
            );
            for (k, right) in strip.iter().enumerate() {
                for (sum, row) in sums.iter_mut().zip(rows) {
                    *sum = simd.mul_add(simd.splat(row[k]), simd.load(right), *sum);
                }
            }
            for (square, sum) in squares.iter_mut().zip(sums) {
                *square = simd.mul_add(sum, sum, *square);
            }
        }
        out.iter_mut().zip(simd.array(simd.sums(squares))).for_each(|(out, norm)| *out = norm);
    }
}
