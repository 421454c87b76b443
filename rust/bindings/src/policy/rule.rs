//! The rules of the linear policies.

use std::sync::Arc;

use linbandit_core::Radius;
use linbandit_core::policies::rules::{self, Optimism, Thompson};
use pyo3::prelude::*;

#[pyclass(frozen, module = "linbandit_fast._native")]
pub struct Rule(pub Arc<dyn rules::Rule>);

#[pymethods]
impl Rule {
    #[staticmethod]
    fn thompson(exploration: f64) -> Self {
        Self(Arc::new(Thompson { exploration }))
    }

    #[staticmethod]
    fn optimism(exploration: Option<f64>, delta: f64, theta_bound: Option<f64>) -> Self {
        Self(Arc::new(Optimism { exploration, radius: Radius { delta, theta_bound } }))
    }
}
