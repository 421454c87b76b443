//! Selecting, learning and logging, for any [`Policy`].

use super::{Chance, Policy, Pulls};
use crate::active_rows::{Among, Eligible};
use crate::posterior::check_values;
use crate::ranking::{Entry, Ranking, Ties};
use crate::{Interrupt, Random, Result, ensure};

/// What a choice costs at the least, in multiply-adds.
const OVERHEAD: usize = 256;
/// The most choices that are made together.
const TOGETHER: usize = 64;

/// How a simulated reward comes from an arm's mean and a variate that was drawn ahead.
#[derive(Debug, Clone, Copy)]
pub enum Noise {
    /// The mean plus the variate.
    Additive,
    /// 1 if the variate, which is uniform, is under the mean, and otherwise 0.
    Bernoulli,
}

/// A policy's random state.
#[derive(Debug)]
pub struct Selector {
    pub random: Random,
    ranking: Ranking,
}

impl Selector {
    pub fn new(random: Random) -> Self {
        Self { random, ranking: Ranking::default() }
    }

    #[inline]
    pub fn select(
        &mut self,
        policy: &mut dyn Policy,
        among: Among,
        interrupt: &mut Interrupt,
    ) -> Result<u32> {
        let eligible = policy.active_rows().eligible(among)?;
        self.or_rewind(|selector| Ok(selector.best(policy, &eligible, 1, interrupt)?[0].row))
    }

    /// Fills `out` with independent choices.
    pub fn select_many(
        &mut self,
        policy: &mut dyn Policy,
        out: &mut [i64],
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        let eligible = policy.active_rows().eligible(Among::All)?;
        self.or_rewind(|selector| selector.choose(policy, &eligible, out, interrupt))
    }

    /// The best `k` arms under one draw, best first.
    pub fn top_k(
        &mut self,
        policy: &mut dyn Policy,
        k: usize,
        among: Among,
        interrupt: &mut Interrupt,
    ) -> Result<Vec<i64>> {
        let eligible = policy.active_rows().eligible(among)?;
        eligible.check_k(k)?;
        self.or_rewind(|selector| {
            Ok(selector
                .best(policy, &eligible, k, interrupt)?
                .iter()
                .map(|best| best.row.into())
                .collect())
        })
    }

    /// Each arm's chance of being chosen. Later choices are not affected.
    pub fn probabilities(
        &self,
        policy: &mut dyn Policy,
        among: Among,
        draws: usize,
        interrupt: &mut Interrupt,
    ) -> Result<Vec<f64>> {
        let eligible = policy.active_rows().eligible(among)?;
        let mut shares = crate::error::filled(0.0, policy.active_rows().rows())?;
        let tickets = match policy.chance() {
            Chance::Even => eligible.rows().collect(),
            _ => Self::new(self.random.aside()).lottery(policy, &eligible, draws, interrupt)?,
        };
        tickets.iter().for_each(|&row| shares[row as usize] += 1.0);
        shares.iter_mut().for_each(|share| *share /= tickets.len() as f64);
        Ok(shares)
    }

    /// Samples from a lottery mixed with the uniform distribution, and returns the arm with its
    /// share of that mixture. The share is exact given the lottery.
    pub fn decide(
        &mut self,
        policy: &mut dyn Policy,
        floor: f64,
        among: Among,
        draws: usize,
        interrupt: &mut Interrupt,
    ) -> Result<(u32, f64)> {
        ensure!((0.0..=1.0).contains(&floor), "floor must be from 0 to 1, not {floor:?}");
        let eligible = policy.active_rows().eligible(among)?;
        let even = (eligible.count() as f64).recip();
        if policy.chance() == Chance::Even {
            return Ok((eligible.pick(&mut self.random), even));
        }
        let tickets =
            self.or_rewind(|selector| selector.lottery(policy, &eligible, draws, interrupt))?;
        let arm = if self.random.uniform() < floor {
            eligible.pick(&mut self.random)
        } else {
            tickets[self.random.below(tickets.len())]
        };
        let share = tickets.iter().filter(|&&row| row == arm).count() as f64 / tickets.len() as f64;
        Ok((arm, (1.0 - floor) * share + floor * even))
    }

