//! One pass over the arms, offering to a [`Ranking`] every row that could enter it.

use std::ops::Range;

use super::bounds::Bounds;
use super::quantized_theta::QuantizedTheta;
use super::scan;
use super::screen::Screen;
use crate::active_rows::Eligible;
use crate::aligned::{Aligned, Group};
use crate::kernels::{BLOCK, LANES};
use crate::models::Belief;
use crate::ranking::Ranking;
use crate::{Interrupt, Result, Rows, threads};

/// Rows scored at a time. Their scores stay in the first-level cache.
pub(super) const BATCH: usize = 256;
/// The fewest bytes worth waking a thread for.
const BYTES_PER_THREAD: usize = 4 << 20;
/// Multiply-adds between chances to stop.
pub(super) const WAVE: usize = 1 << 29;

/// Adds `optimism` · width(x) to each score.
#[derive(Clone, Copy)]
pub(crate) struct Bonus<'a> {
    pub optimism: f64,
    pub belief: Belief<'a>,
    /// Upper bounds on the widths, padded to whole blocks; or empty if none are kept.
    pub ceilings: &'a [f32],
}

/// What to rank.
#[derive(Clone, Copy)]
pub(crate) struct Sweep<'a> {
    pub rows: Rows<'a>,
    pub theta: &'a [Group],
    pub bonus: Option<Bonus<'a>>,
    pub eligible: &'a Eligible,
    pub screen: Option<(&'a Screen, &'a QuantizedTheta)>,
}

/// One thread's buffers.
#[derive(Debug, Default)]
pub(crate) struct Scratch {
    scores: Aligned<f64>,
    bounds: Bounds,
    passed: Vec<u32>,
    columns: Aligned<f64>,
    /// The widths that were computed, if ceilings are kept.
    widths: Vec<(u32, f32)>,
}

/// The buffers of a search, kept between searches so that they allocate nothing.
#[derive(Debug, Default)]
pub(crate) struct ThreadScratch {
    pub main: Scratch,
    helpers: Vec<(Ranking, Scratch, Option<crate::Error>)>,
}

impl ThreadScratch {
    /// Hands over the widths that sweeps have computed.
    pub fn drain_widths(&mut self) -> impl Iterator<Item = (u32, f32)> {
        let helpers = self.helpers.iter_mut().flat_map(|(_, scratch, _)| scratch.widths.drain(..));
        self.main.widths.drain(..).chain(helpers)
    }
}

