//! Bayesian linear regression: what is known about θ.

mod factor;
mod gaussian;
mod misfit;
mod scales;

use factor::Factor;
pub use gaussian::{Gaussian, Radius};
use misfit::Misfit;
pub use scales::Scales;
pub(crate) use scales::{MAX_VALUE, check_observation, check_values};

use crate::aligned::Aligned;
use crate::{Interrupt, Result, Rows, ensure};

/// The prior's share at which it is restored for good, well before anything can underflow.
const FADED: f64 = 1e-12;

/// V = λI + Σ w x xᵀ and θ̂ = V⁻¹(λθ₀ + Σ w x y), in triangular form.
///
/// Forgetting scales the whole factor, and so fades the prior too, which must not fade. Restoring
/// it costs O(d³), so that is put off until a question comes, and done on a copy: the stored bits
/// then depend on the observations alone, and not on when questions were asked.
#[derive(Debug)]
pub struct Posterior {
    scales: Scales,
    factor: Factor,
    /// How much of the prior `factor` holds.
    prior_share: f64,
    count: u64,
    misfit: Misfit,
    /// `factor` with the whole prior if `is_restored`, and otherwise spare memory.
    restored: Option<Factor>,
    is_restored: bool,
    /// The row that is being added.
    x: Aligned<f64>,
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
        let x = Aligned::zeros(scales.dim())?;
        let misfit = Misfit::default();
        Ok(Self {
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
        Ok(Gaussian { factor: restored.unwrap_or(&self.factor), scales: &self.scales })
    }

    /// Adds the observation that row `row` of `rows` paid `reward`.
    pub fn update(
        &mut self,
        (rows, row): (Rows, usize),
        reward: f64,
        weight: f64,
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        let (dim, forgetting) = (self.dim(), self.scales.forgetting);
        ensure!(rows.dim() == dim, "x must have {dim} features, not {}", rows.dim());
        rows.read(row, &mut self.x);
        check_observation(&self.x, reward, weight)?;
        interrupt.spend((dim + 16) * (dim + 16))?;
        if self.prior_share * forgetting < FADED {
            let restored = self.with_whole_prior(forgetting, interrupt)?;
            self.restored = Some(std::mem::replace(&mut self.factor, restored));
            self.prior_share = 1.0;
            rows.read(row, &mut self.x);
        } else if forgetting < 1.0 {
            self.factor.scale(forgetting);
            self.prior_share *= forgetting;
        }
        let squared_error = self.factor.add(self.x.groups_mut(), reward, weight);
        self.misfit.observe(squared_error / self.scales.noise_sd.powi(2));
        (self.count, self.is_restored) = (self.count.saturating_add(1), false);
        Ok(())
    }

    /// Adds every observation, a row of `rows` with its reward and weight, or none if one fails.
    pub fn update_many(
        &mut self,
        rows: Rows,
        observations: impl Iterator<Item = (usize, f64, f64)>,
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        let mut draft = self.try_clone()?;
        for (i, (row, reward, weight)) in observations.enumerate() {
            draft
                .update((rows, row), reward, weight, interrupt)
                .map_err(|error| error.in_row(i))?;
        }
        *self = draft;
        Ok(())
    }

    /// Adds the observations of `other`.
    ///
    /// The rows of its factor are added as observations, and then the second copy of the prior is
    /// taken out. That is stable, because the sum is at least twice what is removed.
    pub fn merge(&mut self, other: &Self, interrupt: &mut Interrupt) -> Result<()> {
        self.scales.require_same(&other.scales)?;
        ensure!(self.scales.forgetting == 1.0, "posteriors with forgetting cannot be merged");
        let mut sum = self.factor.try_clone()?;
        for i in 0..self.dim() {
            interrupt.spend(self.work())?;
            self.x.copy_from_slice(other.factor.row(i));
            sum.add(self.x.groups_mut(), other.factor.target[i], other.factor.diagonal[i]);
        }
        self.add_prior(&mut sum, -1.0, interrupt)?;
        sum.check()?;
        (self.factor, self.count) = (sum, self.count.saturating_add(other.count));
        Ok(())
    }

    /// The factor with its observations' weights multiplied by `decay`, and the prior made whole.
    fn with_whole_prior(&mut self, decay: f64, interrupt: &mut Interrupt) -> Result<Factor> {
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

    /// The prior is one observation of each coordinate, with weight λ.
    fn add_prior(
        &mut self,
        factor: &mut Factor,
        share: f64,
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        let dim = self.dim();
        for (i, &mean) in self.scales.prior_mean.iter().enumerate() {
            interrupt.spend(dim * dim)?;
            self.x.fill(0.0);
            self.x[i] = 1.0;
            factor.add(self.x.groups_mut(), mean, share * self.scales.ridge());
        }
        Ok(())
    }

    pub fn knowledge(&self) -> Result<Knowledge> {
        let (dim, mut upper) = (self.dim(), Vec::new());
        upper.try_reserve_exact(dim * (dim - 1) / 2)?;
        (0..dim).for_each(|i| upper.extend_from_slice(&self.factor.row(i)[i + 1..dim]));
        Ok(Knowledge {
            upper,
            diagonal: self.factor.diagonal[..dim].to_vec(),
            target: self.factor.target[..dim].to_vec(),
            prior_share: self.prior_share,
            count: self.count,
        })
    }

    /// The posterior that [`Self::knowledge`] came from.
    pub fn from_knowledge(scales: Scales, known: &Knowledge) -> Result<Self> {
        let Self { scales, mut factor, .. } = Self::new(scales)?;
        let dim = scales.dim();
        let lengths = [known.upper.len(), known.diagonal.len(), known.target.len()];
        ensure!(lengths == [dim * (dim - 1) / 2, dim, dim], "the posterior's shapes disagree");
        let least = if scales.forgetting < 1.0 { FADED } else { 1.0 };
        ensure!((least..=1.0).contains(&known.prior_share), "prior_share is out of range");
        let mut upper = known.upper.iter();
        for i in 0..dim {
            factor.free_part(i).iter_mut().zip(&mut upper).for_each(|(to, from)| *to = *from);
        }
        factor.diagonal[..dim].copy_from_slice(&known.diagonal);
        factor.target[..dim].copy_from_slice(&known.target);
        factor.check()?;
        Self::assemble(scales, factor, known.prior_share, known.count)
    }
}
