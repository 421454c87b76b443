//! Calling the core: errors, warnings, the GIL and Ctrl-C.

use linbandit_core::{Error, Interrupt};
use pyo3::exceptions::{PyIndexError, PyKeyboardInterrupt, PyMemoryError, PyValueError};
use pyo3::prelude::*;

use crate::locks::IN_HANDLER;

/// Multiply-adds from which a call releases the GIL. Below this, getting the GIL back from a busy
/// thread would cost more than the call.
const LONG: usize = 1 << 20;

pub fn raise(error: Error) -> PyErr {
    let message = error.to_string();
    match error {
        Error::Value(_) => PyValueError::new_err(message),
        Error::Index(_) => PyIndexError::new_err(message),
        Error::Memory => PyMemoryError::new_err(message),
        Error::Interrupted => PyKeyboardInterrupt::new_err(message),
    }
}

/// Runs a call of about `work` multiply-adds. A long one releases the GIL and answers signals.
#[inline(always)]
pub fn run<T: Send>(
    py: Python<'_>,
    work: usize,
    call: impl FnOnce(&mut Interrupt) -> Result<T, Error> + Send,
) -> PyResult<T> {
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
    py.import("linbandit_fast._warnings")?.call_method0("warn_of_misfit").map(drop)
}
