//! Keeps a few absurd values from setting the scales.
//!
//! Sums cannot unlearn a value of 10¹⁰⁰. So an observation that lies far from the others, in any
//! column, is *held* as it came, and joins the sums, or *settles*, only once more like it have come.
//! Until then a reward that is far too high is clipped, and any other far observation is left out.

use crate::regression::{check_observation, check_values};
use crate::support::memory::{TryCollect, copied, filled};
use crate::{Result, ensure};

/// A value is far if it would stretch its column's range more than this many times.
const FAR: f64 = 11.0;
/// Nothing settles, and nothing is far, until there are this many observations.
pub const FEWEST: usize = 8;
/// The most far rewards that are taken for errors. More are real, as jackpots are.
const LONE: usize = 2;
/// Leaving out rows for their features biases nothing, so one in this many may be, up to a limit.
const ONE_IN: u64 = 100;
const MOST_LEFT_OUT: usize = 16;
const MOST_HELD: usize = 32;

/// The least and greatest value of each column. Before any, `low` is above `high`.
#[derive(Debug, Clone)]
pub struct Ranges {
    pub low: Vec<f64>,
    pub high: Vec<f64>,
}

impl Ranges {
    pub fn empty(columns: usize) -> Result<Self> {
        Ok(Self { low: filled(f64::MAX, columns)?, high: filled(f64::MIN, columns)? })
    }

    pub fn restored(low: Vec<f64>, high: Vec<f64>, columns: usize) -> Result<Self> {
        ensure!(
            [low.len(), high.len()] == [columns; 2],
            "low and high must have {columns} numbers"
        );
        Ok(Self { low, high })
    }

    fn is_empty(&self) -> bool {
        self.low[0] > self.high[0]
    }

    pub fn of(&self, column: usize) -> Span {
        Span(self.low[column], self.high[column])
    }

    #[inline(always)]
    pub fn contains(&self, row: &[f64]) -> bool {
        let ends = self.low.iter().zip(&self.high);
        ends.zip(row).fold(true, |all, ((low, high), x)| all & (low <= x) & (x <= high))
    }

    #[inline(always)]
    pub fn widen(&mut self, low: &[f64], high: &[f64]) {
        self.low.iter_mut().zip(low).for_each(|(own, &x)| *own = if x < *own { x } else { *own });
        self.high.iter_mut().zip(high).for_each(|(own, &x)| *own = if x > *own { x } else { *own });
    }
}

/// The least and greatest of some values.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Span(pub f64, pub f64);

impl Span {
    pub const EMPTY: Self = Self(f64::MAX, f64::MIN);

    /// 0 for values that differ only by rounding, as 0.3 and 0.1 + 0.2 do, or by too little for
    /// a reciprocal's square to be finite.
    #[inline(always)]
    pub fn length(self) -> f64 {
        let (length, size) = (self.1 - self.0, self.1.max(-self.0));
        if length > (1e-13 * size).max(1e-100) { length } else { 0.0 }
    }

    #[inline(always)]
    pub fn with(self, value: f64) -> Self {
        Self(self.0.min(value), self.1.max(value))
    }

    /// How far outside `value` lies, if positive.
    #[inline(always)]
    pub fn distance(self, value: f64) -> f64 {
        (self.0 - value).max(value - self.1)
    }

    /// Whether `other` is so much longer that its ends are far from this one.
    #[inline(always)]
    pub fn is_dwarfed_by(self, other: f64) -> bool {
        other > FAR * self.length()
    }
}

/// An observation that has not settled.
#[derive(Debug, Clone)]
pub struct Held {
    pub part: usize,
    /// The part's count, this observation included.
    pub count: u64,
    /// Its features, and then its reward.
    pub row: Vec<f64>,
    pub weight: f64,
    /// The reward that it is taken to have, unless it is left out.
    pub believed: Option<f64>,
}

impl Held {
    pub fn reward(&self) -> f64 {
        self.row[self.row.len() - 1]
    }

