//! A bound on any arm's width in O(d), for when no earlier width is known.
//!
//! No covariance C exceeds the prior's, τ² I. With an intercept, half of that bound would be doubt
//! which the first few rewards remove. So, as in [`downdates`](super::downdates), with D = τ² I − C
//! and v the intercept's direction, g = D v / √(vᵀ D v) gives zᵀ C z ≤ τ² ‖z‖² − ⟨z, g⟩².

use super::Widths;
use super::features::Slotted;
use super::width_cache::above;
use crate::Result;
use crate::kernels::aligned::Aligned;
use crate::kernels::{Element, LANES, Simd, dispatch};
use crate::linalg::rows::with_values;

/// g is used only if the intercept's variance has fallen by this share. Its rounding is then under
/// this share of the prior's bound.
const LEAST_FALL: f64 = 1e-2;
const ROUNDING: f64 = 1e-4;

pub(super) struct Ceiling {
    /// z is (x − `centres`) · `factors`, followed by `last`. All are padded with zeros.
    centres: Aligned,
    factors: Aligned,
    last: f64,
    /// g / τ, and its entry for `last`.
    fall: Aligned,
    last_fall: f64,
    widest: f64,
}

impl Ceiling {
    pub fn new(widths: &dyn Widths, dim: usize) -> Result<Self> {
        let (zeros, widest) = (|| Aligned::zeros(dim), widths.widest());
        let (centres, factors, fall) = (zeros()?, zeros()?, zeros()?);
        let mut ceiling = Self { centres, factors, last: 0.0, fall, last_fall: 0.0, widest };
        let Some((centres, factors)) = widths.scaling() else {
            ceiling.factors[..dim].fill(1.0);
            return Ok(ceiling);
        };
        ceiling.centres[..dim].copy_from_slice(centres);
        ceiling.factors[..dim].copy_from_slice(factors);
        let (mut probe, mut product) = (Aligned::zeros(dim + 1)?, Aligned::default());
        (ceiling.last, probe[dim]) = (1.0, widest.recip());
        widths.covariance_times(&probe, &mut product)?;
        let share = 1.0 - product[dim] / widest;
        if (LEAST_FALL..=1.0).contains(&share) {
            ceiling.last_fall = share.sqrt();
            (0..dim).for_each(|j| ceiling.fall[j] = -product[j] / widest / ceiling.last_fall);
        }
        Ok(ceiling)
    }

    /// Calls `take` with each of `slots`, and a bound on its width.
    pub fn for_each(
        &self,
        arms: Slotted,
        slots: std::ops::Range<usize>,
        mut take: impl FnMut(usize, f32),
    ) {
        dispatch!(|simd| for slot in slots {
            let (rows, row) = arms.locate(slot as u32);
            let bound = with_values!(rows, |values| {
                let values = &values[row * rows.dim()..];
                simd.prefetch_all(values, 8 * rows.dim(), rows.dim());
                self.of(simd, &values[..rows.dim()])
            });
            take(slot, above(bound as f32));
        });
    }

    #[inline(always)]
    fn of<S: Simd, T: Element>(&self, simd: S, x: &[T]) -> f64 {
        let (whole, rest) = x.as_chunks::<LANES>();
        let (mut squares, mut along, mut padded) =
            (simd.splat(0.0), simd.splat(0.0), [T::default(); LANES]);
        (0..rest.len()).for_each(|j| padded[j] = rest[j]);
        let (centres, factors, fall) =
            (self.centres.groups(), self.factors.groups(), self.fall.groups());
        for j in 0..centres.len() {
            let x = T::load(simd, whole.get(j).unwrap_or(&padded));
            let z = simd.mul(simd.sub(x, simd.load(&centres[j])), simd.load(&factors[j]));
            squares = simd.mul_add(z, z, squares);
            along = simd.mul_add(z, simd.load(&fall[j]), along);
        }
        let (squares, along) = (simd.sum(squares) + self.last, simd.sum(along) + self.last_fall);
        let rest = (squares - along * along).max(0.0) + ROUNDING * self.last * squares;
        // A sum that overflowed gives NaN, which is no bound.
        if rest.is_finite() {
            self.widest * (rest + f64::MIN_POSITIVE).sqrt()
        } else {
            f64::INFINITY
        }
    }
}
