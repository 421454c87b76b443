//! The caller's rows, seen in other coordinates without being copied.

use crate::kernels::{Element, Simd, dispatch};
use crate::linalg::rows::with_values;
use crate::linalg::{Dense, Panels, for_each_block};
use crate::support::memory::filled;
use crate::{Interrupt, Result, Rows, Values};

/// Rows that one thread takes at a time: few enough to stay in the nearest cache.
const BLOCK: usize = 96;

/// Row `x` stands for the point `(x ∘ scales) · basis`.
pub struct Points<'a> {
    pub rows: Rows<'a>,
    pub scales: Vec<f64>,
    pub basis: Dense,
}

impl Points<'_> {
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn rank(&self) -> usize {
        self.basis.columns()
    }

    /// Some rows with their columns scaled, before the change of basis.
    pub fn scaled(&self, rows: impl ExactSizeIterator<Item = usize>) -> Result<Dense> {
        let dim = self.rows.dim();
        let mut scaled = Dense::zeros(rows.len(), dim)?;
        with_values!(self.rows, |values| dispatch!(|simd| for (i, row) in rows.enumerate() {
            scale(simd, &values[row * dim..][..dim], &self.scales, scaled.row_mut(i));
        }));
        Ok(scaled)
    }

    /// The coordinates of some rows.
    pub fn gather(&self, rows: &[usize], interrupt: &mut Interrupt) -> Result<Dense> {
        self.scaled(rows.iter().copied())?.times(&self.basis, interrupt)
    }

    pub fn gather_all(&self, interrupt: &mut Interrupt) -> Result<Dense> {
        self.scaled(0..self.len())?.times(&self.basis, interrupt)
    }

    /// `‖z · map‖²` for the coordinates `z` of every row.
    pub fn squared_norms(&self, map: &Dense, interrupt: &mut Interrupt) -> Result<Vec<f64>> {
        self.squared_norms_of(self.len(), |row| row, map, interrupt)
    }

    /// The same for the rows `row(0..count)`.
    pub fn squared_norms_of(
        &self,
        count: usize,
        row: impl Fn(usize) -> usize + Sync,
        map: &Dense,
        interrupt: &mut Interrupt,
    ) -> Result<Vec<f64>> {
        let map = self.basis.times(map, interrupt)?;
        let dim = self.rows.dim();
        // Moderate scales can move into the map, so that float64 rows are read where they lie.
        let moderate =
            self.scales.iter().all(|&scale| scale == 0.0 || (1e-99..1e99).contains(&scale));
        let (in_place, panels) = match self.rows.values() {
            Values::F64(values) if moderate => {
                (Some(values), Panels::of(&map.with_rows_scaled(|j| self.scales[j]))?)
            }
            _ => (None, Panels::of(&map)?),
        };
        let mut norms = filled(0.0, count)?;
        for_each_block(&mut norms, BLOCK, self.block_work(), interrupt, |block, out| {
            let (first, len) = (block * BLOCK, out.len());
            if let Some(values) = in_place {
                let row = |i: usize| row((first + i).min(count - 1));
                panels.squared_norms(|i| &values[row(i) * dim..][..dim], out);
            } else {
                let scaled = self.scaled((first..first + len).map(&row))?;
                panels.squared_norms(|i| scaled.row(i.min(len - 1)), out);
            }
            Ok(())
        })?;
        Ok(norms)
    }

    /// One pass that gives each block of scaled rows to `score`.
    pub fn scan(
        &self,
        interrupt: &mut Interrupt,
        score: impl Fn(Dense) -> Result<Vec<f64>> + Sync,
    ) -> Result<Vec<f64>> {
        let mut scores = filled(0.0, self.len())?;
        for_each_block(&mut scores, BLOCK, self.block_work(), interrupt, |block, out| {
            let first = block * BLOCK;
            out.copy_from_slice(&score(self.scaled(first..first + out.len())?)?);
            Ok(())
        })?;
        Ok(scores)
    }

    fn block_work(&self) -> usize {
        BLOCK * self.scales.len() * (self.rank() + 8)
    }
}

#[inline(always)]
fn scale<S: Simd, T: Element>(simd: S, row: &[T], scales: &[f64], out: &mut [f64]) {
    let ((row, row_tail), (scales, scales_tail)) = (row.as_chunks(), scales.as_chunks());
    let (out, out_tail) = out.as_chunks_mut();
    for ((out, x), scale) in out.iter_mut().zip(row).zip(scales) {
        *out = simd.array(simd.mul(T::load(simd, x), simd.load(scale)));
    }
    for ((out, &x), scale) in out_tail.iter_mut().zip(row_tail).zip(scales_tail) {
        *out = x.into() * scale;
    }
}
