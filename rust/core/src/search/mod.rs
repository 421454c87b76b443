//! What can be chosen, and the exact search for the best of it.
//!
//! [`scan`] defines the scores. [`screen`], [`shortlist`] and [`width_cache`] only prove that some
//! rows cannot win, so whichever of them a search uses, its answer is that of a full scan.

pub(crate) mod active_rows;
mod batch;
mod bonus;
mod candidates;
mod ceiling;
mod columns;
mod downdates;
mod extent;
mod features;
mod last_screen;
pub(crate) mod ranking;
mod scan;
mod screen;
mod searcher;
mod shared_vec;
mod shortlist;
mod sweep;
#[cfg(test)]
pub(crate) mod tests;
mod width_cache;
mod widths;

use std::sync::Arc;

pub(crate) use bonus::WidthBonus;
pub(crate) use candidates::rank_candidates;
use columns::Columns;
use extent::Extent;
pub use features::Features;
use features::Slotted;
pub(crate) use scan::score_run;
use screen::Screen;
use searcher::Searcher;
pub use width_cache::WidthCache;
pub use widths::{Stamp, Widths};

use crate::search::active_rows::ActiveRows;
use crate::{Error, Interrupt, MAX_ARMS, Result, Rows, ensure};

/// With fewer slots than this, a scan is over before a screen could be set up.
const SCREEN_FROM: usize = sweep::BATCH;
/// Numbers copied and checked at a time, while they are in the cache.
const PIECE: usize = 1 << 15;

/// Rows of features that can be added to, retired and searched.
#[derive(Debug)]
pub struct ArmSet {
    features: Features,
    extent: Arc<Extent>,
    active_rows: ActiveRows,
    index: Index,
    searcher: Searcher,
}

/// A second form of the rows that have slots, which is quicker to search.
#[derive(Debug, Clone)]
#[allow(clippy::large_enum_variant, reason = "a set has one, and every search reads it")]
enum Index {
    None,
    Columns(Arc<Columns>),
    Screen(Screen),
}

impl Index {
    fn build(arms: Slotted, extent: &Extent, interrupt: &mut Interrupt) -> Result<Self> {
        Ok(if arms.len() >= SCREEN_FROM {
            Self::Screen(Screen::build(arms, extent, interrupt)?)
        } else {
            Columns::of(arms)?.map_or(Self::None, |columns| Self::Columns(Arc::new(columns)))
        })
    }

    #[inline]
    fn screen(&self) -> Option<&Screen> {
        if let Self::Screen(screen) = self { Some(screen) } else { None }
    }
}

impl ArmSet {
    /// Copies `rows`. Errors call them `name`.
    pub fn new(rows: Rows, name: &str, interrupt: &mut Interrupt) -> Result<Self> {
        ensure!(!rows.is_empty(), "{name} must have at least one row");
        let mut arms = Self {
            features: Features::with_room_for(rows)?,
            extent: Arc::new(Extent::empty(rows.dim())?),
            active_rows: ActiveRows::new(0),
            index: Index::None,
            searcher: Searcher::default(),
        };
        arms.add(rows, name, interrupt)?;
        Ok(arms)
    }

    /// A set that shares this one's memory, and that changes to either do not affect.
    pub fn snapshot(&self) -> Self {
        Self {
            features: self.features.clone(),
            extent: self.extent.clone(),
            active_rows: self.active_rows.clone(),
            index: self.index.clone(),
            searcher: Searcher::default(),
        }
    }

    #[inline]
    pub fn dim(&self) -> usize {
        self.features.dim()
    }

    pub fn features(&self) -> &Features {
        &self.features
    }

    /// All the rows side by side, which [may take a copy](Features::rows).
    pub fn rows(&self) -> Result<Rows<'_>> {
        self.features.rows()
    }

    /// A matrix that holds `row`, and its place there.
    #[inline(always)]
    pub fn locate(&self, row: usize) -> (Rows<'_>, usize) {
        self.features.locate(row)
    }

    /// The least and the greatest value of each feature, over all the rows.
    pub fn extent(&self) -> (&[f64], &[f64]) {
        (&self.extent.low, &self.extent.high)
    }

    #[inline]
    pub fn active_rows(&self) -> &ActiveRows {
        &self.active_rows
    }

    /// How many rows a search may have to visit.
    #[inline]
    pub fn searched_rows(&self) -> usize {
        self.active_rows.slots().len()
    }

    /// Retires `rows`, and once many are retired, indexes the others anew. The rows stay retired
    /// even if that is interrupted.
    pub fn retire(&mut self, rows: &[i64], interrupt: &mut Interrupt) -> Result<()> {
        self.active_rows.retire(rows)?;
        match self.compact(interrupt) {
            Err(Error::Memory) => Ok(()), // The old index still gives the right answers.
            outcome => outcome,
        }
    }

    fn compact(&mut self, interrupt: &mut Interrupt) -> Result<()> {
        if let Some(active_rows) = self.active_rows.compacted()? {
            let arms = Slotted { features: &self.features, slots: active_rows.slots() };
            self.index = Index::build(arms, &self.extent, interrupt)?;
            (self.active_rows, self.searcher) = (active_rows, Searcher::default());
        }
        Ok(())
    }

    /// Appends `rows`, rounded to this set's precision. Errors call them `name`.
    pub fn add(&mut self, rows: Rows, name: &str, interrupt: &mut Interrupt) -> Result<()> {
        let (len, dim) = (self.active_rows.rows(), self.dim());
        ensure!(rows.dim() == dim, "{name} must have {dim} features, not {}", rows.dim());
        ensure!(rows.len() <= MAX_ARMS - len, "an ArmSet holds at most {MAX_ARMS} arms");
        self.append(rows, name, interrupt).inspect_err(|_| self.features.truncate(len))
    }

    /// If this fails, only the features have changed.
    fn append(&mut self, rows: Rows, name: &str, interrupt: &mut Interrupt) -> Result<()> {
        self.features.reserve(rows.len())?;
        let (mut extent, step) = (self.extent.try_clone()?, PIECE / rows.dim());
        for start in (0..rows.len()).step_by(step) {
            let piece = rows.slice(start..(start + step).min(rows.len()));
            extent.include(self.features.append(piece), name, start)?;
            interrupt.spend(4 * piece.len() * piece.dim())?;
        }
        let active_rows = self.active_rows.grown(rows.len());
        let arms = Slotted { features: &self.features, slots: active_rows.slots() };
        match &mut self.index {
            Index::Screen(screen) if !screen.is_outgrown(arms.len()) => {
                screen.extend(arms, interrupt)?
            }
            index => {
                *index = Index::build(arms, &extent, interrupt)?;
                self.searcher.shortlist = Default::default();
            }
        }
        (self.extent, self.active_rows) = (Arc::new(extent), active_rows);
        Ok(())
    }
}
