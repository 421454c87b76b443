//! One pass over the arms, offering to a [`Ranking`] every row that could enter it.

use std::ops::Range;

use super::bonus::{Bonus, Renewals};
use super::features::Slotted;
use super::scan;
use super::screen::{Bounds, Dense, QuantizedTheta, Screen};
use crate::kernels::aligned::{Aligned, Group};
use crate::kernels::{BLOCK, LANES};
use crate::search::active_rows::Eligible;
use crate::search::ranking::{Ranking, Ties};
use crate::{Interrupt, Result, threads};

/// Rows scored at a time. Their scores stay in the first-level cache.
pub(super) const BATCH: usize = 256;
/// Short rows screened at a time. Their bounds stay in the first-level cache.
pub(super) const RUN: usize = 2048;
/// Long rows screened at a time. The more there are, the higher the floor that their leaders give.
const LONG_RUN: usize = 1 << 16;
/// The fewest bytes worth waking a thread for.
const BYTES_PER_THREAD: usize = 4 << 20;
/// Multiply-adds between chances to stop.
pub(super) const WAVE: usize = 1 << 29;

/// What to rank.
#[derive(Clone, Copy)]
pub(super) struct Sweep<'a> {
    pub arms: Slotted<'a>,
    pub theta: &'a [Group],
    pub bonus: Option<&'a Bonus<'a>>,
    pub eligible: &'a Eligible,
    pub screen: Option<(&'a Screen, &'a QuantizedTheta)>,
}

/// One thread's buffers.
#[derive(Debug, Default)]
pub(super) struct Scratch {
    pub scorer: Scorer,
    pub bounds: Bounds,
    /// Slots whose bound reaches the floor, and those of them whose refined bound does.
    pub passed: Vec<u32>,
    kept: Vec<u32>,
    /// The slots with the best estimates.
    leaders: Ranking,
}

/// The buffers for scoring rows in full.
#[derive(Debug, Default)]
pub(super) struct Scorer {
    scores: Aligned,
    renewals: Renewals,
}

/// The buffers of a search, kept between searches so that they allocate nothing.
#[derive(Debug, Default)]
pub(super) struct ThreadScratch {
    pub main: Scratch,
    helpers: Vec<Helper>,
}

#[derive(Debug, Default)]
struct Helper {
    found: Ranking,
    scratch: Scratch,
    error: Option<crate::Error>,
}

impl ThreadScratch {
    /// Hands over each slot whose width has a new bound, with that bound.
    pub fn drain_widths(&mut self) -> impl Iterator<Item = (u32, f32)> {
        let all = self.helpers.iter_mut().map(|helper| &mut helper.scratch).chain([&mut self.main]);
        all.flat_map(|scratch| scratch.scorer.renewals.widths.drain(..))
    }
}

