//! Notices when prediction errors stay far beyond what the scales predict.

/// A squared error counts for at most this, so that a few outliers prove nothing.
const CLIP: f64 = 25.0;
/// Only the excess of a squared error over this adds up. Its mean is 1 when the scales are right.
const ALLOWANCE: f64 = 6.0;
/// Takes at least 32 errors to reach. For a χ² variable c of one degree of freedom,
/// E exp(0.45 (min(c, `CLIP`) − `ALLOWANCE`)) < 1, so with the right scales the chance of reaching
/// it in t observations is under t · e⁻²⁷⁰.
const THRESHOLD: f64 = 600.0;

/// Page's cumulative sum of the squared errors, each over its predicted variance.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Misfit {
    sum: f64,
}

impl Misfit {
    #[inline]
    pub fn observe(&mut self, squared_error: f64) {
        if !self.is_evident() {
            self.sum = (self.sum + squared_error.min(CLIP) - ALLOWANCE).max(0.0);
        }
    }

    pub fn is_evident(&self) -> bool {
        self.sum > THRESHOLD
    }
}
