//! Choosing at random, as a baseline.

use super::{Chance, Learner, Policy, Pulls};
use crate::search::active_rows::{ActiveRows, Eligible};
use crate::search::ranking::Ranking;
use crate::{Interrupt, Random, Result};

pub struct Uniform<'a>(pub &'a ActiveRows);

impl Policy for Uniform<'_> {
    fn active_rows(&self) -> &ActiveRows {
        self.0
    }

    fn work(&self) -> usize {
        self.0.rows()
    }

    fn chance(&self) -> Chance {
        Chance::Even
    }

    fn rank(
        &mut self,
        eligible: &Eligible,
        _: &mut Random,
        ranking: &mut Ranking,
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        eligible.rank_as_equals(ranking, interrupt)
    }
}

impl Learner for Uniform<'_> {
    fn update(&mut self, _: usize, _: f64, _: &mut Interrupt) -> Result<()> {
        Ok(())
    }

    fn update_many(&mut self, _: Pulls, _: &mut Interrupt) -> Result<()> {
        Ok(())
    }
}
