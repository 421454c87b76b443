//! Places a number from 0 to 1, whatever its units, skew or outliers.

use serde::{Deserialize, Serialize};

/// The most values whose ranks are kept.
const KNOTS: usize = 128;
/// Ranks are used if their correlation with the values is under this. Normal values have 0.98.
const AGREEMENT: f64 = 0.95;
/// Numbers are cut to this size, so that their differences are finite.
const LARGEST: f64 = 1e300;

/// A number's place is its value between two bounds. If the values seen were far from evenly or
/// normally spread, it is half that and half its rank among them.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Place {
    low: f64,
    /// One over the distance between the bounds, or 0.
    per: f64,
    /// Values in increasing order with their ranks, from 0 to 1. Empty if ranks are not used.
    knots: Vec<(f64, f64)>,
    /// The mean place, which a missing value takes.
    pub usual: f32,
}

impl Place {
    /// Fits `values`, and reorders them.
    pub fn fit(values: &mut [f64]) -> Self {
        values.iter_mut().for_each(|value| *value = value.clamp(-LARGEST, LARGEST));
        values.sort_unstable_by(f64::total_cmp);
        let (n, Some(&least), Some(&most)) = (values.len(), values.first(), values.last()) else {
            return Self::default();
        };
        // The bounds lie no further beyond the 1st and 99th percentiles than those are apart.
        let tail = if n < 8 { 0 } else { n.div_ceil(100) };
        let (first, last) = (values[tail], values[n - 1 - tail]);
        let reach = if last > first { last - first } else { f64::INFINITY };
        let (low, high) = (least.max(first - reach), most.min(last + reach));
        let per = Some((high - low).recip()).filter(|per| per.is_finite()).unwrap_or(0.0);
        let mut place = Self { low, per, knots: Vec::new(), usual: 0.0 };

        let mut below = 0;
        let rank = |equal: &[f64]| {
            below += equal.len();
            (equal[0], (below as f64 - equal.len() as f64 / 2.0) / n as f64, equal.len() as f64)
        };
        let distinct: Vec<_> = values.chunk_by(|a, b| a == b).map(rank).collect();
        if distinct.len() > 2 && place.agreement(&distinct, n as f64) < AGREEMENT {
            let (last, kept) = (distinct.len() - 1, distinct.len().min(KNOTS));
            let (bottom, top) = (distinct[0].1, distinct[last].1);
            let knots = (0..kept).map(|i| distinct[i * last / (kept - 1)]);
            place.knots = knots.map(|(x, rank, _)| (x, (rank - bottom) / (top - bottom))).collect();
        }
        let total: f64 = distinct.iter().map(|&(x, _, count)| count * f64::from(place.of(x))).sum();
        Self { usual: (total / n as f64) as f32, ..place }
    }

    /// The correlation of places with ranks, given each distinct value, its rank and its count.
    fn agreement(&self, distinct: &[(f64, f64, f64)], n: f64) -> f64 {
        let (mut sum, mut squares, mut products, mut rank_squares) = (0.0, 0.0, 0.0, 0.0);
        for &(value, rank, count) in distinct {
            let (place, rank) = (f64::from(self.of(value)), rank - 0.5);
            sum += count * place;
            squares += count * place * place;
            products += count * place * rank;
            rank_squares += count * rank * rank;
        }
        products / ((squares - sum * sum / n) * rank_squares).max(f64::MIN_POSITIVE).sqrt()
    }

    #[inline]
    pub fn of(&self, value: f64) -> f32 {
        if value.is_nan() {
            return self.usual;
        }
        let value = value.clamp(-LARGEST, LARGEST);
        let by_value = ((value - self.low) * self.per).clamp(0.0, 1.0);
        if self.knots.is_empty() {
            return by_value as f32;
        }
        let above = self.knots.partition_point(|knot| knot.0 < value);
        let by_rank = match (self.knots.get(above.wrapping_sub(1)), self.knots.get(above)) {
            (Some(a), Some(b)) => a.1 + (b.1 - a.1) * ((value - a.0) / (b.0 - a.0)),
            (Some(_), None) => 1.0,
            (None, _) => 0.0,
        };
        (0.5 * (by_value + by_rank)) as f32
    }

    pub fn is_sound(&self) -> bool {
        let ranks = self.knots.iter().map(|knot| knot.1).chain([self.usual.into()]);
        let values = self.knots.iter().map(|knot| knot.0).chain([self.low, self.per]);
        { ranks }.all(|rank| (0.0..=1.0).contains(&rank)) && { values }.all(f64::is_finite)
    }
}
