//! The matrix product behind nearly all of a solver's time.

use std::ops::Range;

use super::dense::Dense;
use crate::Kernel;
use crate::kernels::aligned::Group;
use crate::kernels::{LANES, Simd, dispatch};

/// Rows of the right operand that are used at a time, so that they stay in cache.
pub(super) const DEPTH: usize = 128;
/// The most vectors across a tile. Eight rows of three fill the registers of AVX-512.
pub(super) const WIDEST: usize = 3;

/// The left operand of a product: entry `(i, k)` is at `i · row_step + k · depth_step`.
#[derive(Clone, Copy)]
pub struct Strided<'a> {
    data: &'a [f64],
    row_step: usize,
    depth_step: usize,
}

impl<'a> Strided<'a> {
    /// A row-major matrix.
    pub fn rows(data: &'a [f64], stride: usize) -> Self {
        Self { data, row_step: stride, depth_step: 1 }
    }

    /// The transpose of a row-major matrix.
    pub fn columns(data: &'a [f64], stride: usize) -> Self {
        Self { data, row_step: 1, depth_step: stride }
    }

    /// What is left after the first `rows` rows and the first `depth` columns.
    #[inline(always)]
    pub(super) fn skip(self, rows: usize, depth: usize) -> Self {
        Self { data: &self.data[rows * self.row_step + depth * self.depth_step..], ..self }
    }
}

/// The entries of a product that are wanted. Others in the same tile may change too.
#[derive(Clone, Copy)]
pub struct Part {
    /// A multiple of [`LANES`].
    first_column: usize,
    upper: bool,
}

impl Part {
    pub const ALL: Self = Self::columns_from(0);

    pub const fn columns_from(first_column: usize) -> Self {
        Self { first_column, upper: false }
    }

    /// Row `i` from column `first_column + i` on.
    pub const fn upper_from(first_column: usize) -> Self {
        Self { first_column, upper: true }
    }
}

/// How many vectors across a tile can be, if its sums are to stay in registers.
#[inline]
pub fn tile_width() -> usize {
    if Kernel::current().name().starts_with("avx512") { WIDEST } else { 1 }
}

/// Cuts some columns, counted in vectors, into strips as wide as the registers allow.
pub(super) fn strips(mut columns: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let widest = tile_width();
    std::iter::from_fn(move || {
        let width = widest.min(if columns.len() == 4 { 2 } else { columns.len() });
        columns.start += width;
        (width > 0).then(|| columns.start - width..columns.start)
    })
}

/// Evaluates `$body` with the constants `$HEIGHT` and `$WIDTH` set to the shape of a full tile.
macro_rules! with_tile {
    ($width:expr, |$HEIGHT:ident, $WIDTH:ident| $body:expr) => {
        match $width {
            1 => $crate::linalg::product::with_tile!(@ $HEIGHT = 6, $WIDTH = 1, $body),
            2 => $crate::linalg::product::with_tile!(@ $HEIGHT = 8, $WIDTH = 2, $body),
            _ => $crate::linalg::product::with_tile!(@ $HEIGHT = 8, $WIDTH = 3, $body),
        }
    };
    (@ $HEIGHT:ident = $height:literal, $WIDTH:ident = $width:literal, $body:expr) => {{
        const $HEIGHT: usize = $height;
        const $WIDTH: usize = $width;
        $body
    }};
}
pub(super) use with_tile;

/// `out += sign · left · right`. `out` and `right` are row-major with the same `stride`, which is
/// a multiple of [`LANES`].
///
/// Each entry is summed in an order that does not depend on its row, so equal rows stay equal.
pub fn add_product(
    out: &mut [f64],
    sign: f64,
    left: Strided,
    right: &[f64],
    stride: usize,
    part: Part,
) {
    #[repr(align(64))]
    struct Packed([Group; WIDEST * DEPTH]);

    let (out, right, stride) = (out.as_chunks_mut().0, right.as_chunks().0, stride / LANES);
    let (all_rows, total_depth) = (out.len() / stride, right.len() / stride);
    // Long rows lie so far apart that they evict each other, unless a strip is copied out first.
    let mut packed = None;
    if stride >= 8 && all_rows >= 24 {
        packed = Some(Packed([[0.0; LANES]; WIDEST * DEPTH]));
    }
    for start in (0..total_depth).step_by(DEPTH) {
        for strip in strips(part.first_column / LANES..stride) {
            let row = |k: usize| &right[k * stride..][strip.clone()];
            let depth = nonzero(start..total_depth.min(start + DEPTH), row);
            if depth.is_empty() {
                continue;
            }
            let rows = if part.upper { strip.end * LANES - part.first_column } else { all_rows };
            let mut tiles = Tiles {
                out: &mut out[strip.start..],
                stride,
                sign,
                left: left.skip(0, depth.start),
                right: &right[depth.start * stride + strip.start..],
                right_step: stride,
                depth: depth.len(),
            };
            let (rows, packed) = (rows.min(all_rows), packed.as_mut().map(|packed| &mut packed.0));
            with_tile!(strip.len(), |HEIGHT, WIDTH| dispatch!(|simd| {
                if let Some(packed) = packed {
                    tiles.pack::<WIDTH>(packed);
                }
                tiles.add::<_, HEIGHT, WIDTH>(simd, rows);
            }));
        }
    }
}

