//! A base class whose `select` and `update` run no Python code for the usual arguments. On a small
//! problem, two Python frames would be a sixth of the round.

use pyo3::exceptions::PyAttributeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFloat, PyInt, PyTuple};
use pyo3::{IntoPyObjectExt, intern};

use crate::locks::Lock;
use crate::policy::Policy;
use crate::spaces::SpacePolicy;

/// A subclass sets `_core`, and defines `_check_among` and `_check_pull` to check other arguments.
/// If its arms are not rows, its core is no [`Policy`], and it defines `_select` and `_update`.
#[pyclass(frozen, subclass, module = "linbandit_fast._native")]
pub struct Rounds(Lock<Option<Py<PyAny>>>);

#[pymethods]
impl Rounds {
    #[new]
    #[pyo3(signature = (*_args, **_options), text_signature = None)]
    fn new(_args: &Bound<PyTuple>, _options: Option<&Bound<PyDict>>) -> Self {
        Self(Lock::new(None))
    }

    #[getter(_core)]
    fn core<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let core = self.0.lock(py)?.as_ref().map(|core| core.bind(py).clone());
        core.ok_or_else(|| PyAttributeError::new_err("call the policy's __init__ first"))
    }

    #[setter(_core)]
    fn set_core(&self, core: Bound<PyAny>) -> PyResult<()> {
        let _old = self.0.lock(core.py())?.replace(core.unbind());
        Ok(())
    }

    /// The row of the arm to pull. `among` restricts it to a list of rows, or by a mask.
    #[pyo3(signature = (among = None))]
    fn select<'py>(
        slf: &Bound<'py, Self>,
        among: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, core) = (slf.py(), slf.get().core(slf.py())?);
        let Ok(policy) = core.cast::<Policy>() else {
            if let (Ok(on_space), None) = (core.cast::<SpacePolicy>(), among)
                && let Some(point) = on_space.get().try_select(py)?
            {
                return Ok(point);
            }
            return slf.call_method1(intern!(py, "_select"), (among,));
        };
        let check = |among| slf.call_method1(intern!(py, "_check_among"), (among,))?.extract();
        policy.get().select(py, among.map(check).transpose()?, None)?.into_bound_py_any(py)
    }

    /// Reports the reward of one pull, of any arm and at any time.
    fn update(slf: &Bound<Self>, arm: &Bound<PyAny>, reward: &Bound<PyAny>) -> PyResult<()> {
        let (py, core) = (slf.py(), slf.get().core(slf.py())?);
        let Ok(policy) = core.cast::<Policy>() else {
            if let Ok(on_space) = core.cast::<SpacePolicy>()
                && on_space.get().try_update(arm, reward)?
            {
                return Ok(());
            }
            return slf.call_method1(intern!(py, "_update"), (arm, reward)).map(drop);
        };
        // The core checks the values, so the usual types need no more work here.
        if let (true, Ok(reward)) = (arm.is_exact_instance_of::<PyInt>(), reward.cast::<PyFloat>())
        {
            return policy.get().update(arm, reward.value(), None);
        }
        let (arm, reward): (Bound<PyAny>, f64) =
            slf.call_method1(intern!(py, "_check_pull"), (arm, reward))?.extract()?;
        policy.get().update(&arm, reward, None)
    }
}
