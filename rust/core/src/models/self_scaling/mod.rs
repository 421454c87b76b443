//! The model that learns its own intercept, feature scales, noise and prior.
//!
//! Each part keeps the [`moments`] of its observations, but for a few [`outliers`]. At times that
//! the [`schedule`] gives, a [`refit`] learns the scales from all of them, and solves an ordinary
//! regression on the scaled rows. Until the next refit, that regression takes each observation by
//! rank one.

mod draft;
mod moments;
mod refit;
mod saved;
mod schedule;
mod symmetric;

use draft::{Changes, Draft};
use moments::Moments;
pub use moments::SavedMoments;
use refit::{Estimate, Given};
pub use saved::Learnt;
use saved::Restored;
pub use schedule::Drift;
use schedule::Schedule;

use super::belief::new_epoch;
use super::outliers::{self, Held, Outliers};
use super::{
    Belief, Model, Observation, Observations, Outline, PartOf, Scaling, Stamp, State, Version,
};
use crate::kernels::aligned::Aligned;
use crate::regression::{ADAPTATION, MAX_VALUE, check_observation, check_sd};
use crate::support::memory::filled;
use crate::{Interrupt, Knowledge, Posterior, Result, Rows, Scales, ensure};

#[derive(Debug)]
pub struct SelfScaling {
    parts: Vec<Part>,
    given: Given,
    outliers: Outliers,
    schedule: Schedule,
    /// Changes at each refit, which may widen any arm.
    epoch: u64,
    changes: u64,
    /// The counts at the first and last of a run of refits that found the given noise too small.
    contradicted: Option<(u64, u64)>,
    has_warned: bool,
    /// The observation that is being added.
    row: Aligned,
}

#[derive(Debug)]
struct Part {
    moments: Moments,
    fit: Fit,
}

/// The last refit, and the observations since.
#[derive(Debug)]
struct Fit {
    scaling: Scaling,
    posterior: Posterior,
    /// The part's observations at the refit.
    count: u64,
}

impl SelfScaling {
    /// Without `noise_sd`, the noise is learnt too.
    pub fn new(dim: usize, noise_sd: Option<f64>, forgetting: f64) -> Result<Self> {
        noise_sd.map(|sd| check_sd("noise_sd", sd)).transpose()?;
        let (moments, interrupt) = (Moments::empty(dim)?, &mut Interrupt::never());
        let given = Given { noise_sd, catalogue_ranges: filled(0.0, dim)? };
        let estimate = Estimate::from(&[&moments], &given, interrupt)?;
        let fit = Fit::new(&estimate, &moments, forgetting, interrupt)?;
        let drift = Drift { level: 0.0, sd: 1.0, sum: 0.0 };
        Self::of(Restored { part: Part { moments, fit }, held: Vec::new(), given, drift })
    }

    pub(super) fn from_state(state: State) -> Result<Self> {
        Self::of(Restored::from(state, 0)?)
    }

    fn of(Restored { part, held, given, drift }: Restored) -> Result<Self> {
        let dim = part.fit.scaling.dim();
        let mut model = Self {
            parts: Vec::new(),
            given,
            outliers: Outliers::none(dim)?,
            schedule: Schedule::new(drift),
            epoch: new_epoch(),
            changes: 0,
            contradicted: None,
            has_warned: false,
            row: Aligned::zeros(dim + 1)?,
        };
        model.add_part(part, held)?;
        Ok(model)
    }

    fn add_part(&mut self, part: Part, held: Vec<Held>) -> Result<()> {
        self.parts.try_reserve(1)?;
        self.outliers.widen(&part.moments.ranges.low, &part.moments.ranges.high);
        held.into_iter().for_each(|held| self.outliers.hold(held));
        self.schedule.add_part(&part.moments, part.fit.count, part.fit.forgetting());
        self.schedule.is_informed = self.outliers.rewards().length() > 0.0;
        self.parts.push(part);
        self.changes += 1;
        Ok(())
    }

    /// A part of another model, to go into `part` of this one.
    fn alike(&self, state: State, part: usize) -> Result<(Part, Vec<Held>)> {
        let Restored { part, held, given, .. } = Restored::from(state, part)?;
        let shown = |sd: Option<f64>| sd.map_or("None".into(), |sd| format!("{sd:?}"));
        let (own, other) = (self.given.noise_sd, given.noise_sd);
        ensure!(
            own == other,
            "other must have the same noise_sd: {}, not {}",
            shown(own),
            shown(other)
        );
        Ok((part, held))
    }

