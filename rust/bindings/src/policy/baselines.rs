//! The policies that ignore features.

use linbandit_core::policies::{self, Averages, SavedOutliers};
use linbandit_core::{ActiveRows, copied};
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::{Call, Contexts, Parts, Policy};
use crate::arrays::flat;
use crate::calls::raise;

fn active_rows(n_arms: usize, retired: &PyReadonlyArray1<i64>) -> PyResult<ActiveRows> {
    let mut active_rows = ActiveRows::new(n_arms);
    active_rows.retire(flat(retired)?).map_err(raise)?;
    Ok(active_rows)
}

impl Parts for ActiveRows {
    fn lend(&mut self, _: Python<'_>, _: Option<Contexts>, call: Call) -> PyResult<()> {
        call(&mut policies::Uniform(self))
    }
}

#[pyclass(frozen, extends = Policy, module = "linbandit_fast._native")]
pub struct Uniform;

#[pymethods]
impl Uniform {
    #[new]
    fn new(n_arms: usize, retired: PyReadonlyArray1<i64>) -> PyResult<PyClassInitializer<Self>> {
        Ok(Policy::of(Self, active_rows(n_arms, &retired)?))
    }
}

impl Parts for policies::GaussianTs {
    fn lend(&mut self, _: Python<'_>, _: Option<Contexts>, call: Call) -> PyResult<()> {
        call(self)
    }
}

#[pyclass(frozen, extends = Policy, name = "GaussianTS", module = "linbandit_fast._native")]
pub struct GaussianTs;

#[pymethods]
impl GaussianTs {
    #[new]
    fn new(
        noise_sd: Option<f64>,
        n_arms: usize,
        retired: PyReadonlyArray1<i64>,
    ) -> PyResult<PyClassInitializer<Self>> {
        let policy = policies::GaussianTs::new(active_rows(n_arms, &retired)?, noise_sd);
        Ok(Policy::of(Self, policy.map_err(raise)?))
    }

    #[getter]
    fn noise_sd(slf: &Bound<Self>) -> PyResult<f64> {
        Policy::with_parts(
            slf.as_super(),
            |policy: &mut policies::GaussianTs| Ok(policy.noise_sd()),
        )
    }

    /// What it has learnt, under the names that a saved file uses.
    fn state<'py>(slf: &Bound<'py, Self>) -> PyResult<Bound<'py, PyDict>> {
        let (averages, outliers) =
            Policy::with_parts(slf.as_super(), |policy: &mut policies::GaussianTs| {
                policy.state().map_err(raise)
            })?;
        let (py, fields) = (slf.py(), PyDict::new(slf.py()));
        fields.set_item("counts", PyArray1::from_vec(py, averages.counts))?;
        fields.set_item("means", PyArray1::from_vec(py, averages.means))?;
        fields.set_item("squares", averages.squares)?;
        fields.set_item("span", PyArray1::from_slice(py, &outliers.span))?;
        fields.set_item("held_arms", PyArray1::from_vec(py, outliers.held_arms))?;
        fields.set_item("held", PyArray1::from_vec(py, outliers.held))?;
        Ok(fields)
    }

    fn restore(
        slf: &Bound<Self>,
        counts: PyReadonlyArray1<i64>,
        means: PyReadonlyArray1<f64>,
        squares: f64,
        span: [f64; 2],
        held_arms: Vec<i64>,
        held: Vec<f64>,
    ) -> PyResult<()> {
        let (counts, means) = (copied(flat(&counts)?), copied(flat(&means)?));
        Policy::with_parts(slf.as_super(), |policy: &mut policies::GaussianTs| {
            let averages =
                Averages { counts: counts.map_err(raise)?, means: means.map_err(raise)?, squares };
            policy.restore(averages, SavedOutliers { span, held_arms, held }).map_err(raise)
        })
    }
}
