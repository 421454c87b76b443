//! The model that learns its own intercept, feature scales, noise and prior.
//!
//! Each part keeps the [`moments`] of its observations. At times that the [`schedule`] gives, a
//! [`refit`] learns the scales from all of them, and solves an ordinary regression on the scaled
//! rows. Until the next refit, that regression takes each observation by rank one.

mod moments;
mod refit;
mod schedule;
mod symmetric;

use moments::Moments;
pub use moments::SavedMoments;
use refit::Estimate;
use schedule::Schedule;

use super::belief::new_epoch;
use super::{Belief, Model, Observation, Observations, Scaling, Stamp, State};
use crate::kernels::aligned::Aligned;
use crate::regression::check_observation;
use crate::support::memory::{TryCollect, copied};
use crate::{Interrupt, Knowledge, Posterior, Result, Rows, Scales, Values, ensure};

#[derive(Debug)]
pub struct SelfScaling {
    parts: Vec<Part>,
    schedule: Schedule,
    /// Changes at each refit, which may widen any arm.
    epoch: u64,
    /// The observation that is being added, as it came and scaled.
    row: Aligned,
    z: Vec<f64>,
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

/// What a self-scaling part saves besides its regression.
#[derive(Debug)]
pub struct Learnt {
    pub moments: SavedMoments,
    pub scaling: Scaling,
    pub fitted_count: u64,
}

impl SelfScaling {
    pub fn new(dim: usize, forgetting: f64) -> Result<Self> {
        let (moments, interrupt) = (Moments::empty(dim)?, &mut Interrupt::never());
        let fit =
            Fit::new(&Estimate::from(&[&moments], interrupt)?, &moments, forgetting, interrupt)?;
        Self::of(Part { moments, fit })
    }

    pub(super) fn from_state(state: State) -> Result<Self> {
        Self::of(Part::restored(state)?)
    }

    fn of(first: Part) -> Result<Self> {
        let (z, parts) = (first.moments.means.clone(), vec![first]);
        let row = Aligned::zeros(z.len())?;
        Ok(Self { schedule: Schedule::of(&parts), parts, epoch: new_epoch(), row, z })
    }

    /// Puts `new` in the place of one part, and refits them all.
    fn refit_with(&mut self, part: usize, new: Part, interrupt: &mut Interrupt) -> Result<()> {
        let parts =
            self.parts.iter().enumerate().map(|(i, old)| if i == part { &new } else { old });
        let fits = refit(parts.map(|part| (&part.moments, part.forgetting())), interrupt)?;
        self.parts[part] = new;
        self.parts.iter_mut().zip(fits).for_each(|(part, fit)| part.fit = fit);
        (self.schedule, self.epoch) = (Schedule::of(&self.parts), new_epoch());
        Ok(())
    }

    /// Reads [x, y] into `self.row`, and checks it.
    #[inline]
    fn read(&mut self, rows: Rows, seen: Observation) -> Result<()> {
        let dim = self.dim();
        ensure!(rows.dim() == dim, "x must have {dim} features, not {}", rows.dim());
        rows.read(seen.row, &mut self.row);
        self.row[dim] = seen.reward;
        check_observation(&self.row[..dim], seen.reward, seen.weight)
    }
}

/// New fits for parts with these moments and rates of forgetting.
fn refit<'a>(
    parts: impl ExactSizeIterator<Item = (&'a Moments, f64)> + Clone,
    interrupt: &mut Interrupt,
) -> Result<Vec<Fit>> {
    let estimate = Estimate::from(&parts.clone().map(|part| part.0).try_collect_vec()?, interrupt)?;
    let mut fits = Vec::new();
    fits.try_reserve_exact(parts.len())?;
    for (moments, forgetting) in parts {
        fits.push(Fit::new(&estimate, moments, forgetting, interrupt)?);
    }
    Ok(fits)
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

    /// Adds the observation [x, y] in `row`. `z` is a buffer.
    #[inline]
    fn add(
        &mut self,
        row: &[f64],
        weight: f64,
        z: &mut [f64],
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        z.copy_from_slice(&row[..z.len()]);
        let reward = self.scaling.scale_reward(z[z.len() - 1]);
        self.scaling.scale_row(z);
        let rows = Rows::of_shape(Values::F64(z), 1, z.len());
        self.posterior.update((rows, 0), reward, weight, interrupt)
    }
}

impl Part {
    fn forgetting(&self) -> f64 {
        self.fit.posterior.scales().forgetting
    }

