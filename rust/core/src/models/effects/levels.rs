//! Each arm's level: a random walk in the count of rewards, which follows drift.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::backfit::{Backfit, Effect};
use super::history::Row;
use super::pace::Pace;
use super::regression::{Estimate, Observation};

/// The variances that a level may gain with each reward. A refit takes the likeliest.
const RATES: [f64; 6] = [0.0, 1e-7, 1e-6, 1e-5, 1e-4, 1e-3];

/// On top of that, it gains about this over t + 1,000 at time t. The gain halves by `FADE`, when
/// there are rows enough to tell a true rate, and then keeps falling.
const LEAST_RATE: f64 = 0.01;
const FADE: f64 = 1e5;

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Level {
    belief: Estimate,
    /// The time of that belief.
    pub time: u64,
}

impl Level {
    /// The variance that a level gains from `self.time` to `time` whatever its rate, so that an
    /// arm that was poor long ago is tried again.
    #[inline]
    fn least_gain(&self, time: u64) -> f64 {
        let (then, now) = (self.time as f64 + 1000.0, time as f64 + 1000.0);
        LEAST_RATE * (now - then).max(0.0) / (now * then).sqrt() / (1.0 + now / FADE)
    }

    /// The belief at `time`, which is no earlier than its own.
    #[inline]
    pub fn at(&self, time: u64, rate: f64) -> Estimate {
        let gain = rate * time.saturating_sub(self.time) as f64 + self.least_gain(time);
        Estimate { mean: self.belief.mean, variance: (self.belief.variance + gain).min(1.0) }
    }

    /// Kalman's update of the belief `before`, which was for `time`.
    #[inline]
    pub fn after(before: Estimate, time: u64, seen: Observation) -> Self {
        let gain = before.variance / (before.variance + seen.noise);
        let mean = before.mean + gain * (seen.target - before.mean);
        Self { belief: Estimate { mean, variance: gain * seen.noise }, time }
    }

    pub fn rescaled(self, ratio: f64) -> Self {
        Self { belief: self.belief.rescaled(ratio), ..self }
    }

    pub fn is_sound(&self) -> bool {
        self.belief.is_sound()
    }
}

/// Where the levels stood before the recent rows, by slot.
pub type Starts = BTreeMap<u32, Level>;

/// One arm's recent rows, in order, and its level before them.
pub struct Track<'a> {
    pub start: Level,
    pub rows: &'a [usize],
}

impl Track<'_> {
    /// Runs the filter, notes its forecasts, and returns the level that it ends with.
    pub async fn follow(
        &self,
        rate: f64,
        all: &[Row],
        backfit: &mut Backfit,
        pace: &mut Pace,
    ) -> Level {
        let mut level = self.start;
        for &row in self.rows {
            let forecast = level.at(all[row].time, rate);
            backfit.note(row, Effect::LEVEL, forecast);
            level = Level::after(forecast, all[row].time, backfit.observation(row, Effect::LEVEL));
            pace.spend(50).await;
        }
        level
    }
}

/// The rate whose forecasts are likeliest. A faster one must do clearly better.
pub async fn likeliest_rate(
    tracks: &[Track<'_>],
    all: &[Row],
    backfit: &Backfit,
    pace: &mut Pace,
) -> f64 {
    let mut costs: [f64; RATES.len()] = std::array::from_fn(|i| 2.0 * i as f64);
    for track in tracks {
        let mut levels = [track.start; RATES.len()];
        for &row in track.rows {
            let (time, seen) = (all[row].time, backfit.observation(row, Effect::LEVEL));
            for ((level, cost), rate) in levels.iter_mut().zip(&mut costs).zip(RATES) {
                let forecast = level.at(time, rate);
                let total = forecast.variance + seen.noise;
                *cost += total.ln() + (seen.target - forecast.mean).powi(2) / total;
                *level = Level::after(forecast, time, seen);
            }
            pace.spend(120).await;
        }
    }
    let best = costs.into_iter().zip(RATES).min_by(|a, b| a.0.total_cmp(&b.0));
    best.map_or(0.0, |(_, rate)| rate)
}
