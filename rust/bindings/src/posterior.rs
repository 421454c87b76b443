//! A posterior, which is one part of a model.

use std::sync::Arc;

use linbandit_core::models::{
    self, Belief, Fixed, Model, Observation, Observations, PartOf, SelfScaling,
};
use linbandit_core::{self as core, Interrupt, Random, Rows, Scales, Values};
use numpy::{PyArray1, PyArrayMethods, PyReadonlyArray1, PyReadwriteArrayDyn};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arms::ArmSet;
use crate::arrays::{Matrix, flat};
use crate::calls::{raise, require_spare_memory, run, warn_of_misfit};
use crate::locks::Lock;
use crate::state::{self, Row, Stack, Stacking};

pub type SharedModel = Arc<Lock<Box<dyn Model>>>;

#[pyclass(frozen, module = "linbandit_fast._native")]
pub struct Posterior {
    pub model: SharedModel,
    part: usize,
}

impl From<Box<dyn Model>> for Posterior {
    fn from(model: Box<dyn Model>) -> Self {
        Self { model: Arc::new(Lock::new(model)), part: 0 }
    }
}

impl Posterior {
    /// Asks `questions` questions of the current belief.
    fn ask<T: Send>(
        &self,
        py: Python<'_>,
        questions: usize,
        call: impl FnOnce(Belief, &mut Interrupt) -> core::Result<T> + Send,
    ) -> PyResult<T> {
        let model = &mut **self.model.lock(py)?;
        let work = questions.saturating_mul(model.work());
        run(py, work, |interrupt| call(model.belief(self.part, interrupt)?, interrupt))
    }

    /// Makes a change that costs as much as `updates` updates.
    fn change(
        &self,
        py: Python<'_>,
        updates: usize,
        call: impl FnOnce(&mut dyn Model, &mut Interrupt) -> core::Result<()> + Send,
    ) -> PyResult<()> {
        let mut guard = self.model.lock(py)?;
        let model = &mut **guard;
        run(py, updates.saturating_mul(model.update_work()), |interrupt| call(model, interrupt))?;
        let is_misfit = model.take_misfit();
        drop(guard);
        if is_misfit { warn_of_misfit(py) } else { Ok(()) }
    }

    /// Copying what another posterior knows means that only one model is ever locked.
    fn copy(&self, py: Python<'_>) -> PyResult<models::State> {
        require_spare_memory()?;
        self.model.lock(py)?.state(self.part).map_err(raise)
    }
}

/// So few that together they take a small share of the spare memory. A check makes the allocator
/// tidy its free lists, which would take as long as a small part does.
fn parts_between_checks(model: &dyn Model) -> usize {
    (16_384 / (model.dim() + 16).pow(2)).max(1)
}

#[pymethods]
impl Posterior {
    #[staticmethod]
    fn fixed(
        noise_sd: f64,
        prior_sd: f64,
        prior_mean: PyReadonlyArray1<f64>,
        forgetting: f64,
    ) -> PyResult<Self> {
        require_spare_memory()?;
        let scales = Scales { noise_sd, prior_sd, prior_mean: prior_mean.to_vec()?, forgetting };
        Ok((Box::new(Fixed::new(scales).map_err(raise)?) as Box<dyn Model>).into())
    }

    #[staticmethod]
    fn self_scaling(dim: usize, noise_sd: Option<f64>, forgetting: f64) -> PyResult<Self> {
        require_spare_memory()?;
        Ok((Box::new(SelfScaling::new(dim, noise_sd, forgetting).map_err(raise)?)
            as Box<dyn Model>)
            .into())
    }

    #[staticmethod]
    fn from_state(fields: &Bound<PyDict>) -> PyResult<Self> {
        require_spare_memory()?;
        Ok(models::from_state(state::read(fields)?).map_err(raise)?.into())
    }

