//! What all choices share, and all updates: ids into slots, the lock and the GIL.

use linbandit_core::bandit::{Arms, Choosing};
use linbandit_core::policies::Selector;
use linbandit_core::records::Batch;
use linbandit_core::{Among, Interrupt, Result};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use super::ids::{each, id, slot};
use super::reading::with_context;
use super::{Bandit, Subset};
use crate::calls::run;

impl Bandit {
    /// [`Self::choose_in`] for one context, which is still to be read.
    #[inline]
    pub(super) fn choose<T: Send, R>(
        &self,
        (context, subset, choices): (&Bound<PyAny>, Subset, usize),
        call: impl FnOnce(&mut Selector, &mut Choosing, Among, &mut Interrupt) -> Result<T> + Send,
        finish: impl FnOnce(&Arms, T) -> PyResult<R>,
    ) -> PyResult<R> {
        with_context(context, |one| {
            self.choose_in(context.py(), (one, subset, choices), call, finish)
        })
    }

    /// Does about the work of `choices` choices in `contexts`, and has `finish` turn slots into ids.
    #[inline]
    pub(super) fn choose_in<T: Send, R>(
        &self,
        py: Python<'_>,
        (contexts, subset, choices): (Batch, Subset, usize),
        call: impl FnOnce(&mut Selector, &mut Choosing, Among, &mut Interrupt) -> Result<T> + Send,
        finish: impl FnOnce(&Arms, T) -> PyResult<R>,
    ) -> PyResult<R> {
        let (source, bandit) = &mut *self.0.lock(py)?;
        let row = |arm: Borrowed<PyAny>| slot(bandit.arms(), arm).map(i64::from);
        let rows = subset.map(|subset| each(subset, row)).transpose()?;
        let among = rows.as_deref().map_or(Among::All, Among::Rows);
        let selector = source.selector(py)?;
        let chosen = run(py, choices.saturating_mul(bandit.work()), |interrupt| {
            call(selector, &mut bandit.choosing(contexts, interrupt)?, among, interrupt)
        })?;
        finish(bandit.arms(), chosen)
    }

    /// A lenient bandit passes over the reward of an arm that it does not know.
    pub(super) fn learn(
        &self,
        arms: &Bound<PyTuple>,
        rewards: &[f64],
        contexts: Batch,
    ) -> PyResult<()> {
        let bandit = &mut self.0.lock(arms.py())?.1;
        let slots = each(arms, |arm| match bandit.is_lenient {
            true => Ok(bandit.arms().slot(&id(arm)?)),
            false => slot(bandit.arms(), arm).map(Some),
        })?;
        run(arms.py(), slots.len().saturating_mul(bandit.update_work()), |interrupt| {
            bandit.update(&slots, rewards, contexts, interrupt)
        })
    }
}
