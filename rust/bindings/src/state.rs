//! A model's state as a dict, under the names that a saved file uses.

use linbandit_core::models::{Drift, Learnt, SavedMoments, Scaling, State};
use linbandit_core::{Knowledge, Scales, copied};
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::flat;
use crate::calls::raise;

pub fn write(py: Python<'_>, state: State) -> PyResult<Bound<'_, PyDict>> {
    let (State { scales, knowledge, learnt }, fields) = (state, PyDict::new(py));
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
    fields.set_item("auto", learnt.is_some())?;
    if let Some(Learnt {
        moments,
        held,
        fitted_count,
        mut scaling,
        drift,
        given_noise_sd,
        catalogue_ranges,
    }) = learnt
    {
        fields.set_item("rows", moments.rows)?;
        fields.set_item("weight", moments.weight)?;
        array("means", moments.means)?;
        array("scatter", moments.scatter)?;
        array("low", moments.low)?;
        array("high", moments.high)?;
        scaling.centres.push(scaling.level);
        array("centres", scaling.centres)?;
        array("factors", scaling.factors)?;
        fields.set_item("unit", scaling.unit)?;
        fields.set_item("fitted_count", fitted_count)?;
        array("held", held)?;
        array("drift", vec![drift.level, drift.sd, drift.sum])?;
        fields.set_item("given_noise_sd", given_noise_sd)?;
        array("catalogue_ranges", catalogue_ranges)?;
    }
    Ok(fields)
}

pub fn read(fields: &Bound<PyDict>) -> PyResult<State> {
    let field = |name: &str| fields.as_any().get_item(name);
    let array =
        |name| copied(flat(&field(name)?.extract::<PyReadonlyArray1<f64>>()?)?).map_err(raise);
    let learnt = || -> PyResult<Learnt> {
        let mut centres = array("centres")?;
        let (level, unit) = (centres.pop().unwrap_or_default(), field("unit")?.extract()?);
        let [drift_level, sd, sum] = field("drift")?.extract()?;
        Ok(Learnt {
            held: array("held")?,
            drift: Drift { level: drift_level, sd, sum },
            given_noise_sd: field("given_noise_sd")?.extract()?,
            catalogue_ranges: array("catalogue_ranges")?,
            moments: SavedMoments {
                rows: field("rows")?.extract()?,
                weight: field("weight")?.extract()?,
                means: array("means")?,
                scatter: array("scatter")?,
                low: array("low")?,
                high: array("high")?,
            },
            scaling: Scaling { centres, factors: array("factors")?, level, unit },
            fitted_count: field("fitted_count")?.extract()?,
        })
    };
    Ok(State {
        learnt: field("auto")?.is_truthy()?.then(learnt).transpose()?,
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
