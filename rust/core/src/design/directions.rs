//! The directions whose variances a design must keep small.

use super::pairs::{Effort, QUICK, furthest};
use super::points::Points;
use super::span::Span;
use super::working_set::promising;
use crate::linalg::{Dense, add_scaled, largest};
use crate::support::memory::{TryCollect, copied, filled};
use crate::{Interrupt, Result, Rows, ensure};

/// What a design is for.
#[derive(Clone, Copy)]
pub enum Targets<'a> {
    /// These directions, which have as many columns as the arms.
    Listed(Rows<'a>),
    /// All differences among these arms.
    Differences(&'a [usize]),
    /// All differences among these points, of which there is at least one.
    Pairs(Rows<'a>),
}

/// Targets in the coordinates of a span. Each is known by a key.
pub enum Directions<'a> {
    /// The key is the row.
    Listed(Points<'a>),
    /// The key of `x_i - x_j` is `i · count + j`, for `i < j`.
    Differences(Dense),
}

impl<'a> Directions<'a> {
    /// Also returns the unit in which the variances of these directions come.
    pub fn new(
        targets: Targets<'a>,
        span: &Span,
        interrupt: &mut Interrupt,
    ) -> Result<(Self, f64)> {
        match targets {
            Targets::Listed(rows) => {
                let (points, size) = span.embed(rows, "directions", interrupt)?;
                Ok((Self::Listed(points), size * size))
            }
            Targets::Pairs(rows) => {
                let (points, size) = span.embed(rows, "targets", interrupt)?;
                Ok((Self::Differences(centred(points.gather_all(interrupt)?)?), size * size))
            }
            Targets::Differences(rows) => {
                let known = rows.iter().all(|&row| row < span.arms.len());
                ensure!(known && !rows.is_empty(), "rows must name one or more of the arms");
                let ends = centred(span.arms.gather(rows, interrupt)?)?;
                Ok((Self::Differences(ends), 1.0))
            }
        }
    }

    pub fn gather(&self, keys: &[usize], interrupt: &mut Interrupt) -> Result<Dense> {
        match self {
            Self::Listed(points) => points.gather(keys, interrupt),
            Self::Differences(ends) => {
                let side = |end: fn(usize, usize) -> usize| {
                    ends.gather(&keys.iter().map(|&key| end(key, ends.rows())).try_collect_vec()?)
                };
                let mut differences = side(|key, count| key / count)?;
                differences.subtract(&side(|key, count| key % count)?);
                Ok(differences)
            }
        }
    }

    /// Whether a quick search saves anything.
    pub fn are_many_pairs(&self) -> bool {
        matches!(self, Self::Differences(ends) if ends.rows() > QUICK)
    }

    /// The largest variance under the design with this whitener, and the keys of up to `count`
    /// directions with a variance above `level`. The result is `level` if there are none.
    /// A quick search may miss the largest.
    pub fn worst(
        &self,
        whitener: &Dense,
        level: f64,
        count: usize,
        effort: Effort,
        interrupt: &mut Interrupt,
    ) -> Result<(f64, Vec<usize>)> {
        let (variances, pairs) = match self {
            Self::Listed(points) => (points.squared_norms(whitener, interrupt)?, None),
            Self::Differences(ends) => {
                let pairs = furthest(&ends.times(whitener, interrupt)?, level, effort, interrupt)?;
                (
                    pairs.iter().map(|pair| pair.squared_distance).try_collect_vec()?,
                    Some((pairs, ends.rows())),
                )
            }
        };
        let value = largest(&variances).max(level);
        // Far smaller directions can wait until a design neglects them.
        let mut chosen = promising(&variances, level.max(1e-12 * value), count)?;
        if let Some((pairs, count)) = pairs {
            for position in &mut chosen {
                let (i, j) = pairs[*position].ends;
                *position = i * count + j;
            }
        }
        Ok((value, chosen))
    }
}

/// About their mean, no point is longer than the longest difference, so little cancels.
fn centred(mut points: Dense) -> Result<Dense> {
    // Going by way of the first point turns identical points into exact zeros.
    let (first, mut mean) = (copied(points.row(0))?, filled(0.0, points.columns())?);
    for i in 0..points.rows() {
        add_scaled(points.row_mut(i), -1.0, &first);
        add_scaled(&mut mean, 1.0 / points.rows() as f64, points.row(i));
    }
    (0..points.rows()).for_each(|i| add_scaled(points.row_mut(i), -1.0, &mean));
    Ok(points)
}
