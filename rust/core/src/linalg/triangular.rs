//! Substitution in a triangular matrix, for many rows at once.

use super::blocks::for_each_block;
use super::dense::Dense;
use super::product::{Strided, WIDEST, accumulate, strips, with_tile};
use crate::kernels::aligned::{Aligned, Group};
use crate::kernels::{LANES, Simd, dispatch};
use crate::{Interrupt, Result, threads};

/// The most rows that share one copy of each strip.
const ROWS: usize = 192;
/// The length beyond which so many rows outgrow a megabyte of cache, with their strip.
const LONG: usize = 512;

/// Replaces each row x by x U⁻¹, for a unit upper triangular U with the same stride.
///
/// Entry j has x₀ U₀ⱼ, x₁ U₁ⱼ, … taken from it in that order by `mul_add`, so its bits depend
/// neither on the other rows nor on the shape of the tiles.
pub fn divide_rows(rows: &mut [f64], upper: &Dense, interrupt: &mut Interrupt) -> Result<()> {
    let stride = upper.stride();
    let share =
        (rows.len() / stride).div_ceil(threads::count()).clamp(1, ROWS).next_multiple_of(24);
    for_each_block(rows, share * stride, share * stride * stride / 2, interrupt, |_, rows| {
        let mut packed = Aligned::zeros(stride * WIDEST * LANES)?;
        for strip in strips(0..stride / LANES) {
            with_tile!(strip.len(), |HEIGHT, WIDTH| dispatch!(|simd| {
                let packed = &mut packed.groups_mut().as_chunks_mut().0[..strip.end * LANES];
                pack::<_, WIDTH>(simd, upper, strip.start, packed);
                let mut tiles = rows.chunks_exact_mut(HEIGHT * stride);
                for tile in tiles.by_ref() {
                    divide_tile::<_, HEIGHT, WIDTH>(simd, tile, stride, packed);
                }
                let mut pairs = tiles.into_remainder().chunks_exact_mut(2 * stride);
                for pair in pairs.by_ref() {
                    divide_tile::<_, 2, WIDTH>(simd, pair, stride, packed);
                }
                for row in pairs.into_remainder().chunks_exact_mut(stride) {
                    divide_tile::<_, 1, WIDTH>(simd, row, stride, packed);
                }
            }));
        }
        Ok(())
    })
}

/// Copies out a strip of I − U, down to the diagonal.
#[inline(always)]
fn pack<S: Simd, const WIDTH: usize>(
    simd: S,
    upper: &Dense,
    first_group: usize,
    packed: &mut [[Group; WIDTH]],
) {
    let (groups, stride) = (upper.data().as_chunks().0, upper.stride() / LANES);
    let (within, padding) = packed.split_at_mut(packed.len().min(upper.rows()));
    padding.fill([[0.0; LANES]; WIDTH]);
    for k in 0..within.len() {
        simd.prefetch_all(groups, (k + 8) * stride + first_group, WIDTH);
        let row = &groups[k * stride + first_group..][..WIDTH];
        for j in 0..WIDTH {
            within[k][j] = simd.array(simd.sub(simd.splat(0.0), simd.load(&row[j])));
        }
    }
    for (k, row) in packed[first_group * LANES..].iter_mut().enumerate() {
        row[k / LANES][k % LANES] = 0.0;
    }
}

/// Solves for one strip of a few rows, whose earlier columns are solved.
#[inline(always)]
fn divide_tile<S: Simd, const HEIGHT: usize, const WIDTH: usize>(
    simd: S,
    rows: &mut [f64],
    stride: usize,
    packed: &[[Group; WIDTH]],
) {
    let (above, diagonal) = packed.split_at(packed.len() - WIDTH * LANES);
    let mut sums = [[simd.splat(0.0); WIDTH]; HEIGHT];
    for i in 0..HEIGHT {
        let row = &rows[i * stride + above.len()..].as_chunks().0[..WIDTH];
        for j in 0..WIDTH {
            sums[i][j] = simd.load(&row[j]);
        }
    }
    // Long rows do not all stay in cache, so those of the next tile are requested along the way.
    let stretch = if stride > LONG { 64 } else { LONG };
    for (first, above) in (0..).step_by(stretch).zip(above.chunks(stretch)) {
        if stride > LONG {
            for i in HEIGHT..2 * HEIGHT {
                simd.prefetch_all(rows, i * stride + first, stretch);
            }
        }
        let left = Strided::rows(&rows[first..], stride);
        accumulate(simd, &mut sums, left, above.as_flattened(), WIDTH, above.len());
    }
    let solved = &mut rows[above.len()..];
    substitute::<S, HEIGHT, WIDTH, 0>(simd, &mut sums, diagonal, solved, stride);
    substitute::<S, HEIGHT, WIDTH, 1>(simd, &mut sums, diagonal, solved, stride);
    substitute::<S, HEIGHT, WIDTH, 2>(simd, &mut sums, diagonal, solved, stride);
}

/// Solves for vector `J` of a tile, one lane after another, and takes it from those to its right.
#[inline(always)]
fn substitute<S: Simd, const HEIGHT: usize, const WIDTH: usize, const J: usize>(
    simd: S,
    sums: &mut [[S::Vector; WIDTH]; HEIGHT],
    diagonal: &[[Group; WIDTH]],
    solved: &mut [f64],
    stride: usize,
) {
    if J >= WIDTH {
        return;
    }
    let mut leads = [[0.0; LANES]; HEIGHT];
    for (lane, right) in diagonal[J * LANES..][..LANES].iter().enumerate() {
        for i in 0..HEIGHT {
            leads[i] = simd.array(sums[i][J]);
            let lead = simd.splat(leads[i][lane]);
            for j in J..WIDTH {
                sums[i][j] = simd.mul_add(lead, simd.load(&right[j]), sums[i][j]);
            }
        }
    }
    for i in 0..HEIGHT {
        solved[i * stride + J * LANES..][..LANES].copy_from_slice(&simd.array(sums[i][J]));
    }
}
