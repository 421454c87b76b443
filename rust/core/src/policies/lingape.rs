//! LinGapE (Xu, Honda and Sugiyama 2018), with its greedy choice of pull.

use super::{Chance, Learner, Policy, Pulls, Verdict};
use crate::kernels::LANES;
use crate::kernels::aligned::Aligned;
use crate::models::{Model, Observation};
use crate::regression::{Gaussian, Radius};
use crate::search::active_rows::{ActiveRows, Among, Eligible};
use crate::search::ranking::Ranking;
use crate::search::score_run;
use crate::{ArmSet, Interrupt, Random, Result};

/// The goal, and where the search stood at the last look.
#[derive(Debug)]
pub struct GapSearch {
    radius: Radius,
    epsilon: f64,
    /// The posterior's count at that look, the verdict, and the challenger.
    standing: Option<(u64, Verdict, u32)>,
    /// Each arm x as D^(−½) U⁻ᵀ x, so that a dot product of two is x₁ᵀ V⁻¹ x₂.
    whitened: Aligned,
    theta: Aligned,
    means: Aligned,
    columns: Aligned,
}

impl GapSearch {
    pub fn new(radius: Radius, epsilon: f64) -> Self {
        let [whitened, theta, means, columns] = Default::default();
        Self { radius, epsilon, standing: None, whitened, theta, means, columns }
    }

    /// Finds the leader, and the challenger whose upper bound on its lead is largest.
    fn look(
        &mut self,
        belief: &Gaussian,
        arms: &ArmSet,
        interrupt: &mut Interrupt,
    ) -> Result<(Verdict, u32)> {
        self.measure(belief, arms, interrupt)?;
        let (eligible, dim) = (arms.active_rows().eligible(Among::All)?, belief.dim());
        let mean = |row: u32| self.means[row as usize];
        let leader = best(eligible.rows().map(|row| (row, mean(row)))).map_or(0, |(row, _)| row);
        let scale = self.radius.at(belief)? * belief.scales.noise_sd;
        let leads = eligible.rows().filter(|&row| row != leader).map(|row| {
            let squares: f64 = self.difference(leader, row, dim).map(|y| y * y).sum();
            (row, mean(row) - mean(leader) + scale * squares.sqrt())
        });
        let (challenger, lead) = best(leads).unwrap_or((leader, 0.0));
        Ok((Verdict { leader, done: lead <= self.epsilon }, challenger))
    }

    /// Fills `means` and `whitened`.
    fn measure(
        &mut self,
        belief: &Gaussian,
        arms: &ArmSet,
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        let (rows, dim) = (arms.rows()?, belief.dim());
        self.theta.clear_to(dim)?;
        self.means.clear_to(rows.len())?;
        self.whitened.clear_to(rows.len() * dim)?;
        belief.mean_into(&mut self.theta);
        score_run(rows, self.theta.groups(), 0..rows.len(), self.means.groups_mut());
        for (index, out) in self.whitened[..rows.len() * dim].chunks_mut(LANES * dim).enumerate() {
            let listed: [u32; LANES] = std::array::from_fn(|lane| (index * LANES + lane) as u32);
            let n = (rows.len() - index * LANES).min(LANES);
            belief.whiten_rows(rows, &listed[..n], &mut self.columns)?;
            for (j, (column, pivot)) in
                self.columns.groups().iter().zip(belief.pivots()).enumerate()
            {
                let scale = pivot.sqrt().recip();
                (0..n).for_each(|lane| out[lane * dim + j] = column[lane] * scale);
            }
            interrupt.spend(LANES * dim * (dim + 16))?;
        }
        Ok(())
    }

    fn arm(&self, row: u32, dim: usize) -> &[f64] {
        &self.whitened[row as usize * dim..][..dim]
    }

    fn difference(&self, a: u32, b: u32, dim: usize) -> impl Iterator<Item = f64> {
        self.arm(a, dim).iter().zip(self.arm(b, dim)).map(|(a, b)| a - b)
    }
}

/// The first of the rows with the largest value.
fn best(values: impl Iterator<Item = (u32, f64)>) -> Option<(u32, f64)> {
    values.reduce(|best, next| if next.1 > best.1 { next } else { best })
}

/// The active arms are all different, and never change. The model has fixed scales.
pub struct LinGapE<'a> {
    pub search: &'a mut GapSearch,
    pub model: &'a mut dyn Model,
    pub arms: &'a ArmSet,
}

impl LinGapE<'_> {
    fn standing(&mut self, interrupt: &mut Interrupt) -> Result<(Verdict, u32)> {
        let count = self.model.count(0);
        if let Some((_, verdict, challenger)) = self.search.standing.filter(|seen| seen.0 == count)
        {
            return Ok((verdict, challenger));
        }
        let (verdict, challenger) =
            self.search.look(&self.model.belief(0, interrupt)?.gaussian, self.arms, interrupt)?;
        self.search.standing = Some((count, verdict, challenger));
        Ok((verdict, challenger))
    }
}

impl Policy for LinGapE<'_> {
    fn active_rows(&self) -> &ActiveRows {
        self.arms.active_rows()
    }

    fn work(&self) -> usize {
        (1 + self.active_rows().rows()) * self.model.work()
    }

    fn chance(&self) -> Chance {
        Chance::Ties
    }

    /// Ranks the arms by how much one pull would shrink the variance of the challenger's lead.
    fn rank(
        &mut self,
        eligible: &Eligible,
        _: &mut Random,
        ranking: &mut Ranking,
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        let (Verdict { leader, done }, challenger) = self.standing(interrupt)?;
        if done {
            ranking.offer(leader, 0.0);
            return Ok(());
        }
        let dim = self.model.dim();
        for row in eligible.rows() {
            let x = self.search.arm(row, dim);
            let along: f64 =
                self.search.difference(leader, challenger, dim).zip(x).map(|(y, x)| y * x).sum();
            ranking.offer(row, along * along / (1.0 + x.iter().map(|x| x * x).sum::<f64>()));
        }
        interrupt.spend(8 * dim * eligible.count())
    }
}

impl Learner for LinGapE<'_> {
    fn update_work(&self) -> usize {
        self.work()
    }

    fn update(&mut self, arm: usize, reward: f64, interrupt: &mut Interrupt) -> Result<()> {
        if self.standing(interrupt)?.0.done {
            return Ok(());
        }
        let seen = Observation { part: 0, row: arm, reward, weight: 1.0 };
        self.model.update(self.arms.rows()?, seen, interrupt)
    }

    fn update_many(&mut self, pulls: Pulls, interrupt: &mut Interrupt) -> Result<()> {
        if self.standing(interrupt)?.0.done {
            return Ok(());
        }
        self.model.update_many(&pulls.of(self.arms.rows()?), interrupt)
    }

    fn verdict(&mut self, interrupt: &mut Interrupt) -> Result<Option<Verdict>> {
        Ok(Some(self.standing(interrupt)?.0))
    }
}
