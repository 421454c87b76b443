//! The span of the arms, and well-conditioned coordinates in it.

use super::axes::Axes;
use super::points::Points;
use super::rank::{Basis, rounding};
use crate::kernels::aligned::Group;
use crate::kernels::{Element, LANES, Simd, dispatch};
use crate::linalg::rows::with_values;
use crate::linalg::{Dense, largest, whitener};
use crate::support::memory::{TryCollect, filled};
use crate::{Error, Interrupt, Result, Rows, Values, ensure};

pub(super) const TOO_LARGE: &str = "directions are too large beside the arms: scale them down";

pub struct Span<'a> {
    /// The arms, in coordinates in which the pivots are orthonormal.
    pub(super) arms: Points<'a>,
    /// As many arms as the rank, which span all the others.
    pub(super) pivots: Vec<usize>,
    /// Axes that span the scaled arms.
    axes: Axes,
    in_doubt: bool,
}

impl<'a> Span<'a> {
    pub fn of(rows: Rows<'a>, interrupt: &mut Interrupt) -> Result<Self> {
        ensure!(!rows.is_empty(), "arms must have at least one row");
        require_room(rows)?;
        let scales = (column_magnitudes(rows, "arms", interrupt)?.iter())
            .map(|&size| if size > 0.0 { 1.0 / size.max(f64::MIN_POSITIVE) } else { 0.0 })
            .try_collect_vec()?;
        let Basis { pivots, axes, in_doubt, .. } = Basis::of(rows, &scales, interrupt)?;
        // Without a rotation the basis is triangular, which halves the work of a pass.
        let full = pivots.len() == rows.dim();
        let basis = if full { Dense::identity(rows.dim())? } else { axes.as_columns()? };
        let mut arms = Points { rows, scales, basis };
        let ones = filled(1.0, pivots.len())?;
        let whitener = whitener(&arms.gather(&pivots, interrupt)?, &ones, interrupt)?;
        arms.basis = arms.basis.times(&whitener, interrupt)?;
        Ok(Self { arms, pivots, axes, in_doubt })
    }

    pub fn rank(&self) -> usize {
        self.pivots.len()
    }

    /// Whether the rank counts a dimension that may be nothing but the rounding of float32.
    pub fn is_in_doubt(&self) -> bool {
        self.in_doubt
    }

    /// Whether these arms alone, of which there is at least one, have the rank of all.
    pub(super) fn is_spanned_by(&self, rows: &[usize], interrupt: &mut Interrupt) -> Result<bool> {
        let Points { rows: all, scales, .. } = &self.arms;
        let mut spans = |values: Values| -> Result<bool> {
            let some = Rows::of_shape(values, rows.len(), all.dim());
            Ok(Basis::of(some, scales, interrupt)?.rank() >= self.rank())
        };
        match all.values() {
            _ if rows.len() == all.len() => Ok(true),
            Values::F32(values) => spans(Values::F32(&gathered(values, all.dim(), rows)?)),
            Values::F64(values) => spans(Values::F64(&gathered(values, all.dim(), rows)?)),
        }
    }

