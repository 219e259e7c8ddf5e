//! A map that forgets, so that a sandbox left running does not grow.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use uuid::Uuid;

/// Holds the `MAX` values that were used last.
#[derive(Default)]
pub struct Recent<V, const MAX: usize>(Mutex<HashMap<Uuid, (Instant, V)>>);

impl<V: Default, const MAX: usize> Recent<V, MAX> {
    /// Runs `work` on the value for `id`, which starts as the default.
    pub fn with<T>(&self, id: Uuid, work: impl FnOnce(&mut V) -> T) -> T {
        let mut map = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if map.len() >= MAX && !map.contains_key(&id) {
            let stalest = map.iter().min_by_key(|(_, (used, _))| *used).map(|(id, _)| *id);
            stalest.and_then(|id| map.remove(&id));
        }
        let (used, value) = map.entry(id).or_insert_with(|| (Instant::now(), V::default()));
        *used = Instant::now();
        work(value)
    }

    /// Like [`Self::with`], but adds nothing.
    pub fn peek<T>(&self, id: Uuid, work: impl FnOnce(&V) -> T) -> Option<T> {
        let map = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        map.get(&id).map(|(_, value)| work(value))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_holds_no_more_than_its_bound() {
        let recent = Recent::<u8, 2>::default();
        for id in 0..10 {
            recent.with(Uuid::from_u128(id), |value| *value = 1);
        }
        let held = (0..10).filter_map(|id| recent.peek(Uuid::from_u128(id), |value| *value));
        assert_eq!(held.count(), 2);
        assert_eq!(recent.peek(Uuid::from_u128(9), |value| *value), Some(1));
    }
}
