//! The policies that decide every round.
//!
//! A linear policy is one of the [`shapes`], which holds a [`Model`](crate::models::Model) and one
//! of the [`rules`]. A [`Policy`] only ranks arms; [`Selector`] turns that into every kind of choice
//! that callers ask for. A [`Learner`] also takes rewards by row, so that a [`Simulation`] can play
//! it. A policy borrows its parts for one call, since callers may share them.

mod gaussian;
mod learner;
mod lingape;
mod lottery;
mod normals;
pub mod rules;
mod selector;
pub mod shapes;
mod simulation;
#[cfg(test)]
mod tests;
mod uniform;

use std::ops::Range;

pub use gaussian::{Averages, GaussianTs, SavedOutliers};
pub use learner::{Learner, Pulls, Verdict};
pub use lingape::{GapSearch, LinGapE};
pub use lottery::Starved;
pub use selector::{Selector, Slate};
pub use simulation::{Noise, Simulation};
pub use uniform::Uniform;

use crate::search::active_rows::{ActiveRows, Eligible};
use crate::search::ranking::Ranking;
use crate::{Interrupt, Random, Result};

/// What decides a policy's choice.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Chance {
    /// Scores that are drawn at random.
    Draws,
    /// Fixed scores, with chance only among those that tie.
    Ties,
    /// Nothing: all arms are equally likely.
    Even,
}

/// Ranks arms.
pub trait Policy: Send {
    fn active_rows(&self) -> &ActiveRows;

    /// About how many multiply-adds a choice may take.
    fn work(&self) -> usize;

    fn chance(&self) -> Chance;

    /// Offers `ranking` every eligible arm that could enter it.
    fn rank(
        &mut self,
        eligible: &Eligible,
        random: &mut Random,
        ranking: &mut Ranking,
        interrupt: &mut Interrupt,
    ) -> Result<()>;

    /// Fills `out` with the best `k` of independent draws, one slate after another, and returns
    /// true, if it has a quicker way than calling `rank` for each. There are at most 256 draws.
    fn draw_together(
        &mut self,
        _eligible: &Eligible,
        _k: usize,
        _random: &mut Random,
        _out: &mut [u32],
        _interrupt: &mut Interrupt,
    ) -> Result<bool> {
        Ok(false)
    }

    /// The eligible arms that are owed a share of the choices, whatever their scores.
    fn starved(&self, _eligible: &Eligible) -> Result<Option<Starved>> {
        Ok(None)
    }

    /// How many contexts it was given, if it takes any. Each is a case, and it starts at the first.
    fn cases(&self) -> Option<usize> {
        None
    }

    /// Makes `case` the one that later calls are about.
    fn turn_to(&mut self, _case: usize) {}

    /// Announces that each of `cases` is about to be ranked, with no update in between.
    fn look_ahead(&mut self, _cases: Range<usize>, _interrupt: &mut Interrupt) -> Result<()> {
        Ok(())
    }
}
