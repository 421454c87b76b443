//! Picks the cheapest exact way to rank the arms.

use super::batch::Batch;
use super::bonus::Bonus;
use super::extent::{Extent, rounding};
use super::features::Slotted;
use super::screen::{Direction, QuantizedTheta, Screen};
use super::shortlist::{SHARE, Shortlist};
use super::sweep::{Sweep, ThreadScratch, offer_scores};
use super::{ArmSet, Index};
use crate::kernels::BLOCK;
use crate::kernels::aligned::Aligned;
use crate::search::active_rows::{ActiveRows, Among, Eligible};
use crate::search::ranking::{Ranking, Ties};
use crate::{Interrupt, Result, ensure};

/// With fewer arms than this, keeping a shortlist costs about as much as screening them all.
pub(super) const SHORTLIST_FROM: usize = 4096;
/// Listed rows that are scored between two looks at the bound.
const STRIDE: usize = 2 * BLOCK;
/// Scores must stay under this, so that no sum or bound overflows.
const MAX_SCORE: f64 = 1e305;

/// What searches leave behind for later ones. None of it affects an answer.
#[derive(Debug, Default)]
pub(super) struct Searcher {
    quantized: QuantizedTheta,
    pub thread_scratch: ThreadScratch,
    pub shortlist: Shortlist,
    pub batch: Option<Box<Batch>>,
}

/// The score ⟨x, θ⟩, plus a bonus if there is one.
#[derive(Clone, Copy)]
pub(super) struct Score<'a> {
    pub theta: &'a Aligned,
    pub bonus: Option<&'a Bonus<'a>>,
}

impl Score<'_> {
    fn optimism(&self) -> f64 {
        self.bonus.map_or(0.0, |bonus| bonus.optimism)
    }
}

impl ArmSet {
    /// Ranks the eligible arms by ⟨x, θ⟩.
    pub(crate) fn rank(
        &mut self,
        theta: &Aligned,
        eligible: &Eligible,
        ranking: &mut Ranking,
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        if self.extent.is_level(theta) {
            check(&self.extent, theta)?;
            return eligible.rank_as_equals(ranking, interrupt);
        }
        if let (Index::Columns(columns), None) = (&self.index, eligible.few()) {
            check(&self.extent, theta)?;
            let len = self.active_rows.slots().len();
            let scores = self.searcher.thread_scratch.main.scorer.scores()?;
            let best = columns.score(theta.groups(), scores.groups_mut());
            offer_scores(0, &scores[..len], best, eligible, ranking);
            return interrupt.spend(len * theta.len());
        }
        let (mut search, list) = self.search();
        search.rank(Score { theta, bonus: None }, None, list, eligible, ranking, interrupt)
    }

    #[inline]
    pub(super) fn search(&mut self) -> (Search<'_>, &mut Shortlist) {
        let Self { features, extent, index, active_rows, searcher } = self;
        let (arms, screen) = (Slotted { features, slots: active_rows.slots() }, index.screen());
        let Searcher { quantized, thread_scratch, shortlist, .. } = searcher;
        (Search { arms, extent, screen, active_rows, quantized, thread_scratch }, shortlist)
    }
}

/// Refuses a θ whose scores are not all finite, and returns a bound on their rounding error.
#[inline(always)]
pub(super) fn check(extent: &Extent, theta: &Aligned) -> Result<f64> {
    let reach = extent.reach(theta);
    ensure!(reach < MAX_SCORE, "theta must be finite, and its scores must not overflow");
    Ok(rounding(reach, theta.len()))
}

/// The parts of a set that one search borrows.
pub(super) struct Search<'a> {
    arms: Slotted<'a>,
    extent: &'a Extent,
    screen: Option<&'a Screen>,
    active_rows: &'a ActiveRows,
    quantized: &'a mut QuantizedTheta,
    thread_scratch: &'a mut ThreadScratch,
}

