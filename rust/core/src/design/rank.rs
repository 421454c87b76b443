//! The rank rule.
//!
//! Scale each column to a largest magnitude of one, so that units cannot matter. An arm then adds
//! a dimension if it lies further from the span of others than rounding explains.
//!
//! In float32, what rounding could explain may be real all the same: (1, y, y²) for four years in a
//! row lies within 3·10⁻⁷ of a plane. To drop a real dimension makes a guarantee false, where to
//! keep a spurious one only costs pulls. So float32's rounding is blamed only where it stands
//! clearly apart from all else in the arms, and never in a column of whole numbers.

use super::axes::Axes;
use super::points::Points;
use super::working_set::{evenly_spaced, promising};
use crate::linalg::{Dense, largest};
use crate::support::memory::{TryCollect, copied, filled};
use crate::{Interrupt, Result, Rows, Values};

/// The distance from a span that rounding may explain in each precision, over √dim.
const DOUBLE: f64 = 1e-12;
const SINGLE: f64 = 5e-7;
/// Rounding stands apart if it is under this share of the finest detail that is kept. The powers
/// of one variable shrink by a constant ratio, which leaves a share of √(rounding) or more.
const APART: f64 = 5e-5;
/// A pivot must have at least this share of the largest distance of any arm from the span so far.
/// A much shorter one would give an inaccurate axis, against which other arms would seem new.
const PIVOT_SHARE: f64 = 0.02;

/// The distance from a span that the rounding of these rows may explain, once they are scaled.
pub fn rounding(rows: Rows) -> f64 {
    let precision = if matches!(rows.values(), Values::F32(_)) { SINGLE } else { DOUBLE };
    precision * (rows.dim() as f64).sqrt()
}

pub struct Basis {
    /// As many arms as the rank, which span all the others.
    pub pivots: Vec<usize>,
    /// Axes that span the scaled arms.
    pub axes: Axes,
    /// Whether a dimension was kept that may be nothing but rounding.
    pub in_doubt: bool,
    /// The largest distance of any arm from the span.
    furthest: f64,
}

impl Basis {
    pub fn of(rows: Rows, scales: &[f64], interrupt: &mut Interrupt) -> Result<Self> {
        let double = DOUBLE * (rows.dim() as f64).sqrt();
        let coarse = Self::within(rounding(rows), rows, scales, interrupt)?;
        let Values::F32(values) = rows.values() else { return Ok(coarse) };
        if coarse.furthest <= 2.0 * double {
            return Ok(coarse);
        }
        let columns = Column::all(values, rows.dim())?;
        let mut certain = coarse.rank();
        if columns.iter().any(|column| column.is_whole) {
            // Shrinking the other columns brings their rounding down to that of float64.
            let trust = |column: &Column| if column.is_whole { 1.0 } else { DOUBLE / SINGLE };
            let scales =
                scales.iter().zip(&columns).map(|(s, c)| s * trust(c)).try_collect_vec()?;
            certain = Self::within(double, rows, &scales, interrupt)?.rank();
        }
        let ranges = columns.iter().zip(scales).map(|(column, scale)| column.range() * scale);
        let finest = ranges.filter(|&range| range > 0.0).fold(coarse.axes.shortest(), f64::min);
        let in_each_dimension = coarse.furthest / ((rows.dim() - coarse.rank()) as f64).sqrt();
        if certain <= coarse.rank() && in_each_dimension <= APART * finest {
            return Ok(coarse);
        }
        let fine = Self::within(double, rows, scales, interrupt)?;
        Ok(Self { in_doubt: fine.rank() > certain, ..fine })
    }

    pub fn rank(&self) -> usize {
        self.pivots.len()
    }

    /// A basis whose span comes within about `noise` of every arm. It takes pivots from a sample,
    /// and looks at all arms only if the sample leaves room for more.
    fn within(noise: f64, rows: Rows, scales: &[f64], interrupt: &mut Interrupt) -> Result<Self> {
        let dim = rows.dim();
        let mut arms = Points { rows, scales: copied(scales)?, basis: Dense::zeros(dim, 0)? };
        let (mut axes, mut pivots, mut furthest) = (Axes::none(dim)?, Vec::new(), 1.0);
        let batch = 2 * dim + 16;
        let mut candidates = evenly_spaced(rows.len(), batch).try_collect_vec()?;
        for round in 0.. {
            let scaled = arms.scaled(candidates.iter().copied())?;
            let chosen = axes.extend(scaled, noise.max(PIVOT_SHARE * furthest), interrupt)?;
            chosen.iter().map(|&i| candidates[i]).try_append_to(&mut pivots)?;
            if pivots.len() == dim.min(rows.len()) {
                furthest = 0.0;
                break;
            }
            arms.basis = axes.as_columns()?;
            let distances = arms.scan(interrupt, |block| axes.squared_distances(block))?;
            furthest = largest(&distances).sqrt();
            // The factor keeps rounding from making an arm too far here and too near for `extend`.
            // A later round can then find no pivot only if another thread is rewriting the rows.
            if furthest <= 2.0 * noise || (round > 0 && chosen.is_empty()) {
                break;
            }
            candidates = promising(&distances, noise * noise, batch)?;
        }
        Ok(Self { pivots, axes, in_doubt: false, furthest })
    }
}

#[derive(Clone)]
struct Column {
    least: f32,
    greatest: f32,
    /// Whether it holds only whole numbers that are too small for float32 to have rounded them.
    is_whole: bool,
}

impl Column {
    fn all(values: &[f32], dim: usize) -> Result<Vec<Self>> {
        let mut columns =
            filled(Self { least: f32::MAX, greatest: f32::MIN, is_whole: true }, dim)?;
        for row in values.chunks_exact(dim) {
            for (column, &x) in columns.iter_mut().zip(row) {
                (column.least, column.greatest) = (column.least.min(x), column.greatest.max(x));
                column.is_whole &= x.abs() <= 16_777_216.0 && x == x as i32 as f32;
            }
        }
        Ok(columns)
    }

    fn range(&self) -> f64 {
        f64::from(self.greatest) - f64::from(self.least)
    }
}
