//! What each kind of policy is made of, and how it borrows the parts that Python also holds.

use std::sync::{Arc, Mutex};

use linbandit_core::policies::{
    Averages, Contextual, Disjoint, GapSearch, GaussianTs, LinGapE, Linear, Memory, Policy, Rule,
    Uniform,
};
use linbandit_core::{ActiveRows, ArmSet, Posterior, Rows};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;

use crate::calls::{lock, raise};

type Shared<T> = Arc<Mutex<T>>;

pub enum Parts {
    Linear(Rule, Memory, Shared<Posterior>, Shared<ArmSet>),
    Contextual(Rule, Shared<Posterior>),
    Disjoint(Rule, Memory, Vec<Shared<Posterior>>),
    Gaussian(f64, ActiveRows, Averages),
    Uniform(ActiveRows),
    LinGapE(GapSearch, Shared<Posterior>, Shared<ArmSet>),
}

impl Parts {
    /// Locks the parts and hands `call` the policy that they make.
    #[inline]
    pub fn lend<T>(
        &mut self,
        py: Python<'_>,
        context: Option<Rows>,
        call: impl FnOnce(&mut dyn Policy) -> PyResult<T>,
    ) -> PyResult<T> {
        let context = || context.ok_or_else(|| PyTypeError::new_err("this policy needs a context"));
        match self {
            Self::Linear(rule, memory, posterior, arms) => {
                let (posterior, arms) = (&mut *lock(py, posterior)?, &mut *lock(py, arms)?);
                call(&mut Linear { rule: *rule, memory, posterior, arms })
            }
            Self::Contextual(rule, posterior) => {
                let posterior = &mut *lock(py, posterior)?;
                call(&mut Contextual::new(*rule, posterior, context()?).map_err(raise)?)
            }
            Self::Disjoint(rule, memory, posteriors) => {
                let guards = posteriors.iter().map(|posterior| lock(py, posterior));
                let mut guards = guards.collect::<PyResult<Vec<_>>>()?;
                let posteriors = guards.iter_mut().map(|guard| &mut **guard).collect();
                call(&mut Disjoint::new(*rule, memory, posteriors, context()?).map_err(raise)?)
            }
            Self::Gaussian(noise_sd, active_rows, averages) => {
                call(&mut GaussianTs { noise_sd: *noise_sd, active_rows, averages })
            }
            Self::Uniform(active_rows) => call(&mut Uniform(active_rows)),
            Self::LinGapE(search, posterior, arms) => {
                let (posterior, arms) = (&mut *lock(py, posterior)?, &*lock(py, arms)?);
                call(&mut LinGapE { search, posterior, arms })
            }
        }
    }
}
