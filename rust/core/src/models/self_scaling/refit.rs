//! Learns the scales from the moments, and solves each part's regression under them.
//!
//! With z a scaled row and y a standardised reward, the model is y = ⟨z, β⟩ + N(0, σ²), where β is
//! N(0, τ² I). All the parts share the scaling, σ and τ.

use super::moments::Moments;
use super::symmetric::{Symmetric, Tridiagonal};
use crate::models::Scaling;
use crate::regression::MAX_VALUE;
use crate::support::memory::TryCollect;
use crate::{Interrupt, Knowledge, Posterior, Result, Scales};

const MACKAY_STEPS: usize = 10;
/// A range under this counts as none, which keeps every reciprocal and square finite.
const LEAST_RANGE: f64 = 1e-100;
/// Forgetting lets a spread fade while the range stays. It is held at this share of the range.
const LEAST_SPREAD: f64 = 1e-6;
/// The ridge is held at this share of the total weight, above the rounding in the sums of squares.
const LEAST_RIDGE: f64 = 1e-11;

/// The scaling, with σ and τ in its units.
#[derive(Debug)]
pub(super) struct Estimate {
    pub scaling: Scaling,
    noise_sd: f64,
    prior_sd: f64,
    is_informed: bool,
}

impl Estimate {
    pub fn from(parts: &[&Moments], interrupt: &mut Interrupt) -> Result<Self> {
        let (dim, weight) = (parts[0].means.len() - 1, parts.iter().map(|part| part.weight).sum());
        let columns = (0..=dim).map(|j| Column::pooled(parts, j, weight)).try_collect_vec()?;
        let (features, reward) = (&columns[..dim], &columns[dim]);
        if reward.range == 0.0 {
            // Until two rewards differ, nothing has a scale.
            let (centres, factors) = (vec![0.0; dim], vec![1.0; dim]);
            let scaling = Scaling { centres, factors, level: reward.mean, unit: 1.0 };
            return Ok(Self { scaling, noise_sd: 1.0, prior_sd: 1.0, is_informed: false });
        }
        let scaling = scaling(features, reward);
        let mut reduced = Vec::new();
        reduced.try_reserve_exact(parts.len())?;
        for part in parts {
            let (gram, products) = normal_equations(part, &scaling)?;
            reduced.push(gram.into_tridiagonal(&products, interrupt)?);
        }
        let (noise, ridge) = mackay(&reduced, weight, weight * (reward.sd / scaling.unit).powi(2));
        Ok(Self {
            scaling,
            noise_sd: noise.sqrt(),
            prior_sd: (noise / ridge).sqrt(),
            is_informed: true,
        })
    }

    /// The posterior of β given `part`.
    pub fn posterior(
        &self,
        part: &Moments,
        forgetting: f64,
        interrupt: &mut Interrupt,
    ) -> Result<Posterior> {
        let Self { noise_sd, prior_sd, .. } = *self;
        let scales =
            Scales { noise_sd, prior_sd, prior_mean: vec![0.0; part.means.len()], forgetting };
        if !self.is_informed || part.weight == 0.0 {
            return Posterior::new(scales);
        }
        let (gram, mut target) = normal_equations(part, &self.scaling)?;
        let (upper, diagonal) = gram.into_factor(scales.ridge(), &mut target, interrupt)?;
        Posterior::from_knowledge(
            scales,
            &Knowledge { upper, diagonal, target, prior_share: 1.0, count: 0 },
        )
    }
}

/// One column over all the parts.
struct Column {
    mean: f64,
    sd: f64,
    range: f64,
}

impl Column {
    fn pooled(parts: &[&Moments], j: usize, weight: f64) -> Self {
        let low = parts.iter().map(|part| part.low[j]).fold(f64::MAX, f64::min);
        let high = parts.iter().map(|part| part.high[j]).fold(f64::MIN, f64::max);
        if low > high {
            return Self { mean: 0.0, sd: 0.0, range: 0.0 };
        }
        let weight = weight.max(f64::MIN_POSITIVE);
        let mean: f64 = parts.iter().map(|part| part.weight / weight * part.means[j]).sum();
        let squares = |part: &&Moments| {
            part.scatter.upper(j)[0] + part.weight * (part.means[j] - mean).powi(2)
        };
        let sd = (parts.iter().map(squares).sum::<f64>() / weight).sqrt();
        // A catalogue may hold values that are too large to be observed.
        Self { mean: mean.clamp(low, high), sd, range: (high - low).min(2.0 * MAX_VALUE) }
    }
}

