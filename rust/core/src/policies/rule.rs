//! The two ways from a posterior to a choice, which the fixed-arm and contextual policies share.

use super::Chance;
use crate::active_rows::Eligible;
use crate::aligned::Aligned;
use crate::arms::{ArmSet, Bonus, Shortlist};
use crate::kernels::BLOCK;
use crate::posterior::{Belief, Posterior, Radius};
use crate::ranking::Ranking;
use crate::{Interrupt, Random, Result};

/// Covers the rounding in a width, and in storing it as a float32.
const MARGIN: f32 = 1e-5;
/// A width's relative error is about 1e-16 times the root of V's condition number. Past this ratio
/// of its pivots, the margin may not cover that, so no old width is trusted.
const MAX_CONDITION: f64 = 1e18;

#[derive(Debug, Clone, Copy)]
pub enum Rule {
    /// Score by one draw from the posterior, with its spread multiplied by this.
    Thompson(f64),
    /// Score by the mean plus this many widths.
    Optimistic(f64),
    /// Score by the mean plus the proven number of widths.
    Proven(Radius),
}

/// What a rule keeps between rounds on one posterior and one set of arms. It affects only speed.
#[derive(Debug, Default)]
pub struct Memory {
    /// θ, or an arm's features.
    pub(super) vector: Aligned<f64>,
    /// Upper bounds on the arms' widths. An observation never widens one, so old widths serve.
    ceilings: Vec<f32>,
    /// The posterior's count when the ceilings were last used.
    count: u64,
    /// Whether their rounding was then too large for them to serve again.
    is_shaky: bool,
    leader: Option<u32>,
    pub(crate) shortlist: Shortlist,
}

impl Rule {
    pub(super) fn chance(&self) -> Chance {
        match self {
            Self::Thompson(spread) if *spread > 0.0 => Chance::Draws,
            _ => Chance::Ties,
        }
    }

    /// The rule for each of `n` models, whose radii must all hold at once.
    pub(super) fn split(self, n: usize) -> Self {
        match self {
            Self::Proven(radius) => {
                Self::Proven(Radius { delta: radius.delta / n as f64, ..radius })
            }
            other => other,
        }
    }

    /// How many widths the rule adds to a mean; for Thompson sampling, none.
    pub(super) fn optimism(&self, belief: &Belief) -> Result<f64> {
        match self {
            Self::Thompson(_) => Ok(0.0),
            Self::Optimistic(widths) => Ok(*widths),
            Self::Proven(radius) => radius.at(belief),
        }
    }

    /// About how many multiply-adds ranking `arms` may take.
    pub(super) fn work(&self, posterior: &Posterior, n_arms: usize) -> usize {
        let dim = posterior.dim();
        posterior.work() + n_arms * dim * if matches!(self, Self::Thompson(_)) { 1 } else { dim }
    }

    /// Ranks arms that share one posterior.
    pub(super) fn rank(
        &self,
        (posterior, arms, memory): (&mut Posterior, &mut ArmSet, &mut Memory),
        eligible: &Eligible,
        random: &mut Random,
        ranking: &mut Ranking,
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        interrupt.spend(posterior.work())?;
        let count = posterior.count();
        let belief = posterior.belief(interrupt)?;
        memory.vector.clear_to(belief.dim())?;
        match self {
            Self::Thompson(spread) => belief.draw_into(*spread, random, &mut memory.vector),
            _ => belief.mean_into(&mut memory.vector),
        }
        let optimism = self.optimism(&belief)?;
        if optimism == 0.0 {
            return arms.rank(&memory.vector, eligible, ranking, interrupt);
        }
        let shaky = belief.pivot_ratio() > MAX_CONDITION;
        if shaky || memory.is_shaky {
            memory.ceilings.clear();
            (memory.shortlist, memory.is_shaky) = (Shortlist::default(), shaky);
        }
        memory.age(count, belief.model.forgetting, arms.rows().len())?;
        let bonus = Bonus { optimism, belief, ceilings: &memory.ceilings };
        let leads = (memory.leader, &mut memory.shortlist);
        let ranked =
            arms.rank_with_bonus((&memory.vector, bonus), leads, eligible, ranking, interrupt);
        // Even after an error: the arms may next be ranked under another posterior.
        for (row, width) in arms.drain_widths() {
            memory.ceilings[row as usize] = above(width);
        }
        ranked?;
        memory.leader = Some(ranking.finish()?[0].row);
        Ok(())
    }
}

impl Memory {
    /// Makes the ceilings hold for `n_arms` arms after `count` observations.
    fn age(&mut self, count: u64, forgetting: f64, n_arms: usize) -> Result<()> {
        if forgetting < 1.0 && count > self.count {
            // One step of forgetting leaves V ⪰ γ V, so a width grows by at most 1 / √γ.
            let growth = forgetting.powf(-0.5 * (count - self.count) as f64) as f32;
            self.ceilings.iter_mut().for_each(|ceiling| *ceiling = above(*ceiling * growth));
            self.shortlist.widen(above(growth).into());
        }
        self.count = count;
        let padded = n_arms.next_multiple_of(BLOCK);
        self.ceilings.try_reserve(padded.saturating_sub(self.ceilings.len()))?;
        self.ceilings.resize(padded, f32::INFINITY);
        Ok(())
    }
}

/// A positive number safely above `width`.
fn above(width: f32) -> f32 {
    width * (1.0 + MARGIN) + f32::MIN_POSITIVE
}
