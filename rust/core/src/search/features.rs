//! The arms' own copy of their features.

use std::ops::Range;
use std::sync::OnceLock;

use super::shared_vec::SharedVec;
use crate::linalg::rows::with_values;
use crate::search::active_rows::Slots;
use crate::{Result, Rows, Values};

/// A matrix that can only grow. A clone shares its memory, and no row that either holds is changed
/// or freed by the other.
#[derive(Debug, Clone)]
pub struct Features {
    numbers: Numbers,
    /// The same numbers side by side, if they are not and a caller has needed that.
    joined: OnceLock<Numbers>,
    len: usize,
    dim: usize,
}

#[derive(Debug, Clone)]
enum Numbers {
    F32(SharedVec<f32>),
    F64(SharedVec<f64>),
}

impl Numbers {
    #[inline(always)]
    fn parts(&self) -> [Values<'_>; 2] {
        match self {
            Self::F32(numbers) => {
                [Values::F32(numbers.parts()[0]), Values::F32(numbers.parts()[1])]
            }
            Self::F64(numbers) => {
                [Values::F64(numbers.parts()[0]), Values::F64(numbers.parts()[1])]
            }
        }
    }
}

impl Features {
    /// No rows yet, but room for `rows` in their precision.
    pub(super) fn with_room_for(rows: Rows) -> Result<Self> {
        let numbers = match rows.values() {
            Values::F32(values) => Numbers::F32(SharedVec::new(values.len())?),
            Values::F64(values) => Numbers::F64(SharedVec::new(values.len())?),
        };
        Ok(Self { numbers, joined: OnceLock::new(), len: 0, dim: rows.dim() })
    }

    #[inline]
    pub(super) fn dim(&self) -> usize {
        self.dim
    }

    /// All the rows side by side. If a clone took the room after the rows that it shares with this
    /// matrix, and this one has grown too, the first call copies them.
    pub fn rows(&self) -> Result<Rows<'_>> {
        let [head, tail] = self.numbers.parts();
        let values = match self.joined.get() {
            _ if tail.is_empty() => head,
            Some(joined) => joined.parts()[0],
            None => {
                let joined = match &self.numbers {
                    Numbers::F32(numbers) => Numbers::F32(numbers.joined(0)?),
                    Numbers::F64(numbers) => Numbers::F64(numbers.joined(0)?),
                };
                self.joined.get_or_init(|| joined).parts()[0]
            }
        };
        Ok(Rows::of_shape(values, self.len, self.dim))
    }

    /// A matrix that holds `row`, and its place there.
    #[inline(always)]
    pub(super) fn locate(&self, row: usize) -> (Rows<'_>, usize) {
        let ([head, tail], dim) = (self.numbers.parts(), self.dim);
        let in_head = if tail.is_empty() { self.len } else { head.len() / dim };
        match row.checked_sub(in_head) {
            None => (Rows::of_shape(head, in_head, dim), row),
            Some(row) => (Rows::of_shape(tail, self.len - in_head, dim), row),
        }
    }

    /// Makes room for `extra` more rows.
    pub(super) fn reserve(&mut self, extra: usize) -> Result<()> {
        if let Some(joined) = self.joined.take() {
            self.numbers = joined;
        }
        match &mut self.numbers {
            Numbers::F32(numbers) => numbers.reserve(extra * self.dim),
            Numbers::F64(numbers) => numbers.reserve(extra * self.dim),
        }
    }

    /// Appends some of the rows that were reserved, rounded to this matrix's precision, and returns
    /// them as stored.
    pub(super) fn append(&mut self, rows: Rows) -> Rows<'_> {
        #[allow(clippy::unnecessary_cast)] // Each cast is needed for one of the two precisions.
        match &mut self.numbers {
            Numbers::F32(to) => {
                with_values!(rows, |from| to.extend(from.iter().map(|&x| x as f32)))
            }
            Numbers::F64(to) => {
                with_values!(rows, |from| to.extend(from.iter().map(|&x| x as f64)))
            }
        }
        self.len += rows.len();
        let (stored, first) = self.locate(self.len - rows.len());
        stored.slice(first..first + rows.len())
    }

    /// Takes back what was appended after the first `len` rows.
    pub(super) fn truncate(&mut self, len: usize) {
        self.len = len;
        match &mut self.numbers {
            Numbers::F32(numbers) => numbers.truncate(len * self.dim),
            Numbers::F64(numbers) => numbers.truncate(len * self.dim),
        }
    }
}

/// The features as a search sees them: by slot.
#[derive(Clone, Copy)]
pub(super) struct Slotted<'a> {
    pub features: &'a Features,
    pub slots: &'a Slots,
}

impl<'a> Slotted<'a> {
    #[inline]
    pub fn len(&self) -> usize {
        self.slots.len()
    }

    #[inline]
    pub fn dim(&self) -> usize {
        self.features.dim
    }

    /// A matrix that holds the row in `slot`, and its place there.
    #[inline]
    pub fn locate(&self, slot: u32) -> (Rows<'a>, usize) {
        self.features.locate(self.slots.row(slot) as usize)
    }

    /// Copies one row into the start of `out`.
    #[inline(always)]
    pub fn read(&self, slot: usize, out: &mut [f64]) {
        let (rows, row) = self.locate(slot as u32);
        rows.read(row, out);
    }

    /// A matrix and the range of it that holds `run`, if those rows lie side by side.
    #[inline]
    pub fn contiguous(&self, run: &Range<usize>) -> Option<(Rows<'a>, Range<usize>)> {
        let (rows, first) = self.features.locate(self.slots.consecutive(run)? as usize);
        (first + run.len() <= rows.len()).then_some((rows, first..first + run.len()))
    }

    #[inline(always)]
    pub fn lookup(&self) -> Precision<'a> {
        let (slots, dim) = (self.slots, self.dim());
        match &self.features.numbers {
            Numbers::F32(numbers) => Precision::F32(Lookup { parts: numbers.parts(), slots, dim }),
            Numbers::F64(numbers) => Precision::F64(Lookup { parts: numbers.parts(), slots, dim }),
        }
    }
}

pub(super) enum Precision<'a> {
    F32(Lookup<'a, f32>),
    F64(Lookup<'a, f64>),
}

/// Finds rows by slot in a hot loop.
#[derive(Clone, Copy)]
pub(super) struct Lookup<'a, T> {
    parts: [&'a [T]; 2],
    slots: &'a Slots,
    dim: usize,
}

impl<'a, T> Lookup<'a, T> {
    /// The row in `slot`, and whatever rows follow it in memory.
    #[inline(always)]
    pub fn starting_at(&self, slot: u32) -> &'a [T] {
        let ([head, tail], index) = (self.parts, self.slots.row(slot) as usize * self.dim);
        if index < head.len() { &head[index..] } else { &tail[index - head.len()..] }
    }
}
