//! Old widths, kept as upper bounds on later ones so that most need not be computed again.

use super::bonus::{Bonus, WidthBonus};
use super::ceiling::Ceiling;
use super::downdates::Downdates;
use super::features::Slotted;
use super::screen::MARGIN;
use super::searcher::Score;
use super::shortlist::Shortlist;
use super::sweep::RUN;
use super::{ArmSet, Stamp, Widths};
use crate::kernels::aligned::Aligned;
use crate::search::active_rows::{Eligible, Slots};
use crate::search::ranking::Ranking;
use crate::{Interrupt, Result};

/// A width's relative error is about 1e-16 times the root of V's condition number. Past this ratio
/// of its pivots, the margin may not cover that, so no old width is trusted.
const MAX_CONDITION: f64 = 1e18;
/// [`Downdates`] repay their cost from this many features, and this many bounds renewed in a search.
const DOWNDATES_FROM_DIM: usize = 24;
const DOWNDATES_FROM_RENEWED: usize = 64;

/// What an optimistic search of one set of arms leaves for the next. It affects only speed.
#[derive(Debug, Default)]
pub struct WidthCache {
    /// One for each slot.
    width_bounds: Vec<f32>,
    /// The slots before this have had their [`Ceiling`].
    capped: usize,
    /// When the bounds were last made to hold, unless their rounding was too large to trust.
    stamp: Option<Stamp>,
    /// [`Slots::dropped`], when the bounds were made.
    dropped: usize,
    downdates: Downdates,
    /// About the most bounds that a recent search renewed.
    renewed: usize,
    /// The slot that won the last search.
    leader: Option<u32>,
    /// It is ordered by mean and width, so it holds for these widths only.
    shortlist: Shortlist,
}

impl ArmSet {
    /// Ranks the eligible arms by ⟨x, θ⟩ plus a bonus, which is above 0.
    pub(crate) fn rank_optimistic(
        &mut self,
        theta: &Aligned,
        WidthBonus { optimism, widths }: WidthBonus,
        cache: &mut WidthCache,
        eligible: &Eligible,
        ranking: &mut Ranking,
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        if self.extent.is_point() {
            return eligible.rank_as_equals(ranking, interrupt);
        }
        cache.age(widths, self.active_rows.slots())?;
        if eligible.few().is_none() {
            let arms = Slotted { features: &self.features, slots: self.active_rows.slots() };
            cache.cap(widths, arms, interrupt)?;
        }
        let WidthCache { width_bounds, downdates, shortlist, leader, .. } = cache;
        let bonus = Bonus { optimism, widths, width_bounds, downdates };
        let score = Score { theta, bonus: Some(&bonus) };
        let ranked = self.search().0.rank(score, *leader, shortlist, eligible, ranking, interrupt);
        // Even after an error: the arms may next be ranked under other widths.
        cache.renew(self.searcher.thread_scratch.drain_widths());
        ranked?;
        let best = ranking.finish()?[0].row as usize;
        cache.leader = self.active_rows.slots().of_row(best).map(|slot| slot as u32);
        if self.dim() >= DOWNDATES_FROM_DIM && cache.renewed >= DOWNDATES_FROM_RENEWED {
            let (rows, row) = self.locate(best);
            cache.downdates.set_probe(widths, rows, row)?;
        }
        Ok(())
    }
}

impl WidthCache {
    /// How many searches the shortlist has settled.
    #[cfg(test)]
    pub(crate) fn shortlist_hits(&self) -> usize {
        self.shortlist.hits
    }

    /// Makes the bounds hold for `slots` under `widths`.
    fn age(&mut self, widths: &dyn Widths, slots: &Slots) -> Result<()> {
        let stamp = Some(widths.stamp()).filter(|_| widths.condition() <= MAX_CONDITION);
        let before = std::mem::replace(&mut self.stamp, stamp);
        let growth = stamp.zip(before).and_then(|(now, then)| now.growth_since(&then));
        match growth.filter(|_| self.dropped == slots.dropped()) {
            None => {
                self.width_bounds.clear();
                self.capped = 0;
                (self.shortlist, self.downdates) = Default::default();
                self.leader.take_if(|_| self.dropped != slots.dropped());
                self.dropped = slots.dropped();
            }
            Some(1.0) => {}
            Some(growth) => {
                let bounds = self.width_bounds.iter_mut();
                bounds.for_each(|bound| *bound = above(*bound * growth as f32));
                self.shortlist.widen(above(growth as f32).into());
                self.downdates.widen(growth);
            }
        }
        if stamp != before {
            self.downdates.record(widths, slots.len())?;
        }
        self.width_bounds.try_reserve(slots.len() - self.width_bounds.len())?;
        self.width_bounds.resize(slots.len(), f32::INFINITY);
        Ok(())
    }

    /// Bounds every width that has no bound, unless rounding is too large to trust any.
    #[inline]
    fn cap(&mut self, widths: &dyn Widths, arms: Slotted, interrupt: &mut Interrupt) -> Result<()> {
        if self.capped == arms.len() || self.stamp.is_none() {
            return Ok(());
        }
        let ceiling = Ceiling::new(widths, arms.dim())?;
        while self.capped < arms.len() {
            let slots = self.capped..arms.len().min(self.capped + RUN);
            self.capped = slots.end;
            ceiling.for_each(arms, slots, |slot, bound| {
                if bound < self.width_bounds[slot] {
                    self.width_bounds[slot] = bound;
                    self.downdates.mark_applied(slot as u32);
                }
            });
            interrupt.spend(RUN * arms.dim())?;
        }
        Ok(())
    }

    fn renew(&mut self, widths: impl Iterator<Item = (u32, f32)>) {
        let mut count = 0;
        for (slot, width) in widths {
            self.width_bounds[slot as usize] = above(width);
            self.downdates.mark_applied(slot);
            count += 1;
        }
        self.renewed = count.max(self.renewed - self.renewed.div_ceil(8));
    }
}

/// A positive number safely above `width`. It covers the rounding in a width, and in storing it.
pub(super) fn above(width: f32) -> f32 {
    width * (1.0 + MARGIN as f32) + f32::MIN_POSITIVE
}
