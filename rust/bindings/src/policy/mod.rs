//! The per-round policies. [`Policy`] has the methods that all share, and each kind is a subclass
//! in its own file. The Python layer has checked that the parts fit.

mod baselines;
mod choices;
mod linear;
mod lingape;
mod rule;

use std::any::Any;

pub use choices::Choices;
use linbandit_core::policies::{Learner, Noise, Selector, Simulation, Slate};
use linbandit_core::{self as core, Among, Interrupt, Rows};
use numpy::{
    PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray1, PyUntypedArrayMethods,
};
use pyo3::PyClass;
use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
pub use rule::Rule;

use crate::arrays::{Matrix, Subset, among, flat};
use crate::calls::{raise, run, warn_of_misfit};
use crate::locks::Lock;

type Array<'py, T> = Bound<'py, PyArray1<T>>;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Policy>()?;
    module.add_class::<Rule>()?;
    module.add_class::<baselines::GaussianTs>()?;
    module.add_class::<baselines::Uniform>()?;
    module.add_class::<linear::Linear>()?;
    module.add_class::<lingape::LinGapE>()
}

/// What one kind of policy is made of. Python may hold some of it too, behind a lock.
trait Parts: Any + Send {
    /// Locks the parts and hands `call` the policy that they make.
    fn lend(&mut self, py: Python<'_>, contexts: Option<Contexts>, call: Call) -> PyResult<()>;
}

type Call<'a> = &'a mut dyn FnMut(&mut dyn Learner) -> PyResult<()>;

/// The contexts of some cases, end to end.
#[derive(Clone, Copy)]
struct Contexts<'a> {
    rows: Rows<'a>,
    cases: usize,
}

#[pyclass(frozen, subclass, module = "linbandit_fast._native")]
pub struct Policy(Lock<(Choices, Box<dyn Parts>)>);

/// What a call does, for an estimate of its length.
#[derive(Clone, Copy)]
struct Effort {
    choices: usize,
    updates: usize,
}

const fn choices(choices: usize) -> Effort {
    Effort { choices, updates: 0 }
}

const fn updates(updates: usize) -> Effort {
    Effort { choices: 0, updates }
}

impl Policy {
    /// An instance of the subclass `kind`.
    fn of<K: PyClass<BaseType = Self>>(kind: K, parts: impl Parts) -> PyClassInitializer<K> {
        let policy = Self(Lock::new((Choices::new(None), Box::new(parts))));
        PyClassInitializer::from(policy).add_subclass(kind)
    }

    /// Hands a subclass the parts that it gave to [`Self::of`].
    fn with_parts<P: Parts, T>(
        slf: &Bound<Self>,
        call: impl FnOnce(&mut P) -> PyResult<T>,
    ) -> PyResult<T> {
        let parts: &mut dyn Any = &mut *slf.get().0.lock(slf.py())?.1;
        call(parts.downcast_mut().expect("each subclass has one type of parts"))
    }

    #[inline]
    fn call<T: Send>(
        &self,
        py: Python<'_>,
        contexts: Option<Contexts>,
        Effort { choices, updates }: Effort,
        mut call: impl FnMut(&mut Selector, &mut dyn Learner, &mut Interrupt) -> core::Result<T> + Send,
    ) -> PyResult<T> {
        let (mut result, mut is_misfit) = (None, false);
        {
            let (own, parts) = &mut *self.0.lock(py)?;
            let selector = own.selector(py)?;
            parts.lend(py, contexts, &mut |policy| {
                let work = match (choices, updates) {
                    (_, 0) => choices.saturating_mul(policy.work() + 64),
                    (0, _) => updates.saturating_mul(policy.update_work()),
                    _ => choices.saturating_mul(policy.work() + policy.update_work()),
                };
                result = Some(run(py, work, |interrupt| call(selector, policy, interrupt))?);
                is_misfit = updates > 0 && policy.take_misfit();
                Ok(())
            })?;
        }
        if is_misfit {
            warn_of_misfit(py)?;
        }
        Ok(result.expect("a loan that succeeds makes the call"))
    }
}

/// The contexts of `cases` cases, if there are any. Their values are checked.
fn contexts<'a>(matrix: &'a Option<Matrix>, cases: usize) -> PyResult<Option<Contexts<'a>>> {
    let Some(matrix) = matrix else { return Ok(None) };
    let rows = matrix.rows()?;
    let (name, each) = if cases > 1 { ("contexts", rows.len() / cases) } else { ("context", 1) };
    rows.require_learnable(name, each * rows.dim()).map_err(raise)?;
    Ok(Some(Contexts { rows, cases }))
}

#[pymethods]
impl Policy {
    fn random_state(&self, py: Python<'_>) -> PyResult<Option<[u8; 32]>> {
        Ok(self.0.lock(py)?.0.state())
    }

    fn set_random_state(&self, py: Python<'_>, state: Option<[u8; 32]>) -> PyResult<()> {
        self.0.lock(py)?.0 = Choices::new(state);
        Ok(())
    }

    #[pyo3(signature = (subset = None, context = None))]
    pub fn select(
        &self,
        py: Python<'_>,
        subset: Option<Subset>,
        context: Option<Matrix>,
    ) -> PyResult<u32> {
        let among = among(&subset)?;
        self.call(py, contexts(&context, 1)?, choices(1), |selector, policy, interrupt| {
            selector.select(policy, among, interrupt)
        })
    }

