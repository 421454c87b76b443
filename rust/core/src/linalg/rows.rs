//! A borrowed matrix of features.

use std::ops::Range;

use crate::kernels::dispatch;
use crate::{Error, Result, ensure};

/// The most features that an arm may have.
pub const MAX_DIM: usize = 4096;
/// The most arms in one set.
pub const MAX_ARMS: usize = i32::MAX as usize;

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
        with_values!(self, |values| {
            let mut numbers = values.iter().map(|&x| Into::<f64>::into(x));
            // Without an early exit, this loop runs on whole vectors.
            if !dispatch!(|_simd| numbers.clone().fold(true, |all, x| all & x.is_finite())) {
                let index = numbers.position(|x| !x.is_finite()).unwrap_or_default();
                let (row, value) = (first + index / self.dim, values[index]);
                return Err(Error::Value(format!(
                    "{name} must be finite, but row {row} holds {value}"
                )));
            }
        });
        Ok(())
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
