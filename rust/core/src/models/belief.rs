//! What a model believes at one moment: a mean, draws and widths, all in the caller's units.

use std::sync::atomic::{AtomicU64, Ordering};

use super::Scaling;
use crate::kernels::aligned::{Aligned, Group};
use crate::kernels::{LANES, dispatch};
use crate::linalg::Dense;
use crate::regression::Gaussian;
use crate::search::{Stamp, Widths, score_run};
use crate::support::memory::filled;
use crate::{Interrupt, Posterior, Random, Result, Rows, Values, ensure};

/// Rows scaled at a time.
const BLOCK: usize = 512;

/// A normal distribution over the coefficients of the features, or of their scaled form.
#[derive(Debug, Clone, Copy)]
pub struct Belief<'a> {
    pub(crate) gaussian: Gaussian<'a>,
    pub(crate) scaling: Option<&'a Scaling>,
    pub(crate) stamp: Stamp,
    /// The observations behind it, with those of the other parts if they share their scales.
    pub(crate) round: u64,
}

/// A number that no other model, and no earlier fit of this one, has had.
pub(super) fn new_epoch() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

impl Stamp {
    #[inline]
    pub(super) fn of(epoch: u64, posterior: &Posterior) -> Self {
        Self { epoch, count: posterior.count(), forgetting: posterior.scales().forgetting }
    }
}

impl Belief<'_> {
    /// The number of the caller's features.
    #[inline]
    pub fn dim(&self) -> usize {
        self.scaling.map_or(self.gaussian.dim(), Scaling::dim)
    }

    fn unit(&self) -> f64 {
        self.scaling.map_or(1.0, |scaling| scaling.unit)
    }

    /// The mean of θ, and the intercept.
    pub fn mean(&self) -> Result<(Vec<f64>, f64)> {
        let mut mean = self.gaussian.mean()?;
        let Some(scaling) = self.scaling else { return Ok((mean, 0.0)) };
        let at_centre = scaling.level + scaling.unit * mean[scaling.dim()];
        scaling.to_slopes(&mut mean);
        mean.truncate(scaling.dim());
        let shift: f64 = mean.iter().zip(&scaling.centres).map(|(slope, x)| slope * x).sum();
        Ok((mean, at_centre - shift))
    }

    /// Makes `theta` the mean of θ.
    #[inline]
    pub(crate) fn mean_into(&self, theta: &mut Aligned) -> Result<()> {
        theta.clear_to(self.gaussian.dim())?;
        self.gaussian.mean_into(theta);
        self.scaling.inspect(|scaling| scaling.to_padded_slopes(theta));
        Ok(())
    }

    /// The mean and the width of one row's reward. `x` is a buffer.
    #[inline]
    pub(crate) fn marginal(&self, rows: Rows, row: usize, x: &mut Aligned) -> Result<(f64, f64)> {
        self.read_scaled(rows, row, x)?;
        let (mean, width) = self.gaussian.marginal(x);
        let Some(scaling) = self.scaling else { return Ok((mean, width)) };
        Ok((scaling.level + scaling.unit * mean, scaling.unit * width))
    }

    /// The mean reward of each row. Only a result that is not finite makes it check the rows.
    pub fn predict(&self, rows: Rows, out: &mut [f64], interrupt: &mut Interrupt) -> Result<()> {
        let (dim, (mean, intercept)) = (self.dim(), self.mean()?);
        ensure!(rows.dim() == dim, "X must have {dim} features, not {}", rows.dim());
        let mut theta = Aligned::zeros(dim)?;
        theta[..dim].copy_from_slice(&mean);
        for (first, out) in (0..).step_by(BLOCK).zip(out[..rows.len()].chunks_mut(BLOCK)) {
            let (run, mut last) = (first..first + out.len(), [[0.0; LANES]]);
            let (whole, rest) = out.as_chunks_mut();
            score_run(rows, theta.groups(), first..run.end - rest.len(), whole);
            if !rest.is_empty() {
                score_run(rows, theta.groups(), run.end - rest.len()..run.end, &mut last);
                rest.copy_from_slice(&last[0][..rest.len()]);
            }
            let is_finite = dispatch!(|_simd| out.iter_mut().fold(true, |all, out| {
                *out += intercept;
                all & out.is_finite()
            }));
            if !is_finite {
                rows.slice(run).require_finite("X", first)?;
            }
            interrupt.spend(BLOCK * dim)?;
        }
        Ok(())
    }

    /// The width of each row.
    pub fn widths(&self, rows: Rows, out: &mut [f64], interrupt: &mut Interrupt) -> Result<()> {
        let Some(scaling) = self.scaling else { return self.gaussian.widths(rows, out, interrupt) };
        let (dim, wider) = (scaling.dim(), self.gaussian.dim());
        ensure!(rows.dim() == dim, "X must have {dim} features, not {}", rows.dim());
        let mut scaled = filled(0.0, rows.len().min(BLOCK) * wider)?;
        for (first, out) in (0..).step_by(BLOCK).zip(out[..rows.len()].chunks_mut(BLOCK)) {
            let scaled = &mut scaled[..out.len() * wider];
            for (row, z) in (first..).zip(scaled.chunks_exact_mut(wider)) {
                rows.read(row, z);
                scaling.scale_row(z);
            }
            let block = Rows::of_shape(Values::F64(scaled), out.len(), wider);
            self.gaussian.widths(block, out, interrupt)?;
            out.iter_mut().for_each(|width| *width *= scaling.unit);
        }
        Ok(())
    }

    /// The joint distribution of the rows' rewards, up to a common scale and shift: their means, and
    /// a matrix with a column for each, by which a row of standard normals is multiplied.
    pub(crate) fn joint(
        &self,
        rows: Rows,
        spread: f64,
        interrupt: &mut Interrupt,
    ) -> Result<(Vec<f64>, Dense)> {
        let mut scaled = Dense::zeros(rows.len(), self.gaussian.dim())?;
        for row in 0..rows.len() {
            rows.read(row, scaled.row_mut(row));
            self.scaling.inspect(|scaling| scaling.scale_row(scaled.row_mut(row)));
        }
        Ok((self.gaussian.loadings(spread, &mut scaled, interrupt)?, scaled.transposed()?))
    }

    /// Fills `out` with draws of θ, one after another.
    pub fn sample(
        &self,
        random: &mut Random,
        out: &mut [f64],
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        let Some(scaling) = self.scaling else {
            return self.gaussian.sample(random, out, interrupt);
        };
        let (dim, wider) = (scaling.dim(), self.gaussian.dim());
        let mut draws = filled(0.0, (out.len() / dim).min(BLOCK) * wider)?;
        for out in out.chunks_mut(BLOCK * dim) {
            let draws = &mut draws[..out.len() / dim * wider];
            self.gaussian.sample(random, draws, interrupt)?;
            for (out, draw) in out.chunks_exact_mut(dim).zip(draws.chunks_exact_mut(wider)) {
                scaling.to_slopes(draw);
                out.copy_from_slice(&draw[..dim]);
            }
        }
        Ok(())
    }

    /// Fills the row-major `out` with the covariance of θ.
    pub fn covariance(&self, out: &mut [f64], interrupt: &mut Interrupt) -> Result<()> {
        let Some(scaling) = self.scaling else { return self.gaussian.covariance(out, interrupt) };
        let (dim, wider) = (scaling.dim(), self.gaussian.dim());
        let mut scaled = filled(0.0, wider * wider)?;
        self.gaussian.covariance(&mut scaled, interrupt)?;
        let slope = |j: usize| scaling.factors[j] * scaling.unit;
        for (i, (out, row)) in out.chunks_exact_mut(dim).zip(scaled.chunks(wider)).enumerate() {
            (0..dim).for_each(|j| out[j] = slope(i) * slope(j) * row[j]);
        }
        Ok(())
    }
}

