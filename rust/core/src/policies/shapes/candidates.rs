//! One θ, and candidates that come with each round.

use super::{Scratch, chance, shared_work};
use crate::linalg::Dense;
use crate::models::{Model, Observation};
use crate::policies::rules::Rule;
use crate::policies::selector::TOGETHER;
use crate::policies::{Chance, Learner, Policy, Pulls};
use crate::regression::check_values;
use crate::search::active_rows::{ActiveRows, Eligible};
use crate::search::ranking::{Ranking, Ties};
use crate::search::{WidthBonus, rank_candidates};
use crate::support::memory::TryCollect;
use crate::{Interrupt, Random, Result, Rows, ensure};

/// Fewer draws than this are quicker one at a time.
const FEWEST_DRAWS: usize = 16;

pub struct Candidates<'a> {
    model: &'a mut dyn Model,
    rule: &'a dyn Rule,
    scratch: &'a mut Scratch,
    /// The candidates of every case, end to end.
    all: Rows<'a>,
    case: usize,
    active_rows: ActiveRows,
}

impl<'a> Candidates<'a> {
    /// Each of the `cases` has an equal share of the rows of `all`.
    pub fn new(
        model: &'a mut dyn Model,
        rule: &'a dyn Rule,
        scratch: &'a mut Scratch,
        all: Rows<'a>,
        cases: usize,
    ) -> Result<Self> {
        let fits = all.dim() == model.dim() && !all.is_empty() && all.len().is_multiple_of(cases);
        ensure!(fits, "context must have at least one row of {} features", model.dim());
        let active_rows = ActiveRows::new(all.len() / cases);
        Ok(Self { model, rule, scratch, all, case: 0, active_rows })
    }

    fn candidates(&self) -> Rows<'a> {
        let k = self.active_rows.rows();
        self.all.slice(self.case * k..(self.case + 1) * k)
    }
}

impl Policy for Candidates<'_> {
    fn active_rows(&self) -> &ActiveRows {
        &self.active_rows
    }

    fn work(&self) -> usize {
        shared_work(self.model, self.rule, self.active_rows.rows())
    }

    fn chance(&self) -> Chance {
        chance(self.model, self.rule)
    }

    fn rank(
        &mut self,
        eligible: &Eligible,
        random: &mut Random,
        ranking: &mut Ranking,
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        if !self.model.is_informed() {
            return eligible.rank_as_equals(ranking, interrupt);
        }
        interrupt.spend(self.model.work())?;
        let (rows, theta) = (self.candidates(), &mut self.scratch.vector);
        match self.rule.aim(self.model, random, theta, interrupt)? {
            0.0 => rank_candidates(rows, theta, None, eligible, ranking, interrupt),
            optimism => {
                let bonus = WidthBonus { optimism, widths: &self.model.belief(0, interrupt)? };
                rank_candidates(rows, theta, Some(bonus), eligible, ranking, interrupt)
            }
        }
    }

    /// Scores the candidates without forming any θ, from the random numbers that `rank` would take.
    /// The choices are the same, but for scores that tie to within rounding.
    fn draw_together(
        &mut self,
        eligible: &Eligible,
        k: usize,
        random: &mut Random,
        out: &mut [u32],
        interrupt: &mut Interrupt,
    ) -> Result<bool> {
        let (rows, draws) = (self.candidates(), out.len() / k);
        // Each candidate costs a solve, as each draw otherwise does, but in a quicker product.
        if draws < FEWEST_DRAWS || rows.len() > 4 * draws {
            return Ok(false);
        }
        let belief = self.model.belief(0, interrupt)?;
        let (means, loadings) = belief.joint(rows, self.rule.spread(), interrupt)?;
        if check_values("scores", &means).and(check_values("scores", loadings.data())).is_err() {
            return Ok(false);
        }
        let (mut normals, mut ties) = (Dense::zeros(draws, loadings.rows())?, [0; TOGETHER]);
        for (draw, ties) in ties[..draws].iter_mut().enumerate() {
            *ties = random.bits();
            random.fill_normal(normals.row_mut(draw));
        }
        let (offsets, mut ranking) = (normals.times(&loadings, interrupt)?, Ranking::default());
        for (draw, slate) in out.chunks_exact_mut(k).enumerate() {
            ranking.start(k, Ties::Shuffled(ties[draw]))?;
            for (row, (mean, offset)) in (0..).zip(means.iter().zip(offsets.row(draw))) {
                if mean + offset >= ranking.floor() && eligible.contains(row) {
                    ranking.offer(row, mean + offset);
                }
            }
            slate.iter_mut().zip(ranking.finish()?).for_each(|(row, best)| *row = best.row);
        }
        Ok(true)
    }

    fn cases(&self) -> Option<usize> {
        Some(self.all.len() / self.active_rows.rows())
    }

    fn turn_to(&mut self, case: usize) {
        self.case = case;
    }
}

impl Learner for Candidates<'_> {
    fn update_work(&self) -> usize {
        self.model.update_work()
    }

    fn update(&mut self, arm: usize, reward: f64, interrupt: &mut Interrupt) -> Result<()> {
        let seen = Observation { part: 0, row: arm, reward, weight: 1.0 };
        self.model.update(self.candidates(), seen, interrupt)
    }

    fn update_many(&mut self, pulls: Pulls, interrupt: &mut Interrupt) -> Result<()> {
        let k = self.active_rows.rows() as u32;
        let rows = (0..).zip(pulls.arms).map(|(case, arm)| case * k + arm).try_collect_vec()?;
        self.model.update_many(&Pulls { arms: &rows, ..pulls }.of(self.all), interrupt)
    }

    fn take_misfit(&mut self) -> bool {
        self.model.take_misfit()
    }
}
