//! Where the search for a G-optimal design begins. This is a heuristic, and affects only speed.

use super::allocation::Allocation;
use super::points::Points;
use super::variance_bounds::VarianceBounds;
use super::working_set::{evenly_spaced, promising, unlike};
use crate::linalg::largest;
use crate::support::memory::{TryCollect, copied};
use crate::{Interrupt, Result};

pub struct Start {
    pub design: Allocation,
    /// The rest of the first pool.
    pub newcomers: Vec<usize>,
    pub variances: VarianceBounds,
}

impl Start {
    /// The arms that stick out furthest from a sample are the likeliest to be in the support.
    pub fn of(
        arms: &Points,
        pivots: &[usize],
        pool_size: usize,
        interrupt: &mut Interrupt,
    ) -> Result<Self> {
        let (rank, mut variances) = (arms.rank() as f64, VarianceBounds::unknown(arms)?);
        if arms.len() <= pool_size {
            let newcomers = (0..arms.len()).try_collect_vec()?;
            return Ok(Self {
                design: Allocation::uniform(copied(pivots)?)?,
                newcomers,
                variances,
            });
        }
        let sample = equal_weights(pivots, evenly_spaced(arms.len(), 2 * pool_size))?;
        variances.move_to(arms, &sample, interrupt)?;
        let far = rank + (largest(&variances.values) - rank).min(rank) / 4.0;
        let newcomers = promising(&variances.values, far, pool_size)?;

        let lengths = newcomers.iter().map(|&row| variances.values[row]).try_collect_vec()?;
        let furthest = promising(&lengths, 0.0, 5 * arms.rank())?.into_iter().map(|i| newcomers[i]);
        let rows = pivots.iter().copied().chain(furthest).try_collect_vec()?;
        let whitened = arms.gather(&rows, interrupt)?.times(&variances.whitener, interrupt)?;
        // Near copies that start with weight would go on sharing it, and swell the support.
        let different = unlike(&whitened, 0.5, interrupt)?.into_iter().map(|i| rows[i]);
        let design = equal_weights(pivots, different)?;
        Ok(Self { design, newcomers, variances })
    }
}

fn equal_weights(pivots: &[usize], others: impl Iterator<Item = usize>) -> Result<Allocation> {
    let mut union = Allocation::default();
    union.admit(others.chain(pivots.iter().copied()), 0.0)?;
    Allocation::uniform(union.rows)
}
