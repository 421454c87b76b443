//! How alike an arm's rewards are expected to be in two contexts, and the loop that compares one
//! context with many.

use serde::{Deserialize, Serialize};

use super::lanes::{Lanes, Vector, WIDTH};
use super::layout::Point;
use crate::kernels::dispatch;

/// `constant + linear·⟨u, u′⟩ + similar·exp(−Σ weightⱼ·|uⱼ − u′ⱼ|)`, for centred points.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Covariance {
    pub constant: f32,
    pub linear: f32,
    pub similar: f32,
    pub weights: Vec<f32>,
}

/// A point, ready to be compared under a covariance.
#[derive(Debug, Clone, Copy)]
pub struct Query<'a> {
    pub covariance: &'a Covariance,
    point: &'a Point,
    /// Its weighted distance from the point whose columns are all zero.
    mass: f32,
    /// The length of the centred point.
    pub length: f32,
    /// Its covariance with itself.
    pub variance: f64,
}

impl Covariance {
    pub fn query<'a>(&'a self, point: &'a Point) -> Query<'a> {
        let (mut mass, mut square) = (0.0, 0.0);
        for &(column, value) in &point.entries {
            mass += self.weights[column as usize] * value;
            square += value * value;
        }
        let square = (square - 2.0 * point.offset).max(0.0);
        let variance = (self.constant + self.linear * square + self.similar).into();
        Query { covariance: self, point, mass, length: square.sqrt(), variance }
    }

    pub fn is_sound(&self, columns: usize) -> bool {
        let mut numbers = self.weights.iter().chain([&self.constant, &self.linear, &self.similar]);
        self.weights.len() == columns && numbers.all(|x| (0.0..f32::INFINITY).contains(x))
    }
}

impl Query<'_> {
    /// About the steps of comparing it with `count` centres.
    pub fn steps(&self, count: usize) -> usize {
        20 + count.div_ceil(WIDTH) * (10 + 3 * self.point.entries.len() / 2)
    }

    /// Its centred dot products with a block of centres, and its similarities to them.
    ///
    /// No value is negative, so |a − b| = a + b − 2·min(a, b), and only its own columns are read.
    #[inline(always)]
    fn compare(&self, block: &[Lanes]) -> (Lanes, Lanes) {
        let (weights, (mut dot, mut overlap)) = (&self.covariance.weights, Default::default());
        let (columns, ends) = block.split_at(weights.len());
        for &(column, value) in &self.point.entries {
            let (centres, value) = (columns[column as usize], Lanes::splat(value));
            dot = centres * value + dot;
            overlap = centres.min(value) * weights[column as usize] + overlap;
        }
        let distance = ends[1] + Lanes::splat(self.mass) - (overlap + overlap);
        (dot - ends[0] - Lanes::splat(self.point.offset), distance.decay())
    }

    #[inline(always)]
    fn with(&self, block: &[Lanes]) -> Lanes {
        let (Covariance { constant, linear, similar, .. }, (dot, similarity)) =
            (self.covariance, self.compare(block));
        dot * *linear + similarity * *similar + Lanes::splat(*constant)
    }
}

/// Points that others are compared with. A block holds [`WIDTH`] of them side by side: each column
/// in turn, then their offsets and their masses. Results for its empty lanes mean nothing.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Centres {
    len: usize,
    /// The greatest length of any, centred.
    pub reach: f32,
    blocks: Vec<Lanes>,
}

impl Centres {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn push(&mut self, query: &Query) {
        let (columns, lane) = (query.covariance.weights.len(), self.len % WIDTH);
        let start = self.len / WIDTH * (columns + 2);
        self.blocks.resize(start + columns + 2, Lanes::ZERO);
        let ends = [(columns as u32, query.point.offset), (columns as u32 + 1, query.mass)];
        for &(column, value) in query.point.entries.iter().chain(&ends) {
            self.blocks[start + column as usize].0[lane] = value;
        }
        self.len += 1;
        self.reach = self.reach.max(query.length);
    }

    #[inline(always)]
    fn blocks(&self, query: &Query) -> impl Iterator<Item = &[Lanes]> {
        let size = query.covariance.weights.len() + 2;
        (0..self.len.div_ceil(WIDTH)).map(move |block| &self.blocks[block * size..][..size])
    }

    /// The covariance of `query` with each centre.
    pub fn covariances(&self, query: &Query, out: &mut Vector) {
        out.grow(self.len);
        dispatch!(|_simd| for (out, block) in out.0.iter_mut().zip(self.blocks(query)) {
            *out = query.with(block);
        });
    }

    /// The sum of those, each times its coefficient.
    pub fn combine(&self, query: &Query, coefficients: &Vector) -> f64 {
        dispatch!(|simd| {
            let mut sum = Lanes::ZERO;
            for (&coefficients, block) in coefficients.0.iter().zip(self.blocks(query)) {
                sum = sum + query.with(block) * coefficients;
            }
            sum.sum(simd)
        })
    }

    /// The centred dot product of `query` with each centre, and its similarity to it.
    pub fn compare(&self, query: &Query, dots: &mut Vector, similarities: &mut Vector) {
        dots.grow(self.len);
        similarities.grow(self.len);
        dispatch!(|_simd| for (i, block) in self.blocks(query).enumerate() {
            (dots.0[i], similarities.0[i]) = query.compare(block);
        });
    }

    /// For each column j of `query`, adds Σᵢ factorᵢ·max(uⱼ − centreᵢⱼ, 0) to `sums[j]`.
    pub fn add_excesses(&self, query: &Query, factors: &Vector, sums: &mut [Lanes]) {
        dispatch!(|_simd| for &(column, value) in &query.point.entries {
            let (mut sum, value) = (sums[column as usize], Lanes::splat(value));
            for (&factors, block) in factors.0.iter().zip(self.blocks(query)) {
                sum = sum + (value - block[column as usize].min(value)) * factors;
            }
            sums[column as usize] = sum;
        });
    }

    pub fn is_sound(&self, columns: usize) -> bool {
        self.len.div_ceil(WIDTH).checked_mul(columns + 2) == Some(self.blocks.len())
            && Lanes::are_finite(&self.blocks)
            && self.reach.is_finite()
    }
}
