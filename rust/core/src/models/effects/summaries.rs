//! Keeps the rows few without forgetting what the old ones taught.
//!
//! Recent rows are kept as they came. An older row first hands its share of the reward to the
//! levels and the ids, which remember it themselves. Then it is merged into the most similar of its
//! arm's summaries. A summary's reward is what the fit makes of it, plus the mean of what the fit
//! left of its members, so a refit on the summaries comes back to about the same fit.

use std::collections::BinaryHeap;

use super::backfit::Backfit;
use super::covariance::{Centres, Covariance};
use super::history::{GONE, Row};
use super::lanes::Vector;
use super::layout::Point;
use super::pace::Pace;
use super::rewards::Scale;
use crate::Random;

/// The recent rows that a refit keeps: as many as hold `NUMBERS` numbers, within these bounds.
/// Unit tests keep few, so that they reach the summaries soon.
const MOST_RECENT: usize = if cfg!(test) { 300 } else { 1 << 15 };
const LEAST_RECENT: usize = MOST_RECENT / 16;
const NUMBERS: usize = 1 << 22;
/// The most summaries of one arm.
const MOST_OF_ARM: usize = 1024;

/// How many recent rows to keep, if `rows` rows hold `numbers` numbers. Half as many summaries are
/// kept, or one for each arm.
pub fn recent_rows(rows: usize, numbers: usize) -> usize {
    (NUMBERS * rows / numbers.max(1)).clamp(LEAST_RECENT, MOST_RECENT)
}

/// The largest share, and at least 1, such that `counts` cut to it add up to at most `budget`.
pub fn fair_share(counts: &[usize], budget: usize) -> usize {
    let fits = |share: usize| counts.iter().map(|&count| count.min(share)).sum::<usize>() <= budget;
    let (mut low, mut high) = (1, counts.iter().copied().max().unwrap_or(1));
    while low < high {
        let middle = (low + high).div_ceil(2);
        (low, high) = if fits(middle) { (middle, high) } else { (low, middle - 1) };
    }
    low
}

/// At most `most` of `rows`, drawn one after another in proportion to `weight`.
pub async fn draw(
    rows: &[usize],
    most: usize,
    weight: impl Fn(usize) -> f64,
    random: &mut Random,
    pace: &mut Pace,
) -> Vec<usize> {
    let mut first = BinaryHeap::with_capacity(most.min(rows.len()) + 1);
    for &row in rows {
        // Each row waits for an exponential time. Positive numbers are ordered as their bits are.
        let wait = ((1.0 - random.uniform()).ln() / weight(row)).abs().to_bits();
        if first.len() < most || first.peek().is_some_and(|&(last, _)| wait < last) {
            first.push((wait, row));
        }
        if first.len() > most {
            first.pop();
        }
        pace.spend(40).await;
    }
    first.into_sorted_vec().into_iter().map(|(_, row)| row).collect()
}

/// How much a row is worth keeping as a centre: more, the more it surprised.
pub fn interest(row: &Row) -> f64 {
    f64::from(row.notes.error) + 0.02
}

pub struct Merger<'a> {
    pub rows: &'a [Row],
    pub points: &'a [Point],
    pub covariance: &'a Covariance,
    pub backfit: &'a Backfit,
    pub scale: Scale,
}

/// The sums of a summary's members, each times its count.
#[derive(Clone, Copy, Default)]
struct Members {
    count: f64,
    residual: f64,
    error: f64,
}

impl Merger<'_> {
    /// Merges the `old` rows of the arm in `slot` into at most `share`. Returns each summary, with
    /// the row that it was made from.
    pub async fn merge(
        &self,
        slot: u32,
        old: &[usize],
        share: usize,
        random: &mut Random,
        pace: &mut Pace,
    ) -> Vec<(usize, Row)> {
        let most = if slot == GONE { MOST_OF_ARM } else { share.min(MOST_OF_ARM) };
        let weight = |row: usize| self.rows[row].count * interest(&self.rows[row]);
        let mut kept = draw(old, most, weight, random, pace).await;
        kept.sort_unstable();
        let (mut centres, mut members) = (Centres::default(), vec![Members::default(); kept.len()]);
        for &row in kept.iter().filter(|_| old.len() > most) {
            centres.push(&self.covariance.query(&self.points[row]));
            pace.spend(self.points[row].steps()).await;
        }
        let (mut dots, mut similarities) = (Vector::default(), Vector::default());
        for &row in old {
            let (query, mut steps) = (self.covariance.query(&self.points[row]), 100);
            let nearest = kept.binary_search(&row).unwrap_or_else(|_| {
                steps += query.steps(kept.len()) + kept.len();
                centres.compare(&query, &mut dots, &mut similarities);
                // Starting at random spreads the rows among summaries that are equally near.
                let start = random.below(kept.len());
                let nearer = |best: (usize, f32), i| {
                    if similarities[i] > best.1 { (i, similarities[i]) } else { best }
                };
                (start..kept.len()).chain(0..start).fold((start, 0.0), nearer).0
            });
            let (Row { count, notes, .. }, members) = (&self.rows[row], &mut members[nearest]);
            members.count += count;
            members.residual += count * self.backfit.split(row).1;
            members.error += count * f64::from(notes.error);
            pace.spend(steps).await;
        }
        let summary = |(row, Members { count, residual, error })| {
            let reward = self.scale.restore(self.backfit.split(row).0 + residual / count);
            let mut summary = Row { slot, reward, count, ..Row::clone(&self.rows[row]) };
            summary.notes.error = (error / count) as f32;
            (row, summary)
        };
        kept.into_iter().zip(members).map(summary).collect()
    }
}
