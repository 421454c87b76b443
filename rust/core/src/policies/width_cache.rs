//! Old widths, kept as upper bounds on later ones so that most need not be computed again.

use crate::active_rows::Eligible;
use crate::aligned::Aligned;
use crate::arms::{ArmSet, Bonus, Shortlist};
use crate::kernels::BLOCK;
use crate::models::{Belief, Stamp};
use crate::ranking::Ranking;
use crate::{Interrupt, Result};

/// Covers the rounding in a width, and in storing it as a float32.
const MARGIN: f32 = 1e-5;
/// A width's relative error is about 1e-16 times the root of V's condition number. Past this ratio
/// of its pivots, the margin may not cover that, so no old width is trusted.
const MAX_CONDITION: f64 = 1e18;

/// What an optimistic search of one set of arms leaves for the next. It affects only speed.
#[derive(Debug, Default)]
pub struct WidthCache {
    width_bounds: Vec<f32>,
    /// The belief under which the bounds hold, unless their rounding was too large to trust.
    stamp: Option<Stamp>,
    leader: Option<u32>,
    pub(crate) shortlist: Shortlist,
}

impl WidthCache {
    /// Ranks the eligible arms by ⟨x, θ⟩ + `optimism` · width.
    #[expect(clippy::too_many_arguments)]
    pub(crate) fn rank(
        &mut self,
        arms: &mut ArmSet,
        theta: &Aligned<f64>,
        optimism: f64,
        belief: Belief,
        eligible: &Eligible,
        ranking: &mut Ranking,
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        self.age(&belief, arms.rows().len())?;
        let bonus = Bonus { optimism, belief, ceilings: &self.width_bounds };
        let leads = (self.leader, &mut self.shortlist);
        let ranked = arms.rank_with_bonus((theta, bonus), leads, eligible, ranking, interrupt);
        // Even after an error: the arms may next be ranked under another belief.
        for (row, width) in arms.drain_widths() {
            self.width_bounds[row as usize] = above(width);
        }
        ranked?;
        self.leader = Some(ranking.finish()?[0].row);
        Ok(())
    }

    /// Makes the bounds hold for `n_arms` arms under `belief`.
    fn age(&mut self, belief: &Belief, n_arms: usize) -> Result<()> {
        let stamp = Some(belief.stamp).filter(|_| belief.gaussian.pivot_ratio() <= MAX_CONDITION);
        match stamp.zip(self.stamp).and_then(|(now, then)| now.growth_since(&then)) {
            None => {
                self.width_bounds.clear();
                self.shortlist = Shortlist::default();
            }
            Some(1.0) => {}
            Some(growth) => {
                self.width_bounds
                    .iter_mut()
                    .for_each(|bound| *bound = above(*bound * growth as f32));
                self.shortlist.widen(above(growth as f32).into());
            }
        }
        self.stamp = stamp;
        let padded = n_arms.next_multiple_of(BLOCK);
        self.width_bounds.try_reserve(padded.saturating_sub(self.width_bounds.len()))?;
        self.width_bounds.resize(padded, f32::INFINITY);
        Ok(())
    }
}

/// A positive number safely above `width`.
fn above(width: f32) -> f32 {
    width * (1.0 + MARGIN) + f32::MIN_POSITIVE
}
