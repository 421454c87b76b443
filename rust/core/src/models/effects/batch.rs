//! Fits a regression to many rows at once, in double precision, and forecasts many at once.

use super::lanes::{Lanes, Vector, WIDTH};
use super::pace::{PER_STEP, Pace};
use super::regression::{Estimate, Observation, Regression};
use crate::linalg::{Cholesky, Dense, add_scaled};
use crate::{Interrupt, Result};

/// Rows whose products are summed together.
const CHUNK: usize = 64;

/// What rows say about a regression's coefficients.
pub struct Sums {
    /// Only its upper triangle counts.
    precision: Dense,
    moment: Vec<f64>,
    /// The first `waiting` of its rows are still to be added to the precision.
    chunk: Dense,
    waiting: usize,
}

impl Sums {
    /// For `size` features, and about so many rows.
    pub fn new(size: usize, rows: usize) -> Result<Self> {
        let (precision, chunk) =
            (Dense::zeros(size, size)?, Dense::zeros(rows.clamp(1, CHUNK), size)?);
        Ok(Self { precision, moment: vec![0.0; size], chunk, waiting: 0 })
    }

    /// Adds a row, and returns the steps that one takes on average.
    pub fn add(&mut self, features: &Vector, seen: Observation) -> Result<usize> {
        let (scale, row) = (seen.noise.sqrt().recip(), self.chunk.row_mut(self.waiting));
        features.widen(scale, row);
        add_scaled(&mut self.moment, scale * seen.target, row);
        self.waiting += 1;
        if self.waiting == self.chunk.rows() {
            self.flush()?;
        }
        Ok(Regression::steps(self.moment.len()))
    }

    fn flush(&mut self) -> Result<()> {
        let rows = &self.chunk.data()[..std::mem::take(&mut self.waiting) * self.chunk.stride()];
        self.precision.add_upper_products(rows, rows, &mut Interrupt::never())
    }

    /// The posterior under the prior whose precision `add_prior` adds, on and above the diagonal.
    pub async fn solve(
        &mut self,
        add_prior: impl FnOnce(&mut Dense),
        pace: &mut Pace,
    ) -> Result<Regression> {
        self.flush()?;
        let (mut precision, mut moment) = (self.precision.try_clone()?, self.moment.clone());
        add_prior(&mut precision);
        let (size, mut solved) = (moment.len(), Regression::default());
        let steps = 500 + size * size * (size + 100) / (4 * PER_STEP);
        // The shift is far below what the rows determine, and above what rounding does.
        let cholesky = Cholesky::new(precision, 1e-13, &mut Interrupt::never())?;
        cholesky.solve(&mut moment);
        solved.mean.narrow(&moment);
        pace.spend(steps).await;
        let inverse = cholesky.upper.inverse_of_upper(&mut Interrupt::never())?;
        solved.factor.reset(size);
        for band in 0..size.div_ceil(WIDTH) {
            let columns: Vec<_> =
                (band * WIDTH..size).take(WIDTH).map(|j| inverse.row(j)).collect();
            for i in band * WIDTH..size {
                let entries = solved.factor.row_mut(i)[band].0.iter_mut();
                entries.zip(&columns).for_each(|(entry, column)| *entry = column[i] as f32);
            }
        }
        pace.spend(steps).await;
        Ok(solved)
    }
}

/// Forecasts each of `rows`, whose features take about `steps` to make.
pub async fn forecast(
    regression: &Regression,
    mut rows: impl ExactSizeIterator<Item = usize>,
    mut make_features: impl FnMut(usize, &mut Vector),
    steps: usize,
    pace: &mut Pace,
) -> Vec<Estimate> {
    let (size, mut features) = (regression.size(), Vector::default());
    let mut side_by_side = vec![Lanes::ZERO; size.next_multiple_of(WIDTH)];
    let (mut forecasts, mut means) = (Vec::with_capacity(rows.len()), [0.0; WIDTH]);
    while rows.len() > 0 {
        let count = rows.len().min(WIDTH);
        for (lane, row) in (0..WIDTH).zip(&mut rows) {
            make_features(row, &mut features);
            means[lane] = regression.mean.dot(&features);
            for (to, from) in side_by_side.as_chunks_mut::<WIDTH>().0.iter_mut().zip(&features.0) {
                to.iter_mut().zip(&from.0).for_each(|(to, &from)| to.0[lane] = from);
            }
        }
        let variances = regression.factor.squared_lengths(&side_by_side).0.map(f64::from);
        forecasts.extend((0..count).map(|i| Estimate { mean: means[i], variance: variances[i] }));
        pace.spend(count * (steps + Regression::steps(size) / 2)).await;
    }
    forecasts
}
