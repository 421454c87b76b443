//! Questions to a posterior. Each costs one triangular solve.

use super::factor::Factor;
use super::scales::{Scales, check_values};
use crate::aligned::{Aligned, Group};
use crate::kernels::{LANES, Simd, dispatch};
use crate::rows::with_values;
use crate::{Interrupt, Random, Result, Rows, ensure};

/// The normal distribution N(θ̂, σ² V⁻¹).
#[derive(Debug, Clone, Copy)]
pub struct Gaussian<'a> {
    pub(super) factor: &'a Factor,
    pub(crate) scales: &'a Scales,
}

impl Gaussian<'_> {
    pub fn dim(&self) -> usize {
        self.factor.dim()
    }

    pub fn mean(&self) -> Result<Vec<f64>> {
        let mut theta = Aligned::zeros(self.dim())?;
        self.mean_into(&mut theta);
        Ok(theta[..self.dim()].to_vec())
    }

    /// Fills the row-major `out`, which has `dim²` numbers.
    pub fn covariance(&self, out: &mut [f64], interrupt: &mut Interrupt) -> Result<()> {
        let dim = self.dim();
        let mut column = Aligned::zeros(dim)?;
        for i in 0..dim {
            column.fill(0.0);
            column[i] = self.scales.noise_sd;
            dispatch!(|simd| {
                self.factor.whiten(simd, column.groups_mut());
                column.iter_mut().zip(&*self.factor.diagonal).for_each(|(v, pivot)| *v /= pivot);
                self.factor.solve(simd, column.groups_mut());
            });
            for j in 0..=i {
                let entry = column[j] * self.scales.noise_sd;
                (out[i * dim + j], out[j * dim + i]) = (entry, entry);
            }
            interrupt.spend(dim * dim)?;
        }
        Ok(())
    }

    /// Fills `out` with draws, one after another.
    pub fn sample(
        &self,
        random: &mut Random,
        out: &mut [f64],
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        let dim = self.dim();
        let mut theta = Aligned::zeros(dim)?;
        for row in out.chunks_exact_mut(dim) {
            self.draw_into(1.0, random, &mut theta);
            row.copy_from_slice(&theta[..dim]);
            interrupt.spend(dim * (dim + 32))?;
        }
        Ok(())
    }

    /// The standard deviation of ⟨x, θ⟩ for each row x.
    pub fn widths(&self, rows: Rows, out: &mut [f64], interrupt: &mut Interrupt) -> Result<()> {
        let dim = self.dim();
        ensure!(rows.dim() == dim, "X must have {dim} features, not {}", rows.dim());
        let mut columns = Aligned::default();
        for (index, out) in out[..rows.len()].chunks_mut(LANES).enumerate() {
            let listed: [u32; LANES] = std::array::from_fn(|lane| (index * LANES + lane) as u32);
            let widths = self.whiten_rows(rows, &listed[..out.len()], &mut columns)?;
            out.copy_from_slice(&widths[..out.len()]);
            interrupt.spend(LANES * dim * dim)?;
        }
        Ok(())
    }

    pub(crate) fn mean_into(&self, theta: &mut Aligned<f64>) {
        theta.copy_from_slice(&self.factor.target);
        dispatch!(|simd| self.factor.solve(simd, theta.groups_mut()));
    }

    /// θ̂ + `spread` · σ U⁻¹ D^(−½) ξ for a standard normal ξ.
    pub(crate) fn draw_into(&self, spread: f64, random: &mut Random, theta: &mut Aligned<f64>) {
        random.fill_normal(&mut theta[..self.dim()]);
        let Factor { diagonal, target, .. } = self.factor;
        let sd = spread * self.scales.noise_sd;
        dispatch!(|simd| {
            let known = diagonal.groups().iter().zip(target.groups());
            for (noise, (pivots, target)) in theta.groups_mut().iter_mut().zip(known) {
                let scales = simd.load(&pivots.map(|pivot| sd / pivot.sqrt()));
                let offsets = simd.mul(scales, simd.load(noise));
                *noise = simd.array(simd.add(simd.load(target), offsets));
            }
            self.factor.solve(simd, theta.groups_mut());
        });
    }

    /// Replaces v by the covariance times v.
    pub(crate) fn apply_covariance(&self, v: &mut Aligned<f64>) {
        let variance = self.scales.noise_sd * self.scales.noise_sd;
        dispatch!(|simd| {
            self.factor.whiten(simd, v.groups_mut());
            v.iter_mut().zip(&*self.factor.diagonal).for_each(|(v, pivot)| *v *= variance / pivot);
            self.factor.solve(simd, v.groups_mut());
        });
    }

    /// The mean and standard deviation of ⟨x, θ⟩. This overwrites `x`.
    pub(crate) fn marginal(&self, x: &mut Aligned<f64>) -> (f64, f64) {
        dispatch!(|simd| {
            let leverage = self.factor.whiten(simd, x.groups_mut());
            let mut mean = simd.splat(0.0);
            for (v, target) in x.groups().iter().zip(self.factor.target.groups()) {
                mean = simd.add(mean, simd.mul(simd.load(v), simd.load(target)));
            }
            (simd.sum(mean), self.scales.noise_sd * leverage.sqrt())
        })
    }

    /// The widths of up to [`LANES`] listed rows. Each row x leaves U⁻ᵀ x in its lane of `columns`.
    pub(crate) fn whiten_rows(
        &self,
        rows: Rows,
        listed: &[u32],
        columns: &mut Aligned<f64>,
    ) -> Result<Group> {
        self.gather(rows, listed, columns)?;
        Ok(self.whiten_columns(columns))
    }

    /// Puts each listed row in its lane of `columns`. Features that `rows` lacks are 0.
    pub(crate) fn gather(
        &self,
        rows: Rows,
        listed: &[u32],
        columns: &mut Aligned<f64>,
    ) -> Result<()> {
        columns.clear_to(LANES * self.dim().next_multiple_of(LANES))?;
        with_values!(rows, |values| transpose(values, rows.dim(), listed, columns.groups_mut()));
        Ok(())
    }

    /// [`Self::whiten_rows`] for rows that are already gathered.
    pub(crate) fn whiten_columns(&self, columns: &mut Aligned<f64>) -> Group {
        dispatch!(|simd| {
            let leverages = simd.array(self.factor.whiten_lanes(simd, columns.groups_mut()));
            leverages.map(|leverage| self.scales.noise_sd * leverage.sqrt())
        })
    }

    /// The largest pivot over the smallest, which estimates the condition number of V.
    pub(crate) fn pivot_ratio(&self) -> f64 {
        let pivots = || self.pivots().iter().copied();
        pivots().fold(0.0, f64::max) / pivots().fold(f64::INFINITY, f64::min)
    }

    /// The diagonal D of V = Uᵀ D U.
    pub(crate) fn pivots(&self) -> &[f64] {
        &self.factor.diagonal[..self.dim()]
    }
}

