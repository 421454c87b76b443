//! The fields of many parts, each as one array with a row for each part. A list is its values end
//! to end, beside `NAME_ends`, which says where those of each part end. A setting is kept once.

use linbandit_core::copied;
use numpy::{PyArray1, PyArrayMethods, PyReadonlyArrayDyn};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::{Name, Sink, Source};
use crate::arrays::flat;
use crate::calls::raise;

/// Takes the parts one after another.
pub struct Stacking<'py> {
    parts: usize,
    /// The settings, and in the end the arrays.
    fields: Bound<'py, PyDict>,
    columns: Vec<(Name, Column)>,
}

#[derive(Default)]
struct Column {
    numbers: Vec<f64>,
    /// The counts, or the ends of the lists.
    counts: Vec<u64>,
    /// The length of a row, if the field is an array.
    width: Option<usize>,
    is_list: bool,
}

/// Appends to `column`, which on the first call gets room for as much from each of `parts`.
fn append<T: Copy>(column: &mut Vec<T>, values: &[T], parts: usize) -> PyResult<()> {
    let room = if column.is_empty() { values.len() * parts } else { values.len() };
    column.try_reserve(room).map_err(|error| raise(error.into()))?;
    column.extend_from_slice(values);
    Ok(())
}

impl<'py> Stacking<'py> {
    pub fn new(py: Python<'py>, parts: usize) -> Self {
        Self { parts, fields: PyDict::new(py), columns: Vec::new() }
    }

    fn column(&mut self, name: Name) -> &mut Column {
        let place = self.columns.iter().position(|column| column.0 == name).unwrap_or_else(|| {
            self.columns.push((name, Column::default()));
            self.columns.len() - 1
        });
        &mut self.columns[place].1
    }

    pub fn finish(self) -> PyResult<Bound<'py, PyDict>> {
        let (py, fields) = (self.fields.py(), self.fields);
        for (name, Column { numbers, counts, width, is_list }) in self.columns {
            let has_counts = !counts.is_empty();
            let (numbers, counts) =
                (PyArray1::from_vec(py, numbers), PyArray1::from_vec(py, counts));
            if let Some(width) = width {
                fields.set_item(name, numbers.reshape([self.parts, width])?)?;
            } else if is_list {
                fields.set_item(name, numbers)?;
                fields.set_item(format!("{name}_ends"), counts)?;
            } else if has_counts {
                fields.set_item(name, counts)?;
            } else {
                fields.set_item(name, numbers)?;
            }
        }
        Ok(fields)
    }
}

impl Sink for Stacking<'_> {
    fn number(&mut self, name: Name, value: f64) -> PyResult<()> {
        let parts = self.parts;
        append(&mut self.column(name).numbers, &[value], parts)
    }

    fn count(&mut self, name: Name, value: u64) -> PyResult<()> {
        let parts = self.parts;
        append(&mut self.column(name).counts, &[value], parts)
    }

    fn array(&mut self, name: Name, values: Vec<f64>) -> PyResult<()> {
        let (parts, column) = (self.parts, self.column(name));
        column.width = Some(values.len());
        append(&mut column.numbers, &values, parts)
    }

    fn list(&mut self, name: Name, values: Vec<f64>) -> PyResult<()> {
        let (parts, column) = (self.parts, self.column(name));
        column.is_list = true;
        append(&mut column.numbers, &values, 1)?;
        append(&mut column.counts, &[column.numbers.len() as u64], parts)
    }

    fn setting(&mut self, name: Name, value: impl for<'py> IntoPyObject<'py>) -> PyResult<()> {
        self.fields.set_item(name, value)
    }
}

/// What [`Stacking`] made. Every array but a list's values has a row for each part.
pub struct Stack<'py> {
    parts: usize,
    fields: Bound<'py, PyDict>,
    numbers: Vec<(String, PyReadonlyArrayDyn<'py, f64>)>,
    counts: Vec<(String, PyReadonlyArrayDyn<'py, u64>)>,
}

impl<'py> Stack<'py> {
    pub fn new(fields: Bound<'py, PyDict>, parts: usize) -> PyResult<Self> {
        let (mut numbers, mut counts) = (Vec::new(), Vec::new());
        for (name, value) in &fields {
            if let Ok(array) = value.extract() {
                numbers.push((name.extract()?, array));
            } else if let Ok(array) = value.extract() {
                counts.push((name.extract()?, array));
            }
        }
        Ok(Self { parts, fields, numbers, counts })
    }
}

/// One part of a stack.
pub struct Row<'a, 'py>(pub &'a Stack<'py>, pub usize);

fn damaged(name: &str) -> PyErr {
    PyValueError::new_err(format!("the arms' {name} is missing, or of the wrong shape or type"))
}

/// The array called `name` and then `suffix`.
fn find<'a, T: numpy::Element>(
    arrays: &'a [(String, PyReadonlyArrayDyn<T>)],
    name: Name,
    suffix: &str,
) -> PyResult<&'a [T]> {
    let is_it = |own: &str| own.strip_suffix(suffix) == Some(name);
    flat(&arrays.iter().find(|array| is_it(&array.0)).ok_or_else(|| damaged(name))?.1)
}

impl Row<'_, '_> {
    fn own<T: Copy>(&self, column: &[T], name: Name) -> PyResult<T> {
        (column.len() == self.0.parts).then(|| column[self.1]).ok_or_else(|| damaged(name))
    }
}

impl Source for Row<'_, '_> {
    fn number(&self, name: Name) -> PyResult<f64> {
        self.own(find(&self.0.numbers, name, "")?, name)
    }

    fn count(&self, name: Name) -> PyResult<u64> {
        self.own(find(&self.0.counts, name, "")?, name)
    }

    fn array(&self, name: Name) -> PyResult<Vec<f64>> {
        let rows = find(&self.0.numbers, name, "")?;
        let width = rows.len() / self.0.parts;
        copied(&rows[self.1 * width..][..width]).map_err(raise)
    }

    fn list(&self, name: Name) -> PyResult<Vec<f64>> {
        let (values, ends) =
            (find(&self.0.numbers, name, "")?, find(&self.0.counts, name, "_ends")?);
        let end = self.own(ends, name)? as usize;
        let start = self.1.checked_sub(1).map_or(0, |before| ends[before] as usize);
        let is_whole = ends.last() == Some(&(values.len() as u64));
        copied(values.get(start..end).filter(|_| is_whole).ok_or_else(|| damaged(name))?)
            .map_err(raise)
    }

    fn setting(&self, name: Name) -> PyResult<Bound<'_, PyAny>> {
        self.0.fields.as_any().get_item(name)
    }
}
