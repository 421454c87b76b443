//! What it takes to bound every arm's score without solving with its factor.
//!
//! For a context whose scaled form is z, an arm's mean is ⟨z, β⟩ and its variance is zᵀ C z. If z
//! ends in the 1 of an intercept, let z = (x, 1) and let (c, c₀) be the last row of C. Then
//!
//! zᵀ C z ≤ λ ‖x‖² + 2 ⟨x, c⟩ + c₀,
//!
//! where λ is at least the largest eigenvalue of the rest of C. Without an intercept x = z, and the
//! first term is all. The βs and the rows lie side by side in float32, so each gives one product for
//! all the arms. λ starts as the prior's variance, and is worked out for an arm that keeps passing
//! in vain. Observations only lower the eigenvalue, so an old λ still holds.

use crate::kernels::aligned::Aligned;
use crate::kernels::{BLOCK, Simd, dispatch};
use crate::linalg::{Dense, dot};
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
const RANGE: f64 = 1e12;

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
    /// Likewise (2c, c₀), if there is an intercept.
    last_rows: Vec<Block>,
    terms: Vec<Terms>,
    /// A scaled context or a β, and that context at length 1.
    vector: Aligned,
    direction: Vec<f32>,
    /// ‖x‖² at that length.
    slope_share: f32,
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
    /// Likewise for the product with the last row.
    row_error: Block,
    /// λ.
    eigenvalue: Block,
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
        resize(&mut self.last_rows, if self.scaling.is_some() { blocks * dim } else { 0 })?;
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
        let (terms, vector, own) = (&mut self.terms[block], &mut self.vector, &mut self.arms[arm]);
        terms.optimism[lane] = above(rule.deviation(&belief, n_arms)?.mean);
        if own.stamp == Some(belief.stamp) {
            return Ok(());
        }
        let (gaussian, place) = (belief.gaussian, block * dim..(block + 1) * dim);
        let prior = gaussian.scales.prior_sd.powi(2);
        vector.clear_to(dim)?;
        gaussian.mean_into(vector);
        let is_bounded = dot(vector, vector).max(prior) < RANGE * RANGE
            && belief.condition() <= MAX_CONDITION
            && belief.scaling == self.scaling.as_ref();
        if !is_bounded {
            vector.fill(0.0);
        }
        let error = store(vector, &mut self.means[place.clone()], lane);
        terms.error[lane] = if is_bounded { error } else { f32::INFINITY };
        if let (true, Some(rows)) = (is_bounded, self.last_rows.get_mut(place)) {
            vector.fill(0.0);
            vector[dim - 1] = 2.0;
            gaussian.apply_covariance(vector);
            vector[dim - 1] /= 2.0;
            terms.row_error[lane] = store(vector, rows, lane);
        }
        let (old, prior) = (own.stamp.replace(belief.stamp), above(prior.min(RANGE * RANGE)));
        let eigenvalue = &mut terms.eigenvalue[lane];
        *eigenvalue = match old.and_then(|old| belief.stamp.growth_since(&old)) {
            Some(1.0) => *eigenvalue,
            Some(growth) => above(growth * growth * f64::from(*eigenvalue)),
            None => f32::INFINITY,
        };
        if *eigenvalue > prior {
            (*eigenvalue, own.tightened_at) = (prior, 0);
        }
        Ok(())
    }

    /// Takes the context that [`Self::bound`] is about. Gives nothing if its size is too extreme.
    pub fn aim(&mut self, first: &Belief, contexts: Rows, case: usize) -> Result<Option<Units>> {
        first.read_scaled(contexts, case, &mut self.vector)?;
        let length = dot(&self.vector, &self.vector).sqrt();
        let (level, unit) = self.scaling.as_ref().map_or((0.0, 1.0), |own| (own.level, own.unit));
        let (units, per_length) = (Units { level, unit: unit * length }, length.recip());
        let intercept_share = f64::from(self.scaling.is_some()) * per_length * per_length;
        self.slope_share = above(1.0 - intercept_share + 1e-15);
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
        let (shared, sd, z) = ([above(deviation.mean); BLOCK], deviation.sd, &self.direction[..]);
        let mut last_rows = self.last_rows.chunks_exact(z.len());
        let blocks = self.means.chunks_exact(z.len()).zip(&self.terms);
        let places = variates.as_chunks::<BLOCK>().0.iter().zip(out);
        dispatch!(|simd| for ((means, terms), (variates, out)) in blocks.zip(places) {
            let mut variances = simd.add_scaled([0.0; BLOCK], self.slope_share, terms.eigenvalue);
            if let Some(rows) = last_rows.next() {
                let products = product(simd, terms.row_error, rows, z);
                variances = simd.add_scaled(variances, z[z.len() - 1], products);
            }
            let optimism = if is_shared { &shared } else { &terms.optimism };
            let mut bonuses = [0.0; BLOCK];
            for lane in 0..BLOCK {
                let widths = optimism[lane] + (sd * variates[lane]) as f32;
                bonuses[lane] = widths * variances[lane].sqrt();
            }
            let bonuses = simd.larger(bonuses, [0.0; BLOCK]);
            *out = product(simd, simd.add_scaled(terms.error, 1.0, bonuses), means, z);
        });
    }

    /// Notes that `arm` passed in vain. Once that has cost a share of what it takes to work out λ,
    /// and the arm has learnt enough for a smaller one, this does so.
    pub fn note_miss(
        &mut self,
        arm: usize,
        belief: &Belief,
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        let (slopes, count, own) = (belief.dim(), self.counts[arm], &mut self.arms[arm]);
        own.misses += 1;
        // Until it has seen more contexts than they have features, some direction is as at first.
        let is_due = count > slopes as u64 && count / 5 * 4 >= own.tightened_at;
        if is_due && own.misses > slopes / 8 && belief.condition() <= MAX_CONDITION {
            let whole = belief.gaussian.covariance_matrix(interrupt)?;
            let rest = Dense::from_fn(slopes, slopes, |i, j| whole.row(i)[j])?;
            let eigenvalue = &mut self.terms[arm / BLOCK].eigenvalue[arm % BLOCK];
            *eigenvalue = eigenvalue.min(above(rest.eigenvalue_bound(interrupt)?));
            (own.tightened_at, own.misses) = (count, 0);
        }
        Ok(())
    }
}

