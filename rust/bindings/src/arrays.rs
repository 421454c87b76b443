//! NumPy arrays as the core sees them.
//!
//! The Python layer makes every array C-contiguous, aligned and of native byte order.

use linbandit_core::{Among, Rows, Values};
use numpy::ndarray::Dimension;
use numpy::{Element, PyReadonlyArray, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::intern;
use pyo3::prelude::*;

use crate::calls::raise;

/// The numbers of an array in row-major order.
pub fn flat<'a, T: Element, D: Dimension>(array: &'a PyReadonlyArray<T, D>) -> PyResult<&'a [T]> {
    // `as_slice` alone would also accept a column-major array.
    if !array.is_c_contiguous() {
        return Err(PyValueError::new_err("expected a C-contiguous array"));
    }
    Ok(array.as_slice()?)
}

/// A matrix of features in either precision.
pub enum Matrix<'py> {
    F32(PyReadonlyArray2<'py, f32>),
    F64(PyReadonlyArray2<'py, f64>),
}

impl<'py> FromPyObject<'_, 'py> for Matrix<'py> {
    type Error = PyErr;

    // A derived version would build an exception for each variant that does not match.
    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        match object.extract() {
            Ok(array) => Ok(Self::F64(array)),
            Err(_) => Ok(Self::F32(object.extract()?)),
        }
    }
}

impl Matrix<'_> {
    pub fn rows(&self) -> PyResult<Rows<'_>> {
        match self {
            Self::F32(array) => Rows::new(Values::F32(flat(array)?), array.shape()[1]),
            Self::F64(array) => Rows::new(Values::F64(flat(array)?), array.shape()[1]),
        }
        .map_err(raise)
    }
}

/// The argument `among`.
pub enum Subset<'py> {
    Rows(PyReadonlyArray1<'py, i64>),
    /// A NumPy bool may hold any byte, and a Rust `bool` may not, so a mask is viewed as bytes.
    Mask(PyReadonlyArray1<'py, u8>),
}

impl<'py> FromPyObject<'_, 'py> for Subset<'py> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        object.extract().map(Self::Rows).or_else(|_| {
            let py = object.py();
            let bytes = object.call_method1(intern!(py, "view"), (numpy::dtype::<u8>(py),))?;
            Ok(Self::Mask(bytes.extract()?))
        })
    }
}

pub fn among<'a>(subset: &'a Option<Subset>) -> PyResult<Among<'a>> {
    Ok(match subset {
        None => Among::All,
        Some(Subset::Rows(rows)) => Among::Rows(flat(rows)?),
        Some(Subset::Mask(mask)) => Among::Mask(flat(mask)?),
    })
}
