//! What each value of a record means.

use std::collections::BTreeMap;

use super::{Given, Kind, Raw, Record, Schema, Source, Value};
use super::{MAX_FIELDS, MAX_NAME, MAX_NESTING, WHOLE};
use crate::{Error, Result, ensure};

const WEEKDAYS: [&str; 7] = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];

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
    pub(super) fn meet(&mut self, name: &str, fault: String) -> Result<()> {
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

/// One record on its way through a schema.
pub(super) struct Reading<'a, 'b, F> {
    pub schema: &'a Schema,
    pub record: &'a mut Record,
    pub on: &'a mut Conflicts<'b>,
    /// Is told of each field that the schema lacks.
    pub unknown: F,
}

impl<F: FnMut(&str, Kind)> Reading<'_, '_, F> {
    #[inline]
    pub fn take_all(&mut self, source: Source) -> Result<()> {
        match source {
            Source::Packed(raw) => self.take_lines(raw),
            Source::Flat(fields) => {
                fields.iter().try_for_each(|(name, given)| self.take(name, given).map(drop))
            }
        }
    }

    fn take_lines(&mut self, raw: Raw) -> Result<()> {
        // For each depth, the length of the prefix that names have there.
        let (mut name, mut prefixes, mut deepest) = (String::new(), [0; MAX_NESTING + 2], 0);
        for line in raw.lines() {
            let line = line?;
            let depth = usize::from(line.depth);
            if depth > deepest {
                continue; // It is in a dict that was left out.
            }
            name.truncate(prefixes[depth]);
            name.push_str(line.key.unwrap_or(WHOLE));
            deepest = depth;
            match (self.take(&name, &line.value)?, line.value) {
                (true, Given::Dict) => {
                    name.push('.');
                    (deepest, prefixes[depth + 1]) = (depth + 1, name.len());
                }
                (true, Given::Moment { hour, weekday, .. }) => {
                    let hour = hour.map(|hour| Given::Int(hour.into()));
                    let weekday = weekday.map(|day| Given::Text(WEEKDAYS[usize::from(day) % 7]));
                    for (part, value) in [("hour", hour), ("weekday", weekday)] {
                        self.take(&format!("{name}.{part}"), &value.unwrap_or(Given::Missing))?;
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Adds a field's value to the record. False if it is missing, or is taken as missing.
    #[inline(always)]
    fn take(&mut self, name: &str, given: &Given) -> Result<bool> {
        let field = self.schema.find(name);
        // The commonest cases are kept apart, so that they are quick.
        let (number, value) = match (field, given) {
            (Some((number, Kind::Number)), &Given::Float(x)) if !x.is_nan() => {
                (number, Value::Number(x))
            }
            (Some((number, Kind::Number)), &Given::Int(x)) => (number, Value::Number(x as f64)),
            (Some((number, Kind::Category)), Given::Text(text)) => {
                (number, Value::Level(self.schema.level(text)))
            }
            _ => return self.take_other(name, field, given),
        };
        self.record.push(number, value);
        Ok(true)
    }

    #[inline(never)]
    fn take_other(
        &mut self,
        name: &str,
        field: Option<(u32, Kind)>,
        given: &Given,
    ) -> Result<bool> {
        let Some(kind) = kind_of(name, given) else { return Ok(false) };
        let Some((number, known)) = field else {
            let start = || name.chars().take(40).collect::<String>();
            ensure!(name.len() <= MAX_NAME, "the name '{}…' is over {MAX_NAME} bytes", start());
            (self.unknown)(name, kind);
            return Ok(true);
        };
        let schema = self.schema;
        let mut push = |value| self.record.push(number, value);
        match (known, given) {
            (Kind::Number, &Given::Bool(flag)) => push(Value::Number(flag.into())),
            (Kind::Number, Given::Digits(text)) => push(Value::Number(text.parse().unwrap_or(0.0))),
            _ if known != kind => {
                let (new, old) = (kind.in_words(), known.in_words());
                self.on.meet(name, format!("is {new} here, but has been {old}"))?;
                return Ok(false);
            }
            // By its digits, since one id may come as 7, as 7.0 from a frame, and as "7" from a URL.
            (_, Given::Digits(text)) => push(Value::Level(schema.level(text))),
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
