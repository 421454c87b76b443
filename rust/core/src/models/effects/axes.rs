//! Turns a point into a short dense vector: a 1, and then its centred columns or, if those are too
//! many, their leading principal components.

use serde::{Deserialize, Serialize};

use super::lanes::Vector;
use super::layout::{Layout, Point};
use super::pace::{PER_STEP, Pace};
use crate::linalg::{Cholesky, Dense, add_scaled};
use crate::{Interrupt, Random, Result};

/// The most points from which axes are found.
pub const SAMPLE: usize = 1024;
/// Rounds of subspace iteration. Only the span of the axes matters, and that only roughly.
const ROUNDS: usize = 3;

#[derive(Debug, Serialize, Deserialize)]
pub struct Axes {
    /// The vector of the point whose columns are all zero.
    origin: Vector,
    /// What each column adds for a unit of its value. Empty if each column is its own axis.
    loadings: Vec<Vector>,
    /// For each number after the 1, a size that it seldom exceeds.
    pub reaches: Vec<f32>,
}

impl Default for Axes {
    fn default() -> Self {
        Self::of_columns(&Layout::default())
    }
}

impl Axes {
    /// At most `most` axes for a sample of points.
    pub async fn fit(
        layout: &Layout,
        points: &[&Point],
        most: usize,
        random: &mut Random,
        pace: &mut Pace,
    ) -> Result<Self> {
        let columns = layout.columns.len();
        if columns <= most {
            return Ok(Self::of_columns(layout));
        }
        let (count, mut vector) = (most.min(points.len()), Vector::default());
        let mut span = Dense::zeros(columns, count)?;
        (0..columns).for_each(|column| random.fill_normal(span.row_mut(column)));
        let mut axes = Self::along(layout, &span);
        for _ in 0..ROUNDS {
            span.data_mut().fill(0.0);
            let mut total = vec![0.0; count];
            for point in points {
                axes.project(point, &mut vector);
                let image: Vec<f64> = vector.iter().skip(1).take(count).map(f64::from).collect();
                for &(column, value) in &point.entries {
                    add_scaled(span.row_mut(column as usize), value.into(), &image);
                }
                add_scaled(&mut total, 1.0, &image);
                pace.spend(3 * axes.steps(point)).await;
            }
            for (j, column) in layout.columns.iter().enumerate() {
                add_scaled(span.row_mut(j), (-column.mean).into(), &total);
            }
            span = orthonormal(&span)?;
            axes = Self::along(layout, &span);
            pace.spend(2 * columns * count * count / PER_STEP).await;
        }
        for point in points {
            axes.project(point, &mut vector);
            for (reach, value) in axes.reaches.iter_mut().zip(vector.iter().skip(1)) {
                *reach = reach.max(1.5 * value.abs());
            }
            pace.spend(axes.steps(point)).await;
        }
        Ok(axes)
    }

    fn of_columns(layout: &Layout) -> Self {
        let mut origin = Vector::zeros(1 + layout.columns.len());
        origin[0] = 1.0;
        (1..).zip(&layout.columns).for_each(|(j, column)| origin[j] = -column.mean);
        let reaches = layout.columns.iter().map(|c| c.mean.max(c.height - c.mean)).collect();
        Self { origin, loadings: Vec::new(), reaches }
    }

    fn along(layout: &Layout, span: &Dense) -> Self {
        let (mut origin, mut loadings) = (Vector::zeros(1 + span.columns()), Vec::new());
        origin[0] = 1.0;
        for (j, column) in layout.columns.iter().enumerate() {
            let mut loading = Vector::zeros(1 + span.columns());
            (1..).zip(span.row(j)).for_each(|(k, &entry)| loading[k] = entry as f32);
            origin.add_scaled(-column.mean, &loading);
            loadings.push(loading);
        }
        Self { origin, loadings, reaches: vec![1e-3; span.columns()] }
    }

    /// The length of a vector, with its 1.
    pub fn size(&self) -> usize {
        1 + self.reaches.len()
    }

    /// About the steps that `project` takes.
    pub fn steps(&self, point: &Point) -> usize {
        let each = if self.loadings.is_empty() { 1 } else { 4 + self.size() / 8 };
        20 + self.size() + each * point.entries.len()
    }

    #[inline]
    pub fn project(&self, point: &Point, out: &mut Vector) {
        out.0.clone_from(&self.origin.0);
        for &(column, value) in &point.entries {
            match self.loadings.get(column as usize) {
                Some(loading) => out.add_scaled(value, loading),
                None => out[1 + column as usize] += value,
            }
        }
    }

    pub fn is_sound(&self, layout: &Layout) -> bool {
        let columns = if self.loadings.is_empty() { self.size() - 1 } else { self.loadings.len() };
        columns == layout.columns.len()
            && self.loadings.iter().chain([&self.origin]).all(|each| each.is_sound(self.size()))
            && self.reaches.iter().all(|reach| (0.0..f32::INFINITY).contains(reach))
    }
}

/// Columns with the same span that are orthonormal, or shorter where the span is too narrow.
fn orthonormal(span: &Dense) -> Result<Dense> {
    let never = &mut Interrupt::never();
    let gram = span.gram(&vec![1.0; span.rows()], never)?;
    span.times_small(&Cholesky::new(gram, 1e-9, never)?.upper.inverse_of_upper(never)?)
}
