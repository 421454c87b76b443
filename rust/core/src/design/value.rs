//! Questions about arms that need their span but no search.

use super::allocation::Allocation;
use super::span::Span;
use crate::linalg::{largest, whitener};
use crate::support::memory::TryCollect;
use crate::{Interrupt, Result, Rows, ensure};

/// The largest variance of any arm under `weights`, one for each arm.
/// It is infinite if the arms with weight do not span the others.
pub fn design_value(span: &Span, weights: &[f64], interrupt: &mut Interrupt) -> Result<f64> {
    ensure!(weights.len() == span.arms.len(), "weights must have one entry for each arm");
    // Dividing by the heaviest first keeps the sum from overflowing.
    let heaviest = largest(weights);
    let shares = weights.iter().map(|weight| weight / heaviest).try_collect_vec()?;
    let design = Allocation::positive(0..shares.len(), &shares)?;
    ensure!(design.len() > 0, "weights must not all be 0");
    if !span.is_spanned_by(&design.rows, interrupt)? {
        return Ok(f64::INFINITY);
    }
    let whitener =
        whitener(&span.arms.gather(&design.rows, interrupt)?, &design.weights, interrupt)?;
    Ok(largest(&span.arms.squared_norms(&whitener, interrupt)?))
}

/// The row-major coordinates of the arms, or else of `targets`, in a basis of the arms' span in which
/// their mean of `x xᵀ` is the identity.
pub fn span_coordinates(
    span: &Span,
    targets: Option<Rows>,
    interrupt: &mut Interrupt,
) -> Result<Vec<f64>> {
    let all = Allocation::uniform((0..span.arms.len()).try_collect_vec()?)?;
    let arms = span.arms.gather_all(interrupt)?;
    let whitener = whitener(&arms, &all.weights, interrupt)?;
    let Some(targets) = targets else { return arms.times(&whitener, interrupt)?.into_unpadded() };
    let (points, size) = span.embed(targets, "targets", interrupt)?;
    let in_units = whitener.with_rows_scaled(|_| size);
    points.gather_all(interrupt)?.times(&in_units, interrupt)?.into_unpadded()
}
