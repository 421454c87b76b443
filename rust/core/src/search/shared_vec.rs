//! An array whose clones share their memory, and can each be appended to without copying it.

use crate::Result;
use crate::kernels::AppendOnly;

/// A buffer has room to grow by one part in this many.
const SPARE: usize = 2;

/// The first clone to append does so in place. Any other puts its new values in a tail, which is
/// joined to a copy of the head once it is a fixed share of it. So appending takes amortised
/// constant time. Values that are appended under one [`Self::reserve`] lie side by side.
#[derive(Debug, Clone)]
pub(super) struct SharedVec<T> {
    head: AppendOnly<T>,
    tail: Option<AppendOnly<T>>,
}

impl<T: Copy> SharedVec<T> {
    /// No values yet, but `room` reserved.
    pub fn new(room: usize) -> Result<Self> {
        Ok(Self { head: concatenate(&[], room)?, tail: None })
    }

    #[inline(always)]
    pub fn parts(&self) -> [&[T]; 2] {
        [self.head.values(), self.tail.as_ref().map_or(&[], AppendOnly::values)]
    }

    /// The values from `index` to the end of the part that holds it.
    #[inline(always)]
    pub fn starting_at(&self, index: usize) -> &[T] {
        let [head, tail] = self.parts();
        if index < head.len() { &head[index..] } else { &tail[index - head.len()..] }
    }

    /// Makes room for `extra` more values.
    pub fn reserve(&mut self, extra: usize) -> Result<()> {
        if self.last().claim(extra) {
            return Ok(());
        }
        let [head, tail] = self.parts();
        if tail.len() + extra > head.len() / (2 * SPARE) {
            *self = self.joined(extra)?;
        } else {
            self.tail = Some(concatenate(&[tail], extra)?);
        }
        Ok(())
    }

    /// A copy that is all head, with `extra` more values reserved.
    pub fn joined(&self, extra: usize) -> Result<Self> {
        Ok(Self { head: concatenate(&self.parts(), extra)?, tail: None })
    }

    /// Appends `values`, for which room must have been reserved.
    #[inline(always)]
    pub fn extend(&mut self, values: impl ExactSizeIterator<Item = T>) {
        self.last().extend(values);
    }

    pub fn truncate(&mut self, len: usize) {
        match (len.checked_sub(self.head.values().len()), &mut self.tail) {
            (Some(rest @ 1..), Some(tail)) => tail.truncate(rest),
            _ => {
                self.head.truncate(len);
                self.tail = None;
            }
        }
    }

    #[inline(always)]
    fn last(&mut self) -> &mut AppendOnly<T> {
        self.tail.as_mut().unwrap_or(&mut self.head)
    }
}

fn concatenate<T: Copy>(parts: &[&[T]], extra: usize) -> Result<AppendOnly<T>> {
    let room = parts.iter().map(|part| part.len()).sum::<usize>() + extra;
    let mut whole = AppendOnly::new(room, room / SPARE)?;
    parts.iter().for_each(|part| whole.extend(part.iter().copied()));
    Ok(whole)
}
