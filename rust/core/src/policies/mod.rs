//! The policies that decide every round.
//!
//! A [`Policy`] only ranks arms and learns from rewards. [`Selector`] turns that into everything that
//! callers ask for. A policy that shares a posterior or arms with others borrows them for one call.

mod contextual;
mod disjoint;
mod gaussian;
mod linear;
mod lingape;
mod rule;
mod selector;
mod uniform;

pub use contextual::Contextual;
pub use disjoint::Disjoint;
pub use gaussian::{Averages, GaussianTs};
pub use linear::Linear;
pub use lingape::{GapSearch, LinGapE};
pub use rule::{Memory, Rule};
pub use selector::{Noise, Selector};
pub use uniform::Uniform;

use crate::active_rows::{ActiveRows, Eligible};
use crate::ranking::Ranking;
use crate::{Interrupt, Posterior, Random, Result, Rows};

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

pub trait Policy: Send {
    fn active_rows(&self) -> &ActiveRows;

    /// About how many multiply-adds a choice may take.
    fn work(&self) -> usize;

    /// About how many an update may take.
    fn update_work(&self) -> usize {
        16
    }

    fn chance(&self) -> Chance;

    /// Offers `ranking` every eligible arm that could enter it.
    fn rank(
        &mut self,
        eligible: &Eligible,
        random: &mut Random,
        ranking: &mut Ranking,
        interrupt: &mut Interrupt,
    ) -> Result<()>;

    /// Makes `n` choices at once, if that is quicker. They are those of `n` calls of `rank`.
    fn choose_together(
        &mut self,
        _n: usize,
        _eligible: &Eligible,
        _random: &mut Random,
        _watch: &mut Interrupt,
    ) -> Result<Option<Vec<u32>>> {
        Ok(None)
    }

    fn update(&mut self, arm: usize, reward: f64, interrupt: &mut Interrupt) -> Result<()>;

    /// Learns from all of `pulls`, or from none.
    fn update_many(&mut self, pulls: &Pulls, interrupt: &mut Interrupt) -> Result<()>;

    /// For a policy that identifies the best arm, where the search stands.
    fn verdict(&mut self, _watch: &mut Interrupt) -> Result<Option<Verdict>> {
        Ok(None)
    }
}

/// As many rewards as arms. Each arm is in range and each reward within the limits.
pub struct Pulls<'a> {
    arms: &'a [i64],
    rewards: &'a [f64],
}

impl Pulls<'_> {
    fn iter(&self) -> impl Iterator<Item = (usize, f64)> {
        self.arms.iter().zip(self.rewards).map(|(&arm, &reward)| (arm as usize, reward))
    }

    /// Adds the pulls to a posterior that all of `rows` share.
    fn teach(
        &self,
        posterior: &mut Posterior,
        rows: Rows,
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        posterior.update_many(rows, self.iter().map(|(arm, reward)| (arm, reward, 1.0)), interrupt)
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Verdict {
    pub leader: u32,
    pub done: bool,
}
