//! LinTS and LinUCB: one posterior, and arms that last.

use super::{Chance, Memory, Policy, Pulls, Rule};
use crate::aligned::Aligned;
use crate::arms::{ArmSet, Quest, score_run};
use crate::error::filled;
use crate::kernels::LANES;
use crate::ranking::{Ranking, Ties};
use crate::roster::{Eligible, Roster};
use crate::{Posterior, Random, Result, Watch};

/// The posterior and the arms have the same number of features, and `memory` has seen no others.
pub struct Linear<'a> {
    pub rule: Rule,
    pub memory: &'a mut Memory,
    pub posterior: &'a mut Posterior,
    pub arms: &'a mut ArmSet,
}

impl Linear<'_> {
    /// Every arm's upper bound, computed in full; −∞ for a retired one.
    pub fn scores(&mut self, watch: &mut Watch) -> Result<Vec<f64>> {
        let (rows, belief) = (self.arms.rows(), self.posterior.belief(watch)?);
        let (optimism, mut theta) = (self.rule.optimism(&belief)?, Aligned::zeros(rows.dim())?);
        belief.mean_into(&mut theta);
        let mut means = filled([0.0; LANES], rows.len().div_ceil(LANES))?;
        score_run(rows, theta.groups(), 0..rows.len(), &mut means);
        let mut scores = filled(0.0, rows.len())?;
        belief.widths(rows, &mut scores, watch)?;
        for (row, (score, mean)) in scores.iter_mut().zip(means.as_flattened()).enumerate() {
            let active = self.arms.roster().is_active(row);
            *score = if active { mean + optimism * *score } else { f64::NEG_INFINITY };
        }
        Ok(scores)
    }
}

impl Policy for Linear<'_> {
    fn roster(&self) -> &Roster {
        self.arms.roster()
    }

    fn work(&self) -> usize {
        self.rule.work(self.posterior, self.roster().rows())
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
        watch: &mut Watch,
    ) -> Result<()> {
        self.rule.rank((self.posterior, self.arms, self.memory), eligible, random, ranking, watch)
    }

    fn choose_together(
        &mut self,
        n: usize,
        eligible: &Eligible,
        random: &mut Random,
        watch: &mut Watch,
    ) -> Result<Option<Vec<u32>>> {
        let Rule::Thompson(spread) = self.rule else { return Ok(None) };
        if spread == 0.0 || !self.arms.gains_from_company(eligible) {
            return Ok(None);
        }
        let (work, mut quests) = (self.posterior.work(), Vec::new());
        let belief = self.posterior.belief(watch)?;
        for _ in 0..n {
            watch.spend(work)?;
            let (ties, mut theta) = (Ties::Shuffled(random.bits()), Aligned::zeros(belief.dim())?);
            belief.draw_into(spread, random, &mut theta);
            quests.push(Quest::new(theta, ties)?);
        }
        self.arms.rank_together(&mut quests, eligible, watch)?;
        quests.iter_mut().map(|quest| Ok(Some(quest.ranking.finish()?[0].row))).collect()
    }

    fn update(&mut self, arm: usize, reward: f64, watch: &mut Watch) -> Result<()> {
        self.posterior.update((self.arms.rows(), arm), reward, 1.0, watch)
    }

    fn update_many(&mut self, pulls: &Pulls, watch: &mut Watch) -> Result<()> {
        pulls.teach(self.posterior, self.arms.rows(), watch)
    }
}
