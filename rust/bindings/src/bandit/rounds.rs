//! What all choices share, and all updates: ids into slots, the lock and the GIL.

use linbandit_core::bandit::{Arms, Choosing, Id};
use linbandit_core::policies::Selector;
use linbandit_core::records::Batch;
use linbandit_core::{Among, Interrupt, Result};
use pyo3::prelude::*;

use super::ids::{ids, slots};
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
        let subset = subset.map(ids).transpose()?;
        let (source, bandit) = &mut *self.0.lock(py)?;
        let rows = subset.map(|subset| slots(bandit.arms(), &subset)).transpose()?;
        let among = rows.as_deref().map_or(Among::All, Among::Rows);
        let selector = source.selector(py)?;
        let chosen = run(py, choices.saturating_mul(bandit.work()), |interrupt| {
            call(selector, &mut bandit.choosing(contexts, interrupt)?, among, interrupt)
        })?;
        finish(bandit.arms(), chosen)
    }

    pub(super) fn learn(
        &self,
        py: Python<'_>,
        arms: &[Id],
        rewards: &[f64],
        contexts: Batch,
    ) -> PyResult<()> {
        let bandit = &mut self.0.lock(py)?.1;
        let slots = match bandit.is_lenient {
            true => arms.iter().map(|id| bandit.arms().slot(id)).collect(),
            false => slots(bandit.arms(), arms)?,
        };
        run(py, arms.len().saturating_mul(bandit.update_work()), |interrupt| {
            bandit.update(&slots, rewards, contexts, interrupt)
        })
    }
}
