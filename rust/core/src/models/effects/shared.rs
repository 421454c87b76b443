//! The effect that all arms share: what suits whom, also for arms that were never shown.
//!
//! Its features are the products of a context's vector and an arm's profile, each of which starts
//! with a 1. They fall into four groups, each with one prior variance: the constant, the profile
//! alone, the context alone, and the true products. The constant's is small and fixed. So unless
//! many arms say otherwise, an arm is expected to pay what the policy earns, which is optimistic.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::axes::Axes;
use super::backfit::{Backfit, Effect};
use super::batch::{self, Sums};
use super::catalogue::Profiles;
use super::history::GONE;
use super::lanes::Vector;
use super::layout::Point;
use super::pace::Pace;
use super::regression::{Estimate, Evidence, Regression, Workspace};

use crate::linalg::Dense;
use crate::{Random, Result};

pub type Priors = [f64; 4];
pub const START: Priors = [0.005, 0.02, 0.02, 0.02];
/// The most features, and the most axes of a context.
const MOST_FEATURES: usize = 1200;
const MOST_AXES: usize = 64;
/// The updates of the priors in a refit.
const STEPS: usize = 2;

/// How many axes of a context it can take, beside profiles of this size, after so many rows.
pub fn room_for_axes(profile: usize, rows: usize) -> usize {
    ((2 * rows).clamp(256, MOST_FEATURES) / profile - 1).min(MOST_AXES)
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

/// The rows of a refit, as the shared effect sees them.
pub struct Rows<'a> {
    pub axes: &'a Axes,
    pub points: &'a [Point],
    pub profiles: &'a Profiles,
    /// The rows of each slot.
    pub slots: &'a BTreeMap<u32, Vec<usize>>,
    /// The prior variance of an arm's own constant.
    pub spread: f64,
}

/// Sums over one arm's rows, each weighed by its precision.
#[derive(Default)]
struct Totals {
    /// The prior variance of the arm's constant.
    spread: f64,
    weight: f64,
    /// What the arm's own effects took, and what is left with that put back.
    own: f64,
    target: f64,
}

impl Rows<'_> {
    fn shape(&self) -> (usize, usize) {
        (self.axes.size(), self.profiles.size())
    }

    fn size(&self) -> usize {
        self.axes.size() * self.profiles.size()
    }

    /// What makes a row's features, and about the steps that it takes.
    fn features(&self) -> (impl FnMut(usize, &mut Vector), usize) {
        let (mut context, mut profile) = Default::default();
        let make = move |row: usize, out: &mut Vector| {
            self.axes.project(&self.points[row], &mut context);
            self.profiles.read(row, &mut profile);
            multiply(self.shape(), &context, &profile, out);
        };
        (make, 50 + self.size() + self.points.first().map_or(0, |point| self.axes.steps(point)))
    }

    /// Adds an arm's rows to `sums`, with its constant integrated out: a share of the arm's means
    /// is taken from each of them.
    async fn add(
        &self,
        slot: u32,
        sums: &mut Sums,
        backfit: &Backfit,
        pace: &mut Pace,
    ) -> Result<Totals> {
        let ((mut make, steps), rows) = (self.features(), &self.slots[&slot]);
        let (mut features, mut total) = (Vector::default(), Vector::zeros(self.size()));
        let mut totals = Totals { spread: self.spread, ..Totals::default() };
        for &row in rows {
            let seen = backfit.observation(row, Effect::SHARED);
            let own = backfit.forecast(row, Effect::CURVE) + backfit.forecast(row, Effect::LEVEL);
            make(row, &mut features);
            total.add_scaled(seen.noise.recip() as f32, &features);
            totals.weight += seen.noise.recip();
            totals.own += own.mean / seen.noise;
            totals.target += (seen.target + own.mean) / seen.noise;
            pace.spend(steps).await;
        }
        if slot == GONE {
            // These are of many arms, each of which keeps the forecasts that it had.
            totals = Totals { weight: totals.weight, ..Totals::default() };
        }
        let share = (1.0 - (1.0 + totals.spread * totals.weight).sqrt().recip()) / totals.weight;
        for &row in rows {
            let mut seen = backfit.observation(row, Effect::SHARED);
            seen.target += totals.own / totals.weight - share * totals.target;
            make(row, &mut features);
            features.add_scaled(-share as f32, &total);
            pace.spend(steps + sums.add(&features, seen)?).await;
        }
        Ok(totals)
    }
}

impl Totals {
    /// Notes the forecasts of an arm's rows, and moves its curve by the change in its constant.
    async fn note(
        &self,
        rows: &[usize],
        forecasts: &[Estimate],
        backfit: &mut Backfit,
        pace: &mut Pace,
    ) {
        let mut left = self.target;
        for &row in rows {
            left -= forecasts[row].mean / backfit.observation(row, Effect::SHARED).noise;
            pace.spend(20).await;
        }
        let shift = self.spread * left / (1.0 + self.spread * self.weight) - self.own / self.weight;
        for &row in rows {
            let curve = backfit.forecast(row, Effect::CURVE);
            backfit.note(row, Effect::CURVE, Estimate { mean: curve.mean + shift, ..curve });
            // The more other rows the arm has, the more of this doubt its constant takes up.
            let others = self.weight - backfit.observation(row, Effect::SHARED).noise.recip();
            let variance = forecasts[row].variance / (1.0 + self.spread * others.max(0.0));
            backfit.note_fitted(row, Effect::SHARED, Estimate { variance, ..forecasts[row] });
            pace.spend(50).await;
        }
    }
}

impl Shared {
    /// Fits `rows`, and improves `priors`.
    ///
    /// An arm's own constant and its profile's effect can stand in for each other, and fitted in
    /// turn they would take very long to settle. So the constants are integrated out here.
    pub async fn fit(
        rows: Rows<'_>,
        priors: &mut Priors,
        backfit: &mut Backfit,
        pace: &mut Pace,
    ) -> Result<Self> {
        let mut shared = Self { shape: rows.shape(), ..Self::default() };
        let (mut sums, mut totals) = (Sums::new(rows.size(), rows.points.len())?, Vec::new());
        for &slot in rows.slots.keys() {
            totals.push(rows.add(slot, &mut sums, backfit, pace).await?);
        }
        for _ in 0..STEPS {
            let add_prior = |precision: &mut Dense| {
                for i in 0..rows.size() {
                    precision.row_mut(i)[i] += priors[shared.group(i)].recip();
                }
            };
            shared.regression = sums.solve(add_prior, pace).await?;
            *priors = shared.likelier(priors);
        }
        let ((make, steps), all) = (rows.features(), 0..rows.points.len());
        let forecasts = batch::forecast(&shared.regression, all, make, steps, pace).await;
        for (rows, totals) in rows.slots.values().zip(totals) {
            totals.note(rows, &forecasts, backfit, pace).await;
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
        evidence[0] = Evidence::default();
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
