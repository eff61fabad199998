//! Remembers a function of a column and a set of columns, for any number of threads.

use std::sync::{Arc, Mutex, PoisonError};

use rustc_hash::FxHashMap;

use crate::numeric::parallel::Shared;

type Shelf<T> = Mutex<FxHashMap<Box<[usize]>, Arc<Shared<Arc<T>>>>>;

pub struct Memo<T>(Vec<Shelf<T>>);

impl<T> Memo<T> {
    pub fn new(columns: usize) -> Self {
        Self((0..columns).map(|_| Mutex::default()).collect())
    }

    pub fn get(&self, column: usize, set: &[usize], compute: impl FnOnce() -> T) -> Arc<T> {
        let slot = {
            let mut shelf = self.0[column]
                .lock()
                .unwrap_or_else(PoisonError::into_inner);
            if let Some(value) = shelf.get(set).and_then(|slot| slot.get()) {
                return value.clone();
            }
            shelf.entry(set.into()).or_default().clone()
        };
        slot.get_or_compute(|| Arc::new(compute())).clone()
    }
}

/// The sorted `set` with `column` in it.
pub fn with(set: &[usize], column: usize) -> Vec<usize> {
    let mut set = set.to_vec();
    if let Err(at) = set.binary_search(&column) {
        set.insert(at, column);
    }
    set
}

pub fn without(set: &[usize], column: usize) -> Vec<usize> {
    set.iter()
        .copied()
        .filter(|&other| other != column)
        .collect()
}
