//! What each kind of policy is made of, and how it borrows the parts that Python also holds.

use std::sync::Arc;

use linbandit_core::policies::rules::Rule;
use linbandit_core::policies::shapes::{Candidates, Catalogue, Disjoint, Scratch};
use linbandit_core::policies::{Averages, GapSearch, GaussianTs, LinGapE, Policy, Uniform};
use linbandit_core::{ActiveRows, ArmSet, Rows};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;

use crate::calls::raise;
use crate::locks::Lock;
use crate::posterior::SharedModel;

pub enum Parts {
    Linear { model: SharedModel, rule: Arc<dyn Rule>, shape: Shape, scratch: Box<Scratch> },
    Gaussian { noise_sd: f64, active_rows: ActiveRows, averages: Averages },
    Uniform(ActiveRows),
    LinGapE { search: Box<GapSearch>, model: SharedModel, arms: Arc<Lock<ArmSet>> },
}

pub enum Shape {
    Catalogue(Arc<Lock<ArmSet>>),
    Candidates,
    Disjoint,
}

/// The contexts of some cases, end to end.
#[derive(Clone, Copy)]
pub struct Contexts<'a> {
    pub rows: Rows<'a>,
    pub cases: usize,
}

impl Parts {
    /// Locks the parts and hands `call` the policy that they make.
    #[inline]
    pub fn lend<T>(
        &mut self,
        py: Python<'_>,
        contexts: Option<Contexts>,
        call: impl FnOnce(&mut dyn Policy) -> PyResult<T>,
    ) -> PyResult<T> {
        match self {
            Self::Linear { model, rule, shape, scratch } => {
                let (model, rule) = (&mut **model.lock(py)?, &**rule);
                match (shape, contexts) {
                    (Shape::Catalogue(arms), _) => {
                        call(&mut Catalogue { model, rule, arms: &mut *arms.lock(py)?, scratch })
                    }
                    (Shape::Candidates, Some(Contexts { rows, cases })) => call(
                        &mut Candidates::new(model, rule, scratch, rows, cases).map_err(raise)?,
                    ),
                    (Shape::Disjoint, Some(Contexts { rows, .. })) => {
                        call(&mut Disjoint::new(model, rule, scratch, rows).map_err(raise)?)
                    }
                    (_, None) => Err(PyTypeError::new_err("this policy needs a context")),
                }
            }
            Self::Gaussian { noise_sd, active_rows, averages } => {
                call(&mut GaussianTs { noise_sd: *noise_sd, active_rows, averages })
            }
            Self::Uniform(active_rows) => call(&mut Uniform(active_rows)),
            Self::LinGapE { search, model, arms } => {
                let (model, arms) = (&mut **model.lock(py)?, &*arms.lock(py)?);
                call(&mut LinGapE { search, model, arms })
            }
        }
    }
}
