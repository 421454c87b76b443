//! Standardises rewards, and cuts back the absurd ones.

use serde::{Deserialize, Serialize};

/// A reward is trusted as an extreme once this many have gone as far.
const WITNESSES: usize = 3;
/// Rewards are cut to within this many times the trusted range of it.
const MARGIN: f64 = 3.0;

/// The lowest and the highest rewards of all time, the most extreme first.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Extremes {
    lowest: [f64; WITNESSES],
    highest: [f64; WITNESSES],
}

impl Default for Extremes {
    fn default() -> Self {
        Self { lowest: [f64::MAX; WITNESSES], highest: [f64::MIN; WITNESSES] }
    }
}

impl Extremes {
    pub fn add(&mut self, reward: f64) {
        let (mut low, mut high) = (reward, reward);
        for (lowest, highest) in self.lowest.iter_mut().zip(&mut self.highest) {
            (*lowest, low) = (lowest.min(low), lowest.max(low));
            (*highest, high) = (highest.max(high), highest.min(high));
        }
    }

    /// The bounds to cut to, after `count` rewards. They are equal only if all rewards were.
    pub fn bounds(&self, count: u64) -> (f64, f64) {
        let trusted = (count / 8).min(WITNESSES as u64 - 1) as usize;
        let mut ranges = (0..=trusted).rev().map(|rank| (self.lowest[rank], self.highest[rank]));
        let (low, high) =
            ranges.find(|(low, high)| low < high).unwrap_or((self.lowest[0], self.lowest[0]));
        (low - MARGIN * (high - low), high + MARGIN * (high - low))
    }
}

/// Welford's running mean and sum of squared deviations.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Moments {
    count: f64,
    mean: f64,
    scatter: f64,
}

impl Moments {
    pub fn add(&mut self, value: f64) {
        let before = value - self.mean;
        self.count += 1.0;
        self.mean += before / self.count;
        self.scatter += before * (value - self.mean);
    }
}

/// The units in which a fit sees rewards.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Scale {
    bounds: (f64, f64),
    pub mean: f64,
    /// The standard deviation. While it is 0, nothing can be learnt.
    pub unit: f64,
}

impl Scale {
    /// The scale of rewards that were cut to `bounds`.
    pub fn new(bounds: (f64, f64), moments: Moments) -> Self {
        Self { bounds, mean: moments.mean, unit: (moments.scatter / moments.count.max(1.0)).sqrt() }
    }

    pub fn is_flat(&self) -> bool {
        self.unit == 0.0
    }

    pub fn standardise(&self, reward: f64) -> f64 {
        // The last bound matters only if the rewards so far were all but equal.
        let standard = (cut(reward, self.bounds) - self.mean) / self.unit;
        if self.is_flat() { 0.0 } else { standard.clamp(-1e4, 1e4) }
    }

    /// How far the mean is above the lowest trusted reward, in standard units.
    pub fn height(&self) -> f64 {
        let (low, high) = self.bounds;
        -self.standardise(low + (high - low) * MARGIN / (1.0 + 2.0 * MARGIN))
    }

    pub fn restore(&self, standard: f64) -> f64 {
        self.mean + self.unit * standard
    }

    /// Whether `bounds` are so much wider or narrower than its own that a refit should not wait.
    pub fn is_outdated(&self, bounds: (f64, f64)) -> bool {
        let (old, new) = (self.bounds.1 - self.bounds.0, bounds.1 - bounds.0);
        new > 2.0 * old || old > 2.0 * new
    }

    pub fn is_sound(&self) -> bool {
        self.mean.is_finite() && (0.0..f64::INFINITY).contains(&self.unit)
    }
}

pub fn cut(reward: f64, (low, high): (f64, f64)) -> f64 {
    reward.max(low).min(high)
}