    fn restored(State { scales, mut knowledge, learnt }: State) -> Result<Self> {
        let Learnt { moments, scaling, fitted_count } = learnt.ok_or_else(super::mixed)?;
        let (dim, count) = (scaling.dim(), knowledge.count);
        let is_positive = |x: &f64| x.is_normal() && *x > 0.0;
        let fits = scales.dim() == dim + 1 && scaling.factors.len() == dim;
        ensure!(fits, "the scaling's shapes disagree");
        ensure!(
            scaling.factors.iter().chain([&scaling.unit]).all(is_positive),
            "factors and unit must be positive"
        );
        ensure!(fitted_count <= count, "fitted_count must be at most count");
        knowledge.count -= fitted_count;
        let posterior = Posterior::from_knowledge(scales, &knowledge)?;
        let fit = Fit { scaling, posterior, count: fitted_count };
        Ok(Self { moments: Moments::restored(moments, dim, count)?, fit })
    }
}

impl Model for SelfScaling {
    fn dim(&self) -> usize {
        self.parts[0].fit.scaling.dim()
    }

    fn parts(&self) -> usize {
        self.parts.len()
    }

    fn work(&self) -> usize {
        self.parts[0].fit.posterior.work()
    }

    fn update_work(&self) -> usize {
        let (dim, is_near) = (self.dim(), self.schedule.is_near());
        2 * self.work() + if is_near { self.parts.len() * dim * dim * (dim + 16) } else { 0 }
    }

    fn count(&self, part: usize) -> u64 {
        self.parts[part].moments.count
    }

    fn scales(&self, part: usize) -> Scales {
        let Fit { scaling, posterior, .. } = &self.parts[part].fit;
        let Scales { noise_sd, prior_sd, forgetting, .. } = *posterior.scales();
        let (unit, prior_mean) = (scaling.unit, vec![0.0; scaling.dim()]);
        Scales { noise_sd: unit * noise_sd, prior_sd: unit * prior_sd, prior_mean, forgetting }
    }

    fn is_self_scaling(&self) -> bool {
        true
    }

    #[inline]
    fn belief(&mut self, part: usize, interrupt: &mut Interrupt) -> Result<Belief<'_>> {
        let Fit { scaling, posterior, .. } = &mut self.parts[part].fit;
        let stamp = Stamp::of(self.epoch, posterior);
        Ok(Belief { gaussian: posterior.gaussian(interrupt)?, scaling: Some(scaling), stamp })
    }

    fn regression(&mut self, part: usize) -> (&mut Posterior, Option<&Scaling>) {
        let Fit { scaling, posterior, .. } = &mut self.parts[part].fit;
        (posterior, Some(scaling))
    }

    fn update(&mut self, rows: Rows, seen: Observation, interrupt: &mut Interrupt) -> Result<()> {
        self.read(rows, seen)?;
        let mut schedule = self.schedule;
        if schedule.advance(seen.reward, seen.weight) {
            let old = &self.parts[seen.part];
            let mut new = Part { moments: old.moments.try_clone()?, fit: old.fit.try_clone()? };
            new.moments.add(&mut self.row, seen.weight, old.forgetting());
            return self.refit_with(seen.part, new, interrupt);
        }
        let part = &mut self.parts[seen.part];
        if schedule.is_informed() {
            part.fit.add(&self.row, seen.weight, &mut self.z, interrupt)?;
        }
        part.moments.add(&mut self.row, seen.weight, part.forgetting());
        self.schedule = schedule;
        Ok(())
    }

