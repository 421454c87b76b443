//! The ids of a bandit's arms, and the slots by which its model knows them.
//!
//! A deleted arm keeps its slot, so that its late rewards are learnt and it can come back. To
//! bound memory, a new arm takes over the slot that was deleted first once very many are kept.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashTable};
use serde::{Deserialize, Serialize};

use crate::records::Raw;
use crate::{MAX_ARMS, Result, copied, ensure};

/// How many deleted arms are remembered, unless more than this have been present at once.
pub const DELETED_KEPT: usize = 10_000;

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Id<'a> {
    Int(i128),
    Text(Cow<'a, str>),
}

impl fmt::Display for Id<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(number) => write!(f, "{number}"),
            Self::Text(text) => write!(f, "'{text}'"),
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Arm {
    id: Id<'static>,
    /// When it arrived or was deleted, counted in such changes.
    since: u64,
    /// The bytes of a [`Raw`]; `None` once it is deleted.
    attributes: Option<Vec<u8>>,
}

#[derive(Debug, Default)]
pub struct Arms {
    slots: Vec<Arm>,
    by_id: HashTable<u32>,
    hasher: DefaultHashBuilder,
    /// Slots, by [`Arm::since`].
    present: BTreeMap<u64, u32>,
    deleted: BTreeMap<u64, u32>,
    changes: u64,
    most_present: usize,
}

/// An assignment for which there is room, and which has not been made yet.
pub(super) struct Assignment {
    pub slot: u32,
    /// Whether the slot belongs to a deleted arm, which is to be forgotten.
    pub evicts: bool,
    arm: Arm,
}

impl Arms {
    pub(super) fn restored(slots: Vec<Arm>, most_present: usize) -> Result<Self> {
        let mut arms = Self { most_present, ..Self::default() };
        for (slot, arm) in (0..).zip(slots) {
            ensure!(arms.slot(&arm.id).is_none(), "the arm {} comes twice", arm.id);
            Raw(arm.attributes.as_deref().unwrap_or_default()).check()?;
            let order =
                if arm.attributes.is_some() { &mut arms.present } else { &mut arms.deleted };
            let is_new = arm.since < u64::MAX / 2 && order.insert(arm.since, slot).is_none();
            ensure!(is_new, "the order of the arms is damaged");
            arms.changes = arms.changes.max(arm.since + 1);
            arms.reserve()?;
            arms.slots.push(arm);
            arms.index(slot);
        }
        Ok(arms)
    }

    /// What [`Self::restored`] takes.
    pub(super) fn saved(&self) -> (&[Arm], usize) {
        (&self.slots, self.most_present)
    }

    /// The slots of the arms that are present, in order of arrival.
    pub fn present(&self) -> impl ExactSizeIterator<Item = u32> {
        self.present.values().copied()
    }

    pub(super) fn deleted(&self) -> impl Iterator<Item = u32> {
        self.deleted.values().copied()
    }

    /// The slot of an arm that is present, or deleted and still remembered.
    #[inline]
    pub fn slot(&self, id: &Id) -> Option<u32> {
        self.by_id.find(self.hasher.hash_one(id), |&slot| self.id(slot) == id).copied()
    }

    #[inline]
    pub fn id(&self, slot: u32) -> &Id<'_> {
        &self.slots[slot as usize].id
    }

    /// `None` if the arm is deleted.
    #[inline]
    pub fn attributes(&self, slot: u32) -> Option<Raw<'_>> {
        self.slots[slot as usize].attributes.as_deref().map(Raw)
    }

    /// Does the part of an assignment that can fail.
    pub(super) fn prepare(&mut self, id: &Id, attributes: Raw) -> Result<Assignment> {
        let is_full = self.deleted.len() > DELETED_KEPT.max(self.most_present);
        let (known, oldest) = (self.slot(id), self.deleted().next().filter(|_| is_full));
        let slot = known.or(oldest).unwrap_or(self.slots.len() as u32);
        ensure!((slot as usize) < MAX_ARMS, "there is no room for more than {MAX_ARMS} arms");
        self.reserve()?;
        let id = match id {
            Id::Int(number) => Id::Int(*number),
            Id::Text(text) => Id::Text(text.to_string().into()),
        };
        let arm = Arm { id, since: self.changes, attributes: Some(copied(attributes.0)?) };
        Ok(Assignment { slot, evicts: known.is_none() && oldest.is_some(), arm })
    }

    pub(super) fn assign(&mut self, Assignment { slot, evicts, arm }: Assignment) {
        match self.slots.get_mut(slot as usize) {
            Some(old) if old.attributes.is_some() => return old.attributes = arm.attributes,
            Some(old) => {
                let old = std::mem::replace(old, arm);
                self.deleted.remove(&old.since);
                if evicts {
                    let entry = self.by_id.find_entry(self.hasher.hash_one(old.id), |&s| s == slot);
                    entry.expect("every slot is indexed").remove();
                    self.index(slot);
                }
            }
            None => {
                self.slots.push(arm);
                self.index(slot);
            }
        }
        self.present.insert(self.changes, slot);
        (self.changes, self.most_present) =
            (self.changes + 1, self.most_present.max(self.present.len()));
    }

    /// Deletes an arm that is present.
    pub(super) fn delete(&mut self, slot: u32) {
        let arm = &mut self.slots[slot as usize];
        self.present.remove(&arm.since);
        self.deleted.insert(self.changes, slot);
        (arm.since, arm.attributes) = (self.changes, None);
        self.changes += 1;
    }

    fn reserve(&mut self) -> Result<()> {
        let Self { slots, by_id, hasher, .. } = self;
        slots.try_reserve(1)?;
        let hash = |&slot: &u32| hasher.hash_one(&slots[slot as usize].id);
        by_id.try_reserve(1, hash).map_err(|_| crate::Error::Memory)
    }

    fn index(&mut self, slot: u32) {
        let hash = |&slot: &u32| self.hasher.hash_one(&self.slots[slot as usize].id);
        self.by_id.insert_unique(hash(&slot), slot, hash);
    }
}
