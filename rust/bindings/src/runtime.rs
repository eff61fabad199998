//! How every call enters the core: without the GIL, on our own pool, and open to Ctrl-C.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use mixcit_core::numeric::parallel::{Cancel, with_partner};
use pyo3::exceptions::PyMemoryError;
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::errors;

/// Below this cost, waking other threads takes longer than they save.
const INLINE_COST: usize = 300_000;
/// The same for one thread beside the caller's, and the cost from which a whole pool does better.
const PAIRED_COST: Range<usize> = 120_000..1_400_000;
const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);
const MAX_IDLE_POOLS: usize = 4;

/// Runs `work` on `workers` threads. `cost` is a rough guess at its serial time in nanoseconds.
pub fn run<T: Send>(
    py: Python<'_>,
    workers: usize,
    cost: usize,
    work: impl FnOnce() -> mixcit_core::Result<T> + Send,
) -> PyResult<T> {
    let outcome = if cost < INLINE_COST {
        py.detach(|| catch_unwind(AssertUnwindSafe(work)))
    } else {
        let pool = pool(py, workers)?;
        py.detach(|| run_on(&pool, work))?
    };
    outcome
        .map_err(errors::from_panic)?
        .map_err(errors::to_python)
}

/// The same for work that is mostly one `parallel::pair`. If it is short the caller takes one half, which
/// spares the two waits for a sleeping thread.
pub fn run_paired<T: Send>(
    py: Python<'_>,
    workers: usize,
    cost: usize,
    work: impl FnOnce() -> mixcit_core::Result<T> + Send,
) -> PyResult<T> {
    if workers == 1 || !PAIRED_COST.contains(&cost) {
        return run(py, workers, cost, work);
    }
    let pool = pool(py, workers)?;
    run(py, workers, 0, || with_partner(pool, work))
}

/// For work that needs the GIL, and so cannot go through [`run`].
pub fn guard<T>(work: impl FnOnce() -> PyResult<T>) -> PyResult<T> {
    catch_unwind(AssertUnwindSafe(work)).map_err(errors::from_panic)?
}

/// The calling thread stays free to poll for signals, which only it can see.
fn run_on<T: Send>(
    pool: &ThreadPool,
    work: impl FnOnce() -> T + Send,
) -> PyResult<std::thread::Result<T>> {
    let (cancel, (sender, receiver)) = (Cancel::default(), channel());
    pool.in_place_scope(|scope| {
        let cancel = &cancel;
        scope.spawn(move |_| {
            let _ = sender.send(catch_unwind(AssertUnwindSafe(|| cancel.watch(work))));
        });
        loop {
            match receiver.recv_timeout(SIGNAL_INTERVAL) {
                Ok(outcome) => return Ok(outcome),
                Err(RecvTimeoutError::Disconnected) => unreachable!("the task always answers"),
                Err(RecvTimeoutError::Timeout) => {
                    Python::attach(|py| py.check_signals()).inspect_err(|_| cancel.set())?;
                }
            }
        }
    })
}

/// The GIL is held here, so `fork` never copies the lock while it is taken.
fn pool(_gil: Python<'_>, workers: usize) -> PyResult<Arc<ThreadPool>> {
    static POOLS: Mutex<(u32, Vec<Arc<ThreadPool>>)> = Mutex::new((0, Vec::new()));
    let (owner, pools) = &mut *POOLS.lock().unwrap_or_else(PoisonError::into_inner);
    if *owner != std::process::id() {
        // A forked child has the pools but not their threads; even dropping them could block.
        std::mem::forget(std::mem::take(pools));
        *owner = std::process::id();
    }
    // Callers that each ask for one thread want to run side by side, not to queue for the same one.
    let is_free = |pool: &Arc<ThreadPool>| workers > 1 || Arc::strong_count(pool) == 1;
    if let Some(pool) = pools
        .iter()
        .find(|p| p.current_num_threads() == workers && is_free(p))
    {
        return Ok(pool.clone());
    }
    let builder = ThreadPoolBuilder::new()
        .num_threads(workers)
        .thread_name(|i| format!("mixcit-{i}"));
    let pool = builder
        .build()
        .map_err(|e| PyMemoryError::new_err(format!("could not start {workers} threads: {e}")))?;
    if pools.len() == MAX_IDLE_POOLS {
        pools.remove(0);
    }
    pools.push(Arc::new(pool));
    Ok(pools[pools.len() - 1].clone())
}
