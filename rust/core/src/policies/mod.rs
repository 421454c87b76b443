//! The policies that decide every round.
//!
//! A linear policy is one of the [`shapes`], which holds a [`Model`](crate::models::Model) and one
//! of the [`rules`]. A [`Policy`] only ranks arms and learns from rewards; [`Selector`] turns that
//! into everything that callers ask for. A policy borrows its parts for one call, since callers
//! may share them.

mod gaussian;
mod lingape;
mod lottery;
pub mod rules;
mod selector;
pub mod shapes;
mod uniform;

use std::ops::Range;

pub use gaussian::{Averages, GaussianTs};
pub use lingape::{GapSearch, LinGapE};
pub use selector::{Noise, Selector, Simulation};
pub use uniform::Uniform;

use crate::models::{Observations, PartOf};
use crate::search::active_rows::{ActiveRows, Eligible};
use crate::search::ranking::Ranking;
use crate::{Interrupt, Random, Result, Rows};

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

    /// Fills `out` with the winners of independent draws and returns true, if it has a quicker way
    /// than calling `rank` for each.
    fn draw_together(
        &mut self,
        _eligible: &Eligible,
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

    fn update(&mut self, arm: usize, reward: f64, interrupt: &mut Interrupt) -> Result<()>;

    /// Learns from all of `pulls`, or from none. With contexts, pull i was made in case i.
    fn update_many(&mut self, pulls: Pulls, interrupt: &mut Interrupt) -> Result<()>;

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

    /// See [`Model::take_misfit`](crate::models::Model::take_misfit).
    fn take_misfit(&mut self) -> bool {
        false
    }

    /// For a policy that identifies the best arm, where the search stands.
    fn verdict(&mut self, _interrupt: &mut Interrupt) -> Result<Option<Verdict>> {
        Ok(None)
    }
}

/// As many rewards as arms. Each arm is in range.
#[derive(Clone, Copy)]
pub struct Pulls<'a> {
    arms: &'a [u32],
    rewards: &'a [f64],
}

impl<'a> Pulls<'a> {
    /// The pulls as observations of one θ, where each arm is a row of `rows`.
    fn of(self, rows: Rows<'a>) -> Observations<'a> {
        let Self { arms, rewards } = self;
        Observations { part: PartOf::All(0), rows, picks: Some(arms), rewards, weights: None }
    }
}

/// With probability `share`, a choice is one of `rows` at random. There is at least one.
#[derive(Debug)]
pub struct Starved {
    rows: Vec<u32>,
    share: f64,
}

#[derive(Debug, Clone, Copy)]
pub struct Verdict {
    pub leader: u32,
    pub done: bool,
}
