//! Shares each row's reward among the effects during a refit.
//!
//! Each effect in turn is fitted to what the others leave, with their doubt added to the noise. It
//! passes on its forecast of each row with that row left out, so that a flexible effect cannot
//! pass off noise as signal.

use super::regression::{Estimate, Observation};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Effect(usize);

impl Effect {
    pub const SHARED: Self = Self(0);
    pub const CURVE: Self = Self(1);
    pub const LEVEL: Self = Self(2);

    /// The tastes and pairs of the id with this place among the ids.
    pub const fn id(place: usize) -> Self {
        Self(3 + place)
    }
}

pub struct Backfit {
    /// The variance of a reward about the sum of the effects.
    pub noise: f64,
    effects: usize,
    /// Each row's standardised reward, and how many rewards it stands for.
    rewards: Vec<(f64, f64)>,
    /// Each effect's forecast, row after row.
    forecasts: Vec<Estimate>,
}

impl Backfit {
    pub fn new(rows: usize, ids: usize, noise: f64) -> Self {
        let Effect(effects) = Effect::id(ids);
        let (rewards, forecasts) = (Vec::with_capacity(rows), Vec::with_capacity(rows * effects));
        Self { noise, effects, rewards, forecasts }
    }

    /// Adds a row, with its curve's forecast to start from.
    pub fn push(&mut self, reward: f64, count: f64, curve: Estimate) {
        self.rewards.push((reward, count));
        self.forecasts.extend([Estimate::default(), curve]);
        self.forecasts.resize(self.rewards.len() * self.effects, Estimate::default());
    }

    pub fn reward(&self, row: usize) -> f64 {
        self.rewards[row].0
    }

    pub fn count(&self, row: usize) -> f64 {
        self.rewards[row].1
    }

    pub fn forecast(&self, row: usize, effect: Effect) -> Estimate {
        self.forecasts[row * self.effects + effect.0]
    }

    #[inline]
    pub fn observation(&self, row: usize, effect: Effect) -> Observation {
        let (reward, count) = self.rewards[row];
        let mut seen = Observation { target: reward, noise: self.noise / count };
        for other in (0..self.effects).map(Effect).filter(|&other| other != effect) {
            seen.target -= self.forecast(row, other).mean;
            seen.noise += self.forecast(row, other).variance;
        }
        seen
    }

    /// Records a forecast that has not seen the row.
    pub fn note(&mut self, row: usize, effect: Effect, forecast: Estimate) {
        self.forecasts[row * self.effects + effect.0] = forecast;
    }

    /// Records a forecast that has seen the row, after taking the row out of it.
    pub fn note_fitted(&mut self, row: usize, effect: Effect, fitted: Estimate) {
        let Observation { target, noise } = self.observation(row, effect);
        let kept = (1.0 - fitted.variance / noise).max(1e-3);
        let mean = target - (target - fitted.mean) / kept;
        self.note(row, effect, Estimate { mean, variance: fitted.variance / kept });
    }

    /// The error of the whole sum's forecast, and its variance.
    pub fn error(&self, row: usize) -> Estimate {
        let (seen, own) = (self.observation(row, Effect::CURVE), self.forecast(row, Effect::CURVE));
        Estimate { mean: seen.target - own.mean, variance: seen.noise + own.variance }
    }

    /// What the shared effect and the curve make of a row that they have seen, and the part of its
    /// reward that no effect takes.
    pub fn split(&self, row: usize) -> (f64, f64) {
        let own = self.forecast(row, Effect::SHARED) + self.forecast(row, Effect::CURVE);
        let error = self.error(row);
        let pull = error.mean / error.variance;
        (own.mean + own.variance * pull, self.noise / self.rewards[row].1 * pull)
    }
}
