//! One class for every per-round policy. The Python layer has checked that the parts fit.

use std::sync::Arc;

use linbandit_core::policies::rules::{self, Optimism, Thompson};
use linbandit_core::policies::shapes::Catalogue;
use linbandit_core::policies::{self, Averages, GapSearch, Noise, Selector, Simulation};
use linbandit_core::{self as core, ActiveRows, Among, Interrupt, Radius, Random, copied};
use numpy::{
    PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray1, PyUntypedArrayMethods,
};
use pyo3::exceptions::{PyIndexError, PyTypeError};
use pyo3::prelude::*;

use crate::arms::ArmSet;
use crate::arrays::{Matrix, Subset, among, flat};
use crate::calls::{raise, run, warn_of_misfit};
use crate::locks::Lock;
use crate::parts::{Contexts, Parts, Shape};
use crate::posterior::Posterior;

type Array<'py, T> = Bound<'py, PyArray1<T>>;

#[pyclass(frozen, module = "linbandit_fast._native")]
pub struct Rule(Arc<dyn rules::Rule>);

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

#[pyclass(frozen, module = "linbandit_fast._native")]
pub struct Policy(Lock<(Selector, Parts)>);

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

impl From<Parts> for Policy {
    fn from(parts: Parts) -> Self {
        Self(Lock::new((Selector::new(Random::from_number(0)), parts)))
    }
}

impl Policy {
    fn linear(posterior: &Posterior, rule: &Rule, shape: Shape) -> Self {
        let (model, rule) = (posterior.model.clone(), rule.0.clone());
        Parts::Linear { model, rule, shape, scratch: Box::default() }.into()
    }

    #[inline]
    fn call<T: Send>(
        &self,
        py: Python<'_>,
        contexts: Option<Contexts>,
        Effort { choices, updates }: Effort,
        call: impl FnOnce(&mut Selector, &mut dyn policies::Policy, &mut Interrupt) -> core::Result<T>
        + Send,
    ) -> PyResult<T> {
        let (result, is_misfit) = {
            let (selector, parts) = &mut *self.0.lock(py)?;
            parts.lend(py, contexts, |policy| {
                let work = match (choices, updates) {
                    (_, 0) => choices.saturating_mul(policy.work() + 64),
                    (0, _) => updates.saturating_mul(policy.update_work()),
                    _ => choices.saturating_mul(policy.work() + policy.update_work()),
                };
                let result = run(py, work, |interrupt| call(selector, policy, interrupt))?;
                Ok((result, updates > 0 && policy.take_misfit()))
            })?
        };
        if is_misfit {
            warn_of_misfit(py)?;
        }
        Ok(result)
    }
}

/// The contexts of `cases` cases, if there are any. Their values are checked.
fn contexts<'a>(matrix: &'a Option<Matrix>, cases: usize) -> PyResult<Option<Contexts<'a>>> {
    let Some(matrix) = matrix else { return Ok(None) };
    let rows = matrix.rows()?;
    policies::shapes::check_contexts(rows, cases).map_err(raise)?;
    Ok(Some(Contexts { rows, cases }))
}

fn active_rows(n_arms: usize, retired: &PyReadonlyArray1<i64>) -> PyResult<ActiveRows> {
    let mut active_rows = ActiveRows::new(n_arms);
    active_rows.retire(flat(retired)?).map_err(raise)?;
    Ok(active_rows)
}

#[pymethods]
impl Policy {
    #[staticmethod]
    fn catalogue(posterior: &Posterior, rule: &Rule, arms: &ArmSet) -> Self {
        Self::linear(posterior, rule, Shape::Catalogue(arms.0.clone()))
    }

    #[staticmethod]
    fn candidates(posterior: &Posterior, rule: &Rule) -> Self {
        Self::linear(posterior, rule, Shape::Candidates)
    }

    /// The arms are the parts of `posterior`'s model.
    #[staticmethod]
    fn disjoint(posterior: &Posterior, rule: &Rule) -> Self {
        Self::linear(posterior, rule, Shape::Disjoint)
    }

    #[staticmethod]
    fn gaussian(noise_sd: f64, n_arms: usize, retired: PyReadonlyArray1<i64>) -> PyResult<Self> {
        let (active_rows, averages) =
            (active_rows(n_arms, &retired)?, Averages::none(n_arms).map_err(raise)?);
        Ok(Parts::Gaussian { noise_sd, active_rows, averages }.into())
    }