/// The largest entry in each row of `left · right`, where the padding of `right` counts as columns.
/// `left` must have `ROWS` rows, a multiple of 24, so that every tile is full.
pub fn largest_products<const ROWS: usize>(left: &Dense, right: &Dense) -> [f64; ROWS] {
    let (groups, stride) = (right.data().as_chunks().0, right.stride() / LANES);
    let (left, depth) = (Strided::rows(left.data(), left.stride()), right.rows());
    let mut largest = [[f64::NEG_INFINITY; LANES]; ROWS];
    for strip in strips(0..stride) {
        let right = &groups[strip.start..];
        with_tile!(strip.len(), |HEIGHT, WIDTH| dispatch!(|simd| {
            for (tile, largest) in largest.as_chunks_mut::<HEIGHT>().0.iter_mut().enumerate() {
                let mut sums = [[simd.splat(0.0); WIDTH]; HEIGHT];
                accumulate(simd, &mut sums, left.skip(tile * HEIGHT, 0), right, stride, depth);
                for i in 0..HEIGHT {
                    for j in 0..WIDTH {
                        largest[i] = simd.array(simd.max(simd.load(&largest[i]), sums[i][j]));
                    }
                }
            }
        }));
    }
    let mut out = [0.0; ROWS];
    dispatch!(|simd| for i in 0..ROWS {
        out[i] = simd.largest(simd.load(&largest[i]));
    });
    out
}

/// `depth` without the rows at either end that are zero. This halves the work for a triangular
/// matrix.
pub(super) fn nonzero<'a>(
    mut depth: Range<usize>,
    row: impl Fn(usize) -> &'a [Group],
) -> Range<usize> {
    let used =
        |&k: &usize| row(k).as_flattened().iter().fold(0, |bits, x| bits | x.to_bits()) << 1 != 0;
    match depth.find(used) {
        Some(first) => first..depth.rfind(used).unwrap_or(first) + 1,
        None => 0..0,
    }
}

/// One strip of a product. Strides are counted in vectors.
struct Tiles<'a> {
    out: &'a mut [Group],
    stride: usize,
    sign: f64,
    left: Strided<'a>,
    right: &'a [Group],
    right_step: usize,
    depth: usize,
}

impl<'a> Tiles<'a> {
    #[inline(always)]
    fn pack<const WIDTH: usize>(&mut self, packed: &'a mut [Group]) {
        for (k, to) in packed.as_chunks_mut::<WIDTH>().0[..self.depth].iter_mut().enumerate() {
            to.copy_from_slice(&self.right[k * self.right_step..][..WIDTH]);
        }
        (self.right, self.right_step) = (packed, WIDTH);
    }

    #[inline(always)]
    fn add<S: Simd, const HEIGHT: usize, const WIDTH: usize>(&mut self, simd: S, rows: usize) {
        let mut row = 0;
        while row + HEIGHT <= rows {
            self.tile::<S, HEIGHT, WIDTH>(simd, row);
            row += HEIGHT;
        }
        while row + 2 <= rows {
            self.tile::<S, 2, WIDTH>(simd, row);
            row += 2;
        }
        if row < rows {
            self.tile::<S, 1, WIDTH>(simd, row);
        }
    }

    #[inline(always)]
    fn tile<S: Simd, const HEIGHT: usize, const WIDTH: usize>(&mut self, simd: S, row: usize) {
        for i in 0..HEIGHT {
            simd.prefetch_all(self.out, (row + i) * self.stride, WIDTH);
        }
        let mut sums = [[simd.splat(0.0); WIDTH]; HEIGHT];
        let left = self.left.skip(row, 0);
        accumulate(simd, &mut sums, left, self.right, self.right_step, self.depth);
        let (stride, sign) = (self.stride, simd.splat(self.sign));
        for i in 0..HEIGHT {
            let out = &mut self.out[(row + i) * stride..][..WIDTH];
            for j in 0..WIDTH {
                out[j] = simd.array(simd.mul_add(sign, sums[i][j], simd.load(&out[j])));
            }
        }
    }
}

/// `sums += left · right` over the first `depth` rows of `right`, which are `right_step` apart.
#[inline(always)]
pub(super) fn accumulate<S: Simd, const HEIGHT: usize, const WIDTH: usize>(
    simd: S,
    sums: &mut [[S::Vector; WIDTH]; HEIGHT],
    left: Strided,
    right: &[Group],
    right_step: usize,
    depth: usize,
) {
    let Strided { data, row_step, depth_step } = left;
    // Slices of one length share one bounds check.
    let len = (depth * depth_step + 1).saturating_sub(depth_step);
    let mut left = [&data[..len]; HEIGHT];
    for i in 0..HEIGHT {
        left[i] = &data[i * row_step..][..len];
    }
    for k in 0..depth {
        let right = &right[k * right_step..][..WIDTH];
        for i in 0..HEIGHT {
            let factor = simd.splat(left[i][k * depth_step]);
            for j in 0..WIDTH {
                sums[i][j] = simd.mul_add(factor, simd.load(&right[j]), sums[i][j]);
            }
        }
    }
}
