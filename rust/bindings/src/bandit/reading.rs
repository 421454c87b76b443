//! Python's objects as raw records.
//!
//! The usual types are read here. Any other goes to `_policies/bandit/values.py`, which turns it
//! into a usual one or refuses it. That can run any Python code, so no lock may be held.

use std::borrow::Cow;
use std::fmt;

use linbandit_core::Error;
use linbandit_core::records::{Batch, Given, Line, Raws, WHOLE};
use numpy::{Element, PyArray1, PyArrayMethods, PyUntypedArray};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{
    PyBool, PyDate, PyDateTime, PyDict, PyFloat, PyInt, PyList, PyString, PyTime, PyTuple,
};
use pyo3::{PyTypeInfo, intern};

use crate::calls::raise;

const VALUES: &str = "linbandit_fast._policies.bandit.values";
/// With no more fields than this, and no longer text, a record is within every limit.
const SMALL: usize = 512;

/// One record. `what` names the argument in errors.
#[inline]
pub fn record(object: &Bound<PyAny>, what: &str) -> PyResult<Raws> {
    let mut raws = Raws::default();
    append(&mut raws, object, what)?;
    Ok(raws)
}

/// Calls `call` with one context, which is borrowed if it is flat, and packed otherwise.
#[inline]
pub fn with_context<T>(
    object: &Bound<PyAny>,
    call: impl FnOnce(Batch) -> PyResult<T>,
) -> PyResult<T> {
    if object.is_none() {
        return call(Batch::Flat(&[]));
    }
    let dict = object.cast_exact::<PyDict>().ok().filter(|dict| dict.len() <= SMALL);
    let items: Option<Vec<_>> = dict.map(|dict| dict.iter().collect());
    match items.as_deref().and_then(flat) {
        Some(fields) => call(Batch::Flat(&fields)),
        None => call(Batch::Packed(&record(object, "context")?)),
    }
}

#[inline]
fn flat<'a>(items: &'a [(Bound<PyAny>, Bound<PyAny>)]) -> Option<Vec<(&'a str, Given<'a>)>> {
    let text = |object: &'a Bound<PyAny>| {
        object.cast_exact::<PyString>().ok()?.to_str().ok().filter(|text| text.len() <= SMALL)
    };
    let mut fields = Vec::with_capacity(items.len());
    for (key, value) in items {
        let given = if let Ok(number) = value.cast_exact::<PyFloat>() {
            Given::Float(Some(number.value()).filter(|number| !number.is_infinite())?)
        } else if value.is_exact_instance_of::<PyInt>() {
            Given::Int(value.extract().ok()?)
        } else if let Ok(flag) = value.cast_exact::<PyBool>() {
            Given::Bool(flag.is_true())
        } else if value.is_none() {
            Given::Missing
        } else {
            Given::Text(text(value)?)
        };
        fields.push((text(key)?, given));
    }
    Some(fields)
}

/// Each record that `objects` yields.
pub fn records(objects: &Bound<PyAny>) -> PyResult<Raws> {
    let (py, mut raws) = (objects.py(), Raws::default());
    for (row, object) in objects.try_iter()?.enumerate() {
        py.check_signals()?;
        append(&mut raws, &object?, "a context").map_err(|error| in_row(py, error, row))?;
    }
    Ok(raws)
}

/// Says which row of a batch was at fault, if the error is one of this module's.
fn in_row(py: Python<'_>, error: PyErr, row: usize) -> PyErr {
    let kind = error.get_type(py);
    if kind.is(PyTypeError::type_object(py)) || kind.is(PyValueError::type_object(py)) {
        return PyErr::from_type(kind, format!("row {row}: {}", error.value(py)));
    }
    error
}

#[inline]
fn append(raws: &mut Raws, object: &Bound<PyAny>, what: &str) -> PyResult<()> {
    let mut reader = Reader { raws };
    if !reader.usual_record(object)? {
        static AS_RECORD: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let usual = AS_RECORD.import(object.py(), VALUES, "as_record")?.call1((object, what))?;
        reader.usual_record(&usual)?;
    }
    raws.finish().map_err(raise)
}

