//! What a refit needs to know of the observations, in the caller's units.

use super::symmetric::Symmetric;
use crate::kernels::aligned::Aligned;
use crate::kernels::dispatch;
use crate::linalg::{Dense, add_scaled};
use crate::models::Observations;
use crate::models::outliers::{Held, Ranges, Span};
use crate::regression::{MAX_VALUE, pooled};
use crate::support::memory::{TryCollect, filled};
use crate::{Interrupt, Result, Rows, ensure};

/// With forgetting, numbers that have faded to nothing are cleared this often, since arithmetic on
/// subnormal ones is very slow.
const CLEAR_EVERY: u64 = 256;
/// Rows that go into one matrix product.
const BLOCK: usize = 192;

/// The weighted means and scatter of [x, y]. Summing about the running mean (Welford 1962) keeps
/// the accuracy of a column, such as a Unix time, that is far from 0 for its spread.
#[derive(Debug)]
pub(super) struct Moments {
    /// All the part's observations, with those that are held apart or have no weight.
    pub count: u64,
    /// The faded number of observations in the sums. A weight is a precision, and adds nothing here.
    pub rows: f64,
    /// Their total faded weight.
    pub weight: f64,
    pub means: Vec<f64>,
    pub scatter: Symmetric,
    /// These never fade.
    pub ranges: Ranges,
}

/// [`Moments`] as plain numbers, less the count.
#[derive(Debug)]
pub struct SavedMoments {
    pub rows: f64,
    pub weight: f64,
    pub means: Vec<f64>,
    /// The upper triangle, row by row.
    pub scatter: Vec<f64>,
    pub low: Vec<f64>,
    pub high: Vec<f64>,
}

impl Moments {
    pub fn empty(dim: usize) -> Result<Self> {
        let (means, scatter) = (filled(0.0, dim + 1)?, Symmetric::zeros(dim + 1)?);
        let ranges = Ranges::empty(dim + 1)?;
        Ok(Self { count: 0, rows: 0.0, weight: 0.0, means, scatter, ranges })
    }

    pub fn try_clone(&self) -> Result<Self> {
        let (means, ranges) = (self.means.clone(), self.ranges.clone());
        Ok(Self { means, scatter: self.scatter.try_clone()?, ranges, ..*self })
    }

    /// Σ w (value − `centre`)² in one column.
    pub fn squares_about(&self, column: usize, centre: f64) -> f64 {
        self.scatter.upper(column)[0] + self.weight * (self.means[column] - centre).powi(2)
    }

    /// Multiplies the earlier weights by `fade`, and adds `row`, which is [x, y] and is overwritten.
    #[inline]
    pub fn add(&mut self, row: &mut Aligned, weight: f64, fade: f64) {
        self.count = self.count.saturating_add(1);
        self.rows = fade * self.rows + f64::from(weight > 0.0);
        if weight > 0.0 && !self.ranges.contains(row) {
            self.ranges.widen(row, row);
        }
        self.join(row, weight, fade);
        if fade < 1.0 && self.count.is_multiple_of(CLEAR_EVERY) {
            let clear = |values: &mut [f64], least: f64| {
                values
                    .iter_mut()
                    .filter(|value| value.abs() < least)
                    .for_each(|value| *value = 0.0);
            };
            clear(&mut self.means, 1e-135);
            clear(self.scatter.values_mut(), 1e-280);
        }
    }

    /// Adds an observation that was counted when it came, as paying `reward`.
    pub fn add_held(&mut self, held: &Held, reward: f64, forgetting: f64) -> Result<()> {
        let (mut row, columns) = (Aligned::zeros(held.row.len())?, held.row.len());
        row[..columns].copy_from_slice(&held.row);
        row[columns - 1] = reward;
        let faded = forgetting.powf(self.count.saturating_sub(held.count) as f64);
        self.rows += faded;
        self.ranges.widen(&row, &row);
        self.join(&mut row, faded * held.weight, 1.0);
        Ok(())
    }

    /// As [`Self::add`] for each of `batch`, but for rounding, at the speed of a matrix product.
    pub fn add_many(
        &mut self,
        batch: &Observations,
        forgetting: f64,
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        self.count = self.count.saturating_add(batch.rewards.len() as u64);
        if forgetting < 1.0 || batch.picks.is_none() {
            return self.add_blocks(batch.rows, batch.triples(), forgetting, interrupt);
        }
        // Pulls of one arm go in as one row, and their scatter about its mean is added afterwards.
        let (reward, before) = (self.means.len() - 1, self.rows);
        let centre = batch.triples().find(|seen| seen.2 > 0.0).map_or(0.0, |seen| seen.1);
        let (mut span, mut rows, mut squares) = (Span::EMPTY, 0_u64, 0.0);
        let noted = batch.triples().inspect(|&(_, y, weight)| {
            if weight > 0.0 {
                span = if span.0 <= y && y <= span.1 { span } else { span.with(y) };
                (rows, squares) = (rows + 1, squares + weight * (y - centre).powi(2));
            }
        });
        let arms = pooled(noted, batch.rows.len())?;
        let between: f64 = arms.iter().map(|(_, y, weight)| weight * (y - centre).powi(2)).sum();
        let arms = arms.iter().map(|&(row, y, weight)| (row, y.max(span.0).min(span.1), weight));
        self.add_blocks(batch.rows, arms, 1.0, interrupt)?;
        self.scatter.upper_mut(reward)[0] += (squares - between).max(0.0);
        self.rows = before + rows as f64;
        self.ranges.low[reward] = self.ranges.low[reward].min(span.0);
        self.ranges.high[reward] = self.ranges.high[reward].max(span.1);
        Ok(())
    }

