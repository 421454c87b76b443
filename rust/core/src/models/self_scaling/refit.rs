//! Learns the scales from the moments, and solves each part's regression under them.
//!
//! With z a scaled row, y a standardised reward and w a weight, the model is
//! y = ⟨z, β⟩ + N(0, σ² / w), where β is N(0, τ² I). All the parts share the scaling, σ and τ.

use super::moments::Moments;
use super::symmetric::{Symmetric, Tridiagonal};
use crate::models::Scaling;
use crate::models::outliers::{FEWEST, Span};
use crate::regression::is_misfit;
use crate::support::memory::TryCollect;
use crate::{Interrupt, Knowledge, Posterior, Result, Scales};

const MACKAY_STEPS: usize = 10;
/// Forgetting lets a spread fade while the range stays. It is held at this share of the range.
const LEAST_SPREAD: f64 = 1e-6;
/// The ridge is held at this share of the total weight, above the rounding in the sums of squares.
const LEAST_RIDGE: f64 = 1e-11;

/// What the caller has told the model.
#[derive(Debug)]
pub(super) struct Given {
    pub noise_sd: Option<f64>,
    /// The range of each feature in a catalogue, or 0.
    pub catalogue_ranges: Vec<f64>,
}

/// The scaling, with σ and τ in its units.
#[derive(Debug)]
pub(super) struct Estimate {
    pub scaling: Scaling,
    pub noise_sd: f64,
    pub prior_sd: f64,
    /// Whether two rewards have differed. Until they do, nothing has a scale.
    pub is_informed: bool,
    /// Whether the errors are far beyond the noise that was given.
    pub is_contradicted: bool,
}

impl Estimate {
    pub fn from(parts: &[&Moments], given: &Given, interrupt: &mut Interrupt) -> Result<Self> {
        let (dim, all) = (given.catalogue_ranges.len(), Pooled::of(parts));
        let reward = all.column(dim);
        if reward.span.length() == 0.0 {
            let (centres, factors) = (vec![0.0; dim], vec![1.0; dim]);
            let scaling = Scaling { centres, factors, level: reward.mean, unit: 1.0 };
            let (is_informed, is_contradicted) = (false, false);
            return Ok(Self {
                scaling,
                noise_sd: 1.0,
                prior_sd: 1.0,
                is_informed,
                is_contradicted,
            });
        }
        let scaling = all.scaling(&reward, given)?;
        let mut reduced = Vec::new();
        reduced.try_reserve_exact(parts.len())?;
        for part in parts {
            let (gram, products) = normal_equations(part, &scaling)?;
            reduced.push(gram.into_tridiagonal(&products, interrupt)?);
        }
        let squares = all.weight * (reward.sd / scaling.unit).powi(2);
        let noise = given.noise_sd.map(|sd| (sd / scaling.unit).clamp(1e-50, 1e50).powi(2));
        Ok(all.mackay(&reduced, squares, noise, scaling))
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

/// All the parts together.
pub(super) struct Pooled<'a> {
    parts: &'a [&'a Moments],
    rows: f64,
    weight: f64,
}

pub(super) struct Column {
    pub mean: f64,
    sd: f64,
    span: Span,
}

impl Column {
    /// The standard deviation, held away from 0.
    pub fn spread(&self) -> f64 {
        self.sd.max(LEAST_SPREAD * self.span.length()).max(1e-100)
    }
}

