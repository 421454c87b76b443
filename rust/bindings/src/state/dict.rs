//! The fields of one part.

use linbandit_core::copied;
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::{Name, Sink, Source};
use crate::arrays::flat;
use crate::calls::raise;

impl Sink for Bound<'_, PyDict> {
    fn number(&mut self, name: Name, value: f64) -> PyResult<()> {
        self.set_item(name, value)
    }

    fn count(&mut self, name: Name, value: u64) -> PyResult<()> {
        self.set_item(name, value)
    }

    fn array(&mut self, name: Name, values: Vec<f64>) -> PyResult<()> {
        self.set_item(name, PyArray1::from_vec(self.py(), values))
    }

    fn list(&mut self, name: Name, values: Vec<f64>) -> PyResult<()> {
        Sink::array(self, name, values)
    }

    fn setting(&mut self, name: Name, value: impl for<'py> IntoPyObject<'py>) -> PyResult<()> {
        self.set_item(name, value)
    }
}

impl Source for Bound<'_, PyDict> {
    fn number(&self, name: Name) -> PyResult<f64> {
        self.setting(name)?.extract()
    }

    fn count(&self, name: Name) -> PyResult<u64> {
        self.setting(name)?.extract()
    }

    fn array(&self, name: Name) -> PyResult<Vec<f64>> {
        copied(flat(&self.setting(name)?.extract::<PyReadonlyArray1<f64>>()?)?).map_err(raise)
    }

    fn list(&self, name: Name) -> PyResult<Vec<f64>> {
        self.array(name)
    }

    fn setting(&self, name: Name) -> PyResult<Bound<'_, PyAny>> {
        self.as_any().get_item(name)
    }
}
