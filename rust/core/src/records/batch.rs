//! The records of one call, as a schema reads them.

use super::{Given, Raw, Raws};
use crate::{Interrupt, Result};

/// The usual context: a small dict of finite numbers, short text and missing values. Borrowing it
/// from the caller takes half the time of packing it.
pub type Flat<'a> = &'a [(&'a str, Given<'a>)];

/// One record.
#[derive(Clone, Copy)]
pub enum Source<'a> {
    Packed(Raw<'a>),
    Flat(Flat<'a>),
}

/// Any number of them.
#[derive(Clone, Copy)]
pub enum Batch<'a> {
    Packed(&'a Raws),
    Flat(Flat<'a>),
}

impl<'a> Batch<'a> {
    pub fn count(self) -> usize {
        if let Self::Packed(raws) = self { raws.count() } else { 1 }
    }

    pub(crate) fn get(self, row: usize) -> Source<'a> {
        match self {
            Self::Packed(raws) => Source::Packed(raws.get(row)),
            Self::Flat(fields) => Source::Flat(fields),
        }
    }

    /// Visits each record in turn. If there are several, an error says which was at fault.
    #[inline]
    pub(crate) fn for_each(
        self,
        interrupt: &mut Interrupt,
        mut visit: impl FnMut(usize, Source) -> Result<()>,
    ) -> Result<()> {
        match self {
            Self::Packed(raws) if raws.count() != 1 => (0..raws.count()).try_for_each(|row| {
                interrupt.spend(256 + 16 * raws.get(row).0.len())?;
                visit(row, self.get(row)).map_err(|error| error.in_row(row))
            }),
            _ => visit(0, self.get(0)),
        }
    }
}
