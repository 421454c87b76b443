//! The locks on objects that Python threads share.
//!
//! To rule out deadlocks, a call locks in this order: policy, model, arms.

use std::cell::Cell;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError, TryLockError};

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::sync::MutexExt;
use pyo3::types::IntoPyDict;

/// How many forks lie between this process and the one that loaded the module.
static GENERATION: AtomicU32 = AtomicU32::new(0);

#[inline(always)]
pub fn generation() -> u32 {
    GENERATION.load(Relaxed)
}

thread_local! {
    /// Whether this thread is running signal handlers in the middle of a call.
    pub static IN_HANDLER: Cell<bool> = const { Cell::new(false) };
}

/// A mutex that refuses to wait for a holder which can never let go.
pub struct Lock<T> {
    mutex: Mutex<T>,
    /// The generation of the last holder. The GIL orders every use of it.
    held_in: AtomicU32,
}

impl<T> Lock<T> {
    pub fn new(value: T) -> Self {
        Self { mutex: Mutex::new(value), held_in: AtomicU32::new(0) }
    }

    /// Takes the lock, releasing the GIL while it waits.
    #[inline(always)]
    pub fn lock(&self, py: Python<'_>) -> PyResult<MutexGuard<'_, T>> {
        let guard = match self.mutex.try_lock() {
            Ok(guard) => guard,
            Err(TryLockError::Poisoned(poisoned)) => poisoned.into_inner(),
            Err(TryLockError::WouldBlock) => self.wait(py)?,
        };
        self.held_in.store(generation(), Relaxed);
        Ok(guard)
    }

    #[cold]
    fn wait(&self, py: Python<'_>) -> PyResult<MutexGuard<'_, T>> {
        if IN_HANDLER.get() {
            // The holder may be the very call that the handler interrupted.
            return Err(PyRuntimeError::new_err(
                "a signal handler cannot use an object that is in the middle of a call; \
                 set a flag in the handler and act on it afterwards",
            ));
        }
        if self.held_in.load(Relaxed) != generation() {
            return Err(PyRuntimeError::new_err(
                "this process was forked while another thread was using this object, so its copy \
                 may be half changed; fork when no call is running, or load the object afresh",
            ));
        }
        Ok(self.mutex.lock_py_attached(py).unwrap_or_else(PoisonError::into_inner))
    }
}

#[pyfunction]
fn count_fork() {
    GENERATION.fetch_add(1, Relaxed);
}

/// Has Python tell us of each fork, on the systems that can fork.
pub fn count_forks(py: Python<'_>) -> PyResult<()> {
    if cfg!(unix) {
        let hooks = [("after_in_child", wrap_pyfunction!(count_fork, py)?)].into_py_dict(py)?;
        py.import("os")?.call_method("register_at_fork", (), Some(&hooks))?;
    }
    Ok(())
}
