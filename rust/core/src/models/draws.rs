//! Draws of θ, in the caller's units. They come from a model and not from its belief, because under
//! forgetting a draw costs O(d²) where a whole belief costs O(d³).

use super::Model;
use crate::kernels::LANES;
use crate::kernels::aligned::Aligned;
use crate::{Interrupt, Random, Result};

impl dyn Model + '_ {
    /// Makes `theta` a draw of the first part's θ, whose spread is multiplied by `spread`.
    #[inline(always)]
    pub(crate) fn draw_into(
        &mut self,
        spread: f64,
        random: &mut Random,
        theta: &mut Aligned,
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        let (posterior, scaling) = self.regression(0);
        theta.clear_to(posterior.dim())?;
        posterior.draw_into(spread, random, theta, interrupt)?;
        scaling.inspect(|scaling| scaling.to_padded_slopes(theta));
        Ok(())
    }

    /// Makes `out` as many draws as `count` calls of `draw_into` give, one after another. `before`
    /// may take random numbers of its own ahead of each.
    pub(crate) fn draw_many(
        &mut self,
        (count, spread): (usize, f64),
        random: &mut Random,
        before: impl FnMut(usize, &mut Random),
        out: &mut Vec<f64>,
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        let dim = self.dim();
        let (posterior, scaling) = self.regression(0);
        let padded = posterior.dim().next_multiple_of(LANES);
        let mut thetas = Aligned::zeros(count * padded)?;
        posterior.draw_many(spread, random, before, &mut thetas, interrupt)?;
        out.clear();
        out.try_reserve(count * dim)?;
        for theta in thetas.chunks_exact_mut(padded) {
            scaling.inspect(|scaling| scaling.to_slopes(theta));
            out.extend_from_slice(&theta[..dim]);
        }
        Ok(())
    }
}
