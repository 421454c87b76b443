//! The linear policies: any model and rule, in one of the shapes.

use std::sync::Arc;

use linbandit_core as core;
use linbandit_core::policies::shapes::{Candidates, Catalogue, Disjoint, Scratch};
use linbandit_core::policies::{Policy as _, rules};
use numpy::PyArray1;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;

use super::{Array, Call, Contexts, Parts, Policy, Rule};
use crate::arms::ArmSet;
use crate::calls::{raise, run};
use crate::locks::Lock;
use crate::posterior::{Posterior, SharedModel};

type SharedArms = Arc<Lock<core::ArmSet>>;

struct LinearParts {
    model: SharedModel,
    rule: Arc<dyn rules::Rule>,
    shape: Shape,
    scratch: Scratch,
}

enum Shape {
    Catalogue(SharedArms),
    Candidates,
    Disjoint,
}

impl Parts for LinearParts {
    fn lend(&mut self, py: Python<'_>, contexts: Option<Contexts>, call: Call) -> PyResult<()> {
        let (model, rule, scratch) = (&mut **self.model.lock(py)?, &*self.rule, &mut self.scratch);
        match (&self.shape, contexts) {
            (Shape::Catalogue(arms), _) => {
                call(&mut Catalogue { model, rule, arms: &mut *arms.lock(py)?, scratch })
            }
            (Shape::Candidates, Some(Contexts { rows, cases })) => {
                call(&mut Candidates::new(model, rule, scratch, rows, cases).map_err(raise)?)
            }
            (Shape::Disjoint, Some(Contexts { rows, .. })) => {
                call(&mut Disjoint::new(model, rule, scratch, rows).map_err(raise)?)
            }
            (_, None) => Err(PyTypeError::new_err("this policy needs a context")),
        }
    }
}

#[pyclass(frozen, extends = Policy, module = "linbandit_fast._native")]
pub struct Linear;

impl Linear {
    fn of(py: Python<'_>, posterior: &Posterior, rule: &Rule, shape: Shape) -> PyResult<Py<Self>> {
        let (model, rule) = (posterior.model.clone(), rule.0.clone());
        let parts = LinearParts { model, rule, shape, scratch: Scratch::default() };
        Py::new(py, Policy::of(Self, parts))
    }
}

#[pymethods]
impl Linear {
    #[staticmethod]
    fn catalogue(
        py: Python<'_>,
        posterior: &Posterior,
        rule: &Rule,
        arms: &ArmSet,
    ) -> PyResult<Py<Self>> {
        Self::of(py, posterior, rule, Shape::Catalogue(arms.0.clone()))
    }

    #[staticmethod]
    fn candidates(py: Python<'_>, posterior: &Posterior, rule: &Rule) -> PyResult<Py<Self>> {
        Self::of(py, posterior, rule, Shape::Candidates)
    }

    /// The arms are the parts of `posterior`'s model.
    #[staticmethod]
    fn disjoint(py: Python<'_>, posterior: &Posterior, rule: &Rule) -> PyResult<Py<Self>> {
        Self::of(py, posterior, rule, Shape::Disjoint)
    }

    fn set_rule(slf: &Bound<Self>, new: &Rule) -> PyResult<()> {
        Policy::with_parts(slf.as_super(), |parts: &mut LinearParts| {
            parts.rule = new.0.clone();
            parts.scratch.forget_rule();
            Ok(())
        })
    }

    /// The score of each of `arms`, under a rule that draws nothing.
    fn scores<'py>(slf: &Bound<'py, Self>, arms: &ArmSet) -> PyResult<Array<'py, f64>> {
        let py = slf.py();
        let scores = Policy::with_parts(slf.as_super(), |parts: &mut LinearParts| {
            let (model, arms) = (&mut **parts.model.lock(py)?, &mut *arms.0.lock(py)?);
            let (rule, scratch) = (&*parts.rule, &mut parts.scratch);
            let mut policy = Catalogue { model, rule, arms, scratch };
            run(py, policy.work(), |interrupt| policy.scores(interrupt))
        })?;
        Ok(PyArray1::from_vec(py, scores))
    }
}
