//! The design solvers.

use linbandit_core::design::{self, Allocation, Design, Span, Targets};
use linbandit_core::{Interrupt, Result, Rows};
use numpy::{IntoPyArray, PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1};
use pyo3::exceptions::PyRuntimeWarning;
use pyo3::prelude::*;

use crate::arrays::{Matrix, flat};
use crate::calls::run;

/// How long a search takes is not known ahead, so it always releases the GIL.
const SEARCH: usize = usize::MAX;

type Array<'py, T> = Bound<'py, PyArray1<T>>;
/// Rows, their weights, the rank, the value and the bound.
type Solved<'py> = (Array<'py, usize>, Array<'py, f64>, usize, f64, f64);

/// A matrix of directions; the rows of the arms whose differences are meant; or, in a tuple of one,
/// other points whose differences are.
#[derive(FromPyObject)]
enum Directions<'py> {
    Listed(Matrix<'py>),
    Differences(PyReadonlyArray1<'py, usize>),
    Pairs((Matrix<'py>,)),
}

impl Directions<'_> {
    fn targets(&self) -> PyResult<Targets<'_>> {
        Ok(match self {
            Self::Listed(matrix) => Targets::Listed(matrix.rows()?),
            Self::Differences(rows) => Targets::Differences(flat(rows)?),
            Self::Pairs((matrix,)) => Targets::Pairs(matrix.rows()?),
        })
    }
}

fn solved(py: Python<'_>, design: Design) -> Solved<'_> {
    let Design { allocation: Allocation { rows, weights }, rank, value, bound } = design;
    (rows.into_pyarray(py), weights.into_pyarray(py), rank, value, bound)
}

/// Multiply-adds in a few passes over the arms.
fn passes(rows: Rows) -> usize {
    rows.len() * rows.dim() * rows.dim() * 8
}

/// Asks a question of the span of some arms, and warns if their rank is in doubt.
fn ask<T: Send>(
    py: Python<'_>,
    rows: Rows,
    work: usize,
    question: impl FnOnce(&Span, &mut Interrupt) -> Result<T> + Send,
) -> PyResult<T> {
    let (answer, in_doubt) = run(py, work, |interrupt| {
        let span = Span::of(rows, interrupt)?;
        Ok((question(&span, interrupt)?, span.is_in_doubt()))
    })?;
    if in_doubt {
        let message = "the rank of these float32 arms is in doubt: they vary in some direction by \
            no more than their rounding. It counts as real, but a linear model may not fit them. \
            Compute them in float64, or centre each variable before taking its powers";
        let category = py.get_type::<PyRuntimeWarning>();
        py.import("linbandit_fast._support.warnings")?.call_method1("warn", (message, category))?;
    }
    Ok(answer)
}

#[pyfunction]
fn g_optimal<'py>(py: Python<'py>, arms: Matrix, tolerance: f64) -> PyResult<Solved<'py>> {
    let design = ask(py, arms.rows()?, SEARCH, |span, interrupt| {
        design::g_optimal(span, tolerance, interrupt)
    })?;
    Ok(solved(py, design))
}

#[pyfunction]
fn xy_optimal<'py>(
    py: Python<'py>,
    arms: Matrix,
    directions: Directions,
    tolerance: f64,
) -> PyResult<Solved<'py>> {
    let targets = directions.targets()?;
    let design = ask(py, arms.rows()?, SEARCH, |span, interrupt| {
        design::xy_optimal(span, targets, tolerance, interrupt)
    })?;
    Ok(solved(py, design))
}

#[pyfunction]
fn round_design<'py>(
    py: Python<'py>,
    arms: Matrix,
    directions: Directions,
    weights: PyReadonlyArray1<f64>,
    pulls: u64,
    repeats: bool,
) -> PyResult<Array<'py, i64>> {
    let (rows, targets, weights) = (arms.rows()?, directions.targets()?, flat(&weights)?);
    let counts = run(py, SEARCH, |interrupt| {
        design::round(rows, targets, weights, pulls, repeats, interrupt)
    })?;
    // Collecting numbers of the same size reuses their memory.
    Ok(counts.into_iter().map(u64::cast_signed).collect::<Vec<_>>().into_pyarray(py))
}

#[pyfunction]
fn design_value(py: Python<'_>, arms: Matrix, weights: PyReadonlyArray1<f64>) -> PyResult<f64> {
    let (rows, weights) = (arms.rows()?, flat(&weights)?);
    ask(py, rows, passes(rows), |span, interrupt| design::design_value(span, weights, interrupt))
}

#[pyfunction]
#[pyo3(signature = (arms, targets = None))]
fn span_coordinates<'py>(
    py: Python<'py>,
    arms: Matrix,
    targets: Option<Matrix>,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let (rows, targets) = (arms.rows()?, targets.as_ref().map(Matrix::rows).transpose()?);
    let work = passes(rows) + targets.map_or(0, passes);
    let values =
        ask(py, rows, work, |span, interrupt| design::span_coordinates(span, targets, interrupt))?;
    let len = targets.unwrap_or(rows).len();
    let rank = values.len() / len;
    values.into_pyarray(py).reshape([len, rank])
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(g_optimal, module)?)?;
    module.add_function(wrap_pyfunction!(xy_optimal, module)?)?;
    module.add_function(wrap_pyfunction!(round_design, module)?)?;
    module.add_function(wrap_pyfunction!(design_value, module)?)?;
    module.add_function(wrap_pyfunction!(span_coordinates, module)?)
}
