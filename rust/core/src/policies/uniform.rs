//! Choosing at random, as a baseline.

use super::{Chance, Policy, Pulls};
use crate::ranking::Ranking;
use crate::roster::{Eligible, Roster};
use crate::{Random, Result, Watch};

pub struct Uniform<'a>(pub &'a Roster);

impl Policy for Uniform<'_> {
    fn roster(&self) -> &Roster {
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
        watch: &mut Watch,
    ) -> Result<()> {
        eligible.rank_as_equals(ranking, watch)
    }

    fn update(&mut self, _: usize, _: f64, _: &mut Watch) -> Result<()> {
        Ok(())
    }

    fn update_many(&mut self, _: &Pulls, _: &mut Watch) -> Result<()> {
        Ok(())
    }
}
