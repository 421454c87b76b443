//! Orthonormal axes built by Gram–Schmidt with pivoting.

use crate::linalg::{Dense, add_scaled, descending, dot, position_of_largest};
use crate::support::memory::{TryCollect, copied, filled};
use crate::{Interrupt, Result};

pub struct Axes {
    /// One axis in each row, and the same in each column.
    rows: Dense,
    columns: Dense,
    shortest: f64,
}

impl Axes {
    pub fn none(dim: usize) -> Result<Self> {
        let (rows, columns) = (Dense::zeros(0, dim)?, Dense::zeros(dim, 0)?);
        Ok(Self { rows, columns, shortest: f64::INFINITY })
    }

    pub fn as_columns(&self) -> Result<Dense> {
        self.columns.try_clone()
    }

    /// The least distance of a chosen point from the span of those before it.
    pub fn shortest(&self) -> f64 {
        self.shortest
    }

    /// The squared distance of each of a few points from the span of the axes.
    pub fn squared_distances(&self, mut points: Dense) -> Result<Vec<f64>> {
        points.subtract(&points.times_small(&self.columns)?.times_small(&self.rows)?);
        points.squared_norms()
    }

    /// Adds an axis through the point furthest from the span, again and again, while that point
    /// is further than `shortest`. Returns the positions of the points chosen.
    pub fn extend(
        &mut self,
        mut points: Dense,
        shortest: f64,
        interrupt: &mut Interrupt,
    ) -> Result<Vec<usize>> {
        let dim = points.columns();
        points.subtract(&points.times(&self.columns, interrupt)?.times(&self.rows, interrupt)?);
        let (mut axes, stride) = (copied(self.rows.data())?, points.stride());
        let mut distances = points.squared_norms()?;
        let mut chosen = filled(0, (dim - self.rows.rows()).min(points.rows()))?;
        for count in 0..chosen.len() {
            interrupt.spend(3 * points.rows() * dim)?;
            let furthest = position_of_largest(&distances);
            if distances[furthest] <= shortest * shortest {
                chosen.truncate(count);
                break;
            }
            (chosen[count], self.shortest) =
                (furthest, self.shortest.min(distances[furthest].sqrt()));
            let earlier = axes.len();
            points.padded_row(furthest).iter().copied().try_append_to(&mut axes)?;
            let (earlier, axis) = axes.split_at_mut(earlier);
            make_orthonormal(&mut axis[..dim], earlier.chunks_exact(stride));
            points.project_out(axis, &mut distances);
        }
        self.rows = Dense::from_fn(axes.len() / stride, dim, |i, j| axes[i * stride + j])?;
        self.columns = self.rows.transposed()?;
        Ok(chosen)
    }
}

/// A short residual has lost its orthogonality to rounding, which a second projection restores.
fn make_orthonormal<'a>(residual: &mut [f64], axes: impl Iterator<Item = &'a [f64]>) {
    for axis in axes {
        let axis = &axis[..residual.len()];
        let along = dot(residual, axis);
        add_scaled(residual, -along, axis);
    }
    let length = dot(residual, residual).sqrt();
    residual.iter_mut().for_each(|entry| *entry /= length);
}

/// The positions of points that span all of `points`, with a preference for heavy ones.
pub fn heaviest_basis(
    points: &Dense,
    weights: &[f64],
    interrupt: &mut Interrupt,
) -> Result<Vec<usize>> {
    // The floor keeps rounding in a heavy point from passing for a light point's direction.
    let weighted = points.try_clone()?.with_rows_scaled(|i| weights[i].max(1e-16).sqrt());
    let (lengths, rank) = (weighted.squared_norms()?, points.columns());
    let mut axes = Axes::none(rank)?;
    let mut basis = Vec::new();
    // Most of the basis is usually among the longest few, which are far cheaper to search.
    let order = descending(&lengths)?;
    if let Some(&next) = order.get(2 * rank) {
        let shortest = 0.1 * lengths[next].sqrt() + 1e-9 * lengths[order[0]].sqrt();
        let chosen = axes.extend(weighted.gather(&order[..2 * rank])?, shortest, interrupt)?;
        chosen.iter().map(|&i| order[i]).try_append_to(&mut basis)?;
    }
    if basis.len() < rank {
        axes.extend(weighted, 0.0, interrupt)?.into_iter().try_append_to(&mut basis)?;
    }
    Ok(basis)
}
