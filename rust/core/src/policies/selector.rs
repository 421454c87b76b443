//! Selecting, learning and logging, for any [`Policy`].

use super::{Chance, Policy, Pulls, Starved};
use crate::kernels::dispatch;
use crate::regression::{MAX_VALUE, check_values};
use crate::search::active_rows::{Among, Eligible};
use crate::search::ranking::{Entry, Ranking, Ties};
use crate::support::memory::{TryCollect, filled};
use crate::{Interrupt, Random, Result, ensure};

/// What a choice costs at the least, in multiply-adds.
const OVERHEAD: usize = 256;
/// The most choices that are made together.
pub(super) const TOGETHER: usize = 256;

/// How a simulated reward comes from an arm's mean and a variate that was drawn ahead.
#[derive(Debug, Clone, Copy)]
pub enum Noise {
    /// The mean plus the variate.
    Additive,
    /// 1 if the variate, which is uniform, is under the mean, and otherwise 0.
    Bernoulli,
}

/// Rounds to play, one for each variate.
#[derive(Debug, Clone, Copy)]
pub struct Simulation<'a> {
    /// Each arm's mean, case after case.
    pub means: &'a [f64],
    /// The case of each round. Without contexts there is only case 0, and this is empty.
    pub cases: &'a [i64],
    pub noise: Noise,
    pub variates: &'a [f64],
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
        self.or_rewind(|selector| selector.choose(policy, &eligible, interrupt))
    }

    /// Fills `out` with independent choices; with contexts, one for each case.
    pub fn select_many(
        &mut self,
        policy: &mut dyn Policy,
        out: &mut [i64],
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        let eligible = policy.active_rows().eligible(Among::All)?;
        self.or_rewind(|selector| {
            if policy.cases().is_none() {
                return selector.draw_many(policy, &eligible, out, interrupt);
            }
            for_each_case(policy, out.len(), interrupt, |policy, case, interrupt| {
                out[case] = selector.choose(policy, &eligible, interrupt)?.into();
                Ok(())
            })
        })
    }

    /// The best `k` arms under one draw, best first. A starved arm whose turn it is leads them.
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
            let first = selector.starved_turn(policy.starved(&eligible)?.as_ref());
            let best = selector.best(policy, &eligible, k, interrupt)?.iter().map(|best| best.row);
            let rows = first.into_iter().chain(best.filter(|&row| Some(row) != first));
            rows.take(k).map(i64::from).try_collect_vec()
        })
    }

    /// Each arm's chance of being chosen, case after case. `among` gives the
    /// restriction in a case. Later choices are not affected.
    pub fn probabilities<'a>(
        &self,
        policy: &mut dyn Policy,
        among: impl Fn(usize) -> Among<'a>,
        draws: usize,
        interrupt: &mut Interrupt,
    ) -> Result<Vec<f64>> {
        let (n_arms, mut aside) = (policy.active_rows().rows(), Self::new(self.random.aside()));
        let cases = policy.cases().unwrap_or(1);
        let mut out = filled(0.0, cases * n_arms)?;
        for_each_case(policy, cases, interrupt, |policy, case, interrupt| {
            let (eligible, shares) =
                (policy.active_rows().eligible(among(case))?, &mut out[case * n_arms..][..n_arms]);
            let tickets = match policy.chance() {
                Chance::Even => eligible.rows().try_collect_vec()?,
                _ => aside.lottery(policy, &eligible, draws, interrupt)?,
            };
            tickets.iter().for_each(|&row| shares[row as usize] += 1.0);
            shares.iter_mut().for_each(|share| *share /= tickets.len() as f64);
            if let Some(starved) = policy.starved(&eligible)? {
                (0..).zip(shares).for_each(|(arm, share)| *share = starved.mix(arm, *share));
            }
            Ok(())
        })?;
        Ok(out)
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
        let starved = policy.starved(&eligible)?;
        let tickets =
            self.or_rewind(|selector| selector.lottery(policy, &eligible, draws, interrupt))?;
        let arm = if self.random.uniform() < floor {
            eligible.pick(&mut self.random)
        } else {
            let turn = self.starved_turn(starved.as_ref());
            turn.unwrap_or_else(|| tickets[self.random.below(tickets.len())])
        };
        let share = tickets.iter().filter(|&&row| row == arm).count() as f64 / tickets.len() as f64;
        let share = starved.map_or(share, |starved| starved.mix(arm, share));
        Ok((arm, (1.0 - floor) * share + floor * even))
    }

    /// Plays the rounds, or until the policy is done, and returns the arms pulled.
    pub fn play(
        &mut self,
        policy: &mut dyn Policy,
        Simulation { means, cases, noise, variates }: Simulation,
        interrupt: &mut Interrupt,
    ) -> Result<Vec<i64>> {
        let (n_arms, n_cases) = (policy.active_rows().rows(), policy.cases().unwrap_or(1));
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
            let arm = self.choose(policy, &eligible, interrupt)?;
            let mean = means[case * n_arms + arm as usize];
            let reward = match noise {
                Noise::Additive => mean + variate,
                Noise::Bernoulli => f64::from(variate < mean),
            };
            Self::update(policy, arm.into(), reward, interrupt)?;
            pulled.push(arm.into());
        }
        Ok(pulled)
    }

    #[inline(always)]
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
        let fits = arms.len() == rewards.len() && policy.cases().is_none_or(|n| n == arms.len());
        ensure!(fits, "rewards and contexts must have one entry for each of arms");
        // Another thread may rewrite the caller's array, so it is the copy that is checked.
        let copy = |&arm: &i64| u32::try_from(arm).unwrap_or(u32::MAX);
        let (mut rows, n_arms) = (filled(0, arms.len())?, policy.active_rows().rows() as u32);
        let mut all_fit = true;
        dispatch!(|_simd| for i in 0..rows.len().min(arms.len()).min(rewards.len()) {
            rows[i] = copy(&arms[i]);
            all_fit &= (rows[i] < n_arms) & (rewards[i].abs() <= MAX_VALUE);
        });
        if !all_fit {
            for (i, (&row, &reward)) in rows.iter().zip(rewards).enumerate() {
                let too_wide = Some(arms[i]).filter(|&arm| u32::try_from(arm).is_err());
                let arm = policy.active_rows().index(too_wide.unwrap_or(row.into()), "arms");
                arm.and(check_values("rewards", &[reward])).map_err(|error| error.in_row(i))?;
            }
        }
        policy.update_many(Pulls { arms: &rows, rewards }, interrupt)
    }

    /// Leaves the random state as it was if `call` fails.
    #[inline]
    fn or_rewind<T>(&mut self, call: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let before = self.random.clone();
        call(self).inspect_err(|_| self.random = before)
    }

    #[inline(always)]
    fn choose(
        &mut self,
        policy: &mut dyn Policy,
        eligible: &Eligible,
        interrupt: &mut Interrupt,
    ) -> Result<u32> {
        match self.starved_turn(policy.starved(eligible)?.as_ref()) {
            Some(arm) => Ok(arm),
            None => Ok(self.best(policy, eligible, 1, interrupt)?[0].row),
        }
    }

    /// One of the starved arms, if this choice goes to them.
    #[inline]
    fn starved_turn(&mut self, starved: Option<&Starved>) -> Option<u32> {
        let Starved { rows, share } = starved?;
        (self.random.uniform() < *share).then(|| rows[self.random.below(rows.len())])
    }

    /// Arms, with repeats, among which a uniform pick is distributed as the best arm is.
    fn lottery(
        &mut self,
        policy: &mut dyn Policy,
        eligible: &Eligible,
        draws: usize,
        interrupt: &mut Interrupt,
    ) -> Result<Vec<u32>> {
        ensure!(draws > 0, "draws must be at least 1");
        if policy.chance() == Chance::Draws {
            let mut tickets = filled(0, draws)?;
            self.draw_many(policy, eligible, &mut tickets, interrupt)?;
            return Ok(tickets);
        }
        // The scores are fixed, so the lottery is the arms that tie for best.
        let mut k = 2;
        loop {
            let best = self.best(policy, eligible, k.min(eligible.count()), interrupt)?;
            let tied = best.iter().take_while(|entry| entry.score == best[0].score);
            let tickets = tied.map(|entry| entry.row).try_collect_vec()?;
            if tickets.len() < k {
                return Ok(tickets);
            }
            k *= 16;
        }
    }

    /// Fills `out` with the best arms of independent draws.
    fn draw_many<T: From<u32>>(
        &mut self,
        policy: &mut dyn Policy,
        eligible: &Eligible,
        out: &mut [T],
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        for out in out.chunks_mut(TOGETHER) {
            let rows = &mut [0; TOGETHER][..out.len()];
            let is_drawn = policy.chance() == Chance::Draws;
            if !(is_drawn && policy.draw_together(eligible, &mut self.random, rows, interrupt)?) {
                for row in &mut *rows {
                    *row = self.best(policy, eligible, 1, interrupt)?[0].row;
                }
            }
            out.iter_mut().zip(rows).for_each(|(out, row)| *out = (*row).into());
        }
        Ok(())
    }

    /// The best `k` under one draw.
    #[inline(always)]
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

impl Starved {
    /// The chance that `arm` is chosen, given its chance of scoring best.
    fn mix(&self, arm: u32, chance_of_best: f64) -> f64 {
        let own = f64::from(self.rows.binary_search(&arm).is_ok()) / self.rows.len() as f64;
        (1.0 - self.share) * chance_of_best + self.share * own
    }
}

/// Turns `policy` to each of its `n` cases in order, and calls `visit`, which must not update it.
fn for_each_case(
    policy: &mut dyn Policy,
    n: usize,
    interrupt: &mut Interrupt,
    mut visit: impl FnMut(&mut dyn Policy, usize, &mut Interrupt) -> Result<()>,
) -> Result<()> {
    ensure!(policy.cases().unwrap_or(1) == n, "there must be one context for each choice");
    for first in (0..n).step_by(TOGETHER) {
        let cases = first..n.min(first + TOGETHER);
        policy.look_ahead(cases.clone(), interrupt)?;
        for case in cases {
            policy.turn_to(case);
            visit(policy, case, interrupt)?;
        }
    }
    Ok(())
}
