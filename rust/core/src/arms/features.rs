//! The arms' own copy of their features.

use std::sync::Arc;

use crate::aligned::Aligned;
use crate::rows::with_values;
use crate::{Result, Rows, Values};

/// A matrix that can only grow. Snapshots and views share it through an [`Arc`].
#[derive(Debug)]
pub struct Features {
    numbers: Numbers,
    len: usize,
    dim: usize,
}

#[derive(Debug)]
enum Numbers {
    F32(Aligned<f32>),
    F64(Aligned<f64>),
}

impl Features {
    /// A copy of `rows`, with room for `capacity` rows in all.
    pub(super) fn copy_of(rows: Rows, capacity: usize) -> Result<Self> {
        let numbers = match rows.values() {
            Values::F32(values) => Numbers::F32(Aligned::copy_of(values, capacity * rows.dim())?),
            Values::F64(values) => Numbers::F64(Aligned::copy_of(values, capacity * rows.dim())?),
        };
        Ok(Self { numbers, len: rows.len(), dim: rows.dim() })
    }

    #[inline]
    pub fn rows(&self) -> Rows<'_> {
        let values = match &self.numbers {
            Numbers::F32(values) => Values::F32(values),
            Numbers::F64(values) => Values::F64(values),
        };
        Rows::of_shape(values, self.len, self.dim)
    }

    /// Access for appending `extra` rows. It copies if the matrix is shared or full.
    pub(super) fn make_room(this: &mut Arc<Self>, extra: usize) -> Result<&mut Self> {
        let capacity = match &this.numbers {
            Numbers::F32(values) => values.capacity(),
            Numbers::F64(values) => values.capacity(),
        };
        let needed = this.len + extra;
        if needed * this.dim > capacity || Arc::get_mut(this).is_none() {
            *this = Arc::new(Self::copy_of(this.rows(), needed.max(this.len + this.len / 2))?);
        }
        Ok(Arc::get_mut(this).expect("a fresh copy is not shared"))
    }

    /// Appends `rows`, rounded to this matrix's precision, and returns them as stored.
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
        self.rows().slice(self.len - rows.len()..self.len)
    }

    pub(super) fn truncate(&mut self, len: usize) {
        self.len = len;
        match &mut self.numbers {
            Numbers::F32(values) => values.truncate(len * self.dim),
            Numbers::F64(values) => values.truncate(len * self.dim),
        }
    }
}
