//! An arm's curve: how its reward depends on the context, in any smooth way.
//!
//! It is a Gaussian process that is seen through at most [`CENTRES`] earlier contexts. That makes
//! it a regression on the covariances with those centres, whose prior precision is their own
//! covariance matrix.

use serde::{Deserialize, Serialize};

use super::backfit::{Backfit, Effect};
use super::batch::{self, Sums};
use super::covariance::{Centres, Covariance, Query};
use super::lanes::{Lanes, Vector};
use super::layout::Point;
use super::pace::Pace;
use super::regression::{Estimate, Observation, Regression, Workspace};
use super::triangle::Triangle;
use crate::Result;
use crate::kernels::dispatch;
use crate::linalg::Dense;

pub const CENTRES: usize = 256;
/// A context becomes a centre only if the others miss more than this share of its variance.
const TOLERANCE: f64 = 3e-4;
/// The share of its variance that a centre has to itself, which outweighs rounding.
const NUGGET: f64 = 2e-5;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Curve {
    centres: Centres,
    /// The Cholesky factor of the centres' covariances, while there is room for more of them.
    root: Triangle,
    regression: Regression,
    /// The sums of the coefficients and of their sizes, which bound the mean.
    sums: (f64, f64),
}

impl Curve {
    /// Fits an arm's `rows`, with centres from the first of `candidates` that add something.
    pub async fn fit(
        rows: &[usize],
        candidates: &[usize],
        points: &[Point],
        covariance: &Covariance,
        backfit: &mut Backfit,
        pace: &mut Pace,
    ) -> Result<Self> {
        let (mut curve, mut work) = (Self::default(), Workspace::default());
        let (query, mut prior) = (|row: usize| covariance.query(&points[row]), Vec::new());
        for &row in candidates {
            let query = query(row);
            curve.centres.covariances(&query, &mut work.features);
            if let Some(novelty) = curve.novelty(&query, &mut work) {
                curve.centres.push(&query);
                curve.root.push(&work.image, novelty);
                prior.push((work.features.clone(), (1.0 + NUGGET) * query.variance));
            }
            pace.spend(query.steps(prior.len()) + 2 * Regression::steps(prior.len())).await;
            if curve.is_full() {
                break;
            }
        }
        curve.drop_root_if_full();
        let (size, centres) = (prior.len(), &curve.centres);
        let features = |row, out: &mut Vector| centres.covariances(&query(row), out);
        let (steps, mut sums) = (query(rows[0]).steps(size), Sums::new(size, rows.len())?);
        for &row in rows {
            features(row, &mut work.features);
            pace.spend(steps + sums.add(&work.features, backfit.observation(row, Effect::CURVE))?)
                .await;
        }
        let add_prior = |precision: &mut Dense| {
            for (i, (covariances, variance)) in prior.iter().enumerate() {
                (0..i).for_each(|j| precision.row_mut(j)[i] += f64::from(covariances[j]));
                precision.row_mut(i)[i] += variance;
            }
        };
        curve.regression = sums.solve(add_prior, pace).await?;
        let forecasts =
            batch::forecast(&curve.regression, rows.iter().copied(), features, steps, pace).await;
        for (&row, forecast) in rows.iter().zip(forecasts) {
            backfit.note_fitted(row, Effect::CURVE, forecast);
            pace.spend(30).await;
        }
        curve.add_up();
        Ok(curve)
    }

    fn is_full(&self) -> bool {
        self.centres.len() == CENTRES
    }

    /// The variance at `query` that the centres miss, given its covariances in `work.features`.
    fn missed(&self, query: &Query, work: &mut Workspace) -> f64 {
        self.root.solve(&work.features, &mut work.image);
        ((1.0 + NUGGET) * query.variance - work.image.dot(&work.image)).max(0.0)
    }

    /// The root of what `query` would add as a centre, if there is room and that is enough.
    fn novelty(&self, query: &Query, work: &mut Workspace) -> Option<f32> {
        let missed = if self.is_full() { 0.0 } else { self.missed(query, work) };
        (missed > TOLERANCE * query.variance).then(|| missed.sqrt() as f32)
    }

    fn drop_root_if_full(&mut self) {
        if self.is_full() {
            self.root = Triangle::default();
        }
    }

    pub fn size(&self) -> usize {
        self.centres.len()
    }

    /// A bound on the mean that reads no centre: a similarity is from 0 to 1, and a dot product is
    /// at most the product of the lengths.
    #[inline]
    pub fn highest_mean(&self, query: &Query) -> f64 {
        let (Covariance { constant, linear, similar, .. }, (sum, sizes)) =
            (query.covariance, self.sums);
        f64::from(*constant) * sum
            + f64::from(linear * query.length * self.centres.reach) * sizes
            + f64::from(*similar) * 0.5 * (sum + sizes)
    }

    pub fn mean(&self, query: &Query) -> f64 {
        // The bound then holds whatever rounding does.
        self.centres.combine(query, &self.regression.mean).min(self.highest_mean(query))
    }

    /// The regression's variance at `query`, and what the centres miss there while they can still
    /// grow. Together they are at most its prior variance.
    pub fn variances(&self, query: &Query, work: &mut Workspace) -> (f64, f64) {
        self.centres.covariances(query, &mut work.features);
        let missed =
            if self.is_full() { 0.0 } else { self.missed(query, work).min(query.variance) };
        (self.regression.forecast(work).variance.min(query.variance - missed), missed)
    }

    /// The belief at a context that is about to be learnt from, which may become a centre.
    pub fn prepare(&mut self, query: &Query, work: &mut Workspace) -> Estimate {
        self.centres.covariances(query, &mut work.features);
        if let Some(novelty) = self.novelty(query, work) {
            // The new doubt is about the part of this centre's feature that the others cannot make.
            work.features.0.clone_from(&work.image.0);
            self.root.transpose_solve(&mut work.features, &mut work.spare);
            work.spare.0.iter_mut().for_each(|lanes| *lanes = *lanes * -novelty.recip());
            self.regression.grow(&work.spare, novelty.recip());
            self.centres.push(query);
            self.root.push(&work.image, novelty);
            self.drop_root_if_full();
            self.centres.covariances(query, &mut work.features);
        }
        self.regression.forecast(work)
    }

    /// Learns from the context that was last prepared in `work`.
    pub fn learn(&mut self, seen: Observation, work: &mut Workspace) {
        self.regression.learn(seen, work);
        self.add_up();
    }

    fn add_up(&mut self) {
        self.sums = dispatch!(|simd| {
            let (mut sum, mut sizes) = (Lanes::ZERO, Lanes::ZERO);
            for &lanes in &self.regression.mean.0 {
                (sum, sizes) = (sum + lanes, sizes.with(lanes, |sum, lane| sum + lane.abs()));
            }
            (sum.sum(simd), sizes.sum(simd))
        });
    }

    pub fn is_sound(&self, columns: usize) -> bool {
        self.size() <= CENTRES
            && self.centres.is_sound(columns)
            && self.regression.is_sound(self.size())
            && self.root.is_sound()
            && (self.sums.0 + self.sums.1).is_finite()
            && self.root.size() == self.size() % CENTRES
    }
}
