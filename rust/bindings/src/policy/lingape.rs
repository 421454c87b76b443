//! The identifier that chooses every single pull.

use std::sync::Arc;

use linbandit_core::policies::{self, GapSearch};
use linbandit_core::{self as core, Radius};
use pyo3::prelude::*;

use super::{Call, Contexts, Parts, Policy, choices};
use crate::arms::ArmSet;
use crate::locks::Lock;
use crate::posterior::{Posterior, SharedModel};

struct GapParts {
    search: GapSearch,
    model: SharedModel,
    arms: Arc<Lock<core::ArmSet>>,
}

impl Parts for GapParts {
    fn lend(&mut self, py: Python<'_>, _: Option<Contexts>, call: Call) -> PyResult<()> {
        let (model, arms) = (&mut **self.model.lock(py)?, &*self.arms.lock(py)?);
        call(&mut policies::LinGapE { search: &mut self.search, model, arms })
    }
}

#[pyclass(frozen, extends = Policy, module = "linbandit_fast._native")]
pub struct LinGapE;

#[pymethods]
impl LinGapE {
    #[new]
    fn new(
        delta: f64,
        theta_bound: f64,
        epsilon: f64,
        posterior: &Posterior,
        arms: &ArmSet,
    ) -> PyClassInitializer<Self> {
        let search = GapSearch::new(Radius { delta, theta_bound: Some(theta_bound) }, epsilon);
        Policy::of(Self, GapParts { search, model: posterior.model.clone(), arms: arms.0.clone() })
    }

    /// The leader, and whether the search is done.
    fn verdict(slf: &Bound<Self>) -> PyResult<(u32, bool)> {
        let policy = slf.as_super().get();
        let verdict = policy.call(slf.py(), None, choices(1), |_, it, stop| it.verdict(stop))?;
        Ok(verdict.map(|verdict| (verdict.leader, verdict.done)).expect("LinGapE has a verdict"))
    }
}
