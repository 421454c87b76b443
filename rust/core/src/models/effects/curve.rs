//! An arm's curve: how its reward depends on the context, in any smooth way.
//!
//! It is a Gaussian process that is seen through at most [`CENTRES`] earlier contexts. That makes
//! it a regression on the covariances with those centres, whose prior precision is their own
//! covariance matrix.

use serde::{Deserialize, Serialize};

use super::backfit::{Backfit, Effect};
use super::covariance::{Centres, Covariance, Query};
use super::knob;
use super::lanes::{Triangle, Vector};
use super::layout::Point;
use super::pace::Pace;
use super::regression::{Estimate, Regression, Sums, Workspace};
use crate::Result;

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
        let steps = query(rows[0]).steps(size);
        let describe = |row, features: &mut Vector| {
            centres.covariances(&query(row), features);
            backfit.observation(row, Effect::CURVE)
        };
        let mut sums = Sums::of(size, rows.iter().copied(), describe, steps, pace).await?;
        for (i, (covariances, variance)) in prior.iter().enumerate() {
            (0..i).for_each(|j| sums.precision.row_mut(j)[i] += f64::from(covariances[j]));
            sums.precision.row_mut(i)[i] += variance;
        }
        curve.regression = sums.solve(pace).await?;
        for &row in rows {
            curve.centres.covariances(&query(row), &mut work.features);
            backfit.note_fitted(row, Effect::CURVE, curve.regression.forecast(&mut work));
            pace.spend(steps + Regression::steps(size)).await;
        }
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

    pub fn mean(&self, query: &Query) -> f64 {
        self.centres.combine(query, &self.regression.mean)
    }

    /// The doubt at `query`, which never exceeds its prior variance.
    pub fn variance(&self, query: &Query, work: &mut Workspace) -> f64 {
        if self.centres.len() == 0 {
            return query.variance;
        }
        self.centres.covariances(query, &mut work.features);
        // Counting all that the centres miss would explore for long where contexts are varied.
        let missed =
            if self.is_full() { 0.0 } else { knob("missed", 0.3) * self.missed(query, work) };
        (self.regression.forecast(work).variance + missed).min(query.variance)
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

    pub fn regression_mut(&mut self) -> &mut Regression {
        &mut self.regression
    }

    pub fn is_sound(&self, columns: usize) -> bool {
        self.size() <= CENTRES
            && self.centres.is_sound(columns)
            && self.regression.is_sound(self.size())
            && self.root.is_sound()
            && self.root.size() == self.size() % CENTRES
    }
}
