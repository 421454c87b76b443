//! The directions whose variances a design must keep small.

use super::linalg::{Dense, add_scaled, descending, for_each_block, largest};
use super::points::Points;
use super::span::Span;
use super::working_set::promising;
use crate::{Interrupt, Result, Rows, ensure};

/// Arms on each side of one tile of pairs.
const TILE: usize = 96;

/// What a design is for.
#[derive(Clone, Copy)]
pub enum Targets<'a> {
    /// These directions, which have as many columns as the arms.
    Listed(Rows<'a>),
    /// All differences among these arms.
    Differences(&'a [usize]),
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
                let dim = span.arms.rows.dim();
                ensure!(rows.dim() == dim, "directions must have {dim} features, as the arms do");
                let (points, size) = span.embed(rows, interrupt)?;
                Ok((Self::Listed(points), size * size))
            }
            Targets::Differences(rows) => {
                let known = rows.iter().all(|&row| row < span.arms.len());
                ensure!(known && !rows.is_empty(), "rows must name one or more of the arms");
                let ends = centred(span.arms.gather(rows, interrupt)?);
                Ok((Self::Differences(ends), 1.0))
            }
        }
    }

    pub fn gather(&self, keys: &[usize], interrupt: &mut Interrupt) -> Result<Dense> {
        match self {
            Self::Listed(points) => points.gather(keys, interrupt),
            Self::Differences(ends) => {
                let side = |end: fn(usize, usize) -> usize| {
                    ends.gather(&keys.iter().map(|&key| end(key, ends.rows())).collect::<Vec<_>>())
                };
                let mut differences = side(|key, count| key / count);
                differences.subtract(&side(|key, count| key % count));
                Ok(differences)
            }
        }
    }

    /// The largest variance under the design with this whitener, and the keys of up to `count`
    /// directions with a variance above `level`. The result is `level` if there are none.
    pub fn worst(
        &self,
        whitener: &Dense,
        level: f64,
        count: usize,
        interrupt: &mut Interrupt,
    ) -> Result<(f64, Vec<usize>)> {
        let (variances, keys) = match self {
            Self::Listed(points) => (points.squared_norms(whitener, interrupt)?, None),
            Self::Differences(ends) => {
                let pairs = furthest_partners(&ends.times(whitener, interrupt)?, level, interrupt)?;
                let (variances, keys): (_, Vec<usize>) = pairs.into_iter().unzip();
                (variances, Some(keys))
            }
        };
        let value = largest(&variances).max(level);
        // Far smaller directions can wait until a design neglects them.
        let mut chosen = promising(&variances, level.max(1e-12 * value), count);
        if let Some(keys) = keys {
            chosen.iter_mut().for_each(|position| *position = keys[*position]);
        }
        Ok((value, chosen))
    }
}

/// About their mean, no point is longer than the longest difference, so little cancels.
fn centred(mut points: Dense) -> Dense {
    // Going by way of the first point turns identical points into exact zeros.
    points.subtract(&points.gather(&vec![0; points.rows()]));
    let mut mean = vec![0.0; points.columns()];
    for i in 0..points.rows() {
        add_scaled(&mut mean, 1.0 / points.rows() as f64, points.row(i));
    }
    points.subtract(&Dense::from_fn(points.rows(), points.columns(), |_, j| mean[j]));
    points
}

/// For each point, the squared distance and key of its furthest partner among the longer points.
/// Pairs that the triangle inequality keeps within `level` are skipped, and none is stored.
fn furthest_partners(
    points: &Dense,
    level: f64,
    interrupt: &mut Interrupt,
) -> Result<Vec<(f64, usize)>> {
    let count = points.rows();
    let norms = points.squared_norms();
    let order = descending(&norms);
    let sorted: Vec<f64> = order.iter().map(|&i| norms[i]).collect();
    let tiles: Vec<Dense> =
        order.chunks(TILE).map(|tile| points.gather(tile).transposed()).collect();
    // The longest point is at least its own length from some other, as their mean is zero.
    let reach = level.max(sorted[0]).sqrt() * (1.0 - 1e-12);

    let mut partners = vec![(0.0, 0); count];
    let work = TILE * count * (points.columns() + 8) / 2;
    for_each_block(&mut partners, TILE, work, interrupt, |block, best| {
        let first = block * TILE;
        let near = points.gather(&order[first..first + best.len()]).with_rows_scaled(|_| -2.0);
        for (start, tile) in (0..=first).step_by(TILE).zip(&tiles) {
            if sorted[first].sqrt() + sorted[start].sqrt() < reach {
                break;
            }
            let products = near.times_small(tile);
            for (i, best) in (first..).zip(best.iter_mut()) {
                for ((j, product), norm) in
                    (start..i).zip(products.row(i - first)).zip(&sorted[start..])
                {
                    let distance = sorted[i] + norm + product;
                    if distance > best.0 {
                        *best = (distance, order[i].min(order[j]) * count + order[i].max(order[j]));
                    }
                }
            }
        }
    })?;
    Ok(partners)
}
