//! The numerics of linbandit-fast. Nothing here knows about Python.

pub mod design;
mod error;
mod kernels;
mod rows;
pub mod threads;
mod watch;

pub use error::{Error, Result};
pub use kernels::Kernel;
pub use rows::{MAX_ARMS, MAX_DIM, Rows, Values};
pub use watch::Watch;