impl Search<'_> {
    /// Tries the shortlist, sweeps the rows that it does not settle, and renews it when that pays.
    /// `hint` is a slot that is likely to score well.
    #[inline]
    pub fn rank(
        &mut self,
        score: Score,
        hint: Option<u32>,
        list: &mut Shortlist,
        eligible: &Eligible,
        ranking: &mut Ranking,
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        if let Some(hint) = hint.filter(|_| self.screen.is_some()) {
            self.offer(&[hint], score, eligible, ranking)?;
            ranking.keep_only_floor();
        }
        let len = self.arms.len();
        let (Some(screen), None, SHORTLIST_FROM..) = (self.screen, eligible.few(), len) else {
            return self.sweep(0, score, eligible, ranking, interrupt);
        };
        check(self.extent, score.theta)?;
        let visits = self.walk(list, screen, score, eligible, ranking, interrupt)?;
        let first = match visits {
            Some(_) => list.covers,
            None => {
                let Score { theta, bonus } = score;
                let sweep =
                    Sweep { arms: self.arms, theta: theta.groups(), bonus, eligible, screen: None };
                let (set, scratch) = ((screen, self.extent), &mut self.thread_scratch.main);
                let (done, cost) =
                    list.last_screen.offer(sweep, set, theta, ranking, scratch, interrupt)?;
                list.discount(done.saturating_sub(cost));
                done
            }
        };
        if first < len {
            self.sweep(first, score, eligible, ranking, interrupt)?;
        }
        let visits = visits.map(|visits| visits + (len - first) / BLOCK);
        if list.record(score.theta, &screen.frame, len, visits)? {
            self.renew(list, screen, score, interrupt)?;
        }
        Ok(())
    }

    fn offer(
        &mut self,
        slots: &[u32],
        Score { theta, bonus }: Score,
        eligible: &Eligible,
        ranking: &mut Ranking,
    ) -> Result<()> {
        let sweep = Sweep { arms: self.arms, theta: theta.groups(), bonus, eligible, screen: None };
        sweep.listed(slots, ranking, &mut self.thread_scratch.main.scorer)
    }

    /// Offers every slot from `first` on that could enter the ranking.
    fn sweep(
        &mut self,
        first: usize,
        score: Score,
        eligible: &Eligible,
        ranking: &mut Ranking,
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        let (rounding, theta) = (check(self.extent, score.theta)?, score.theta.groups());
        let direction = Direction { theta, optimism: score.optimism(), rounding };
        let screen =
            match self.screen.filter(|screen| eligible.few().is_none() && first < screen.len()) {
                Some(screen) if screen.aim(direction, self.quantized)? => {
                    Some((screen, &*self.quantized))
                }
                _ => None,
            };
        let sweep = Sweep { arms: self.arms, theta, bonus: score.bonus, eligible, screen };
        sweep.run(first, ranking, self.thread_scratch, interrupt)
    }

    /// Offers the top of the list. Returns how many rows it took to rule out the rest of those
    /// that the list covers, or `None`, and an empty ranking, if they cannot be ruled out.
    fn walk(
        &mut self,
        list: &Shortlist,
        screen: &Screen,
        score: Score,
        eligible: &Eligible,
        ranking: &mut Ranking,
        interrupt: &mut Interrupt,
    ) -> Result<Option<usize>> {
        let Some(&last) = list.scores.last() else { return Ok(None) };
        let drift = list.drift(score.theta, score.optimism(), screen, self.extent);
        let (dim, patience) = (self.arms.dim(), 4 * (BLOCK + ranking.k()));
        for (start, listed) in (0..).step_by(STRIDE).zip(list.slots.chunks(STRIDE)) {
            ranking.trim();
            if drift.bound(list.scores[start]) < ranking.floor() {
                return Ok(Some(start));
            }
            if start >= patience && drift.bound(last) >= ranking.floor() {
                break;
            }
            self.offer(listed, score, eligible, ranking)?;
            interrupt.spend(STRIDE * dim * if score.bonus.is_some() { dim } else { 1 })?;
        }
        ranking.keep_only_floor();
        Ok(None)
    }

    /// If this fails, the list is left empty, which is always safe.
    fn renew(
        &mut self,
        list: &mut Shortlist,
        screen: &Screen,
        score: Score,
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        let eligible = self.active_rows.eligible(Among::All)?;
        list.move_anchor(score.theta, score.optimism())?;
        if check(self.extent, &list.anchor).is_ok() {
            list.ranking.start((screen.len() / SHARE).min(eligible.count()), Ties::Lowest)?;
            let anchored = Score { theta: &list.anchor, ..score };
            self.sweep(0, anchored, &eligible, &mut list.ranking, interrupt)?;
            list.fill(self.arms.slots, screen.len())?;
        }
        Ok(())
    }
}