impl Sweep<'_> {
    /// Visits the eligible slots from `first` on, which starts a block if there is a screen.
    pub fn run(
        &self,
        first: usize,
        ranking: &mut Ranking,
        thread_scratch: &mut ThreadScratch,
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        let dim = self.arms.dim();
        let work_per_row = dim * if self.bonus.is_some() { dim } else { 1 };
        if let Some(slots) = self.eligible.few() {
            return slots.chunks(BATCH).try_for_each(|slots| {
                self.listed(slots, ranking, &mut thread_scratch.main.scorer)?;
                interrupt.spend(slots.len() * work_per_row)
            });
        }
        let mut start = first;
        while start < self.arms.len() {
            let mut len = self.arms.len() - start;
            if len * work_per_row > WAVE {
                len = len.min((WAVE / work_per_row).next_multiple_of(BLOCK));
            }
            self.share_out(start..start + len, ranking, thread_scratch)?;
            interrupt.spend(len * work_per_row)?;
            start += len;
        }
        Ok(())
    }

    fn share_out(
        &self,
        run: Range<usize>,
        ranking: &mut Ranking,
        ThreadScratch { main, helpers }: &mut ThreadScratch,
    ) -> Result<()> {
        let bytes = self.screen.map_or(4 * self.arms.dim(), |(screen, _)| screen.bytes_per_arm());
        let parts = (run.len() * bytes / BYTES_PER_THREAD).min(threads::count());
        if parts < 2 {
            return self.visit(run, ranking, main);
        }
        let (share, so_far) = (run.len().div_ceil(parts).next_multiple_of(BLOCK), &*ranking);
        helpers.resize_with(helpers.len().max(parts), Helper::default);
        threads::for_each(&mut helpers[..parts], |part, Helper { found, scratch, error }| {
            let start = (run.start + part * share).min(run.end);
            let run = start..(start + share).min(run.end);
            *error = found.assist(so_far).and_then(|()| self.visit(run, found, scratch)).err();
        });
        helpers[..parts].iter_mut().try_for_each(|helper| {
            ranking.absorb(&helper.found);
            helper.error.take().map_or(Ok(()), Err)
        })
    }

    /// Screens as much of `run` as is coded, and scans the rest.
    fn visit(&self, run: Range<usize>, ranking: &mut Ranking, scratch: &mut Scratch) -> Result<()> {
        let mut coded = run.start..run.start;
        if let Some((screen, quantized)) = self.screen {
            coded.end = screen.len().clamp(run.start, run.end);
            match screen.refiner(ranking.k()) {
                None => self.visit_short(screen, quantized, coded.clone(), ranking, scratch)?,
                Some(codes) => {
                    for start in coded.clone().step_by(LONG_RUN) {
                        let run = start..coded.end.min(start + LONG_RUN);
                        self.bound(screen, quantized, run, &mut scratch.bounds)?;
                        self.offer_leaders(codes, quantized, ranking, scratch)?;
                        self.offer_refined(codes, quantized, ranking, scratch)?;
                    }
                }
            }
        }
        self.scan(coded.end..run.end, ranking, &mut scratch.scorer)
    }

    #[inline]
    fn bound(
        &self,
        screen: &Screen,
        quantized: &QuantizedTheta,
        run: Range<usize>,
        out: &mut Bounds,
    ) -> Result<()> {
        screen.bound(quantized, run, self.bonus.map_or(&[], |bonus| bonus.width_bounds), out)?;
        out.strike_all_but(self.eligible);
        Ok(())
    }

    /// Screens short rows, but scans the stretches in which the screen passes too much to pay.
    fn visit_short(
        &self,
        screen: &Screen,
        quantized: &QuantizedTheta,
        run: Range<usize>,
        ranking: &mut Ranking,
        Scratch { scorer, bounds, passed, .. }: &mut Scratch,
    ) -> Result<()> {
        passed.clear();
        // One leader gives a floor at once. Where it takes several rows, steps start short.
        let mut step = if ranking.k() > 1 && !ranking.has_floor() { BLOCK } else { RUN };
        let (mut start, mut detour) = (run.start, 1);
        while start < run.end {
            let (mut end, waiting) = ((start + step).min(run.end), passed.len());
            self.bound(screen, quantized, start..end, bounds)?;
            if !self.sift(bounds, quantized, ranking, passed, scorer)? {
                end = (start + step * detour).min(run.end);
                self.scan(start..end, ranking, scorer)?;
                detour = if step < RUN { 1 } else { (4 * detour).min(64) };
            } else if passed.len() >= LANES {
                self.listed(passed, ranking, scorer)?;
                passed.clear();
                detour = 1;
            } else if passed.len() > waiting {
                scan::prefetch(self.arms, &passed[waiting..]);
            }
            (start, step) = (end, (2 * step).min(RUN));
        }
        self.listed(passed, ranking, scorer)
    }

    /// Appends the slots of `bounds` that could enter the ranking. Returns false instead if they are
    /// so many that a scan would be quicker.
    #[inline]
    pub fn sift(
        &self,
        bounds: &mut Bounds,
        quantized: &QuantizedTheta,
        ranking: &mut Ranking,
        passed: &mut Vec<u32>,
        scorer: &mut Scorer,
    ) -> Result<bool> {
        passed.try_reserve(RUN)?;
        if ranking.k() == 1 {
            if ranking.has_floor() && bounds.sift(quantized.level(ranking.floor()), LANES, passed) {
                return Ok(true);
            }
            if let Some(leader) = bounds.leader() {
                bounds.strike(leader);
                self.listed(&[leader], ranking, scorer)?;
            }
        }
        Ok(bounds.sift(quantized.level(ranking.floor()), bounds.run().len() / 4, passed))
    }

    /// Scores the long rows with the best estimates, wherever they lie, which leaves the floor near
    /// its final height.
    fn offer_leaders(
        &self,
        codes: &Dense,
        quantized: &QuantizedTheta,
        ranking: &mut Ranking,
        Scratch { scorer, bounds, kept, leaders, .. }: &mut Scratch,
    ) -> Result<()> {
        let count = (ranking.k() + ranking.k() / 2).next_multiple_of(LANES).min(LONG_RUN);
        leaders.start(count, Ties::Lowest)?;
        leaders.raise(quantized.level(ranking.floor()).into());
        codes.offer_estimates(quantized, bounds, leaders);
        kept.clear();
        kept.try_reserve(count + 2 * BATCH)?;
        kept.extend(leaders.best_so_far().iter().map(|leader| leader.row));
        kept.iter().for_each(|&slot| bounds.strike(slot));
        self.listed(kept, ranking, scorer)
    }

    /// Scores the other long rows whose bound reaches the floor even when it is refined.
    fn offer_refined(
        &self,
        codes: &Dense,
        quantized: &QuantizedTheta,
        ranking: &mut Ranking,
        Scratch { scorer, bounds, passed, kept, .. }: &mut Scratch,
    ) -> Result<()> {
        /// Batches that are scored unrefined after one that gained little from it.
        const PAUSE: usize = 8;
        kept.clear();
        ranking.trim();
        bounds.sift_many(quantized.level(ranking.floor()), passed)?;
        let mut rest = &passed[..];
        while !rest.is_empty() {
            let (mut count, waiting) = (rest.len().min(BATCH), kept.len());
            codes.refine(quantized, bounds, quantized.level(ranking.floor()), &rest[..count], kept);
            if kept.len() - waiting > BATCH * 3 / 4 {
                count = rest.len().min((1 + PAUSE) * BATCH);
                self.listed(&rest[BATCH.min(count)..count], ranking, scorer)?;
            }
            if kept.len() >= BATCH / 4 {
                self.listed(kept, ranking, scorer)?;
                kept.clear();
                ranking.trim();
            }
            rest = &rest[count..];
        }
        self.listed(kept, ranking, scorer)
    }

    /// Scores every slot of `run`.
    pub fn scan(
        &self,
        run: Range<usize>,
        ranking: &mut Ranking,
        scorer: &mut Scorer,
    ) -> Result<()> {
        for start in run.clone().step_by(BATCH) {
            let batch = start..(start + BATCH).min(run.end);
            let Some((rows, places)) = self.arms.contiguous(&batch) else {
                let slots: [u32; BATCH] = std::array::from_fn(|index| (start + index) as u32);
                self.listed(&slots[..batch.len()], ranking, scorer)?;
                continue;
            };
            let best = scan::score_run(rows, self.theta, places, scorer.scores()?.groups_mut());
            let scores = &scorer.scores[..batch.len()];
            if let Some(bonus) = self.bonus {
                let means = (start as u32..).zip(scores.iter().copied());
                bonus.offer(self.arms, means, self.eligible, ranking, &mut scorer.renewals)?;
            } else {
                offer_scores(start, scores, best, self.eligible, ranking);
            }
        }
        Ok(())
    }

    /// Scores the listed slots.
    pub fn listed(&self, slots: &[u32], ranking: &mut Ranking, scorer: &mut Scorer) -> Result<()> {
        for slots in slots.chunks(BATCH) {
            scan::score_listed(self.arms, self.theta, slots, scorer.scores()?.groups_mut());
            let scores = slots.iter().copied().zip(scorer.scores.iter().copied());
            match self.bonus {
                Some(bonus) => {
                    bonus.offer(self.arms, scores, self.eligible, ranking, &mut scorer.renewals)?
                }
                None => offer_each(scores, self.eligible, ranking),
            }
        }
        Ok(())
    }
}

