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
use crate::models::Model;
use crate::search::WidthCache;

/// What a shape keeps between calls, so that a round allocates nothing. It affects only speed, and
/// serves one model.
#[derive(Debug, Default)]
pub struct Scratch {
    /// θ, or a context.
    vector: Aligned,
    /// Draws of θ, one after another.
    draws: Vec<f64>,
    scores: Vec<Normal>,
    pruning: disjoint::Pruning,
    pub(crate) widths: WidthCache,
}

impl Scratch {
    /// Drops what was worked out under another rule.
    pub fn forget_rule(&mut self) {
        self.pruning.forget_rule();
    }
}

fn chance(model: &dyn Model, rule: &dyn Rule) -> Chance {
    if model.is_informed() { rule.chance() } else { Chance::Even }
}

/// About how many multiply-adds it may take to rank arms that share θ.
fn shared_work(model: &dyn Model, rule: &dyn Rule, n_arms: usize) -> usize {
    let dim = model.dim();
    model.work() + n_arms * dim * if rule.chance() == Chance::Draws { 1 } else { dim }
}
