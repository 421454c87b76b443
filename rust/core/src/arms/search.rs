//! Picks the cheapest exact way to rank the arms.

use super::ArmSet;
use super::extent::rounding;
use super::screen::Probe;
use super::shortlist::{SHARE, Shortlist};
use super::sweep::{Bonus, Crew, Sweep};
use crate::aligned::Aligned;
use crate::kernels::BLOCK;
use crate::ranking::{Ranking, Ties};
use crate::roster::{Among, Eligible};
use crate::{Result, Watch, ensure};

/// With fewer arms than this, keeping a shortlist costs about as much as screening them all.
const SHORTLIST_FROM: usize = 4096;
/// Scores must stay under this, so that no sum or bound overflows.
const MAX_SCORE: f64 = 1e305;

/// What searches leave behind for later ones. None of it affects an answer.
#[derive(Debug, Default)]
pub(super) struct Searcher {
    probe: Probe,
    crew: Crew,
    pub shortlist: Shortlist,
}

impl ArmSet {
    /// Ranks the eligible arms by ⟨x, θ⟩.
    pub(crate) fn rank(
        &mut self,
        theta: &Aligned<f64>,
        eligible: &Eligible,
        ranking: &mut Ranking,
        watch: &mut Watch,
    ) -> Result<()> {
        let len = self.rows().len();
        if self.extent.is_level(theta) {
            self.check(theta)?;
            return eligible.rank_as_equals(ranking, watch);
        }
        if len < SHORTLIST_FROM || matches!(eligible, Eligible::Few(_)) {
            return self.sweep(0, theta, None, eligible, ranking, watch);
        }
        self.check(theta)?;
        let visits = self.walk_shortlist(theta, eligible, ranking)?;
        let first = if visits.is_some() { self.searcher.shortlist.covers } else { 0 };
        if first < len {
            self.sweep(first, theta, None, eligible, ranking, watch)?;
        }
        watch.spend(self.rows().dim() * visits.unwrap_or(0))?;
        let Some(screen) = &self.screen else { return Ok(()) };
        let visits = visits.map(|visits| visits + (len - first) / BLOCK);
        if self.searcher.shortlist.record(theta, &screen.frame, len, visits)? {
            self.renew_shortlist(watch)?;
        }
        Ok(())
    }

    /// Ranks the eligible arms by ⟨x, θ⟩ plus a bonus. `hint` is a row that is likely to score well.
    pub(crate) fn rank_with_bonus(
        &mut self,
        theta: &Aligned<f64>,
        bonus: Bonus,
        hint: Option<u32>,
        eligible: &Eligible,
        ranking: &mut Ranking,
        watch: &mut Watch,
    ) -> Result<()> {
        if self.extent.is_point() {
            return eligible.rank_as_equals(ranking, watch);
        }
        if let Some(hint) = hint.filter(|_| self.screen.is_some()) {
            let (rows, theta) = (self.features.rows(), theta.groups());
            let sweep = Sweep { rows, theta, bonus: Some(bonus), eligible, screen: None };
            sweep.listed(&[hint], ranking, &mut self.searcher.crew.main)?;
            ranking.keep_only_floor();
        }
        self.sweep(0, theta, Some(bonus), eligible, ranking, watch)
    }

    /// Hands over the widths that [`Self::rank_with_bonus`] has computed.
    pub(crate) fn drain_widths(&mut self) -> impl Iterator<Item = (u32, f32)> {
        self.searcher.crew.drain_widths()
    }

    /// Refuses a θ whose scores are not all finite, and returns a bound on their rounding error.
    #[inline]
    fn check(&self, theta: &Aligned<f64>) -> Result<f64> {
        let reach = self.extent.reach(theta);
        ensure!(reach < MAX_SCORE, "theta must be finite, and its scores must not overflow");
        Ok(rounding(reach, theta.len()))
    }

    fn sweep(
        &mut self,
        first: usize,
        theta: &Aligned<f64>,
        bonus: Option<Bonus>,
        eligible: &Eligible,
        ranking: &mut Ranking,
        watch: &mut Watch,
    ) -> Result<()> {
        let (rounding, theta) = (self.check(theta)?, theta.groups());
        let Searcher { probe, crew, .. } = &mut self.searcher;
        let optimism = bonus.map_or(0.0, |bonus| bonus.optimism);
        let screen = self.screen.as_deref().filter(|screen| {
            matches!(eligible, Eligible::Many(_))
                && probe.aim(&screen.frame, theta, optimism, rounding)
        });
        let screen = screen.map(|screen| (screen, &*probe));
        let sweep = Sweep { rows: self.features.rows(), theta, bonus, eligible, screen };
        sweep.run(first, ranking, crew, watch)
    }

    /// Offers the top of the shortlist. Returns how many rows it took to rule out the rest of
    /// those that the list covers, or `None`, and an empty ranking, if they cannot be ruled out.
    fn walk_shortlist(
        &mut self,
        theta: &Aligned<f64>,
        eligible: &Eligible,
        ranking: &mut Ranking,
    ) -> Result<Option<usize>> {
        let Searcher { shortlist, crew, .. } = &mut self.searcher;
        let (Some(screen), Some(&last)) = (&self.screen, shortlist.scores.last()) else {
            return Ok(None);
        };
        let drift = shortlist.drift(theta, screen, &self.extent);
        let (rows, theta) = (self.features.rows(), theta.groups());
        let sweep = Sweep { rows, theta, bonus: None, eligible, screen: None };
        let patience = 4 * (BLOCK + ranking.k());
        for start in (0..shortlist.rows.len()).step_by(2 * BLOCK) {
            ranking.trim();
            if drift.bound(shortlist.scores[start]) < ranking.floor() {
                return Ok(Some(start));
            }
            if start >= patience && drift.bound(last) >= ranking.floor() {
                break;
            }
            let end = (start + 2 * BLOCK).min(shortlist.rows.len());
            sweep.listed(&shortlist.rows[start..end], ranking, &mut crew.main)?;
        }
        ranking.keep_only_floor();
        Ok(None)
    }

    fn renew_shortlist(&mut self, watch: &mut Watch) -> Result<()> {
        // Rows in the last, partly filled block are left to the sweep, which starts on a block.
        let covers = self.rows().len() / BLOCK * BLOCK;
        let eligible = self.roster.eligible(Among::All)?;
        // If this fails, the set is left with no list, which is always safe.
        let mut list = std::mem::take(&mut self.searcher.shortlist);
        list.move_anchor()?;
        if self.check(&list.anchor).is_ok() {
            list.ranking.start((covers / SHARE).min(eligible.count()), Ties::Lowest)?;
            self.sweep(0, &list.anchor, None, &eligible, &mut list.ranking, watch)?;
            list.fill(covers)?;
        }
        self.searcher.shortlist = list;
        Ok(())
    }
}