impl Scorer {
    /// Room for [`BATCH`] scores.
    #[inline]
    pub fn scores(&mut self) -> Result<&mut Aligned> {
        if self.scores.is_empty() {
            self.scores = Aligned::zeros(BATCH)?;
        }
        Ok(&mut self.scores)
    }
}

/// Offers the slots from `first` on, whose largest score is `best`.
#[inline(always)]
pub(super) fn offer_scores(
    first: usize,
    scores: &[f64],
    best: f64,
    eligible: &Eligible,
    ranking: &mut Ranking,
) {
    if best >= ranking.floor() {
        if ranking.k() == 1 && eligible.is_everything() {
            ranking.raise(best);
        }
        match eligible.slots().consecutive(&(first..first + scores.len())) {
            Some(row) => ranking.offer_run(row, scores, |row| eligible.contains(row)),
            None => offer_each((first as u32..).zip(scores.iter().copied()), eligible, ranking),
        }
    }
}

#[inline]
fn offer_each(
    scores: impl Iterator<Item = (u32, f64)>,
    eligible: &Eligible,
    ranking: &mut Ranking,
) {
    for (slot, score) in scores {
        if score >= ranking.floor() && eligible.has_slot(slot) {
            ranking.offer(eligible.slots().row(slot), score);
        }
    }
}
