//! The ways through a map's entries, all in the order of their names.

use std::collections::btree_map;
use std::sync::Arc;
use std::{slice, vec};

use super::{Entries, NameMap};

/// Goes through a list or through a tree.
#[derive(Clone)]
pub enum Walk<L, T> {
    List(L),
    Tree(T),
}

impl<L: Iterator, T: Iterator<Item = L::Item>> Iterator for Walk<L, T> {
    type Item = L::Item;

    fn next(&mut self) -> Option<L::Item> {
        match self {
            Self::List(list) => list.next(),
            Self::Tree(tree) => tree.next(),
        }
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        match self {
            Self::List(list) => list.size_hint(),
            Self::Tree(tree) => tree.size_hint(),
        }
    }
}

impl<L: DoubleEndedIterator, T: DoubleEndedIterator<Item = L::Item>> DoubleEndedIterator
    for Walk<L, T>
{
    fn next_back(&mut self) -> Option<L::Item> {
        match self {
            Self::List(list) => list.next_back(),
            Self::Tree(tree) => tree.next_back(),
        }
    }
}

impl<L: ExactSizeIterator, T: ExactSizeIterator<Item = L::Item>> ExactSizeIterator for Walk<L, T> {}

type Pairs<I, Pair> = std::iter::Map<I, fn(<I as Iterator>::Item) -> Pair>;
pub type Iter<'m, V> =
    Walk<Pairs<slice::Iter<'m, (String, V)>, (&'m String, &'m V)>, btree_map::Iter<'m, String, V>>;
pub type IterMut<'m, V> = Walk<
    Pairs<slice::IterMut<'m, (String, V)>, (&'m String, &'m mut V)>,
    btree_map::IterMut<'m, String, V>,
>;

impl<V> NameMap<V> {
    pub fn iter(&self) -> Iter<'_, V> {
        let list: &[_] = match self.0.as_deref() {
            Some(Entries::Tree(tree)) => return Walk::Tree(tree.iter()),
            Some(Entries::List(list)) => list,
            None => &[],
        };
        Walk::List(list.iter().map(|(name, value)| (name, value)))
    }

    pub fn keys(&self) -> impl DoubleEndedIterator<Item = &String> + ExactSizeIterator + Clone {
        self.iter().map(|(name, _)| name)
    }

    pub fn values(&self) -> impl DoubleEndedIterator<Item = &V> + ExactSizeIterator + Clone {
        self.iter().map(|(_, value)| value)
    }
}

impl<V: Clone> NameMap<V> {
    pub fn iter_mut(&mut self) -> IterMut<'_, V> {
        let list: &mut [_] = match self.0.as_mut().map(Arc::make_mut) {
            Some(Entries::Tree(tree)) => return Walk::Tree(tree.iter_mut()),
            Some(Entries::List(list)) => list,
            None => &mut [],
        };
        Walk::List(list.iter_mut().map(|(name, value)| (name, value)))
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut V> {
        self.iter_mut().map(|(_, value)| value)
    }

    pub fn into_keys(self) -> impl Iterator<Item = String> {
        self.into_iter().map(|(name, _)| name)
    }

    pub fn into_values(self) -> impl Iterator<Item = V> {
        self.into_iter().map(|(_, value)| value)
    }
}

impl<V: Clone> IntoIterator for NameMap<V> {
    type Item = (String, V);
    type IntoIter = Walk<vec::IntoIter<(String, V)>, btree_map::IntoIter<String, V>>;

    fn into_iter(self) -> Self::IntoIter {
        match self.0.map(Arc::unwrap_or_clone) {
            Some(Entries::Tree(tree)) => Walk::Tree(tree.into_iter()),
            Some(Entries::List(list)) => Walk::List(list.into_iter()),
            None => Walk::List(vec::IntoIter::default()),
        }
    }
}

impl<'m, V> IntoIterator for &'m NameMap<V> {
    type Item = (&'m String, &'m V);
    type IntoIter = Iter<'m, V>;

    fn into_iter(self) -> Iter<'m, V> {
        self.iter()
    }
}

impl<'m, V: Clone> IntoIterator for &'m mut NameMap<V> {
    type Item = (&'m String, &'m mut V);
    type IntoIter = IterMut<'m, V>;

    fn into_iter(self) -> IterMut<'m, V> {
        self.iter_mut()
    }
}
