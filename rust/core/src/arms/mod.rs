//! What can be chosen, and the exact search for the best of it.
//!
//! [`scan`] defines the scores. [`screen`] and [`shortlist`] only prove that some rows cannot win,
//! so whichever of them a search uses, its answer is that of a full scan.

mod bounds;
mod columns;
mod extent;
mod features;
mod frame;
mod quantized_theta;
mod scan;
mod screen;
mod search;
mod shortlist;
mod sweep;
#[cfg(test)]
mod tests;
mod together;

use std::sync::Arc;

use columns::Columns;
use extent::Extent;
pub use features::Features;
pub(crate) use scan::score_run;
use screen::Screen;
use search::Searcher;
pub(crate) use shortlist::Shortlist;
pub(crate) use sweep::Bonus;
pub(crate) use together::Query;

use crate::active_rows::{ActiveRows, Among};
use crate::aligned::Aligned;
use crate::ranking::{Ranking, Ties};
use crate::{Interrupt, MAX_ARMS, Result, Rows, ensure};

/// With fewer arms than this, a scan is over before a screen could be set up.
const SCREEN_FROM: usize = sweep::BATCH;
/// Numbers copied and checked at a time, while they are in the cache.
const PIECE: usize = 1 << 15;

/// Rows of features that can be added to, retired and searched.
#[derive(Debug)]
pub struct ArmSet {
    features: Arc<Features>,
    extent: Extent,
    screen: Option<Arc<Screen>>,
    /// Only a set that has no screen may have these.
    columns: Option<Arc<Columns>>,
    active_rows: ActiveRows,
    searcher: Searcher,
}

impl ArmSet {
    /// Copies `rows`. Errors call them `name`.
    pub fn new(rows: Rows, name: &str, interrupt: &mut Interrupt) -> Result<Self> {
        ensure!(!rows.is_empty(), "{name} must have at least one row");
        let mut arms = Self::empty(rows)?;
        arms.add(rows, name, interrupt)?;
        Ok(arms)
    }

    /// Copies `rows` for a search or two, which would not repay a screen.
    pub(crate) fn unscreened(rows: Rows, name: &str) -> Result<Self> {
        let mut arms = Self::empty(rows)?;
        arms.extent = arms.append(rows, name, &mut Interrupt::never())?;
        arms.active_rows.grow(rows.len());
        Ok(arms)
    }

    /// No arms yet, but room for `rows`.
    fn empty(rows: Rows) -> Result<Self> {
        Ok(Self {
            features: Arc::new(Features::copy_of(rows.slice(0..0), rows.len())?),
            extent: Extent::empty(rows.dim()),
            screen: None,
            columns: None,
            active_rows: ActiveRows::new(0),
            searcher: Searcher::default(),
        })
    }

    /// A set that shares this one's memory until either changes.
    pub fn snapshot(&self) -> Self {
        Self {
            features: self.features.clone(),
            extent: self.extent.clone(),
            screen: self.screen.clone(),
            columns: self.columns.clone(),
            active_rows: self.active_rows.clone(),
            searcher: Searcher::default(),
        }
    }

    pub fn features(&self) -> &Arc<Features> {
        &self.features
    }

    #[inline]
    pub fn rows(&self) -> Rows<'_> {
        self.features.rows()
    }

    pub(crate) fn extent(&self) -> &Extent {
        &self.extent
    }

    pub fn active_rows(&self) -> &ActiveRows {
        &self.active_rows
    }

    pub fn retire(&mut self, rows: &[i64]) -> Result<()> {
        self.active_rows.retire(rows)
    }

    /// Appends `rows`, rounded to this set's precision. Errors call them `name`.
    pub fn add(&mut self, rows: Rows, name: &str, interrupt: &mut Interrupt) -> Result<()> {
        let (len, dim) = (self.rows().len(), self.rows().dim());
        ensure!(rows.dim() == dim, "{name} must have {dim} features, not {}", rows.dim());
        ensure!(rows.len() <= MAX_ARMS - len, "an ArmSet holds at most {MAX_ARMS} arms");
        let added = self.append(rows, name, interrupt).and_then(|extent| {
            self.index(&extent, interrupt)?;
            self.extent = extent;
            self.active_rows.grow(rows.len());
            Ok(())
        });
        if let (Err(_), Some(features)) = (&added, Arc::get_mut(&mut self.features)) {
            features.truncate(len);
        }
        added
    }

    /// Appends to the features alone, and returns their new extent.
    fn append(&mut self, rows: Rows, name: &str, interrupt: &mut Interrupt) -> Result<Extent> {
        let features = Features::make_room(&mut self.features, rows.len())?;
        let (mut extent, step) = (self.extent.clone(), PIECE / rows.dim());
        for start in (0..rows.len()).step_by(step) {
            let piece = rows.slice(start..(start + step).min(rows.len()));
            extent.include(features.append(piece), name, start)?;
            interrupt.spend(4 * PIECE)?;
        }
        Ok(extent)
    }

    /// Brings the screen, or a small set's columns, up to date with the features.
    fn index(&mut self, extent: &Extent, interrupt: &mut Interrupt) -> Result<()> {
        let rows = self.features.rows();
        match &mut self.screen {
            Some(screen) if !screen.is_outgrown(rows.len()) => {
                Arc::make_mut(screen).extend(rows, interrupt)?;
            }
            _ if rows.len() >= SCREEN_FROM => {
                self.screen = Some(Arc::new(Screen::build(rows, extent, interrupt)?));
                (self.columns, self.searcher) = (None, Searcher::default());
            }
            _ => self.columns = Columns::of(rows)?.map(Arc::new),
        }
        Ok(())
    }

    /// For each θ in `thetas`, writes the best `k` rows into `out`, the lowest first among equals.
    pub fn top_k(
        &mut self,
        thetas: &[f64],
        k: usize,
        among: Among,
        out: &mut [i64],
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        let (dim, eligible) = (self.rows().dim(), self.active_rows.eligible(among)?);
        eligible.check_k(k)?;
        let (mut theta, mut ranking) = (Aligned::zeros(dim)?, Ranking::default());
        for (given, out) in thetas.chunks_exact(dim).zip(out.chunks_exact_mut(k)) {
            theta[..dim].copy_from_slice(given);
            ranking.start(k, Ties::Lowest)?;
            self.rank(&theta, &eligible, &mut ranking, interrupt)?;
            out.iter_mut().zip(ranking.finish()?).for_each(|(out, best)| *out = best.row.into());
        }
        Ok(())
    }
}
