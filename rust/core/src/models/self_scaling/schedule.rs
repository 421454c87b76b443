//! When the next refit is due. It depends on the observations alone, not on how they were batched.

use super::Part;

#[derive(Debug, Clone, Copy)]
pub(super) struct Schedule {
    /// The observations of all the parts, now and at the last refit.
    pub count: u64,
    fitted_count: u64,
    /// The most observations between refits, which is about as many as are remembered.
    longest_gap: u64,
    /// The least and greatest reward.
    low: f64,
    high: f64,
}

impl Schedule {
    pub fn of(parts: &[Part]) -> Self {
        let empty = Self {
            count: 0,
            fitted_count: 0,
            longest_gap: u64::MAX,
            low: f64::MAX,
            high: f64::MIN,
        };
        parts.iter().fold(empty, Self::with)
    }

    pub fn with(self, Part { moments, fit }: &Part) -> Self {
        let (reward, forgetting) = (moments.means.len() - 1, fit.posterior.scales().forgetting);
        Self {
            count: self.count.saturating_add(moments.count),
            fitted_count: self.fitted_count.saturating_add(fit.count),
            // The margin makes up for rounding, as in 1 / (1 − 0.99).
            longest_gap: self.longest_gap.min(((1.0 + 1e-9) / (1.0 - forgetting)) as u64),
            low: self.low.min(moments.low[reward]),
            high: self.high.max(moments.high[reward]),
        }
    }

    /// Whether two rewards have differed.
    #[inline]
    pub fn is_informed(&self) -> bool {
        self.low < self.high
    }

    /// Whether the next observation may bring a refit.
    #[inline]
    pub fn is_near(&self) -> bool {
        let gap = self.fitted_count.div_ceil(2).max(2).min(self.longest_gap);
        !self.is_informed() || self.count - self.fitted_count >= gap - 1
    }

    /// Counts an observation, and says whether a refit follows it.
    #[inline]
    pub fn advance(&mut self, reward: f64, weight: f64) -> bool {
        let is_new = weight > 0.0 && !(self.low..=self.high).contains(&reward);
        let is_due = if self.is_informed() { self.is_near() } else { is_new };
        if is_new {
            (self.low, self.high) = (self.low.min(reward), self.high.max(reward));
        }
        self.count = self.count.saturating_add(1);
        if is_due {
            self.fitted_count = self.count;
        }
        is_due
    }
}