/// Puts `vector` in one lane of `rows`, and returns the most by which its [`product`] with a
/// direction of length 1 can be off.
fn store(vector: &[f64], rows: &mut [Block], lane: usize) -> f32 {
    rows.iter_mut().zip(vector).for_each(|(row, &value)| row[lane] = value as f32);
    let share = f64::from(MARGIN) + rows.len() as f64 * f64::from(f32::EPSILON);
    above(share * dot(vector, vector).sqrt())
}

/// `start` plus the sum of `rows`, weighted by `z`.
#[inline(always)]
fn product<S: Simd>(simd: S, start: Block, rows: &[Block], z: &[f32]) -> Block {
    // Two sums, so that no addition waits for the last.
    let ((pairs, last), (weights, last_weight)) = (rows.as_chunks::<2>(), z.as_chunks::<2>());
    let (mut even, mut odd) = ([0.0; BLOCK], [0.0; BLOCK]);
    for (rows, z) in pairs.iter().zip(weights) {
        (even, odd) = (simd.add_scaled(even, z[0], rows[0]), simd.add_scaled(odd, z[1], rows[1]));
    }
    if let ([row], [z]) = (last, last_weight) {
        even = simd.add_scaled(even, *z, *row);
    }
    simd.add_scaled(start, 1.0, simd.add_scaled(even, 1.0, odd))
}

/// A float32 that is safely above `size`, which is not negative.
fn above(size: f64) -> f32 {
    (size + (RANGE * RANGE).recip()) as f32 * (1.0 + MARGIN)
}
