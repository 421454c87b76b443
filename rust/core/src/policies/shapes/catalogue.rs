//! One θ, and arms that last: LinTS and LinUCB.

use super::{Scratch, chance, shared_work};
use crate::kernels::LANES;
use crate::models::{self, Model, Observation};
use crate::policies::rules::Rule;
use crate::policies::selector::TOGETHER;
use crate::policies::{Chance, Learner, Policy, Pulls};
use crate::search::active_rows::{ActiveRows, Eligible};
use crate::search::ranking::{Ranking, Ties};
use crate::search::{ArmSet, WidthBonus, score_run};
use crate::support::memory::filled;
use crate::{Interrupt, Random, Result};

/// The model and the arms have the same number of features, and `scratch` has seen no other arms.
pub struct Catalogue<'a> {
    pub model: &'a mut dyn Model,
    pub rule: &'a dyn Rule,
    pub arms: &'a mut ArmSet,
    pub scratch: &'a mut Scratch,
}

impl Catalogue<'_> {
    /// Every arm's score under a rule that draws nothing, computed in full; −∞ for a retired one.
    pub fn scores(&mut self, interrupt: &mut Interrupt) -> Result<Vec<f64>> {
        let theta = &mut self.scratch.vector;
        let alpha = self.rule.aim(self.model, &mut Random::from_number(0), theta, interrupt)?;
        let (rows, belief) = (self.arms.rows()?, self.model.belief(0, interrupt)?);
        let intercept = belief.mean()?.1;
        let mut means = filled([0.0; LANES], rows.len().div_ceil(LANES))?;
        score_run(rows, theta.groups(), 0..rows.len(), &mut means);
        let mut scores = filled(0.0, rows.len())?;
        belief.widths(rows, &mut scores, interrupt)?;
        for (row, (score, mean)) in scores.iter_mut().zip(means.as_flattened()).enumerate() {
            let active = self.arms.active_rows().is_active(row);
            *score = if active { mean + alpha * *score + intercept } else { f64::NEG_INFINITY };
        }
        Ok(scores)
    }
}

impl Policy for Catalogue<'_> {
    fn active_rows(&self) -> &ActiveRows {
        self.arms.active_rows()
    }

    fn work(&self) -> usize {
        shared_work(self.model, self.rule, self.arms.searched_rows())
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
        interrupt.spend(self.model.work())?;
        let Scratch { vector: theta, widths, .. } = self.scratch;
        match self.rule.aim(self.model, random, theta, interrupt)? {
            0.0 => self.arms.rank(theta, eligible, ranking, interrupt),
            optimism => {
                let bonus = WidthBonus { optimism, widths: &self.model.belief(0, interrupt)? };
                self.arms.rank_optimistic(theta, bonus, widths, eligible, ranking, interrupt)
            }
        }
    }

    /// The choices are exactly those of as many calls of `top_k`.
    fn draw_together(
        &mut self,
        eligible: &Eligible,
        k: usize,
        random: &mut Random,
        out: &mut [u32],
        interrupt: &mut Interrupt,
    ) -> Result<bool> {
        let (ties, draws) =
            (&mut [Ties::Lowest; TOGETHER][..out.len() / k], &mut self.scratch.draws);
        let break_ties = |i: usize, random: &mut Random| ties[i] = Ties::Shuffled(random.bits());
        self.model.draw_many(
            (out.len() / k, self.rule.spread()),
            random,
            break_ties,
            draws,
            interrupt,
        )?;
        self.arms.best_of_each((draws, ties), k, eligible, out, interrupt)?;
        Ok(true)
    }
}

impl Learner for Catalogue<'_> {
    fn update_work(&self) -> usize {
        self.model.update_work()
    }

    fn update(&mut self, arm: usize, reward: f64, interrupt: &mut Interrupt) -> Result<()> {
        models::expect(self.model, self.arms);
        let (rows, row) = self.arms.locate(arm);
        self.model.update(rows, Observation { part: 0, row, reward, weight: 1.0 }, interrupt)
    }

    fn update_many(&mut self, pulls: Pulls, interrupt: &mut Interrupt) -> Result<()> {
        models::expect(self.model, self.arms);
        self.model.update_many(&pulls.of(self.arms.rows()?), interrupt)
    }

    fn take_misfit(&mut self) -> bool {
        self.model.take_misfit()
    }
}
