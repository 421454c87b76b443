//! Vectors and triangles of `f32`, stored in whole cache lines.
//!
//! Loops over [`Lanes`] are compiled for each instruction set by `dispatch!`. They use no fused
//! multiply-add and fix the order of every sum, so they round alike in every kernel.

// Loops over lanes go by index, which is what the compiler turns into single instructions.
#![allow(clippy::needless_range_loop)]

use std::ops::{Add, Index, IndexMut, Mul, Sub};

use serde::{Deserialize, Serialize};

use crate::kernels::dispatch;

pub const WIDTH: usize = 16;

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
#[repr(align(64))]
pub struct Lanes(pub [f32; WIDTH]);

impl Lanes {
    pub const ZERO: Self = Self([0.0; WIDTH]);

    #[inline(always)]
    pub fn splat(value: f32) -> Self {
        Self([value; WIDTH])
    }

    #[inline(always)]
    fn with(mut self, other: Self, combine: impl Fn(f32, f32) -> f32) -> Self {
        for i in 0..WIDTH {
            self.0[i] = combine(self.0[i], other.0[i]);
        }
        self
    }

    #[inline(always)]
    pub fn min(self, other: Self) -> Self {
        self.with(other, |a, b| if a < b { a } else { b })
    }

    #[inline(always)]
    pub fn sum(self) -> f32 {
        // Without the barrier, the compiler narrows the caller's loop to suit the last additions.
        let mut a = std::hint::black_box(self).0;
        for half in [8, 4, 2, 1] {
            for i in 0..half {
                a[i] += a[i + half];
            }
        }
        a[0]
    }

    /// exp(−x), to about seven digits, for x that is not negative.
    #[inline(always)]
    pub fn decay(self) -> Self {
        // Adding this leaves the nearest whole number in the lowest bits.
        const ROUND: f32 = 12_582_912.0;
        const SERIES: [f32; 6] = [1.339_8e-3, 9.618_4e-3, 5.550_33e-2, 0.240_226_5, LN_2, 1.0];
        use std::f32::consts::{LN_2, LOG2_E};
        let power = self.min(Self::splat(30.0)) * -LOG2_E;
        let whole = power + Self::splat(ROUND);
        let part = power - (whole - Self::splat(ROUND));
        let mut series = Self::splat(1.535_3e-4);
        for term in SERIES {
            series = series * part + Self::splat(term);
        }
        series.with(whole, |a, b| f32::from_bits(a.to_bits().wrapping_add(b.to_bits() << 23)))
    }

    pub fn are_finite(all: &[Self]) -> bool {
        all.iter().all(|lanes| lanes.0.iter().all(|value| value.is_finite()))
    }
}

macro_rules! lane_by_lane {
    ($($operator:ident $method:ident),*) => {$(
        impl $operator for Lanes {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                self.with(other, f32::$method)
            }
        }
    )*};
}
lane_by_lane!(Add add, Sub sub, Mul mul);

impl Mul<f32> for Lanes {
    type Output = Self;

    #[inline(always)]
    fn mul(self, factor: f32) -> Self {
        self * Self::splat(factor)
    }
}

/// The dot product, over the shorter of the two. Call it inside `dispatch!`.
#[inline(always)]
pub fn dot(a: &[Lanes], b: &[Lanes]) -> f32 {
    let mut sum = Lanes::ZERO;
    for (&a, &b) in a.iter().zip(b) {
        sum = sum + a * b;
    }
    sum.sum()
}

/// `to += factor · from`, likewise.
#[inline(always)]
pub fn add_scaled(to: &mut [Lanes], factor: f32, from: &[Lanes]) {
    for (to, &from) in to.iter_mut().zip(from) {
        *to = *to + from * factor;
    }
}

/// Numbers, padded to whole [`Lanes`]. Its user knows how many count.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Vector(pub Vec<Lanes>);

impl Vector {
    pub fn zeros(len: usize) -> Self {
        Self(vec![Lanes::ZERO; len.div_ceil(WIDTH)])
    }

    /// Makes this `len` zeros.
    #[inline]
    pub fn reset(&mut self, len: usize) {
        self.0.clear();
        self.grow(len);
    }

    #[inline]
    pub fn grow(&mut self, len: usize) {
        self.0.resize(len.div_ceil(WIDTH), Lanes::ZERO);
    }

    pub fn iter(&self) -> impl Iterator<Item = f32> {
        self.0.iter().flat_map(|lanes| lanes.0)
    }

    pub fn dot(&self, other: &Self) -> f64 {
        dispatch!(|_simd| dot(&self.0, &other.0)).into()
    }

    pub fn add_scaled(&mut self, factor: f32, other: &Self) {
        dispatch!(|_simd| add_scaled(&mut self.0, factor, &other.0));
    }

    pub fn is_sound(&self, len: usize) -> bool {
        self.0.len() == len.div_ceil(WIDTH) && Lanes::are_finite(&self.0)
    }
}

impl Index<usize> for Vector {
    type Output = f32;

    #[inline(always)]
    fn index(&self, i: usize) -> &f32 {
        &self.0[i / WIDTH].0[i % WIDTH]
    }
}

impl IndexMut<usize> for Vector {
    #[inline(always)]
    fn index_mut(&mut self, i: usize) -> &mut f32 {
        &mut self.0[i / WIDTH].0[i % WIDTH]
    }
}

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

    /// `out = L x`.
    pub fn times(&self, x: &Vector, out: &mut Vector) {
        out.reset(self.size);
        dispatch!(|_simd| for i in 0..self.size {
            out[i] = dot(self.row(i), &x.0);
        });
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
        dispatch!(|_simd| for band in 0..self.size.div_ceil(WIDTH) {
            let (first, mut left) = (band * WIDTH, x.0[band].0);
            let height = WIDTH.min(self.size - first);
            for i in 0..height {
                left[i] -= dot(self.row(first + i), &out.0[..band]);
            }
            for i in 0..height {
                let row = &self.row(first + i)[band].0;
                for j in 0..i {
                    left[i] -= row[j] * left[j];
                }
                left[i] /= row[i];
                out.0[band].0[i] = left[i];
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
