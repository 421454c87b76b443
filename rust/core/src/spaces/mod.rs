//! Arm sets that are too large to list. An arm is its vector, and a space only has to say which of
//! its points is best under a given θ.

mod rounds;

pub use rounds::{Rounds, Scratch};

use crate::linalg::dot;
use crate::{Result, Rows, Values, ensure};

/// The spaces whose best point has a formula. The caller has checked their settings.
#[derive(Debug, Clone)]
pub enum Space {
    Ball {
        dim: usize,
        radius: f64,
    },
    Box {
        low: Vec<f64>,
        high: Vec<f64>,
    },
    /// The vectors of `n` zeros and ones that have `k` ones, for `k` from 1 to `n`.
    Subsets {
        n: usize,
        k: usize,
    },
    /// A one-hot choice for each factor, side by side.
    Product {
        sizes: Vec<usize>,
    },
}

impl Space {
    pub fn dim(&self) -> usize {
        match self {
            Self::Ball { dim, .. } | Self::Subsets { n: dim, .. } => *dim,
            Self::Box { low, .. } => low.len(),
            Self::Product { sizes } => sizes.iter().sum(),
        }
    }

    /// Makes `point` the best under `theta`. Ties go to the first choice, or the low side.
    pub fn argmax(&self, theta: &[f64], point: &mut [f64]) {
        match self {
            Self::Ball { radius, .. } => on_sphere(theta, *radius, point),
            Self::Box { low, high } => {
                for (j, x) in point.iter_mut().enumerate() {
                    *x = if theta[j] > 0.0 { high[j] } else { low[j] };
                }
            }
            Self::Subsets { k, .. } => mark_largest(theta, *k, point),
            Self::Product { sizes } => {
                point.fill(0.0);
                let mut first = 0;
                for size in sizes {
                    point[first + first_largest(&theta[first..first + size])] = 1.0;
                    first += size;
                }
            }
        }
    }
}

/// ⟨x, `theta`⟩ for each row, rounded as in [`Rounds::play`] however many rows there are.
pub fn means(points: Rows, theta: &[f64], out: &mut [f64]) -> Result<()> {
    let Values::F64(values) = points.values() else {
        return Err(crate::Error::Value("points must be float64".into()));
    };
    ensure!(points.dim() == theta.len(), "points must be as long as theta");
    out.iter_mut().zip(values.chunks_exact(theta.len())).for_each(|(out, x)| *out = dot(x, theta));
    Ok(())
}

fn on_sphere(theta: &[f64], radius: f64, point: &mut [f64]) {
    // In units of the largest entry, so that the squares neither overflow nor vanish.
    let unit = theta.iter().fold(0.0, |most, t| t.abs().max(most));
    if unit == 0.0 {
        point.fill(0.0);
        point[0] = radius;
        return;
    }
    point.iter_mut().zip(theta).for_each(|(x, t)| *x = t / unit);
    let stretch = radius / dot(point, point).sqrt();
    point.iter_mut().for_each(|x| *x *= stretch);
}

fn mark_largest(theta: &[f64], k: usize, point: &mut [f64]) {
    point.copy_from_slice(theta);
    let least = *point.select_nth_unstable_by(k - 1, |a, b| b.total_cmp(a)).1;
    let mut ties_taken = k - theta.iter().filter(|&&t| t > least).count();
    for (x, &t) in point.iter_mut().zip(theta) {
        let takes_tie = t == least && ties_taken > 0;
        ties_taken -= usize::from(takes_tie);
        *x = f64::from(t > least || takes_tie);
    }
}

fn first_largest(values: &[f64]) -> usize {
    let larger = |(at, best), (i, &value)| if value > best { (i, value) } else { (at, best) };
    values.iter().enumerate().fold((0, f64::NEG_INFINITY), larger).0
}
