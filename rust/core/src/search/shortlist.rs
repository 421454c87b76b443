//! Reuses work between searches whose directions are close, as a settled posterior's draws are.
//!
//! The arms that score best under an anchor θₐ are kept in order. For any θ, any α ≥ 0 and
//! δ = θ − α θₐ, an arm with coordinates y in the [`Frame`] has
//!
//! ⟨x, θ⟩ ≤ α ⟨x, θₐ⟩ + ⟨centre, δ⟩ + ‖y‖ ‖scale · δ‖,
//!
//! so a search can walk down that order, and stop where the bound falls under its best score.
//!
//! With a bonus of β widths, the list is ordered by ⟨x, θₐ⟩ + βₐ widths. An observation never
//! widens an arm, so the same bound holds for any α ≥ β / βₐ.
//!
//! When to renew the anchor is a heuristic, and affects only speed.

use super::extent::{Extent, rounding};
use super::last_screen::LastScreen;
use super::screen::{Frame, MARGIN, Screen};
use crate::Result;
use crate::kernels::LANES;
use crate::kernels::aligned::Aligned;
use crate::search::active_rows::Slots;
use crate::search::ranking::Ranking;

/// The list holds one arm in this many. Walking further would cost as much as the screen.
pub(super) const SHARE: usize = 32;
/// What scoring one listed arm costs, in units of one screened arm.
pub(super) const VISIT: usize = 12;
/// What a renewal costs, in screens of all the arms.
const RENEWAL: usize = 16;
/// How far each search moves the trend.
const PULL: f64 = 1.0 / 16.0;

#[derive(Debug, Default)]
pub(super) struct Shortlist {
    /// Best first, with their scores under the anchor.
    pub slots: Vec<u32>,
    pub scores: Vec<f64>,
    /// The list says nothing about the arms from this slot on.
    pub covers: usize,
    pub anchor: Aligned,
    /// βₐ, divided by whatever the widths may have grown since.
    optimism: f64,
    /// What an optimistic search tries next.
    pub last_screen: LastScreen,
    /// Where a renewal collects the list.
    pub ranking: Ranking,
    /// A moving average of the directions asked for, each of length 1 in the frame.
    trend: Aligned,
    /// The cost of searches since the last renewal.
    spent: usize,
    /// Searches that the list has settled since then.
    pub hits: usize,
    /// Whether it settled the last one.
    pub is_serving: bool,
    /// Whether a new list is worth making.
    pub is_due: bool,
    /// How many lists in a row did not repay their cost. Each doubles the wait for the next.
    failures: u32,
}

/// Turns a score under the anchor into a bound on the score under θ.
pub(super) struct Drift {
    pub stretch: f64,
    pub slack: f64,
}

impl Drift {
    /// Its stretch is at least `least`.
    pub fn between(
        anchor: &Aligned,
        theta: &Aligned,
        least: f64,
        screen: &Screen,
        extent: &Extent,
    ) -> Self {
        let Frame { centre, scale, .. } = &*screen.frame;
        let (mut along, mut squares) = (0.0, 0.0);
        for ((theta, anchor), scale) in theta.iter().zip(anchor.iter()).zip(scale.iter()) {
            along += (theta * scale) * (anchor * scale);
            squares += (anchor * scale).powi(2);
        }
        let stretch = (along / squares).max(least);
        let (mut shift, mut distance) = (0.0, 1e-300);
        for (j, (theta, anchor)) in theta.iter().zip(anchor.iter()).enumerate() {
            let delta = theta - stretch * anchor;
            shift += centre[j] * delta;
            distance += (scale[j] * delta).powi(2);
        }
        let reach = extent.reach(theta) + stretch * extent.reach(anchor);
        Self {
            stretch,
            slack: shift + screen.radius() * distance.sqrt() + rounding(reach, theta.len()),
        }
    }

    pub fn bound(&self, anchored: f64) -> f64 {
        self.stretch * anchored + self.slack
    }
}

impl Shortlist {
    /// Allows for widths that have grown by up to this factor.
    pub fn widen(&mut self, growth: f64) {
        self.optimism /= growth;
    }

    pub(super) fn drift(
        &self,
        theta: &Aligned,
        optimism: f64,
        screen: &Screen,
        extent: &Extent,
    ) -> Drift {
        let least = if optimism > 0.0 { optimism / self.optimism * (1.0 + MARGIN) } else { 0.0 };
        Drift::between(&self.anchor, theta, least, screen, extent)
    }

    /// Allows for a search that cost this much less than a screen, without the list.
    pub(super) fn discount(&mut self, saving: usize) {
        self.spent = self.spent.saturating_sub(saving);
    }

    /// Records a search of `n_arms` that the list settled by `visits`, or did not settle.
    /// Returns whether a new list is now worth making.
    pub(super) fn record(
        &mut self,
        theta: &[f64],
        frame: &Frame,
        n_arms: usize,
        visits: Option<usize>,
    ) -> Result<bool> {
        let length = |v: &[f64]| {
            let mut squares = [0.0; LANES];
            for (v, scale) in v.as_chunks::<LANES>().0.iter().zip(frame.scale.groups()) {
                for lane in 0..LANES {
                    squares[lane] += (v[lane] * scale[lane]).powi(2);
                }
            }
            squares.iter().sum::<f64>().sqrt()
        };
        if self.trend.is_empty() {
            self.trend = Aligned::zeros(theta.len())?;
        }
        let pull = PULL / length(theta);
        if pull.is_normal() && theta.iter().fold(true, |all, t| all & ((pull * t).abs() < 1e300)) {
            self.trend.iter_mut().zip(theta).for_each(|(t, theta)| *t += pull * theta - PULL * *t);
        }
        self.is_serving = visits.is_some();
        self.hits += usize::from(self.is_serving);
        self.spent += visits.map_or(n_arms, |visits| visits * VISIT);
        // Waiting for four renewals' worth of work keeps their cost under a quarter of the total.
        let due = self.spent >= (4 * RENEWAL * n_arms) << self.failures;
        self.is_due = due && length(&self.trend) > 0.95;
        Ok(self.is_due)
    }

    /// Empties the list and moves the anchor: to the trend, or with a bonus to θ itself, which then
    /// is a mean and not a draw.
    pub fn move_anchor(&mut self, theta: &[f64], optimism: f64) -> Result<()> {
        let failed = !self.slots.is_empty() && self.hits < RENEWAL;
        self.failures = if failed { (self.failures + 1).min(4) } else { 0 };
        (self.spent, self.hits, self.is_due) = (0, 0, false);
        self.slots.clear();
        self.scores.clear();
        self.anchor.clear_to(self.trend.len())?;
        self.anchor.copy_from_slice(if optimism > 0.0 { theta } else { &self.trend });
        self.optimism = optimism;
        Ok(())
    }

    /// Takes the ranked arms, but for those from slot `covers` on.
    pub fn fill(&mut self, slots: &Slots, covers: usize) -> Result<()> {
        let ranked = self.ranking.finish()?;
        self.slots.try_reserve(ranked.len())?;
        self.scores.try_reserve(ranked.len())?;
        for entry in ranked {
            if let Some(slot) = slots.of_row(entry.row as usize).filter(|&slot| slot < covers) {
                self.slots.push(slot as u32);
                self.scores.push(entry.score);
            }
        }
        // A new list is tried before it is judged.
        (self.covers, self.is_serving) = (covers, true);
        Ok(())
    }
}