    /// Makes all of `change`, or none.
    fn change(
        &mut self,
        interrupt: &mut Interrupt,
        change: impl FnOnce(&mut Draft) -> Result<()>,
    ) -> Result<()> {
        let mut draft = Draft::of(self, interrupt)?;
        change(&mut draft)?;
        let Changes { moments, fits, outliers, schedule, is_solved, is_contradicted } =
            draft.finish()?;
        moments.into_iter().for_each(|(part, moments)| self.parts[part].moments = moments);
        fits.into_iter().for_each(|(part, fit)| self.parts[part].fit = fit);
        (self.outliers, self.schedule) = (outliers, schedule);
        self.changes += 1;
        if is_solved {
            self.epoch = new_epoch();
        }
        if let Some(is_contradicted) = is_contradicted {
            let first = self.contradicted.map_or(schedule.count, |(first, _)| first);
            self.contradicted = is_contradicted.then_some((first, schedule.count));
        }
        Ok(())
    }
}

/// Reads [x, y] into `row`, and checks it.
#[inline]
fn read(rows: Rows, seen: Observation, row: &mut [f64]) -> Result<()> {
    rows.read(seen.row, row);
    row[rows.dim()] = seen.reward;
    check_observation(&row[..rows.dim()], seen.reward, seen.weight)
}

impl Fit {
    fn new(
        estimate: &Estimate,
        moments: &Moments,
        forgetting: f64,
        interrupt: &mut Interrupt,
    ) -> Result<Self> {
        let posterior = estimate.posterior(moments, forgetting, interrupt)?;
        Ok(Self { scaling: estimate.scaling.clone(), posterior, count: moments.count })
    }

    fn try_clone(&self) -> Result<Self> {
        Ok(Self { scaling: self.scaling.clone(), posterior: self.posterior.try_clone()?, ..*self })
    }

    fn forgetting(&self) -> f64 {
        self.posterior.scales().forgetting
    }

    /// The scales that it was made under.
    fn estimate(&self, is_informed: bool) -> Estimate {
        let (Scales { noise_sd, prior_sd, .. }, scaling) =
            (self.posterior.scales(), self.scaling.clone());
        Estimate {
            scaling,
            noise_sd: *noise_sd,
            prior_sd: *prior_sd,
            is_informed,
            is_contradicted: false,
        }
    }

    /// Adds the observation [x, y] in `row`, which has been checked. Scaling keeps it in range.
    #[inline]
    fn add(&mut self, row: &[f64], weight: f64, interrupt: &mut Interrupt) -> Result<()> {
        let reward = self.scaling.scale_reward(row[self.scaling.dim()]);
        let scale = |z: &mut [f64]| {
            self.scaling.scale_row_into(row, z);
            Ok(())
        };
        self.posterior.update_with(scale, reward, weight, interrupt)
    }
}

impl Model for SelfScaling {
    #[inline]
    fn outline(&self) -> Outline {
        let Fit { scaling, posterior, .. } = &self.parts[0].fit;
        Outline {
            dim: scaling.dim(),
            parts: self.parts.len(),
            work: posterior.work(),
            version: Version { epoch: self.epoch, changes: self.changes },
            is_informed: self.schedule.is_informed,
            pooled_count: Some(self.schedule.count),
        }
    }

    fn update_work(&self) -> usize {
        let Outline { dim, parts, work, .. } = self.outline();
        2 * work + if self.schedule.is_near() { parts * dim * dim * (dim + 16) } else { 0 }
    }

    fn count(&self, part: usize) -> u64 {
        self.parts[part].moments.count
    }

    fn scales(&self, part: usize) -> Scales {
        let Fit { scaling, posterior, .. } = &self.parts[part].fit;
        let Scales { noise_sd, prior_sd, forgetting, .. } = *posterior.scales();
        let (unit, prior_mean) = (scaling.unit, vec![0.0; scaling.dim()]);
        let noise_sd = self.given.noise_sd.unwrap_or(unit * noise_sd);
        Scales { noise_sd, prior_sd: unit * prior_sd, prior_mean, forgetting }
    }

