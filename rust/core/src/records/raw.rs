//! Records as their callers gave them, packed into bytes.

use std::borrow::Cow;

use postcard::ser_flavors::Flavor;
use serde::{Deserialize, Serialize};

use super::{MAX_BYTES, MAX_FIELDS, MAX_LENGTH, MAX_NESTING};
use crate::{Error, Result, ensure};

/// A value as it was given. Saved files hold these by their order, so new variants go last.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Given<'a> {
    Missing,
    Bool(bool),
    Int(i64),
    /// An integer beyond 64 bits, in decimal.
    Digits(&'a str),
    Float(f64),
    Text(&'a str),
    /// A date, a time of day or both. Monday is day 0.
    Moment {
        iso: &'a str,
        hour: Option<u8>,
        weekday: Option<u8>,
    },
    Tags(Vec<&'a str>),
    Floats(Cow<'a, [f64]>),
    Singles(Cow<'a, [f32]>),
    /// Its fields are the deeper lines that follow.
    Dict,
}

/// One key and its value.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Line<'a> {
    /// How many dicts it lies in, beside the record itself.
    pub depth: u8,
    /// `None` if the value is the whole record.
    pub key: Option<&'a str>,
    pub value: Given<'a>,
}

impl Given<'_> {
    /// Refuses a list that is too long, so that a caller need not copy it first.
    pub fn check_length(length: usize) -> Result<()> {
        ensure!(length <= MAX_LENGTH, "has {length} entries, and the limit is {MAX_LENGTH}");
        Ok(())
    }

    /// Checks the value, and gives about the bytes that it takes.
    #[inline]
    fn checked_size(&self) -> Result<usize> {
        let (length, size, is_infinite) = match self {
            Self::Float(number) => (0, 8, number.is_infinite()),
            Self::Digits(text) => (0, text.len(), !text.parse().is_ok_and(f64::is_finite)),
            Self::Text(text) | Self::Moment { iso: text, .. } => (0, text.len(), false),
            Self::Tags(tags) => (tags.len(), tags.iter().map(|tag| tag.len() + 3).sum(), false),
            Self::Floats(all) => (all.len(), 8 * all.len(), all.iter().any(|x| x.is_infinite())),
            Self::Singles(all) => (all.len(), 8 * all.len(), all.iter().any(|x| x.is_infinite())),
            _ => (0, 8, false),
        };
        Self::check_length(length)?;
        ensure!(!is_infinite, "must be finite; give None for a value that is missing");
        Ok(size)
    }
}

/// One record: its lines, depth first.
#[derive(Debug, Clone, Copy, Default)]
pub struct Raw<'a>(pub &'a [u8]);

impl<'a> Raw<'a> {
    /// Refuses bytes that [`Raws`] would not have made.
    pub(crate) fn check(self) -> Result<()> {
        let mut deepest = 0;
        self.lines().try_for_each(|line| {
            let Line { depth, value, .. } = line?;
            ensure!(usize::from(depth) <= deepest.min(MAX_NESTING), "a record is damaged");
            deepest = usize::from(depth) + usize::from(value == Given::Dict);
            Ok(())
        })
    }

    /// Only the bytes of a damaged file give an error.
    pub fn lines(mut self) -> impl Iterator<Item = Result<Line<'a>>> {
        std::iter::from_fn(move || {
            let rest = Some(std::mem::take(&mut self.0)).filter(|rest| !rest.is_empty())?;
            Some(match postcard::take_from_bytes(rest) {
                Ok((line, rest)) => {
                    self.0 = rest;
                    Ok(line)
                }
                Err(error) => Err(Error::Value(format!("a record is damaged ({error})"))),
            })
        })
    }
}

/// Records end to end, of which the last may still be growing.
#[derive(Debug, Default)]
pub struct Raws {
    bytes: Vec<u8>,
    ends: Vec<usize>,
    /// The lines of the growing record, and its size as its limit counts it.
    lines: usize,
    size: usize,
}

impl Raws {
    /// Adds a line to the growing record. An error's message follows the name of the field.
    #[inline]
    pub fn push(&mut self, line: &Line) -> Result<()> {
        ensure!(usize::from(line.depth) <= MAX_NESTING, "lies in more than {MAX_NESTING} dicts");
        let size = line.key.map_or(0, str::len) + line.value.checked_size()?;
        (self.lines, self.size) = (self.lines + 1, self.size + size);
        ensure!(self.lines <= MAX_FIELDS, "is past the limit of {MAX_FIELDS} fields");
        ensure!(self.size <= MAX_BYTES, "takes the record past the limit of {MAX_BYTES} bytes");
        // The rest of a line is shorter than this margin, so that writing cannot abort.
        self.bytes.try_reserve((size + 32).max(512))?;
        postcard::serialize_with_flavor(line, Appender(&mut self.bytes)).map_err(|_| Error::Memory)
    }

    /// Ends the growing record.
    pub fn finish(&mut self) -> Result<()> {
        self.ends.try_reserve(1)?;
        self.ends.push(self.bytes.len());
        (self.lines, self.size) = (0, 0);
        Ok(())
    }

    pub fn count(&self) -> usize {
        self.ends.len()
    }

    pub fn get(&self, row: usize) -> Raw<'_> {
        Raw(&self.bytes[row.checked_sub(1).map_or(0, |last| self.ends[last])..self.ends[row]])
    }
}

/// Has postcard write at the end of a vector.
struct Appender<'a>(&'a mut Vec<u8>);

impl Flavor for Appender<'_> {
    type Output = ();

    #[inline(always)]
    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.0.push(byte);
        Ok(())
    }

    #[inline(always)]
    fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
        // Most are a variant's number or a length, for which a call to copy would cost more.
        match bytes {
            &[byte] => self.0.push(byte),
            _ => self.0.extend_from_slice(bytes),
        }
        Ok(())
    }

    fn finalize(self) -> postcard::Result<()> {
        Ok(())
    }
}
