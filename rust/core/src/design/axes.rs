//! Orthonormal axes built by Gram–Schmidt with pivoting.

use super::linalg::{Dense, add_scaled, descending, dot, position_of_largest};
use crate::{Interrupt, Result};

pub struct Axes {
    /// One axis in each row, and the same in each column.
    rows: Dense,
    columns: Dense,
}

impl Axes {
    pub fn none(dim: usize) -> Self {
        Self { rows: Dense::zeros(0, dim), columns: Dense::zeros(dim, 0) }
    }

    pub fn as_columns(&self) -> Dense {
        self.columns.clone()
    }

    /// The squared distance of each of a few points from the span of the axes.
    pub fn squared_distances(&self, mut points: Dense) -> Vec<f64> {
        points.subtract(&points.times_small(&self.columns).times_small(&self.rows));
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
        let mut axes: Vec<_> = (0..self.rows.rows()).map(|i| self.rows.row(i).to_vec()).collect();
        let mut distances = points.squared_norms();
        let mut chosen = Vec::new();
        while axes.len() < dim && chosen.len() < points.rows() {
            interrupt.spend(3 * points.rows() * dim)?;
            let furthest = position_of_largest(&distances);
            if distances[furthest] <= shortest * shortest {
                break;
            }
            let axis = orthonormal(points.row(furthest).to_vec(), &axes);
            points.project_out(&axis, &mut distances);
            chosen.push(furthest);
            axes.push(axis);
        }
        self.rows = Dense::from_fn(axes.len(), dim, |i, j| axes[i][j]);
        self.columns = self.rows.transposed();
        Ok(chosen)
    }
}

/// A short residual has lost its orthogonality to rounding, which a second projection restores.
fn orthonormal(mut residual: Vec<f64>, axes: &[Vec<f64>]) -> Vec<f64> {
    for axis in axes {
        let along = dot(&residual, axis);
        add_scaled(&mut residual, -along, axis);
    }
    let length = dot(&residual, &residual).sqrt();
    residual.iter_mut().for_each(|entry| *entry /= length);
    residual
}

/// The positions of points that span all of `points`, with a preference for heavy ones.
pub fn heaviest_basis(
    points: &Dense,
    weights: &[f64],
    interrupt: &mut Interrupt,
) -> Result<Vec<usize>> {
    // The floor keeps rounding in a heavy point from passing for a light point's direction.
    let weighted = points.with_rows_scaled(|i| weights[i].max(1e-16).sqrt());
    let (lengths, rank) = (weighted.squared_norms(), points.columns());
    let mut axes = Axes::none(rank);
    let mut basis = Vec::new();
    // Most of the basis is usually among the longest few, which are far cheaper to search.
    let order = descending(&lengths);
    if let Some(&next) = order.get(2 * rank) {
        let shortest = 0.1 * lengths[next].sqrt() + 1e-9 * lengths[order[0]].sqrt();
        let chosen = axes.extend(weighted.gather(&order[..2 * rank]), shortest, interrupt)?;
        basis.extend(chosen.iter().map(|&i| order[i]));
    }
    if basis.len() < rank {
        basis.extend(axes.extend(weighted, 0.0, interrupt)?);
    }
    Ok(basis)
}