    fn is_believed_whole(&self) -> bool {
        self.believed == Some(self.reward())
    }
}

/// What a review has decided.
#[derive(Debug, Default)]
pub struct Review {
    /// These are no longer held, and are for the caller's sums.
    pub settled: Vec<Held>,
    /// The reward that the newcomer is taken to have, unless it is left out.
    pub believed: Option<f64>,
    /// Whether an earlier observation is now taken otherwise than it was.
    pub is_revised: bool,
}

#[derive(Debug, Clone)]
pub struct Outliers {
    /// Of the observations that have settled.
    ranges: Ranges,
    /// In order of count and then part, which does not depend on how they were saved.
    held: Vec<Held>,
}

impl Outliers {
    /// For rows of this many features, each followed by a reward.
    pub fn none(dim: usize) -> Result<Self> {
        Ok(Self { ranges: Ranges::empty(dim + 1)?, held: Vec::new() })
    }

    pub fn held(&self) -> &[Held] {
        &self.held
    }

    pub fn settled_ranges(&self) -> &Ranges {
        &self.ranges
    }

    /// The span of the rewards, as they are believed to be.
    pub fn rewards(&self) -> Span {
        let settled = self.ranges.of(self.ranges.low.len() - 1);
        self.held.iter().filter_map(|held| held.believed).fold(settled, Span::with)
    }

    /// Whether `row` can settle at once. If so, the caller must [`Self::widen`] by it.
    #[inline]
    pub fn is_ordinary(&self, row: &[f64]) -> bool {
        let is_near = |(j, &x): (usize, &f64)| {
            let span = self.ranges.of(j);
            !span.is_dwarfed_by(span.with(x).length())
        };
        self.ranges.contains(row) || !self.ranges.is_empty() && row.iter().enumerate().all(is_near)
    }

    /// Allows for observations that have settled.
    #[inline(always)]
    pub fn widen(&mut self, low: &[f64], high: &[f64]) {
        self.ranges.widen(low, high);
    }

    /// Holds an observation, as it was last taken.
    pub fn hold(&mut self, held: Held) {
        let key = |held: &Held| (held.count, held.part);
        self.held.insert(self.held.partition_point(|other| key(other) <= key(&held)), held);
    }

    /// Decides how each held observation is taken, and which settle. `count` is of all the
    /// observations, and a `newcomer` is one that is not ordinary.
    pub fn review(&mut self, count: u64, newcomer: Option<Held>) -> Result<Review> {
        let newest = newcomer.as_ref().map(|held| (held.count, held.part));
        let mut review = Review::default();
        if let Some(held) = newcomer {
            review.believed = held.believed;
            self.hold(held);
        }
        if self.held.len() < if self.ranges.is_empty() { FEWEST } else { 1 } {
            return Ok(review);
        }
        let dim = self.ranges.low.len() - 1;
        let left_out = ((count / ONE_IN) as usize).clamp(LONE, MOST_LEFT_OUT);
        let lone = |j| if j == dim || self.ranges.is_empty() { LONE } else { left_out };
        let columns = (0..=dim).map(|j| self.judge(j, lone(j))).try_collect_vec()?;
        let within = |span: Span, x: f64| span.distance(x) <= 0.0;

        let rewards = columns[dim].believed;
        for held in &mut self.held {
            let is_used = columns[..dim].iter().zip(&held.row).all(|(c, &x)| within(c.believed, x));
            // Either way its arm is tried again: a high reward stays the largest, and a low one,
            // even clipped, could outweigh the best arm's few others and shut it out.
            let (reward, highest) = (held.reward(), rewards.1 + rewards.length());
            let believed = (is_used && reward >= rewards.0).then(|| reward.min(highest));
            let class = |believed: Option<f64>| believed.map(|believed| believed == reward);
            let is_new = Some((held.count, held.part)) == newest;
            if class(believed) != class(held.believed) {
                held.believed = believed;
                review.is_revised |= !is_new;
            }
            review.believed = if is_new { held.believed } else { review.believed };
        }

        let is_sure =
            |held: &mut Held| columns.iter().zip(&held.row).all(|(c, &x)| within(c.sure, x));
        review.settled.extend(self.held.extract_if(.., is_sure));
        while self.held.len() > MOST_HELD {
            let doubt = |held: &Held| {
                (!held.is_believed_whole(), !within(columns[dim].sure, held.reward()))
            };
            let first = (0..self.held.len()).min_by_key(|&i| doubt(&self.held[i]));
            let held = self.held.remove(first.unwrap_or_default());
            review.is_revised |= !held.is_believed_whole();
            review.settled.push(held);
        }
        review.settled.iter().for_each(|held| self.ranges.widen(&held.row, &held.row));
        Ok(review)
    }

