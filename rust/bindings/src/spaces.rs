//! Arm sets that are too large to list, and Thompson sampling on them.

use std::sync::Arc;

use linbandit_core::policies::{Noise, rules};
use linbandit_core::spaces::{self, Rounds, Scratch};
use linbandit_core::{self as core, Interrupt};
use numpy::{
    PyArray1, PyArrayMethods, PyReadonlyArray1, PyReadonlyArrayDyn, PyReadwriteArrayDyn,
    PyUntypedArrayMethods,
};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyFloat;

use crate::arrays::{Matrix, flat};
use crate::calls::{raise, run, warn_of_misfit};
use crate::locks::Lock;
use crate::policy::{Choices, Rule};
use crate::posterior::{Posterior, SharedModel};

#[pyclass(frozen, module = "linbandit_fast._native")]
struct Space(spaces::Space);

#[pymethods]
impl Space {
    #[staticmethod]
    fn ball(dim: usize, radius: f64) -> Self {
        Self(spaces::Space::Ball { dim, radius })
    }

    #[staticmethod]
    fn r#box(low: Vec<f64>, high: Vec<f64>) -> Self {
        Self(spaces::Space::Box { low, high })
    }

    #[staticmethod]
    fn subsets(n: usize, k: usize) -> Self {
        Self(spaces::Space::Subsets { n, k })
    }

    #[staticmethod]
    fn product(sizes: Vec<usize>) -> Self {
        Self(spaces::Space::Product { sizes })
    }

    /// Fills `points` with the best point under each of `thetas`.
    fn argmax(
        &self,
        thetas: PyReadonlyArrayDyn<f64>,
        mut points: PyReadwriteArrayDyn<f64>,
    ) -> PyResult<()> {
        let (dim, points) = (self.0.dim(), points.as_slice_mut()?);
        let pairs = flat(&thetas)?.chunks_exact(dim).zip(points.chunks_exact_mut(dim));
        pairs.for_each(|(theta, point)| self.0.argmax(theta, point));
        Ok(())
    }
}

#[pyfunction]
fn point_means(
    points: Matrix,
    theta: PyReadonlyArray1<f64>,
    mut out: PyReadwriteArrayDyn<f64>,
) -> PyResult<()> {
    spaces::means(points.rows()?, flat(&theta)?, out.as_slice_mut()?).map_err(raise)
}

/// `LinTS` on a space. Where only Python can search the space, it gives directions for points.
#[pyclass(frozen, module = "linbandit_fast._native")]
pub struct SpacePolicy {
    own: Lock<(Choices, Arc<dyn rules::Rule>, Scratch)>,
    model: SharedModel,
    space: Option<spaces::Space>,
    dim: usize,
}

impl SpacePolicy {
    /// Locks the policy and then its model, for a call that makes so many choices and updates.
    fn call(
        &self,
        py: Python<'_>,
        (choices, updates): (usize, usize),
        call: impl FnOnce(Rounds, &mut Interrupt) -> core::Result<()> + Send,
    ) -> PyResult<()> {
        let is_misfit = {
            let (own, rule, scratch) = &mut *self.own.lock(py)?;
            let (random, model) = (&mut own.selector(py)?.random, &mut **self.model.lock(py)?);
            let work = (choices.saturating_mul(model.work()))
                .saturating_add(updates.saturating_mul(model.update_work()));
            let rounds = Rounds { model, rule: &**rule, random, scratch };
            run(py, work, |interrupt| call(rounds, interrupt))?;
            updates > 0 && model.take_misfit()
        };
        if is_misfit { warn_of_misfit(py) } else { Ok(()) }
    }

    fn choose(&self, py: Python<'_>, out: &mut [f64]) -> PyResult<()> {
        self.call(py, (out.len() / self.dim, 0), |mut rounds, interrupt| {
            for point in out.chunks_exact_mut(self.dim) {
                let theta = rounds.direction(interrupt)?;
                match &self.space {
                    Some(space) => space.argmax(theta, point),
                    None => point.copy_from_slice(theta),
                }
            }
            Ok(())
        })
    }

