//! LinTS and LinUCB: one posterior, and arms that last.

use super::{Chance, Memory, Policy, Pulls, Rule};
use crate::active_rows::{ActiveRows, Eligible};
use crate::aligned::Aligned;
use crate::arms::{ArmSet, Query, score_run};
use crate::error::filled;
use crate::kernels::LANES;
use crate::ranking::{Ranking, Ties};
use crate::{Interrupt, Posterior, Random, Result};

/// The posterior and the arms have the same number of features, and `memory` has seen no others.
pub struct Linear<'a> {
    pub rule: Rule,
    pub memory: &'a mut Memory,
    pub posterior: &'a mut Posterior,
    pub arms: &'a mut ArmSet,
}

impl Linear<'_> {
    /// Every arm's upper bound, computed in full; −∞ for a retired one.
    pub fn scores(&mut self, interrupt: &mut Interrupt) -> Result<Vec<f64>> {
        let (rows, belief) = (self.arms.rows(), self.posterior.belief(interrupt)?);
        let (optimism, mut theta) = (self.rule.optimism(&belief)?, Aligned::zeros(rows.dim())?);
        belief.mean_into(&mut theta);
        let mut means = filled([0.0; LANES], rows.len().div_ceil(LANES))?;
        score_run(rows, theta.groups(), 0..rows.len(), &mut means);
        let mut scores = filled(0.0, rows.len())?;
        belief.widths(rows, &mut scores, interrupt)?;
        for (row, (score, mean)) in scores.iter_mut().zip(means.as_flattened()).enumerate() {
            let active = self.arms.active_rows().is_active(row);
            *score = if active { mean + optimism * *score } else { f64::NEG_INFINITY };
        }
        Ok(scores)
    }
}

impl Policy for Linear<'_> {
    fn active_rows(&self) -> &ActiveRows {
        self.arms.active_rows()
    }

    fn work(&self) -> usize {
        self.rule.work(self.posterior, self.active_rows().rows())
    }

    fn update_work(&self) -> usize {
        self.posterior.work()
    }

    fn chance(&self) -> Chance {
        self.rule.chance()
    }

    fn rank(
        &mut self,
        eligible: &Eligible,
        random: &mut Random,
        ranking: &mut Ranking,
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        self.rule.rank(
            (self.posterior, self.arms, self.memory),
            eligible,
            random,
            ranking,
            interrupt,
        )
    }

    fn choose_together(
        &mut self,
        n: usize,
        eligible: &Eligible,
        random: &mut Random,
        interrupt: &mut Interrupt,
    ) -> Result<Option<Vec<u32>>> {
        let Rule::Thompson(spread) = self.rule else { return Ok(None) };
        if spread == 0.0 || !self.arms.batching_pays(eligible) {
            return Ok(None);
        }
        let (work, mut queries) = (self.posterior.work(), Vec::new());
        let belief = self.posterior.belief(interrupt)?;
        for _ in 0..n {
            interrupt.spend(work)?;
            let (ties, mut theta) = (Ties::Shuffled(random.bits()), Aligned::zeros(belief.dim())?);
            belief.draw_into(spread, random, &mut theta);
            queries.push(Query::new(theta, ties)?);
        }
        self.arms.rank_together(&mut queries, eligible, interrupt)?;
        queries.iter_mut().map(|query| Ok(Some(query.ranking.finish()?[0].row))).collect()
    }

    fn update(&mut self, arm: usize, reward: f64, interrupt: &mut Interrupt) -> Result<()> {
        self.posterior.update((self.arms.rows(), arm), reward, 1.0, interrupt)
    }

    fn update_many(&mut self, pulls: &Pulls, interrupt: &mut Interrupt) -> Result<()> {
        pulls.teach(self.posterior, self.arms.rows(), interrupt)
    }
}
