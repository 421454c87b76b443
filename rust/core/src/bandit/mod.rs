//! The policy on records: arms with ids, and contexts as callers give them.
//!
//! [`Bandit`] reads records and keeps the arms. The model behind it is [`Effects`], which sees only
//! numbered fields and slots.

mod arms;
mod choosing;
mod saving;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

pub use arms::{Arms, DELETED_KEPT, Id};
pub use choosing::{Choosing, PREDICTION_WORK};

use crate::models::effects::Effects;
use crate::records::{Batch, Conflicts, Kind, Raw, Record, Schema, Source};
use crate::regression::MAX_VALUE;
use crate::{ActiveRows, Interrupt, Result, ensure};

/// From this many rows a batch can be interrupted, for which it must first copy the model.
const LONG_BATCH: usize = 20_000;

pub struct Bandit {
    key: u64,
    model: Effects,
    arms: Arms,
    active: ActiveRows,
    contexts: Schema,
    attributes: Schema,
    /// Whether a value that does not fit its field is taken as missing, and not refused.
    pub is_lenient: bool,
    /// How often learning has done that, by the name of the field.
    conflicts: BTreeMap<String, u64>,
    /// Room for the record being read.
    record: Record,
}

impl Bandit {
    /// The model depends only on `key`, and on the updates and changes of arms.
    pub fn new(key: u64) -> Self {
        Self {
            key,
            model: Effects::new(key),
            arms: Arms::default(),
            active: ActiveRows::new(0),
            contexts: Schema::new(key),
            attributes: Schema::new(key),
            is_lenient: false,
            conflicts: BTreeMap::new(),
            record: Record::default(),
        }
    }

    pub fn arms(&self) -> &Arms {
        &self.arms
    }

    pub fn conflicts(&self) -> &BTreeMap<String, u64> {
        &self.conflicts
    }

    /// About how many multiply-adds a choice may take.
    pub fn work(&self) -> usize {
        self.model.work()
    }

    /// About how many an update may take.
    pub fn update_work(&self) -> usize {
        self.model.update_work()
    }

    /// Each field of the contexts that holds a value, and how it is taken.
    pub fn fields(&self) -> impl Iterator<Item = (&str, &'static str)> {
        described(&self.contexts, |field| self.model.is_id(field))
    }

    /// The same for the arms' attributes.
    pub fn arm_fields(&self) -> impl Iterator<Item = (&str, &'static str)> {
        described(&self.attributes, |field| self.model.is_arm_id(field))
    }

    /// Adds an arm, brings a deleted one back, or changes the attributes of one that is present.
    pub fn set_arm(&mut self, id: &Id, attributes: Raw) -> Result<()> {
        let assignment = self.arms.prepare(id, attributes)?;
        let on = &mut Conflicts::counted(self.is_lenient, &mut self.conflicts);
        self.attributes.all_or_none(|schema| {
            schema.learn(Source::Packed(attributes), &mut self.record, on)?;
            if assignment.evicts {
                self.model.clear_arm(assignment.slot);
            }
            self.model.set_arm(assignment.slot, &self.record)
        })?;
        match assignment.slot as usize {
            slot if slot < self.active.rows() => self.active.restore(slot),
            _ => self.active = self.active.grown(1),
        }
        self.arms.assign(assignment);
        Ok(())
    }

    /// Deletes an arm that is present.
    pub fn delete_arm(&mut self, slot: u32) -> Result<()> {
        self.active.retire(&[slot.into()])?;
        self.model.retire(slot);
        self.arms.delete(slot);
        Ok(())
    }

    /// Refuses contexts that a bandit which is not lenient would not learn from in turn.
    pub fn check(&mut self, contexts: Batch, interrupt: &mut Interrupt) -> Result<()> {
        let known = self.contexts.fields().len();
        let result = contexts.for_each(interrupt, |_, context| {
            self.contexts.learn(context, &mut self.record, &mut Conflicts::Refuse)
        });
        self.contexts.truncate(known);
        result
    }

    /// Learns from all of the pulls, exactly as from one after another, or from none. A pull
    /// without a slot is passed over.
    pub fn update(
        &mut self,
        slots: &[Option<u32>],
        rewards: &[f64],
        contexts: Batch,
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        let (n, given) = (slots.len(), contexts.count());
        ensure!(rewards.len() == n, "rewards must have one entry for each of {n} arms");
        ensure!(given == n, "contexts must have one entry for each of {n} arms, not {given}");
        ensure!(rewards.iter().all(|reward| reward.is_finite()), "rewards must be finite");
        if n > 1 && !self.is_lenient {
            self.check(contexts, interrupt)?;
        }
        let learn = |bandit: &mut Self, interrupt: &mut Interrupt| {
            (0..n).try_for_each(|row| {
                interrupt.spend(bandit.update_work())?;
                slots[row]
                    .map_or(Ok(()), |slot| bandit.learn(slot, rewards[row], contexts.get(row)))
            })
        };
        if n < LONG_BATCH {
            return learn(self, &mut Interrupt::never());
        }
        let before = (self.model.save()?, self.contexts.clone(), self.conflicts.clone());
        learn(self, interrupt).or_else(|error| {
            (self.model, self.contexts, self.conflicts) =
                (Effects::load(&before.0)?, before.1, before.2);
            Err(error)
        })
    }

    fn learn(&mut self, slot: u32, reward: f64, context: Source) -> Result<()> {
        let on = &mut Conflicts::counted(self.is_lenient, &mut self.conflicts);
        self.contexts.all_or_none(|schema| {
            schema.learn(context, &mut self.record, on)?;
            self.model.update(slot, reward.clamp(-MAX_VALUE, MAX_VALUE), &self.record)
        })
    }
}

fn described(
    schema: &Schema,
    is_id: impl Fn(u32) -> bool,
) -> impl Iterator<Item = (&str, &'static str)> {
    (0..).zip(schema.fields()).filter_map(move |(number, (name, kind))| {
        let taken_as = match kind {
            Kind::Number => "number",
            Kind::Category if is_id(number) => "id",
            Kind::Category => "category",
            Kind::Tags => "tags",
            Kind::Vector(_) => "vector",
            Kind::Dict | Kind::Moment => return None,
        };
        Some((name, taken_as))
    })
}
