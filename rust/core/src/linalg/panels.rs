//! The lengths of the rows of a product, without storing the product.

use std::array::from_fn;

use super::dense::Dense;
use super::product::{nonzero, strips, with_tile};
use crate::Result;
use crate::kernels::aligned::{Aligned, Group};
use crate::kernels::{LANES, Simd, dispatch};
use crate::support::memory::TryCollect;

/// Rows that are taken through all the strips together. Every height of tile divides it.
const ROWS: usize = 96;

/// A right operand, cut into strips. Each ends at its last row that is not zero, which halves the
/// work for an upper triangular matrix.
pub struct Panels {
    /// The width of each strip in vectors, and its depth.
    shapes: Vec<(usize, usize)>,
    entries: Aligned,
}

impl Panels {
    pub fn of(matrix: &Dense) -> Result<Self> {
        let row = |k: usize| matrix.padded_row(k).as_chunks::<LANES>().0;
        let mut entries = Aligned::copy_of(&[], matrix.data().len())?;
        let shapes = strips(0..matrix.stride() / LANES).map(|strip| {
            let depth = nonzero(0..matrix.rows(), |k| &row(k)[strip.clone()]).end;
            for k in 0..depth {
                entries.extend(row(k)[strip.clone()].as_flattened().iter().copied());
            }
            (strip.len(), depth)
        });
        Ok(Self { shapes: shapes.try_collect_vec()?, entries })
    }

    /// Sets `out[i]` to `‖row(i) · self‖²`. Rows past the end are asked for too; any will do.
    pub fn squared_norms<'a>(&self, row: impl Fn(usize) -> &'a [f64], out: &mut [f64]) {
        for (first, out) in (0..).step_by(ROWS).zip(out.chunks_mut(ROWS)) {
            self.block(&from_fn(|i| row(first + i)), out);
        }
    }

    fn block(&self, rows: &[&[f64]; ROWS], out: &mut [f64]) {
        let (mut squares, mut entries) = ([[0.0; LANES]; ROWS], self.entries.groups());
        for (index, &(width, depth)) in self.shapes.iter().enumerate() {
            let strip;
            (strip, entries) = entries.split_at(width * depth);
            with_tile!(width, |HEIGHT, WIDTH| dispatch!(|simd| {
                let tiles = rows.as_chunks().0.iter().zip(squares.as_chunks_mut::<HEIGHT>().0);
                for (at, (tile, squares)) in tiles.take(out.len().div_ceil(HEIGHT)).enumerate() {
                    if index == 0 {
                        for later in rows.iter().skip((at + 2) * HEIGHT).take(HEIGHT) {
                            simd.prefetch_all(later, 0, later.len().min(8 * LANES));
                        }
                    }
                    add_squares(simd, tile, strip.as_chunks::<WIDTH>().0, squares);
                }
            }));
        }
        dispatch!(|simd| for (out, squares) in
            out.chunks_mut(LANES).zip(squares.as_chunks::<LANES>().0)
        {
            let mut vectors = [simd.splat(0.0); LANES];
            for i in 0..LANES {
                vectors[i] = simd.load(&squares[i]);
            }
            out.copy_from_slice(&simd.array(simd.sums(vectors))[..out.len()]);
        });
    }
}

#[inline(always)]
fn add_squares<S: Simd, const HEIGHT: usize, const WIDTH: usize>(
    simd: S,
    rows: &[&[f64]; HEIGHT],
    strip: &[[Group; WIDTH]],
    squares: &mut [Group; HEIGHT],
) {
    let mut sums = [[simd.splat(0.0); WIDTH]; HEIGHT];
    // Slices of one length share one bounds check.
    let mut rows = *rows;
    for i in 0..HEIGHT {
        rows[i] = &rows[i][..strip.len()];
    }
    for k in 0..strip.len() {
        for i in 0..HEIGHT {
            for j in 0..WIDTH {
                sums[i][j] =
                    simd.mul_add(simd.splat(rows[i][k]), simd.load(&strip[k][j]), sums[i][j]);
            }
        }
    }
    for i in 0..HEIGHT {
        for j in 0..WIDTH {
            squares[i] = simd.array(simd.mul_add(sums[i][j], sums[i][j], simd.load(&squares[i])));
        }
    }
}
