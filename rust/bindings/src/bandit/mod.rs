//! The policy on records. Each method reads its records first, and only then takes the lock.

mod ids;
mod reading;
mod rounds;
mod showing;

use linbandit_core::bandit::{self, PREDICTION_WORK};
use linbandit_core::records::{Batch, Schema};
use linbandit_core::{self as core, Interrupt, copied};
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyTuple};

use self::ids::{each, id, show_id, show_ids, slot};
use self::reading::{record, records, with_context};
use self::showing::show;
use crate::arrays::flat;
use crate::calls::{raise, require_spare_memory, run};
use crate::locks::Lock;
use crate::policy::Choices;

/// The bytes of the catalogue and of the model, and the state of the choices if they are seeded.
type Saved<'py> = ([Array<'py, u8>; 2], Option<[u8; 32]>);

type Array<'py, T> = Bound<'py, PyArray1<T>>;
/// The argument `among`, which the Python layer makes a tuple of ids.
type Subset<'a, 'py> = Option<&'a Bound<'py, PyTuple>>;

#[pyclass(frozen, module = "linbandit_fast._native")]
pub struct Bandit(Lock<(Choices, bandit::Bandit)>);

#[pymethods]
impl Bandit {
    #[new]
    fn new(key: u64, random: Option<[u8; 32]>) -> Self {
        Self(Lock::new((Choices::new(random), bandit::Bandit::new(key))))
    }

