//! Values that a store works out once, and shares between threads.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use crate::Result;

/// The cell's value, loaded if need be. A failure is not remembered.
pub fn get_or_load<T>(cell: &OnceLock<T>, load: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(value) => Ok(value),
        None => load().map(|value| cell.get_or_init(|| value)),
    }
}

/// A value for each key, made when it is first asked for.
pub struct Memo<K, V>(Mutex<HashMap<K, Arc<OnceLock<Arc<V>>>>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, V> Memo<K, V> {
    /// Other threads that ask for the same key wait, so `make` must not hand work to rayon.
    pub fn get(&self, key: K, make: impl FnOnce() -> V) -> Arc<V> {
        let cell = self
            .0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .entry(key)
            .or_default()
            .clone();
        cell.get_or_init(|| Arc::new(make())).clone()
    }

    /// All that have been made.
    pub fn values(&self) -> Vec<Arc<V>> {
        let cells = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        cells
            .values()
            .filter_map(|cell| cell.get().cloned())
            .collect()
    }
}

/// Tells one port, which should look up the little that it needs, from a run that is better served by an index.
#[derive(Default)]
pub struct Lookups(AtomicUsize);

impl Lookups {
    /// Counts a lookup, and says whether there have been many.
    pub fn are_many(&self) -> bool {
        const FEW: usize = 8;
        self.0.fetch_add(1, Ordering::Relaxed) >= FEW
    }
}
