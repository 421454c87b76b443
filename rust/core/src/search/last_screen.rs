//! Reuses one screen for the optimistic searches that follow it.
//!
//! An observation moves the mean of θ only a little, so the screen's bounds on the arms' means still
//! hold, with the slack of a [`Drift`]. They take four bytes an arm, whatever the number of features.
//! A [`Shortlist`](super::shortlist::Shortlist) is quicker still, but costs many screens to make, and
//! so pays only once θ has all but stopped.
//!
//! When to screen again is a heuristic, and affects only speed.

use super::extent::Extent;
use super::screen::{Bounds, Direction, QuantizedTheta, Screen};
use super::searcher::check;
use super::shortlist::{Drift, VISIT};
use super::sweep::{RUN, Scratch, Sweep};
use crate::kernels::aligned::Aligned;
use crate::search::ranking::Ranking;
use crate::{Interrupt, Result};

/// The bounds are given up once they pass one arm in this many, and within a search at twice that.
const SHARE: usize = 64;
/// Bounds that served fewer searches than this did not repay keeping them.
const WORTHWHILE: usize = 3;
const LONGEST_WAIT: usize = 64;

#[derive(Debug, Default)]
pub(super) struct LastScreen {
    /// Upper bounds on ⟨x, `anchor`⟩, in the units of `quantized`.
    means: Bounds,
    anchor: Aligned,
    quantized: QuantizedTheta,
    /// The searches that they have served, unless they have been given up.
    served: Option<usize>,
    /// Searches to go before the next attempt, and how many there were after the last failure.
    wait: usize,
    last_wait: usize,
}

impl LastScreen {
    /// Offers the slots that could enter the ranking, in order, for as long as that is quicker than
    /// a screen. Returns the slot that it got to, and what that cost in screened arms.
    pub fn offer(
        &mut self,
        sweep: Sweep,
        (screen, extent): (&Screen, &Extent),
        theta: &Aligned,
        ranking: &mut Ranking,
        Scratch { scorer, bounds, passed, .. }: &mut Scratch,
        interrupt: &mut Interrupt,
    ) -> Result<(usize, usize)> {
        let (is_stale, dim) = (self.served.is_none(), sweep.arms.dim());
        let Some(bonus) = sweep.bonus else { return Ok((0, 0)) };
        if is_stale && !self.renew(screen, theta, check(extent, theta)?)? {
            return Ok((0, 0));
        }
        let (len, mut done, mut scored) = (self.means.run().end, 0, 0);
        let drift = Drift::between(&self.anchor, theta, 0.0, screen, extent);
        if let Some(moved) = self.quantized.moved(drift.stretch, drift.slack, bonus.optimism) {
            while done < len && scored <= 2 * len / SHARE {
                let run = done..len.min(done + RUN);
                bounds.copy_adding(&self.means, run.clone(), &moved, bonus.width_bounds)?;
                bounds.strike_all_but(sweep.eligible);
                passed.clear();
                if !sweep.sift(bounds, &moved, ranking, passed, scorer)? {
                    bounds.sift(moved.level(ranking.floor()), usize::MAX, passed);
                }
                sweep.listed(passed, ranking, scorer)?;
                interrupt.spend(RUN + passed.len() * dim * dim)?;
                (done, scored) = (run.end, scored + passed.len());
            }
        }
        self.record(done == len && scored <= len / SHARE);
        Ok((
            done,
            usize::from(is_stale) * len + done * 4 / screen.bytes_per_arm().max(4) + scored * VISIT,
        ))
    }

    /// Screens the means, unless it is too soon after a failure. Returns whether it did.
    fn renew(&mut self, screen: &Screen, theta: &Aligned, rounding: f64) -> Result<bool> {
        self.wait = self.wait.saturating_sub(1);
        let direction = Direction { theta: theta.groups(), optimism: 0.0, rounding };
        if self.wait > 0 || !screen.aim(direction, &mut self.quantized)? {
            return Ok(false);
        }
        self.anchor.clear_to(theta.len())?;
        self.anchor.copy_from_slice(theta);
        screen.bound(&self.quantized, 0..screen.len(), &[], &mut self.means)?;
        self.served = Some(0);
        Ok(true)
    }

    fn record(&mut self, is_tight: bool) {
        let served = self.served.unwrap_or(0) + 1;
        self.served = is_tight.then_some(served);
        if !is_tight {
            let longer = (2 * self.last_wait).clamp(1, LONGEST_WAIT);
            self.last_wait = if served < WORTHWHILE { longer } else { 0 };
            self.wait = self.last_wait;
        }
    }
}
