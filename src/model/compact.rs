//! Keeps what is read from JSON small. A list that has grown item by item has room for at least
//! four, and a state has several lists of one item for each resource.

use serde::{Deserialize, Deserializer};

use super::or_default;

/// An allocator may keep the room that `shrink_to_fit` gives up, so the items move.
pub(super) fn fitted<T>(mut list: Vec<T>) -> Vec<T> {
    if list.len() == list.capacity() {
        return list;
    }
    let mut exact = Vec::with_capacity(list.len());
    exact.append(&mut list);
    exact
}

/// Null is an empty list.
pub(super) fn fitted_list<'de, D, T>(from: D) -> Result<Vec<T>, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de>,
{
    or_default(from).map(fitted)
}
