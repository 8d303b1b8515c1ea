//! The map that properties are kept in.
//!
//! A run holds several records of each resource, which differ in a field or two, and most of their
//! maps have a handful of entries. So clones share their entries, and a small map is a sorted list.

mod iterators;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Index;
use std::sync::Arc;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::compact::fitted;

/// A longer list becomes a tree when an entry is added or removed, which would move all after it.
const LONGEST_EDITED_LIST: usize = 32;

/// Values by name, in the order of the names, with the common methods of a `BTreeMap`. A clone is
/// cheap: the entries are copied only when one of the two maps changes.
pub struct NameMap<V>(Option<Arc<Entries<V>>>);

#[derive(Clone)]
enum Entries<V> {
    List(Vec<(String, V)>),
    Tree(BTreeMap<String, V>),
}

fn place_in<V>(list: &[(String, V)], name: &str) -> Result<usize, usize> {
    list.binary_search_by(|(other, _)| other.as_str().cmp(name))
}

impl<V> NameMap<V> {
    pub const fn new() -> Self {
        Self(None)
    }

    pub fn len(&self) -> usize {
        self.iter().len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn get(&self, name: &str) -> Option<&V> {
        self.get_key_value(name).map(|(_, value)| value)
    }

    pub fn get_key_value(&self, name: &str) -> Option<(&String, &V)> {
        match self.0.as_deref()? {
            Entries::List(list) => {
                let (name, value) = &list[place_in(list, name).ok()?];
                Some((name, value))
            }
            Entries::Tree(tree) => tree.get_key_value(name),
        }
    }

    pub fn contains_key(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    pub fn clear(&mut self) {
        self.0 = None;
    }

    /// Whether a change would have to copy the entries first.
    pub(crate) fn is_shared(&self) -> bool {
        self.0.as_ref().is_some_and(|entries| Arc::strong_count(entries) > 1)
    }

    pub(crate) fn share_if_equal(&mut self, other: &Self)
    where
        V: PartialEq,
    {
        if self == other {
            self.clone_from(other);
        }
    }

    pub(crate) fn is_clone_of(&self, other: &Self) -> bool {
        self.0.as_ref().map(Arc::as_ptr) == other.0.as_ref().map(Arc::as_ptr)
    }
}

impl<V: Clone> NameMap<V> {
    pub fn get_mut(&mut self, name: &str) -> Option<&mut V> {
        self.get(name)?;
        match self.own_entries() {
            Entries::List(list) => place_in(list, name).ok().map(|place| &mut list[place].1),
            Entries::Tree(tree) => tree.get_mut(name),
        }
    }

    pub fn insert(&mut self, name: String, value: V) -> Option<V> {
        if let Some(old) = self.get_mut(&name) {
            return Some(std::mem::replace(old, value));
        }
        self.entry(name).or_insert(value);
        None
    }

    pub fn entry(&mut self, name: String) -> Entry<'_, V> {
        Entry { map: self, name }
    }

    pub fn remove(&mut self, name: &str) -> Option<V> {
        self.get(name)?;
        match self.editable_entries() {
            Entries::List(list) => place_in(list, name).ok().map(|place| list.remove(place).1),
            Entries::Tree(tree) => tree.remove(name),
        }
    }

    /// Unlike that of a `BTreeMap`, `keep` cannot change a value: a map that loses none stays shared.
    pub fn retain(&mut self, mut keep: impl FnMut(&String, &V) -> bool) {
        let verdicts: Vec<_> = self.iter().map(|(name, value)| keep(name, value)).collect();
        if verdicts.contains(&false) {
            let entries = std::mem::take(self).into_iter().zip(verdicts);
            *self = entries.filter_map(|(entry, is_kept)| is_kept.then_some(entry)).collect();
        }
    }

    fn own_entries(&mut self) -> &mut Entries<V> {
        Arc::make_mut(self.0.get_or_insert_with(|| Arc::new(Entries::List(Vec::new()))))
    }

    fn editable_entries(&mut self) -> &mut Entries<V> {
        let entries = self.own_entries();
        if let Entries::List(list) = entries
            && list.len() > LONGEST_EDITED_LIST
        {
            *entries = Entries::Tree(list.drain(..).collect());
        }
        entries
    }
}

/// The place of one name in a [`NameMap`].
pub struct Entry<'m, V> {
    map: &'m mut NameMap<V>,
    name: String,
}

impl<'m, V: Clone> Entry<'m, V> {
    pub fn or_insert_with(self, make: impl FnOnce() -> V) -> &'m mut V {
        match self.map.editable_entries() {
            Entries::List(list) => {
                let place = place_in(list, &self.name).unwrap_or_else(|place| {
                    list.reserve_exact(1);
                    list.insert(place, (self.name, make()));
                    place
                });
                &mut list[place].1
            }
            Entries::Tree(tree) => tree.entry(self.name).or_insert_with(make),
        }
    }

    pub fn or_insert(self, value: V) -> &'m mut V {
        self.or_insert_with(|| value)
    }

    pub fn or_default(self) -> &'m mut V
    where
        V: Default,
    {
        self.or_insert_with(V::default)
    }
}

impl<V> Clone for NameMap<V> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<V> Default for NameMap<V> {
    fn default() -> Self {
        Self::new()
    }
}

impl<V: PartialEq> PartialEq for NameMap<V> {
    fn eq(&self, other: &Self) -> bool {
        self.is_clone_of(other) || self.len() == other.len() && self.iter().eq(other)
    }
}

impl<V: Eq> Eq for NameMap<V> {}

impl<V: fmt::Debug> fmt::Debug for NameMap<V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self).finish()
    }
}

impl<V, Name: AsRef<str> + ?Sized> Index<&Name> for NameMap<V> {
    type Output = V;

    fn index(&self, name: &Name) -> &V {
        self.get(name.as_ref()).expect("no entry has this name")
    }
}

/// Of two entries with one name, the later counts.
impl<V> FromIterator<(String, V)> for NameMap<V> {
    fn from_iter<I: IntoIterator<Item = (String, V)>>(entries: I) -> Self {
        let mut list = Vec::from_iter(entries);
        if list.is_empty() {
            return Self::new();
        }
        if !list.is_sorted_by(|(a, _), (b, _)| a < b) {
            list.reverse();
            list.sort_by(|(a, _), (b, _)| a.cmp(b));
            list.dedup_by(|(a, _), (b, _)| a == b);
        }
        Self(Some(Arc::new(Entries::List(fitted(list)))))
    }
}

impl<V: Clone> Extend<(String, V)> for NameMap<V> {
    fn extend<I: IntoIterator<Item = (String, V)>>(&mut self, entries: I) {
        for (name, value) in entries {
            self.insert(name, value);
        }
    }
}

impl<V, const N: usize> From<[(String, V); N]> for NameMap<V> {
    fn from(entries: [(String, V); N]) -> Self {
        Self::from_iter(entries)
    }
}

impl<V> From<BTreeMap<String, V>> for NameMap<V> {
    fn from(entries: BTreeMap<String, V>) -> Self {
        Self::from_iter(entries)
    }
}

impl<V: Serialize> Serialize for NameMap<V> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_map(self)
    }
}

impl<'de, V: Deserialize<'de>> Deserialize<'de> for NameMap<V> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_map(Reader(PhantomData))
    }
}

struct Reader<V>(PhantomData<V>);

impl<'de, V: Deserialize<'de>> Visitor<'de> for Reader<V> {
    type Value = NameMap<V>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<NameMap<V>, A::Error> {
        std::iter::from_fn(|| entries.next_entry().transpose()).collect()
    }
}
