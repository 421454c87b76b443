//! What is scored. Each shape joins any model to any rule.

mod candidates;
mod catalogue;
mod disjoint;

pub use candidates::Candidates;
pub use catalogue::Catalogue;
pub use disjoint::Disjoint;

use super::Chance;
use super::rules::{Normal, Rule};
use crate::kernels::aligned::Aligned;
use crate::kernels::dispatch;
use crate::linalg::rows::with_values;
use crate::models::Model;
use crate::regression::MAX_VALUE;
use crate::search::WidthCache;
use crate::{Error, Result, Rows};

/// What a shape keeps between calls, so that a round allocates nothing. It affects only speed.
#[derive(Debug, Default)]
pub struct Scratch {
    /// θ, or a context.
    vector: Aligned,
    /// Draws of θ, one after another.
    draws: Vec<f64>,
    scores: Vec<Normal>,
    pub(crate) widths: WidthCache,
}

/// Refuses a value that a model could not take. Each of the `cases` has an equal share of `rows`.
pub fn check_contexts(rows: Rows, cases: usize) -> Result<()> {
    with_values!(rows, |values| {
        let mut numbers = values.iter().map(|&x| Into::<f64>::into(x));
        let fits = |x: f64| x.abs() <= MAX_VALUE;
        // Without an early exit, this loop runs on whole vectors.
        if dispatch!(|_simd| numbers.clone().fold(true, |all, x| all & fits(x))) {
            return Ok(());
        }
        let index = numbers.position(|x| !fits(x)).unwrap_or_default();
        let (name, row_length) =
            if cases > 1 { ("contexts", values.len() / cases) } else { ("context", rows.dim()) };
        let (row, value) = (index / row_length, values[index]);
        Err(Error::Value(format!(
            "{name} must be at most 1e100 in size and finite, but row {row} holds {value:?}"
        )))
    })
}

fn chance(model: &dyn Model, rule: &dyn Rule) -> Chance {
    if model.is_informed() { rule.chance() } else { Chance::Even }
}

/// About how many multiply-adds it may take to rank arms that share θ.
fn shared_work(model: &dyn Model, rule: &dyn Rule, n_arms: usize) -> usize {
    let dim = model.dim();
    model.work() + n_arms * dim * if rule.chance() == Chance::Draws { 1 } else { dim }
}