    /// A refit depends on the moments alone, so only the last one that falls due is carried out.
    fn update_many(&mut self, batch: &Observations, interrupt: &mut Interrupt) -> Result<()> {
        // Another thread may rewrite the caller's arrays, and the rewards are read twice.
        let rewards = copied(batch.rewards)?;
        let (batch, mut schedule) = (Observations { rewards: &rewards, ..*batch }, self.schedule);
        let due =
            batch.iter().enumerate().filter(|(_, seen)| schedule.advance(seen.reward, seen.weight));
        let last_refit = due.fold(None, |_, (i, _)| Some(i));
        let mut moments = self.parts.iter().map(|_| None).try_collect_vec()?;
        let mut fits = self.parts.iter().map(|_| None).try_collect_vec()?;
        for (i, seen) in batch.iter().enumerate() {
            self.read(batch.rows, seen).map_err(|error| error.in_row(i))?;
            interrupt.spend(self.row.len() * self.row.len())?;
            let part = &self.parts[seen.part];
            if schedule.is_informed() && Some(i) > last_refit {
                let fit = draft(&mut fits[seen.part], || part.fit.try_clone())?;
                fit.add(&self.row, seen.weight, &mut self.z, interrupt)?;
            }
            let own = draft(&mut moments[seen.part], || part.moments.try_clone())?;
            own.add(&mut self.row, seen.weight, part.forgetting());
            if Some(i) == last_refit {
                let all = self.parts.iter().zip(&moments);
                let all = all
                    .map(|(part, new)| (new.as_ref().unwrap_or(&part.moments), part.forgetting()));
                fits = refit(all, interrupt)?.into_iter().map(Some).try_collect_vec()?;
            }
        }
        for (part, (moments, fit)) in self.parts.iter_mut().zip(moments.into_iter().zip(fits)) {
            moments.into_iter().for_each(|moments| part.moments = moments);
            fit.into_iter().for_each(|fit| part.fit = fit);
        }
        self.schedule = Schedule::of(&self.parts);
        self.epoch = if last_refit.is_some() { new_epoch() } else { self.epoch };
        Ok(())
    }

    fn merge(&mut self, part: usize, other: State, interrupt: &mut Interrupt) -> Result<()> {
        let (own, mut sum) = (&self.parts[part], Part::restored(other)?);
        let is_lasting = own.forgetting() == 1.0 && sum.forgetting() == 1.0;
        ensure!(is_lasting, "posteriors with forgetting cannot be merged");
        sum.moments.merge(&own.moments)?;
        self.refit_with(part, sum, interrupt)
    }

    fn state(&self, part: usize) -> Result<State> {
        let Part { moments, fit } = &self.parts[part];
        let knowledge = Knowledge { count: moments.count, ..fit.posterior.knowledge()? };
        let learnt = Learnt {
            moments: moments.saved()?,
            scaling: fit.scaling.clone(),
            fitted_count: fit.count,
        };
        Ok(State { scales: fit.posterior.scales().clone(), knowledge, learnt: Some(learnt) })
    }

    fn replace(&mut self, part: usize, state: State, interrupt: &mut Interrupt) -> Result<()> {
        self.refit_with(part, Part::restored(state)?, interrupt)
    }

    fn push(&mut self, state: Option<State>) -> Result<()> {
        let prior = || {
            let Fit { scaling, posterior, .. } = &self.parts[0].fit;
            let posterior = Posterior::new(posterior.scales().clone())?;
            let fit = Fit { scaling: scaling.clone(), posterior, count: 0 };
            Ok(Part { moments: Moments::empty(scaling.dim())?, fit })
        };
        let new = state.map_or_else(prior, Part::restored)?;
        self.parts.try_reserve(1)?;
        self.schedule = self.schedule.with(&new);
        self.parts.push(new);
        Ok(())
    }

    #[inline]
    fn expect_between(&mut self, low: &[f64], high: &[f64]) {
        self.parts[0].moments.widen(low, high);
    }

    fn is_informed(&self) -> bool {
        self.schedule.is_informed()
    }

    /// √(t / K). Without such a floor, an early estimate can shut an arm out for good.
    fn starved_below(&self) -> f64 {
        let mean_count = self.schedule.count as f64 / self.parts.len() as f64;
        if self.is_informed() { mean_count.sqrt() } else { 0.0 }
    }
}

/// The copy in `slot`, which `copy` makes the first time.
fn draft<T>(slot: &mut Option<T>, copy: impl FnOnce() -> Result<T>) -> Result<&mut T> {
    Ok(match slot {
        Some(draft) => draft,
        None => slot.insert(copy()?),
    })
}
