//! Upper bounds on scores from a small fraction of the bytes that a scan reads. Only arms whose
//! bound reaches the best score so far need to be scored in full.
//!
//! Arms are coded in a [`Frame`], by whole blocks: as [`dense`] codes of a few bits for each feature,
//! or as [`sparse`] lists of the features that differ from the usual value.

mod bounds;
mod dense;
mod frame;
mod panel;
mod quantized_theta;
mod sparse;

use std::ops::Range;
use std::sync::Arc;

pub(super) use bounds::Bounds;
pub(super) use dense::Dense;
pub(super) use frame::Frame;
use frame::Sample;
pub(super) use panel::{Panel, Tile};
pub(super) use quantized_theta::{Direction, QuantizedTheta};
use sparse::Sparse;

use super::extent::Extent;
use super::features::Slotted;
use crate::kernels::BLOCK;
use crate::{Interrupt, Result};

/// Covers the relative error of float32 arithmetic in a bound, with room to spare.
pub(super) const MARGIN: f64 = 1e-5;

/// A clone shares its memory.
#[derive(Debug, Clone)]
pub(super) struct Screen {
    pub frame: Arc<Frame>,
    coding: Coding,
    /// How many slots are coded: whole blocks, so up to fifteen are left over.
    len: usize,
    /// How many slots there were when the frame was fitted.
    fitted: usize,
    tally: Tally,
    /// How many arms lay outside the frame even then.
    misfits: usize,
}

#[derive(Debug, Clone)]
enum Coding {
    Dense(Dense),
    Sparse(Sparse),
}

/// What is noted about the arms as they are coded.
#[derive(Debug, Clone, Copy, Default)]
struct Tally {
    /// No arm's coordinates are longer than this.
    radius: f64,
    /// How many lie too far outside the frame to be coded, and so always pass.
    uncoded: usize,
}

impl Screen {
    pub fn build(arms: Slotted, extent: &Extent, interrupt: &mut Interrupt) -> Result<Self> {
        let (sample, blocks) = (Sample::of(arms), arms.len() / BLOCK);
        let (frame, coding) = match Sparse::suited_to(&sample, extent, blocks)? {
            Some((frame, sparse)) => (frame, Coding::Sparse(sparse)),
            None => (Frame::fit(&sample, extent)?, Coding::Dense(Dense::new(arms.dim(), blocks)?)),
        };
        let (frame, fitted, tally) = (Arc::new(frame), arms.len(), Tally::default());
        let mut screen = Self { frame, coding, len: 0, fitted, tally, misfits: 0 };
        screen.extend(arms, interrupt)?;
        screen.misfits = screen.tally.uncoded;
        Ok(screen)
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// No arm that it covers has longer coordinates than this.
    pub fn radius(&self) -> f64 {
        self.tally.radius
    }

    /// About how many bytes a pass reads for each arm.
    pub fn bytes_per_arm(&self) -> usize {
        match &self.coding {
            Coding::Dense(_) => Dense::bytes_per_arm(self.frame.dim()),
            Coding::Sparse(sparse) => sparse.bytes_per_arm(),
        }
    }

    /// Its codes, if the rows are so long that a search for the best `k` should refine its bounds.
    #[inline]
    pub fn refiner(&self, k: usize) -> Option<&Dense> {
        match &self.coding {
            Coding::Dense(dense) if dense.refines(k) => Some(dense),
            _ => None,
        }
    }

    /// Whether the frame should be fitted again, for `len` slots. Each refit follows growth by a
    /// fixed share, so adding arms takes amortised constant time.
    pub fn is_outgrown(&self, len: usize) -> bool {
        len >= 2 * self.fitted || self.tally.uncoded - self.misfits > len / 32
    }

    /// Codes those blocks of `arms` that are new. If this fails, the screen is as good as before.
    pub fn extend(&mut self, arms: Slotted, interrupt: &mut Interrupt) -> Result<()> {
        let (blocks, mut tally) = (self.len / BLOCK..arms.len() / BLOCK, self.tally);
        if blocks.is_empty() {
            return Ok(());
        }
        let placed = self.frame.placer(arms)?;
        match &mut self.coding {
            Coding::Dense(dense) => dense
                .extend(placed, blocks.clone(), &mut tally, interrupt)
                .inspect_err(|_| dense.truncate(blocks.start))?,
            Coding::Sparse(sparse) => sparse
                .extend(placed, blocks.clone(), &mut tally, interrupt)
                .inspect_err(|_| sparse.truncate(blocks.start))?,
        }
        (self.len, self.tally) = (blocks.end * BLOCK, tally);
        Ok(())
    }

    /// Rounds `direction` for [`Self::bound`]. Returns false if its scale is too extreme for that.
    #[inline]
    pub fn aim(&self, direction: Direction, out: &mut QuantizedTheta) -> Result<bool> {
        match &self.coding {
            Coding::Dense(dense) => dense.aim(&self.frame, direction, out),
            Coding::Sparse(sparse) => sparse.aim(&self.frame, direction, out),
        }
    }

    /// Bounds the scores of `run`, which is whole blocks.
    ///
    /// With `widths`, which has one for each slot, each score first gains its width's bonus.
    pub fn bound(
        &self,
        quantized: &QuantizedTheta,
        run: Range<usize>,
        widths: &[f32],
        out: &mut Bounds,
    ) -> Result<()> {
        let (first, blocks) = (run.start / BLOCK, out.cover(run.clone())?);
        match &self.coding {
            Coding::Dense(dense) => dense.bound(quantized, first, blocks),
            Coding::Sparse(sparse) => sparse.bound(quantized, first, blocks),
        }
        if let Some(widths) = widths.get(run) {
            out.add(quantized.optimism, widths);
        }
        Ok(())
    }
}
