//! Collects the best k of the rows offered. The result does not depend on their order, which is
//! what lets kernels, threads and shortcuts all give one answer.

use std::cmp::Ordering;

use crate::kernels::{LANES, Simd, dispatch};
use crate::{Result, ensure};

pub(crate) const OVERFLOW: &str = "the scores overflow; rescale the features";

/// How rows of equal score are ordered.
#[derive(Debug, Clone, Copy, Default)]
pub enum Ties {
    #[default]
    Lowest,
    /// By a pseudo-random permutation of the rows, which this key picks.
    Shuffled(u64),
}

impl Ties {
    /// The row's place among equals. Each step is invertible, so no two rows share one.
    #[inline(always)]
    fn place(self, row: u32) -> u32 {
        let Self::Shuffled(key) = self else { return row };
        let x = row.wrapping_add(key as u32).wrapping_mul(0x9E37_79B1);
        let x = (x ^ (x >> 15) ^ (key >> 32) as u32).wrapping_mul(0x85EB_CA6B);
        let x = (x ^ (x >> 13)).wrapping_mul(0xC2B2_AE35);
        x ^ (x >> 16)
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Entry {
    pub score: f64,
    pub row: u32,
    place: u32,
}

impl Entry {
    /// Lets in every score from `score` up.
    const fn bar(score: f64) -> Self {
        Self { score, row: 0, place: u32::MAX }
    }

    #[inline(always)]
    fn admits(&self, score: f64, place: u32) -> bool {
        (score > self.score) | ((score == self.score) & (place <= self.place))
    }

    /// Best first. No entry has a NaN score, since none is admitted.
    fn order(a: &Self, b: &Self) -> Ordering {
        b.score.partial_cmp(&a.score).unwrap_or(Ordering::Equal).then(a.place.cmp(&b.place))
    }
}

#[derive(Debug)]
pub struct Ranking {
    k: usize,
    ties: Ties,
    /// Nothing worse than this can be among the best k.
    bar: Entry,
    /// Unordered, and cut back to k whenever it reaches 2k.
    entries: Vec<Entry>,
}

impl Default for Ranking {
    fn default() -> Self {
        Self { k: 1, ties: Ties::Lowest, bar: Entry::bar(f64::NEG_INFINITY), entries: Vec::new() }
    }
}

impl Ranking {
    /// Begins to collect the best `k` rows, at least one.
    #[inline]
    pub fn start(&mut self, k: usize, ties: Ties) -> Result<()> {
        (self.k, self.ties, self.bar) = (k, ties, Entry::bar(f64::NEG_INFINITY));
        self.entries.clear();
        Ok(self.entries.try_reserve(2 * k)?)
    }

    /// Begins to collect, on another thread, rows that may enter `main`.
    pub(crate) fn assist(&mut self, main: &Self) -> Result<()> {
        self.start(main.k, main.ties)?;
        self.bar = main.bar;
        Ok(())
    }

    pub(crate) fn absorb(&mut self, other: &Self) {
        other.entries.iter().for_each(|entry| self.offer(entry.row, entry.score));
    }

    /// Drops the rows but keeps what they showed, so that they can be offered again.
    pub(crate) fn keep_only_floor(&mut self) {
        self.trim();
        self.entries.clear();
    }

    pub(crate) fn k(&self) -> usize {
        self.k
    }

    pub(crate) fn ties(&self) -> Ties {
        self.ties
    }

    /// No row that scores less can be among the best k.
    #[inline]
    pub(crate) fn floor(&self) -> f64 {
        self.bar.score
    }

    #[inline]
    pub(crate) fn has_floor(&self) -> bool {
        self.bar.score > f64::NEG_INFINITY
    }

    /// Records that k rows which score at least `floor` are still to be offered.
    #[inline]
    pub(crate) fn raise(&mut self, floor: f64) {
        if floor > self.bar.score {
            self.bar = Entry::bar(floor);
        }
    }

    #[inline]
    pub(crate) fn offer(&mut self, row: u32, score: f64) {
        let entry = Entry { score, row, place: self.ties.place(row) };
        if !self.bar.admits(score, entry.place) {
            return;
        }
        if self.k == 1 {
            self.entries.clear();
            self.bar = entry;
        }
        self.entries.push(entry);
        if self.entries.len() == 2 * self.k {
            self.trim();
        }
    }

    /// Offers the rows from `first` on that are `eligible`, testing several at a time.
    pub(crate) fn offer_run(&mut self, first: u32, scores: &[f64], eligible: impl Fn(u32) -> bool) {
        let (groups, rest) = scores.as_chunks::<LANES>();
        dispatch!(|simd| for (index, group) in groups.iter().enumerate() {
            let first = first + (index * LANES) as u32;
            // Where many rows tie, the second test rules out most of them together.
            if simd.any_reaches(group, self.floor())
                && (self.entries.is_empty() || self.admits_any(first, group))
            {
                self.offer_each(first, group, &eligible);
            }
        });
        self.offer_each(first + (groups.len() * LANES) as u32, rest, &eligible);
    }

    #[inline(always)]
    fn offer_each(&mut self, first: u32, scores: &[f64], eligible: &impl Fn(u32) -> bool) {
        for (row, &score) in (first..).zip(scores) {
            if score >= self.floor() && eligible(row) {
                self.offer(row, score);
            }
        }
    }

    #[inline(always)]
    fn admits_any(&self, first: u32, scores: &[f64; LANES]) -> bool {
        let mut admitted = false;
        for (row, &score) in (first..).zip(scores) {
            admitted |= self.bar.admits(score, self.ties.place(row));
        }
        admitted
    }

    /// Cuts back to the best k, which makes the floor as high as it can be.
    pub(crate) fn trim(&mut self) {
        if self.entries.len() >= self.k && self.k > 1 {
            let last = *self.entries.select_nth_unstable_by(self.k - 1, Entry::order).1;
            self.entries.truncate(self.k);
            if self.bar.admits(last.score, last.place) {
                self.bar = last;
            }
        }
    }

    /// The best k, or all if there are fewer, in any order.
    pub(crate) fn best_so_far(&mut self) -> &[Entry] {
        self.trim();
        &self.entries
    }

    /// The best k, best first.
    #[inline]
    pub fn finish(&mut self) -> Result<&[Entry]> {
        if self.k > 1 {
            self.trim();
            self.entries.sort_unstable_by(Entry::order);
        }
        ensure!(self.entries.len() == self.k, "{OVERFLOW}");
        Ok(&self.entries)
    }
}