    /// The next point, unless only Python can find it.
    pub fn try_select<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        if self.space.is_none() {
            return Ok(None);
        }
        let mut point = vec![0.0; self.dim];
        self.choose(py, &mut point)?;
        Ok(Some(PyArray1::from_slice(py, &point).into_any()))
    }

    /// Learns from a pull and returns true, unless Python must first check or convert it.
    pub fn try_update(&self, arm: &Bound<PyAny>, reward: &Bound<PyAny>) -> PyResult<bool> {
        let (Ok(point), Ok(reward)) = (arm.cast_exact::<PyArray1<f64>>(), reward.cast::<PyFloat>())
        else {
            return Ok(false);
        };
        if point.len() != self.dim || !point.is_c_contiguous() || !point.is_aligned() {
            return Ok(false);
        }
        // Copying so few numbers is quicker than borrowing them.
        self.learn(arm.py(), &point.to_vec()?, reward.value()).map(|()| true)
    }

    fn learn(&self, py: Python<'_>, point: &[f64], reward: f64) -> PyResult<()> {
        self.call(py, (0, 1), |mut rounds, interrupt| rounds.update(point, reward, interrupt))
    }
}

#[pymethods]
impl SpacePolicy {
    /// `low` and `high` are each feature's range in the space, or empty if the model needs none.
    #[new]
    fn new(
        posterior: &Bound<Posterior>,
        rule: &Rule,
        space: Option<&Space>,
        low: Vec<f64>,
        high: Vec<f64>,
    ) -> PyResult<Self> {
        let shared = &posterior.get().model;
        let model = &mut **shared.lock(posterior.py())?;
        model.expect_between(&low, &high);
        let own = (Choices::new(None), rule.0.clone(), Scratch::default());
        Ok(Self {
            own: Lock::new(own),
            model: shared.clone(),
            space: space.map(|space| space.0.clone()),
            dim: model.dim(),
        })
    }

    fn random_state(&self, py: Python<'_>) -> PyResult<Option<[u8; 32]>> {
        Ok(self.own.lock(py)?.0.state())
    }

    fn set_random_state(&self, py: Python<'_>, state: Option<[u8; 32]>) -> PyResult<()> {
        self.own.lock(py)?.0 = Choices::new(state);
        Ok(())
    }

    fn set_rule(&self, py: Python<'_>, rule: &Rule) -> PyResult<()> {
        self.own.lock(py)?.1 = rule.0.clone();
        Ok(())
    }

    /// Fills `out` with points; or with no space, with the θs that they would be best for.
    fn select_many(&self, py: Python<'_>, mut out: PyReadwriteArrayDyn<f64>) -> PyResult<()> {
        self.choose(py, out.as_slice_mut()?)
    }

    fn update(&self, point: PyReadonlyArray1<f64>, reward: f64) -> PyResult<()> {
        self.learn(point.py(), flat(&point)?, reward)
    }

    fn update_many(&self, points: Matrix, rewards: PyReadonlyArray1<f64>) -> PyResult<()> {
        let (py, rows, rewards) = (rewards.py(), points.rows()?, flat(&rewards)?);
        self.call(py, (0, rewards.len()), |mut rounds, interrupt| {
            rounds.update_many(rows, rewards, interrupt)
        })
    }

    /// Simulates a round for each variate, and fills `points` with the pulls.
    fn play(
        &self,
        theta: PyReadonlyArray1<f64>,
        variates: PyReadonlyArray1<f64>,
        bernoulli: bool,
        mut points: PyReadwriteArrayDyn<f64>,
    ) -> PyResult<()> {
        let (py, variates, points) = (theta.py(), flat(&variates)?, points.as_slice_mut()?);
        let space = self.space.as_ref().ok_or_else(|| PyTypeError::new_err("it has no space"))?;
        let noise = if bernoulli { Noise::Bernoulli } else { Noise::Additive };
        let truth = (space, flat(&theta)?, noise);
        self.call(py, (variates.len(), variates.len()), |mut rounds, interrupt| {
            rounds.play(truth, variates, points, interrupt)
        })
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Space>()?;
    module.add_class::<SpacePolicy>()?;
    module.add_function(wrap_pyfunction!(point_means, module)?)
}
