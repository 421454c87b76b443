//! The pairs of rows that are no longer kept, for the million or more ids seen last.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::catalogue::Catalogue;
use super::pace::Pace;
use super::summaries::fair_share;
use super::taste::Pair;

/// Ids are hashes, so their top bits spread them evenly over the shards.
const SHARD_BITS: u32 = 10;
/// The most ids in a shard. Of 2²⁰ ids, each shard has 1,024, give or take 32.
const MOST_IDS: usize = 1280;
/// The most pairs in a shard. Ids that have more than their share lose their lightest.
const MOST_PAIRS: usize = 6 * MOST_IDS;

/// Each id's pairs, in order of slot.
pub type Pairs = BTreeMap<u64, Vec<Pair>>;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Archive {
    /// All of them, or none if it is empty.
    pub shards: Vec<Shard>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Shard {
    /// The ids in order, each with where its pairs end.
    ids: Vec<(u64, u32)>,
    pairs: Vec<Pair>,
}

impl Archive {
    pub fn pairs(&self, id: u64) -> &[Pair] {
        let Some(shard) = self.shards.get((id >> (64 - SHARD_BITS)) as usize) else { return &[] };
        shard.ids.binary_search_by_key(&id, |id| id.0).map_or(&[], |i| &shard.pairs[shard.range(i)])
    }

    /// A copy in which `changes` replace the pairs of their ids, and the others are rescaled.
    pub async fn with(
        &self,
        changes: &Pairs,
        ratio: f64,
        catalogue: &Catalogue,
        pace: &mut Pace,
    ) -> Self {
        let (mut shards, empty) = (Vec::new(), Shard::default());
        for number in 0..1_u64 << SHARD_BITS {
            let old = self.shards.get(number as usize).unwrap_or(&empty);
            let first = number << (64 - SHARD_BITS);
            let changed = changes.range(first..=first + (u64::MAX >> SHARD_BITS));
            let mut ids: Vec<_> = changed.map(|(&id, pairs)| (id, &pairs[..])).collect();
            let rescaled: Vec<_> = old.pairs.iter().map(|pair| pair.rescaled(ratio)).collect();
            ids.extend(old.ids.iter().enumerate().map(|(i, id)| (id.0, &rescaled[old.range(i)])));
            ids.sort_by_key(|id| id.0);
            ids.dedup_by_key(|id| id.0);
            let shard = Shard::of(ids, catalogue);
            pace.spend(200 + 50 * shard.ids.len() + 10 * shard.pairs.len()).await;
            shards.push(shard);
        }
        Self { shards }
    }

    pub fn is_sound(&self) -> bool {
        self.shards.iter().all(|Shard { ids, pairs }| {
            ids.is_sorted_by_key(|id| id.1)
                && ids.last().is_none_or(|id| id.1 as usize == pairs.len())
                && pairs.iter().all(Pair::is_sound)
        })
    }
}

impl Shard {
    /// Where the pairs of its `i`th id are.
    fn range(&self, i: usize) -> Range<usize> {
        let start = i.checked_sub(1).map_or(0, |before| self.ids[before].1);
        start as usize..self.ids[i].1 as usize
    }

    /// Holds as much of `ids`, which are in order, as the limits allow.
    fn of(mut ids: Vec<(u64, &[Pair])>, catalogue: &Catalogue) -> Self {
        if ids.len() > MOST_IDS {
            ids.sort_by_cached_key(|id| Reverse(id.1.iter().map(|pair| pair.time).max()));
            ids.truncate(MOST_IDS);
            ids.sort_unstable_by_key(|id| id.0);
        }
        let counts: Vec<_> = ids.iter().map(|id| id.1.len()).collect();
        let (share, mut shard) = (fair_share(&counts, MOST_PAIRS), Self::default());
        shard.ids.reserve_exact(ids.len());
        shard.pairs.reserve_exact(counts.iter().map(|&count| count.min(share)).sum());
        let mut kept = Vec::<Pair>::new();
        for (id, pairs) in ids {
            kept.clear();
            kept.extend(pairs.iter().filter(|pair| pair.is_current(catalogue)));
            if kept.len() > share {
                kept.sort_by(|a, b| b.weight.total_cmp(&a.weight));
                kept.truncate(share);
                kept.sort_unstable_by_key(|pair| pair.slot);
            }
            shard.pairs.extend(&kept);
            shard.ids.push((id, shard.pairs.len() as u32));
        }
        shard
    }
}
