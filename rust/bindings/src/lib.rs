//! The module `linbandit_fast._native`: it converts arguments, manages the GIL and calls the core.

mod arms;
mod arrays;
mod bandit;
mod calls;
mod design;
mod locks;
mod policy;
mod posterior;
mod rounds;
mod spaces;
mod state;

use linbandit_core::{Kernel, Reserving, threads};
use pyo3::prelude::*;
use pyo3::types::PyDict;

#[global_allocator]
static ALLOCATOR: Reserving = Reserving;

/// What is running: the `version`, the SIMD `kernel` chosen for this processor, the number of
/// `threads` that a large call uses, and whether the build is `optimized`.
#[pyfunction]
fn build_info(py: Python<'_>) -> PyResult<Bound<'_, PyDict>> {
    let info = PyDict::new(py);
    info.set_item("version", env!("CARGO_PKG_VERSION"))?;
    info.set_item("kernel", Kernel::current().name())?;
    info.set_item("threads", threads::count())?;
    info.set_item("optimized", !cfg!(debug_assertions))?;
    Ok(info)
}

// The locks rely on the GIL, so free-threaded Python must turn it on.
#[pymodule(gil_used = true)]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    calls::require_reserve()?;
    module.add("MAX_ARMS", linbandit_core::MAX_ARMS)?;
    module.add("MAX_DIM", linbandit_core::MAX_DIM)?;
    module.add_function(wrap_pyfunction!(build_info, module)?)?;
    module.add_class::<arms::ArmSet>()?;
    module.add_class::<arms::Features>()?;
    module.add_class::<posterior::Posterior>()?;
    module.add_class::<rounds::Rounds>()?;
    policy::register(module)?;
    locks::count_forks(module.py())?;
    bandit::register(module)?;
    spaces::register(module)?;
    design::register(module)
}
