//! An owned matrix laid out for the vector kernels.

use super::blocks::for_each_block;
use super::panels::Panels;
use super::product::{Strided, add_product};
use super::vectors::{add_scaled, project_out, squared_norms};
use crate::kernels::LANES;
use crate::{Interrupt, Result};

/// Rows of a product that one thread computes at a time.
const BLOCK: usize = 96;

/// A row-major matrix whose rows are padded with zeros to whole cache lines.
pub struct Dense {
    rows: usize,
    columns: usize,
    stride: usize,
    /// Entries of `buffer` skipped to reach the start of a cache line.
    offset: usize,
    buffer: Vec<f64>,
}

impl Dense {
    pub fn zeros(rows: usize, columns: usize) -> Self {
        let stride = columns.max(1).next_multiple_of(LANES);
        let mut buffer = vec![0.0; rows * stride + LANES];
        let offset = buffer.as_ptr().align_offset(64).min(LANES);
        buffer.truncate(offset + rows * stride);
        Self { rows, columns, stride, offset, buffer }
    }

    pub fn from_fn(rows: usize, columns: usize, entry: impl Fn(usize, usize) -> f64) -> Self {
        let mut matrix = Self::zeros(rows, columns);
        for i in 0..rows {
            for (j, value) in matrix.row_mut(i).iter_mut().enumerate() {
                *value = entry(i, j);
            }
        }
        matrix
    }

    pub fn identity(size: usize) -> Self {
        Self::from_fn(size, size, |i, j| f64::from(i == j))
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn columns(&self) -> usize {
        self.columns
    }

    #[inline(always)]
    pub fn row(&self, i: usize) -> &[f64] {
        &self.buffer[self.offset + i * self.stride..][..self.columns]
    }

    #[inline(always)]
    pub fn row_mut(&mut self, i: usize) -> &mut [f64] {
        &mut self.buffer[self.offset + i * self.stride..][..self.columns]
    }

    /// Row `i` with its padding.
    pub fn padded_row(&self, i: usize) -> &[f64] {
        &self.buffer[self.offset + i * self.stride..][..self.stride]
    }

    pub(super) fn stride(&self) -> usize {
        self.stride
    }

    pub(super) fn data(&self) -> &[f64] {
        &self.buffer[self.offset..]
    }

    pub(super) fn data_mut(&mut self) -> &mut [f64] {
        &mut self.buffer[self.offset..]
    }

    pub fn gather(&self, rows: &[usize]) -> Self {
        let mut gathered = Self::zeros(rows.len(), self.columns);
        for (i, &row) in rows.iter().enumerate() {
            gathered.row_mut(i).copy_from_slice(self.row(row));
        }
        gathered
    }

    pub fn transposed(&self) -> Self {
        Self::from_fn(self.columns, self.rows, |i, j| self.row(j)[i])
    }

    /// A copy with row `i` multiplied by `factor(i)`.
    pub fn with_rows_scaled(&self, factor: impl Fn(usize) -> f64) -> Self {
        let mut scaled = Self::zeros(self.rows, self.columns);
        for i in 0..self.rows {
            let factor = factor(i);
            for (to, from) in scaled.row_mut(i).iter_mut().zip(self.row(i)) {
                *to = factor * from;
            }
        }
        scaled
    }

    pub fn subtract(&mut self, other: &Self) {
        add_scaled(self.data_mut(), -1.0, other.data());
    }

    /// Removes from each row its part along a unit vector, and records the squared length left.
    pub fn project_out(&mut self, axis: &[f64], squared_norms: &mut [f64]) {
        let (mut axis, stride) = (axis.to_vec(), self.stride);
        axis.resize(stride, 0.0);
        project_out(self.data_mut(), &axis, squared_norms);
    }

    /// The squared length of each row.
    pub fn squared_norms(&self) -> Vec<f64> {
        squared_norms(self.data(), self.stride)
    }

    /// The squared length of each row of `self · right`.
    pub fn squared_norms_times(&self, right: &Self, interrupt: &mut Interrupt) -> Result<Vec<f64>> {
        let (panels, mut norms) = (Panels::of(right), vec![0.0; self.rows]);
        let work = BLOCK * self.columns * right.stride;
        for_each_block(&mut norms, BLOCK, work, interrupt, |block, out| {
            panels.squared_norms(|i| self.row((block * BLOCK + i).min(self.rows - 1)), out);
        })?;
        Ok(norms)
    }

    /// `self · right`, shared among threads if it is large.
    pub fn times(&self, right: &Self, interrupt: &mut Interrupt) -> Result<Self> {
        let mut product = Self::zeros(self.rows, right.columns);
        let work = BLOCK * self.columns * right.stride;
        for_each_block(product.data_mut(), BLOCK * right.stride, work, interrupt, |block, out| {
            add_product(out, 1.0, self.rows_from(block * BLOCK), right.data(), right.stride, 0);
        })?;
        Ok(product)
    }

    /// `self · right` on the calling thread, for operands too small to need an interrupt.
    pub fn times_small(&self, right: &Self) -> Self {
        let mut product = Self::zeros(self.rows, right.columns);
        add_product(product.data_mut(), 1.0, self.rows_from(0), right.data(), right.stride, 0);
        product
    }

    /// The sum over the rows `x` of `weight · x xᵀ`.
    pub fn gram(&self, weights: &[f64], interrupt: &mut Interrupt) -> Result<Self> {
        let weighted = self.with_rows_scaled(|i| weights[i]);
        let mut gram = Self::zeros(self.columns, self.columns);
        let work = BLOCK * self.rows * self.stride / 2;
        for_each_block(gram.data_mut(), BLOCK * self.stride, work, interrupt, |block, out| {
            let first = block * BLOCK;
            let left = Strided::columns(&weighted.data()[first..], self.stride);
            add_product(out, 1.0, left, self.data(), self.stride, first);
        })?;
        // Blocks left of the diagonal were skipped.
        for i in BLOCK..self.columns {
            for j in 0..i - i % BLOCK {
                gram.row_mut(i)[j] = gram.row(j)[i];
            }
        }
        Ok(gram)
    }

    fn rows_from(&self, first: usize) -> Strided<'_> {
        Strided::rows(&self.data()[first * self.stride..], self.stride)
    }
}

/// A copy of the buffer would not keep its alignment.
impl Clone for Dense {
    fn clone(&self) -> Self {
        self.with_rows_scaled(|_| 1.0)
    }
}
