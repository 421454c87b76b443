//! Questions to a posterior. Each costs one triangular solve.

use std::sync::OnceLock;

use super::factor::Factor;
use super::scales::{Scales, check_values};
use crate::kernels::aligned::{Aligned, Group};
use crate::kernels::{LANES, Simd, dispatch};
use crate::linalg::rows::with_values;
use crate::linalg::{Dense, divide_rows, dot, for_each_block};
use crate::support::memory::{TryCollect, copied};
use crate::{Interrupt, Random, Result, Rows, ensure};

/// Draws that are solved together, and the most rows that are whitened together.
const DRAWS: usize = 48;
const WHITENED: usize = 192;

/// The normal distribution N(θ̂, σ² V⁻¹).
#[derive(Debug, Clone, Copy)]
pub struct Gaussian<'a> {
    pub(super) factor: &'a Factor,
    pub(crate) scales: &'a Scales,
    pub(super) mean: &'a OnceLock<Vec<f64>>,
}

impl Gaussian<'_> {
    pub fn dim(&self) -> usize {
        self.factor.dim()
    }

    pub fn mean(&self) -> Result<Vec<f64>> {
        if let Some(mean) = self.mean.get() {
            return copied(mean);
        }
        let mut theta = Aligned::zeros(self.dim())?;
        self.mean_into(&mut theta);
        let mean = copied(&theta[..self.dim()])?;
        copied(self.mean.get_or_init(|| mean))
    }

    /// Fills the row-major `out`, which has `dim²` numbers.
    pub fn covariance(&self, out: &mut [f64], interrupt: &mut Interrupt) -> Result<()> {
        let (dim, covariance) = (self.dim(), self.covariance_matrix(interrupt)?);
        for (i, out) in out.chunks_exact_mut(dim).enumerate() {
            out.copy_from_slice(&covariance.row(i)[..dim]);
        }
        Ok(())
    }

    /// The covariance, padded to whole groups.
    pub(crate) fn covariance_matrix(&self, interrupt: &mut Interrupt) -> Result<Dense> {
        let sd = self.scales.noise_sd;
        let variances =
            self.factor.diagonal.iter().map(|pivot| sd / pivot * sd).try_collect_vec()?;
        let roots = self.factor.upper().inverse_of_upper(interrupt)?.transposed()?;
        roots.gram(&variances, interrupt)
    }

    /// Fills `out` with draws, one after another.
    pub fn sample(
        &self,
        random: &mut Random,
        out: &mut [f64],
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        let (dim, padded) = (self.dim(), self.factor.target.len());
        let mut draws = Aligned::zeros(DRAWS.min(out.len() / dim) * padded)?;
        for out in out.chunks_mut(DRAWS * dim) {
            let draws = &mut draws[..out.len() / dim * padded];
            draws.chunks_exact_mut(padded).for_each(|draw| random.fill_normal(&mut draw[..dim]));
            self.colour(1.0, draws, interrupt)?;
            for (out, draw) in out.chunks_exact_mut(dim).zip(draws.chunks_exact(padded)) {
                out.copy_from_slice(&draw[..dim]);
            }
        }
        Ok(())
    }

    /// Turns padded rows of standard normals into the draws that [`Self::draw_into`] makes of them.
    pub(super) fn colour(
        &self,
        spread: f64,
        draws: &mut [f64],
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        let (target, scales) = (&self.factor.target, self.draw_scales(spread)?);
        let padded = target.len();
        for_each_block(
            draws,
            DRAWS * padded,
            DRAWS * padded * (padded / 2 + 32),
            interrupt,
            |_, draws| {
                dispatch!(|_simd| for draw in draws.chunks_exact_mut(padded) {
                    for ((noise, scale), target) in draw.iter_mut().zip(&scales).zip(&**target) {
                        *noise = target + scale * *noise;
                    }
                });
                self.factor.solve_each(draws.as_chunks_mut().0);
                Ok(())
            },
        )
    }

    /// The standard deviation of ⟨x, θ⟩ for each row x.
    pub fn widths(&self, rows: Rows, out: &mut [f64], interrupt: &mut Interrupt) -> Result<()> {
        let dim = self.dim();
        ensure!(rows.dim() == dim, "X must have {dim} features, not {}", rows.dim());
        if self.factor.is_wide() && rows.len() > LANES {
            return self.wide_widths(rows, &mut out[..rows.len()], interrupt);
        }
        let mut columns = Aligned::default();
        if let (1, [out, ..]) = (rows.len(), &mut *out) {
            columns.clear_to(dim)?;
            rows.read(0, &mut columns);
            *out = self.marginal(&mut columns).1;
            return Ok(());
        }
        for (index, out) in out[..rows.len()].chunks_mut(LANES).enumerate() {
            let listed: [u32; LANES] = std::array::from_fn(|lane| (index * LANES + lane) as u32);
            let widths = self.whiten_rows(rows, &listed[..out.len()], &mut columns)?;
            out.copy_from_slice(&widths[..out.len()]);
            interrupt.spend(LANES * dim * dim)?;
        }
        Ok(())
    }

    fn wide_widths(&self, rows: Rows, out: &mut [f64], interrupt: &mut Interrupt) -> Result<()> {
        // Equal chunks, each of which pays for copying U into strips.
        let len = out.len().div_ceil(out.len().div_ceil(WHITENED)).next_multiple_of(LANES);
        let padded = self.factor.target.len();
        let mut xs = Aligned::zeros(len * padded)?;
        for (first, out) in (0..).step_by(len).zip(out.chunks_mut(len)) {
            let xs = &mut xs[..out.len() * padded];
            (first..).zip(xs.chunks_exact_mut(padded)).for_each(|(row, x)| {
                rows.read(row, x);
                x[rows.dim()..].fill(0.0);
            });
            self.factor.whiten_each(xs, out, interrupt)?;
            out.iter_mut().for_each(|leverage| *leverage = self.scales.noise_sd * leverage.sqrt());
        }
        Ok(())
    }

    /// Replaces each row x by the r for which ⟨x, θ⟩ = ⟨x, θ̂⟩ + ⟨r, ξ⟩, if θ is what
    /// [`Self::draw_into`] makes of the standard normals ξ. Returns each ⟨x, θ̂⟩.
    pub(crate) fn loadings(
        &self,
        spread: f64,
        rows: &mut Dense,
        interrupt: &mut Interrupt,
    ) -> Result<Vec<f64>> {
        divide_rows(rows.data_mut(), self.factor.upper(), interrupt)?;
        let (scales, stride) = (self.draw_scales(spread)?, rows.stride());
        let load = |row: &mut [f64]| {
            let mean = dot(row, &self.factor.target);
            row.iter_mut().zip(&scales).for_each(|(x, scale)| *x *= scale);
            mean
        };
        rows.data_mut().chunks_exact_mut(stride).map(load).try_collect_vec()
    }

    /// `spread` · σ D^(−½).
    fn draw_scales(&self, spread: f64) -> Result<Vec<f64>> {
        let sd = spread * self.scales.noise_sd;
        self.factor.diagonal.iter().map(|pivot| sd / pivot.sqrt()).try_collect_vec()
    }

    pub(crate) fn mean_into(&self, theta: &mut Aligned) {
        theta.copy_from_slice(&self.factor.target);
        dispatch!(|simd| self.factor.solve(simd, theta.groups_mut()));
    }

    /// θ̂ + `spread` · σ U⁻¹ D^(−½) ξ for a standard normal ξ.
    #[inline(always)]
    pub(super) fn draw_into(&self, spread: f64, random: &mut Random, theta: &mut [f64]) {
        random.fill_normal(&mut theta[..self.dim()]);
        let Factor { diagonal, target, .. } = self.factor;
        let (sd, theta) = (spread * self.scales.noise_sd, theta.as_chunks_mut().0);
        dispatch!(|simd| {
            let known = diagonal.groups().iter().zip(target.groups());
            for (noise, (pivots, target)) in theta.iter_mut().zip(known) {
                let scales = simd.load(&pivots.map(|pivot| sd / pivot.sqrt()));
                let offsets = simd.mul(scales, simd.load(noise));
                *noise = simd.array(simd.add(simd.load(target), offsets));
            }
            self.factor.solve(simd, theta);
        });
    }

    /// Replaces v by the covariance times v.
    pub(crate) fn apply_covariance(&self, v: &mut Aligned) {
        v.iter_mut().for_each(|v| *v *= self.scales.noise_sd);
        self.factor.divide(v.groups_mut());
        v.iter_mut().for_each(|v| *v *= self.scales.noise_sd);
    }

    /// The mean and standard deviation of ⟨x, θ⟩. This overwrites `x`.
    pub(crate) fn marginal(&self, x: &mut Aligned) -> (f64, f64) {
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
        columns: &mut Aligned,
    ) -> Result<Group> {
        self.gather(rows, listed, columns)?;
        Ok(self.whiten_columns(columns))
    }

    /// Puts each listed row in its lane of `columns`. Features that `rows` lacks are 0.
    pub(crate) fn gather(&self, rows: Rows, listed: &[u32], columns: &mut Aligned) -> Result<()> {
        columns.clear_to(LANES * self.dim().next_multiple_of(LANES))?;
        with_values!(rows, |values| transpose(values, rows.dim(), listed, columns.groups_mut()));
        Ok(())
    }

    /// [`Self::whiten_rows`] for rows that are already gathered.
    pub(crate) fn whiten_columns(&self, columns: &mut Aligned) -> Group {
        dispatch!(|simd| {
            let leverages = simd.array(self.factor.whiten_lanes(simd, columns.groups_mut()));
            leverages.map(|leverage| self.scales.noise_sd * leverage.sqrt())
        })
    }

    /// The largest pivot over the smallest, which estimates the condition number of V.
    pub(crate) fn pivot_ratio(&self) -> f64 {
        // No pivot is NaN, and plain comparisons are quicker than `max` and `min`.
        let (mut least, mut most) = (f64::INFINITY, 0.0);
        for &pivot in self.pivots() {
            least = if pivot < least { pivot } else { least };
            most = if pivot > most { pivot } else { most };
        }
        most / least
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
