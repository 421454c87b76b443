//! Ranks rows that come with one round where they lie, since one search would not repay a copy.

use super::WidthBonus;
use super::scan::score_run;
use super::sweep::{BATCH, offer_scores};
use crate::kernels::LANES;
use crate::kernels::aligned::Aligned;
use crate::search::active_rows::Eligible;
use crate::search::ranking::{OVERFLOW, Ranking};
use crate::{Error, Interrupt, Result, Rows};

/// Ranks the eligible `rows`, which must all be finite, by ⟨x, θ⟩ and any bonus.
pub(crate) fn rank_candidates(
    rows: Rows,
    theta: &Aligned,
    bonus: Option<WidthBonus>,
    eligible: &Eligible,
    ranking: &mut Ranking,
    interrupt: &mut Interrupt,
) -> Result<()> {
    let mut scores = [[0.0; LANES]; BATCH / LANES];
    for first in (0..rows.len()).step_by(BATCH) {
        let batch = rows.slice(first..rows.len().min(first + BATCH));
        let mut best = score_run(batch, theta.groups(), 0..batch.len(), &mut scores);
        let scores = &mut scores.as_flattened_mut()[..batch.len()];
        // A feature that is not finite leaves a score that is not, even where θ is 0.
        if !scores.iter().fold(true, |all, score| all & score.is_finite()) {
            batch.require_finite("context", first)?;
            return Err(Error::Value(OVERFLOW.into()));
        }
        if let Some(WidthBonus { widths: known, optimism }) = bonus {
            let mut widths = [0.0; BATCH];
            known.of_all(batch, &mut widths[..batch.len()], interrupt)?;
            scores.iter_mut().zip(widths).for_each(|(score, width)| *score += optimism * width);
            best = scores.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        }
        offer_scores(first, scores, best, eligible, ranking);
        interrupt.spend(batch.len() * batch.dim())?;
    }
    Ok(())
}
