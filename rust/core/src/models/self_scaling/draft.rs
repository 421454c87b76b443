//! Every change but the usual single update. It is made on copies of what it touches, so that a
//! call which fails or is interrupted changes nothing.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use super::moments::Moments;
use super::refit::Estimate;
use super::schedule::Schedule;
use super::{Fit, Part, SelfScaling, read};
use crate::kernels::aligned::Aligned;
use crate::models::outliers::{Held, Outliers, Review};
use crate::models::{Observation, Observations};
use crate::regression::MAX_VALUE;
use crate::support::memory::{TryCollect, copied, filled};
use crate::{Interrupt, Result};

/// With fewer multiply-adds or observations than this, a batch is quick as it is, and keeps the
/// bits of single updates.
const SMALL: usize = 1 << 20;
const FEWEST: usize = 128;
/// With more parts than this, a change to one does not by itself refit them all.
const FEW_PARTS: usize = 16;

/// What takes the place of a model's own.
pub(super) struct Changes {
    pub moments: HashMap<usize, Moments>,
    pub fits: HashMap<usize, Fit>,
    pub outliers: Outliers,
    pub schedule: Schedule,
    /// Whether a regression was solved anew, which may widen any arm.
    pub is_solved: bool,
    /// If there was a refit, whether it found the given noise too small.
    pub is_contradicted: Option<bool>,
}

pub(super) struct Draft<'a, 'i> {
    model: &'a SelfScaling,
    new: Changes,
    /// A refit depends on the moments alone, so one that is due waits until they are about to change
    /// without another being due.
    is_refit_owed: bool,
    row: Aligned,
    interrupt: &'a mut Interrupt<'i>,
}

/// Why a run of ordinary observations ends.
#[derive(PartialEq)]
enum Stop {
    RefitIsDue,
    NextIsOutlier,
    End,
}

impl<'a, 'i> Draft<'a, 'i> {
    pub fn of(model: &'a SelfScaling, interrupt: &'a mut Interrupt<'i>) -> Result<Self> {
        let new = Changes {
            moments: HashMap::new(),
            fits: HashMap::new(),
            outliers: model.outliers.clone(),
            schedule: model.schedule,
            is_solved: false,
            is_contradicted: None,
        };
        let row = Aligned::zeros(model.row.len())?;
        Ok(Self { model, new, is_refit_owed: false, row, interrupt })
    }

    pub fn finish(mut self) -> Result<Changes> {
        self.pay_refit()?;
        Ok(self.new)
    }

    pub fn learn(&mut self, batch: &Observations) -> Result<()> {
        let (len, mut start) = (batch.rewards.len(), 0);
        // Which rows are known to be within the ranges, if rows are likely to come again.
        let repeats = batch.picks.is_some() && batch.rows.len() <= 4 * len;
        let mut is_known = filled(false, if repeats { batch.rows.len() } else { 0 })?;
        while start < len {
            let (end, stop) = self.scan(batch, start, &mut is_known)?;
            let is_refitted = stop == Stop::RefitIsDue;
            if !is_refitted {
                self.pay_refit()?;
            }
            let run = batch.slice(start..end);
            run.for_each_part(|part, share| self.add_ordinary(part, share, is_refitted))?;
            match stop {
                Stop::RefitIsDue => self.owe_refit()?,
                Stop::NextIsOutlier => self.add_outlier(batch, batch.get(end))?,
                Stop::End => {}
            }
            start = end + usize::from(stop == Stop::NextIsOutlier);
        }
        Ok(())
    }

    /// Checks and counts the ordinary observations from `start` on, and returns where they end.
    fn scan(
        &mut self,
        batch: &Observations,
        start: usize,
        is_known: &mut [bool],
    ) -> Result<(usize, Stop)> {
        let (dim, outliers) = (batch.rows.dim(), &mut self.new.outliers);
        let (mut schedule, mut rewards) = (self.new.schedule, outliers.settled_ranges().of(dim));
        let mut found = (batch.rewards.len(), Stop::End);
        for i in start..batch.rewards.len() {
            let seen @ Observation { row, reward, weight, .. } = batch.get(i);
            let is_usual = weight == 1.0 && rewards.0 <= reward && reward <= rewards.1;
            if !(is_usual && reward.abs() <= MAX_VALUE && is_known.get(row) == Some(&true)) {
                read(batch.rows, seen, &mut self.row).map_err(|error| error.in_row(i))?;
                self.interrupt.spend(4 * dim)?;
                if weight > 0.0 {
                    if !outliers.is_ordinary(&self.row[..=dim]) {
                        found = (i, Stop::NextIsOutlier);
                        break;
                    }
                    outliers.widen(&self.row, &self.row);
                    rewards = outliers.settled_ranges().of(dim);
                    is_known.get_mut(row).into_iter().for_each(|is_known| *is_known = true);
                }
            }
            if schedule.advance(reward, weight) {
                found = (i + 1, Stop::RefitIsDue);
                break;
            }
        }
        self.new.schedule = schedule;
        Ok(found)
    }

