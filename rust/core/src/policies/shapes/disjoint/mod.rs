//! One θ for each arm, and a context that comes with each round.

mod pruning;
mod summary;
#[cfg(test)]
mod tests;

use std::ops::Range;

pub(super) use pruning::Pruning;

use super::{Scratch, chance};
use crate::kernels::{LANES, dispatch};
use crate::models::{Model, Observation, Observations, PartOf};
use crate::policies::rules::{Normal, Rule};
use crate::policies::{Chance, Learner, Policy, Pulls, Starved, normals};
use crate::search::active_rows::{ActiveRows, Eligible};
use crate::search::ranking::Ranking;
use crate::search::score_run;
use crate::support::memory::{TryCollect, filled, resize};
use crate::{Interrupt, Random, Result, Rows, ensure};

pub struct Disjoint<'a> {
    model: &'a mut dyn Model,
    rule: &'a dyn Rule,
    scratch: &'a mut Scratch,
    /// One row for each case.
    contexts: Rows<'a>,
    case: usize,
    /// The cases whose scores are in `scratch`, with one for each arm.
    scored: Range<usize>,
    /// The cases that are about to be ranked with no update in between, if they are many.
    ahead: Range<usize>,
    active_rows: ActiveRows,
}

impl<'a> Disjoint<'a> {
    pub fn new(
        model: &'a mut dyn Model,
        rule: &'a dyn Rule,
        scratch: &'a mut Scratch,
        contexts: Rows<'a>,
    ) -> Result<Self> {
        let fits = contexts.dim() == model.dim() && !contexts.is_empty();
        ensure!(fits, "context must have {} features", model.dim());
        let active_rows = ActiveRows::new(model.parts());
        Ok(Self { model, rule, scratch, contexts, case: 0, scored: 0..0, ahead: 0..0, active_rows })
    }

    /// The distribution of each arm's score in this case. Only the eligible ones are meaningful.
    fn scores(&mut self, eligible: &Eligible, interrupt: &mut Interrupt) -> Result<&[Normal]> {
        let n_arms = self.model.parts();
        if !self.scored.contains(&self.case) {
            self.scored = 0..0;
            if self.ahead.contains(&self.case) {
                self.score_ahead(interrupt)?;
            } else {
                self.score_one_case(eligible, interrupt)?;
            }
        }
        Ok(&self.scratch.scores[(self.case - self.scored.start) * n_arms..][..n_arms])
    }

    fn score_one_case(&mut self, eligible: &Eligible, interrupt: &mut Interrupt) -> Result<()> {
        let (n_arms, Scratch { vector, scores, .. }) = (self.model.parts(), &mut *self.scratch);
        resize(scores, n_arms)?;
        for arm in eligible.rows().map(|arm| arm as usize) {
            interrupt.spend(self.model.work())?;
            let belief = self.model.belief(arm, interrupt)?;
            let marginal = belief.marginal(self.contexts, self.case, vector)?;
            scores[arm] = score(marginal, self.rule.deviation(&belief, n_arms)?);
        }
        self.scored = self.case..self.case + 1;
        Ok(())
    }

    /// Takes the arms one at a time, so that each one's factor is read once for all the cases.
    fn score_ahead(&mut self, interrupt: &mut Interrupt) -> Result<()> {
        let cases = self.case..self.ahead.end;
        let (contexts, n_arms) = (self.contexts.slice(cases.clone()), self.model.parts());
        let mut means = filled([0.0; LANES], cases.len().div_ceil(LANES))?;
        let mut widths = filled(0.0, cases.len())?;
        let Scratch { vector: theta, scores, .. } = self.scratch;
        resize(scores, cases.len() * n_arms)?;
        for arm in 0..n_arms {
            let belief = self.model.belief(arm, interrupt)?;
            let (deviation, intercept) = (self.rule.deviation(&belief, n_arms)?, belief.mean()?.1);
            belief.mean_into(theta)?;
            score_run(contexts, theta.groups(), 0..cases.len(), &mut means);
            belief.widths(contexts, &mut widths, interrupt)?;
            for (case, (mean, &width)) in means.as_flattened().iter().zip(&widths).enumerate() {
                scores[case * n_arms + arm] = score((mean + intercept, width), deviation);
            }
        }
        self.scored = cases;
        Ok(())
    }
}

