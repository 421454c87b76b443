//! Picks the cheapest exact way to rank the arms.

use super::ArmSet;
use super::extent::{Extent, rounding};
use super::quantized_theta::QuantizedTheta;
use super::screen::Screen;
use super::shortlist::{SHARE, Shortlist};
use super::sweep::{Bonus, Sweep, ThreadScratch, offer_scores};
use crate::active_rows::{ActiveRows, Among, Eligible};
use crate::aligned::Aligned;
use crate::kernels::BLOCK;
use crate::ranking::{Ranking, Ties};
use crate::{Interrupt, Result, Rows, ensure};

/// With fewer arms than this, keeping a shortlist costs about as much as screening them all.
const SHORTLIST_FROM: usize = 4096;
/// Listed rows that are scored between two looks at the bound.
const STRIDE: usize = 2 * BLOCK;
/// Scores must stay under this, so that no sum or bound overflows.
const MAX_SCORE: f64 = 1e305;

/// What searches leave behind for later ones. None of it affects an answer.
#[derive(Debug, Default)]
pub(super) struct Searcher {
    quantized: QuantizedTheta,
    thread_scratch: ThreadScratch,
    pub shortlist: Shortlist,
}

/// The score ⟨x, θ⟩, plus a bonus if there is one.
#[derive(Clone, Copy)]
struct Score<'a> {
    theta: &'a Aligned<f64>,
    bonus: Option<Bonus<'a>>,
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
        theta: &Aligned<f64>,
        eligible: &Eligible,
        ranking: &mut Ranking,
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        if self.extent.is_level(theta) {
            check(&self.extent, theta)?;
            return eligible.rank_as_equals(ranking, interrupt);
        }
        if let (Some(columns), Eligible::Many(_)) = (&self.columns, eligible) {
            check(&self.extent, theta)?;
            let (len, scores) =
                (self.features.rows().len(), self.searcher.thread_scratch.main.scores()?);
            let best = columns.score(theta.groups(), scores.groups_mut());
            offer_scores(0, &scores[..len], best, eligible, ranking);
            return interrupt.spend(len * theta.len());
        }
        let (mut search, list) = self.search();
        search.rank(Score { theta, bonus: None }, list, eligible, ranking, interrupt)
    }

    /// Ranks the eligible arms by ⟨x, θ⟩ plus a bonus. `hint` is a row that is likely to score well.
    /// A shortlist with widths holds for one posterior only, so the caller keeps it.
    pub(crate) fn rank_with_bonus(
        &mut self,
        (theta, bonus): (&Aligned<f64>, Bonus),
        (hint, list): (Option<u32>, &mut Shortlist),
        eligible: &Eligible,
        ranking: &mut Ranking,
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        if self.extent.is_point() {
            return eligible.rank_as_equals(ranking, interrupt);
        }
        let (mut search, score) = (self.search().0, Score { theta, bonus: Some(bonus) });
        if let Some(hint) = hint.filter(|_| search.screen.is_some()) {
            search.offer(&[hint], score, eligible, ranking)?;
            ranking.keep_only_floor();
        }
        search.rank(score, list, eligible, ranking, interrupt)
    }

    /// Hands over the widths that [`Self::rank_with_bonus`] has computed.
    pub(crate) fn drain_widths(&mut self) -> impl Iterator<Item = (u32, f32)> {
        self.searcher.thread_scratch.drain_widths()
    }

    #[inline]
    fn search(&mut self) -> (Search<'_>, &mut Shortlist) {
        let Self { features, extent, screen, active_rows, searcher, .. } = self;
        let (rows, screen) = (features.rows(), screen.as_deref());
        let Searcher { quantized, thread_scratch, shortlist } = searcher;
        (Search { rows, extent, screen, active_rows, quantized, thread_scratch }, shortlist)
    }
}

/// Refuses a θ whose scores are not all finite, and returns a bound on their rounding error.
#[inline]
pub(super) fn check(extent: &Extent, theta: &Aligned<f64>) -> Result<f64> {
    let reach = extent.reach(theta);
    ensure!(reach < MAX_SCORE, "theta must be finite, and its scores must not overflow");
    Ok(rounding(reach, theta.len()))
}

/// The parts of a set that one search borrows.
struct Search<'a> {
    rows: Rows<'a>,
    extent: &'a Extent,
    screen: Option<&'a Screen>,
    active_rows: &'a ActiveRows,
    quantized: &'a mut QuantizedTheta,
    thread_scratch: &'a mut ThreadScratch,
}

impl Search<'_> {
    /// Tries the shortlist, sweeps the rows that it does not settle, and renews it when that pays.
    #[inline]
    fn rank(
        &mut self,
        score: Score,
        list: &mut Shortlist,
        eligible: &Eligible,
        ranking: &mut Ranking,
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        let len = self.rows.len();
        let (Some(screen), Eligible::Many(_), SHORTLIST_FROM..) = (self.screen, eligible, len)
        else {
            return self.sweep(0, score, eligible, ranking, interrupt);
        };
        check(self.extent, score.theta)?;
        let visits = self.walk(list, screen, score, eligible, ranking, interrupt)?;
        let first = if visits.is_some() { list.covers } else { 0 };
        if first < len {
            self.sweep(first, score, eligible, ranking, interrupt)?;
        }
        let visits = visits.map(|visits| visits + (len - first) / BLOCK);
        if list.record(score.theta, &screen.frame, len, visits)? {
            self.renew(list, score, interrupt)?;
        }
        Ok(())
    }

    fn offer(
        &mut self,
        listed: &[u32],
        Score { theta, bonus }: Score,
        eligible: &Eligible,
        ranking: &mut Ranking,
    ) -> Result<()> {
        let sweep = Sweep { rows: self.rows, theta: theta.groups(), bonus, eligible, screen: None };
        sweep.listed(listed, ranking, &mut self.thread_scratch.main)
    }

    /// Offers every row from `first` on that could enter the ranking.
    fn sweep(
        &mut self,
        first: usize,
        score: Score,
        eligible: &Eligible,
        ranking: &mut Ranking,
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        let (rounding, theta) = (check(self.extent, score.theta)?, score.theta.groups());
        let screen = self.screen.filter(|screen| {
            matches!(eligible, Eligible::Many(_))
                && self.quantized.aim(&screen.frame, theta, score.optimism(), rounding)
        });
        let screen = screen.map(|screen| (screen, &*self.quantized));
        let sweep = Sweep { rows: self.rows, theta, bonus: score.bonus, eligible, screen };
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
        let (dim, patience) = (self.rows.dim(), 4 * (BLOCK + ranking.k()));
        for (start, listed) in (0..).step_by(STRIDE).zip(list.rows.chunks(STRIDE)) {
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
        score: Score,
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        // Rows in the last, partly filled block are left to the sweep, which starts on a block.
        let covers = self.rows.len() / BLOCK * BLOCK;
        let eligible = self.active_rows.eligible(Among::All)?;
        list.move_anchor(score.theta, score.optimism())?;
        if check(self.extent, &list.anchor).is_ok() {
            list.ranking.start((covers / SHARE).min(eligible.count()), Ties::Lowest)?;
            let anchored = Score { theta: &list.anchor, ..score };
            self.sweep(0, anchored, &eligible, &mut list.ranking, interrupt)?;
            list.fill(covers)?;
        }
        Ok(())
    }
}