/// Divides each feature by its range, and then all by one number that makes their variances sum to 1.
fn scaling(features: &[Column], reward: &Column) -> Scaling {
    let varies = |column: &&Column| column.range >= LEAST_RANGE;
    let total: f64 = features.iter().filter(varies).map(|x| (x.sd / x.range).powi(2)).sum();
    let common = if total > 0.0 { total.sqrt().max(LEAST_SPREAD) } else { 1.0 };
    let size = |x: &Column| if varies(&x) { x.range } else { x.mean.abs().max(1.0) };
    Scaling {
        centres: features.iter().map(|x| x.mean).collect(),
        factors: features.iter().map(|x| (common * size(x)).recip()).collect(),
        level: reward.mean,
        unit: reward.sd.max(LEAST_SPREAD * reward.range).max(LEAST_RANGE),
    }
}

/// Σ w z zᵀ and Σ w z y.
fn normal_equations(part: &Moments, scaling: &Scaling) -> Result<(Symmetric, Vec<f64>)> {
    let (dim, weight) = (scaling.dim(), part.weight);
    let mut centre = part.means.clone();
    scaling.scale_row(&mut centre);
    let level = scaling.scale_reward(part.means[dim]);
    let mut products: Vec<f64> = centre.iter().map(|z| weight * z * level).collect();
    let mut gram = Symmetric::zeros(dim + 1)?;
    for i in 0..=dim {
        let row = gram.upper_mut(i);
        row.iter_mut().zip(&centre[i..]).for_each(|(entry, z)| *entry = weight * centre[i] * z);
        if i < dim {
            let (scatter, factor) = (part.scatter.upper(i), scaling.factors[i]);
            for ((entry, scatter), other) in row.iter_mut().zip(scatter).zip(&scaling.factors[i..])
            {
                *entry += scatter * factor * other;
            }
            products[i] += scatter[dim - i] * factor / scaling.unit;
        }
    }
    Ok((gram, products))
}

/// σ² and λ = σ² / τ², by MacKay's (1992) updates for the largest evidence. Each variance has two
/// imaginary observations at 1, which is the rewards' own variance. `squares` is Σ w y².
fn mackay(parts: &[Tridiagonal], weight: f64, squares: f64) -> (f64, f64) {
    let held = |ridge: f64| ridge.max(LEAST_RIDGE * weight).clamp(1e-58, 1e58);
    let (mut noise, mut ridge) = (1.0, held(1.0));
    for _ in 0..MACKAY_STEPS {
        let (mut freedom, mut length, mut residual) = (0.0, 0.0, squares);
        for fit in parts.iter().map(|part| RidgeFit::of(part, ridge)) {
            freedom += fit.freedom;
            length += fit.squared_length;
            residual -= fit.explained;
        }
        let prior = (length + 2.0) / (freedom + 2.0);
        noise = (residual.max(0.0) + 2.0) / ((weight - freedom).max(0.0) + 2.0);
        ridge = held(noise / prior);
    }
    (noise, ridge)
}

/// The ridge estimate β̂ = (A + λI)⁻¹ b, where b lies along the first basis vector.
struct RidgeFit {
    /// tr((A + λI)⁻¹ A), the effective number of coefficients.
    freedom: f64,
    squared_length: f64,
    /// By how much β̂ lowers the sum of squared errors.
    explained: f64,
}

impl RidgeFit {
    /// Eliminates from the last row up. The trace of the inverse is the slope in λ of the log
    /// determinant, and the first pivot's slope is ‖β̂‖² / β̂₀², so no vector need be solved for.
    fn of(Tridiagonal { diagonal, couplings }: &Tridiagonal, ridge: f64) -> Self {
        let (mut pivot, mut slope, mut below, mut freedom) = (1.0, 0.0, 0.0, 0.0);
        for (entry, &coupling) in diagonal.iter().zip(couplings).rev() {
            let ratio: f64 = below / pivot;
            (pivot, slope) =
                ((entry - ratio * below).max(0.0) + ridge, 1.0 + ratio * ratio * slope);
            freedom += 1.0 - ridge * slope / pivot;
            below = coupling;
        }
        let first = below / pivot;
        let squared_length = first * first * slope;
        Self { freedom, squared_length, explained: first * below + ridge * squared_length }
    }
}
