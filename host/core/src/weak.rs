//! Maps of things that others own.

use std::{
    collections::HashMap,
    hash::Hash,
    sync::{Arc, Weak},
};

/// Notes a value for as long as it lives. The entries of dead ones go whenever the map would have to grow.
pub fn insert_weak<K: Eq + Hash, V>(map: &mut HashMap<K, Weak<V>>, key: K, value: &Arc<V>) {
    if map.len() == map.capacity() {
        map.retain(|_, value| value.strong_count() > 0);
    }
    map.insert(key, Arc::downgrade(value));
}