    /// Arms, with repeats, among which a uniform pick is distributed as the policy's choice.
    fn lottery(
        &mut self,
        policy: &mut dyn Policy,
        eligible: &Eligible,
        draws: usize,
        interrupt: &mut Interrupt,
    ) -> Result<Vec<u32>> {
        ensure!(draws > 0, "draws must be at least 1");
        if policy.chance() == Chance::Draws {
            let mut tickets = crate::error::filled(0, draws)?;
            self.choose(policy, eligible, &mut tickets, interrupt)?;
            return Ok(tickets);
        }
        // The scores are fixed, so the lottery is the arms that tie for best.
        let mut k = 2;
        loop {
            let best = self.best(policy, eligible, k.min(eligible.count()), interrupt)?;
            let tied = best.iter().take_while(|entry| entry.score == best[0].score);
            let tickets: Vec<u32> = tied.map(|entry| entry.row).collect();
            if tickets.len() < k {
                return Ok(tickets);
            }
            k *= 16;
        }
    }

    /// Plays one round for each variate, or until the policy is done, and returns the arms pulled.
    pub fn play(
        &mut self,
        policy: &mut dyn Policy,
        means: &[f64],
        (noise, variates): (Noise, &[f64]),
        interrupt: &mut Interrupt,
    ) -> Result<Vec<i64>> {
        ensure!(means.len() == policy.active_rows().rows(), "there must be one mean for each arm");
        let eligible = policy.active_rows().eligible(Among::All)?;
        let mut pulled = Vec::with_capacity(variates.len());
        for &variate in variates {
            if policy.verdict(interrupt)?.is_some_and(|verdict| verdict.done) {
                break;
            }
            let arm = self.best(policy, &eligible, 1, interrupt)?[0].row;
            let reward = match noise {
                Noise::Additive => means[arm as usize] + variate,
                Noise::Bernoulli => f64::from(variate < means[arm as usize]),
            };
            Self::update(policy, arm.into(), reward, interrupt)?;
            pulled.push(arm.into());
        }
        Ok(pulled)
    }

    #[inline]
    pub fn update(
        policy: &mut dyn Policy,
        arm: i64,
        reward: f64,
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        let arm = policy.active_rows().index(arm, "arm")?;
        check_values("reward", &[reward])?;
        policy.update(arm, reward, interrupt)
    }

    pub fn update_many(
        policy: &mut dyn Policy,
        arms: &[i64],
        rewards: &[f64],
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        ensure!(arms.len() == rewards.len(), "rewards must have one entry for each of arms");
        for (row, (&arm, &reward)) in arms.iter().zip(rewards).enumerate() {
            let checked =
                policy.active_rows().index(arm, "arms").and(check_values("rewards", &[reward]));
            checked.map_err(|error| error.in_row(row))?;
        }
        policy.update_many(&Pulls { arms, rewards }, interrupt)
    }

    /// Leaves the random state as it was if `call` fails.
    #[inline]
    fn or_rewind<T>(&mut self, call: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let before = self.random.clone();
        call(self).inspect_err(|_| self.random = before)
    }

    /// Fills `out` with independent choices.
    fn choose<T: From<u32>>(
        &mut self,
        policy: &mut dyn Policy,
        eligible: &Eligible,
        out: &mut [T],
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        for group in out.chunks_mut(TOGETHER) {
            // The first shows whether the rest would gain from being made together.
            group[0] = self.best(policy, eligible, 1, interrupt)?[0].row.into();
            let rest = &mut group[1..];
            if rest.len() > 1
                && let Some(rows) =
                    policy.choose_together(rest.len(), eligible, &mut self.random, interrupt)?
            {
                rest.iter_mut().zip(rows).for_each(|(out, row)| *out = row.into());
                continue;
            }
            for out in rest {
                *out = self.best(policy, eligible, 1, interrupt)?[0].row.into();
            }
        }
        Ok(())
    }

    /// The best `k` under one draw.
    #[inline]
    fn best(
        &mut self,
        policy: &mut dyn Policy,
        eligible: &Eligible,
        k: usize,
        interrupt: &mut Interrupt,
    ) -> Result<&[Entry]> {
        interrupt.spend(OVERHEAD)?;
        self.ranking.start(k, Ties::Shuffled(self.random.bits()))?;
        policy.rank(eligible, &mut self.random, &mut self.ranking, interrupt)?;
        self.ranking.finish()
    }
}