    /// The arms and fields, the model and the random state, all as of one moment.
    fn save<'py>(&self, py: Python<'py>) -> PyResult<Saved<'py>> {
        let (choices, bandit) = &mut *self.0.lock(py)?;
        let parts = run(py, usize::MAX, |_| { bandit }.save())?;
        Ok((parts.map(|bytes| PyArray1::from_vec(py, bytes)), choices.state()))
    }

    #[staticmethod]
    fn load(
        catalogue: PyReadonlyArray1<u8>,
        model: PyReadonlyArray1<u8>,
        random: Option<[u8; 32]>,
    ) -> PyResult<Self> {
        let (py, catalogue, model) = (model.py(), flat(&catalogue)?, flat(&model)?);
        let bandit = run(py, usize::MAX, |_| bandit::Bandit::load(catalogue, model))?;
        Ok(Self(Lock::new((Choices::new(random), bandit))))
    }

    fn set_random_state(&self, py: Python<'_>, random: Option<[u8; 32]>) -> PyResult<()> {
        self.0.lock(py)?.0 = Choices::new(random);
        Ok(())
    }

    #[getter]
    fn lenient(&self, py: Python<'_>) -> PyResult<bool> {
        Ok(self.0.lock(py)?.1.is_lenient)
    }

    #[setter]
    fn set_lenient(&self, py: Python<'_>, is_lenient: bool) -> PyResult<()> {
        self.0.lock(py)?.1.is_lenient = is_lenient;
        Ok(())
    }

    fn conflicts<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        self.0.lock(py)?.1.conflicts().into_pyobject(py)
    }

    fn fields(&self, py: Python<'_>, of_arms: bool) -> PyResult<Vec<(String, &'static str)>> {
        let (bandit, own) = (&self.0.lock(py)?.1, |(name, kind): (&str, _)| (name.into(), kind));
        Ok(if of_arms {
            bandit.arm_fields().map(own).collect()
        } else {
            bandit.fields().map(own).collect()
        })
    }

    fn count(&self, py: Python<'_>) -> PyResult<usize> {
        Ok(self.0.lock(py)?.1.arms().present().len())
    }

    fn ids<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        let bandit = &self.0.lock(py)?.1;
        show_ids(py, bandit.arms(), bandit.arms().present())
    }

    /// None if no such arm is present.
    fn attributes<'py>(&self, arm: &Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let (py, id) = (arm.py(), id(arm.as_borrowed())?);
        let bytes = {
            let bandit = &self.0.lock(py)?.1;
            let raw = bandit.arms().slot(&id).and_then(|slot| bandit.arms().attributes(slot));
            raw.map(|raw| copied(raw.0)).transpose().map_err(raise)?
        };
        bytes.map(|bytes| show(py, core::records::Raw(&bytes))).transpose()
    }

    fn set_arm(&self, arm: &Bound<PyAny>, attributes: &Bound<PyAny>) -> PyResult<()> {
        let (id, raws) = (id(arm.as_borrowed())?, record(attributes, "an arm's attributes")?);
        let bandit = &mut self.0.lock(arm.py())?.1;
        if bandit.arms().present().len() % 64 == 63 {
            require_spare_memory()?;
        }
        bandit.set_arm(&id, raws.get(0)).map_err(raise)
    }

    /// False if no such arm is present.
    fn delete_arm(&self, arm: &Bound<PyAny>) -> PyResult<bool> {
        let id = id(arm.as_borrowed())?;
        let bandit = &mut self.0.lock(arm.py())?.1;
        let present = bandit.arms().slot(&id).filter(|&s| bandit.arms().attributes(s).is_some());
        present.map_or(Ok(false), |slot| bandit.delete_arm(slot).map(|()| true).map_err(raise))
    }

    fn check(&self, context: &Bound<PyAny>) -> PyResult<()> {
        let (py, never) = (context.py(), &mut Interrupt::never());
        with_context(context, |context| self.0.lock(py)?.1.check(context, never).map_err(raise))
    }

    fn update(&self, arm: &Bound<PyAny>, reward: f64, context: &Bound<PyAny>) -> PyResult<()> {
        with_context(context, |one| self.learn(&PyTuple::new(arm.py(), [arm])?, &[reward], one))
    }

    fn update_many(
        &self,
        arms: &Bound<PyTuple>,
        rewards: PyReadonlyArray1<f64>,
        contexts: &Bound<PyAny>,
    ) -> PyResult<()> {
        // Another thread may rewrite the caller's array, so it is a copy that is checked.
        let rewards = copied(flat(&rewards)?).map_err(raise)?;
        self.learn(arms, &rewards, Batch::Packed(&records(contexts)?))
    }

    fn select<'py>(
        &self,
        context: &Bound<'py, PyAny>,
        subset: Subset,
    ) -> PyResult<Bound<'py, PyAny>> {
        self.choose(
            (context, subset, 1),
            |selector, policy, among, interrupt| {
                policy.some_of(1, among)?;
                selector.select(policy, among, interrupt)
            },
            |arms, slot| show_id(context.py(), arms.id(slot)),
        )
    }

    fn select_many<'py>(&self, contexts: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyList>> {
        let (py, contexts) = (contexts.py(), records(contexts)?);
        self.choose_in(
            py,
            (Batch::Packed(&contexts), None, contexts.count()),
            |selector, policy, among, interrupt| {
                let mut slots = Vec::new();
                slots.try_reserve_exact(contexts.count())?;
                slots.resize(contexts.count(), 0);
                policy.some_of(1, among)?;
                selector.select_many(policy, &mut slots, interrupt).map(|()| slots)
            },
            |arms, slots| show_ids(py, arms, slots.into_iter().map(|slot| slot as u32)),
        )
    }

    fn top_k<'py>(
        &self,
        context: &Bound<'py, PyAny>,
        k: usize,
        subset: Subset,
    ) -> PyResult<Bound<'py, PyList>> {
        self.choose(
            (context, subset, 1),
            |selector, policy, among, interrupt| match policy.available(k, among) {
                0 => Ok(Vec::new()),
                k => selector.top_k(policy, k, among, interrupt),
            },
            |arms, slots| show_ids(context.py(), arms, slots.into_iter().map(|slot| slot as u32)),
        )
    }

    fn decide<'py>(
        &self,
        context: &Bound<'py, PyAny>,
        k: usize,
        floor: f64,
        draws: usize,
        subset: Subset,
    ) -> PyResult<(Bound<'py, PyList>, Vec<f64>)> {
        self.choose(
            (context, subset, draws.div_ceil(16)),
            |selector, policy, among, interrupt| {
                let k = policy.some_of(k, among)?;
                selector.decide(policy, k, floor, among, draws, interrupt)
            },
            |arms, slate| Ok((show_ids(context.py(), arms, slate.arms)?, slate.probabilities)),
        )
    }

    /// For each of `k` slots in turn, the chance of each arm that is present.
    fn probabilities<'py>(
        &self,
        context: &Bound<'py, PyAny>,
        k: usize,
        draws: usize,
        subset: Subset,
    ) -> PyResult<Array<'py, f64>> {
        self.choose(
            (context, subset, draws.div_ceil(16)),
            |selector, policy, among, interrupt| {
                policy.some_of(1, among)?;
                let by_slot = selector.probabilities(policy, k, |_| among, draws, interrupt)?;
                policy.in_order_of_arrival(&by_slot)
            },
            |_, chances| Ok(PyArray1::from_vec(context.py(), chances)),
        )
    }

    fn predict<'py>(
        &self,
        context: &Bound<'py, PyAny>,
        subset: Subset,
    ) -> PyResult<(Array<'py, f64>, Array<'py, f64>)> {
        let (py, raws) = (context.py(), record(context, "context")?);
        let bandit = &mut self.0.lock(py)?.1;
        let slots = match subset {
            Some(subset) => each(subset, |arm| slot(bandit.arms(), arm))?,
            None => bandit.arms().present().collect(),
        };
        let work = slots.len().saturating_mul(PREDICTION_WORK);
        let [means, widths] =
            run(py, work, |interrupt| bandit.predict(Batch::Packed(&raws), &slots, interrupt))?;
        Ok((PyArray1::from_vec(py, means), PyArray1::from_vec(py, widths)))
    }
}

/// A copy of a record in plain types, if some bandit could take it.
#[pyfunction]
fn plain_record<'py>(object: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    let raws = record(object, "a record")?;
    Schema::check(raws.get(0)).map_err(raise)?;
    show(object.py(), raws.get(0))
}

/// An arm's id as a plain string or int.
#[pyfunction]
fn plain_id<'py>(object: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    show_id(object.py(), &id(object.as_borrowed())?)
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("MAX_LENGTH", core::records::MAX_LENGTH)?;
    module.add_function(wrap_pyfunction!(plain_record, module)?)?;
    module.add_function(wrap_pyfunction!(plain_id, module)?)?;
    module.add_class::<Bandit>()
}
