//! The ids of arms, between Python and the core.

use linbandit_core::bandit::{Arms, Id};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::{PyKeyError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyInt, PyList, PyString, PyTuple};

use crate::calls::raise;

/// A string, or an integer of Python's or NumPy's.
#[inline(always)]
pub fn id<'a>(object: Borrowed<'a, '_, PyAny>) -> PyResult<Id<'a>> {
    if object.is_exact_instance_of::<PyString>() || object.is_instance_of::<PyString>() {
        return Ok(Id::Text(object.extract::<&str>()?.into()));
    }
    int_id(object).map(Id::Int)
}

fn int_id(object: Borrowed<PyAny>) -> PyResult<i128> {
    let number = object.extract::<i64>().map(i128::from).or_else(|_| object.extract());
    match number {
        Ok(number) if !object.is_instance_of::<PyBool>() => Ok(number),
        Err(_) if object.is_instance_of::<PyInt>() => Err(PyValueError::new_err(
            "an arm's id must fit in 128 bits; give a longer one as text",
        )),
        _ => {
            let kind = object.get_type().name()?;
            Err(PyTypeError::new_err(format!("an arm's id must be a string or an int, not {kind}")))
        }
    }
}

/// The slot of an arm that is present, or deleted and still remembered.
#[inline(always)]
pub fn slot(arms: &Arms, object: Borrowed<PyAny>) -> PyResult<u32> {
    let id = id(object)?;
    arms.slot(&id).ok_or_else(|| PyKeyError::new_err(format!("there is no arm {id}")))
}

/// What `find` makes of each of `objects`.
#[inline]
pub fn each<T>(
    objects: &Bound<PyTuple>,
    find: impl Fn(Borrowed<PyAny>) -> PyResult<T>,
) -> PyResult<Vec<T>> {
    let mut found = Vec::new();
    found.try_reserve_exact(objects.len()).map_err(|error| raise(error.into()))?;
    for object in objects.iter_borrowed() {
        found.push(find(object)?);
    }
    Ok(found)
}

#[inline]
pub fn show_id<'py>(py: Python<'py>, id: &Id) -> PyResult<Bound<'py, PyAny>> {
    match id {
        Id::Text(text) => text.into_bound_py_any(py),
        Id::Int(wide) => match i64::try_from(*wide) {
            Ok(number) => number.into_bound_py_any(py),
            Err(_) => wide.into_bound_py_any(py),
        },
    }
}

pub fn show_ids<'py>(
    py: Python<'py>,
    arms: &Arms,
    slots: impl IntoIterator<Item = u32>,
) -> PyResult<Bound<'py, PyList>> {
    let list = PyList::empty(py);
    slots.into_iter().try_for_each(|slot| list.append(show_id(py, arms.id(slot))?))?;
    Ok(list)
}
