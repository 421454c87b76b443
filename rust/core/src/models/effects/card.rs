//! What has been worked out about one arm's own effects in one context.

use std::cmp::Ordering;

use super::covariance::Query;
use super::fit::{Arm, Fit};
use super::regression::{Estimate, Workspace};
use super::taste::Taste;

/// An arm's own errors outweigh those of all arms once it has this many rows.
const POOLED_ROWS: f64 = 8.0;
/// However well an arm has been forecast, its curve keeps this share of the usual doubt.
const LEAST_SCALE: f64 = 0.2;
/// The share of what growing centres miss that counts as doubt. With all of it, exploration goes on
/// for long where contexts are varied.
const MISSED: f64 = 0.3;
/// That share grows by up to this, as an arm falls short of an even share of the rewards.
const NEGLECT: f64 = 0.5;
/// With fewer arms than this, those that have had few rewards get more chances.
pub const FEW_ARMS: usize = 50;
/// Such an arm gains up to this many times the variance of the mean of its rewards, and less
/// if it has few rivals.
const LUCK: f64 = 1.6;

/// Turns a mean and a standard deviation into a score.
#[derive(Debug, Clone, Copy)]
pub struct Rule {
    pub optimism: f64,
    /// The mean that stands for the lowest reward. A forecast below it only comes of extrapolating,
    /// and would keep an arm from ever being tried there.
    pub least: f64,
}

impl Rule {
    #[inline(always)]
    fn score(self, mean: f64, width: f64) -> f64 {
        (if mean > self.least { mean } else { self.least }) + self.optimism * width
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Card {
    /// Its level and its pairs.
    rest: Estimate,
    /// What the curve's variance is multiplied by.
    scale: f64,
    /// The weight of what its centres miss.
    missed: f64,
    /// The mean and the standard deviation, or upper bounds on them.
    pub mean: f64,
    pub width: f64,
    pub known: Known,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Known {
    #[default]
    Neither,
    Mean,
    Both,
}

impl Card {
    /// The card of the arm in `slot`, or with none, of any arm that was never shown.
    #[inline]
    pub fn new(
        fit: &Fit,
        arm: &Arm,
        slot: Option<u32>,
        query: &Query,
        tastes: &mut [Taste],
    ) -> Self {
        let mut rest = arm.level.at(fit.time, fit.basis.rate);
        for taste in tastes {
            rest = rest + taste.pair_effect(slot, &fit.catalogue);
        }
        // An arm whose forecasts have erred more than the others' is more doubtful than they are.
        let pooled = fit.basis.misfit;
        let scale = (arm.misfit + POOLED_ROWS * pooled) / (arm.rows + POOLED_ROWS);
        let scale = scale.max(LEAST_SCALE * pooled);
        let mean = rest.mean + arm.curve.highest_mean(query);
        // An arm that failed in its first few contexts may be the best in others, so it must come
        // to be tried wherever no other arm is known to be good.
        let share = arm.pulls * fit.catalogue.live as f64 / fit.time.max(1) as f64;
        let missed =
            if arm.curve.size() == 0 { 1.0 } else { MISSED + NEGLECT * (1.0 - share).max(0.0) };
        if fit.catalogue.live < FEW_ARMS {
            // A run of bad luck must not pass for proof, and among few arms there is time to check.
            let rivals = 1.0 - 1.0 / fit.catalogue.live.max(1) as f64;
            let shortfall = (1.0 - share).max(0.0) * rivals * rivals;
            rest.variance += LUCK * fit.basis.noise * shortfall / (arm.pulls + POOLED_ROWS);
        }
        let width = (rest.variance + scale * missed.max(1.0) * query.variance).sqrt();
        Self { rest, scale, missed, mean, width, known: Known::Neither }
    }

    /// The most that the score can be. Once both are known, it is the score.
    #[inline(always)]
    pub fn highest(&self, along: f64, rule: Rule) -> f64 {
        rule.score(along + self.mean, self.width)
    }

    /// A distance along the direction, up to which the score is under `floor`.
    pub fn bar(&self, floor: f64, rule: Rule) -> f64 {
        let bar = floor - self.mean - rule.optimism * self.width - 1e-9;
        if self.highest(bar, rule) < floor { bar } else { f64::NEG_INFINITY }
    }

    /// The least that the score can be, once the mean is known.
    pub fn lowest(&self, along: f64, rule: Rule) -> f64 {
        rule.score(along + self.mean, self.rest.variance.sqrt())
    }

    /// Works out the mean, or if that is known, the width.
    pub fn refine(&mut self, arm: &Arm, query: &Query, work: &mut Workspace) {
        if self.known == Known::Neither {
            (self.mean, self.known) = (self.rest.mean + arm.curve.mean(query), Known::Mean);
        } else {
            let (own, missed) = arm.curve.variances(query, work);
            let variance = self.rest.variance + self.scale * (own + self.missed * missed);
            (self.width, self.known) = (variance.sqrt().min(self.width), Known::Both);
        }
    }
}

/// An arm whose score may be among the best. They are ordered by an upper bound on that score.
#[derive(Debug, Clone, Copy)]
pub struct Contender {
    pub highest: f64,
    /// How far its profile lies along the direction.
    pub along: f64,
    pub slot: u32,
}

impl Ord for Contender {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        self.highest.total_cmp(&other.highest)
    }
}

impl PartialOrd for Contender {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Contender {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Contender {}
