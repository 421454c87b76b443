//! Forgetting scales the whole factor, and so fades the prior too, which must not fade.
//!
//! Restoring the prior costs O(d³). It is put off until a question comes, and done on a copy: the
//! stored bits then depend on the observations alone, and not on when questions were asked.
//!
//! A draw can do without it. If the factor holds A = V − mI, then with θ₁ drawn from the factor and
//! θ₂ from the missing part of the prior, θ₁ + m V⁻¹(θ₂ − θ₁) is a draw from the posterior. While m is
//! a small share of the ridge, a few steps of conjugate gradients, preconditioned by A, solve that.

use super::factor::Factor;
use super::{Gaussian, Posterior, Scales};
use crate::linalg::{add_scaled, dot};
use crate::{Interrupt, Random, Result};

/// The prior's share at which it is restored for good, well before anything can underflow.
pub(super) const FADED: f64 = 1e-12;
/// Conjugate gradients stop when a draw is within this many standard deviations in all directions
/// together. The step that shows so is taken too, which makes that some thirty times less.
const TOLERANCE: f64 = 1e-7;
const MAX_STEPS: usize = 40;

/// The least share of the prior that the stored factor holds. Where draws do without the whole
/// prior, it is restored at 97%, or after twelve observations if that is later.
pub(super) fn least_share(scales: &Scales) -> f64 {
    let is_worthwhile = scales.dim() > 32 && scales.forgetting >= 0.98;
    if is_worthwhile {
        (0..12).fold(1.0, |share, _| share * scales.forgetting).min(0.97)
    } else {
        FADED
    }
}

impl Posterior {
    /// Multiplies the weight of every observation so far by `decay`.
    #[inline(always)]
    pub(super) fn fade(&mut self, decay: f64, interrupt: &mut Interrupt) -> Result<()> {
        if self.prior_share * decay < self.least_share {
            let restored = self.with_whole_prior(decay, interrupt)?;
            self.restored = Some(std::mem::replace(&mut self.factor, restored));
            self.prior_share = 1.0;
        } else if decay < 1.0 {
            self.factor.scale(decay);
            self.prior_share *= decay;
        }
        Ok(())
    }

    /// The factor with its observations' weights multiplied by `decay`, and the prior made whole.
    pub(super) fn with_whole_prior(
        &mut self,
        decay: f64,
        interrupt: &mut Interrupt,
    ) -> Result<Factor> {
        self.is_restored = false;
        let mut factor = match self.restored.take() {
            Some(spare) => spare,
            None => self.factor.try_clone()?,
        };
        factor.copy_from(&self.factor);
        factor.scale(decay);
        self.add_prior(&mut factor, 1.0 - decay * self.prior_share, interrupt)?;
        Ok(factor)
    }

    /// Makes the padded `theta` a draw whose spread is multiplied by `spread`.
    ///
    /// The same random numbers give the same draw, to within [`TOLERANCE`], whether or not an
    /// earlier question has restored the prior.
    #[inline(always)]
    pub(crate) fn draw_into(
        &mut self,
        spread: f64,
        random: &mut Random,
        theta: &mut [f64],
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        if self.draws_in_two_parts(spread) {
            return self.draw_in_two_parts(spread, random, theta, interrupt);
        }
        self.gaussian(interrupt)?.draw_into(spread, random, theta);
        Ok(())
    }

    /// [`Self::draw_into`] for each padded row of `thetas`, which start as zeros. `before` may take
    /// random numbers of its own ahead of each draw.
    pub(crate) fn draw_many(
        &mut self,
        spread: f64,
        random: &mut Random,
        mut before: impl FnMut(usize, &mut Random),
        thetas: &mut [f64],
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        let (dim, padded) = (self.dim(), self.factor.target.len());
        let is_in_two_parts = self.draws_in_two_parts(spread);
        for (index, theta) in thetas.chunks_exact_mut(padded).enumerate() {
            before(index, random);
            if is_in_two_parts {
                self.draw_in_two_parts(spread, random, theta, interrupt)?;
            } else {
                random.fill_normal(&mut theta[..dim]);
            }
        }
        if is_in_two_parts {
            Ok(())
        } else {
            self.gaussian(interrupt)?.colour(spread, thetas, interrupt)
        }
    }

    #[inline]
    fn draws_in_two_parts(&self, spread: f64) -> bool {
        let is_nearly_whole = (self.least_share..1.0).contains(&self.prior_share);
        self.least_share > FADED && is_nearly_whole && spread > 0.0
    }

    fn draw_in_two_parts(
        &mut self,
        spread: f64,
        random: &mut Random,
        theta: &mut [f64],
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        // After this many draws from one state, restoring the prior would have cost less.
        self.draws = self.draws.saturating_add(1);
        if self.draws > self.dim() / 32 {
            self.gaussian(interrupt)?;
        }
        let Self { scales, factor, mean, x, .. } = self;
        let (missing, sd) = ((1.0 - self.prior_share) * scales.ridge(), spread * scales.noise_sd);
        Gaussian { factor, scales, mean }.draw_into(spread, random, theta);
        let (pull, buffers) = x.split_at_mut(theta.len());
        random.fill_normal(&mut pull[..scales.dim()]);
        for ((pull, mean), drawn) in pull.iter_mut().zip(&scales.prior_mean).zip(theta.iter()) {
            *pull = missing * (mean - drawn) + sd * missing.sqrt() * *pull;
        }
        match self.restored.as_ref().filter(|_| self.is_restored) {
            Some(restored) => restored.divide(pull.as_chunks_mut().0),
            None => refine(factor, missing, pull, buffers, theta, TOLERANCE * sd),
        }
        add_scaled(theta, 1.0, pull);
        interrupt.spend(8 * theta.len() * theta.len())
    }
}

/// Conjugate gradients for (A + `missing` · I) δ = `residual`, where `factor` holds A. Adds nearly
/// all of δ to `solution`, and leaves the last step in `residual`. `buffers` has room for three more.
fn refine(
    factor: &Factor,
    missing: f64,
    residual: &mut [f64],
    buffers: &mut [f64],
    solution: &mut [f64],
    tolerance: f64,
) {
    // In these units no sum of squares can overflow or vanish.
    let unit = residual.iter().fold(f64::MIN_POSITIVE, |largest, r| r.abs().max(largest));
    residual.iter_mut().for_each(|r| *r /= unit);
    buffers.fill(0.0);
    let (preconditioned, rest) = buffers.split_at_mut(residual.len());
    // The image is A times the direction, which the recurrence gives without a pass over A.
    let (direction, rest) = rest.split_at_mut(residual.len());
    let image = &mut rest[..residual.len()];
    let (mut enough, mut previous) = ((tolerance / unit).powi(2), f64::INFINITY);
    for _ in 0..MAX_STEPS {
        preconditioned.copy_from_slice(residual);
        factor.divide(preconditioned.as_chunks_mut().0);
        let size = dot(residual, preconditioned);
        if size <= enough {
            break;
        }
        let carried = size / previous;
        for i in 0..residual.len() {
            direction[i] = preconditioned[i] + carried * direction[i];
            image[i] = residual[i] + carried * image[i];
        }
        let step = size / (dot(direction, image) + missing * dot(direction, direction));
        add_scaled(solution, step * unit, direction);
        add_scaled(residual, -step, image);
        add_scaled(residual, -step * missing, direction);
        (enough, previous) = (enough.max(1e-30 * size), size);
    }
    residual.iter_mut().zip(preconditioned).for_each(|(r, last)| *r = *last * unit);
}
