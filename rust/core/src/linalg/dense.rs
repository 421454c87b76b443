//! An owned matrix laid out for the vector kernels.

use super::blocks::for_each_block;
use super::panels::Panels;
use super::product::{DEPTH, Part, Strided, add_product};
use super::vectors::{add_scaled, project_out, squared_norms};
use crate::kernels::LANES;
use crate::kernels::aligned::Aligned;
use crate::support::memory::{TryCollect, filled};
use crate::{Interrupt, Result};

/// Rows of a product that one thread computes at a time.
const BLOCK: usize = 96;

/// A row-major matrix whose rows are padded with zeros to whole cache lines.
#[derive(Debug)]
pub struct Dense {
    rows: usize,
    columns: usize,
    stride: usize,
    buffer: Aligned,
}

impl Dense {
    pub fn zeros(rows: usize, columns: usize) -> Result<Self> {
        let stride = columns.max(1).next_multiple_of(LANES);
        Ok(Self { rows, columns, stride, buffer: Aligned::zeros(rows * stride)? })
    }

    pub fn from_fn(
        rows: usize,
        columns: usize,
        entry: impl Fn(usize, usize) -> f64,
    ) -> Result<Self> {
        let mut matrix = Self::zeros(rows, columns)?;
        for i in 0..rows {
            for (j, value) in matrix.row_mut(i).iter_mut().enumerate() {
                *value = entry(i, j);
            }
        }
        Ok(matrix)
    }

    pub fn identity(size: usize) -> Result<Self> {
        let mut identity = Self::zeros(size, size)?;
        (0..size).for_each(|i| identity.row_mut(i)[i] = 1.0);
        Ok(identity)
    }