impl Widths for Belief<'_> {
    fn of_all(&self, rows: Rows, out: &mut [f64], interrupt: &mut Interrupt) -> Result<()> {
        self.widths(rows, out, interrupt)
    }

    fn of_listed(&self, rows: Rows, listed: &[u32], columns: &mut Aligned) -> Result<Group> {
        self.gaussian.gather(rows, listed, columns)?;
        if let Some(scaling) = self.scaling {
            scaling.scale_columns(columns.groups_mut());
        }
        Ok(self.gaussian.whiten_columns(columns).map(|width| self.unit() * width))
    }

    #[inline]
    fn read_scaled(&self, rows: Rows, row: usize, z: &mut Aligned) -> Result<()> {
        z.clear_to(self.gaussian.dim())?;
        rows.read(row, z);
        self.scaling.inspect(|scaling| scaling.scale_row(z));
        Ok(())
    }

    fn scaling(&self) -> Option<(&[f64], &[f64])> {
        self.scaling.map(|scaling| (&*scaling.centres, &*scaling.factors))
    }

    /// No belief is wider than its prior.
    fn widest(&self) -> f64 {
        self.unit() * self.gaussian.scales.prior_sd
    }

    fn covariance_times(&self, z: &[f64], out: &mut Aligned) -> Result<()> {
        let unit = self.unit();
        out.clear_to(z.len())?;
        out.iter_mut().zip(z).for_each(|(out, z)| *out = unit * unit * z);
        self.gaussian.apply_covariance(out);
        Ok(())
    }

    fn condition(&self) -> f64 {
        self.gaussian.pivot_ratio()
    }

    fn stamp(&self) -> Stamp {
        self.stamp
    }
}
