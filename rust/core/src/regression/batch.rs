//! Many observations at once: pulls of one arm are pooled, and the rows left go in by blocks.

use super::block::Block;
use super::{MAX_VALUE, Posterior, check_observation};
use crate::kernels::aligned::Aligned;
use crate::support::memory::{TryCollect, filled};
use crate::{Error, Interrupt, Result, Rows};

/// A row of some matrix, its reward and its weight.
type Observation = (usize, f64, f64);

/// This many at the start and at the end of a batch go in singly, which shows their errors to the
/// misfit monitor: the first ones test the prior, and the last ones the noise.
const FIRST: usize = 64;
const LAST: usize = 128;
/// Fewer observations than this are not worth a block.
const FEWEST: usize = 128;
/// A batch of fewer multiply-adds than this is quick as it is, and keeps the bits of single updates.
const SMALL: usize = 1 << 20;
/// Rows that are whitened together, and that are refused before a block is closed.
const CHUNK: usize = 384;
const REFUSALS: usize = 32;
/// The most by which forgetting fades the start of a run of observations that go in together.
const RUN_DECAY: f64 = 1e-6;

impl Posterior {
    /// Adds every observation, or none if one fails. The result is that of as many calls of
    /// `update`, but for rounding.
    pub fn update_many(
        &mut self,
        rows: Rows,
        observations: impl ExactSizeIterator<Item = Observation> + Clone,
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        let longest_run = RUN_DECAY.ln().abs() / self.scales.forgetting.ln().abs();
        let is_large =
            observations.len() >= (FIRST + FEWEST + LAST).max(SMALL / (self.dim() + 16).pow(2));
        if is_large && longest_run >= FEWEST as f64 {
            let mut draft = self.try_clone()?;
            match draft.add_in_runs(rows, observations.clone(), longest_run as usize, interrupt) {
                // Pooling has lost the place of the fault, or made one by adding up weights.
                Err(Error::Value(_)) => {}
                outcome => return outcome.map(|()| *self = draft),
            }
        }
        for (i, seen) in observations.clone().enumerate() {
            read(rows, seen, &mut self.x).map_err(|error| error.in_row(i))?;
            interrupt.spend(4 * rows.dim())?;
        }
        let mut draft = self.try_clone()?;
        draft.add_singly(rows, observations, interrupt)?;
        *self = draft;
        Ok(())
    }

    fn add_in_runs(
        &mut self,
        rows: Rows,
        mut observations: impl ExactSizeIterator<Item = Observation> + Clone,
        longest_run: usize,
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        self.add_singly(rows, observations.by_ref().take(FIRST), interrupt)?;
        while observations.len() > LAST {
            let len = longest_run.min(observations.len() - LAST);
            let repeats = !observations.clone().take(len).is_sorted_by(|a, b| a.0 < b.0);
            let forgetting = self.scales.forgetting;
            let mut decay = forgetting.powf(len as f64);
            self.fade(decay, interrupt)?;
            self.misfit.skip(decay);
            // A copy of the stream stays in registers, where a borrowed one would not.
            let mut run = observations.clone().take(len).map(
                #[inline(always)]
                move |(row, reward, weight): Observation| {
                    if forgetting < 1.0 {
                        decay /= forgetting;
                    }
                    // Fading or pooling could hide a number that is out of range. NaN stays in sight.
                    let fits = (0.0..=MAX_VALUE).contains(&weight)
                        & (reward * reward * weight.max(1.0) < MAX_VALUE * MAX_VALUE);
                    (row, reward, if fits { weight * decay } else { f64::NAN })
                },
            );
            if repeats {
                self.add_in_blocks(rows, &mut pooled(run, rows.len())?.into_iter(), interrupt)?;
            } else {
                self.add_in_blocks(rows, &mut run, interrupt)?;
            }
            observations.nth(len - 1);
            self.count_in(len as u64);
        }
        self.add_singly(rows, observations, interrupt)
    }

