//! Noticing that rounding error has stopped a search.

/// Rounds that may pass without a new best gap.
const PATIENCE: usize = 40;

pub struct Progress {
    best_gap: f64,
    idle_rounds: usize,
}

impl Default for Progress {
    fn default() -> Self {
        Self { best_gap: f64::INFINITY, idle_rounds: 0 }
    }
}

impl Progress {
    /// Records one round's gap. A gap that is not a number counts as no progress.
    pub fn has_stalled(&mut self, gap: f64) -> bool {
        if gap < 0.99 * self.best_gap {
            (self.best_gap, self.idle_rounds) = (gap, 0);
        } else {
            self.idle_rounds += 1;
        }
        self.idle_rounds > PATIENCE
    }

    /// Rounds since the gap last fell to a new best.
    pub fn idle_rounds(&self) -> usize {
        self.idle_rounds
    }
}
