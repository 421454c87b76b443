//! The effect that all arms share: what suits whom, also for arms that were never shown.
//!
//! Its features are the products of a context's vector and an arm's profile, each of which starts
//! with a 1. They fall into four groups, each with one prior variance: the constant, the profile
//! alone, the context alone, and the true products.

use serde::{Deserialize, Serialize};

use super::axes::Axes;
use super::backfit::{Backfit, Effect};
use super::catalogue::Profiles;
use super::knob;
use super::lanes::Vector;
use super::layout::Point;
use super::pace::Pace;
use super::regression::{Estimate, Evidence, Regression, Sums, Workspace};
use crate::{Random, Result};

pub type Priors = [f64; 4];
pub const START: Priors = [0.1, 0.02, 0.02, 0.02];
/// The most features, and the most axes of a context.
const MOST_FEATURES: usize = 1200;
const MOST_AXES: usize = 64;

/// How many axes of a context it can take, beside profiles of this size, after so many rows.
pub fn room_for_axes(profile: usize, rows: usize) -> usize {
    ((4 * rows).clamp(256, MOST_FEATURES) / profile - 1).min(MOST_AXES)
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Shared {
    /// The lengths of a context's vector and of a profile.
    shape: (usize, usize),
    pub regression: Regression,
}

impl Default for Shared {
    fn default() -> Self {
        let mut regression = Regression::default();
        regression.reset(1, |_| START[0]);
        Self { shape: (1, 1), regression }
    }
}

impl Shared {
    /// Fits all the rows, each of which has a point and a profile, and improves `priors`.
    pub async fn fit(
        axes: &Axes,
        points: &[Point],
        profiles: &Profiles,
        priors: &mut Priors,
        backfit: &mut Backfit,
        pace: &mut Pace,
    ) -> Result<Self> {
        let mut shared = Self { shape: (axes.size(), profiles.size()), ..Self::default() };
        let (shape, size) = (shared.shape, axes.size() * profiles.size());
        let (mut context, mut profile) = (Vector::default(), Vector::default());
        let mut features = |row: usize, out: &mut Vector| {
            axes.project(&points[row], &mut context);
            profiles.read(row, &mut profile);
            multiply(shape, &context, &profile, out);
        };
        let steps = size + points.first().map_or(0, |point| axes.steps(point));
        let describe = |row, out: &mut Vector| {
            features(row, out);
            backfit.observation(row, Effect::SHARED)
        };
        let sums = Sums::of(size, 0..points.len(), describe, steps, pace).await?;
        for _ in 0..knob("sharedsteps", 2.0) as usize {
            let mut sums = sums.try_clone()?;
            (0..size).for_each(|i| sums.precision.row_mut(i)[i] += priors[shared.group(i)].recip());
            shared.regression = sums.solve(pace).await?;
            *priors = shared.likelier(priors);
        }
        let mut work = Workspace::default();
        for row in 0..points.len() {
            features(row, &mut work.features);
            backfit.note_fitted(row, Effect::SHARED, shared.regression.forecast(&mut work));
            pace.spend(steps + Regression::steps(size)).await;
        }
        Ok(shared)
    }

    fn group(&self, feature: usize) -> usize {
        2 * usize::from(feature >= self.shape.1)
            + usize::from(!feature.is_multiple_of(self.shape.1))
    }

    fn likelier(&self, priors: &Priors) -> Priors {
        let (mut evidence, mut variances) = ([Evidence::default(); 4], Vector::default());
        self.regression.variances(&mut variances);
        for i in 0..self.regression.size() {
            let (mean, variance) = (self.regression.mean[i].into(), variances[i].into());
            evidence[self.group(i)].add(Estimate { mean, variance }, priors[self.group(i)]);
        }
        std::array::from_fn(|group| evidence[group].variance(START[group]))
    }

    pub fn forecast(&self, context: &Vector, profile: &Vector, work: &mut Workspace) -> Estimate {
        multiply(self.shape, context, profile, &mut work.features);
        self.regression.forecast(work)
    }

    /// Adds to `theta` the mean direction among profiles in this context.
    pub fn add_mean(&self, context: &Vector, theta: &mut Vector) {
        self.contract(1.0, &self.regression.mean, context, theta);
    }

    /// Adds `factor` times a random deviation from that mean.
    pub fn add_deviation(
        &self,
        factor: f32,
        context: &Vector,
        theta: &mut Vector,
        random: &mut Random,
        work: &mut Workspace,
    ) {
        self.regression.deviate(random, work);
        self.contract(factor, &work.spare, context, theta);
    }

    fn contract(&self, factor: f32, coefficients: &Vector, context: &Vector, theta: &mut Vector) {
        let (rows, columns) = self.shape;
        for i in 0..rows {
            let factor = factor * context[i];
            (0..columns).for_each(|k| theta[k] += factor * coefficients[i * columns + k]);
        }
    }

    /// The covariance matrix of that direction, row by row.
    pub fn covariance(&self, context: &Vector, work: &mut Workspace) -> Vec<Vector> {
        let size = self.shape.1;
        let image = |k| {
            let mut axis = Vector::zeros(size);
            axis[k] = 1.0;
            self.forecast(context, &axis, work);
            work.image.clone()
        };
        let images: Vec<_> = (0..size).map(image).collect();
        let row = |own: &Vector| {
            let mut row = Vector::zeros(size);
            (0..size).for_each(|k| row[k] = own.dot(&images[k]) as f32);
            row
        };
        images.iter().map(row).collect()
    }

    pub fn is_sound(&self, context: usize, profile: usize) -> bool {
        self.shape == (context, profile) && self.regression.is_sound(context * profile)
    }
}

fn multiply((rows, columns): (usize, usize), context: &Vector, profile: &Vector, out: &mut Vector) {
    if columns == 1 {
        return out.0.clone_from(&context.0);
    }
    out.reset(rows * columns);
    for i in 0..rows {
        (0..columns).for_each(|k| out[i * columns + k] = context[i] * profile[k]);
    }
}
