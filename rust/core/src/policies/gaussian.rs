//! Thompson sampling that ignores features.

use std::borrow::Cow;

use super::{Chance, Learner, Policy, Pulls};
use crate::models::outliers::{self, Held, Outliers};
use crate::regression::check_values;
use crate::search::active_rows::{ActiveRows, Eligible};
use crate::search::ranking::Ranking;
use crate::support::memory::{TryCollect, copied, filled};
use crate::{Interrupt, Random, Result, ensure};

/// What a normal variate costs, in multiply-adds.
const DRAW: usize = 32;

/// Each arm's number of pulls and mean reward.
#[derive(Debug, Clone)]
pub struct Averages {
    pub counts: Vec<i64>,
    pub means: Vec<f64>,
    /// The sum of the squared differences between each reward and its arm's mean.
    pub squares: f64,
}

impl Averages {
    fn add(&mut self, arm: usize, reward: f64) {
        let error = reward - self.means[arm];
        self.counts[arm] = self.counts[arm].saturating_add(1);
        self.means[arm] += error / self.counts[arm] as f64;
        self.squares += error * (reward - self.means[arm]);
    }

    /// The scatter within the arms, with two imaginary observations at the variance of all the
    /// rewards, which keep early estimates cautious.
    fn noise_sd(&self) -> f64 {
        let arms = || self.counts.iter().map(|&count| count as f64).zip(&self.means);
        let (pulls, total, pulled) = arms().fold((0.0, 0.0, 0.0), |all, (count, mean)| {
            (all.0 + count, all.1 + count * mean, all.2 + count.min(1.0))
        });
        let level = total / pulls;
        let between: f64 = arms().map(|(count, mean)| count * (mean - level).powi(2)).sum();
        let variance = (self.squares + between) / pulls;
        ((self.squares + 2.0 * variance) / (pulls - pulled + 2.0)).sqrt()
    }
}

pub struct GaussianTs {
    active_rows: ActiveRows,
    given_noise_sd: Option<f64>,
    /// Of all the rewards but the outliers, of which there are none if the noise is given.
    averages: Averages,
    outliers: Outliers,
}

/// What a policy that learns its noise saves besides its averages.
pub struct SavedOutliers {
    /// The least and greatest reward in the averages.
    pub span: [f64; 2],
    pub held_arms: Vec<i64>,
    /// See [`outliers::flattened`].
    pub held: Vec<f64>,
}

impl GaussianTs {
    /// Without `noise_sd`, the noise is learnt.
    pub fn new(active_rows: ActiveRows, noise_sd: Option<f64>) -> Result<Self> {
        let n_arms = active_rows.rows();
        let (counts, means) = (filled(0, n_arms)?, filled(0.0, n_arms)?);
        let (averages, outliers) = (Averages { counts, means, squares: 0.0 }, Outliers::none(0)?);
        Ok(Self { active_rows, given_noise_sd: noise_sd, averages, outliers })
    }

    /// The noise in use, which is 1 until two rewards differ.
    pub fn noise_sd(&self) -> f64 {
        self.noise_sd_of(&self.believed())
    }

    fn noise_sd_of(&self, averages: &Averages) -> f64 {
        let learnt =
            || if self.outliers.rewards().length() > 0.0 { averages.noise_sd() } else { 1.0 };
        self.given_noise_sd.unwrap_or_else(learnt)
    }

    /// The averages, with the outliers as they are believed to be.
    fn believed(&self) -> Cow<'_, Averages> {
        let mut averages = Cow::Borrowed(&self.averages);
        for held in self.outliers.held() {
            if let Some(reward) = held.believed {
                averages.to_mut().add(held.part, reward);
            }
        }
        averages
    }

    pub fn state(&self) -> Result<(Averages, SavedOutliers)> {
        let (held, span) = (self.outliers.held(), self.outliers.settled_ranges().of(0));
        let held_arms = held.iter().map(|held| held.part as i64).try_collect_vec()?;
        let held = outliers::flattened(held.iter())?;
        let (counts, means) = (copied(&self.averages.counts)?, copied(&self.averages.means)?);
        let averages = Averages { counts, means, ..self.averages };
        Ok((averages, SavedOutliers { span: [span.0, span.1], held_arms, held }))
    }

    /// For a policy that has had no pulls.
    pub fn restore(&mut self, averages: Averages, saved: SavedOutliers) -> Result<()> {
        let Averages { counts, means, squares } = &averages;
        let fits = [counts.len(), means.len()] == [self.active_rows.rows(); 2];
        ensure!(fits, "counts and means must have one entry for each arm");
        ensure!(counts.iter().all(|&count| count >= 0), "counts must not be negative");
        ensure!(*squares >= 0.0, "squares must not be negative");
        check_values("means", means)?;
        let held = outliers::unflattened(&saved.held, 0, 0)?;
        ensure!(
            held.len() == saved.held_arms.len(),
            "held_arms must have an entry for each of held"
        );
        for (held, arm) in held.into_iter().zip(saved.held_arms) {
            self.outliers.hold(Held { part: self.active_rows.index(arm, "held_arms")?, ..held });
        }
        self.outliers.widen(&saved.span[..1], &saved.span[1..]);
        self.averages = averages;
        Ok(())
    }

    #[inline]
    fn add(&mut self, arm: usize, reward: f64) -> Result<()> {
        if self.given_noise_sd.is_some() || self.outliers.is_ordinary(&[reward]) {
            self.outliers.widen(&[reward], &[reward]);
            self.averages.add(arm, reward);
            return Ok(());
        }
        // With no forgetting, a count serves only to tell held rewards apart.
        let count = self.outliers.held().last().map_or(0, |held| held.count.saturating_add(1));
        let held =
            Held { part: arm, count, row: vec![reward], weight: 1.0, believed: Some(reward) };
        for held in self.outliers.review(0, Some(held))?.settled {
            self.averages.add(held.part, held.reward());
        }
        Ok(())
    }
}

impl Policy for GaussianTs {
    fn active_rows(&self) -> &ActiveRows {
        &self.active_rows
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
        let averages = self.believed();
        let (Averages { counts, means, .. }, noise_sd) = (&*averages, self.noise_sd_of(&averages));
        eligible.rows().try_for_each(|arm| {
            let score = match counts[arm as usize] {
                0 => f64::INFINITY,
                n => means[arm as usize] + noise_sd / (n as f64).sqrt() * random.normal(),
            };
            ranking.offer(arm, score);
            interrupt.spend(DRAW)
        })
    }
}

impl Learner for GaussianTs {
    fn update(&mut self, arm: usize, reward: f64, _: &mut Interrupt) -> Result<()> {
        self.add(arm, reward)
    }

    fn update_many(&mut self, pulls: Pulls, _: &mut Interrupt) -> Result<()> {
        // Another thread may rewrite the caller's array, so it is the copy that is checked.
        let rewards = copied(pulls.rewards)?;
        check_values("rewards", &rewards)?;
        pulls.arms.iter().zip(rewards).try_for_each(|(&arm, y)| self.add(arm as usize, y))
    }
}
