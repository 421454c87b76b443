//! Questions about arms that need their span but no search.

use super::allocation::Allocation;
use super::linalg::{largest, whitener};
use super::span::Span;
use crate::{Interrupt, Result, Rows};

/// The largest variance of any arm under `weights`, one for each arm and not all zero.
/// It is infinite if the arms with weight do not span the others.
pub fn design_value(rows: Rows, weights: &[f64], interrupt: &mut Interrupt) -> Result<f64> {
    let span = Span::of(rows, interrupt)?;
    let design = Allocation::of_all(rows, weights)?;
    if !span.is_spanned_by(&design.rows, interrupt)? {
        return Ok(f64::INFINITY);
    }
    let whitener =
        whitener(&span.arms.gather(&design.rows, interrupt)?, &design.weights, interrupt)?;
    Ok(largest(&span.arms.squared_norms(&whitener, interrupt)?))
}

/// The rank, and the row-major coordinates of the arms in a basis of their span in which the mean
/// of `x xᵀ` is the identity.
pub fn span_coordinates(rows: Rows, interrupt: &mut Interrupt) -> Result<(usize, Vec<f64>)> {
    let span = Span::of(rows, interrupt)?;
    let all = Allocation::uniform((0..rows.len()).collect());
    let arms = span.arms.gather(&all.rows, interrupt)?;
    let whitened = arms.times(&whitener(&arms, &all.weights, interrupt)?, interrupt)?;
    Ok((span.rank(), (0..rows.len()).flat_map(|i| whitened.row(i)).copied().collect()))
}
