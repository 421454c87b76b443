//! Turns the dicts that callers give into numbers, levels, tags and vectors.
//!
//! A record is first copied as it was given, as a [`Raw`]. That needs no lock, and is what an arm
//! keeps. A [`Schema`] then numbers its fields and hashes its text, which makes a [`Record`].

mod batch;
mod raw;
mod reading;
mod record;
mod schema;

pub use batch::{Batch, Source};
pub use raw::{Given, Line, Raw, Raws};
pub(crate) use reading::Conflicts;
pub use record::{Record, Value};
pub use schema::{Kind, Schema};

/// The most fields that a schema holds. A dict or a date counts beside the fields in it.
pub const MAX_FIELDS: usize = 4096;
/// The most dicts that may lie inside one another, beside the record itself.
pub const MAX_NESTING: usize = 8;
/// The longest vector, or list of tags.
pub const MAX_LENGTH: usize = 8192;
/// The most coordinates that a schema's vectors have together.
pub const MAX_COORDINATES: usize = 16_384;
/// The most bytes in a field's full name.
pub const MAX_NAME: usize = 1024;
/// The most bytes in one record.
pub const MAX_BYTES: usize = 1 << 20;
/// The name of the one field of a record that is a vector.
pub const WHOLE: &str = "vector";
