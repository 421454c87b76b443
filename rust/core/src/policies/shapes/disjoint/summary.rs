//! What it takes to bound every arm's score without solving with its factor.
//!
//! For a context whose scaled form is z, an arm's mean is ⟨z, β⟩ and its width is at most ‖z‖ times
//! the root of its covariance's largest eigenvalue. The βs lie side by side in float32, so all the
//! means are one product. The root starts as the prior's, and is worked out for an arm that keeps
//! passing in vain. Observations only lower it, so an old one still holds.

use crate::kernels::aligned::Aligned;
use crate::kernels::{BLOCK, Simd, dispatch};
use crate::linalg::dot;
use crate::models::{Belief, Model, Scaling, Version};
use crate::policies::rules::{Normal, Rule};
use crate::search::{Stamp, Widths};
use crate::support::memory::{filled, resize};
use crate::{Interrupt, Result, Rows};

/// Covers the relative error of a few float32 operations, with room to spare.
const MARGIN: f32 = 1e-5;
/// Past this condition number, two ways to a mean or a width may differ by more than the margin.
const MAX_CONDITION: f64 = 1e12;
/// Sizes are kept within this factor of 1, where float32 bounds cannot overflow or vanish.
const RANGE: f64 = 1e18;

pub(super) type Block = [f32; BLOCK];

/// It affects only speed. Means and widths are in the units of the regressions.
#[derive(Debug, Default)]
pub(in crate::policies::shapes) struct Summary {
    /// The state of the model that it describes, but for the arms in `stale`.
    version: Option<Version>,
    stale: Vec<u32>,
    /// The one that all the arms share.
    scaling: Option<Scaling>,
    arms: Vec<Arm>,
    counts: Vec<u64>,
    /// For each block of arms, a row for each coefficient.
    means: Vec<Block>,
    terms: Vec<Terms>,
    /// A scaled context or a β, and that context at length 1.
    vector: Aligned,
    direction: Vec<f32>,
}

#[derive(Debug, Clone, Copy, Default)]
struct Arm {
    /// That of the belief which was summarised.
    stamp: Option<Stamp>,
    /// Its count when the bound on its width was last worked out, and how often it has passed in vain.
    tightened_at: u64,
    misses: usize,
}

/// For each arm of a block, and a context of length 1.
#[derive(Debug, Clone, Copy, Default)]
struct Terms {
    /// The most that the product's mean can be off by; infinite for an arm that cannot be bounded.
    error: Block,
    widest: Block,
    /// The rule's [`Rule::deviation`].
    optimism: Block,
}

/// Turns a score into the units of the bounds.
#[derive(Clone, Copy)]
pub(super) struct Units {
    level: f64,
    unit: f64,
}

impl Units {
    /// The least bound of an arm whose score reaches `floor`.
    pub fn level(self, floor: f64) -> f32 {
        let rounding = 8.0 * f64::EPSILON * (floor.abs() + self.level.abs());
        (((floor - self.level - rounding) / self.unit) as f32).next_down()
    }
}

impl Summary {
    pub fn forget_rule(&mut self) {
        self.version = None;
    }

    /// Each arm's count, if that is at hand.
    pub fn counts(&self, model: &dyn Model) -> Option<&[u64]> {
        (self.version == Some(model.version())).then_some(&self.counts)
    }

    /// Notes that `arm` alone was updated since `before`, which saves looking at the others.
    pub fn note_update(&mut self, model: &dyn Model, before: Version, arm: usize) {
        let (now, has_room) = (model.version(), self.stale.len() < self.stale.capacity());
        if self.version == Some(before) && now.epoch == before.epoch && has_room {
            (self.version, self.counts[arm]) = (Some(now), model.count(arm));
            self.stale.push(arm as u32);
        }
    }

    /// Makes it describe `model`.
    pub fn catch_up(
        &mut self,
        model: &mut dyn Model,
        rule: &dyn Rule,
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        if self.version.take() == Some(model.version()) {
            while let Some(arm) = self.stale.pop() {
                self.describe(arm as usize, model, rule, interrupt)?;
            }
        } else {
            self.make_room(model, interrupt)?;
            (0..model.parts()).try_for_each(|arm| self.describe(arm, model, rule, interrupt))?;
        }
        self.version = Some(model.version());
        Ok(())
    }

    fn make_room(&mut self, model: &mut dyn Model, interrupt: &mut Interrupt) -> Result<()> {
        let (n_arms, first) = (model.parts(), model.belief(0, interrupt)?);
        let (blocks, dim) = (n_arms.div_ceil(BLOCK), first.gaussian.dim());
        self.stale.clear();
        self.stale.try_reserve(n_arms)?;
        if self.scaling.as_ref() != first.scaling {
            self.arms.clear();
            self.scaling = first.scaling.cloned();
        }
        self.direction = filled(0.0, dim)?;
        resize(&mut self.arms, n_arms)?;
        resize(&mut self.counts, n_arms)?;
        resize(&mut self.means, blocks * dim)?;
        resize(&mut self.terms, blocks)
    }

