//! One posterior, and candidates that come with each round.

use super::{Chance, Memory, Policy, Pulls, Rule};
use crate::active_rows::{ActiveRows, Eligible};
use crate::ranking::Ranking;
use crate::{ArmSet, Interrupt, Posterior, Random, Result, Rows, ensure};

pub struct Contextual<'a> {
    rule: Rule,
    posterior: &'a mut Posterior,
    candidates: Rows<'a>,
    active_rows: ActiveRows,
    /// The candidates made searchable. Learning does not need that.
    searchable: Option<(ArmSet, Memory)>,
}

impl<'a> Contextual<'a> {
    pub fn new(rule: Rule, posterior: &'a mut Posterior, candidates: Rows<'a>) -> Result<Self> {
        let fits = candidates.dim() == posterior.dim() && !candidates.is_empty();
        ensure!(fits, "context must have at least one row of {} features", posterior.dim());
        let active_rows = ActiveRows::new(candidates.len());
        Ok(Self { rule, posterior, candidates, active_rows, searchable: None })
    }
}

impl Policy for Contextual<'_> {
    fn active_rows(&self) -> &ActiveRows {
        &self.active_rows
    }

    fn work(&self) -> usize {
        self.rule.work(self.posterior, self.candidates.len())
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
        let (arms, memory) = match &mut self.searchable {
            Some(searchable) => searchable,
            none => {
                none.insert((ArmSet::unscreened(self.candidates, "context")?, Memory::default()))
            }
        };
        self.rule.rank((self.posterior, arms, memory), eligible, random, ranking, interrupt)
    }

    fn update(&mut self, arm: usize, reward: f64, interrupt: &mut Interrupt) -> Result<()> {
        self.posterior.update((self.candidates, arm), reward, 1.0, interrupt)
    }

    fn update_many(&mut self, pulls: &Pulls, interrupt: &mut Interrupt) -> Result<()> {
        pulls.teach(self.posterior, self.candidates, interrupt)
    }
}
