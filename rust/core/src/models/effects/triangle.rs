//! A lower triangular matrix of `f32`, and its products and solves.

// Loops over a few sums go by index, which keeps them in registers.
#![allow(clippy::needless_range_loop)]

use serde::{Deserialize, Serialize};

use super::lanes::{Lanes, Vector, WIDTH, add_scaled};
use crate::kernels::{LANES, Simd, dispatch};

/// A lower triangular matrix L, which can grow by a row. Each row is padded with zeros.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Triangle {
    size: usize,
    rows: Vec<Lanes>,
}

impl Triangle {
    #[inline(always)]
    fn start(row: usize) -> usize {
        let (band, within) = (row / WIDTH, row % WIDTH);
        (band + 1) * (band * WIDTH / 2 + within)
    }

    /// Makes this `size` rows of zeros.
    pub fn reset(&mut self, size: usize) {
        self.size = size;
        self.rows.clear();
        self.rows.resize(Self::start(size), Lanes::ZERO);
    }

    #[inline(always)]
    pub fn size(&self) -> usize {
        self.size
    }

    #[inline(always)]
    pub fn row(&self, i: usize) -> &[Lanes] {
        &self.rows[Self::start(i)..][..i / WIDTH + 1]
    }

    #[inline(always)]
    pub fn row_mut(&mut self, i: usize) -> &mut [Lanes] {
        &mut self.rows[Self::start(i)..][..i / WIDTH + 1]
    }

    #[inline(always)]
    pub fn set(&mut self, i: usize, j: usize, value: f32) {
        self.row_mut(i)[j / WIDTH].0[j % WIDTH] = value;
    }

    /// Adds a row: `before`, which is zero from the diagonal on, and then `diagonal`.
    pub fn push(&mut self, before: &Vector, diagonal: f32) {
        self.rows.extend(&before.0);
        self.size += 1;
        self.rows.resize(Self::start(self.size), Lanes::ZERO);
        self.set(self.size - 1, self.size - 1, diagonal);
    }

    /// The dot products of `x`, which is no longer than they are, with the eight rows from `first`.
    /// The last row stands in for any that are missing.
    #[inline(always)]
    fn eight_dots<S: Simd>(&self, simd: S, first: usize, x: &[Lanes]) -> [f64; LANES] {
        let mut totals = [simd.splat(0.0); LANES];
        for half in [0, 4] {
            let (mut rows, mut sums) = ([x; 4], [Lanes::ZERO; 4]);
            for i in 0..4 {
                rows[i] = &self.row((first + half + i).min(self.size - 1))[..x.len()];
            }
            for j in 0..x.len() {
                for i in 0..4 {
                    sums[i] = sums[i] + rows[i][j] * x[j];
                }
            }
            for i in 0..4 {
                totals[half + i] = simd.widen(&sums[i].folded());
            }
        }
        simd.array(simd.sums(totals))
    }

    /// Zeros what lies past the end of a vector of this size.
    fn trim(&self, vector: &mut Vector) {
        (self.size..vector.0.len() * WIDTH).for_each(|i| vector[i] = 0.0);
    }

    /// `out = L x`.
    pub fn times(&self, x: &Vector, out: &mut Vector) {
        out.grow(self.size);
        dispatch!(|simd| for first in (0..self.size).step_by(LANES) {
            let dots = self.eight_dots(simd, first, &x.0[..=first / WIDTH]);
            let out = &mut out.0[first / WIDTH].0[first % WIDTH / LANES * LANES..][..LANES];
            for i in 0..LANES {
                out[i] = dots[i] as f32;
            }
        });
        self.trim(out);
    }

    /// ‖L x‖² for [`WIDTH`] vectors x, which lie side by side in `xs`, padded to a multiple of 4.
    pub fn squared_lengths(&self, xs: &[Lanes]) -> Lanes {
        dispatch!(|_simd| {
            let mut total = Lanes::ZERO;
            for first in (0..self.size).step_by(4) {
                let (mut rows, mut sums) = ([self.row(first); 4], [Lanes::ZERO; 4]);
                for i in 1..4 {
                    rows[i] = self.row((first + i).min(self.size - 1));
                }
                for (band, xs) in xs[..first + 4].chunks(WIDTH).enumerate() {
                    let entries = [&rows[0][band], &rows[1][band], &rows[2][band], &rows[3][band]];
                    for (j, &x) in (0..WIDTH).zip(xs) {
                        for i in 0..4 {
                            sums[i] = sums[i] + x * entries[i].0[j];
                        }
                    }
                }
                for i in 0..4 {
                    if first + i < self.size {
                        total = total + sums[i] * sums[i];
                    }
                }
            }
            total
        })
    }

    /// `out = Lᵀ x`.
    pub fn transpose_times(&self, x: &Vector, out: &mut Vector) {
        out.reset(self.size);
        dispatch!(|_simd| for i in 0..self.size {
            add_scaled(&mut out.0, x[i], self.row(i));
        });
    }

    /// `out = L⁻¹ x`.
    pub fn solve(&self, x: &Vector, out: &mut Vector) {
        out.reset(self.size);
        dispatch!(|simd| for first in (0..self.size).step_by(LANES) {
            // What is still to be solved for is zero so far.
            let dots = self.eight_dots(simd, first, &out.0[..first.div_ceil(WIDTH)]);
            let (band, within) = (first / WIDTH, first % WIDTH / LANES * LANES);
            let solved = &mut out.0[band].0[within..][..LANES];
            for i in 0..LANES {
                if first + i < self.size {
                    let row = &self.row(first + i)[band].0[within..][..LANES];
                    let mut left = x[first + i] - dots[i] as f32;
                    for j in 0..i {
                        left -= row[j] * solved[j];
                    }
                    solved[i] = left * row[i].recip();
                }
            }
        });
    }

    /// `out = L⁻ᵀ x`. It uses `x` up.
    pub fn transpose_solve(&self, x: &mut Vector, out: &mut Vector) {
        out.reset(self.size);
        dispatch!(|_simd| for i in (0..self.size).rev() {
            let row = self.row(i);
            out[i] = x[i] / row[i / WIDTH].0[i % WIDTH];
            add_scaled(&mut x.0, -out[i], row);
        });
    }

    pub fn is_sound(&self) -> bool {
        self.size <= self.rows.len()
            && self.rows.len() == Self::start(self.size)
            && Lanes::are_finite(&self.rows)
    }
}
