//! A model's state as a dict, under the names that a saved file uses.

use linbandit_core::models::State;
use linbandit_core::{Error, Knowledge, Scales};
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::flat;
use crate::calls::raise;

pub fn write(py: Python<'_>, state: State) -> PyResult<Bound<'_, PyDict>> {
    let (State { scales, knowledge }, fields) = (state, PyDict::new(py));
    let array = |name, values| fields.set_item(name, PyArray1::from_vec(py, values));
    fields.set_item("noise_sd", scales.noise_sd)?;
    fields.set_item("prior_sd", scales.prior_sd)?;
    array("prior_mean", scales.prior_mean)?;
    fields.set_item("forgetting", scales.forgetting)?;
    array("upper", knowledge.upper)?;
    array("diagonal", knowledge.diagonal)?;
    array("target", knowledge.target)?;
    fields.set_item("prior_share", knowledge.prior_share)?;
    fields.set_item("count", knowledge.count)?;
    Ok(fields)
}

pub fn read(fields: &Bound<PyDict>) -> PyResult<State> {
    let field = |name: &str| fields.as_any().get_item(name);
    let array = |name| copy_of(flat(&field(name)?.extract::<PyReadonlyArray1<f64>>()?)?);
    Ok(State {
        scales: Scales {
            noise_sd: field("noise_sd")?.extract()?,
            prior_sd: field("prior_sd")?.extract()?,
            prior_mean: array("prior_mean")?,
            forgetting: field("forgetting")?.extract()?,
        },
        knowledge: Knowledge {
            upper: array("upper")?,
            diagonal: array("diagonal")?,
            target: array("target")?,
            prior_share: field("prior_share")?.extract()?,
            count: field("count")?.extract()?,
        },
    })
}

/// `values.to_vec()` that reports a refused allocation instead of aborting.
pub fn copy_of<T: Copy>(values: &[T]) -> PyResult<Vec<T>> {
    let mut copy = Vec::new();
    copy.try_reserve_exact(values.len()).map_err(|_| raise(Error::Memory))?;
    copy.extend_from_slice(values);
    Ok(copy)
}
