//! The posterior.

use std::sync::{Arc, Mutex};

use linbandit_core::{self as core, Belief, Interrupt, Knowledge, Model, Random, Rows, Values};
use numpy::{PyArray1, PyArrayMethods, PyReadonlyArray1, PyReadwriteArrayDyn};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::arrays::{Matrix, flat};
use crate::calls::{lock, raise, run};

/// `noise_sd`, `prior_sd`, `prior_mean` and `forgetting`.
type Settings<'py> = (f64, f64, PyReadonlyArray1<'py, f64>, f64);
/// The fields of [`Knowledge`].
type Known<A> = (A, A, A, f64, u64);

#[pyclass(frozen, module = "linbandit_fast._native")]
pub struct Posterior(pub Arc<Mutex<core::Posterior>>);

impl From<core::Posterior> for Posterior {
    fn from(posterior: core::Posterior) -> Self {
        Self(Arc::new(Mutex::new(posterior)))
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
        let posterior = &mut *lock(py, &self.0)?;
        let work = questions.saturating_mul(posterior.work());
        run(py, work, |interrupt| call(posterior.belief(interrupt)?, interrupt))
    }
}

#[pymethods]
impl Posterior {
    #[new]
    #[pyo3(signature = (settings, known = None))]
    fn new(settings: Settings, known: Option<Known<PyReadonlyArray1<f64>>>) -> PyResult<Self> {
        let (noise_sd, prior_sd, prior_mean, forgetting) = settings;
        let model = Model { noise_sd, prior_sd, prior_mean: prior_mean.to_vec()?, forgetting };
        let Some((upper, diagonal, target, prior_share, count)) = known else {
            return Ok(core::Posterior::new(model).map_err(raise)?.into());
        };
        let (upper, diagonal, target) = (upper.to_vec()?, diagonal.to_vec()?, target.to_vec()?);
        let known = Knowledge { upper, diagonal, target, prior_share, count };
        Ok(core::Posterior::from_knowledge(model, &known).map_err(raise)?.into())
    }

    fn known<'py>(&self, py: Python<'py>) -> PyResult<Known<Bound<'py, PyArray1<f64>>>> {
        let Knowledge { upper, diagonal, target, prior_share, count } =
            lock(py, &self.0)?.knowledge();
        let array = |values| PyArray1::from_vec(py, values);
        Ok((array(upper), array(diagonal), array(target), prior_share, count))
    }

    fn count(&self, py: Python<'_>) -> PyResult<u64> {
        Ok(lock(py, &self.0)?.count())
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
        let posterior = &mut *lock(py, &self.0)?;
        run(py, posterior.work(), |interrupt| {
            posterior.update((rows, 0), reward, weight, interrupt)
        })
    }

    fn update_many(
        &self,
        py: Python<'_>,
        x: Matrix,
        rewards: PyReadonlyArray1<f64>,
        weights: PyReadonlyArray1<f64>,
    ) -> PyResult<()> {
        let (rows, rewards, weights) = (x.rows()?, flat(&rewards)?, flat(&weights)?);
        let observations = (0..rows.len()).zip(rewards).zip(weights).map(|((i, &y), &w)| (i, y, w));
        let posterior = &mut *lock(py, &self.0)?;
        let work = rows.len().saturating_mul(posterior.work());
        run(py, work, |interrupt| posterior.update_many(rows, observations, interrupt))
    }

    fn merge(&self, py: Python<'_>, other: &Self) -> PyResult<()> {
        if Arc::ptr_eq(&self.0, &other.0) {
            return Err(PyValueError::new_err(
                "other is this posterior, whose data would count twice",
            ));
        }
        // Copying first means that only one lock is ever held.
        let other = lock(py, &other.0)?.try_clone().map_err(raise)?;
        let posterior = &mut *lock(py, &self.0)?;
        run(py, posterior.dim() * posterior.work(), |interrupt| posterior.merge(&other, interrupt))
    }

    fn mean<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray1<f64>>> {
        Ok(PyArray1::from_vec(py, self.ask(py, 1, |belief, _| belief.mean())?))
    }

    fn covariance(&self, py: Python<'_>, mut out: PyReadwriteArrayDyn<f64>) -> PyResult<()> {
        let out = out.as_slice_mut()?;
        self.ask(py, out.len().isqrt(), |belief, interrupt| belief.covariance(out, interrupt))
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
