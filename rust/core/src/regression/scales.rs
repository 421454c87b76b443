//! The assumptions behind a posterior, and the range of numbers that it accepts.

pub use crate::MAX_VALUE;
use crate::{MAX_DIM, Result, ensure};

/// How far apart the standard deviations of noise and prior may be. With [`MAX_VALUE`] it keeps
/// every sum of squares finite, so an update that passes its checks cannot fail.
const MAX_RATIO: f64 = 1e30;

/// Rewards are ⟨x, θ⟩ + N(0, `noise_sd`²), and θ is N(`prior_mean`, `prior_sd`² I).
#[derive(Debug, Clone)]
pub struct Scales {
    pub noise_sd: f64,
    pub prior_sd: f64,
    pub prior_mean: Vec<f64>,
    /// Each observation multiplies the weights of the earlier ones by this.
    pub forgetting: f64,
}

impl Scales {
    pub fn dim(&self) -> usize {
        self.prior_mean.len()
    }

    /// λ = σ² / τ².
    pub fn ridge(&self) -> f64 {
        (self.noise_sd / self.prior_sd).powi(2)
    }

    pub(super) fn require_same(&self, other: &Self) -> Result<()> {
        for (name, own, others) in [
            ("noise_sd", self.noise_sd, other.noise_sd),
            ("prior_sd", self.prior_sd, other.prior_sd),
            ("forgetting", self.forgetting, other.forgetting),
        ] {
            ensure!(own == others, "other must have the same {name}: {own:?}, not {others:?}");
        }
        ensure!(self.prior_mean == other.prior_mean, "other must have the same dim and prior_mean");
        Ok(())
    }

    pub(super) fn check(&self) -> Result<()> {
        let Self { noise_sd, prior_sd, forgetting, .. } = *self;
        // A self-scaling model adds an intercept to the most features that a caller may give.
        ensure!((1..=MAX_DIM + 1).contains(&self.dim()), "dim must be from 1 to {MAX_DIM}");
        check_sd("noise_sd", noise_sd)?;
        check_sd("prior_sd", prior_sd)?;
        ensure!(
            (MAX_RATIO.recip()..=MAX_RATIO).contains(&(noise_sd / prior_sd)),
            "noise_sd and prior_sd must be within a factor of 1e30; rescale the features"
        );
        let fits = forgetting > 0.0 && forgetting <= 1.0;
        ensure!(fits, "forgetting must be above 0 and at most 1, not {forgetting:?}");
        check_values("prior_mean", &self.prior_mean)
    }
}

pub(crate) fn check_sd(name: &str, sd: f64) -> Result<()> {
    let fits = (MAX_VALUE.recip()..=MAX_VALUE).contains(&sd);
    ensure!(fits, "{name} must be from 1e-100 to 1e100, not {sd:?}");
    Ok(())
}

/// Refuses NaN, and magnitudes above [`MAX_VALUE`].
#[inline(always)]
pub(crate) fn check_values(name: &str, values: &[f64]) -> Result<()> {
    check_within(name, values, MAX_VALUE)
}

#[inline(always)]
pub(crate) fn check_observation(x: &[f64], reward: f64, weight: f64) -> Result<()> {
    ensure!((0.0..=MAX_VALUE).contains(&weight), "weight must be from 0 to 1e100, not {weight:?}");
    let limit = if weight > 1.0 { MAX_VALUE / weight.sqrt() } else { MAX_VALUE };
    check_within("reward", &[reward], limit)?;
    check_within("x", x, limit)
}

#[inline(always)]
fn check_within(name: &str, values: &[f64], limit: f64) -> Result<()> {
    let fits = |value: f64| value.abs() <= limit;
    ensure!(
        values.iter().fold(true, |all, &value| all & fits(value)),
        "{name} must be finite and at most {limit:.0e} in size, not {:?}",
        values.iter().find(|&&value| !fits(value)).unwrap_or(&limit)
    );
    Ok(())
}
