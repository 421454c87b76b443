//! The Bayesian linear regression that each effect is.
//!
//! It differs from [`crate::Posterior`] in what it is for: each row has its own noise, features can
//! be added, and single precision will do, since every refit starts afresh.

use std::ops::Add;

use serde::{Deserialize, Serialize};

use super::lanes::{Lanes, Vector, WIDTH};
use super::pace::PER_STEP;
use super::triangle::Triangle;
use crate::Random;
use crate::kernels::dispatch;

/// A normal belief about one number. Effects are independent, so their estimates add.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Estimate {
    pub mean: f64,
    pub variance: f64,
}

impl Add for Estimate {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { mean: self.mean + other.mean, variance: self.variance + other.variance }
    }
}

impl Estimate {
    /// The same in new units, of which an old one is `ratio`.
    pub fn rescaled(self, ratio: f64) -> Self {
        Self { mean: self.mean * ratio, variance: self.variance * ratio * ratio }
    }

    pub fn is_sound(&self) -> bool {
        self.mean.is_finite() && (0.0..f64::INFINITY).contains(&self.variance)
    }
}

/// What one row tells one effect: the reward less the other effects, and how far that may be off.
#[derive(Debug, Clone, Copy)]
pub struct Observation {
    pub target: f64,
    pub noise: f64,
}

/// Coefficients that are normal, with covariance `factorᵀ factor`.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Regression {
    pub factor: Triangle,
    pub mean: Vector,
}

/// Room for one row's features, and for what a regression makes of them.
#[derive(Debug, Default)]
pub struct Workspace {
    pub features: Vector,
    /// The factor times the features.
    pub image: Vector,
    pub spare: Vector,
}

impl Regression {
    /// Makes this the prior, in which coefficients are independent and have mean 0.
    pub fn reset(&mut self, size: usize, variance: impl Fn(usize) -> f64) {
        self.mean.reset(size);
        self.factor.reset(size);
        (0..size).for_each(|i| self.factor.set(i, i, variance(i).sqrt() as f32));
    }

    pub fn size(&self) -> usize {
        self.factor.size()
    }

    /// The steps that a forecast takes at this size.
    pub fn steps(size: usize) -> usize {
        20 + 3 * size + size * size / (2 * PER_STEP)
    }

    /// The belief at `work.features`.
    pub fn forecast(&self, work: &mut Workspace) -> Estimate {
        self.factor.times(&work.features, &mut work.image);
        Estimate { mean: self.mean.dot(&work.features), variance: work.image.dot(&work.image) }
    }

    /// Learns from the row that was last forecast in `work`, by Carlson's square-root update.
    pub fn learn(&mut self, seen: Observation, work: &mut Workspace) {
        let error = seen.target - self.mean.dot(&work.features);
        let (gain, mut total) = (&mut work.spare, seen.noise as f32);
        gain.reset(self.size());
        dispatch!(|_simd| for (band, images) in work.image.0.iter().enumerate() {
            // The variance of the reward, before and after each source of doubt is counted.
            let mut before = Lanes::ZERO;
            for (before, image) in before.0.iter_mut().zip(&images.0) {
                (*before, total) = (total, total + image * image);
            }
            let kept = before.with(before + *images * *images, |a, b| (a / b).sqrt());
            let taken = (kept * *images).with(before, |a, b| a / b);
            for i in 0..WIDTH.min(self.size() - band * WIDTH) {
                let (image, kept, taken) = (images.0[i], kept.0[i], taken.0[i]);
                for (entry, gain) in
                    self.factor.row_mut(band * WIDTH + i).iter_mut().zip(&mut gain.0)
                {
                    (*entry, *gain) = (*entry * kept - *gain * taken, *gain + *entry * image);
                }
            }
        });
        self.mean.add_scaled(error as f32 / total, gain);
    }

    /// Adds a coefficient, and an independent source of doubt that moves the old ones by `before`
    /// and the new one by `own`.
    pub fn grow(&mut self, before: &Vector, own: f32) {
        self.factor.push(before, own);
        self.mean.grow(self.size());
    }

    /// Leaves in `work.spare` a draw of the coefficients, less their mean.
    pub fn deviate(&self, random: &mut Random, work: &mut Workspace) {
        work.image.reset(self.size());
        (0..self.size()).for_each(|i| work.image[i] = random.normal() as f32);
        self.factor.transpose_times(&work.image, &mut work.spare);
    }

    /// Each coefficient's variance.
    pub fn variances(&self, out: &mut Vector) {
        out.reset(self.size());
        dispatch!(|_simd| for i in 0..self.size() {
            for (sum, &entry) in out.0.iter_mut().zip(self.factor.row(i)) {
                *sum = *sum + entry * entry;
            }
        });
    }

    pub fn is_sound(&self, size: usize) -> bool {
        self.factor.is_sound() && self.size() == size && self.mean.is_sound(size)
    }
}

/// MacKay's update of the prior variance that a group of coefficients shares.
#[derive(Debug, Clone, Copy, Default)]
pub struct Evidence {
    squares: f64,
    /// How many coefficients the rows determine, in effect.
    known: f64,
}

impl Evidence {
    pub fn add(&mut self, coefficient: Estimate, prior: f64) {
        self.squares += coefficient.mean * coefficient.mean;
        self.known += (1.0 - coefficient.variance / prior).max(0.0);
    }

    /// The new prior variance. `start` counts as one more coefficient.
    pub fn variance(&self, start: f64) -> f64 {
        ((self.squares + start) / (self.known + 1.0)).min(100.0)
    }
}
