//! A bandit in some contexts, as the [`Policy`] that a selector needs.

use super::Bandit;
use crate::policies::{Chance, Policy, Starved};
use crate::records::{Batch, Conflicts};
use crate::search::active_rows::Eligible;
use crate::search::ranking::Ranking;
use crate::support::memory::{TryCollect, filled};
use crate::{ActiveRows, Among, Interrupt, Random, Result, ensure};

/// About the multiply-adds of one arm's mean and width.
pub const PREDICTION_WORK: usize = 1 << 12;

/// Its rows are the bandit's slots, and each context is a case. It changes nothing that is learnt.
pub struct Choosing<'a> {
    pub(super) bandit: &'a mut Bandit,
    contexts: Batch<'a>,
    case: usize,
}

impl Bandit {
    /// Checks every context, and turns to the first.
    pub fn choosing<'a>(
        &'a mut self,
        contexts: Batch<'a>,
        interrupt: &mut Interrupt,
    ) -> Result<Choosing<'a>> {
        let on = &mut if self.is_lenient { Conflicts::Ignore } else { Conflicts::Refuse };
        contexts.for_each(interrupt, |case, context| {
            self.contexts.read(context, &mut self.record, on)?;
            if case == 0 {
                self.model.turn_to(&self.record);
            }
            Ok(())
        })?;
        Ok(Choosing { bandit: self, contexts, case: 0 })
    }

    /// The mean reward of each slot's arm in a context, and the standard deviation of that mean.
    pub fn predict(
        &mut self,
        context: Batch,
        slots: &[u32],
        interrupt: &mut Interrupt,
    ) -> Result<[Vec<f64>; 2]> {
        self.choosing(context, interrupt)?;
        let (mut means, mut widths) = (filled(0.0, slots.len())?, filled(0.0, slots.len())?);
        for (row, &slot) in slots.iter().enumerate() {
            interrupt.spend(PREDICTION_WORK)?;
            (means[row], widths[row]) = self.model.predict(slot);
        }
        Ok([means, widths])
    }
}

impl Choosing<'_> {
    /// How many arms a choice among these may return, with `k` at most.
    pub fn available(&self, k: usize, among: Among) -> usize {
        let Among::Rows(rows) = among else { return k.min(self.bandit.arms.present().len()) };
        let mut found = hashbrown::HashSet::new();
        let present = rows.iter().filter(|&&row| self.bandit.active.is_active(row as usize));
        present.filter(|&&row| found.insert(row)).take(k).count()
    }

    /// The same, but none is an error.
    pub fn some_of(&self, k: usize, among: Among) -> Result<usize> {
        let k = self.available(k, among);
        ensure!(self.bandit.arms.present().len() > 0, "there are no arms; add one before choosing");
        ensure!(k > 0, "among is empty, or all of its arms are deleted");
        Ok(k)
    }

    /// Rows with an entry for each slot, as rows with one for each arm that is present.
    pub fn in_order_of_arrival(&self, by_slot: &[f64]) -> Result<Vec<f64>> {
        let rows = by_slot.chunks_exact(self.bandit.active.rows());
        let arms = &self.bandit.arms;
        rows.flat_map(|row| arms.present().map(|slot| row[slot as usize])).try_collect_vec()
    }
}

impl Policy for Choosing<'_> {
    fn active_rows(&self) -> &ActiveRows {
        &self.bandit.active
    }

    fn work(&self) -> usize {
        self.bandit.work()
    }

    fn chance(&self) -> Chance {
        Chance::Draws
    }

    fn rank(
        &mut self,
        eligible: &Eligible,
        random: &mut Random,
        ranking: &mut Ranking,
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        interrupt.spend(self.work())?;
        self.bandit.model.rank(eligible, random, ranking);
        Ok(())
    }

    fn starved(&self, eligible: &Eligible) -> Result<Option<Starved>> {
        Ok(self.bandit.model.starved(eligible).and_then(|(rows, share)| Starved::new(rows, share)))
    }

    fn cases(&self) -> Option<usize> {
        Some(self.contexts.count())
    }

    fn turn_to(&mut self, case: usize) {
        if std::mem::replace(&mut self.case, case) != case {
            let Bandit { contexts, record, model, .. } = self.bandit;
            let read = contexts.read(self.contexts.get(case), record, &mut Conflicts::Ignore);
            read.expect("every context has been read once");
            model.turn_to(record);
        }
    }
}
