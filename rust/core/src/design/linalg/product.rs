//! The matrix product behind nearly all of a solver's time.

use std::array::from_fn;
use std::ops::Range;

use crate::Kernel;
use crate::kernels::{LANES, Simd, dispatch};

/// Rows of the right operand that are used at a time, so that they stay in cache.
const DEPTH: usize = 128;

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
}

/// `out += sign · left · right` in the columns from `first` on. `out` and `right` are row-major
/// with the same `stride`, which like `first` is a multiple of [`LANES`].
///
/// Each entry is summed in an order that does not depend on its row, so equal rows stay equal.
pub fn add_product(
    out: &mut [f64],
    sign: f64,
    left: Strided,
    right: &[f64],
    stride: usize,
    first: usize,
) {
    // Six rows of three vectors fill the registers of AVX-512; other sets have room for one.
    let widest = if Kernel::current().name().starts_with("avx512") { 3 } else { 1 };
    let (out, right) = (out.as_chunks_mut().0, right.as_chunks().0);
    let mut product = Product { out, sign, left, right, stride: stride / LANES };
    let total_depth = right.len() / product.stride;
    for start in (0..total_depth).step_by(DEPTH) {
        let mut column = first / LANES;
        while column < product.stride {
            let left_over = product.stride - column;
            let width = if left_over == 4 { widest.min(2) } else { widest.min(left_over) };
            let depth =
                product.nonzero(start..total_depth.min(start + DEPTH), column..column + width);
            match width {
                _ if depth.is_empty() => {}
                1 => dispatch!(|simd| product.panel::<_, 1>(simd, column, depth)),
                2 => dispatch!(|simd| product.panel::<_, 2>(simd, column, depth)),
                _ => dispatch!(|simd| product.panel::<_, 3>(simd, column, depth)),
            }
            column += width;
        }
    }
}

/// The operands, with columns counted in vectors.
struct Product<'a> {
    out: &'a mut [[f64; LANES]],
    sign: f64,
    left: Strided<'a>,
    right: &'a [[f64; LANES]],
    stride: usize,
}

impl Product<'_> {
    /// `depth` without the rows at either end that are zero in these columns of `right`.
    /// This halves the work for a triangular matrix.
    fn nonzero(&self, mut depth: Range<usize>, columns: Range<usize>) -> Range<usize> {
        let used = |k: &usize| {
            let entries = self.right[k * self.stride..][columns.clone()].as_flattened();
            entries.iter().fold(0, |bits, x| bits | x.to_bits()) << 1 != 0
        };
        match depth.find(used) {
            Some(first) => first..depth.rfind(used).unwrap_or(first) + 1,
            None => 0..0,
        }
    }

    #[inline(always)]
    fn panel<S: Simd, const WIDTH: usize>(&mut self, simd: S, column: usize, depth: Range<usize>) {
        let (rows, mut row) = (self.out.len() / self.stride, 0);
        while row + 6 <= rows {
            self.tile::<S, 6, WIDTH>(simd, row, column, depth.clone());
            row += 6;
        }
        while row + 2 <= rows {
            self.tile::<S, 2, WIDTH>(simd, row, column, depth.clone());
            row += 2;
        }
        if row < rows {
            self.tile::<S, 1, WIDTH>(simd, row, column, depth);
        }
    }

    /// One block of the result, summed in registers.
    #[inline(always)]
    fn tile<S: Simd, const HEIGHT: usize, const WIDTH: usize>(
        &mut self,
        simd: S,
        row: usize,
        column: usize,
        depth: Range<usize>,
    ) {
        let Strided { data, row_step, depth_step } = self.left;
        // Slices of one length share one bounds check.
        let len = (depth.end - 1) * depth_step + 1;
        let left: [&[f64]; HEIGHT] = from_fn(
            #[inline(always)]
            |i| &data[(row + i) * row_step..][..len],
        );
        let mut sums = [[simd.splat(0.0); WIDTH]; HEIGHT];
        for k in depth {
            let right = &self.right[k * self.stride + column..][..WIDTH];
            for (sums, left) in sums.iter_mut().zip(left) {
                let factor = simd.splat(left[k * depth_step]);
                for (sum, right) in sums.iter_mut().zip(right) {
                    *sum = simd.mul_add(factor, simd.load(right), *sum);
                }
            }
        }
        for (i, sums) in sums.into_iter().enumerate() {
            let out = &mut self.out[(row + i) * self.stride + column..][..WIDTH];
            for (out, sum) in out.iter_mut().zip(sums) {
                *out = simd.array(simd.mul_add(simd.splat(self.sign), sum, simd.load(out)));
            }
        }
    }
}