impl Sweep<'_> {
    /// Visits the eligible rows from `first` on, which starts a block if there is a screen.
    pub fn run(
        &self,
        first: usize,
        ranking: &mut Ranking,
        thread_scratch: &mut ThreadScratch,
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        let dim = self.rows.dim();
        let work_per_row = dim * if self.bonus.is_some() { dim } else { 1 };
        if let Eligible::Few(rows) = self.eligible {
            return rows.chunks(BATCH).try_for_each(|rows| {
                self.listed(rows, ranking, &mut thread_scratch.main)?;
                interrupt.spend(rows.len() * work_per_row)
            });
        }
        let mut start = first;
        while start < self.rows.len() {
            let mut len = self.rows.len() - start;
            if len * work_per_row > WAVE {
                len = len.min((WAVE / work_per_row).next_multiple_of(BLOCK));
            }
            self.share_out(start..start + len, ranking, thread_scratch)?;
            interrupt.spend(len * work_per_row)?;
            start += len;
        }
        Ok(())
    }

    fn share_out(
        &self,
        run: Range<usize>,
        ranking: &mut Ranking,
        thread_scratch: &mut ThreadScratch,
    ) -> Result<()> {
        let dim = self.rows.dim();
        let bytes =
            run.len() * if self.screen.is_some() { Screen::bytes_per_arm(dim) } else { dim * 4 };
        let parts = (bytes / BYTES_PER_THREAD).min(threads::count());
        if parts < 2 {
            return self.visit(run, ranking, &mut thread_scratch.main);
        }
        let share = run.len().div_ceil(parts).next_multiple_of(BLOCK);
        thread_scratch
            .helpers
            .resize_with(thread_scratch.helpers.len().max(parts), Default::default);
        let main = &*ranking;
        threads::for_each(
            &mut thread_scratch.helpers[..parts],
            |part, (ranking, scratch, error)| {
                let start = (run.start + part * share).min(run.end);
                let run = start..(start + share).min(run.end);
                *error =
                    ranking.assist(main).and_then(|()| self.visit(run, ranking, scratch)).err();
            },
        );
        thread_scratch.helpers[..parts].iter_mut().try_for_each(|(found, _, error)| {
            ranking.absorb(found);
            error.take().map_or(Ok(()), Err)
        })
    }

    /// Screens `run`, but scans the stretches in which the screen passes too much to pay.
    pub(super) fn visit(
        &self,
        run: Range<usize>,
        ranking: &mut Ranking,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let Some((screen, quantized)) = self.screen else {
            return self.scan(run, ranking, scratch);
        };
        let ceilings = self.bonus.map_or(&[][..], |bonus| bonus.ceilings);
        let mut passed = std::mem::take(&mut scratch.passed);
        passed.try_reserve(Bounds::MOST)?;
        // The largest bound gives a high floor at once. Failing that, steps start short.
        let by_leader = ranking.k() == 1 && self.eligible.is_everything();
        let cold = |ranking: &Ranking| ranking.floor() == f64::NEG_INFINITY;
        let mut step = if cold(ranking) && !by_leader { BLOCK } else { Bounds::MOST };
        let (mut start, mut detour) = (run.start, 1);
        while start < run.end {
            let (mut end, waiting) = ((start + step).min(run.end), passed.len());
            screen.bound(quantized, start..end, ceilings, &mut scratch.bounds);
            if cold(ranking) && by_leader {
                self.listed(&[scratch.bounds.leader()], ranking, scratch)?;
            }
            let limit = waiting + (end - start) / 4;
            scratch.bounds.sift(
                quantized.level(ranking.floor()),
                limit,
                self.eligible,
                &mut passed,
            );
            if passed.len() > limit {
                passed.truncate(waiting);
                end = (start + step * detour).min(run.end);
                self.scan(start..end, ranking, scratch)?;
                detour = if step < Bounds::MOST { 1 } else { (4 * detour).min(64) };
            } else if passed.len() >= LANES {
                passed.chunks(BATCH).try_for_each(|rows| self.listed(rows, ranking, scratch))?;
                passed.clear();
                detour = 1;
            } else if passed.len() > waiting {
                scan::prefetch(self.rows, &passed[waiting..]);
            }
            (start, step) = (end, (2 * step).min(Bounds::MOST));
        }
        self.listed(&passed, ranking, scratch)?;
        passed.clear();
        scratch.passed = passed;
        Ok(())
    }

    /// Scores every row of `run`.
    fn scan(&self, run: Range<usize>, ranking: &mut Ranking, scratch: &mut Scratch) -> Result<()> {
        for start in run.clone().step_by(BATCH) {
            let batch = start..(start + BATCH).min(run.end);
            let out = scratch.scores()?.groups_mut();
            let best = scan::score_run(self.rows, self.theta, batch.clone(), out);
            if let Some(bonus) = &self.bonus {
                self.add_bonus(bonus, batch.map(|row| row as u32), ranking, scratch)?;
            } else {
                offer_scores(start, &scratch.scores[..batch.len()], best, self.eligible, ranking);
            }
        }
        Ok(())
    }

    /// Scores up to [`BATCH`] listed rows.
    pub fn listed(&self, rows: &[u32], ranking: &mut Ranking, scratch: &mut Scratch) -> Result<()> {
        scan::score_listed(self.rows, self.theta, rows, scratch.scores()?.groups_mut());
        if let Some(bonus) = &self.bonus {
            return self.add_bonus(bonus, rows.iter().copied(), ranking, scratch);
        }
        for (&row, &score) in rows.iter().zip(scratch.scores.iter()) {
            if score >= ranking.floor() && self.eligible.contains(row) {
                ranking.offer(row, score);
            }
        }
        Ok(())
    }

    /// Offers `rows`, whose means are in `scratch`. A width costs O(d²), so it is computed only
    /// where its ceiling does not already rule the row out.
    fn add_bonus(
        &self,
        bonus: &Bonus,
        rows: impl Iterator<Item = u32>,
        ranking: &mut Ranking,
        Scratch { scores, columns, widths, .. }: &mut Scratch,
    ) -> Result<()> {
        let mut candidates = rows.zip(scores.iter().copied());
        loop {
            let (mut listed, mut means, mut n) = ([0; LANES], [0.0; LANES], 0);
            let hopeful = candidates.by_ref().filter(|&(row, mean)| {
                let ceiling = bonus.ceilings.get(row as usize).map_or(f64::INFINITY, |&w| w.into());
                mean + bonus.optimism * ceiling >= ranking.floor() && self.eligible.contains(row)
            });
            for (row, mean) in hopeful.take(LANES) {
                (listed[n], means[n], n) = (row, mean, n + 1);
            }
            if n == 0 {
                return Ok(());
            }
            let fresh = bonus.belief.whiten_rows(self.rows, &listed[..n], columns)?;
            for lane in 0..n {
                ranking.offer(listed[lane], means[lane] + bonus.optimism * fresh[lane]);
                if !bonus.ceilings.is_empty() {
                    widths.push((listed[lane], fresh[lane] as f32));
                }
            }
        }
    }
}

impl Scratch {
    /// Room for [`BATCH`] scores.
    #[inline]
    pub fn scores(&mut self) -> Result<&mut Aligned<f64>> {
        if self.scores.is_empty() {
            self.scores = Aligned::zeros(BATCH)?;
        }
        Ok(&mut self.scores)
    }
}

/// Offers the rows from `first` on, whose largest score is `best`.
#[inline]
pub(super) fn offer_scores(
    first: usize,
    scores: &[f64],
    best: f64,
    eligible: &Eligible,
    ranking: &mut Ranking,
) {
    if best >= ranking.floor() {
        if ranking.k() == 1 && eligible.is_everything() {
            ranking.raise(best);
        }
        ranking.offer_run(first as u32, scores, |row| eligible.contains(row));
    }
}
