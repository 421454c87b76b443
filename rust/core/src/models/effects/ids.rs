//! Refits the tastes and pairs of one field of ids.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::archive::{Archive, Pairs};
use super::backfit::{Backfit, Effect};
use super::catalogue::Catalogue;
use super::history::{GONE, History};
use super::pace::Pace;
use super::regression::Evidence;
use super::taste::{self, Pair, Priors, START, Taste};
use crate::records::{Record, Value};

/// The most fields of ids that have effects of their own.
pub const MOST_FIELDS: usize = 8;
/// The priors are learnt from ids that have about this many pairs in all.
const TESTIMONY: usize = 8192;
/// The updates of the priors in a sweep.
const STEPS: usize = 3;

/// What a field of ids keeps from one refit to the next.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct IdField {
    field: u32,
    pub priors: Priors,
    pub archive: Arc<Archive>,
}

impl IdField {
    pub fn new(field: u32) -> Self {
        Self { field, priors: START, archive: Arc::default() }
    }

    pub fn id_in(&self, context: &Record) -> Option<u64> {
        match context.values().find(|value| value.0 == self.field)?.1 {
            Value::Level(id) => Some(id),
            _ => None,
        }
    }

    /// An id's pairs. Those in `recent` include what the archive has.
    pub fn pairs<'a>(&'a self, id: u64, recent: &'a Pairs) -> &'a [Pair] {
        recent.get(&id).map_or_else(|| self.archive.pairs(id), Vec::as_slice)
    }

    pub fn is_sound(&self) -> bool {
        self.priors.iter().all(|prior| (1e-30..1e3).contains(prior)) && self.archive.is_sound()
    }
}

/// A field of ids during a refit.
pub struct IdFit<'a> {
    pub field: IdField,
    effect: Effect,
    /// The archive's unit of reward, in this refit's.
    ratio: f64,
    history: &'a History,
    catalogue: &'a Catalogue,
    /// Each id's recent rows, in order.
    rows: BTreeMap<u64, Vec<usize>>,
}

impl<'a> IdFit<'a> {
    pub async fn new(
        field: IdField,
        effect: Effect,
        ratio: f64,
        history: &'a History,
        catalogue: &'a Catalogue,
        pace: &mut Pace,
    ) -> Self {
        let mut rows = BTreeMap::<u64, Vec<usize>>::new();
        for (i, row) in history.rows.all.iter().enumerate().skip(history.rows.summaries) {
            if let Some(id) = field.id_in(&row.context).filter(|_| history.slot_of(row) != GONE) {
                rows.entry(id).or_default().push(i);
            }
            pace.spend(250).await;
        }
        Self { field, effect, ratio, history, catalogue, rows }
    }

    /// An id's pairs: those in the archive, with `rows` added.
    async fn pairs(
        &self,
        id: u64,
        rows: &[usize],
        backfit: &Backfit,
        pace: &mut Pace,
    ) -> Vec<Pair> {
        let archived = self.field.archive.pairs(id).iter();
        let mut pairs = archived.map(|pair| pair.rescaled(self.ratio)).collect();
        for &i in rows {
            let (row, seen) = (&self.history.rows.all[i], backfit.observation(i, self.effect));
            taste::add(&mut pairs, row.slot, row.time, seen, self.catalogue);
            pace.spend(250).await;
        }
        pairs
    }

    /// Improves the priors, and notes each row's forecast.
    pub async fn sweep(&mut self, backfit: &mut Backfit, pace: &mut Pace) {
        let (mut taste, steps) = (Taste::default(), Taste::steps(self.catalogue));
        for _ in 0..STEPS {
            let (mut evidence, mut heard) = ([Evidence::default(); 3], 0);
            for (&id, rows) in &self.rows {
                let pairs = self.pairs(id, rows, backfit, pace).await;
                taste.infer(&pairs, self.field.priors, self.catalogue);
                taste.testify(&mut evidence, self.catalogue);
                pace.spend(2 * steps * pairs.len()).await;
                heard += pairs.len();
                if heard >= TESTIMONY {
                    break;
                }
            }
            self.field.priors = std::array::from_fn(|group| evidence[group].variance(START[group]));
        }
        for (&id, rows) in &self.rows {
            let pairs = self.pairs(id, rows, backfit, pace).await;
            taste.infer(&pairs, self.field.priors, self.catalogue);
            pace.spend(steps * pairs.len()).await;
            for &i in rows {
                let slot = self.history.rows.all[i].slot;
                let forecast = taste.forecast(slot, self.catalogue);
                match taste.pair(slot) {
                    Some(_) => backfit.note_fitted(i, self.effect, forecast),
                    None => backfit.note(i, self.effect, forecast),
                }
                pace.spend(steps / 2).await;
            }
        }
    }

    /// Moves the rows before `cut` to the archive. Returns the field, and the pairs of the ids that
    /// have later rows.
    pub async fn finish(
        mut self,
        cut: usize,
        backfit: &Backfit,
        pace: &mut Pace,
    ) -> (IdField, Pairs) {
        let (mut old, mut recent) = (Pairs::new(), Pairs::new());
        for (id, rows) in std::mem::take(&mut self.rows) {
            let before = &rows[..rows.partition_point(|&row| row < cut)];
            if !before.is_empty() {
                old.insert(id, self.pairs(id, before, backfit, pace).await);
            }
            if before.len() < rows.len() {
                recent.insert(id, self.pairs(id, &rows, backfit, pace).await);
            }
        }
        if !(old.is_empty() && self.field.archive.shards.is_empty()) {
            self.field.archive =
                Arc::new(self.field.archive.with(&old, self.ratio, self.catalogue, pace).await);
        }
        pace.discard(old, 100).await;
        (self.field, recent)
    }
}
