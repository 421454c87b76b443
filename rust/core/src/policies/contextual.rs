//! One posterior, and candidates that come with each round.

use super::{Chance, Memory, Policy, Pulls, Rule};
use crate::ranking::Ranking;
use crate::roster::{Eligible, Roster};
use crate::{ArmSet, Posterior, Random, Result, Rows, Watch, ensure};

pub struct Contextual<'a> {
    rule: Rule,
    posterior: &'a mut Posterior,
    candidates: Rows<'a>,
    roster: Roster,
    /// The candidates made searchable. Learning does not need that.
    searchable: Option<(ArmSet, Memory)>,
}

impl<'a> Contextual<'a> {
    pub fn new(rule: Rule, posterior: &'a mut Posterior, candidates: Rows<'a>) -> Result<Self> {
        let fits = candidates.dim() == posterior.dim() && !candidates.is_empty();
        ensure!(fits, "context must have at least one row of {} features", posterior.dim());
        let roster = Roster::new(candidates.len());
        Ok(Self { rule, posterior, candidates, roster, searchable: None })
    }
}

impl Policy for Contextual<'_> {
    fn roster(&self) -> &Roster {
        &self.roster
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
        watch: &mut Watch,
    ) -> Result<()> {
        let (arms, memory) = match &mut self.searchable {
            Some(searchable) => searchable,
            none => {
                none.insert((ArmSet::unscreened(self.candidates, "context")?, Memory::default()))
            }
        };
        self.rule.rank((self.posterior, arms, memory), eligible, random, ranking, watch)
    }

    fn update(&mut self, arm: usize, reward: f64, watch: &mut Watch) -> Result<()> {
        self.posterior.update((self.candidates, arm), reward, 1.0, watch)
    }

    fn update_many(&mut self, pulls: &Pulls, watch: &mut Watch) -> Result<()> {
        pulls.teach(self.posterior, self.candidates, watch)
    }
}
