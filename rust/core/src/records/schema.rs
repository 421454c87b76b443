//! The fields that records have had.

use std::collections::BTreeMap;

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::reading::Reading;
use super::{Conflicts, MAX_COORDINATES, MAX_FIELDS, Raw, Record, Source};
use crate::{Error, Result, ensure};

/// How a field is taken. Saved files hold these by their order, so new variants go last.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    Number,
    Category,
    Tags,
    /// Of this length.
    Vector(usize),
    /// Only the fields in it have values.
    Dict,
    /// Likewise; they are `hour` and `weekday`.
    Moment,
}

impl Kind {
    pub(super) fn in_words(self) -> String {
        match self {
            Self::Number => "a number".into(),
            Self::Category => "a category".into(),
            Self::Tags => "a list of tags".into(),
            Self::Vector(length) => format!("a vector of length {length}"),
            Self::Dict => "a dict".into(),
            Self::Moment => "a date or time".into(),
        }
    }

    fn coordinates(self) -> usize {
        if let Self::Vector(length) = self { length } else { 0 }
    }
}

/// Numbers fields from 0 as they come, and holds each to one [`Kind`].
#[derive(Debug, Clone, Default)]
pub struct Schema {
    /// Seeds the hash of text, so that whoever supplies text cannot choose its code.
    key: u64,
    fields: Vec<(Box<str>, Kind)>,
    numbers: HashMap<Box<str>, u32>,
}

impl Schema {
    pub(crate) fn new(key: u64) -> Self {
        Self { key, ..Self::default() }
    }

    /// A schema that has these fields already.
    pub(crate) fn restored(key: u64, fields: &[(&str, Kind)]) -> Result<Self> {
        let mut schema = Self::new(key);
        for &(name, kind) in fields {
            ensure!(!schema.numbers.contains_key(name), "the field '{name}' comes twice");
            schema.add(name, kind, &mut Conflicts::Refuse)?;
        }
        Ok(schema)
    }

    /// Refuses a record that no schema would take.
    pub fn check(raw: Raw) -> Result<()> {
        Self::default().learn(Source::Packed(raw), &mut Record::default(), &mut Conflicts::Refuse)
    }

    /// Each field's name and kind, by number.
    pub(crate) fn fields(&self) -> impl ExactSizeIterator<Item = (&str, Kind)> {
        self.fields.iter().map(|(name, kind)| (&**name, *kind))
    }

    /// Forgets all but the first `len` fields.
    pub(crate) fn truncate(&mut self, len: usize) {
        for (name, _) in self.fields.drain(len..) {
            self.numbers.remove(&name);
        }
    }

    /// Keeps the fields that `change` adds only if it succeeds.
    pub(crate) fn all_or_none(
        &mut self,
        change: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let known = self.fields.len();
        change(self).inspect_err(|_| self.truncate(known))
    }

    /// Reads the fields that it knows, and leaves out the others.
    pub(crate) fn read(&self, source: Source, out: &mut Record, on: &mut Conflicts) -> Result<()> {
        self.read_known(source, out, on, |_, _| {})
    }

    /// Reads every field, and adds those that are new. After an error, some may have been added.
    pub(crate) fn learn(
        &mut self,
        source: Source,
        out: &mut Record,
        on: &mut Conflicts,
    ) -> Result<()> {
        let (mut new, mut counts) = (Vec::new(), BTreeMap::new());
        // Conflicts are counted aside, since a record with new fields is read twice.
        let first = &mut Conflicts::counted(!matches!(on, Conflicts::Refuse), &mut counts);
        self.read_known(source, out, first, |name, kind| new.push((name.to_owned(), kind)))?;
        if new.is_empty() && counts.is_empty() {
            return Ok(());
        }
        // In order of name, so that the order of a dict's keys never matters.
        new.sort_by(|a, b| a.0.cmp(&b.0));
        for (name, kind) in new {
            if !self.numbers.contains_key(name.as_str()) {
                self.add(&name, kind, on)?;
            }
        }
        self.read(source, out, on)
    }

    fn add(&mut self, name: &str, kind: Kind, on: &mut Conflicts) -> Result<()> {
        if self.fields.len() == MAX_FIELDS {
            return on.meet(name, format!("is past the limit of {MAX_FIELDS} fields"));
        }
        let used = || self.fields.iter().map(|field| field.1.coordinates()).sum::<usize>();
        if kind.coordinates() > 0 && kind.coordinates() > MAX_COORDINATES - used() {
            let limit = format!("the limit of {MAX_COORDINATES} coordinates in all vectors");
            return on.meet(name, format!("is past {limit}"));
        }
        self.numbers.insert(name.into(), self.fields.len() as u32);
        self.fields.push((name.into(), kind));
        Ok(())
    }

    #[inline]
    fn read_known(
        &self,
        source: Source,
        record: &mut Record,
        on: &mut Conflicts,
        unknown: impl FnMut(&str, Kind),
    ) -> Result<()> {
        record.clear();
        Reading { schema: self, record, on, unknown }.take_all(source)?;
        let Some(twice) = record.sort() else { return Ok(()) };
        let name = &self.fields[twice as usize].0;
        Err(Error::Value(format!("the field '{name}' comes twice in one record")))
    }

    /// The number and the kind of a field that it knows.
    #[inline(always)]
    pub(super) fn find(&self, name: &str) -> Option<(u32, Kind)> {
        self.numbers.get(name).map(|&number| (number, self.fields[number as usize].1))
    }

    #[inline]
    pub(super) fn level(&self, text: &str) -> u64 {
        xxh3_64_with_seed(text.as_bytes(), self.key)
    }
}
