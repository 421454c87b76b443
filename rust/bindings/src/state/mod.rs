//! A model's state as fields, under the names that a saved file uses: those of one part in a
//! [`dict`], or those of all its parts in a [`stack`] of arrays.

mod dict;
mod stack;

use linbandit_core::models::{Drift, Learnt, SavedMoments, Scaling, State};
use linbandit_core::{Knowledge, Scales};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
pub use stack::{Row, Stack, Stacking};

type Name = &'static str;

pub trait Sink {
    fn number(&mut self, name: Name, value: f64) -> PyResult<()>;
    fn count(&mut self, name: Name, value: u64) -> PyResult<()>;
    /// Its length is the same for all the parts of a model.
    fn array(&mut self, name: Name, values: Vec<f64>) -> PyResult<()>;
    /// Its length may differ between parts.
    fn list(&mut self, name: Name, values: Vec<f64>) -> PyResult<()>;
    /// It is the same for all the parts of a model.
    fn setting(&mut self, name: Name, value: impl for<'py> IntoPyObject<'py>) -> PyResult<()>;
}

/// Gives back what a [`Sink`] took.
pub trait Source {
    fn number(&self, name: Name) -> PyResult<f64>;
    fn count(&self, name: Name) -> PyResult<u64>;
    fn array(&self, name: Name) -> PyResult<Vec<f64>>;
    fn list(&self, name: Name) -> PyResult<Vec<f64>>;
    fn setting(&self, name: Name) -> PyResult<Bound<'_, PyAny>>;
}

/// Where the regression's noise is. A self-scaling model's `noise_sd` is the one given, or null.
fn noise_field(auto: bool) -> Name {
    if auto { "scaled_noise_sd" } else { "noise_sd" }
}

pub fn write(state: State, fields: &mut impl Sink) -> PyResult<()> {
    let State { scales, knowledge, learnt } = state;
    fields.number(noise_field(learnt.is_some()), scales.noise_sd)?;
    fields.number("prior_sd", scales.prior_sd)?;
    fields.array("prior_mean", scales.prior_mean)?;
    fields.number("forgetting", scales.forgetting)?;
    fields.array("upper", knowledge.upper)?;
    fields.array("diagonal", knowledge.diagonal)?;
    fields.array("target", knowledge.target)?;
    fields.number("prior_share", knowledge.prior_share)?;
    fields.count("count", knowledge.count)?;
    fields.setting("auto", learnt.is_some())?;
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
        fields.number("rows", moments.rows)?;
        fields.number("weight", moments.weight)?;
        fields.array("means", moments.means)?;
        fields.array("scatter", moments.scatter)?;
        fields.array("low", moments.low)?;
        fields.array("high", moments.high)?;
        scaling.centres.push(scaling.level);
        fields.array("centres", scaling.centres)?;
        fields.array("factors", scaling.factors)?;
        fields.number("unit", scaling.unit)?;
        fields.count("fitted_count", fitted_count)?;
        fields.list("held", held)?;
        fields.array("drift", vec![drift.level, drift.sd, drift.sum])?;
        fields.setting("noise_sd", given_noise_sd)?;
        fields.array("catalogue_ranges", catalogue_ranges)?;
    }
    Ok(())
}

pub fn read(fields: &impl Source) -> PyResult<State> {
    let learnt = || -> PyResult<Learnt> {
        let mut centres = fields.array("centres")?;
        let (level, unit) = (centres.pop().unwrap_or_default(), fields.number("unit")?);
        let Ok([drift_level, sd, sum]) = <[f64; 3]>::try_from(fields.array("drift")?) else {
            return Err(PyValueError::new_err("drift must have three entries"));
        };
        Ok(Learnt {
            held: fields.list("held")?,
            drift: Drift { level: drift_level, sd, sum },
            given_noise_sd: fields.setting("noise_sd")?.extract()?,
            catalogue_ranges: fields.array("catalogue_ranges")?,
            moments: SavedMoments {
                rows: fields.number("rows")?,
                weight: fields.number("weight")?,
                means: fields.array("means")?,
                scatter: fields.array("scatter")?,
                low: fields.array("low")?,
                high: fields.array("high")?,
            },
            scaling: Scaling { centres, factors: fields.array("factors")?, level, unit },
            fitted_count: fields.count("fitted_count")?,
        })
    };
    let auto = fields.setting("auto")?.is_truthy()?;
    Ok(State {
        learnt: auto.then(learnt).transpose()?,
        scales: Scales {
            noise_sd: fields.number(noise_field(auto))?,
            prior_sd: fields.number("prior_sd")?,
            prior_mean: fields.array("prior_mean")?,
            forgetting: fields.number("forgetting")?,
        },
        knowledge: Knowledge {
            upper: fields.array("upper")?,
            diagonal: fields.array("diagonal")?,
            target: fields.array("target")?,
            prior_share: fields.number("prior_share")?,
            count: fields.count("count")?,
        },
    })
}
