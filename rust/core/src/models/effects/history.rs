//! What a refit works from: the rows that are kept, and the arms' attributes as they were given.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::regression::Estimate;
use super::rewards::Extremes;
use crate::MAX_VALUE;
use crate::records::Record;

/// The arm of a row whose slot has gone to another.
pub const GONE: u32 = u32::MAX;

/// A call that changes the model.
#[derive(Debug, Serialize, Deserialize)]
pub enum Event {
    Reward { slot: u32, reward: f64, context: Arc<Record> },
    Set { slot: u32, attributes: Arc<Record> },
    Retire { slot: u32 },
    Clear { slot: u32 },
}

impl Event {
    /// Whether it can happen among `slots` slots, which it then brings up to date.
    pub fn is_sound(&self, slots: &mut usize) -> bool {
        let (Self::Reward { slot, .. }
        | Self::Set { slot, .. }
        | Self::Retire { slot }
        | Self::Clear { slot }) = *self;
        *slots += usize::from(matches!(self, Self::Set { .. }) && slot as usize == *slots);
        (slot as usize) < *slots
            && match self {
                Self::Reward { reward, context, .. } => {
                    reward.abs() <= MAX_VALUE && context.is_sound()
                }
                Self::Set { attributes, .. } => attributes.is_sound(),
                _ => true,
            }
    }
}

/// What a fit made of a row, in standard units.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Notes {
    /// The size of the error when the row came.
    pub error: f32,
    /// The part of its square that doubt about the effects did not account for.
    pub unexplained: f32,
    /// The curve's forecast, which has not seen the row. The next refit starts from it.
    pub curve: Estimate,
}

impl Notes {
    /// The same in new units, of which an old one is `ratio`.
    pub fn rescaled(self, ratio: f64) -> Self {
        let Self { error, unexplained, curve } = self;
        // A far larger ratio means that the old units came from an absurd reward.
        if !(1e-6..4.0).contains(&ratio) {
            return Self { error: 1.0, ..Self::default() };
        }
        let (curve, ratio) = (curve.rescaled(ratio), ratio as f32);
        Self { error: error * ratio, unexplained: unexplained * ratio * ratio, curve }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Row {
    pub context: Arc<Record>,
    pub slot: u32,
    /// The arm's attributes at the time.
    pub attributes: Arc<Record>,
    /// How many rewards came before it.
    pub time: u64,
    pub reward: f64,
    /// How many rewards it stands for, which is 1 unless it is a summary.
    pub count: f64,
    pub notes: Notes,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Rows {
    /// The summaries of old rows, and then the recent rows in order of time.
    pub all: Vec<Row>,
    pub summaries: usize,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Listing {
    pub attributes: Arc<Record>,
    /// When the slot was last cleared.
    pub since: u64,
    pub is_retired: bool,
}

/// A clone shares the rows and the arms, and nothing is added while one lives.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct History {
    pub rows: Arc<Rows>,
    pub arms: Arc<Vec<Listing>>,
    pub extremes: Extremes,
    /// How many rewards there have been.
    pub time: u64,
}

impl History {
    pub fn add(&mut self, event: Event, notes: Notes) {
        let (arms, time) = (Arc::make_mut(&mut self.arms), self.time);
        match event {
            Event::Reward { slot, reward, context } => {
                let attributes = arms[slot as usize].attributes.clone();
                let row = Row { context, slot, attributes, time, reward, count: 1.0, notes };
                Arc::make_mut(&mut self.rows).all.push(row);
                self.extremes.add(reward);
                self.time += 1;
            }
            Event::Set { slot, attributes } => match arms.get_mut(slot as usize) {
                Some(arm) => (arm.attributes, arm.is_retired) = (attributes, false),
                None => arms.push(Listing { attributes, since: 0, is_retired: false }),
            },
            Event::Retire { slot } => arms[slot as usize].is_retired = true,
            Event::Clear { slot } => arms[slot as usize].since = time,
        }
    }

    pub fn bounds(&self) -> (f64, f64) {
        self.extremes.bounds(self.time)
    }

    /// The slot of a row's arm, or [`GONE`].
    pub fn slot_of(&self, row: &Row) -> u32 {
        let arm = self.arms.get(row.slot as usize);
        if arm.is_some_and(|arm| row.time >= arm.since) { row.slot } else { GONE }
    }

    pub fn is_sound(&self) -> bool {
        let is_sound = |row: &Row| {
            let Notes { error, unexplained, curve } = row.notes;
            row.context.is_sound()
                && row.attributes.is_sound()
                && row.time < self.time
                && (row.reward + f64::from(error + unexplained)).is_finite()
                && (1.0..f64::INFINITY).contains(&row.count)
                && curve.is_sound()
        };
        self.rows.summaries <= self.rows.all.len()
            && self.time < 1 << 62
            && self.rows.all.iter().all(is_sound)
            && self.arms.iter().all(|arm| arm.attributes.is_sound())
    }
}
