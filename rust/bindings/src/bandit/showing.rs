//! Raw records as Python's objects again.

use linbandit_core::records::{Given, Line, Raw};
use pyo3::prelude::*;
use pyo3::types::{PyDate, PyDateTime, PyDict, PyInt, PyList, PyTime};
use pyo3::{IntoPyObjectExt, PyTypeInfo};

use crate::calls::raise;

/// A new dict or list that reads exactly as the record did. NaN becomes None.
pub fn show<'py>(py: Python<'py>, raw: Raw) -> PyResult<Bound<'py, PyAny>> {
    let mut open = vec![PyDict::new(py)];
    for line in raw.lines() {
        let Line { depth, key, value } = line.map_err(raise)?;
        let (shown, depth) = (show_value(py, value)?, usize::from(depth));
        let Some(key) = key else { return Ok(shown) };
        open.truncate(depth + 1);
        open[depth].set_item(key, &shown)?;
        open.extend(shown.cast_into().ok());
    }
    Ok(open.swap_remove(0).into_any())
}

fn show_value<'py>(py: Python<'py>, value: Given) -> PyResult<Bound<'py, PyAny>> {
    let present = |number: f64| (!number.is_nan()).then_some(number);
    match value {
        Given::Missing => Ok(py.None().into_bound(py)),
        Given::Bool(flag) => flag.into_bound_py_any(py),
        Given::Int(whole) => whole.into_bound_py_any(py),
        Given::Digits(text) => PyInt::type_object(py).call1((text,)),
        Given::Float(number) => present(number).into_bound_py_any(py),
        Given::Text(text) => text.into_bound_py_any(py),
        Given::Moment { iso, hour, weekday } => {
            let kind = match (hour, weekday) {
                (None, _) => PyDate::type_object(py),
                (_, None) => PyTime::type_object(py),
                _ => PyDateTime::type_object(py),
            };
            kind.call_method1("fromisoformat", (iso,))
        }
        Given::Tags(tags) => tags.into_bound_py_any(py),
        Given::Floats(all) => Ok(PyList::new(py, all.iter().map(|&x| present(x)))?.into_any()),
        Given::Singles(all) => {
            Ok(PyList::new(py, all.iter().map(|&x| present(x.into())))?.into_any())
        }
        Given::Dict => Ok(PyDict::new(py).into_any()),
    }
}
