//! What an optimistic search needs to know about uncertainty. An arm's width is √(zᵀ C z), where z
//! is its row after some affine scaling and C is a covariance.

use crate::kernels::aligned::{Aligned, Group};
use crate::{Interrupt, Result, Rows};

/// The widths of any rows at one moment, and the facts from which they can be bounded cheaply.
pub trait Widths: Sync {
    /// The width of each row.
    fn of_all(&self, rows: Rows, out: &mut [f64], interrupt: &mut Interrupt) -> Result<()>;

    /// The widths of up to one group of listed rows. `buffer` is spare memory.
    fn of_listed(&self, rows: Rows, listed: &[u32], buffer: &mut Aligned) -> Result<Group>;

    /// Makes `z` the scaled form of one row. The scaling stays the same within an epoch.
    fn read_scaled(&self, rows: Rows, row: usize, z: &mut Aligned) -> Result<()>;

    /// If there is a scaling, the centres c and factors f for which z is (x − c) · f, followed by 1.
    fn scaling(&self) -> Option<(&[f64], &[f64])> {
        None
    }

    /// Makes `out` the product C z.
    fn covariance_times(&self, z: &[f64], out: &mut Aligned) -> Result<()>;

    /// No row is wider than this times ‖z‖.
    fn widest(&self) -> f64;

    /// An estimate of C's condition number, which says how far rounding can be trusted.
    fn condition(&self) -> f64;

    fn stamp(&self) -> Stamp;
}

/// Says when widths were computed, so that they can bound later ones.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Stamp {
    /// Within one epoch, only forgetting can widen an arm.
    pub(crate) epoch: u64,
    /// Observations so far.
    pub(crate) count: u64,
    pub(crate) forgetting: f64,
}

impl Stamp {
    /// The most by which any width has been multiplied since `earlier`, or `None` if old bounds
    /// have lapsed. One step of forgetting leaves V ⪰ γ V, so a width grows by at most 1 / √γ.
    pub(crate) fn growth_since(&self, earlier: &Self) -> Option<f64> {
        let steps =
            self.count.checked_sub(earlier.count).filter(|_| self.epoch == earlier.epoch)?;
        Some(if self.forgetting < 1.0 { self.forgetting.powf(-0.5 * steps as f64) } else { 1.0 })
    }
}
