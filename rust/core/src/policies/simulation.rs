//! Whole simulated runs, with no call back to the caller between rounds.

use super::{Learner, Selector};
use crate::{Among, Interrupt, Result, ensure};

/// How a simulated reward comes from an arm's mean and a variate that was drawn ahead.
#[derive(Debug, Clone, Copy)]
pub enum Noise {
    /// The mean plus the variate.
    Additive,
    /// 1 if the variate, which is uniform, is under the mean, and otherwise 0.
    Bernoulli,
}

impl Noise {
    #[inline]
    pub fn reward(self, mean: f64, variate: f64) -> f64 {
        match self {
            Self::Additive => mean + variate,
            Self::Bernoulli => f64::from(variate < mean),
        }
    }
}

/// Rounds to play, one for each variate.
#[derive(Debug, Clone, Copy)]
pub struct Simulation<'a> {
    /// Each arm's mean, case after case. Without contexts, the cases are times at which they differ.
    pub means: &'a [f64],
    /// The case of each round. If this is empty, it is always 0.
    pub cases: &'a [i64],
    pub noise: Noise,
    pub variates: &'a [f64],
}

impl Simulation<'_> {
    /// Plays the rounds, or until the policy is done, and returns the arms pulled.
    pub fn play(
        self,
        selector: &mut Selector,
        policy: &mut dyn Learner,
        interrupt: &mut Interrupt,
    ) -> Result<Vec<i64>> {
        let Self { means, cases, noise, variates } = self;
        let n_arms = policy.active_rows().rows();
        let n_cases = policy.cases().unwrap_or(means.len() / n_arms.max(1)).max(1);
        ensure!(means.len() == n_cases * n_arms, "there must be one mean for each arm");
        let eligible = policy.active_rows().eligible(Among::All)?;
        let mut pulled = Vec::new();
        pulled.try_reserve_exact(variates.len())?;
        for (round, &variate) in variates.iter().enumerate() {
            if policy.verdict(interrupt)?.is_some_and(|verdict| verdict.done) {
                break;
            }
            let case = cases.get(round).map_or(0, |&case| case as usize);
            ensure!(case < n_cases, "cases must be from 0 to {}", n_cases - 1);
            policy.turn_to(case);
            let arm = selector.choose(policy, &eligible, interrupt)?;
            let reward = noise.reward(means[case * n_arms + arm as usize], variate);
            policy.report(arm.into(), reward, interrupt)?;
            pulled.push(arm.into());
        }
        Ok(pulled)
    }
}