    fn add_ordinary(&mut self, part: usize, share: &Observations, is_refitted: bool) -> Result<()> {
        let (dim, forgetting) = (share.rows.dim(), self.fit(part).forgetting());
        let needs_fit = self.new.schedule.is_informed && !is_refitted;
        let Self { model, new, row, interrupt, .. } = self;
        let moments = copy(&mut new.moments, part, || model.parts[part].moments.try_clone())?;
        if share.rewards.len() >= FEWEST.max(dim).max(SMALL / (dim + 16).pow(2)) {
            moments.add_many(share, forgetting, interrupt)?;
            return if needs_fit { self.solve(part) } else { Ok(()) };
        }
        let original = || model.parts[part].fit.try_clone();
        let mut fit = needs_fit.then(|| copy(&mut new.fits, part, original)).transpose()?;
        for seen in share.iter() {
            read(share.rows, seen, row)?;
            interrupt.spend(dim * dim)?;
            if let Some(fit) = &mut fit {
                fit.add(row, seen.weight, interrupt)?;
            }
            moments.add(row, seen.weight, forgetting);
        }
        Ok(())
    }

    fn add_outlier(&mut self, batch: &Observations, seen: Observation) -> Result<()> {
        let (Observation { part, weight, reward, .. }, dim) = (seen, batch.rows.dim());
        read(batch.rows, seen, &mut self.row)?;
        let (mut row, forgetting) = (copied(&self.row[..=dim])?, self.fit(part).forgetting());
        let Self { model, new, .. } = self;
        let moments = copy(&mut new.moments, part, || model.parts[part].moments.try_clone())?;
        moments.add(&mut self.row, 0.0, forgetting);
        let held =
            Held { part, count: moments.count, row: row.clone(), weight, believed: Some(reward) };

        let rewards_before = self.new.outliers.rewards();
        let Review { believed, is_revised, .. } = self.review(Some(held))?;
        let (reward, weight) = believed.map_or((reward, 0.0), |believed| (believed, weight));
        let is_informed = self.new.schedule.is_informed;
        let is_news = !is_informed && self.new.outliers.rewards() != rewards_before;
        if self.new.schedule.advance(reward, weight) || is_revised || is_news {
            return self.owe_refit();
        }
        if is_informed {
            row[dim] = reward;
            let fit = copy(&mut self.new.fits, part, || self.model.parts[part].fit.try_clone())?;
            fit.add(&row, weight, self.interrupt)?;
        }
        Ok(())
    }

    /// Adds the observations of `other`, which are `held` or in its moments, to those of `part`.
    pub fn merge(&mut self, part: usize, other: &Moments, held: Vec<Held>) -> Result<()> {
        self.moments_mut(part)?.merge(other)?;
        self.new.schedule.count = self.new.schedule.count.saturating_add(other.count);
        self.take_in(part, other, held)
    }

    /// Puts `other` in the place of `part`. All its observations count as new.
    pub fn replace(&mut self, part: usize, mut other: Part, held: Vec<Held>) -> Result<()> {
        let (parts, old) = (self.model.parts.iter().enumerate(), self.new.schedule);
        let others = parts.filter(|&(i, _)| i != part).map(|(_, other)| other);
        if self.model.parts[part].moments.count > 0 {
            self.new.outliers.without(part, others.clone().map(|other| &other.moments.ranges));
        }
        other.fit.count = 0;
        self.new.schedule = Schedule::new(old.drift);
        self.new.schedule.is_informed = old.is_informed;
        for Part { moments, fit } in others.chain([&other]) {
            self.new.schedule.add_part(moments, fit.count, fit.forgetting());
        }
        self.new.moments.insert(part, other.moments.try_clone()?);
        self.new.fits.insert(part, other.fit);
        self.take_in(part, &other.moments, held)
    }

    /// Allows for observations that have joined `part` all at once.
    fn take_in(&mut self, part: usize, settled: &Moments, held: Vec<Held>) -> Result<()> {
        self.new.outliers.widen(&settled.ranges.low, &settled.ranges.high);
        self.new.schedule.add_rewards(settled);
        held.into_iter().for_each(|held| self.new.outliers.hold(held));
        let is_revised = self.review(None)?.is_revised;
        let Changes { schedule, outliers, .. } = &self.new;
        let is_news = schedule.is_informed != (outliers.rewards().length() > 0.0)
            || !schedule.is_informed && outliers.rewards() != self.model.outliers.rewards();
        if self.model.parts.len() <= FEW_PARTS || schedule.is_due() || is_revised || is_news {
            self.owe_refit()
        } else {
            self.solve(part)
        }
    }

