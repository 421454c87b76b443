//! Calling the core: errors, locks, the GIL and Ctrl-C.

use std::cell::Cell;
use std::sync::{Mutex, MutexGuard, PoisonError};

use linbandit_core::{Error, Interrupt};
use pyo3::exceptions::{
    PyIndexError, PyKeyboardInterrupt, PyMemoryError, PyRuntimeError, PyValueError,
};
use pyo3::prelude::*;
use pyo3::sync::MutexExt;

/// Multiply-adds from which a call releases the GIL. Below this, getting the GIL back from a busy
/// thread would cost more than the call.
const LONG: usize = 1 << 20;

thread_local! {
    /// Whether this thread is running signal handlers in the middle of a call.
    static IN_HANDLER: Cell<bool> = const { Cell::new(false) };
}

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

/// Takes a lock, releasing the GIL while it waits.
///
/// To rule out deadlocks, a call locks in this order: policy, posteriors, arms.
#[inline(always)]
pub fn lock<'a, T>(py: Python<'_>, mutex: &'a Mutex<T>) -> PyResult<MutexGuard<'a, T>> {
    if let Ok(guard) = mutex.try_lock() {
        return Ok(guard);
    }
    wait_for(py, mutex)
}

#[cold]
fn wait_for<'a, T>(py: Python<'_>, mutex: &'a Mutex<T>) -> PyResult<MutexGuard<'a, T>> {
    if IN_HANDLER.get() {
        // The holder may be the very call that the handler interrupted.
        return Err(PyRuntimeError::new_err(
            "a signal handler cannot use an object that is in the middle of a call; \
             set a flag in the handler and act on it afterwards",
        ));
    }
    Ok(mutex.lock_py_attached(py).unwrap_or_else(PoisonError::into_inner))
}
