//! The policies that ignore features.

use linbandit_core::policies::{self, Averages};
use linbandit_core::{ActiveRows, copied};
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use super::{Array, Call, Contexts, Parts, Policy};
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

struct GaussianParts {
    noise_sd: f64,
    active_rows: ActiveRows,
    averages: Averages,
}

impl Parts for GaussianParts {
    fn lend(&mut self, _: Python<'_>, _: Option<Contexts>, call: Call) -> PyResult<()> {
        let Self { noise_sd, active_rows, averages } = self;
        call(&mut policies::GaussianTs { noise_sd: *noise_sd, active_rows, averages })
    }
}

#[pyclass(frozen, extends = Policy, name = "GaussianTS", module = "linbandit_fast._native")]
pub struct GaussianTs;

#[pymethods]
impl GaussianTs {
    #[new]
    fn new(
        noise_sd: f64,
        n_arms: usize,
        retired: PyReadonlyArray1<i64>,
    ) -> PyResult<PyClassInitializer<Self>> {
        let (active_rows, averages) =
            (active_rows(n_arms, &retired)?, Averages::none(n_arms).map_err(raise)?);
        Ok(Policy::of(Self, GaussianParts { noise_sd, active_rows, averages }))
    }

    fn set_averages(
        slf: &Bound<Self>,
        counts: PyReadonlyArray1<i64>,
        means: PyReadonlyArray1<f64>,
    ) -> PyResult<()> {
        Policy::with_parts(slf.as_super(), |parts: &mut GaussianParts| {
            parts.averages.set(flat(&counts)?, flat(&means)?).map_err(raise)
        })
    }

    fn averages<'py>(slf: &Bound<'py, Self>) -> PyResult<(Array<'py, i64>, Array<'py, f64>)> {
        Policy::with_parts(slf.as_super(), |parts: &mut GaussianParts| {
            let (counts, means) = parts.averages.parts();
            let (counts, means) = (copied(counts).map_err(raise)?, copied(means).map_err(raise)?);
            Ok((PyArray1::from_vec(slf.py(), counts), PyArray1::from_vec(slf.py(), means)))
        })
    }
}
