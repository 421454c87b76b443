//! The private thread pool. Rayon's global pool would hang in a forked child.

use std::num::NonZero;
use std::sync::{Mutex, OnceLock};

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

/// How many threads a large call uses: one per core, capped by `LINBANDIT_THREADS` or
/// else by `OMP_NUM_THREADS`, through which joblib, Dask and batch systems give a worker its share.
pub fn count() -> usize {
    static COUNT: OnceLock<usize> = OnceLock::new();
    *COUNT.get_or_init(|| {
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        // OpenMP allows a list, whose first entry is for the outermost level.
        let cap = |name| std::env::var(name).ok()?.split(',').next()?.trim().parse().ok();
        cap("LINBANDIT_THREADS").or_else(|| cap("OMP_NUM_THREADS")).unwrap_or(cores).clamp(1, cores)
    })
}

/// Calls `work(index, part)` on every part, in parallel if there are several parts and threads.
pub fn for_each<T: Send>(parts: &mut [T], work: impl Fn(usize, &mut T) + Sync) {
    let work = |(index, part): (usize, &mut T)| work(index, part);
    match (parts.len() > 1 && count() > 1).then(pool).flatten() {
        Some(pool) => pool.install(|| parts.par_iter_mut().enumerate().for_each(work)),
        None => parts.iter_mut().enumerate().for_each(work),
    }
}

/// This process's pool, or `None` if it is being made or the system refuses threads.
///
/// A forked child inherits its parent's pool but not the threads, so a pool is tied to a process
/// id. It is never dropped, because dropping it would signal threads that may not exist.
fn pool() -> Option<&'static ThreadPool> {
    static POOL: Mutex<Option<(u32, &'static ThreadPool)>> = Mutex::new(None);
    // Waiting could be for ever, if the holder was a thread of the parent.
    let mut slot = POOL.try_lock().ok()?;
    let process = std::process::id();
    if slot.is_none_or(|(owner, _)| owner != process) {
        let builder = ThreadPoolBuilder::new().thread_name(|index| format!("linbandit-{index}"));
        *slot = Some((process, Box::leak(Box::new(builder.num_threads(count()).build().ok()?))));
    }
    slot.map(|(_, pool)| pool)
}
