//! The numerics of linbandit-fast. Nothing here knows about Python.

pub mod bandit;
pub mod design;
mod kernels;
mod linalg;
pub mod models;
pub mod policies;
pub mod records;
mod regression;
mod search;
pub mod spaces;
mod support;

pub use kernels::Kernel;
pub use kernels::reserve::Reserving;
pub use linalg::rows::{MAX_ARMS, MAX_DIM, MAX_VALUE, Rows, Values};
pub use regression::{Knowledge, Posterior, Radius, Scales};
pub use search::active_rows::{ActiveRows, Among};
pub use search::{ArmSet, Features};
pub use support::error::{Error, Result};
pub use support::interrupt::Interrupt;
pub use support::memory::copied;
pub use support::random::Random;
pub use support::threads;
