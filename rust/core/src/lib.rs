//! The numerics of linbandit-fast. Nothing here knows about Python.

mod aligned;
mod arms;
pub mod design;
mod error;
mod kernels;
pub mod policies;
mod posterior;
mod random;
mod ranking;
mod roster;
mod rows;
pub mod threads;
mod watch;

pub use arms::{ArmSet, Features};
pub use error::{Error, Result};
pub use kernels::Kernel;
pub use posterior::{Belief, Knowledge, Model, Posterior, Radius};
pub use random::Random;
pub use roster::{Among, Roster};
pub use rows::{MAX_ARMS, MAX_DIM, Rows, Values};
pub use watch::Watch;