    /// Grows a column's span by the held values, nearest first, up to a leap that at most `lone`
    /// of them lie beyond.
    fn judge(&self, column: usize, lone: usize) -> Judgement {
        let (mut span, values) = (self.ranges.of(column), self.held.iter().map(|h| h.row[column]));
        let mut outside: Vec<f64> = values.filter(|&x| span.distance(x) > 0.0).collect();
        if self.ranges.is_empty() {
            let middle = outside.len() / 2;
            span = span.with(*outside.select_nth_unstable_by(middle, f64::total_cmp).1);
        }
        outside.sort_by(|&a, &b| span.distance(a).total_cmp(&span.distance(b)));
        let mut sure = None;
        for (&value, beyond) in outside.iter().zip((1..=outside.len()).rev()) {
            if span.is_dwarfed_by(span.with(value).length()) {
                if span.length() > 0.0 && beyond <= lone {
                    break;
                }
                // A constant column has no scale to judge by: this may be a first click.
                sure = sure.or((beyond <= LONE).then_some(span));
            }
            span = span.with(value);
        }
        Judgement { believed: span, sure: sure.unwrap_or(span) }
    }

    /// Forgets `part`'s held observations, and starts the ranges again from those of `settled`.
    pub fn without<'a>(&mut self, part: usize, settled: impl Iterator<Item = &'a Ranges>) {
        self.held.retain(|held| held.part != part);
        self.ranges.low.fill(f64::MAX);
        self.ranges.high.fill(f64::MIN);
        settled.for_each(|ranges| self.ranges.widen(&ranges.low, &ranges.high));
    }
}

/// The values of one column that are believed, and those of them that cannot turn out to be far.
struct Judgement {
    believed: Span,
    sure: Span,
}

/// Numbers that a saved observation has after its row.
const EXTRAS: usize = 4;

/// Held observations as plain numbers: for each its row, its weight, its count, the reward that it
/// is believed to have, and 1 if it is used or else 0. Their parts are not saved.
pub fn flattened<'a>(held: impl Iterator<Item = &'a Held>) -> Result<Vec<f64>> {
    let numbers = |held: &'a Held| {
        let (believed, is_used) = (held.believed.unwrap_or(0.0), held.believed.is_some());
        held.row.iter().copied().chain([held.weight, held.count as f64, believed, is_used.into()])
    };
    held.flat_map(numbers).try_collect_vec()
}

/// The observations of `part` that [`flattened`] gave, with `dim` features each.
pub fn unflattened(numbers: &[f64], dim: usize, part: usize) -> Result<Vec<Held>> {
    let each = dim + 1 + EXTRAS;
    let fits = numbers.len().is_multiple_of(each) && numbers.len() <= MOST_HELD * each;
    ensure!(fits, "held must have at most {MOST_HELD} rows of {each} numbers");
    let one = |numbers: &[f64]| {
        let (row, extras) = numbers.split_at(dim + 1);
        let (weight, count, believed) = (extras[0], extras[1] as u64, extras[2]);
        check_observation(&row[..dim], row[dim], weight)?;
        check_values("held", &[believed])?;
        let believed = (extras[3] != 0.0).then_some(believed);
        Ok(Held { part, count, row: copied(row)?, weight, believed })
    };
    numbers.chunks_exact(each).map(one).collect()
}