    fn add_singly(
        &mut self,
        rows: Rows,
        mut observations: impl ExactSizeIterator<Item = Observation>,
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        if self.scales.forgetting < 1.0 {
            return observations.try_for_each(|(row, reward, weight)| {
                self.update((rows, row), reward, weight, interrupt)
            });
        }
        self.count_in(observations.len() as u64);
        let (misfit, variance) = (&mut self.misfit, self.scales.noise_sd.powi(2));
        let report = |squared_error| misfit.observe(squared_error / variance);
        self.factor.add_all(
            observations,
            |seen, x| read(rows, seen, x),
            report,
            &mut self.x,
            interrupt,
        )
    }

    /// A row that would outweigh all before it is rotated in when its block is closed.
    fn add_in_blocks(
        &mut self,
        rows: Rows,
        observations: &mut dyn ExactSizeIterator<Item = Observation>,
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        let padded = self.factor.target.len();
        let mut xs = Aligned::zeros(CHUNK.min(observations.len()) * padded)?;
        let (mut chunk, mut ys) = ([(0, 0.0, 0.0); CHUNK], [0.0; CHUNK]);
        let mut refused = Vec::new();
        refused.try_reserve_exact(REFUSALS + CHUNK)?;
        while observations.len() > 0 {
            // While V is diagonal, rotations skip the zeros and take no time to speak of.
            if self.factor.is_diagonal() || observations.len() < FEWEST {
                refused.extend((&mut *observations).take(FEWEST));
            } else {
                let mut block = Block::new(&self.factor)?;
                while observations.len() > 0 && refused.len() < REFUSALS {
                    let len = CHUNK.min(observations.len());
                    for (i, (x, seen)) in
                        xs.chunks_exact_mut(padded).zip(&mut *observations).enumerate()
                    {
                        chunk[i] = seen;
                        let (reward, weight) = read(rows, chunk[i], x)?;
                        ys[i] = reward * weight.sqrt();
                        if weight != 1.0 {
                            x.iter_mut().for_each(|x| *x *= weight.sqrt());
                        }
                    }
                    let (xs, refuse) = (&mut xs[..len * padded], |i| refused.push(chunk[i]));
                    block.offer(&self.factor, xs, &ys[..len], refuse, interrupt)?;
                }
                block.merge_into(&mut self.factor, interrupt)?;
            }
            let refused = refused.drain(..);
            self.factor.add_all(
                refused,
                |seen, x| read(rows, seen, x),
                drop,
                &mut self.x,
                interrupt,
            )?;
        }
        Ok(())
    }
}

/// Fills the start of `x`, whose padding stays zero. Checking the copy keeps out what another thread
/// may write.
#[inline]
fn read(rows: Rows, (row, reward, weight): Observation, x: &mut [f64]) -> Result<(f64, f64)> {
    rows.read(row, x);
    check_observation(&x[..rows.dim()], reward, weight)?;
    Ok((reward, weight))
}

/// One observation for each row that has any weight: the sum of its weights, and its mean reward.
#[inline(never)]
pub(crate) fn pooled(
    observations: impl ExactSizeIterator<Item = Observation>,
    n_rows: usize,
) -> Result<Vec<Observation>> {
    // A table for all rows is quickest, unless few of them can occur.
    let is_table = n_rows <= 4 * observations.len();
    let mut sums = filled((0, 0.0, 0.0), if is_table { n_rows } else { observations.len() })?;
    for (i, (row, reward, weight)) in observations.enumerate() {
        let sum = &mut sums[if is_table { row } else { i }];
        *sum = (row, sum.1 + weight * reward, sum.2 + weight);
    }
    sums.retain(|sum| sum.2 != 0.0);
    sums.sort_unstable_by_key(|&(row, total, weight)| (row, total.to_bits(), weight.to_bits()));
    let mean = |sums: &[Observation]| {
        let (total, weight) =
            sums.iter().fold((0.0, 0.0), |all, sum| (all.0 + sum.1, all.1 + sum.2));
        (sums[0].0, total / weight, weight)
    };
    sums.chunk_by(|a, b| a.0 == b.0).map(mean).try_collect_vec()
}