    pub fn try_clone(&self) -> Result<Self> {
        Ok(Self { buffer: Aligned::copy_of(&self.buffer, self.buffer.len())?, ..*self })
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn columns(&self) -> usize {
        self.columns
    }

    #[inline(always)]
    pub fn row(&self, i: usize) -> &[f64] {
        &self.buffer[i * self.stride..][..self.columns]
    }

    #[inline(always)]
    pub fn row_mut(&mut self, i: usize) -> &mut [f64] {
        &mut self.buffer[i * self.stride..][..self.columns]
    }

    /// Row `i` with its padding.
    #[inline(always)]
    pub fn padded_row(&self, i: usize) -> &[f64] {
        &self.buffer[i * self.stride..][..self.stride]
    }

    pub fn stride(&self) -> usize {
        self.stride
    }

    /// All rows with their padding.
    pub fn data(&self) -> &[f64] {
        &self.buffer
    }

    pub fn data_mut(&mut self) -> &mut [f64] {
        &mut self.buffer
    }

    /// The rows one after another, without their padding.
    pub fn into_unpadded(self) -> Result<Vec<f64>> {
        let mut entries = Vec::new();
        entries.try_reserve_exact(self.rows * self.columns)?;
        (0..self.rows).for_each(|i| entries.extend_from_slice(self.row(i)));
        Ok(entries)
    }

    pub fn gather(&self, rows: &[usize]) -> Result<Self> {
        let mut gathered = Self::zeros(rows.len(), self.columns)?;
        for (i, &row) in rows.iter().enumerate() {
            gathered.row_mut(i).copy_from_slice(self.row(row));
        }
        Ok(gathered)
    }

    pub fn transposed(&self) -> Result<Self> {
        let mut transposed = Self::zeros(self.columns, self.rows)?;
        // Eight rows at a time fill whole cache lines.
        for first in (0..self.rows).step_by(LANES) {
            let rows = &self.buffer[first * self.stride..];
            let count = LANES.min(self.rows - first);
            for j in 0..self.columns {
                for (i, entry) in transposed.row_mut(j)[first..][..count].iter_mut().enumerate() {
                    *entry = rows[i * self.stride + j];
                }
            }
        }
        Ok(transposed)
    }

    /// Multiplies row `i` by `factor(i)`.
    pub fn with_rows_scaled(mut self, factor: impl Fn(usize) -> f64) -> Self {
        for i in 0..self.rows {
            let factor = factor(i);
            self.row_mut(i).iter_mut().for_each(|entry| *entry *= factor);
        }
        self
    }

    pub fn subtract(&mut self, other: &Self) {
        add_scaled(self.data_mut(), -1.0, other.data());
    }

    /// Removes from each row its part along a padded unit vector, and records the squared length
    /// left.
    pub fn project_out(&mut self, axis: &[f64], squared_norms: &mut [f64]) {
        project_out(self.data_mut(), axis, squared_norms);
    }

    /// The squared length of each row.
    pub fn squared_norms(&self) -> Result<Vec<f64>> {
        let mut norms = filled(0.0, self.rows)?;
        squared_norms(self.data(), self.stride, &mut norms);
        Ok(norms)
    }

    /// The squared length of each row of `self · right`.
    pub fn squared_norms_times(&self, right: &Self, interrupt: &mut Interrupt) -> Result<Vec<f64>> {
        let (panels, mut norms) = (Panels::of(right)?, filled(0.0, self.rows)?);
        let work = BLOCK * self.columns * right.stride;
        for_each_block(&mut norms, BLOCK, work, interrupt, |block, out| {
            panels.squared_norms(|i| self.row((block * BLOCK + i).min(self.rows - 1)), out);
            Ok(())
        })?;
        Ok(norms)
    }

    /// `self · right`, shared among threads if it is large.
    pub fn times(&self, right: &Self, interrupt: &mut Interrupt) -> Result<Self> {
        let mut product = Self::zeros(self.rows, right.columns)?;
        let (stride, work) = (right.stride, BLOCK * self.columns * right.stride);
        for_each_block(product.data_mut(), BLOCK * stride, work, interrupt, |block, out| {
            add_product(out, 1.0, self.rows_from(block * BLOCK), right.data(), stride, Part::ALL);
            Ok(())
        })?;
        Ok(product)
    }

    /// Replaces this by its product with a square matrix, and records the squared length of each row.
    pub fn multiply_by(
        &mut self,
        right: &Self,
        squared_lengths: &mut [f64],
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        let stride = self.stride;
        let blocks = self.buffer.chunks_mut(BLOCK * stride).zip(squared_lengths.chunks_mut(BLOCK));
        for_each_block(
            &mut blocks.try_collect_vec()?,
            1,
            BLOCK * stride * stride,
            interrupt,
            |_, block| {
                let (rows, lengths) = &mut block[0];
                let old = Aligned::copy_of(rows, rows.len())?;
                rows.fill(0.0);
                add_product(
                    rows,
                    1.0,
                    Strided::rows(&old, stride),
                    right.data(),
                    stride,
                    Part::ALL,
                );
                squared_norms(rows, stride, lengths);
                Ok(())
            },
        )
    }

    /// `self · right` on the calling thread, for operands too small to need an interrupt.
    pub fn times_small(&self, right: &Self) -> Result<Self> {
        let mut product = Self::zeros(self.rows, right.columns)?;
        let left = self.rows_from(0);
        add_product(product.data_mut(), 1.0, left, right.data(), right.stride, Part::ALL);
        Ok(product)
    }

    /// Adds `factors · self` to `out`, which must have room for a padded row.
    pub fn combine_rows(&self, factors: &[f64], out: &mut [f64]) {
        let left = Strided::rows(factors, 0);
        add_product(&mut out[..self.stride], 1.0, left, self.data(), self.stride, Part::ALL);
    }

    /// The sum over the rows `x` of `weight · x xᵀ`.
    pub fn gram(&self, weights: &[f64], interrupt: &mut Interrupt) -> Result<Self> {
        let mut gram = Self::zeros(self.columns, self.columns)?;
        // Weighing a few rows at a time keeps them in cache, and the copy small.
        let len = self.rows.clamp(1, 4 * DEPTH) * self.stride;
        let mut weighted = Aligned::zeros(len)?;
        for (rows, weights) in self.data().chunks(len).zip(weights.chunks(len / self.stride)) {
            let pairs = weighted.chunks_exact_mut(self.stride).zip(rows.chunks_exact(self.stride));
            for ((to, from), weight) in pairs.zip(weights) {
                to.iter_mut().zip(from).for_each(|(to, from)| *to = weight * from);
            }
            gram.add_upper_products(&weighted[..rows.len()], rows, interrupt)?;
        }
        gram.mirror();
        Ok(gram)
    }

    /// Adds `leftᵀ right` on and above the diagonal, and spoils what is below it. Both operands
    /// have the stride of this square matrix.
    pub fn add_upper_products(
        &mut self,
        left: &[f64],
        right: &[f64],
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        let (stride, work) = (self.stride, BLOCK * right.len() / 2);
        for_each_block(self.data_mut(), BLOCK * stride, work.max(1), interrupt, |block, out| {
            let first = block * BLOCK;
            let left = Strided::columns(left.get(first..).unwrap_or_default(), stride);
            add_product(out, 1.0, left, right, stride, Part::upper_from(first));
            Ok(())
        })
    }

    /// At least the largest eigenvalue of this positive semi-definite matrix, but for rounding: the
    /// 16th root of the trace of its 16th power. That is close unless many others are near it.
    pub fn eigenvalue_bound(self, interrupt: &mut Interrupt) -> Result<f64> {
        const SQUARINGS: i32 = 3;
        // With a trace of 1, no power overflows and the largest eigenvalue's does not vanish.
        let trace: f64 = (0..self.rows()).map(|i| self.row(i)[i]).sum();
        if !trace.is_normal() {
            return Ok(f64::INFINITY);
        }
        let mut power = self.with_rows_scaled(|_| trace.recip());
        for _ in 0..SQUARINGS {
            power = power.times(&power, interrupt)?;
        }
        let squares: f64 = power.squared_norms()?.iter().sum();
        Ok(trace * squares.powf(0.5f64.powi(SQUARINGS + 1)))
    }

    /// Copies what is above the diagonal to below it.
    pub fn mirror(&mut self) {
        let (stride, entries) = (self.stride, &mut *self.buffer);
        for first in (0..self.rows).step_by(LANES) {
            let end = self.rows.min(first + LANES);
            for i in first + 1..end {
                (first..i).for_each(|j| entries[i * stride + j] = entries[j * stride + i]);
            }
            // Eight rows at a time fill whole cache lines below them.
            let (above, below) = entries[first * stride..].split_at_mut((end - first) * stride);
            for (i, row) in (end..).zip(below.chunks_exact_mut(stride)) {
                let column: [f64; LANES] = std::array::from_fn(|j| above[j * stride + i]);
                row[first..first + LANES].copy_from_slice(&column);
            }
        }
    }

    fn rows_from(&self, first: usize) -> Strided<'_> {
        Strided::rows(&self.data()[first * self.stride..], self.stride)
    }
}
