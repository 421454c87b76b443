//! A record as a model sees it: fields are numbered, and text is a code.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{MAX_FIELDS, MAX_LENGTH};

/// One field's value. A field keeps its variant for good, and a vector keeps its length.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Value<'a> {
    /// Finite, and of any size.
    Number(f64),
    /// A 64-bit hash of a category's text.
    Level(u64),
    /// One or more levels, in increasing order and without repeats.
    Tags(&'a [u64]),
    /// NaN stands for a missing coordinate. None is infinite, and at least one is present.
    Vector(&'a [f64]),
}

/// The values of a context, or of an arm's attributes. A missing value is simply absent.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    entries: Vec<(u32, Entry)>,
    tags: Vec<u64>,
    coordinates: Vec<f64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
enum Entry {
    Number(f64),
    Level(u64),
    Tags(Range<u32>),
    Vector(Range<u32>),
}

impl Record {
    /// Each field's number and value, in increasing order of number.
    #[inline]
    pub fn values(&self) -> impl ExactSizeIterator<Item = (u32, Value<'_>)> + Clone {
        let wide = |range: &Range<u32>| range.start as usize..range.end as usize;
        self.entries.iter().map(move |(field, entry)| {
            let value = match entry {
                Entry::Number(number) => Value::Number(*number),
                Entry::Level(level) => Value::Level(*level),
                Entry::Tags(range) => Value::Tags(&self.tags[wide(range)]),
                Entry::Vector(range) => Value::Vector(&self.coordinates[wide(range)]),
            };
            (*field, value)
        })
    }

    /// How many numbers and levels it holds, at most.
    pub fn numbers(&self) -> usize {
        self.entries.len() + self.tags.len() + self.coordinates.len()
    }

    /// Whether its fields are in order and within the limits, as they may not be in a saved file.
    pub fn is_sound(&self) -> bool {
        let within = |range: &Range<u32>, len| {
            range.start <= range.end && range.end as usize <= len && range.len() <= MAX_LENGTH
        };
        self.entries.is_sorted_by(|a, b| a.0 < b.0)
            && self.entries.last().is_none_or(|last| (last.0 as usize) < MAX_FIELDS)
            && self.entries.iter().all(|(_, entry)| match entry {
                Entry::Number(_) | Entry::Level(_) => true,
                Entry::Tags(range) => within(range, self.tags.len()),
                Entry::Vector(range) => within(range, self.coordinates.len()),
            })
    }

    pub fn clear(&mut self) {
        self.entries.clear();
        self.tags.clear();
        self.coordinates.clear();
    }

    /// Puts the fields in order, and names one that comes twice, if any does.
    pub(super) fn sort(&mut self) -> Option<u32> {
        self.entries.sort_unstable_by_key(|entry| entry.0);
        self.entries.windows(2).find(|pair| pair[0].0 == pair[1].0).map(|pair| pair[0].0)
    }

    /// Adds a field. Its number must be higher than any so far, unless the record is then sorted.
    #[inline]
    pub fn push(&mut self, field: u32, value: Value) {
        fn append<T: Copy>(all: &mut Vec<T>, more: &[T]) -> Range<u32> {
            all.extend_from_slice(more);
            (all.len() - more.len()) as u32..all.len() as u32
        }
        let entry = match value {
            Value::Number(number) => Entry::Number(number),
            Value::Level(level) => Entry::Level(level),
            Value::Tags(tags) => Entry::Tags(append(&mut self.tags, tags)),
            Value::Vector(vector) => Entry::Vector(append(&mut self.coordinates, vector)),
        };
        self.entries.push((field, entry));
    }
}
