//! One part as plain numbers, for a copy or a file, and the checks on the way back.

use super::moments::{Moments, SavedMoments};
use super::refit::Given;
use super::schedule::Drift;
use super::{Fit, Part};
use crate::models::outliers::{self, Held};
use crate::models::{Scaling, State, mixed};
use crate::regression::{MAX_VALUE, check_sd};
use crate::{Posterior, Result, ensure};

/// What a self-scaling part saves besides its regression.
#[derive(Debug)]
pub struct Learnt {
    pub moments: SavedMoments,
    /// See [`outliers::flattened`].
    pub held: Vec<f64>,
    pub fitted_count: u64,
    /// The rest is the same for all the parts of a model.
    pub scaling: Scaling,
    pub drift: Drift,
    pub given_noise_sd: Option<f64>,
    pub catalogue_ranges: Vec<f64>,
}

/// A saved part, checked.
pub(super) struct Restored {
    pub part: Part,
    pub held: Vec<Held>,
    pub given: Given,
    pub drift: Drift,
}

impl Restored {
    pub fn from(State { scales, mut knowledge, learnt }: State, part: usize) -> Result<Self> {
        let Learnt {
            moments,
            held,
            fitted_count,
            scaling,
            drift,
            given_noise_sd,
            catalogue_ranges,
        } = learnt.ok_or_else(mixed)?;
        let (dim, count) = (scaling.dim(), knowledge.count);
        let lengths = [scales.dim(), scaling.factors.len(), catalogue_ranges.len()];
        ensure!(lengths == [dim + 1, dim, dim], "the scaling's shapes disagree");
        let is_positive = |x: &f64| x.is_normal() && *x > 0.0;
        ensure!(
            scaling.factors.iter().chain([&scaling.unit, &drift.sd]).all(is_positive),
            "factors, unit and the drift's sd must be positive"
        );
        let is_range = |x: &f64| (0.0..=2.0 * MAX_VALUE).contains(x);
        ensure!(catalogue_ranges.iter().all(is_range), "catalogue_ranges is out of range");
        ensure!(fitted_count <= count, "fitted_count must be at most count");
        given_noise_sd.map(|sd| check_sd("noise_sd", sd)).transpose()?;
        knowledge.count -= fitted_count;
        let posterior = Posterior::from_knowledge(scales, &knowledge)?;
        let fit = Fit { scaling, posterior, count: fitted_count };
        Ok(Self {
            held: outliers::unflattened(&held, dim, part)?,
            part: Part { moments: Moments::restored(moments, dim, count)?, fit },
            given: Given { noise_sd: given_noise_sd, catalogue_ranges },
            drift,
        })
    }
}
