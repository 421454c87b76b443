//! Vectors of `f32`, stored in whole cache lines.
//!
//! Loops over [`Lanes`] are compiled for each instruction set by `dispatch!`. They use no fused
//! multiply-add and fix the order of every sum, so they round alike in every kernel.

// Loops over lanes go by index, which is what the compiler turns into single instructions.
#![allow(clippy::needless_range_loop)]

use std::ops::{Add, Index, IndexMut, Mul, Sub};

use serde::{Deserialize, Serialize};

use crate::kernels::{LANES, Simd, dispatch};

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
    pub fn with(mut self, other: Self, combine: impl Fn(f32, f32) -> f32) -> Self {
        for i in 0..WIDTH {
            self.0[i] = combine(self.0[i], other.0[i]);
        }
        self
    }

    #[inline(always)]
    pub fn min(self, other: Self) -> Self {
        self.with(other, |a, b| if a < b { a } else { b })
    }

    /// The sum of its two halves.
    #[inline(always)]
    pub fn folded(self) -> [f32; LANES] {
        let mut half = [0.0; LANES];
        for i in 0..LANES {
            half[i] = self.0[i] + self.0[LANES + i];
        }
        half
    }

    #[inline(always)]
    pub fn sum(self, simd: impl Simd) -> f64 {
        simd.sum(simd.widen(&self.folded()))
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

/// `to += factor · from`, over the shorter of the two. Call it inside `dispatch!`.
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
        dispatch!(|simd| {
            let mut sum = Lanes::ZERO;
            for (&a, &b) in self.0.iter().zip(&other.0) {
                sum = sum + a * b;
            }
            sum.sum(simd)
        })
    }

    pub fn add_scaled(&mut self, factor: f32, other: &Self) {
        dispatch!(|_simd| add_scaled(&mut self.0, factor, &other.0));
    }

    /// Writes its first numbers, each times `factor`, to `out`.
    pub fn widen(&self, factor: f64, out: &mut [f64]) {
        let (whole, rest) = out.as_chunks_mut::<WIDTH>();
        dispatch!(|_simd| for (out, lanes) in whole.iter_mut().zip(&self.0) {
            for i in 0..WIDTH {
                out[i] = factor * f64::from(lanes.0[i]);
            }
        });
        for (out, i) in rest.iter_mut().zip(whole.len() * WIDTH..) {
            *out = factor * f64::from(self[i]);
        }
    }

    /// Makes this `values`, rounded.
    pub fn narrow(&mut self, values: &[f64]) {
        self.reset(values.len());
        dispatch!(|_simd| for (lanes, values) in self.0.iter_mut().zip(values.chunks(WIDTH)) {
            lanes.0.iter_mut().zip(values).for_each(|(lane, &value)| *lane = value as f32);
        });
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
