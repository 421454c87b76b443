//! One class for every per-round policy. The Python layer has checked that the parts fit.

use std::sync::Mutex;

use linbandit_core::policies::{self, Averages, GapSearch, Linear, Memory, Noise, Selector};
use linbandit_core::{self as core, ActiveRows, Interrupt, Radius, Random};
use numpy::{PyArray1, PyReadonlyArray1, PyReadwriteArray1};
use pyo3::exceptions::{PyIndexError, PyTypeError};
use pyo3::prelude::*;

use crate::arms::ArmSet;
use crate::arrays::{Matrix, Subset, among, flat};
use crate::calls::{lock, raise, run};
use crate::parts::Parts;
use crate::posterior::Posterior;

type Array<'py, T> = Bound<'py, PyArray1<T>>;

#[pyclass(frozen, module = "linbandit_fast._native")]
pub struct Rule(policies::Rule);

#[pymethods]
impl Rule {
    #[staticmethod]
    fn thompson(exploration: f64) -> Self {
        Self(policies::Rule::Thompson(exploration))
    }

    #[staticmethod]
    fn optimism(exploration: Option<f64>, delta: f64, theta_bound: Option<f64>) -> Self {
        let proven = policies::Rule::Proven(Radius { delta, theta_bound });
        Self(exploration.map_or(proven, policies::Rule::Optimistic))
    }
}

#[pyclass(frozen, module = "linbandit_fast._native")]
pub struct Policy(Mutex<(Selector, Parts)>);

/// What a call does, for an estimate of its length.
#[derive(Clone, Copy)]
struct Effort {
    choices: usize,
    updates: usize,
}

const fn choices(choices: usize) -> Effort {
    Effort { choices, updates: 0 }
}

impl From<Parts> for Policy {
    fn from(parts: Parts) -> Self {
        Self(Mutex::new((Selector::new(Random::from_number(0)), parts)))
    }
}

impl Policy {
    #[inline]
    fn call<T: Send>(
        &self,
        py: Python<'_>,
        context: &Option<Matrix>,
        Effort { choices, updates }: Effort,
        call: impl FnOnce(&mut Selector, &mut dyn policies::Policy, &mut Interrupt) -> core::Result<T>
        + Send,
    ) -> PyResult<T> {
        let context = context.as_ref().map(Matrix::rows).transpose()?;
        let (selector, parts) = &mut *lock(py, &self.0)?;
        parts.lend(py, context, |policy| {
            let choosing = choices.saturating_mul(policy.work() + 64);
            let work = choosing.saturating_add(updates.saturating_mul(policy.update_work()));
            run(py, work, |interrupt| call(selector, policy, interrupt))
        })
    }
}

fn active_rows(n_arms: usize, retired: &PyReadonlyArray1<i64>) -> PyResult<ActiveRows> {
    let mut active_rows = ActiveRows::new(n_arms);
    active_rows.retire(flat(retired)?).map_err(raise)?;
    Ok(active_rows)
}

#[pymethods]
impl Policy {
    #[staticmethod]
    fn linear(rule: &Rule, posterior: &Posterior, arms: &ArmSet) -> Self {
        Parts::Linear(rule.0, Memory::default(), posterior.0.clone(), arms.0.clone()).into()
    }

    #[staticmethod]
    fn contextual(rule: &Rule, posterior: &Posterior) -> Self {
        Parts::Contextual(rule.0, posterior.0.clone()).into()
    }

    #[staticmethod]
    fn disjoint(rule: &Rule, posteriors: Vec<PyRef<Posterior>>) -> Self {
        let posteriors = posteriors.iter().map(|posterior| posterior.0.clone()).collect();
        Parts::Disjoint(rule.0, Memory::default(), posteriors).into()
    }

    #[staticmethod]
    fn gaussian(
        noise_sd: f64,
        retired: PyReadonlyArray1<i64>,
        counts: PyReadonlyArray1<i64>,
        means: PyReadonlyArray1<f64>,
    ) -> PyResult<Self> {
        let (counts, means) = (flat(&counts)?, flat(&means)?);
        let averages = Averages::copy_of(counts, means).map_err(raise)?;
        Ok(Parts::Gaussian(noise_sd, active_rows(counts.len(), &retired)?, averages).into())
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
        Parts::LinGapE(search, posterior.0.clone(), arms.0.clone()).into()
    }

    fn random_state(&self, py: Python<'_>) -> PyResult<[u8; 32]> {
        Ok(lock(py, &self.0)?.0.random.state())
    }

    fn set_random_state(&self, py: Python<'_>, state: [u8; 32]) -> PyResult<()> {
        lock(py, &self.0)?.0.random = Random::from_state(state);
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
        self.call(py, &context, choices(1), |selector, policy, interrupt| {
            selector.select(policy, among, interrupt)
        })
    }

