//! The arm set.

use std::sync::Arc;

use linbandit_core::{self as core, Among, MAX_VALUE, Values};
use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArrayDyn, PyReadwriteArrayDyn};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::{Matrix, Subset, among, flat};
use crate::calls::{raise, run};
use crate::locks::Lock;

#[pyclass(frozen, module = "linbandit_fast._native")]
pub struct ArmSet(pub Arc<Lock<core::ArmSet>>);

impl From<core::ArmSet> for ArmSet {
    fn from(arms: core::ArmSet) -> Self {
        Self(Arc::new(Lock::new(arms)))
    }
}

#[pymethods]
impl ArmSet {
    /// A set that `is_saved` is taken as it was, even with arms that no model could learn from.
    #[new]
    fn new(py: Python<'_>, features: Matrix, name: &str, is_saved: bool) -> PyResult<Self> {
        let rows = features.rows()?;
        Ok(run(py, 8 * rows.len() * rows.dim(), |interrupt| {
            let arms = core::ArmSet::new(rows, name, interrupt)?;
            let (low, high) = arms.extent();
            if !is_saved && low.iter().chain(high).any(|x| x.abs() > MAX_VALUE) {
                rows.require_learnable(name, rows.dim())?;
            }
            Ok(arms)
        })?
        .into())
    }

    fn snapshot(&self, py: Python<'_>) -> PyResult<Self> {
        Ok(self.0.lock(py)?.snapshot().into())
    }

    fn __len__(&self, py: Python<'_>) -> PyResult<usize> {
        Ok(self.0.lock(py)?.active_rows().rows())
    }

    fn features(&self, py: Python<'_>) -> PyResult<Features> {
        let arms = self.0.lock(py)?;
        // If the rows have to be joined, the set keeps the copy too.
        arms.rows().map_err(raise)?;
        Ok(Features(arms.features().clone()))
    }

    fn active<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray1<bool>>> {
        let flags = self.0.lock(py)?.active_rows().flags().map_err(raise)?;
        Ok(PyArray1::from_vec(py, flags))
    }

    /// Returns the first new row.
    fn add(&self, py: Python<'_>, features: Matrix) -> PyResult<usize> {
        let (rows, arms) = (features.rows()?, &mut *self.0.lock(py)?);
        let first = arms.active_rows().rows();
        // Any call may be the one that has to move or recode the whole set.
        run(py, (first + 8 * rows.len()) * rows.dim(), |interrupt| {
            rows.require_learnable("features", rows.dim())?;
            arms.add(rows, "features", interrupt)
        })?;
        Ok(first)
    }

    fn retire(&self, py: Python<'_>, rows: PyReadonlyArray1<i64>) -> PyResult<()> {
        let (rows, arms) = (flat(&rows)?, &mut *self.0.lock(py)?);
        // Any call may be the one that has to recode the rest of the set.
        run(py, arms.searched_rows() * arms.dim(), |interrupt| arms.retire(rows, interrupt))
    }

    /// [`Self::top_k`] for the best row under one θ, with no array to make.
    fn argmax(&self, theta: PyReadonlyArray1<f64>, subset: Option<Subset>) -> PyResult<i64> {
        let (py, theta, among) = (theta.py(), flat(&theta)?, among(&subset)?);
        let (arms, mut best) = (&mut *self.0.lock(py)?, [0]);
        let work = work(arms, theta, among);
        run(py, work, |interrupt| arms.top_k(theta, 1, among, &mut best, interrupt))?;
        Ok(best[0])
    }

    fn top_k(
        &self,
        py: Python<'_>,
        thetas: PyReadonlyArrayDyn<f64>,
        k: usize,
        subset: Option<Subset>,
        mut out: PyReadwriteArrayDyn<i64>,
    ) -> PyResult<()> {
        let (thetas, among, out) = (flat(&thetas)?, among(&subset)?, out.as_slice_mut()?);
        let arms = &mut *self.0.lock(py)?;
        let work = work(arms, thetas, among);
        run(py, work, |interrupt| arms.top_k(thetas, k, among, out, interrupt))
    }
}

/// About how many multiply-adds a search may take.
fn work(arms: &core::ArmSet, thetas: &[f64], among: Among) -> usize {
    let rows = if let Among::Rows(rows) = among { rows.len() } else { arms.searched_rows() };
    thetas.len().saturating_mul(rows + 16)
}

/// Features that `numpy.asarray` views without a copy. The view keeps this object alive, and no
/// arm set changes or frees the rows that it holds.
#[pyclass(frozen, module = "linbandit_fast._native")]
pub struct Features(core::Features);

#[pymethods]
impl Features {
    #[getter]
    fn __array_interface__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let rows = self.0.rows().map_err(raise)?;
        let (dtype, address) = match rows.values() {
            Values::F32(values) => ("=f4", values.as_ptr().expose_provenance()),
            Values::F64(values) => ("=f8", values.as_ptr().expose_provenance()),
        };
        let (interface, read_only) = (PyDict::new(py), true);
        interface.set_item("version", 3)?;
        interface.set_item("shape", (rows.len(), rows.dim()))?;
        interface.set_item("typestr", dtype)?;
        interface.set_item("data", (address, read_only))?;
        Ok(interface)
    }
}