    /// Directions in the coordinates of the arms, divided by the returned size so that their
    /// squares neither overflow nor vanish. Refuses any that the arms cannot measure.
    pub(super) fn embed<'b>(
        &self,
        rows: Rows<'b>,
        name: &str,
        interrupt: &mut Interrupt,
    ) -> Result<(Points<'b>, f64)> {
        let dim = self.arms.rows.dim();
        ensure!(rows.dim() == dim, "{name} must have {dim} features, as the arms do");
        let magnitudes = column_magnitudes(rows, name, interrupt)?;
        let sizes =
            magnitudes.iter().zip(&self.arms.scales).map(|(m, s)| m * s).try_collect_vec()?;
        let size = largest(&sizes).max(1e-150);
        ensure!(size <= 1e140, "{TOO_LARGE}");
        let scales =
            self.arms.scales.iter().map(|scale| (scale / size).min(f64::MAX)).try_collect_vec()?;
        let directions = Points { rows, scales, basis: self.arms.basis.try_clone()? };
        if let Some(row) = self.first_outside(&directions, interrupt)? {
            let less = if name == "targets" { " less row 0" } else { "" };
            return Err(Error::Value(format!(
                "{name}: row {row}{less} is outside the span of the arms, so no design can measure \
                 it; remove it, or add arms that vary along it"
            )));
        }
        Ok((directions, size))
    }

    fn first_outside(
        &self,
        directions: &Points,
        interrupt: &mut Interrupt,
    ) -> Result<Option<usize>> {
        if self.rank() == self.arms.rows.dim() {
            return Ok(None);
        }
        // A difference of close arms keeps only some of their digits, so ask for half of them.
        let noise = rounding(self.arms.rows);
        let excess = directions.scan(interrupt, |block| {
            let lengths = block.squared_norms()?;
            let distances = self.axes.squared_distances(block)?;
            distances.iter().zip(lengths).map(|(d, length)| d - noise * length).try_collect_vec()
        })?;
        let mut raw = filled(0.0, self.arms.rows.dim())?;
        Ok((0..directions.len()).find(|&row| {
            // Scaling erases a column in which every arm is zero.
            directions.rows.read(row, &mut raw);
            let erased = raw.iter().zip(&self.arms.scales).any(|(&y, &s)| s == 0.0 && y != 0.0);
            erased || excess[row] > f64::MIN_POSITIVE
        }))
    }
}

/// A large problem asks once for about the most memory that a solver holds, so that it is refused
/// at once and not after minutes: a few numbers for each arm, and copies of a pool and of squares.
fn require_room(rows: Rows) -> Result<()> {
    let (len, padded) = (rows.len(), rows.dim() + LANES);
    let pool = (2 * rows.dim().pow(2) + 512).max(len / 32).min(len);
    let numbers = 6 * len + 12 * pool * padded + 16 * padded * padded.min(len);
    if numbers > 1 << 25 {
        let mut room = Vec::<f64>::new();
        room.try_reserve_exact(numbers)?;
        std::hint::black_box(&mut room);
    }
    Ok(())
}

fn gathered<T: Copy>(values: &[T], dim: usize, rows: &[usize]) -> Result<Vec<T>> {
    let mut gathered = Vec::new();
    gathered.try_reserve_exact(rows.len() * dim)?;
    rows.iter().for_each(|row| gathered.extend_from_slice(&values[row * dim..][..dim]));
    Ok(gathered)
}

/// The largest magnitude in each column. Refuses rows that are not finite.
fn column_magnitudes(rows: Rows, name: &str, interrupt: &mut Interrupt) -> Result<Vec<f64>> {
    // Eight rows side by side are a whole number of vectors.
    let (dim, mut magnitudes) = (rows.dim(), filled([0.0; LANES], rows.dim())?);
    for first in (0..rows.len()).step_by(4096) {
        let block = rows.slice(first..rows.len().min(first + 4096));
        interrupt.spend(block.len() * dim)?;
        if !with_values!(block, |values| widen_to(&mut magnitudes, values)) {
            block.require_finite(name, first)?;
        }
    }
    let column = |j: usize| magnitudes.as_flattened()[j..].iter().step_by(dim).copied();
    (0..dim).map(|j| column(j).fold(0.0, f64::max)).try_collect_vec()
}

/// Raises `magnitudes` to those of each stretch of `values`. Returns whether their sum is finite.
fn widen_to<T: Element>(magnitudes: &mut [Group], values: &[T]) -> bool {
    let (groups, rest) = values.as_chunks();
    let last = groups.len() % magnitudes.len();
    magnitudes[last].iter_mut().zip(rest).for_each(|(size, &x)| *size = size.max(x.into().abs()));
    let total = dispatch!(|simd| {
        let (zero, mut total) = (simd.splat(0.0), simd.splat(0.0));
        for stretch in groups.chunks(magnitudes.len()) {
            for (size, x) in magnitudes.iter_mut().zip(stretch) {
                simd.prefetch(x, 512);
                let x = T::load(simd, x);
                *size = simd.array(simd.max(simd.load(size), simd.max(x, simd.sub(zero, x))));
                total = simd.add(total, x);
            }
        }
        simd.sum(total)
    });
    rest.iter().fold(total, |total, &x| total + x.into()).is_finite()
}
