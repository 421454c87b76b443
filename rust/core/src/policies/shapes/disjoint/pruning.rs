//! Ranks the arms by bounds on their scores, and computes a width only where the bound could win.

use super::summary::{Block, Summary, Units};
use super::{Disjoint, score};
use crate::kernels::{BLOCK, Simd, dispatch};
use crate::policies::Chance;
use crate::search::active_rows::Eligible;
use crate::search::ranking::{Ranking, Ties};
use crate::support::memory::resize;
use crate::{Interrupt, Random, Result};

/// With fewer arms than this, their bounds cost as much as their scores.
const FEWEST: usize = 6;
/// Widths that are computed for many contexts at once cost about this many times less.
const BATCH_GAIN: usize = 6;

/// What pruning keeps between calls. It affects only speed.
#[derive(Debug, Default)]
pub(in crate::policies::shapes) struct Pruning {
    pub(super) summary: Summary,
    /// Each arm's standard normal in this draw, and the bound on its score.
    variates: Vec<f64>,
    bounds: Vec<Block>,
    contenders: Ranking,
    passed: Vec<(f32, u32)>,
    /// How many widths the last ranking computed.
    pub(super) computed: usize,
}

impl Pruning {
    pub(in crate::policies::shapes) fn forget_rule(&mut self) {
        self.summary.forget_rule();
    }

    /// Whether rankings like the last are quicker than computing every width in a batch.
    pub(super) fn beats_batches(&self, n_arms: usize) -> bool {
        n_arms >= FEWEST && self.computed * BATCH_GAIN <= n_arms
    }

    /// Gives each eligible arm the variate that it would have without pruning.
    fn draw(&mut self, eligible: &Eligible, random: &mut Random) {
        if eligible.is_everything() {
            random.fill_normal(&mut self.variates[..eligible.count()]);
        } else {
            eligible.rows().for_each(|arm| self.variates[arm as usize] = random.normal());
        }
    }

    /// Makes `passed` the eligible arms with the `k` largest bounds, and strikes them out.
    fn take_leaders(&mut self, k: usize, eligible: &Eligible) -> Result<()> {
        let (leaders, n_arms) = (&mut self.contenders, eligible.slots().len());
        let bounds = self.bounds.as_flattened_mut();
        bounds[n_arms..].fill(f32::NAN);
        if !eligible.is_everything() {
            let barred = (0..n_arms).filter(|&arm| !eligible.has_slot(arm as u32));
            barred.for_each(|arm| bounds[arm] = f32::NAN);
        }
        leaders.start(k, Ties::Lowest)?;
        dispatch!(|simd| for (first, block) in (0..).step_by(BLOCK).zip(&self.bounds) {
            let mut lanes = simd.reaching(block, leaders.floor() as f32);
            while lanes != 0 {
                let lane = lanes.trailing_zeros();
                leaders.offer(first + lane, block[lane as usize].into());
                lanes &= lanes - 1;
            }
        });
        self.passed.clear();
        for leader in leaders.best_so_far() {
            self.bounds.as_flattened_mut()[leader.row as usize] = f32::NAN;
            self.passed.push((f32::INFINITY, leader.row));
        }
        Ok(())
    }

    /// Makes `passed` the arms whose bound reaches `level`, the largest first.
    fn take_others(&mut self, level: f32) {
        self.passed.clear();
        dispatch!(|simd| for (first, block) in (0..).step_by(BLOCK).zip(&self.bounds) {
            let mut lanes = simd.reaching(block, level);
            while lanes != 0 {
                let lane = lanes.trailing_zeros();
                self.passed.push((block[lane as usize], first + lane));
                lanes &= lanes - 1;
            }
        });
        self.passed.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
    }
}

impl Disjoint<'_> {
    /// Offers `ranking` what every score in full would. Returns false, having drawn nothing, where
    /// bounds are of no use.
    pub(super) fn rank_pruned(
        &mut self,
        eligible: &Eligible,
        random: &mut Random,
        ranking: &mut Ranking,
        interrupt: &mut Interrupt,
    ) -> Result<bool> {
        let (n_arms, own) = (self.model.parts(), &mut self.scratch.pruning);
        if eligible.count() < FEWEST.max(2 * ranking.k()) || eligible.few().is_some() {
            return Ok(false);
        }
        own.summary.catch_up(self.model, self.rule, interrupt)?;
        // Arms that share their scales share their optimism too, which changes in every round.
        let (is_shared, first) = (self.model.is_self_scaling(), self.model.belief(0, interrupt)?);
        let deviation = self.rule.deviation(&first, n_arms)?;
        let units = own.summary.aim(&first, self.contexts, self.case)?;
        let Some(units) = units.filter(|_| deviation.mean + deviation.sd < 1e9) else {
            return Ok(false);
        };
        resize(&mut own.variates, n_arms.next_multiple_of(BLOCK))?;
        resize(&mut own.bounds, n_arms.div_ceil(BLOCK))?;
        own.passed.try_reserve(n_arms.saturating_sub(own.passed.len()))?;
        if self.rule.chance() == Chance::Draws {
            own.draw(eligible, random);
        }
        own.summary.bound(deviation, is_shared, &own.variates, &mut own.bounds);
        interrupt.spend(n_arms * (self.contexts.dim() + 32))?;
        own.computed = 0;
        own.take_leaders(ranking.k(), eligible)?;
        self.offer_passed(units, ranking, interrupt)?;
        ranking.trim();
        self.scratch.pruning.take_others(units.level(ranking.floor()));
        self.offer_passed(units, ranking, interrupt)?;
        Ok(true)
    }

    /// Scores the arms that passed in full, until the rest cannot enter.
    fn offer_passed(
        &mut self,
        units: Units,
        ranking: &mut Ranking,
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        let (n_arms, work, own) =
            (self.model.parts(), self.model.work(), &mut self.scratch.pruning);
        for &(bound, arm) in &own.passed {
            if bound < units.level(ranking.floor()) {
                break;
            }
            interrupt.spend(work)?;
            let belief = self.model.belief(arm as usize, interrupt)?;
            let marginal = belief.marginal(self.contexts, self.case, &mut self.scratch.vector)?;
            let normal = score(marginal, self.rule.deviation(&belief, n_arms)?);
            let drawn = normal.mean + normal.sd * own.variates[arm as usize];
            if drawn < ranking.floor() {
                own.summary.note_miss(arm as usize, &belief, interrupt)?;
            }
            ranking.offer(arm, drawn);
            own.computed += 1;
        }
        Ok(())
    }
}
