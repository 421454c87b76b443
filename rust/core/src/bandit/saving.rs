//! A bandit as two strings of bytes: its arms and fields, and its model.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Bandit;
use super::arms::{Arm, Arms};
use crate::models::effects::Effects;
use crate::records::{Kind, Record, Schema};
use crate::support::memory::{TryCollect, filled};
use crate::{ActiveRows, Error, Result, ensure};

/// In postcard's wire format, so the order of the fields is part of the file format.
#[derive(Serialize, Deserialize)]
struct Catalogue<'a> {
    key: u64,
    #[serde(borrow)]
    contexts: Vec<(&'a str, Kind)>,
    #[serde(borrow)]
    attributes: Vec<(&'a str, Kind)>,
    conflicts: Cow<'a, BTreeMap<String, u64>>,
    arms: Cow<'a, [Arm]>,
    most_present: usize,
}

fn damaged(error: postcard::Error) -> Error {
    Error::Value(format!("the arms and fields are damaged ({error})"))
}

impl Bandit {
    pub fn save(&self) -> Result<[Vec<u8>; 2]> {
        let (arms, most_present) = self.arms.saved();
        let catalogue = Catalogue {
            key: self.key,
            contexts: self.contexts.fields().collect(),
            attributes: self.attributes.fields().collect(),
            conflicts: Cow::Borrowed(&self.conflicts),
            arms: Cow::Borrowed(arms),
            most_present,
        };
        // Measured first, so that a lack of memory is an error and not an abort.
        let size =
            postcard::serialize_with_flavor(&catalogue, postcard::ser_flavors::Size::default());
        let mut bytes = filled(0, size.map_err(damaged)?)?;
        postcard::to_slice(&catalogue, &mut bytes).map_err(damaged)?;
        Ok([bytes, self.model.save()?])
    }

    pub fn load(catalogue: &[u8], model: &[u8]) -> Result<Self> {
        let (saved, rest): (Catalogue, _) =
            postcard::take_from_bytes(catalogue).map_err(damaged)?;
        ensure!(rest.is_empty(), "the arms and fields are damaged (bytes follow their end)");
        let (model, slots) = (Effects::load(model)?, saved.arms.len());
        ensure!(model.slots() == slots, "the model is of {} arms, not {slots}", model.slots());
        let arms = Arms::restored(saved.arms.into_owned(), saved.most_present)?;
        let mut active = ActiveRows::new(slots);
        active.retire(&arms.deleted().map(i64::from).try_collect_vec()?)?;
        Ok(Self {
            key: saved.key,
            model,
            arms,
            active,
            contexts: Schema::restored(saved.key, &saved.contexts)?,
            attributes: Schema::restored(saved.key, &saved.attributes)?,
            is_lenient: false,
            conflicts: saved.conflicts.into_owned(),
            record: Record::default(),
        })
    }
}
