//! Every kind of choice, for any [`Policy`].

use super::lottery::{Lottery, break_ties, led_by};
use super::{Chance, Policy};
use crate::search::active_rows::{Among, Eligible};
use crate::search::ranking::{Entry, Ranking, Ties};
use crate::support::memory::{TryCollect, copied, filled};
use crate::{Interrupt, Random, Result, ensure};

/// What a choice costs at the least, in multiply-adds.
const OVERHEAD: usize = 256;
/// The most choices that are made together.
pub(super) const TOGETHER: usize = 256;

/// Arms in order, each with the chance that it would stand in its slot.
#[derive(Debug, Clone, PartialEq)]
pub struct Slate {
    pub arms: Vec<u32>,
    pub probabilities: Vec<f64>,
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
                return selector.draw_many(policy, &eligible, 1, out, interrupt);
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
            let first = selector.starved_turn(policy, &eligible)?;
            let best = selector.best(policy, &eligible, k, interrupt)?.iter().map(|best| best.row);
            led_by(first, best).take(k).map(i64::from).try_collect_vec()
        })
    }

    /// Each arm's chance of standing in each slot of [`Self::top_k`]: for each case, `k` rows of
    /// one entry per arm. Slots beyond the eligible arms stay empty. `among` gives the restriction
    /// in a case. Later choices are not affected.
    pub fn probabilities<'a>(
        &self,
        policy: &mut dyn Policy,
        k: usize,
        among: impl Fn(usize) -> Among<'a>,
        draws: usize,
        interrupt: &mut Interrupt,
    ) -> Result<Vec<f64>> {
        ensure!(k > 0, "k must be at least 1");
        let (n_arms, mut aside) = (policy.active_rows().rows(), Self::new(self.random.aside()));
        let (cases, per_case) = (policy.cases().unwrap_or(1), k.saturating_mul(n_arms));
        let mut out = filled(0.0, cases.saturating_mul(per_case))?;
        for_each_case(policy, cases, interrupt, |policy, case, interrupt| {
            let eligible = policy.active_rows().eligible(among(case))?;
            let k = k.min(eligible.count());
            let shares = &mut out[case * per_case..][..k * n_arms];
            if policy.chance() == Chance::Even {
                let even = (eligible.count() as f64).recip();
                for slot in shares.chunks_exact_mut(n_arms) {
                    eligible.rows().for_each(|arm| slot[arm as usize] = even);
                }
            } else {
                let lottery = aside.lottery(policy, &eligible, k, draws, interrupt)?;
                lottery.add_up(shares, |slot, arm| Some(slot * n_arms + arm as usize));
            }
            Ok(())
        })?;
        Ok(out)
    }

    /// Samples a slate of `k` from a lottery, which is mixed with a uniformly random slate at
    /// weight `floor`. The probabilities are those of that mixture, and exact given the lottery.
    pub fn decide(
        &mut self,
        policy: &mut dyn Policy,
        k: usize,
        floor: f64,
        among: Among,
        draws: usize,
        interrupt: &mut Interrupt,
    ) -> Result<Slate> {
        ensure!((0.0..=1.0).contains(&floor), "floor must be from 0 to 1, not {floor:?}");
        let eligible = policy.active_rows().eligible(among)?;
        eligible.check_k(k)?;
        let even = (eligible.count() as f64).recip();
        self.or_rewind(|selector| {
            if policy.chance() == Chance::Even {
                let arms = eligible.pick_many(k, &mut selector.random)?;
                return Ok(Slate { arms, probabilities: filled(even, k)? });
            }
            let lottery = selector.lottery(policy, &eligible, k, draws, interrupt)?;
            let arms = if selector.random.uniform() < floor {
                eligible.pick_many(k, &mut selector.random)?
            } else {
                lottery.sample(&mut selector.random)?
            };
            let mut probabilities = lottery.chances(&arms)?;
            probabilities.iter_mut().for_each(|p| *p = (1.0 - floor) * *p + floor * even);
            Ok(Slate { arms, probabilities })
        })
    }

    /// Leaves the random state as it was if `call` fails.
    #[inline]
    fn or_rewind<T>(&mut self, call: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let before = self.random.clone();
        call(self).inspect_err(|_| self.random = before)
    }

    #[inline(always)]
    pub(super) fn choose(
        &mut self,
        policy: &mut dyn Policy,
        eligible: &Eligible,
        interrupt: &mut Interrupt,
    ) -> Result<u32> {
        match self.starved_turn(policy, eligible)? {
            Some(arm) => Ok(arm),
            None => Ok(self.best(policy, eligible, 1, interrupt)?[0].row),
        }
    }

    /// One of the starved arms, if this choice goes to them.
    #[inline(always)]
    fn starved_turn(&mut self, policy: &dyn Policy, eligible: &Eligible) -> Result<Option<u32>> {
        Ok(policy.starved(eligible)?.and_then(|starved| starved.turn(&mut self.random)))
    }

    /// A lottery whose slates are distributed as those of [`Self::top_k`] are.
    fn lottery(
        &mut self,
        policy: &mut dyn Policy,
        eligible: &Eligible,
        k: usize,
        draws: usize,
        interrupt: &mut Interrupt,
    ) -> Result<Lottery> {
        ensure!(draws > 0, "draws must be at least 1");
        let starved = policy.starved(eligible)?;
        if policy.chance() == Chance::Draws {
            let mut slates = filled(0, draws.saturating_mul(k))?;
            self.draw_many(policy, eligible, k, &mut slates, interrupt)?;
            return Ok(Lottery { k, slates, starved });
        }
        // The scores are fixed, so only the arms that tie with the kth best or beat it matter.
        let mut depth = k + 1;
        loop {
            let best = self.best(policy, eligible, depth.min(eligible.count()), interrupt)?;
            let contenders = best.partition_point(|entry| entry.score >= best[k - 1].score);
            if contenders < depth {
                let contenders = copied(&best[..contenders])?;
                let slates = break_ties(contenders, k, draws, &mut self.random, interrupt)?;
                return Ok(Lottery { k, slates, starved });
            }
            depth *= 16;
        }
    }

    /// Fills `out` with the best `k` arms of independent draws, one slate after another.
    fn draw_many<T: From<u32>>(
        &mut self,
        policy: &mut dyn Policy,
        eligible: &Eligible,
        k: usize,
        out: &mut [T],
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        let mut rows = filled(0, out.len().min(TOGETHER * k))?;
        for out in out.chunks_mut(TOGETHER * k) {
            let (rows, random) = (&mut rows[..out.len()], &mut self.random);
            let is_drawn = policy.chance() == Chance::Draws;
            if !(is_drawn && policy.draw_together(eligible, k, random, rows, interrupt)?) {
                for slate in rows.chunks_exact_mut(k) {
                    let best = self.best(policy, eligible, k, interrupt)?;
                    slate.iter_mut().zip(best).for_each(|(row, best)| *row = best.row);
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
