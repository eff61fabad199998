//! Keeps the work for conditioning sets and sides between tests, within a memory bound.

use std::any::Any;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use rustc_hash::FxHashMap;

use crate::numeric::parallel::Shared;
use crate::table::SharedColumn;

/// About what an entry costs beyond its value's own vectors.
const ENTRY_BYTES: usize = 512;

/// Drops the entries used longest ago. With a bound of 0 it keeps nothing.
pub struct Cache {
    max_bytes: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    entries: FxHashMap<Key, Entry>,
    /// The values that are being computed, each with the process that is at it.
    pending: FxHashMap<Key, (u32, Weak<Shared<Value>>)>,
    bytes: usize,
    clock: u64,
}

type Value = Arc<dyn Any + Send + Sync>;

#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    kind: std::any::TypeId,
    rows: usize,
    sampling: u64,
    columns: [Vec<u64>; 2],
}

struct Entry {
    value: Value,
    bytes: usize,
    used: u64,
}

impl Cache {
    pub fn new(max_bytes: usize) -> Self {
        Self {
            max_bytes,
            state: Mutex::default(),
        }
    }

    pub fn bytes(&self) -> usize {
        self.state
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .bytes
    }

    /// The value for these columns, from `compute` if need be, which also gives its size.
    pub(super) fn get<T: Any + Send + Sync>(
        &self,
        columns: [&[SharedColumn]; 2],
        rows: usize,
        sampling: u64,
        compute: impl FnOnce() -> (T, usize),
    ) -> Arc<T> {
        let columns = columns.map(|role| role.iter().map(|column| column.id()).collect());
        let key = Key {
            kind: std::any::TypeId::of::<T>(),
            rows,
            sampling,
            columns,
        };
        let slot = self
            .lock()
            .map_or_else(Arc::default, |mut state| state.slot(&key));
        let value = slot.get_or_compute(|| {
            let (value, bytes) = compute();
            let value: Value = Arc::new(value);
            if let Some(mut state) = self.lock() {
                state.keep(key, value.clone(), bytes + ENTRY_BYTES, self.max_bytes);
            }
            value
        });
        value.clone().downcast().expect("the key holds the type")
    }

    /// Gives up rather than waits: a forked child may inherit the lock from a thread it lacks.
    fn lock(&self) -> Option<std::sync::MutexGuard<'_, State>> {
        (0..100).find_map(|_| {
            self.state
                .try_lock()
                .inspect_err(|_| std::thread::yield_now())
                .ok()
        })
    }
}

impl State {
    /// Holds the value if it is known. Threads that want it at the same time share the slot.
    fn slot(&mut self, key: &Key) -> Arc<Shared<Value>> {
        self.clock += 1;
        if let Some(entry) = self.entries.get_mut(key) {
            entry.used = self.clock;
            return Arc::new(entry.value.clone().into());
        }
        let process = std::process::id();
        self.pending
            .retain(|_, (owner, slot)| *owner == process && slot.strong_count() > 0);
        let slot = self
            .pending
            .get(key)
            .and_then(|(_, slot)| slot.upgrade())
            .unwrap_or_default();
        self.pending
            .insert(key.clone(), (process, Arc::downgrade(&slot)));
        slot
    }

    fn keep(&mut self, key: Key, value: Value, bytes: usize, max_bytes: usize) {
        if bytes <= max_bytes {
            self.make_room(max_bytes - bytes);
            let replaced = self.entries.insert(
                key,
                Entry {
                    value,
                    bytes,
                    used: self.clock,
                },
            );
            self.bytes = self.bytes + bytes - replaced.map_or(0, |replaced| replaced.bytes);
        }
    }

    /// Drops the older quarter at a time, so that the search for the oldest is rare.
    fn make_room(&mut self, most: usize) {
        while self.bytes > most {
            let mut times = Vec::from_iter(self.entries.values().map(|entry| entry.used));
            let quarter = times.len() / 4;
            let cutoff = *times.select_nth_unstable(quarter).1;
            self.entries.retain(|_, entry| entry.used > cutoff);
            self.bytes = self.entries.values().map(|entry| entry.bytes).sum();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;
    use crate::numeric::parallel;

    #[test]
    fn jobs_that_want_one_value_compute_it_once() {
        let (cache, computed) = (Cache::new(1 << 20), AtomicUsize::new(0));
        let compute = || {
            std::thread::sleep(std::time::Duration::from_millis(20));
            (computed.fetch_add(1, Ordering::Relaxed), 8)
        };
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(4)
            .build()
            .unwrap();
        pool.install(|| parallel::jobs(0..32, |job| cache.get([&[], &[]], job % 2, 0, compute)));
        assert_eq!(computed.into_inner(), 2);
    }
}
