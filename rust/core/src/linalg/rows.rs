//! A borrowed matrix of features.

use std::ops::Range;

use crate::kernels::dispatch;
use crate::{Error, Result, ensure};

/// The most features that an arm may have.
pub const MAX_DIM: usize = 4096;
/// The most arms in one set.
pub const MAX_ARMS: usize = i32::MAX as usize;
/// The largest size of a feature or a reward. Sums of their squares then stay far from overflow.
pub const MAX_VALUE: f64 = 1e100;

/// Numbers in either precision.
#[derive(Debug, Clone, Copy)]
pub enum Values<'a> {
    F32(&'a [f32]),
    F64(&'a [f64]),
}

impl Values<'_> {
    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        match self {
            Self::F32(values) => values.len(),
            Self::F64(values) => values.len(),
        }
    }

    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

/// Evaluates `$body` with `$values` bound to the `&[f32]` or `&[f64]` behind some [`Rows`].
macro_rules! with_values {
    ($rows:expr, |$values:ident| $body:expr) => {
        match $rows.values() {
            $crate::Values::F32($values) => $body,
            $crate::Values::F64($values) => $body,
        }
    };
}
pub(crate) use with_values;

/// A row-major matrix within the limits, with at least one column.
#[derive(Debug, Clone, Copy)]
pub struct Rows<'a> {
    values: Values<'a>,
    len: usize,
    dim: usize,
}

impl<'a> Rows<'a> {
    pub fn new(values: Values<'a>, dim: usize) -> Result<Self> {
        let size = values.len();
        ensure!((1..=MAX_DIM).contains(&dim), "expected 1 to {MAX_DIM} features, got {dim}");
        ensure!(size.is_multiple_of(dim), "{size} numbers do not make rows of {dim} features");
        ensure!(size / dim <= MAX_ARMS, "expected at most {MAX_ARMS} rows, got {}", size / dim);
        Ok(Self { values, len: size / dim, dim })
    }

    /// For a shape that is already known to be right.
    pub(crate) fn of_shape(values: Values<'a>, len: usize, dim: usize) -> Self {
        Self { values, len, dim }
    }

    pub fn values(&self) -> Values<'a> {
        self.values
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn dim(&self) -> usize {
        self.dim
    }

    /// The matrix of the rows in `range`.
    pub fn slice(&self, range: Range<usize>) -> Self {
        let numbers = range.start * self.dim..range.end * self.dim;
        let values = match self.values {
            Values::F32(values) => Values::F32(&values[numbers]),
            Values::F64(values) => Values::F64(&values[numbers]),
        };
        Self { values, len: range.len(), dim: self.dim }
    }

    /// Refuses the first value that is not finite. The error counts rows from `first`.
    pub(crate) fn require_finite(&self, name: &str, first: usize) -> Result<()> {
        let Some((index, value)) = self.first_beyond(f64::MAX) else { return Ok(()) };
        let row = first + index / self.dim;
        Err(Error::Value(format!("{name} must be finite, but row {row} holds {value}")))
    }

    /// Refuses the first value that a model could not take. The error counts rows of `row_length`.
    pub fn require_learnable(&self, name: &str, row_length: usize) -> Result<()> {
        let Some((index, value)) = self.first_beyond(MAX_VALUE) else { return Ok(()) };
        let row = index / row_length;
        Err(Error::Value(format!(
            "{name} must be at most 1e100 in size and finite, but row {row} holds {value:?}"
        )))
    }

    /// The place of the first value that is NaN or over `limit` in size, and that value.
    fn first_beyond(&self, limit: f64) -> Option<(usize, f64)> {
        with_values!(self, |values| {
            let numbers = values.iter().map(|&x| Into::<f64>::into(x));
            let fits = |x: f64| x.abs() <= limit;
            // Without an early exit, this loop runs on whole vectors.
            if dispatch!(|_simd| numbers.clone().fold(true, |all, x| all & fits(x))) {
                return None;
            }
            numbers.enumerate().find(|&(_, x)| !fits(x))
        })
    }

    /// Copies one row into the start of `out`.
    #[inline(always)]
    pub fn read(&self, row: usize, out: &mut [f64]) {
        let numbers = row * self.dim..(row + 1) * self.dim;
        let out = &mut out[..self.dim];
        match self.values {
            Values::F32(values) => {
                out.iter_mut().zip(&values[numbers]).for_each(|(out, &x)| *out = x.into());
            }
            Values::F64(values) => out.copy_from_slice(&values[numbers]),
        }
    }
}
