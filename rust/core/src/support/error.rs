//! What can go wrong.

use std::collections::TryReserveError;
use std::fmt;

/// A refused call. Whatever returns one has changed nothing.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Error {
    /// An argument has a wrong value or shape. The message names it.
    Value(String),
    /// A row number is out of range. The message names the argument.
    Index(String),
    /// The allocator refused.
    Memory,
    /// The [`Interrupt`](crate::Interrupt) asked the call to stop.
    Interrupted,
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// Says which row of a batch was at fault.
    pub fn in_row(self, row: usize) -> Self {
        match self {
            Self::Value(message) => Self::Value(format!("row {row}: {message}")),
            Self::Index(message) => Self::Index(format!("row {row}: {message}")),
            other => other,
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Value(message) | Self::Index(message) => message,
            Self::Memory => "not enough memory",
            Self::Interrupted => "interrupted",
        })
    }
}

impl std::error::Error for Error {}

impl From<TryReserveError> for Error {
    fn from(_: TryReserveError) -> Self {
        Self::Memory
    }
}

/// Returns [`Error::Value`] with a formatted message unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::Value(format!($($message)+)).into());
        }
    };
}
