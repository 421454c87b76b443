//! Bayesian linear regression: what is known about θ.

// Loops over a tile go by index, which keeps its sums in registers under any build profile.
#![allow(clippy::needless_range_loop)]

mod batch;
mod block;
mod factor;
mod forgetting;
mod gaussian;
mod misfit;
mod scales;
mod substitution;
#[cfg(test)]
mod tests;

use std::sync::OnceLock;

pub(crate) use batch::pooled;
use factor::{Factor, TOGETHER};
use forgetting::{FADED, least_share};
pub use gaussian::{Gaussian, Radius};
use misfit::Misfit;
pub(crate) use misfit::{ADAPTATION, is_misfit};
pub use scales::Scales;
pub(crate) use scales::{MAX_VALUE, check_observation, check_sd, check_values};

use crate::kernels::aligned::Aligned;
use crate::support::memory::copied;
use crate::{Interrupt, Result, Rows, ensure};

/// V = λI + Σ w x xᵀ and θ̂ = V⁻¹(λθ₀ + Σ w x y), in triangular form.
#[derive(Debug)]
pub struct Posterior {
    scales: Scales,
    factor: Factor,
    /// How much of the prior `factor` holds.
    prior_share: f64,
    least_share: f64,
    count: u64,
    misfit: Misfit,
    /// `factor` with the whole prior if `is_restored`, and otherwise spare memory.
    restored: Option<Factor>,
    is_restored: bool,
    /// θ̂, if it has been asked for since the last update.
    mean: OnceLock<Vec<f64>>,
    /// Draws since the last update.
    draws: usize,
    /// Room for a few padded rows.
    x: Aligned,
}

/// Everything that a [`Posterior`] has learnt.
#[derive(Debug, Clone, PartialEq)]
pub struct Knowledge {
    /// The entries of U above the diagonal, row by row.
    pub upper: Vec<f64>,
    pub diagonal: Vec<f64>,
    pub target: Vec<f64>,
    pub prior_share: f64,
    pub count: u64,
}

impl Posterior {
    pub fn new(scales: Scales) -> Result<Self> {
        scales.check()?;
        let factor = Factor::new(scales.ridge(), &scales.prior_mean)?;
        Self::assemble(scales, factor, 1.0, 0)
    }

    fn assemble(scales: Scales, factor: Factor, prior_share: f64, count: u64) -> Result<Self> {
        let x = Aligned::zeros((TOGETHER + 1) * factor.target.len())?;
        let misfit = Misfit::new(scales.forgetting, count);
        Ok(Self {
            least_share: least_share(&scales),
            mean: OnceLock::new(),
            draws: 0,
            scales,
            factor,
            prior_share,
            count,
            misfit,
            restored: None,
            is_restored: false,
            x,
        })
    }

    pub fn try_clone(&self) -> Result<Self> {
        let (scales, factor) = (self.scales.clone(), self.factor.try_clone()?);
        Ok(Self {
            misfit: self.misfit,
            ..Self::assemble(scales, factor, self.prior_share, self.count)?
        })
    }

    pub fn scales(&self) -> &Scales {
        &self.scales
    }

    pub fn dim(&self) -> usize {
        self.factor.dim()
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    /// Whether its errors have stayed far beyond what its scales predict.
    pub fn is_contradicted(&self) -> bool {
        self.misfit.is_evident()
    }

    /// About how many multiply-adds an update or a question may take.
    pub fn work(&self) -> usize {
        let dim = self.dim();
        (dim + 16) * (dim + 16) * if self.scales.forgetting < 1.0 { 1 + dim / 3 } else { 1 }
    }

    /// The distribution of θ as it stands.
    #[inline]
    pub fn gaussian(&mut self, interrupt: &mut Interrupt) -> Result<Gaussian<'_>> {
        if self.prior_share < 1.0 && !self.is_restored {
            let restored = self.with_whole_prior(1.0, interrupt)?;
            (self.restored, self.is_restored) = (Some(restored), true);
        }
        let restored = self.restored.as_ref().filter(|_| self.prior_share < 1.0);
        Ok(Gaussian {
            factor: restored.unwrap_or(&self.factor),
            scales: &self.scales,
            mean: &self.mean,
        })
    }

