//! When the next refit is due. It depends on the observations alone, not on how they were batched.

use super::moments::Moments;
use super::refit::Pooled;

/// A refit is due once the rewards' variance has changed by this share, beyond chance.
const TOLERANCE: f64 = 0.04;
const CHANCE: f64 = 32.0;
/// A large model, whose refits cost more, tolerates up to this share more.
const MOST_FOR_COST: f64 = 0.16;

/// How far the rewards since the last refit have been from those before it. Old data that are
/// sorted by reward would otherwise leave the noise far too small.
#[derive(Debug, Clone, Copy)]
pub struct Drift {
    /// The rewards' mean at the refit, and their standard deviation at a weight of 1.
    pub level: f64,
    pub sd: f64,
    /// The sum since of w ((y − `level`) / `sd`)² − 1.
    pub sum: f64,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Schedule {
    /// The observations of all the parts, now and at the last refit.
    pub count: u64,
    fitted_count: u64,
    /// Whether two rewards have differed.
    pub is_informed: bool,
    pub drift: Drift,
    /// The most observations between refits, which is about as many as are remembered.
    longest_gap: u64,
    /// The features of all the parts. A refit is about as much work as that many updates.
    coefficients: usize,
    /// The count, and the drift, at which a refit is due.
    due_at: u64,
    most_drift: f64,
    precision: f64,
}

impl Schedule {
    /// For a model that has no parts yet.
    pub fn new(drift: Drift) -> Self {
        Self {
            count: 0,
            fitted_count: 0,
            is_informed: false,
            drift,
            longest_gap: u64::MAX,
            coefficients: 0,
            due_at: 0,
            most_drift: 0.0,
            precision: 0.0,
        }
    }

    /// Allows for one more part, which had `fitted_count` observations at the last refit.
    pub fn add_part(&mut self, part: &Moments, fitted_count: u64, forgetting: f64) {
        self.count = self.count.saturating_add(part.count);
        self.fitted_count = self.fitted_count.saturating_add(fitted_count);
        // The margin makes up for rounding, as in 1 / (1 − 0.99).
        self.longest_gap = self.longest_gap.min(((1.0 + 1e-9) / (1.0 - forgetting)) as u64);
        self.coefficients += part.means.len() - 1;
        self.set_limits();
    }

    fn set_limits(&mut self) {
        let gap = self.fitted_count.div_ceil(2).max(2).min(self.longest_gap);
        let remembered = self.fitted_count.min(self.longest_gap) as f64;
        self.due_at = self.fitted_count.saturating_add(gap);
        let for_cost = (self.coefficients as f64).min(MOST_FOR_COST * remembered);
        self.most_drift = TOLERANCE * remembered + CHANCE + for_cost;
        self.precision = self.drift.sd.powi(-2);
    }

    /// Starts again from a refit on `parts`.
    pub fn restart(&mut self, parts: &[&Moments], is_informed: bool) {
        let all = Pooled::of(parts);
        let reward = all.column(parts[0].means.len() - 1);
        let sd = reward.spread() * all.mean_weight().sqrt();
        self.drift = Drift { level: reward.mean, sd, sum: 0.0 };
        (self.fitted_count, self.is_informed) = (self.count, is_informed);
        self.set_limits();
    }

    /// Whether the next observation is likely to bring a refit.
    #[inline]
    pub fn is_near(&self) -> bool {
        !self.is_informed || self.count >= self.due_at - 1
    }

    #[inline(always)]
    pub fn is_due(&self) -> bool {
        self.is_informed & ((self.count >= self.due_at) | (self.drift.sum.abs() > self.most_drift))
    }

    /// Counts an observation, and says whether a refit follows it.
    #[inline(always)]
    pub fn advance(&mut self, reward: f64, weight: f64) -> bool {
        self.count = self.count.saturating_add(1);
        if self.is_informed & (weight > 0.0) {
            self.drift.sum += weight * (reward - self.drift.level).powi(2) * self.precision - 1.0;
        }
        self.is_due()
    }

    /// Allows for the rewards behind `moments`, whose count has been allowed for.
    pub fn add_rewards(&mut self, moments: &Moments) {
        if self.is_informed {
            let squares = moments.squares_about(moments.means.len() - 1, self.drift.level);
            self.drift.sum += squares * self.precision - moments.rows;
        }
    }
}