    #[pyo3(signature = (arm, reward, context = None))]
    pub fn update(&self, arm: &Bound<PyAny>, reward: f64, context: Option<Matrix>) -> PyResult<()> {
        let row = arm.extract().map_err(|_| PyIndexError::new_err("arm is out of range"))?;
        self.call(arm.py(), &context, Effort { choices: 0, updates: 1 }, |_, policy, interrupt| {
            Selector::update(policy, row, reward, interrupt)
        })
    }

    fn select_many(&self, py: Python<'_>, mut out: PyReadwriteArray1<i64>) -> PyResult<()> {
        let out = out.as_slice_mut()?;
        self.call(py, &None, choices(out.len()), |selector, policy, interrupt| {
            selector.select_many(policy, out, interrupt)
        })
    }

    #[pyo3(signature = (arms, rewards, contexts = None))]
    fn update_many(
        &self,
        py: Python<'_>,
        arms: PyReadonlyArray1<i64>,
        rewards: PyReadonlyArray1<f64>,
        contexts: Option<Matrix>,
    ) -> PyResult<()> {
        let (arms, rewards) = (flat(&arms)?, flat(&rewards)?);
        self.call(
            py,
            &contexts,
            Effort { choices: 0, updates: arms.len() },
            |_, policy, interrupt| Selector::update_many(policy, arms, rewards, interrupt),
        )
    }

    fn top_k<'py>(
        &self,
        py: Python<'py>,
        k: usize,
        subset: Option<Subset>,
        context: Option<Matrix>,
    ) -> PyResult<Array<'py, i64>> {
        let among = among(&subset)?;
        self.call(py, &context, choices(1), |selector, policy, interrupt| {
            selector.top_k(policy, k, among, interrupt)
        })
        .map(|rows| PyArray1::from_vec(py, rows))
    }

    fn probabilities<'py>(
        &self,
        py: Python<'py>,
        draws: usize,
        subset: Option<Subset>,
        context: Option<Matrix>,
    ) -> PyResult<Array<'py, f64>> {
        let among = among(&subset)?;
        self.call(py, &context, choices(draws), |selector, policy, interrupt| {
            selector.probabilities(policy, among, draws, interrupt)
        })
        .map(|shares| PyArray1::from_vec(py, shares))
    }

    fn decide(
        &self,
        py: Python<'_>,
        floor: f64,
        draws: usize,
        subset: Option<Subset>,
        context: Option<Matrix>,
    ) -> PyResult<(u32, f64)> {
        let among = among(&subset)?;
        self.call(py, &context, choices(draws), |selector, policy, interrupt| {
            selector.decide(policy, floor, among, draws, interrupt)
        })
    }

    fn play<'py>(
        &self,
        py: Python<'py>,
        means: PyReadonlyArray1<f64>,
        variates: PyReadonlyArray1<f64>,
        bernoulli: bool,
    ) -> PyResult<Array<'py, i64>> {
        let (means, variates) = (flat(&means)?, flat(&variates)?);
        let noise = if bernoulli { Noise::Bernoulli } else { Noise::Additive };
        let effort = Effort { choices: variates.len(), updates: variates.len() };
        self.call(py, &None, effort, |selector, policy, interrupt| {
            selector.play(policy, means, (noise, variates), interrupt)
        })
        .map(|rows| PyArray1::from_vec(py, rows))
    }

    /// An identifier's leader, and whether it is done.
    fn verdict(&self, py: Python<'_>) -> PyResult<(u32, bool)> {
        let verdict =
            self.call(py, &None, choices(1), |_, policy, interrupt| policy.verdict(interrupt))?;
        verdict.map(|verdict| (verdict.leader, verdict.done)).ok_or_else(|| lacks("a verdict"))
    }

    fn scores<'py>(&self, py: Python<'py>) -> PyResult<Array<'py, f64>> {
        let Parts::Linear(rule, memory, posterior, arms) = &mut lock(py, &self.0)?.1 else {
            return Err(lacks("scores"));
        };
        let (posterior, arms) = (&mut *lock(py, posterior)?, &mut *lock(py, arms)?);
        let mut policy = Linear { rule: *rule, memory, posterior, arms };
        let work = policies::Policy::work(&policy);
        Ok(PyArray1::from_vec(py, run(py, work, |interrupt| policy.scores(interrupt))?))
    }

    fn averages<'py>(&self, py: Python<'py>) -> PyResult<(Array<'py, i64>, Array<'py, f64>)> {
        let Parts::Gaussian(.., averages) = &lock(py, &self.0)?.1 else {
            return Err(lacks("averages"));
        };
        let (counts, means) = averages.parts();
        Ok((PyArray1::from_slice(py, counts), PyArray1::from_slice(py, means)))
    }
}

fn lacks(what: &str) -> PyErr {
    PyTypeError::new_err(format!("this kind of policy does not have {what}"))
}
