//! The span of the arms, and well-conditioned coordinates in it.
//!
//! The rank rule: scale each column to a largest magnitude of one, so that units cannot matter.
//! An arm then adds a dimension if it lies further from the span of others than rounding explains.

use super::axes::Axes;
use super::linalg::{Dense, largest, whitener};
use super::points::Points;
use super::working_set::{evenly_spaced, promising};
use crate::aligned::Group;
use crate::kernels::{Element, LANES, Simd, dispatch};
use crate::rows::with_values;
use crate::{Error, Interrupt, Result, Rows, Values, ensure};

/// A pivot must have at least this share of the largest distance of any arm from the span so far.
/// A much shorter one would give an inaccurate axis, against which other arms would seem new.
const PIVOT_SHARE: f64 = 0.02;

pub struct Span<'a> {
    /// The arms, in coordinates in which the pivots are orthonormal.
    pub arms: Points<'a>,
    /// As many arms as the rank, which span all the others.
    pub pivots: Vec<usize>,
    /// Axes that span the scaled arms.
    axes: Axes,
    /// The distance from a span that rounding may explain.
    noise: f64,
}

impl<'a> Span<'a> {
    /// Takes pivots from a sample, and looks at all arms only if the sample leaves room for more.
    pub fn of(rows: Rows<'a>, interrupt: &mut Interrupt) -> Result<Self> {
        ensure!(!rows.is_empty(), "arms must have at least one row");
        let dim = rows.dim();
        require_room(rows)?;
        let scales = (column_magnitudes(rows, "arms", interrupt)?.iter())
            .map(|&size| if size > 0.0 { 1.0 / size.max(f64::MIN_POSITIVE) } else { 0.0 })
            .collect();
        let precision = if matches!(rows.values(), Values::F32(_)) { 5e-7 } else { 1e-12 };
        let mut span = Self {
            arms: Points { rows, scales, basis: Dense::zeros(dim, 0) },
            pivots: Vec::new(),
            axes: Axes::none(dim),
            noise: precision * (dim as f64).sqrt(),
        };
        let batch = 2 * dim + 16;
        let mut candidates: Vec<usize> = evenly_spaced(rows.len(), batch).collect();
        let mut furthest = 1.0;
        loop {
            let scaled = span.arms.scaled(candidates.iter().copied());
            let chosen =
                span.axes.extend(scaled, span.noise.max(PIVOT_SHARE * furthest), interrupt)?;
            span.pivots.extend(chosen.iter().map(|&i| candidates[i]));
            span.arms.basis = span.axes.as_columns();
            if span.rank() == dim.min(rows.len()) {
                break;
            }
            let distances =
                span.arms.scan(interrupt, |block| span.axes.squared_distances(block))?;
            furthest = largest(&distances).sqrt();
            // The factor keeps rounding from making an arm too far here and too near for `extend`.
            if furthest <= 2.0 * span.noise {
                break;
            }
            candidates = promising(&distances, span.noise.powi(2), batch);
        }
        if span.rank() == dim {
            // Without a rotation the basis is triangular, which halves the work of a pass.
            span.arms.basis = Dense::identity(dim);
        }
        let pivots = span.arms.gather(&span.pivots, interrupt)?;
        let whitener = whitener(&pivots, &vec![1.0; span.rank()], interrupt)?;
        span.arms.basis = span.arms.basis.times(&whitener, interrupt)?;
        Ok(span)
    }

    pub fn rank(&self) -> usize {
        self.pivots.len()
    }

    /// Whether these arms alone have the rank of all.
    pub fn is_spanned_by(&self, rows: &[usize], interrupt: &mut Interrupt) -> Result<bool> {
        let scaled = self.arms.scaled(rows.iter().copied());
        let chosen = Axes::none(scaled.columns()).extend(scaled, self.noise, interrupt)?;
        Ok(chosen.len() >= self.rank())
    }

    /// Directions in the coordinates of the arms, divided by the returned size so that their
    /// squares neither overflow nor vanish. Refuses any that the arms cannot measure.
    pub fn embed<'b>(
        &self,
        rows: Rows<'b>,
        interrupt: &mut Interrupt,
    ) -> Result<(Points<'b>, f64)> {
        let magnitudes = column_magnitudes(rows, "directions", interrupt)?;
        let sizes: Vec<f64> =
            magnitudes.iter().zip(&self.arms.scales).map(|(m, s)| m * s).collect();
        let size = largest(&sizes).max(1e-150);
        if size > 1e140 {
            return Err(Error::Value(
                "directions are too large beside the arms: scale them down".into(),
            ));
        }
        let scales = self.arms.scales.iter().map(|scale| (scale / size).min(f64::MAX)).collect();
        let directions = Points { rows, scales, basis: self.arms.basis.clone() };
        if let Some(row) = self.first_outside(&directions, interrupt)? {
            return Err(Error::Value(format!(
                "directions: row {row} is outside the span of the arms, so no design can measure \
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
        let excess = directions.scan(interrupt, |block| {
            let lengths = block.squared_norms();
            let distances = self.axes.squared_distances(block);
            distances.iter().zip(lengths).map(|(d, length)| d - self.noise * length).collect()
        })?;
        let mut raw = vec![0.0; self.arms.rows.dim()];
        Ok((0..directions.len()).find(|&row| {
            // Scaling erases a column in which every arm is zero.
            directions.rows.read(row, &mut raw);
            let erased = raw.iter().zip(&self.arms.scales).any(|(&y, &s)| s == 0.0 && y != 0.0);
            erased || excess[row] > f64::MIN_POSITIVE
        }))
    }
}

/// Asks once for about the most memory that a solver holds, so that a lack of it is an error here
/// and not an abort later: a few numbers for each arm, and copies of a pool and of square matrices.
fn require_room(rows: Rows) -> Result<()> {
    let (len, padded) = (rows.len(), rows.dim() + LANES);
    let pool = (2 * rows.dim().pow(2) + 512).max(len / 32).min(len);
    let mut room = Vec::<f64>::new();
    room.try_reserve_exact(6 * len + 12 * pool * padded + 16 * padded * padded.min(len))?;
    std::hint::black_box(&mut room);
    Ok(())
}

/// The largest magnitude in each column. Refuses rows that are not finite.
fn column_magnitudes(rows: Rows, name: &str, interrupt: &mut Interrupt) -> Result<Vec<f64>> {
    // Eight rows side by side are a whole number of vectors.
    let (dim, mut magnitudes) = (rows.dim(), vec![[0.0; LANES]; rows.dim()]);
    for first in (0..rows.len()).step_by(4096) {
        let block = rows.slice(first..rows.len().min(first + 4096));
        interrupt.spend(block.len() * dim)?;
        if !with_values!(block, |values| widen_to(&mut magnitudes, values)) {
            block.require_finite(name, first)?;
        }
    }
    let column = |j: usize| magnitudes.as_flattened()[j..].iter().step_by(dim).copied();
    Ok((0..dim).map(|j| column(j).fold(0.0, f64::max)).collect())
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