impl<'a> Pooled<'a> {
    pub fn of(parts: &'a [&'a Moments]) -> Self {
        let sum = |of: fn(&Moments) -> f64| parts.iter().map(|part| of(part)).sum();
        Self { parts, rows: sum(|part| part.rows), weight: sum(|part| part.weight) }
    }

    /// Held within what keeps a variance and its reciprocal finite.
    pub fn mean_weight(&self) -> f64 {
        (self.weight / self.rows.max(f64::MIN_POSITIVE)).clamp(1e-50, 1e50)
    }

    pub fn column(&self, j: usize) -> Column {
        let (parts, weight) = (self.parts.iter(), self.weight.max(f64::MIN_POSITIVE));
        let low = parts.clone().map(|part| part.ranges.low[j]).fold(f64::MAX, f64::min);
        let high = parts.clone().map(|part| part.ranges.high[j]).fold(f64::MIN, f64::max);
        if low > high {
            return Column { mean: 0.0, sd: 0.0, span: Span::EMPTY };
        }
        let mean: f64 = parts.clone().map(|part| part.weight / weight * part.means[j]).sum();
        let sd = (parts.map(|part| part.squares_about(j, mean)).sum::<f64>() / weight).sqrt();
        Column { mean: mean.clamp(low, high), sd, span: Span(low, high) }
    }

    /// Divides each feature by its range, and then all by one number that makes their variances
    /// sum to 1.
    fn scaling(&self, reward: &Column, given: &Given) -> Result<Scaling> {
        let features =
            (0..given.catalogue_ranges.len()).map(|j| self.column(j)).try_collect_vec()?;
        let size = |(x, &listed): (&Column, &f64)| {
            let listed = Span(x.mean, x.mean + listed).length();
            // An absurd arm, perhaps long retired, must not shrink a column that has been seen to vary.
            let is_absurd = x.span.length() > 0.0 && x.span.is_dwarfed_by(listed);
            let listed = if is_absurd && self.count() >= FEWEST as u64 { 0.0 } else { listed };
            Some(x.span.length().max(listed))
                .filter(|&range| range > 0.0)
                .unwrap_or(x.mean.abs().max(1.0))
        };
        let sizes = features.iter().zip(&given.catalogue_ranges).map(size).try_collect_vec()?;
        let varying = features.iter().zip(&sizes).filter(|(x, _)| x.span.length() > 0.0);
        let total: f64 = varying.map(|(x, size)| (x.sd / size).powi(2)).sum();
        let common = if total > 0.0 { total.sqrt().max(LEAST_SPREAD) } else { 1.0 };
        // Rewards that vary less than their noise does have done so by chance.
        let least = given.noise_sd.map_or(0.0, |sd| (sd / self.mean_weight().sqrt()).min(1e100));
        Ok(Scaling {
            centres: features.iter().map(|x| x.mean).collect(),
            factors: sizes.iter().map(|size| (common * size).recip()).collect(),
            level: reward.mean,
            unit: reward.spread().max(least),
        })
    }

    fn count(&self) -> u64 {
        self.parts.iter().fold(0, |all, part| all.saturating_add(part.count))
    }

    /// σ² and τ² by MacKay's (1992) updates for the largest evidence. Each has two imaginary
    /// observations at the rewards' own variance. `squares` is Σ w y².
    fn mackay(
        &self,
        parts: &[Tridiagonal],
        squares: f64,
        given_noise: Option<f64>,
        scaling: Scaling,
    ) -> Estimate {
        let least_ridge = (LEAST_RIDGE * self.weight).clamp(1e-58, 1e58);
        let held = |ridge: f64| ridge.clamp(least_ridge, 1e58);
        let (mut noise, mut prior) = (given_noise.unwrap_or(self.mean_weight()), 1.0);
        let mut is_contradicted = false;
        for _ in 0..MACKAY_STEPS {
            let (mut freedom, mut length, mut residual) = (0.0, 0.0, squares);
            for fit in parts.iter().map(|part| RidgeFit::of(part, held(noise / prior))) {
                freedom += fit.freedom;
                length += fit.squared_length;
                residual -= fit.explained;
            }
            let (residual, left) = (residual.max(0.0), (self.rows - freedom).max(0.0));
            prior = (length + 2.0) / (freedom + 2.0);
            noise = given_noise.unwrap_or((residual + 2.0 * self.mean_weight()) / (left + 2.0));
            let in_use = noise.max(least_ridge * prior);
            is_contradicted = given_noise.is_some() && is_misfit(residual / in_use, left);
        }
        // Where the ridge is held up, it is the noise that gives way: a narrower prior would not explore.
        let noise = noise.max(least_ridge * prior).min(1e140);
        let (noise_sd, prior_sd) = (noise.sqrt(), (noise / held(noise / prior)).sqrt());
        Estimate { scaling, noise_sd, prior_sd, is_informed: true, is_contradicted }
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
