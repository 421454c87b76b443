//! Thompson sampling that ignores features.

use super::{Chance, Learner, Policy, Pulls};
use crate::regression::check_values;
use crate::search::active_rows::{ActiveRows, Eligible};
use crate::search::ranking::Ranking;
use crate::support::memory::{copied, filled};
use crate::{Interrupt, Random, Result, ensure};

/// What a normal variate costs, in multiply-adds.
const DRAW: usize = 32;

/// Each arm's number of pulls and mean reward.
#[derive(Debug, Clone)]
pub struct Averages {
    counts: Vec<i64>,
    means: Vec<f64>,
}

impl Averages {
    /// Before any pull.
    pub fn none(n_arms: usize) -> Result<Self> {
        Ok(Self { counts: filled(0, n_arms)?, means: filled(0.0, n_arms)? })
    }

    pub fn set(&mut self, counts: &[i64], means: &[f64]) -> Result<()> {
        let fits = [counts.len(), means.len()] == [self.counts.len(); 2];
        ensure!(fits, "counts and means must have one entry for each arm");
        ensure!(counts.iter().all(|&count| count >= 0), "counts must not be negative");
        check_values("means", means)?;
        self.counts.copy_from_slice(counts);
        self.means.copy_from_slice(means);
        Ok(())
    }

    pub fn parts(&self) -> (&[i64], &[f64]) {
        (&self.counts, &self.means)
    }

    fn add(&mut self, arm: usize, reward: f64) {
        self.counts[arm] = self.counts[arm].saturating_add(1);
        self.means[arm] += (reward - self.means[arm]) / self.counts[arm] as f64;
    }
}

/// `averages` has one entry for each row of `active_rows`.
pub struct GaussianTs<'a> {
    pub noise_sd: f64,
    pub active_rows: &'a ActiveRows,
    pub averages: &'a mut Averages,
}

impl Policy for GaussianTs<'_> {
    fn active_rows(&self) -> &ActiveRows {
        self.active_rows
    }

    fn work(&self) -> usize {
        DRAW * self.active_rows.rows()
    }

    fn chance(&self) -> Chance {
        Chance::Draws
    }

    fn rank(
        &mut self,
        eligible: &Eligible,
        random: &mut Random,
        ranking: &mut Ranking,
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        let (counts, means) = self.averages.parts();
        eligible.rows().try_for_each(|arm| {
            let score = match counts[arm as usize] {
                0 => f64::INFINITY,
                n => means[arm as usize] + self.noise_sd / (n as f64).sqrt() * random.normal(),
            };
            ranking.offer(arm, score);
            interrupt.spend(DRAW)
        })
    }
}

impl Learner for GaussianTs<'_> {
    fn update(&mut self, arm: usize, reward: f64, _: &mut Interrupt) -> Result<()> {
        self.averages.add(arm, reward);
        Ok(())
    }

    fn update_many(&mut self, pulls: Pulls, _: &mut Interrupt) -> Result<()> {
        // Another thread may rewrite the caller's array, so it is the copy that is checked.
        let rewards = copied(pulls.rewards)?;
        check_values("rewards", &rewards)?;
        pulls.arms.iter().zip(rewards).for_each(|(&arm, y)| self.averages.add(arm as usize, y));
        Ok(())
    }
}
