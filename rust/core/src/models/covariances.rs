//! A belief's covariance in the coordinates of its regression, which stay the same within an epoch.

use super::Belief;
use crate::aligned::Aligned;
use crate::{Result, Rows};

impl Belief<'_> {
    /// Makes `z` one row in those coordinates.
    #[inline]
    pub(crate) fn read_scaled(&self, rows: Rows, row: usize, z: &mut Aligned<f64>) -> Result<()> {
        z.clear_to(self.gaussian.dim())?;
        rows.read(row, z);
        self.scaling.inspect(|scaling| scaling.scale_row(z));
        Ok(())
    }

    /// No row z is wider than this times ‖z‖, since no belief is wider than its prior.
    pub(crate) fn widest(&self) -> f64 {
        self.scaling.map_or(1.0, |scaling| scaling.unit) * self.gaussian.scales.prior_sd
    }

    /// Makes `out` the product C z, for the matrix C with which a row's width is √(zᵀ C z).
    pub(crate) fn covariance_times(&self, z: &[f64], out: &mut Aligned<f64>) -> Result<()> {
        let unit = self.scaling.map_or(1.0, |scaling| scaling.unit);
        out.clear_to(z.len())?;
        out.iter_mut().zip(z).for_each(|(out, z)| *out = unit * unit * z);
        self.gaussian.apply_covariance(out);
        Ok(())
    }
}
