//! The caller's rows, seen in other coordinates without being copied.

use super::linalg::{Dense, for_each_block};
use crate::kernels::{Element, Simd, dispatch};
use crate::rows::with_values;
use crate::{Result, Rows, Watch};

/// Rows that a pass converts and multiplies at a time: few enough to stay in the nearest cache.
const BLOCK: usize = 48;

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
    pub fn scaled(&self, rows: impl ExactSizeIterator<Item = usize>) -> Dense {
        let dim = self.rows.dim();
        let mut scaled = Dense::zeros(rows.len(), dim);
        with_values!(self.rows, |values| dispatch!(|simd| for (i, row) in rows.enumerate() {
            scale(simd, &values[row * dim..][..dim], &self.scales, scaled.row_mut(i));
        }));
        scaled
    }

    /// The coordinates of some rows.
    pub fn gather(&self, rows: &[usize], watch: &mut Watch) -> Result<Dense> {
        self.scaled(rows.iter().copied()).times(&self.basis, watch)
    }

    /// `‖z · map‖²` for the coordinates `z` of every row.
    pub fn squared_norms(&self, map: &Dense, watch: &mut Watch) -> Result<Vec<f64>> {
        let map = self.basis.times(map, watch)?;
        self.scan(watch, |block| block.times_small(&map).squared_norms())
    }

    /// One pass that gives each block of scaled rows to `score`.
    pub fn scan(
        &self,
        watch: &mut Watch,
        score: impl Fn(Dense) -> Vec<f64> + Sync,
    ) -> Result<Vec<f64>> {
        let mut scores = vec![0.0; self.len()];
        let work = BLOCK * self.scales.len() * (self.rank() + 8);
        for_each_block(&mut scores, BLOCK, work, watch, |block, out| {
            let first = block * BLOCK;
            out.copy_from_slice(&score(self.scaled(first..first + out.len())));
        })?;
        Ok(scores)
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
