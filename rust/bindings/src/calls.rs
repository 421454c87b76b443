//! Calling the core: errors, warnings, the GIL and Ctrl-C.

use std::hint::black_box;

use linbandit_core::{Error, Interrupt};
use pyo3::exceptions::{PyIndexError, PyKeyboardInterrupt, PyMemoryError, PyValueError};
use pyo3::prelude::*;

use crate::locks::IN_HANDLER;

/// Multiply-adds from which a call releases the GIL. Below this, getting the GIL back from a busy
/// thread would cost more than the call.
const LONG: usize = 1 << 20;
/// Bytes to keep in hand: more than the 1 MiB that Python takes at a time for small objects.
const SPARE: usize = 2 << 20;

pub fn raise(error: Error) -> PyErr {
    match error {
        Error::Value(message) => PyValueError::new_err(message),
        Error::Index(message) => PyIndexError::new_err(message),
        // A message would itself need memory.
        Error::Memory => PyMemoryError::new_err(()),
        Error::Interrupted => PyKeyboardInterrupt::new_err(error.to_string()),
    }
}

/// Refuses to start while the allocator has spent its reserve, and cannot get it back.
#[inline(always)]
pub fn require_reserve() -> PyResult<()> {
    if linbandit_core::Reserving::hold() { Ok(()) } else { Err(raise(Error::Memory)) }
}

/// Refuses to go on with little memory left. A small allocation cannot report a refusal, and
/// ends the process; where objects are made by the thousand, this check fails before one does.
pub fn require_spare_memory() -> PyResult<()> {
    require_reserve()?;
    let mut spare = Vec::<u8>::new();
    // The compiler would otherwise drop an allocation that nothing uses.
    black_box(&mut spare).try_reserve_exact(SPARE).map_err(|error| raise(error.into()))
}

/// Runs a call of about `work` multiply-adds. A long one releases the GIL and answers signals.
#[inline(always)]
pub fn run<T: Send>(
    py: Python<'_>,
    work: usize,
    call: impl FnOnce(&mut Interrupt) -> Result<T, Error> + Send,
) -> PyResult<T> {
    require_reserve()?;
    if work < LONG {
        return call(&mut Interrupt::never()).map_err(raise);
    }
    run_detached(py, call)
}

#[inline(never)]
fn run_detached<T: Send>(
    py: Python<'_>,
    call: impl FnOnce(&mut Interrupt) -> Result<T, Error> + Send,
) -> PyResult<T> {
    let mut raised = None;
    let result = py.detach(|| {
        call(&mut Interrupt::new(&mut || {
            let nested = IN_HANDLER.replace(true);
            raised = Python::try_attach(|py| py.check_signals().err()).flatten();
            IN_HANDLER.set(nested);
            raised.is_some()
        }))
    });
    result.map_err(|error| raised.unwrap_or_else(|| raise(error)))
}

/// Issues the warning that a model's settings do not fit. No lock may be held, since the warning
/// can run any Python code.
#[cold]
pub fn warn_of_misfit(py: Python<'_>) -> PyResult<()> {
    py.import("linbandit_fast._support.warnings")?.call_method0("warn_of_misfit").map(drop)
}
