//! The ids of arms, between Python and the core.

use linbandit_core::bandit::{Arms, Id};
use pyo3::exceptions::{PyKeyError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyList, PyString, PyTuple};
use pyo3::{IntoPyObjectExt, intern};

use crate::calls::raise;

/// A string, or an integer of Python's or NumPy's. No lock may be held.
#[inline(always)]
pub fn id<'a>(object: Borrowed<'a, '_, PyAny>) -> PyResult<Id<'a>> {
    if object.is_exact_instance_of::<PyString>() || object.is_instance_of::<PyString>() {
        return Ok(Id::Text(object.extract::<&str>()?.into()));
    }
    int_id(object)
}

fn int_id<'a>(object: Borrowed<'_, '_, PyAny>) -> PyResult<Id<'a>> {
    let is_bool = object.is_instance_of::<PyBool>();
    match object.extract::<i64>() {
        Ok(number) if !is_bool => Ok(Id::Int(number.into())),
        _ if !is_bool && object.hasattr(intern!(object.py(), "__index__"))? => {
            let number = object.call_method0(intern!(object.py(), "__index__"))?.extract();
            number.map(Id::Int).map_err(|_| {
                PyValueError::new_err("an arm's id must fit in 128 bits; give a longer one as text")
            })
        }
        _ => Err(PyTypeError::new_err(format!(
            "an arm's id must be a string or an int, not the {} {:.60}",
            object.get_type().name()?,
            object.repr()?.to_string(),
        ))),
    }
}

pub fn ids<'a>(objects: &'a Bound<PyTuple>) -> PyResult<Vec<Id<'a>>> {
    let mut ids = Vec::new();
    ids.try_reserve_exact(objects.len()).map_err(|error| raise(error.into()))?;
    for object in objects.iter_borrowed() {
        ids.push(id(object)?);
    }
    Ok(ids)
}

/// The slot of an arm that is present, or deleted and still remembered.
#[inline]
fn slot(arms: &Arms, id: &Id) -> PyResult<u32> {
    arms.slot(id).ok_or_else(|| PyKeyError::new_err(format!("there is no arm {id}")))
}

pub fn slots<T: From<u32>>(arms: &Arms, ids: &[Id]) -> PyResult<Vec<T>> {
    let mut slots = Vec::new();
    slots.try_reserve_exact(ids.len()).map_err(|error| raise(error.into()))?;
    for id in ids {
        slots.push(slot(arms, id)?.into());
    }
    Ok(slots)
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