    fn review(&mut self, newcomer: Option<Held>) -> Result<Review> {
        let review = self.new.outliers.review(self.new.schedule.count, newcomer)?;
        self.interrupt.spend(64 * self.row.len())?;
        for held in &review.settled {
            let forgetting = self.fit(held.part).forgetting();
            self.moments_mut(held.part)?.add_held(held, held.reward(), forgetting)?;
        }
        Ok(review)
    }

    fn owe_refit(&mut self) -> Result<()> {
        self.review(None)?;
        let (believed, mut schedule) = (self.believed(|_| true)?, self.new.schedule);
        let is_informed = self.new.outliers.rewards().length() > 0.0;
        schedule.restart(&all_parts(self.model, &self.new, &believed)?, is_informed);
        (self.new.schedule, self.is_refit_owed) = (schedule, true);
        Ok(())
    }

    fn pay_refit(&mut self) -> Result<()> {
        if !std::mem::take(&mut self.is_refit_owed) {
            return Ok(());
        }
        let believed = self.believed(|_| true)?;
        let parts = all_parts(self.model, &self.new, &believed)?;
        let estimate = Estimate::from(&parts, &self.model.given, self.interrupt)?;
        let mut fits = HashMap::new();
        fits.try_reserve(parts.len())?;
        for (part, moments) in parts.into_iter().enumerate() {
            let forgetting = self.fit(part).forgetting();
            fits.insert(part, Fit::new(&estimate, moments, forgetting, self.interrupt)?);
        }
        (self.new.fits, self.new.is_solved) = (fits, true);
        self.new.is_contradicted = Some(estimate.is_contradicted);
        Ok(())
    }

    /// Solves one part's regression from its moments, under the scales of the last refit.
    fn solve(&mut self, part: usize) -> Result<()> {
        let believed = self.believed(|other| other == part)?;
        let moments = believed.get(&part).or(self.new.moments.get(&part));
        let moments = moments.unwrap_or(&self.model.parts[part].moments);
        // The part's own fit may just have come from another model, and any other part's will do.
        let shared = self.fit((part + 1) % self.model.parts.len());
        let estimate = shared.estimate(self.new.schedule.is_informed);
        let (count, forgetting) = (self.fit(part).count, self.fit(part).forgetting());
        let fit = Fit { count, ..Fit::new(&estimate, moments, forgetting, self.interrupt)? };
        self.new.fits.try_reserve(1)?;
        self.new.fits.insert(part, fit);
        self.new.is_solved = true;
        Ok(())
    }

    /// For each wanted part that has any, its moments with the held observations that are believed.
    fn believed(&self, is_wanted: impl Fn(usize) -> bool) -> Result<HashMap<usize, Moments>> {
        let mut believed = HashMap::new();
        for held in self.new.outliers.held().iter().filter(|held| is_wanted(held.part)) {
            let (part, Some(reward)) = (held.part, held.believed) else { continue };
            let own = self.new.moments.get(&part).unwrap_or(&self.model.parts[part].moments);
            let moments = copy(&mut believed, part, || own.try_clone())?;
            moments.add_held(held, reward, self.fit(part).forgetting())?;
        }
        Ok(believed)
    }

    fn moments_mut(&mut self, part: usize) -> Result<&mut Moments> {
        copy(&mut self.new.moments, part, || self.model.parts[part].moments.try_clone())
    }

    fn fit(&self, part: usize) -> &Fit {
        self.new.fits.get(&part).unwrap_or(&self.model.parts[part].fit)
    }
}

/// The moments of every part, as they are believed to be.
fn all_parts<'a>(
    model: &'a SelfScaling,
    new: &'a Changes,
    believed: &'a HashMap<usize, Moments>,
) -> Result<Vec<&'a Moments>> {
    let latest = |(i, part): (usize, &'a Part)| {
        believed.get(&i).or_else(|| new.moments.get(&i)).unwrap_or(&part.moments)
    };
    model.parts.iter().enumerate().map(latest).try_collect_vec()
}

/// The copy of `part` in `copies`, which `make` makes the first time.
fn copy<T>(
    copies: &mut HashMap<usize, T>,
    part: usize,
    make: impl FnOnce() -> Result<T>,
) -> Result<&mut T> {
    copies.try_reserve(1)?;
    Ok(match copies.entry(part) {
        Entry::Occupied(entry) => entry.into_mut(),
        Entry::Vacant(entry) => entry.insert(make()?),
    })
}
