//! Coordinates in which the arms are centred and their features have similar spread.
//!
//! The screen and the shortlist bound scores by Cauchy–Schwarz, which is tight only in such
//! coordinates. Any frame gives true bounds, so this one is fitted to a sample.

use super::{MARGIN, Tally};
use crate::Result;
use crate::kernels::aligned::{Aligned, Group};
use crate::kernels::{Element, Simd, dispatch};
use crate::linalg::rows::with_values;
use crate::search::extent::Extent;
use crate::search::features::Slotted;

const SAMPLE: usize = 1024;
/// How many rows ahead of the one being placed their features are requested.
const AHEAD: usize = 4;

/// Some of the arms, spread over all of them.
pub(super) struct Sample<'a> {
    arms: Slotted<'a>,
    pub len: usize,
}

impl<'a> Sample<'a> {
    pub fn of(arms: Slotted<'a>) -> Self {
        Self { arms, len: arms.len().min(SAMPLE) }
    }

    pub fn at_most(&self, len: usize) -> Self {
        Self { arms: self.arms, len: self.len.min(len) }
    }

    pub fn dim(&self) -> usize {
        self.arms.dim()
    }

    /// Hands `visit` each arm's features.
    #[inline(always)]
    pub fn for_each(&self, mut visit: impl FnMut(&[f64])) -> Result<()> {
        let mut x = Aligned::zeros(self.dim())?;
        dispatch!(|_simd| for i in 0..self.len {
            // Multiples of the golden ratio, since a regular stride can fall in step with a table's order.
            let place = (i as f64 * 0.618_033_988_75).fract();
            self.arms.read((place * self.arms.len() as f64) as usize, &mut x);
            visit(&x[..self.dim()]);
        });
        Ok(())
    }
}

/// An arm x has the coordinates y = (x − `centre`) / `scale`, so that
/// ⟨x, θ⟩ = ⟨`centre`, θ⟩ + ⟨y, `scale` · θ⟩. Both are padded to whole groups.
#[derive(Debug)]
pub(crate) struct Frame {
    pub centre: Aligned,
    pub scale: Aligned,
    dim: usize,
}

impl Frame {
    /// `scale` may hold any sizes from 0 up.
    pub(super) fn new(centre: Aligned, mut scale: Aligned, dim: usize) -> Self {
        scale[..dim].iter_mut().for_each(|scale| *scale = scale.clamp(1e-300, 1e300));
        scale[dim..].fill(1.0);
        Self { centre, scale, dim }
    }

    pub(super) fn fit(sample: &Sample, extent: &Extent) -> Result<Self> {
        let (dim, share) = (sample.dim(), (sample.len as f64).recip());
        let mut centre = Aligned::zeros(dim)?;
        sample
            .for_each(|x| centre.iter_mut().zip(x).for_each(|(centre, x)| *centre += x * share))?;
        for (j, centre) in centre[..dim].iter_mut().enumerate() {
            *centre = centre.clamp(extent.low[j], extent.high[j]);
        }
        let (mut scale, mut farthest) = (Aligned::zeros(dim)?, Aligned::zeros(dim)?);
        sample.for_each(|x| {
            let distances = x.iter().zip(centre.iter()).map(|(x, centre)| (x - centre).abs());
            for ((mean, most), distance) in scale.iter_mut().zip(&mut *farthest).zip(distances) {
                *mean += distance * share;
                *most = if distance > *most { distance } else { *most };
            }
        })?;
        for j in 0..dim {
            // The mean distance suits heavy tails, and the farthest suits rare indicators.
            let (spread, range) = (scale[j] + farthest[j] / 16.0, extent.high[j] - extent.low[j]);
            let missed = spread <= range * 1e-9;
            scale[j] = if missed { range / 16.0 } else { spread };
        }
        Ok(Self::new(centre, scale, dim))
    }

    pub fn dim(&self) -> usize {
        self.dim
    }

    pub(super) fn placer<'a>(&'a self, arms: Slotted<'a>) -> Result<Placer<'a>> {
        let mut inverse = Aligned::zeros(self.dim)?;
        inverse.iter_mut().zip(self.scale.iter()).for_each(|(out, scale)| *out = scale.recip());
        Ok(Placer { arms, centre: self.centre.groups(), inverse })
    }
}

/// Puts arms in a frame, one at a time.
pub(super) struct Placer<'a> {
    arms: Slotted<'a>,
    centre: &'a [Group],
    inverse: Aligned,
}

/// One arm in a frame, or a segment of one.
#[derive(Clone, Copy, Default)]
pub(super) struct Placed<'a> {
    /// Its coordinates, padded with zeros.
    pub y: &'a [Group],
    /// The size of the largest.
    pub largest: f64,
    /// At least ‖y‖.
    pub length: f64,
}

impl<'a> Placed<'a> {
    #[inline(always)]
    pub fn measured<S: Simd>(simd: S, y: &'a [Group]) -> Self {
        let zero = simd.splat(0.0);
        let (mut largest, mut squares) = (zero, zero);
        for y in y {
            let value = simd.load(y);
            largest = simd.max(largest, simd.max(value, simd.sub(zero, value)));
            squares = simd.add(squares, simd.mul(value, value));
        }
        let length = (simd.sum(squares) + 1e-300).sqrt() * (1.0 + MARGIN);
        Self { y, largest: simd.largest(largest), length }
    }
}

impl Placer<'_> {
    pub fn dim(&self) -> usize {
        self.arms.dim()
    }

    /// The coordinates go into `y`.
    #[inline(always)]
    pub fn place<'y, S: Simd>(
        &self,
        simd: S,
        slot: usize,
        y: &'y mut [Group],
        tally: &mut Tally,
    ) -> Placed<'y> {
        let (rows, row) = self.arms.locate(slot as u32);
        let dim = rows.dim();
        with_values!(rows, |values| {
            simd.prefetch_all(values, (row + AHEAD) * dim, dim);
            let (whole, rest) = values[row * dim..][..dim].as_chunks();
            let mut last = Group::default();
            last.iter_mut().zip(rest).for_each(|(last, &x)| *last = Into::<f64>::into(x));
            let frame = self.centre.iter().zip(self.inverse.groups());
            for (group, (y, (centre, inverse))) in y.iter_mut().zip(frame).enumerate() {
                let x = match whole.get(group) {
                    Some(features) => Element::load(simd, features),
                    None => simd.load(&last),
                };
                let value = simd.mul(simd.sub(x, simd.load(centre)), simd.load(inverse));
                *y = simd.array(value);
            }
        });
        let placed = Placed::measured(simd, y);
        tally.radius = if placed.length > tally.radius { placed.length } else { tally.radius };
        placed
    }
}