    #[staticmethod]
    fn uniform(n_arms: usize, retired: PyReadonlyArray1<i64>) -> PyResult<Self> {
        Ok(Parts::Uniform(active_rows(n_arms, &retired)?).into())
    }

    #[staticmethod]
    fn lingape(
        delta: f64,
        theta_bound: f64,
        epsilon: f64,
        posterior: &Posterior,
        arms: &ArmSet,
    ) -> Self {
        let search = GapSearch::new(Radius { delta, theta_bound: Some(theta_bound) }, epsilon);
        let (model, arms) = (posterior.model.clone(), arms.0.clone());
        Parts::LinGapE { search: Box::new(search), model, arms }.into()
    }

    fn set_rule(&self, py: Python<'_>, new: &Rule) -> PyResult<()> {
        let Parts::Linear { rule, .. } = &mut self.0.lock(py)?.1 else {
            return Err(lacks("a rule"));
        };
        *rule = new.0.clone();
        Ok(())
    }

    fn random_state(&self, py: Python<'_>) -> PyResult<[u8; 32]> {
        Ok(self.0.lock(py)?.0.random.state())
    }

    fn set_random_state(&self, py: Python<'_>, state: [u8; 32]) -> PyResult<()> {
        self.0.lock(py)?.0.random = Random::from_state(state);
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
            Selector::update(policy, row, reward, interrupt)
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
            |_, policy, interrupt| Selector::update_many(policy, arms, rewards, interrupt),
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

    /// The chances in each of `cases`, end to end. With several, a mask holds one for each.
    #[pyo3(signature = (draws, subset, matrix = None, cases = 1))]
    fn probabilities<'py>(
        &self,
        py: Python<'py>,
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
            selector.probabilities(policy, among, draws, interrupt)
        })
        .map(|shares| PyArray1::from_vec(py, shares))
    }

    #[pyo3(signature = (floor, draws, subset, context = None))]
    fn decide(
        &self,
        py: Python<'_>,
        floor: f64,
        draws: usize,
        subset: Option<Subset>,
        context: Option<Matrix>,
    ) -> PyResult<(u32, f64)> {
        let among = among(&subset)?;
        self.call(py, contexts(&context, 1)?, choices(draws), |selector, policy, interrupt| {
            selector.decide(policy, floor, among, draws, interrupt)
        })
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
            selector.play(policy, Simulation { means, cases, noise, variates }, interrupt)
        })
        .map(|rows| PyArray1::from_vec(py, rows))
    }

    /// An identifier's leader, and whether it is done.
    fn verdict(&self, py: Python<'_>) -> PyResult<(u32, bool)> {
        let verdict =
            self.call(py, None, choices(1), |_, policy, interrupt| policy.verdict(interrupt))?;
        verdict.map(|verdict| (verdict.leader, verdict.done)).ok_or_else(|| lacks("a verdict"))
    }

    fn scores<'py>(&self, py: Python<'py>) -> PyResult<Array<'py, f64>> {
        let Parts::Linear { model, rule, shape: Shape::Catalogue(arms), scratch } =
            &mut self.0.lock(py)?.1
        else {
            return Err(lacks("scores"));
        };
        let (model, arms) = (&mut **model.lock(py)?, &mut *arms.lock(py)?);
        let mut policy = Catalogue { model, rule: &**rule, arms, scratch };
        let work = policies::Policy::work(&policy);
        Ok(PyArray1::from_vec(py, run(py, work, |interrupt| policy.scores(interrupt))?))
    }

    fn set_averages(
        &self,
        counts: PyReadonlyArray1<i64>,
        means: PyReadonlyArray1<f64>,
    ) -> PyResult<()> {
        let Parts::Gaussian { averages, .. } = &mut self.0.lock(counts.py())?.1 else {
            return Err(lacks("averages"));
        };
        averages.set(flat(&counts)?, flat(&means)?).map_err(raise)
    }

    fn averages<'py>(&self, py: Python<'py>) -> PyResult<(Array<'py, i64>, Array<'py, f64>)> {
        let Parts::Gaussian { averages, .. } = &self.0.lock(py)?.1 else {
            return Err(lacks("averages"));
        };
        let (counts, means) = averages.parts();
        let (counts, means) = (copied(counts).map_err(raise)?, copied(means).map_err(raise)?);
        Ok((PyArray1::from_vec(py, counts), PyArray1::from_vec(py, means)))
    }
}

fn lacks(what: &str) -> PyErr {
    PyTypeError::new_err(format!("this kind of policy does not have {what}"))
}
