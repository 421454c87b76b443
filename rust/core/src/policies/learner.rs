//! Learning from rewards that are reported by row.

use super::Policy;
use crate::kernels::dispatch;
use crate::models::{Observations, PartOf};
use crate::regression::check_values;
use crate::support::memory::TryCollect;
use crate::{Interrupt, Result, Rows, ensure};

/// A policy that learns from pulls. They have been checked by the time that it sees them.
pub trait Learner: Policy {
    /// About how many multiply-adds an update may take.
    fn update_work(&self) -> usize {
        16
    }

    fn update(&mut self, arm: usize, reward: f64, interrupt: &mut Interrupt) -> Result<()>;

    /// Learns from all of `pulls`, or from none. With contexts, pull i was made in case i.
    fn update_many(&mut self, pulls: Pulls, interrupt: &mut Interrupt) -> Result<()>;

    /// See [`Model::take_misfit`](crate::models::Model::take_misfit).
    fn take_misfit(&mut self) -> bool {
        false
    }

    /// For a policy that identifies the best arm, where the search stands.
    fn verdict(&mut self, _interrupt: &mut Interrupt) -> Result<Option<Verdict>> {
        Ok(None)
    }
}

impl dyn Learner + '_ {
    /// Checks one pull, and learns from it.
    #[inline(always)]
    pub fn report(&mut self, arm: i64, reward: f64, interrupt: &mut Interrupt) -> Result<()> {
        let arm = self.active_rows().index(arm, "arm")?;
        check_values("reward", &[reward])?;
        self.update(arm, reward, interrupt)
    }

    /// Checks the pulls, and learns from all of them or none.
    pub fn report_many(
        &mut self,
        arms: &[i64],
        rewards: &[f64],
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        let fits = arms.len() == rewards.len() && self.cases().is_none_or(|n| n == arms.len());
        ensure!(fits, "rewards and contexts must have one entry for each of arms");
        // Another thread may rewrite the caller's array, so it is the copy that is checked.
        let (last, mut signs) = (self.active_rows().rows() as i64 - 1, 0);
        let copy = |&arm: &i64| {
            // The sign bit gathers every arm that is out of range, in a loop of whole vectors.
            signs |= arm | last.wrapping_sub(arm);
            arm as u32
        };
        let rows = arms.iter().map(copy).try_collect_vec()?;
        let all_fit = signs >= 0 && dispatch!(|_simd| check_values("rewards", rewards).is_ok());
        if !all_fit {
            for (i, (&row, &reward)) in rows.iter().zip(rewards).enumerate() {
                let too_wide = Some(arms[i]).filter(|&arm| u32::try_from(arm).is_err());
                let arm = self.active_rows().index(too_wide.unwrap_or(row.into()), "arms");
                arm.and(check_values("rewards", &[reward])).map_err(|error| error.in_row(i))?;
            }
        }
        self.update_many(Pulls { arms: &rows, rewards }, interrupt)
    }
}

/// As many rewards as arms. Each arm is in range.
#[derive(Clone, Copy)]
pub struct Pulls<'a> {
    pub(super) arms: &'a [u32],
    pub(super) rewards: &'a [f64],
}

impl<'a> Pulls<'a> {
    /// The pulls as observations of one θ, where each arm is a row of `rows`.
    pub(super) fn of(self, rows: Rows<'a>) -> Observations<'a> {
        let Self { arms, rewards } = self;
        Observations { part: PartOf::All(0), rows, picks: Some(arms), rewards, weights: None }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Verdict {
    pub leader: u32,
    pub done: bool,
}
