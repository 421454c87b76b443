//! Searches for many directions in one pass, so that codes too large for the cache are read from
//! memory once and not once for each.

use super::ArmSet;
use super::bounds::Bounds;
use super::quantized_theta::QuantizedTheta;
use super::screen::Screen;
use super::search::check;
use super::sweep::{Scratch, Sweep, WAVE};
use crate::active_rows::Eligible;
use crate::aligned::Aligned;
use crate::ranking::{Ranking, Ties};
use crate::{Interrupt, Result, threads};

/// Codes of fewer bytes than this stay in a cache between one search and the next.
const FROM: usize = 4 << 20;
/// The bytes of codes that every direction visits in turn. They fit a second-level cache.
const TILE: usize = 256 << 10;

/// The search for the best arm under one θ.
pub(crate) struct Query {
    theta: Aligned<f64>,
    pub ranking: Ranking,
    quantized: QuantizedTheta,
    screened: bool,
}

impl Query {
    pub fn new(theta: Aligned<f64>, ties: Ties) -> Result<Self> {
        let mut ranking = Ranking::default();
        ranking.start(1, ties)?;
        Ok(Self { theta, ranking, quantized: QuantizedTheta::default(), screened: false })
    }
}

impl ArmSet {
    /// Whether searches like the last would be quicker together than one by one.
    pub(crate) fn batching_pays(&self, eligible: &Eligible) -> bool {
        self.rows().len() * Screen::bytes_per_arm(self.rows().dim()) >= FROM
            && matches!(eligible, Eligible::Many(_))
            && !self.searcher.shortlist.is_serving
            && !self.extent.is_point()
    }

    /// Gives each query's ranking what [`Self::rank`] would.
    pub(crate) fn rank_together(
        &mut self,
        queries: &mut [Query],
        eligible: &Eligible,
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        let (rows, screen) = (self.features.rows(), self.screen.as_deref());
        for Query { theta, quantized, screened, .. } in &mut *queries {
            let rounding = check(&self.extent, theta)?;
            if let Some(screen) = screen {
                *screened = quantized.aim(&screen.frame, theta.groups(), 0.0, rounding);
                // If this makes a new shortlist due, the next single search makes it.
                self.searcher.shortlist.record(theta, &screen.frame, rows.len(), None)?;
            }
        }
        let tile = (TILE / Screen::bytes_per_arm(rows.dim())).next_multiple_of(Bounds::MOST);
        let work_per_row = rows.dim() * queries.len();
        let wave = (WAVE / work_per_row).next_multiple_of(tile);
        let shares = queries.chunks_mut(queries.len().div_ceil(threads::count()));
        let mut parts: Vec<_> = shares.map(|share| (share, Scratch::default(), Ok(()))).collect();
        for first in (0..rows.len()).step_by(wave) {
            let end = (first + wave).min(rows.len());
            threads::for_each(&mut parts, |_, (share, scratch, outcome)| {
                *outcome = (first..end).step_by(tile).try_for_each(|start| {
                    share.iter_mut().try_for_each(
                        |Query { theta, ranking, quantized, screened }| {
                            let screen =
                                screen.filter(|_| *screened).map(|screen| (screen, &*quantized));
                            let sweep = Sweep {
                                rows,
                                theta: theta.groups(),
                                bonus: None,
                                eligible,
                                screen,
                            };
                            sweep.visit(start..(start + tile).min(end), ranking, scratch)
                        },
                    )
                });
            });
            parts.iter_mut().try_for_each(|(.., outcome)| std::mem::replace(outcome, Ok(())))?;
            interrupt.spend((end - first) * work_per_row)?;
        }
        Ok(())
    }
}
