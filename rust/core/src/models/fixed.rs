//! The model whose noise and prior are given: an independent regression for each part.

use super::belief::new_epoch;
use super::{
    Belief, Model, Observation, Observations, Outline, PartOf, Scaling, Stamp, State, Version,
};
use crate::regression::check_observation;
use crate::support::memory::filled;
use crate::{Interrupt, Posterior, Result, Rows, Scales, ensure};

#[derive(Debug)]
pub struct Fixed {
    parts: Vec<Posterior>,
    /// Changes when a part is replaced.
    epoch: u64,
    changes: u64,
    is_contradicted: bool,
    has_warned: bool,
}

impl Fixed {
    pub fn new(scales: Scales) -> Result<Self> {
        Ok(Self::of(Posterior::new(scales)?))
    }

    pub(super) fn from_state(state: State) -> Result<Self> {
        Ok(Self::of(posterior(state)?))
    }

    fn of(first: Posterior) -> Self {
        Self {
            parts: vec![first],
            epoch: new_epoch(),
            changes: 0,
            is_contradicted: false,
            has_warned: false,
        }
    }

    /// Each part's share of `batch` goes into a copy, and the copies are kept if all succeed.
    fn update_each(&mut self, batch: &Observations, interrupt: &mut Interrupt) -> Result<()> {
        let mut x = filled(0.0, self.outline().dim)?;
        for (i, seen) in batch.iter().enumerate() {
            batch.rows.read(seen.row, &mut x);
            check_observation(&x, seen.reward, seen.weight).map_err(|error| error.in_row(i))?;
            interrupt.spend(x.len())?;
        }
        let mut drafts = Vec::new();
        batch.for_each_part(|part, share| {
            let mut draft = self.parts[part].try_clone()?;
            draft.update_many(share.rows, share.triples(), interrupt)?;
            drafts.try_reserve(1)?;
            drafts.push((part, draft));
            Ok(())
        })?;
        for (part, draft) in drafts {
            self.is_contradicted |= draft.is_contradicted();
            self.parts[part] = draft;
        }
        Ok(())
    }
}

fn posterior(state: State) -> Result<Posterior> {
    if state.learnt.is_some() {
        return Err(super::mixed());
    }
    Posterior::from_knowledge(state.scales, &state.knowledge)
}

impl Model for Fixed {
    #[inline]
    fn outline(&self) -> Outline {
        Outline {
            dim: self.parts[0].dim(),
            parts: self.parts.len(),
            work: self.parts[0].work(),
            version: Version { epoch: self.epoch, changes: self.changes },
            is_informed: true,
            pooled_count: None,
        }
    }

    fn count(&self, part: usize) -> u64 {
        self.parts[part].count()
    }

    fn scales(&self, part: usize) -> Scales {
        self.parts[part].scales().clone()
    }

    #[inline]
    fn belief(&mut self, part: usize, interrupt: &mut Interrupt) -> Result<Belief<'_>> {
        let posterior = &mut self.parts[part];
        let (stamp, round) = (Stamp::of(self.epoch, posterior), posterior.count());
        Ok(Belief { gaussian: posterior.gaussian(interrupt)?, scaling: None, stamp, round })
    }

    fn regression(&mut self, part: usize) -> (&mut Posterior, Option<&Scaling>) {
        (&mut self.parts[part], None)
    }

    #[inline]
    fn update(&mut self, rows: Rows, seen: Observation, interrupt: &mut Interrupt) -> Result<()> {
        self.changes += 1;
        let posterior = &mut self.parts[seen.part];
        posterior.update((rows, seen.row), seen.reward, seen.weight, interrupt)?;
        self.is_contradicted |= posterior.is_contradicted();
        Ok(())
    }

    fn update_many(&mut self, batch: &Observations, interrupt: &mut Interrupt) -> Result<()> {
        let (dim, given) = (self.outline().dim, batch.rows.dim());
        ensure!(given == dim, "X must have {dim} features, not {given}");
        self.changes += 1;
        let PartOf::All(part) = batch.part else { return self.update_each(batch, interrupt) };
        let posterior = &mut self.parts[part];
        if let (Some(picks), None) = (batch.picks, batch.weights) {
            // Pooling a pull takes so little time that asking what the batch holds would double it.
            let pulls = picks.iter().zip(batch.rewards).map(|(&row, &y)| (row as usize, y, 1.0));
            posterior.update_many(batch.rows, pulls, interrupt)?;
        } else {
            posterior.update_many(batch.rows, batch.triples(), interrupt)?;
        }
        self.is_contradicted |= posterior.is_contradicted();
        Ok(())
    }

    fn merge(&mut self, part: usize, other: State, interrupt: &mut Interrupt) -> Result<()> {
        self.changes += 1;
        self.parts[part].merge(&posterior(other)?, interrupt)
    }

    fn state(&self, part: usize) -> Result<State> {
        let posterior = &self.parts[part];
        Ok(State {
            scales: posterior.scales().clone(),
            knowledge: posterior.knowledge()?,
            learnt: None,
        })
    }

    fn replace(&mut self, part: usize, state: State, _: &mut Interrupt) -> Result<()> {
        (self.parts[part], self.epoch) = (posterior(state)?, new_epoch());
        self.changes += 1;
        Ok(())
    }

    fn push(&mut self, state: Option<State>) -> Result<()> {
        let new =
            state.map_or_else(|| Posterior::new(self.parts[0].scales().clone()), posterior)?;
        self.parts.try_reserve(1)?;
        self.parts.push(new);
        self.changes += 1;
        Ok(())
    }

    fn take_misfit(&mut self) -> bool {
        self.is_contradicted && !std::mem::replace(&mut self.has_warned, true)
    }
}
