//! The numerics of linbandit-fast. Nothing here knows about Python.

mod active_rows;
mod aligned;
mod arms;
pub mod design;
mod error;
mod interrupt;
mod kernels;
mod linalg;
mod memory;
pub mod models;
pub mod policies;
mod posterior;
mod random;
mod ranking;
mod rows;
pub mod threads;

pub use active_rows::{ActiveRows, Among};
pub use arms::{ArmSet, Features};
pub use error::{Error, Result};
pub use interrupt::Interrupt;
pub use kernels::Kernel;
pub use memory::copied;
pub use posterior::{Knowledge, Posterior, Radius, Scales};
pub use random::Random;
pub use rows::{MAX_ARMS, MAX_DIM, Rows, Values};
