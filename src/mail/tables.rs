//! Hash tables for keys that a sender chooses: fast, and seeded so that collisions cannot be planned.

use std::collections::{HashMap, HashSet};

use foldhash::fast::RandomState;

pub type Map<K, V> = HashMap<K, V, RandomState>;
pub type Set<K> = HashSet<K, RandomState>;