    fn describe(
        &mut self,
        arm: usize,
        model: &mut dyn Model,
        rule: &dyn Rule,
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        interrupt.spend(model.work())?;
        self.counts[arm] = model.count(arm);
        let (n_arms, belief) = (model.parts(), model.belief(arm, interrupt)?);
        let (block, lane, dim) = (arm / BLOCK, arm % BLOCK, self.direction.len());
        let (unit, terms) = (self.units(1.0).unit, &mut self.terms[block]);
        terms.optimism[lane] = above(rule.deviation(&belief, n_arms)?.mean);
        if self.arms[arm].stamp == Some(belief.stamp) {
            return Ok(());
        }
        self.vector.clear_to(dim)?;
        belief.gaussian.mean_into(&mut self.vector);
        let (length, prior) = (dot(&self.vector, &self.vector).sqrt(), belief.widest() / unit);
        let is_bounded = length.max(prior) < RANGE
            && belief.condition() <= MAX_CONDITION
            && belief.scaling == self.scaling.as_ref();
        for (row, &beta) in self.means[block * dim..][..dim].iter_mut().zip(self.vector.iter()) {
            row[lane] = if is_bounded { beta as f32 } else { 0.0 };
        }
        let error = length * (f64::from(MARGIN) + dim as f64 * f64::from(f32::EPSILON));
        terms.error[lane] = if is_bounded { above(error) } else { f32::INFINITY };
        let own = &mut self.arms[arm];
        let growth =
            own.stamp.replace(belief.stamp).and_then(|old| belief.stamp.growth_since(&old));
        let prior = above(prior.min(RANGE));
        terms.widest[lane] = match growth {
            Some(1.0) => terms.widest[lane],
            Some(growth) => above(growth * f64::from(terms.widest[lane])).min(prior),
            None => {
                own.tightened_at = 0;
                prior
            }
        };
        Ok(())
    }

    fn units(&self, length: f64) -> Units {
        let (level, unit) = self.scaling.as_ref().map_or((0.0, 1.0), |own| (own.level, own.unit));
        Units { level, unit: unit * length }
    }

    /// Takes the context that [`Self::bound`] is about. Gives nothing if its size is too extreme.
    pub fn aim(&mut self, first: &Belief, contexts: Rows, case: usize) -> Result<Option<Units>> {
        first.read_scaled(contexts, case, &mut self.vector)?;
        let length = dot(&self.vector, &self.vector).sqrt();
        let (units, per_length) = (self.units(length), length.recip());
        let pairs = self.direction.iter_mut().zip(self.vector.iter());
        dispatch!(|_simd| for (out, z) in pairs {
            *out = (z * per_length) as f32;
        });
        let is_ordinary = |size: f64| (1e-100..1e100).contains(&size);
        Ok((is_ordinary(length) && is_ordinary(units.unit)).then_some(units))
    }

    /// Bounds each arm's score: its mean plus optimism + `sd` · variate widths. The optimism is that
    /// of `deviation` if it `is_shared` by all the arms, and otherwise the arm's own.
    pub fn bound(&self, deviation: Normal, is_shared: bool, variates: &[f64], out: &mut [Block]) {
        /// Sums that are kept apart, so that no addition waits for the last.
        const APART: usize = 2;
        let (shared, sd) = ([above(deviation.mean); BLOCK], deviation.sd);
        let (pairs, last) = self.direction.as_chunks::<APART>();
        let blocks = self.means.chunks_exact(self.direction.len()).zip(&self.terms);
        let places = variates.as_chunks::<BLOCK>().0.iter().zip(out);
        dispatch!(|simd| for ((means, terms), (variates, out)) in blocks.zip(places) {
            let (rows, last_row) = means.as_chunks::<APART>();
            let mut sums = [terms.error, [0.0; BLOCK]];
            for (rows, z) in rows.iter().zip(pairs) {
                sums = [
                    simd.add_scaled(sums[0], z[0], rows[0]),
                    simd.add_scaled(sums[1], z[1], rows[1]),
                ];
            }
            if let ([row], [z]) = (last_row, last) {
                sums[0] = simd.add_scaled(sums[0], *z, *row);
            }
            let optimism = if is_shared { &shared } else { &terms.optimism };
            let mut bonuses = [0.0; BLOCK];
            for lane in 0..BLOCK {
                let widths = optimism[lane] + (sd * variates[lane]) as f32;
                bonuses[lane] = widths * terms.widest[lane];
            }
            let bonuses = simd.larger(bonuses, [0.0; BLOCK]);
            *out = simd.add_scaled(simd.add_scaled(sums[0], 1.0, sums[1]), 1.0, bonuses);
        });
    }

    /// Notes that `arm` passed in vain. Once that has cost a share of what it takes to tighten its
    /// bound, and it has learnt enough for a tighter one, this does so.
    pub fn note_miss(
        &mut self,
        arm: usize,
        belief: &Belief,
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        let (unit, dim, count) = (self.units(1.0).unit, self.direction.len(), self.counts[arm]);
        let own = &mut self.arms[arm];
        own.misses += 1;
        // Until it has seen as many contexts as they have features, some direction is as at first.
        let is_due = count >= dim as u64 && count / 5 * 4 >= own.tightened_at;
        if is_due && own.misses > dim / 8 && belief.condition() <= MAX_CONDITION {
            let widest = &mut self.terms[arm / BLOCK].widest[arm % BLOCK];
            *widest = widest.min(above(belief.widest_now(interrupt)? / unit));
            (own.tightened_at, own.misses) = (count, 0);
        }
        Ok(())
    }
}

/// A float32 that is safely above `size`, which is not negative.
fn above(size: f64) -> f32 {
    (size + RANGE.recip()) as f32 * (1.0 + MARGIN)
}
