//! Notices when prediction errors stay far beyond what the scales predict.

/// A squared error counts for at most this, so that a few outliers prove nothing.
const CLIP: f64 = 25.0;
/// Only the excess of a squared error over this adds up. Its mean is 1 when the scales are right.
const ALLOWANCE: f64 = 6.0;
/// Takes at least 32 errors to reach. For a χ² variable c of one degree of freedom,
/// E exp(0.45 (min(c, `CLIP`) − `ALLOWANCE`)) < 1, so with the right scales the chance of reaching
/// it in t observations is under t · e⁻²⁷⁰.
const THRESHOLD: f64 = 600.0;
/// A model that forgets expects change. It may err for this many times as long as it remembers.
pub(crate) const ADAPTATION: f64 = 5.0;

/// Whether squared errors, each over the variance of the noise, have too large a sum for their
/// degrees of freedom.
pub(crate) fn is_misfit(sum: f64, freedom: f64) -> bool {
    sum.min(CLIP * freedom) - ALLOWANCE * freedom > THRESHOLD
}

/// Page's cumulative sum of the squared errors, each over its predicted variance.
#[derive(Debug, Clone, Copy)]
pub(super) struct Misfit {
    sum: f64,
    forgetting: f64,
    /// With forgetting, about how many observations were remembered when the sum was last 0.
    memory: f64,
}

impl Misfit {
    /// For a model that has seen `count` observations.
    pub fn new(forgetting: f64, count: u64) -> Self {
        let memory =
            if forgetting < 1.0 { (count as f64).min(1.0 / (1.0 - forgetting)) } else { 0.0 };
        Self { sum: 0.0, forgetting, memory }
    }

    #[inline]
    pub fn observe(&mut self, squared_error: f64) {
        if !self.is_evident() {
            self.sum = (self.sum + squared_error.min(CLIP) - ALLOWANCE).max(0.0);
            if self.forgetting < 1.0 && self.sum == 0.0 {
                self.memory = self.forgetting * self.memory + 1.0;
            }
        }
    }

    /// Passes over observations whose errors are unknown, and which faded the rest by `decay`.
    pub fn skip(&mut self, decay: f64) {
        if self.forgetting < 1.0 && self.sum == 0.0 {
            self.memory = decay * self.memory + (1.0 - decay) / (1.0 - self.forgetting);
        }
    }

    #[inline]
    pub fn is_evident(&self) -> bool {
        self.sum > THRESHOLD + ADAPTATION * (CLIP - ALLOWANCE) * self.memory
    }
}
