//! One posterior for each arm, and a context that comes with each round.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use super::{Chance, Memory, Policy, Pulls, Rule};
use crate::active_rows::{ActiveRows, Eligible};
use crate::posterior::check_values;
use crate::ranking::Ranking;
use crate::{Interrupt, Posterior, Random, Result, Rows, ensure};

pub struct Disjoint<'a> {
    rule: Rule,
    memory: &'a mut Memory,
    posteriors: Vec<&'a mut Posterior>,
    /// One row for a choice or an update, and one for each pull in a batch.
    contexts: Rows<'a>,
    active_rows: ActiveRows,
}

impl<'a> Disjoint<'a> {
    pub fn new(
        rule: Rule,
        memory: &'a mut Memory,
        posteriors: Vec<&'a mut Posterior>,
        contexts: Rows<'a>,
    ) -> Result<Self> {
        let fits = |posterior: &&mut Posterior| posterior.dim() == contexts.dim();
        ensure!(!posteriors.is_empty() && !contexts.is_empty(), "an arm and a context are needed");
        ensure!(posteriors.iter().all(fits), "context must have {} features", posteriors[0].dim());
        let (rule, active_rows) = (rule.split(posteriors.len()), ActiveRows::new(posteriors.len()));
        Ok(Self { rule, memory, posteriors, contexts, active_rows })
    }
}

impl Policy for Disjoint<'_> {
    fn active_rows(&self) -> &ActiveRows {
        &self.active_rows
    }

    fn work(&self) -> usize {
        self.posteriors.len() * self.update_work()
    }

    fn update_work(&self) -> usize {
        self.posteriors[0].work()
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
        let x = &mut self.memory.vector;
        for arm in eligible.rows() {
            let posterior = &mut self.posteriors[arm as usize];
            interrupt.spend(posterior.work())?;
            x.clear_to(self.contexts.dim())?;
            self.contexts.read(0, x);
            check_values("context", x)?;
            let belief = posterior.belief(interrupt)?;
            let (mean, width) = belief.marginal(x);
            // Each θ is used for one score only, so drawing that score is the same as drawing θ.
            let widths = match self.rule {
                Rule::Thompson(spread) => spread * random.normal(),
                _ => self.rule.optimism(&belief)?,
            };
            ranking.offer(arm, mean + widths * width);
        }
        Ok(())
    }

    fn update(&mut self, arm: usize, reward: f64, interrupt: &mut Interrupt) -> Result<()> {
        self.posteriors[arm].update((self.contexts, 0), reward, 1.0, interrupt)
    }

    fn update_many(&mut self, pulls: &Pulls, interrupt: &mut Interrupt) -> Result<()> {
        ensure!(
            self.contexts.len() == pulls.arms.len(),
            "contexts must have one row for each of arms"
        );
        let mut drafts = BTreeMap::new();
        for (i, (arm, reward)) in pulls.iter().enumerate() {
            let draft = match drafts.entry(arm) {
                Entry::Occupied(entry) => entry.into_mut(),
                Entry::Vacant(entry) => entry.insert(self.posteriors[arm].try_clone()?),
            };
            draft
                .update((self.contexts, i), reward, 1.0, interrupt)
                .map_err(|error| error.in_row(i))?;
        }
        drafts.into_iter().for_each(|(arm, draft)| *self.posteriors[arm] = draft);
        Ok(())
    }
}