    #[inline]
    fn belief(&mut self, part: usize, interrupt: &mut Interrupt) -> Result<Belief<'_>> {
        let Fit { scaling, posterior, .. } = &mut self.parts[part].fit;
        let (stamp, round) = (Stamp::of(self.epoch, posterior), self.schedule.count);
        Ok(Belief {
            gaussian: posterior.gaussian(interrupt)?,
            scaling: Some(scaling),
            stamp,
            round,
        })
    }

    fn regression(&mut self, part: usize) -> (&mut Posterior, Option<&Scaling>) {
        let Fit { scaling, posterior, .. } = &mut self.parts[part].fit;
        (posterior, Some(scaling))
    }

    fn update(&mut self, rows: Rows, seen: Observation, interrupt: &mut Interrupt) -> Result<()> {
        let (dim, Observation { reward, weight, .. }) = (self.outline().dim, seen);
        ensure!(rows.dim() == dim, "x must have {dim} features, not {}", rows.dim());
        read(rows, seen, &mut self.row)?;
        let (mut schedule, part) = (self.schedule, &mut self.parts[seen.part]);
        let is_within = weight == 0.0 || part.moments.ranges.contains(&self.row);
        let is_ordinary = is_within || self.outliers.is_ordinary(&self.row[..=dim]);
        if !is_ordinary || schedule.advance(reward, weight) {
            let (part, rows) = (PartOf::All(seen.part), rows.slice(seen.row..seen.row + 1));
            let (rewards, weights) = (&[reward][..], Some(&[weight][..]));
            let batch = Observations { part, rows, picks: None, rewards, weights };
            return self.update_many(&batch, interrupt);
        }
        if schedule.is_informed {
            part.fit.add(&self.row, weight, interrupt)?;
        }
        if !is_within {
            self.outliers.widen(&self.row, &self.row);
        }
        part.moments.add(&mut self.row, weight, part.fit.forgetting());
        self.schedule = schedule;
        self.changes += 1;
        Ok(())
    }

    fn update_many(&mut self, batch: &Observations, interrupt: &mut Interrupt) -> Result<()> {
        let (dim, given) = (self.outline().dim, batch.rows.dim());
        ensure!(given == dim, "X must have {dim} features, not {given}");
        self.change(interrupt, |draft| draft.learn(batch))
    }

    fn merge(&mut self, part: usize, other: State, interrupt: &mut Interrupt) -> Result<()> {
        let (other, held) = self.alike(other, part)?;
        let is_lasting = self.parts[part].fit.forgetting() == 1.0 && other.fit.forgetting() == 1.0;
        ensure!(is_lasting, "posteriors with forgetting cannot be merged");
        self.change(interrupt, |draft| draft.merge(part, &other.moments, held))
    }

    fn state(&self, part: usize) -> Result<State> {
        let Part { moments, fit } = &self.parts[part];
        let knowledge = Knowledge { count: moments.count, ..fit.posterior.knowledge()? };
        let learnt = Learnt {
            moments: moments.saved()?,
            held: outliers::flattened(
                self.outliers.held().iter().filter(|held| held.part == part),
            )?,
            fitted_count: fit.count,
            scaling: fit.scaling.clone(),
            drift: self.schedule.drift,
            given_noise_sd: self.given.noise_sd,
            catalogue_ranges: self.given.catalogue_ranges.clone(),
        };
        Ok(State { scales: fit.posterior.scales().clone(), knowledge, learnt: Some(learnt) })
    }

    fn replace(&mut self, part: usize, state: State, interrupt: &mut Interrupt) -> Result<()> {
        let (other, held) = self.alike(state, part)?;
        self.change(interrupt, |draft| draft.replace(part, other, held))
    }

    fn push(&mut self, state: Option<State>) -> Result<()> {
        let prior = || {
            let Fit { scaling, posterior, .. } = &self.parts[0].fit;
            let posterior = Posterior::new(posterior.scales().clone())?;
            let fit = Fit { scaling: scaling.clone(), posterior, count: 0 };
            Ok((Part { moments: Moments::empty(scaling.dim())?, fit }, Vec::new()))
        };
        let (part, held) = state.map_or_else(prior, |state| self.alike(state, self.parts.len()))?;
        self.add_part(part, held)
    }

    #[inline]
    fn expect_between(&mut self, low: &[f64], high: &[f64]) {
        for (range, (&low, &high)) in
            self.given.catalogue_ranges.iter_mut().zip(low.iter().zip(high))
        {
            // A catalogue from an old file may hold values that are too large to be observed.
            *range = (high - low).clamp(0.0, 2.0 * MAX_VALUE);
        }
    }

    fn take_misfit(&mut self) -> bool {
        let Some((first, last)) = self.contradicted else { return false };
        // A model that forgets expects change, and may err for a while.
        let (forgetting, parts) = (self.parts[0].fit.forgetting(), self.parts.len() as f64);
        let allowed = if forgetting < 1.0 { ADAPTATION * parts / (1.0 - forgetting) } else { 0.0 };
        let is_evident = last.saturating_sub(first) as f64 >= allowed;
        is_evident && !std::mem::replace(&mut self.has_warned, true)
    }
}