fn score((mean, width): (f64, f64), deviation: Normal) -> Normal {
    Normal { mean: mean + deviation.mean * width, sd: deviation.sd * width }
}

impl Policy for Disjoint<'_> {
    fn active_rows(&self) -> &ActiveRows {
        &self.active_rows
    }

    fn work(&self) -> usize {
        self.model.parts() * self.model.work()
    }

    fn chance(&self) -> Chance {
        chance(self.model, self.rule)
    }

    fn rank(
        &mut self,
        eligible: &Eligible,
        random: &mut Random,
        ranking: &mut Ranking,
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        if !self.model.is_informed() {
            return eligible.rank_as_equals(ranking, interrupt);
        }
        // The first of many cases shows whether pruning pays.
        let prefers_batch = (self.ahead.start + 1..self.ahead.end).contains(&self.case)
            && !self.scratch.pruning.beats_batches(self.model.parts());
        let is_at_hand = prefers_batch || self.scored.contains(&self.case);
        if !is_at_hand && self.rank_pruned(eligible, random, ranking, interrupt)? {
            return Ok(());
        }
        let is_drawn = self.rule.chance() == Chance::Draws;
        let scores = self.scores(eligible, interrupt)?;
        for arm in eligible.rows() {
            let Normal { mean, sd } = scores[arm as usize];
            ranking.offer(arm, if is_drawn { mean + sd * random.normal() } else { mean });
        }
        interrupt.spend(32 * eligible.count())
    }

    fn draw_together(
        &mut self,
        eligible: &Eligible,
        k: usize,
        random: &mut Random,
        out: &mut [u32],
        interrupt: &mut Interrupt,
    ) -> Result<bool> {
        interrupt.spend(out.len() * eligible.count())?;
        let scores = self.scores(eligible, interrupt)?;
        Ok(k == 1 && normals::draw_winners(scores, eligible, random, out))
    }

    /// With s of K arms starved after t observations, they share min(½, 2s / √(tK)) of the rounds.
    fn starved(&self, eligible: &Eligible) -> Result<Option<Starved>> {
        let least = self.model.starved_below();
        if least == 0.0 {
            return Ok(None);
        }
        let (enough, counts) =
            (least.ceil() as u64, self.scratch.pruning.summary.counts(self.model));
        let lacks = |any, &count: &u64| any | (count < enough);
        if counts.is_some_and(|counts| !dispatch!(|_simd| counts.iter().fold(false, lacks))) {
            return Ok(None);
        }
        let count = |arm: usize| counts.map_or_else(|| self.model.count(arm), |counts| counts[arm]);
        let is_starved = |&arm: &u32| count(arm as usize) < enough;
        let rows = eligible.rows().filter(is_starved).try_collect_vec()?;
        let share = (2.0 * rows.len() as f64 / (least * self.model.parts() as f64)).min(0.5);
        Ok(Starved::new(rows, share))
    }

    fn cases(&self) -> Option<usize> {
        Some(self.contexts.len())
    }

    fn turn_to(&mut self, case: usize) {
        self.case = case;
    }

    fn look_ahead(&mut self, cases: Range<usize>, _: &mut Interrupt) -> Result<()> {
        self.ahead = if cases.len() < LANES { 0..0 } else { cases };
        Ok(())
    }
}

impl Learner for Disjoint<'_> {
    fn update_work(&self) -> usize {
        self.model.update_work()
    }

    fn update(&mut self, arm: usize, reward: f64, interrupt: &mut Interrupt) -> Result<()> {
        self.scored = 0..0;
        let seen = Observation { part: arm, row: self.case, reward, weight: 1.0 };
        let before = self.model.version();
        self.model.update(self.contexts, seen, interrupt)?;
        self.scratch.pruning.summary.note_update(self.model, before, arm);
        Ok(())
    }

    fn update_many(&mut self, pulls: Pulls, interrupt: &mut Interrupt) -> Result<()> {
        self.scored = 0..0;
        let batch =
            Observations { part: PartOf::Each(pulls.arms), picks: None, ..pulls.of(self.contexts) };
        self.model.update_many(&batch, interrupt)
    }

    fn take_misfit(&mut self) -> bool {
        self.model.take_misfit()
    }
}