    /// Adds the observation that row `row` of `rows` paid `reward`.
    pub fn update(
        &mut self,
        (rows, row): (Rows, usize),
        reward: f64,
        weight: f64,
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        let dim = self.dim();
        ensure!(rows.dim() == dim, "x must have {dim} features, not {}", rows.dim());
        let read = |x: &mut [f64]| {
            rows.read(row, x);
            check_observation(x, reward, weight)
        };
        self.update_with(read, reward, weight, interrupt)
    }

    /// [`Self::update`] for a row that `fill` writes, and vouches for. Its padding must stay zero.
    #[inline]
    pub(crate) fn update_with(
        &mut self,
        fill: impl FnOnce(&mut [f64]) -> Result<()>,
        reward: f64,
        weight: f64,
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        // Restoring the prior takes the start of the buffer, so the row waits beyond it.
        let (dim, place) = (self.dim(), TOGETHER * self.factor.target.len()..);
        fill(&mut self.x[place.clone()])?;
        interrupt.spend((dim + 16) * (dim + 16))?;
        self.fade(self.scales.forgetting, interrupt)?;
        let squared_error = self.factor.add(self.x[place].as_chunks_mut().0, reward, weight);
        self.misfit.observe(squared_error / self.scales.noise_sd.powi(2));
        self.count_in(1);
        Ok(())
    }

    /// Counts new observations, and drops what was worked out without them.
    #[inline]
    fn count_in(&mut self, observations: u64) {
        (self.count, self.is_restored, self.draws) =
            (self.count.saturating_add(observations), false, 0);
        self.mean.take();
    }

    /// Adds the observations of `other`.
    ///
    /// The rows of its factor are added as observations, and then the second copy of the prior is
    /// taken out. That is stable, because the sum is at least twice what is removed.
    pub fn merge(&mut self, other: &Self, interrupt: &mut Interrupt) -> Result<()> {
        self.scales.require_same(&other.scales)?;
        ensure!(self.scales.forgetting == 1.0, "posteriors with forgetting cannot be merged");
        let mut sum = self.factor.try_clone()?;
        let Factor { target, diagonal, .. } = &other.factor;
        let read = |i, x: &mut [f64]| {
            x.copy_from_slice(other.factor.upper().row(i));
            Ok((target[i], diagonal[i]))
        };
        sum.add_all(0..self.dim(), read, drop, &mut self.x, interrupt)?;
        self.add_prior(&mut sum, -1.0, interrupt)?;
        sum.check()?;
        self.factor = sum;
        self.count_in(other.count);
        Ok(())
    }

    /// The prior is one observation of each coordinate, with weight λ.
    fn add_prior(
        &mut self,
        factor: &mut Factor,
        share: f64,
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        let (prior_mean, weight) = (&self.scales.prior_mean, share * self.scales.ridge());
        let read = |i: usize, x: &mut [f64]| {
            x.fill(0.0);
            x[i] = 1.0;
            Ok((prior_mean[i], weight))
        };
        factor.add_all(0..prior_mean.len(), read, drop, &mut self.x, interrupt)
    }

    pub fn knowledge(&self) -> Result<Knowledge> {
        let (dim, mut upper) = (self.dim(), Vec::new());
        upper.try_reserve_exact(dim * (dim - 1) / 2)?;
        (0..dim).for_each(|i| upper.extend_from_slice(&self.factor.upper().row(i)[i + 1..dim]));
        Ok(Knowledge {
            upper,
            diagonal: copied(&self.factor.diagonal[..dim])?,
            target: copied(&self.factor.target[..dim])?,
            prior_share: self.prior_share,
            count: self.count,
        })
    }

    /// The posterior that [`Self::knowledge`] came from.
    pub fn from_knowledge(scales: Scales, known: &Knowledge) -> Result<Self> {
        scales.check()?;
        let dim = scales.dim();
        let lengths = [known.upper.len(), known.diagonal.len(), known.target.len()];
        ensure!(lengths == [dim * (dim - 1) / 2, dim, dim], "the posterior's shapes disagree");
        let least = if scales.forgetting < 1.0 { FADED } else { 1.0 };
        ensure!((least..=1.0).contains(&known.prior_share), "prior_share is out of range");
        let mut factor = Factor::new(scales.ridge(), &known.target)?;
        factor.set_upper(&known.upper);
        factor.diagonal[..dim].copy_from_slice(&known.diagonal);
        factor.check()?;
        Self::assemble(scales, factor, known.prior_share, known.count)
    }
}