fn transpose<T: Copy + Into<f64>>(values: &[T], dim: usize, listed: &[u32], columns: &mut [Group]) {
    for (lane, &row) in listed.iter().take(LANES).enumerate() {
        for (column, &value) in columns.iter_mut().zip(&values[row as usize * dim..][..dim]) {
            column[lane] = value.into();
        }
    }
}

/// The radius within which θ stays at all times with probability 1 − `delta`, in units of width
/// (Abbasi-Yadkori, Pál and Szepesvári 2011).
#[derive(Debug, Clone, Copy)]
pub struct Radius {
    pub delta: f64,
    /// A bound on ‖θ − θ₀‖. Without one, the prior's typical norm τ√d is used as a guess.
    pub theta_bound: Option<f64>,
}

impl Radius {
    pub(crate) fn at(&self, gaussian: &Gaussian) -> Result<f64> {
        let ridge = gaussian.scales.ridge();
        let gain: f64 = gaussian.pivots().iter().map(|pivot| (pivot / ridge).ln()).sum();
        let guess = (gaussian.dim() as f64).sqrt();
        let bias = self.theta_bound.map_or(guess, |bound| bound / gaussian.scales.prior_sd);
        check_values("theta_bound / prior_sd", &[bias])?;
        Ok((gain.max(0.0) - 2.0 * self.delta.ln()).sqrt() + bias)
    }
}