    /// Sums each block about its own mean. Each observation is a row, a reward and a weight.
    fn add_blocks(
        &mut self,
        rows: Rows,
        mut observations: impl ExactSizeIterator<Item = (usize, f64, f64)>,
        forgetting: f64,
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        let (columns, mut weights) = (self.means.len(), [0.0; BLOCK]);
        let (mut products, mut mean) = (Dense::zeros(columns, columns)?, Aligned::zeros(columns)?);
        let stride = products.stride();
        let mut block = Aligned::zeros(BLOCK.min(observations.len()) * stride)?;
        while observations.len() > 0 {
            let len = BLOCK.min(observations.len());
            let (block, weights) = (&mut block[..len * stride], &mut weights[..len]);
            for ((x, own), (row, reward, weight)) in
                block.chunks_exact_mut(stride).zip(&mut *weights).zip(&mut observations)
            {
                rows.read(row, x);
                (x[columns - 1], *own) = (reward, weight);
                self.rows = forgetting * self.rows + f64::from(weight > 0.0);
                if weight > 0.0 {
                    dispatch!(|_simd| self.ranges.widen(x, x));
                }
            }
            let mut fade = 1.0;
            for weight in weights.iter_mut().rev() {
                (*weight, fade) = (*weight * fade, fade * forgetting);
            }
            let total = centre(block, weights, &mut mean[..stride]);
            // Another thread may have rewritten the caller's arrays since they were checked.
            ensure!(mean.iter().all(|x| x.abs() <= 2.0 * MAX_VALUE), "X changed during the call");
            self.join(&mut mean, total, fade);
            products.data_mut().fill(0.0);
            products.add_upper_products(block, block, interrupt)?;
            (0..columns).for_each(|i| self.scatter.add_to_upper(i, &products.row(i)[i..]));
        }
        Ok(())
    }

    /// Adds the observations behind `other` (Chan, Golub and LeVeque 1979).
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        let mut centre = Aligned::zeros(self.means.len())?;
        centre[..self.means.len()].copy_from_slice(&other.means);
        (self.count, self.rows) = (self.count.saturating_add(other.count), self.rows + other.rows);
        self.ranges.widen(&other.ranges.low, &other.ranges.high);
        self.join(&mut centre, other.weight, 1.0);
        (0..self.means.len()).for_each(|i| self.scatter.add_to_upper(i, other.scatter.upper(i)));
        Ok(())
    }

    /// Adds a mass at `point`, which is overwritten.
    #[inline]
    fn join(&mut self, point: &mut Aligned, weight: f64, fade: f64) {
        let earlier = fade * self.weight;
        self.weight = earlier + weight;
        let share = if weight > 0.0 { weight / self.weight } else { 0.0 };
        for (offset, mean) in point.iter_mut().zip(&mut self.means) {
            *offset -= *mean;
            *mean += share * *offset;
        }
        self.scatter.add_outer(fade, earlier * share, point.groups());
    }

    pub fn saved(&self) -> Result<SavedMoments> {
        let scatter =
            (0..self.means.len()).flat_map(|i| self.scatter.upper(i)).copied().try_collect_vec()?;
        let (means, Ranges { low, high }) = (self.means.clone(), self.ranges.clone());
        Ok(SavedMoments { rows: self.rows, weight: self.weight, means, scatter, low, high })
    }

    pub fn restored(saved: SavedMoments, dim: usize, count: u64) -> Result<Self> {
        let (SavedMoments { rows, weight, means, scatter: upper, low, high }, n) = (saved, dim + 1);
        ensure!([means.len(), upper.len()] == [n, n * (n + 1) / 2], "the moments' shapes disagree");
        let (mut scatter, mut upper) = (Symmetric::zeros(n)?, upper.iter());
        for i in 0..n {
            scatter.upper_mut(i).iter_mut().zip(&mut upper).for_each(|(to, from)| *to = *from);
        }
        let fits = |j: usize| scatter.upper(j)[0] >= 0.0 && means[j].abs() <= 2.0 * MAX_VALUE;
        ensure!(weight >= 0.0 && (0..n).all(fits), "weight, means or scatter is out of range");
        ensure!(rows >= 0.0, "rows must not be negative");
        Ok(Self { count, rows, weight, means, scatter, ranges: Ranges::restored(low, high, n)? })
    }
}

/// Makes `mean` the weighted mean of the rows of `block`, and each row √w (row − `mean`). Returns
/// the total weight.
fn centre(block: &mut [f64], weights: &[f64], mean: &mut [f64]) -> f64 {
    let (stride, total) = (mean.len(), weights.iter().sum::<f64>());
    let heaviest = (0..weights.len()).max_by(|&i, &j| weights[i].total_cmp(&weights[j]));
    let origin = block[heaviest.unwrap_or_default() * stride..][..stride].to_vec();
    mean.fill(0.0);
    dispatch!(|_simd| {
        for (row, weight) in block.chunks_exact_mut(stride).zip(weights) {
            let share = weight / total.max(f64::MIN_POSITIVE);
            for ((x, origin), mean) in row.iter_mut().zip(&origin).zip(&mut *mean) {
                *x -= origin;
                *mean += share * *x;
            }
        }
        for (row, weight) in block.chunks_exact_mut(stride).zip(weights) {
            let root = weight.sqrt();
            row.iter_mut().zip(&*mean).for_each(|(x, mean)| *x = root * (*x - mean));
        }
    });
    add_scaled(mean, 1.0, &origin);
    total
}