/// Where a value lies in its record.
#[derive(Clone, Copy)]
struct Place<'a> {
    outer: Option<&'a Place<'a>>,
    depth: u8,
    key: Option<&'a str>,
}

impl fmt::Display for Place<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.outer.map_or(Ok(()), |outer| write!(f, "{outer}."))?;
        write!(f, "{:.100}", self.key.unwrap_or(WHOLE))
    }
}

impl Place<'_> {
    #[cold]
    fn blame(&self, error: Error) -> PyErr {
        raise(match error {
            Error::Value(fault) => Error::Value(format!("the field '{self}' {fault}")),
            other => other,
        })
    }

    #[inline]
    fn text<'a>(&self, text: Borrowed<'a, '_, PyAny>) -> PyResult<&'a str> {
        let fault = "holds text that is not valid Unicode";
        text.extract().map_err(|_| self.blame(Error::Value(fault.into())))
    }
}

struct Reader<'a> {
    raws: &'a mut Raws,
}

impl Reader<'_> {
    /// Reads a record and returns true, if it is of a usual type.
    #[inline]
    fn usual_record(&mut self, object: &Bound<PyAny>) -> PyResult<bool> {
        if let Ok(dict) = object.cast_exact::<PyDict>() {
            return self.fields(dict, None).map(|()| true);
        }
        let whole = Place { outer: None, depth: 0, key: None };
        Ok(object.is_none() || self.usual_sequence(object, &whole)?)
    }

    fn fields(&mut self, dict: &Bound<PyDict>, outer: Option<&Place>) -> PyResult<()> {
        // A copy, since Python code may run meanwhile, and another thread may then change the dict.
        for (key, value) in dict.copy()? {
            let key = if key.is_instance_of::<PyString>() { key } else { name(&key)? };
            let mut place =
                Place { outer, depth: outer.map_or(0, |o| o.depth + 1), key: Some("?") };
            place.key = Some(place.text(key.as_borrowed())?);
            if !self.usual_value(&value, &place)? {
                self.unusual_value(&value, &place)?;
            }
        }
        Ok(())
    }

    #[inline]
    fn push(&mut self, place: &Place, value: Given) -> PyResult<bool> {
        let line = Line { depth: place.depth, key: place.key, value };
        self.raws.push(&line).map(|()| true).map_err(|error| place.blame(error))
    }

    /// Reads a value and returns true, if it is of a usual type.
    #[inline]
    fn usual_value(&mut self, value: &Bound<PyAny>, place: &Place) -> PyResult<bool> {
        if let Ok(number) = value.cast_exact::<PyFloat>() {
            self.push(place, Given::Float(number.value()))
        } else if value.is_instance_of::<PyString>() {
            self.push(place, Given::Text(place.text(value.as_borrowed())?))
        } else if value.is_exact_instance_of::<PyInt>() {
            match value.extract() {
                Ok(whole) => self.push(place, Given::Int(whole)),
                // What overflows a float is refused as infinite.
                Err(_) if value.extract::<f64>().is_err() => {
                    self.push(place, Given::Float(f64::INFINITY))
                }
                Err(_) => self.push(place, Given::Digits(value.str()?.to_str()?)),
            }
        } else if value.is_none() {
            self.push(place, Given::Missing)
        } else if let Ok(flag) = value.cast::<PyBool>() {
            self.push(place, Given::Bool(flag.is_true()))
        } else if let Ok(number) = value.cast::<PyFloat>() {
            self.push(place, Given::Float(number.value()))
        } else if let Ok(dict) = value.cast_exact::<PyDict>() {
            self.push(place, Given::Dict)?;
            self.fields(dict, Some(place)).map(|()| true)
        } else {
            Ok(self.usual_sequence(value, place)? || self.moment(value, place)?)
        }
    }

    #[cold]
    fn unusual_value(&mut self, value: &Bound<PyAny>, place: &Place) -> PyResult<()> {
        self.usual_value(&as_value(value, place)?, place).map(drop)
    }

    fn usual_sequence(&mut self, value: &Bound<PyAny>, place: &Place) -> PyResult<bool> {
        if value.is_exact_instance_of::<PyList>() || value.is_exact_instance_of::<PyTuple>() {
            Given::check_length(value.len()?).map_err(|error| place.blame(error))?;
            let items = PyTuple::type_object(value.py()).call1((value,))?.cast_into()?;
            return self.list(&items, place, false);
        }
        if !value.is_exact_instance_of::<PyUntypedArray>() {
            Ok(false)
        } else if let Some(vector) = coordinates(value) {
            self.push(place, Given::Floats(Cow::Owned(vector)))
        } else if let Some(vector) = coordinates(value) {
            self.push(place, Given::Singles(Cow::Owned(vector)))
        } else {
            Ok(false)
        }
    }

    /// Reads a list as a vector or as tags. Its items are converted at most once.
    fn list(&mut self, items: &Bound<PyTuple>, place: &Place, converted: bool) -> PyResult<bool> {
        let (mut vector, mut tags, mut missing) = (Vec::new(), Vec::new(), 0);
        for item in items.iter_borrowed() {
            if let Ok(number) = item.cast::<PyFloat>() {
                missing += usize::from(number.value().is_nan());
                vector.push(number.value());
            } else if item.is_instance_of::<PyString>() {
                tags.push(place.text(item)?);
            } else if item.is_instance_of::<PyInt>() {
                vector.push(item.extract().unwrap_or(f64::INFINITY));
            } else if item.is_none() {
                missing += 1;
                vector.push(f64::NAN);
            } else if converted {
                return Err(not_a_list(place, &format!("a {}", item.get_type().name()?)));
            } else {
                let usual = items.iter().map(|item| as_value(&item, place));
                let usual = PyTuple::new(items.py(), usual.collect::<PyResult<Vec<_>>>()?)?;
                return self.list(&usual, place, true);
            }
        }
        match (tags.is_empty(), place.key) {
            (true, _) => self.push(place, Given::Floats(Cow::Owned(vector))),
            (false, None) => Err(PyTypeError::new_err(
                "a record that is a list must hold only numbers; give text in a dict, by field",
            )),
            _ if vector.len() > missing => Err(not_a_list(place, "both text and numbers")),
            _ => self.push(place, Given::Tags(tags)),
        }
    }

    /// Reads a date or a time by its own clock and calendar, whatever its time zone.
    fn moment(&mut self, value: &Bound<PyAny>, place: &Place) -> PyResult<bool> {
        let (py, has_day) = (value.py(), value.is_instance_of::<PyDate>());
        let has_hour = value.is_instance_of::<PyDateTime>() || value.is_instance_of::<PyTime>();
        // The NaT of pandas is a datetime that differs from itself.
        if !(has_day || has_hour) || value.ne(value)? {
            return Ok(false);
        }
        let hour = has_hour.then(|| value.getattr(intern!(py, "hour"))?.extract()).transpose()?;
        let weekday =
            has_day.then(|| value.call_method0(intern!(py, "weekday"))?.extract()).transpose()?;
        let iso = value.call_method0(intern!(py, "isoformat"))?;
        self.push(place, Given::Moment { iso: iso.extract()?, hour, weekday })
    }
}

/// The numbers of an array, if it is a short enough vector of `T` that can be read in place.
fn coordinates<T: Element + Copy>(value: &Bound<PyAny>) -> Option<Vec<T>> {
    let array = value.cast::<PyArray1<T>>().ok()?;
    Given::check_length(array.len().ok()?).ok()?;
    array.to_vec().ok()
}

fn as_value<'py>(value: &Bound<'py, PyAny>, place: &Place) -> PyResult<Bound<'py, PyAny>> {
    static AS_VALUE: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    AS_VALUE.import(value.py(), VALUES, "as_value")?.call1((value, place.to_string()))
}

/// The name of a field whose key is not text.
fn name<'py>(key: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    static AS_NAME: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    AS_NAME.import(key.py(), VALUES, "as_name")?.call1((key,))
}

fn not_a_list(place: &Place, found: &str) -> PyErr {
    let rule = "a list must hold only text, as tags, or only numbers, as a vector";
    PyTypeError::new_err(format!("the field '{place}' is a list that holds {found}; {rule}"))
}
