//! The fields that records have had, and the reading of a record by them.

use std::collections::BTreeMap;

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{Given, Raw, Record, Value};
use super::{MAX_COORDINATES, MAX_FIELDS, MAX_NAME, MAX_NESTING, WHOLE};
use crate::{Error, Result, ensure};

const WEEKDAYS: [&str; 7] = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];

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
    fn in_words(self) -> String {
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

/// What becomes of a value that does not fit the schema.
pub(crate) enum Conflicts<'a> {
    Refuse,
    /// It is taken as missing.
    Ignore,
    /// It is taken as missing, and counted under its field's name.
    Count(&'a mut BTreeMap<String, u64>),
}

impl<'a> Conflicts<'a> {
    pub fn counted(is_lenient: bool, counts: &'a mut BTreeMap<String, u64>) -> Self {
        if is_lenient { Self::Count(counts) } else { Self::Refuse }
    }

    #[cold]
    fn meet(&mut self, name: &str, fault: String) -> Result<()> {
        match self {
            Self::Refuse => return Err(Error::Value(format!("the field '{name}' {fault}"))),
            // Names past the limit of fields could otherwise fill the memory.
            Self::Count(counts) if counts.len() < MAX_FIELDS || counts.contains_key(name) => {
                *counts.entry(name.into()).or_default() += 1;
            }
            _ => {}
        }
        Ok(())
    }
}

/// Numbers fields from 0 as they come, and holds each to one [`Kind`].
#[derive(Debug, Clone, Default)]
pub struct Schema {
    /// Seeds the hash of text, so that whoever supplies text cannot choose its code.
    key: u64,
    fields: Vec<(Box<str>, Kind)>,
    numbers: HashMap<Box<str>, u32>,
    /// Room for the full name of the field being read.
    name: String,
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
        Self::default().learn(raw, &mut Record::default(), &mut Conflicts::Refuse)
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
    pub(crate) fn read(&mut self, raw: Raw, out: &mut Record, on: &mut Conflicts) -> Result<()> {
        self.read_known(raw, out, on, |_, _| {})
    }

    /// Reads every field, and adds those that are new. After an error, some may have been added.
    pub(crate) fn learn(&mut self, raw: Raw, out: &mut Record, on: &mut Conflicts) -> Result<()> {
        let (mut new, mut counts) = (Vec::new(), BTreeMap::new());
        // Conflicts are counted aside, since a record with new fields is read twice.
        let first = &mut Conflicts::counted(!matches!(on, Conflicts::Refuse), &mut counts);
        self.read_known(raw, out, first, |name, kind| new.push((name.to_owned(), kind)))?;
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
        self.read(raw, out, on)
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

    fn read_known(
        &mut self,
        raw: Raw,
        out: &mut Record,
        on: &mut Conflicts,
        unknown: impl FnMut(&str, Kind),
    ) -> Result<()> {
        let mut name = std::mem::take(&mut self.name);
        out.clear();
        let mut reading = Reading { schema: self, record: out, on, unknown };
        // For each depth, the length of the prefix that names have there.
        let (mut prefixes, mut deepest) = ([0; MAX_NESTING + 2], 0);
        for line in raw.lines() {
            let line = line?;
            let depth = usize::from(line.depth);
            if depth > deepest {
                continue; // It is in a dict that was left out.
            }
            name.truncate(prefixes[depth]);
            name.push_str(line.key.unwrap_or(WHOLE));
            let is_taken = reading.take(&name, &line.value)?;
            deepest = depth;
            if is_taken && matches!(line.value, Given::Dict | Given::Moment { .. }) {
                name.push('.');
                (deepest, prefixes[depth + 1]) = (depth + 1, name.len());
            }
            if let (true, Given::Moment { hour, weekday, .. }) = (is_taken, line.value) {
                let hour = hour.map(|hour| Given::Int(hour.into()));
                let weekday = weekday.map(|day| Given::Text(WEEKDAYS[usize::from(day) % 7]));
                for (part, value) in [("hour", hour), ("weekday", weekday)] {
                    reading.take(&format!("{name}{part}"), &value.unwrap_or(Given::Missing))?;
                }
            }
        }
        self.name = name;
        match out.sort() {
            None => Ok(()),
            Some(twice) => {
                let name = &self.fields[twice as usize].0;
                Err(Error::Value(format!("the field '{name}' comes twice in one record")))
            }
        }
    }

    #[inline]
    fn level(&self, text: &str) -> u64 {
        xxh3_64_with_seed(text.as_bytes(), self.key)
    }
}

/// One record on its way through a schema.
struct Reading<'a, 'b, F> {
    schema: &'a Schema,
    record: &'a mut Record,
    on: &'a mut Conflicts<'b>,
    unknown: F,
}

impl<F: FnMut(&str, Kind)> Reading<'_, '_, F> {
    /// Adds a field's value to the record. False if it is missing, or is taken as missing.
    #[inline]
    fn take(&mut self, name: &str, given: &Given) -> Result<bool> {
        let Some(kind) = kind_of(name, given) else { return Ok(false) };
        let Some(&number) = self.schema.numbers.get(name) else {
            let start = || name.chars().take(40).collect::<String>();
            ensure!(name.len() <= MAX_NAME, "the name '{}…' is over {MAX_NAME} bytes", start());
            (self.unknown)(name, kind);
            return Ok(true);
        };
        let (schema, known) = (self.schema, self.schema.fields[number as usize].1);
        let mut push = |value| self.record.push(number, value);
        match (known, given) {
            (Kind::Number, &Given::Bool(flag)) => push(Value::Number(flag.into())),
            (Kind::Number, &Given::Int(whole)) => push(Value::Number(whole as f64)),
            (Kind::Number, &Given::Float(number)) => push(Value::Number(number)),
            (Kind::Number, Given::Digits(text)) => push(Value::Number(text.parse().unwrap_or(0.0))),
            _ if known != kind => {
                let (new, old) = (kind.in_words(), known.in_words());
                self.on.meet(name, format!("is {new} here, but has been {old}"))?;
                return Ok(false);
            }
            (_, Given::Text(text) | Given::Digits(text)) => push(Value::Level(schema.level(text))),
            // By its digits, since one id may come as 7, as 7.0 from a frame, and as "7" from a URL.
            (_, Given::Int(whole)) => push(Value::Level(schema.level(&whole.to_string()))),
            (_, Given::Float(whole)) => {
                push(Value::Level(schema.level(&format!("{:.0}", whole + 0.0))));
            }
            (_, Given::Tags(tags)) => {
                let mut levels: Vec<_> = tags.iter().map(|tag| schema.level(tag)).collect();
                levels.sort_unstable();
                levels.dedup();
                self.record.push(number, Value::Tags(&levels));
            }
            (_, Given::Floats(vector)) => push(Value::Vector(vector)),
            (_, Given::Singles(vector)) => {
                let wide: Vec<f64> = vector.iter().map(|&x| x.into()).collect();
                self.record.push(number, Value::Vector(&wide));
            }
            _ => {}
        }
        Ok(true)
    }
}

/// How a new field with this name and value is taken; `None` if the value is missing.
#[inline]
fn kind_of(name: &str, given: &Given) -> Option<Kind> {
    Some(match given {
        Given::Missing => return None,
        Given::Float(number) if number.is_nan() => return None,
        Given::Tags(tags) if tags.is_empty() => return None,
        Given::Floats(vector) if vector.iter().all(|x| x.is_nan()) => return None,
        Given::Singles(vector) if vector.iter().all(|x| x.is_nan()) => return None,
        Given::Int(_) | Given::Digits(_) if names_an_id(name) => Kind::Category,
        Given::Float(number) if names_an_id(name) && number.fract() == 0.0 => Kind::Category,
        Given::Bool(_) | Given::Int(_) | Given::Digits(_) | Given::Float(_) => Kind::Number,
        Given::Text(_) => Kind::Category,
        Given::Tags(_) => Kind::Tags,
        Given::Floats(vector) => Kind::Vector(vector.len()),
        Given::Singles(vector) => Kind::Vector(vector.len()),
        Given::Moment { .. } => Kind::Moment,
        Given::Dict => Kind::Dict,
    })
}

/// Whether the last key in `name` is `id` or ends in `_id`, in either case.
#[inline]
fn names_an_id(name: &str) -> bool {
    matches!(
        name.as_bytes(),
        [b'i' | b'I', b'd' | b'D'] | [.., b'_' | b'.', b'i' | b'I', b'd' | b'D']
    )
}