    fn state<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let mut fields = PyDict::new(py);
        state::write(self.copy(py)?, &mut fields)?;
        Ok(fields)
    }

    /// The number of parts in this one's model, and the states of them all.
    fn stack<'py>(&self, py: Python<'py>) -> PyResult<(usize, Bound<'py, PyDict>)> {
        let model = self.model.lock(py)?;
        let (parts, mut stacking) = (model.parts(), Stacking::new(py, model.parts()));
        for part in 0..parts {
            if part % parts_between_checks(&**model) == 0 {
                require_spare_memory()?;
            }
            state::write(model.state(part).map_err(raise)?, &mut stacking)?;
        }
        drop(model);
        Ok((parts, stacking.finish()?))
    }

    /// Adds all but the first of the `parts` of a stack to this one's model.
    fn push_stack(&self, parts: usize, fields: Bound<PyDict>) -> PyResult<()> {
        let (py, stack) = (fields.py(), Stack::new(fields, parts)?);
        let period = parts_between_checks(&**self.model.lock(py)?);
        for part in 1..parts {
            if part % period == 0 {
                py.check_signals()?;
                require_spare_memory()?;
            }
            let state = state::read(&Row(&stack, part))?;
            self.model.lock(py)?.push(Some(state)).map_err(raise)?;
        }
        Ok(())
    }

    /// Another part of this one's model.
    fn sibling(&self, part: usize) -> Self {
        Self { model: self.model.clone(), part }
    }

    /// Adds a part to this one's model, which starts from the prior.
    fn push(&self, py: Python<'_>) -> PyResult<()> {
        require_spare_memory()?;
        self.model.lock(py)?.push(None).map_err(raise)
    }

    /// Makes this part a copy of `other`.
    fn replace(&self, py: Python<'_>, other: &Self) -> PyResult<()> {
        let state = other.copy(py)?;
        self.change(py, usize::MAX, |model, interrupt| model.replace(self.part, state, interrupt))
    }

    /// Tells the model the range of each feature among `arms`.
    fn expect(&self, py: Python<'_>, arms: &ArmSet) -> PyResult<()> {
        models::expect(&mut **self.model.lock(py)?, &*arms.0.lock(py)?);
        Ok(())
    }

    fn count(&self, py: Python<'_>) -> PyResult<u64> {
        Ok(self.model.lock(py)?.count(self.part))
    }

    /// Whether no part of the model has an observation.
    fn is_blank(&self, py: Python<'_>) -> PyResult<bool> {
        let model = self.model.lock(py)?;
        Ok((0..model.parts()).all(|part| model.count(part) == 0))
    }

    #[getter]
    fn auto(&self, py: Python<'_>) -> PyResult<bool> {
        Ok(self.model.lock(py)?.is_self_scaling())
    }

    #[getter]
    fn noise_sd(&self, py: Python<'_>) -> PyResult<f64> {
        Ok(self.model.lock(py)?.scales(self.part).noise_sd)
    }

    #[getter]
    fn prior_sd(&self, py: Python<'_>) -> PyResult<f64> {
        Ok(self.model.lock(py)?.scales(self.part).prior_sd)
    }

    #[getter]
    fn forgetting(&self, py: Python<'_>) -> PyResult<f64> {
        Ok(self.model.lock(py)?.scales(self.part).forgetting)
    }

    #[getter]
    fn prior_mean<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray1<f64>>> {
        Ok(PyArray1::from_vec(py, self.model.lock(py)?.scales(self.part).prior_mean))
    }

    fn update(
        &self,
        py: Python<'_>,
        x: PyReadonlyArray1<f64>,
        reward: f64,
        weight: f64,
    ) -> PyResult<()> {
        let x = flat(&x)?;
        let rows = Rows::new(Values::F64(x), x.len()).map_err(raise)?;
        let seen = Observation { part: self.part, row: 0, reward, weight };
        self.change(py, 1, |model, interrupt| model.update(rows, seen, interrupt))
    }

    fn update_many(
        &self,
        py: Python<'_>,
        x: Matrix,
        rewards: PyReadonlyArray1<f64>,
        weights: Option<PyReadonlyArray1<f64>>,
    ) -> PyResult<()> {
        let (rows, rewards) = (x.rows()?, flat(&rewards)?);
        let weights = weights.as_ref().map(flat).transpose()?;
        let batch =
            Observations { part: PartOf::All(self.part), rows, picks: None, rewards, weights };
        self.change(py, rows.len(), |model, interrupt| model.update_many(&batch, interrupt))
    }

    fn merge(&self, py: Python<'_>, other: &Self) -> PyResult<()> {
        if Arc::ptr_eq(&self.model, &other.model) && self.part == other.part {
            return Err(PyValueError::new_err(
                "other is this posterior, whose data would count twice",
            ));
        }
        let state = other.copy(py)?;
        let updates = state.scales.dim().saturating_mul(self.model.lock(py)?.parts());
        self.change(py, updates, |model, interrupt| model.merge(self.part, state, interrupt))
    }

    /// The mean of θ, and the intercept.
    fn mean<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyArray1<f64>>, f64)> {
        let (mean, intercept) = self.ask(py, 1, |belief, _| belief.mean())?;
        Ok((PyArray1::from_vec(py, mean), intercept))
    }

    fn covariance(&self, py: Python<'_>, mut out: PyReadwriteArrayDyn<f64>) -> PyResult<()> {
        let out = out.as_slice_mut()?;
        self.ask(py, out.len().isqrt(), |belief, interrupt| belief.covariance(out, interrupt))
    }

    fn predict(
        &self,
        py: Python<'_>,
        x: Matrix,
        mut out: PyReadwriteArrayDyn<f64>,
    ) -> PyResult<()> {
        let (rows, out) = (x.rows()?, out.as_slice_mut()?);
        let questions = 1 + rows.len() / (rows.dim() + 16);
        self.ask(py, questions, |belief, interrupt| belief.predict(rows, out, interrupt))
    }

    fn widths(&self, py: Python<'_>, x: Matrix, mut out: PyReadwriteArrayDyn<f64>) -> PyResult<()> {
        let (rows, out) = (x.rows()?, out.as_slice_mut()?);
        self.ask(py, rows.len(), |belief, interrupt| belief.widths(rows, out, interrupt))
    }

    fn sample(
        &self,
        py: Python<'_>,
        random: [u8; 32],
        size: usize,
        mut out: PyReadwriteArrayDyn<f64>,
    ) -> PyResult<()> {
        let (mut random, out) = (Random::from_state(random), out.as_slice_mut()?);
        self.ask(py, size, |belief, interrupt| belief.sample(&mut random, out, interrupt))
    }
}