    #[pyo3(signature = (arm, reward, context = None))]
    pub fn update(&self, arm: &Bound<PyAny>, reward: f64, context: Option<Matrix>) -> PyResult<()> {
        let row = arm.extract().map_err(|_| PyIndexError::new_err("arm is out of range"))?;
        self.call(arm.py(), contexts(&context, 1)?, updates(1), |_, policy, interrupt| {
            policy.report(row, reward, interrupt)
        })
    }

    #[pyo3(signature = (out, matrix = None))]
    fn select_many(
        &self,
        py: Python<'_>,
        mut out: PyReadwriteArray1<i64>,
        matrix: Option<Matrix>,
    ) -> PyResult<()> {
        let out = out.as_slice_mut()?;
        self.call(
            py,
            contexts(&matrix, out.len())?,
            choices(out.len()),
            |selector, policy, interrupt| selector.select_many(policy, out, interrupt),
        )
    }

    #[pyo3(signature = (arms, rewards, matrix = None))]
    fn update_many(
        &self,
        py: Python<'_>,
        arms: PyReadonlyArray1<i64>,
        rewards: PyReadonlyArray1<f64>,
        matrix: Option<Matrix>,
    ) -> PyResult<()> {
        let (arms, rewards) = (flat(&arms)?, flat(&rewards)?);
        self.call(
            py,
            contexts(&matrix, arms.len())?,
            updates(arms.len()),
            |_, policy, interrupt| policy.report_many(arms, rewards, interrupt),
        )
    }

    #[pyo3(signature = (k, subset, context = None))]
    fn top_k<'py>(
        &self,
        py: Python<'py>,
        k: usize,
        subset: Option<Subset>,
        context: Option<Matrix>,
    ) -> PyResult<Array<'py, i64>> {
        let among = among(&subset)?;
        self.call(py, contexts(&context, 1)?, choices(1), |selector, policy, interrupt| {
            selector.top_k(policy, k, among, interrupt)
        })
        .map(|rows| PyArray1::from_vec(py, rows))
    }

    /// The chances in each of `k` slots and of `cases`, end to end. With several, a mask holds one for each.
    #[pyo3(signature = (k, draws, subset, matrix = None, cases = 1))]
    fn probabilities<'py>(
        &self,
        py: Python<'py>,
        k: usize,
        draws: usize,
        subset: Option<Subset>,
        matrix: Option<Matrix>,
        cases: usize,
    ) -> PyResult<Array<'py, f64>> {
        let all = among(&subset)?;
        let among = |case| match all {
            Among::Mask(masks) => {
                Among::Mask(&masks[case * (masks.len() / cases)..][..masks.len() / cases])
            }
            _ => all,
        };
        let effort = choices(draws.saturating_mul(cases));
        self.call(py, contexts(&matrix, cases)?, effort, |selector, policy, interrupt| {
            selector.probabilities(policy, k, among, draws, interrupt)
        })
        .map(|shares| PyArray1::from_vec(py, shares))
    }

    /// An arm and its probability, or with `k` an array of each.
    #[pyo3(signature = (k, floor, draws, subset, context = None))]
    fn decide<'py>(
        &self,
        py: Python<'py>,
        k: Option<usize>,
        floor: f64,
        draws: usize,
        subset: Option<Subset>,
        context: Option<Matrix>,
    ) -> PyResult<Bound<'py, PyTuple>> {
        let among = among(&subset)?;
        let Slate { arms, probabilities } = self.call(
            py,
            contexts(&context, 1)?,
            choices(draws),
            |selector, policy, interrupt| {
                selector.decide(policy, k.unwrap_or(1), floor, among, draws, interrupt)
            },
        )?;
        if k.is_none() {
            return (arms[0], probabilities[0]).into_pyobject(py);
        }
        let arms = PyArray1::from_iter(py, arms.into_iter().map(i64::from));
        (arms, PyArray1::from_vec(py, probabilities)).into_pyobject(py)
    }

    /// With contexts, `means` has a row for each case, and `cases` an entry for each variate.
    #[pyo3(signature = (means, variates, bernoulli, matrix = None, cases = None))]
    fn play<'py>(
        &self,
        means: PyReadonlyArray2<'py, f64>,
        variates: PyReadonlyArray1<f64>,
        bernoulli: bool,
        matrix: Option<Matrix>,
        cases: Option<PyReadonlyArray1<i64>>,
    ) -> PyResult<Array<'py, i64>> {
        let (py, contexts) = (means.py(), contexts(&matrix, means.shape()[0])?);
        let (means, variates) = (flat(&means)?, flat(&variates)?);
        let cases = cases.as_ref().map_or(Ok(&[][..]), flat)?;
        let noise = if bernoulli { Noise::Bernoulli } else { Noise::Additive };
        let effort = Effort { choices: variates.len(), updates: variates.len() };
        self.call(py, contexts, effort, |selector, policy, interrupt| {
            Simulation { means, cases, noise, variates }.play(selector, policy, interrupt)
        })
        .map(|rows| PyArray1::from_vec(py, rows))
    }
}
