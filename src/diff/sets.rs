//! Finds the lists that are sets, in which an item that only moved is no change.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet, VecDeque};

use super::align::MOST_WEIGHED;
use super::item::{Item, Kind, hash_of};
use super::marks::{Mark, Marked, Marks};
use crate::model::{
    ChangeKind, PropertyChange, PropertyMap, PropertyPath, Resource, Segment, Value,
};

/// The output in which the Terraform bridge describes a state.
const STATE_DELTA: &str = "__pulumi_raw_state_delta";

/// Marks the sets that the Terraform bridge has noted in a record.
pub(super) fn mark_recorded(marks: &mut Marks, record: &Resource) {
    if let Some(delta) = record.outputs.get(STATE_DELTA) {
        mark_in_delta(marks, delta, &PropertyPath::default());
    }
}

fn mark_in_delta(marks: &mut Marks, delta: &Value, path: &PropertyPath) {
    for (kind, members) in entries(delta) {
        for (member, value) in entries(members) {
            match (kind.as_str(), member.as_str()) {
                ("arr", "set") => marks.add(path, Mark::Unordered),
                ("plu", "i") => mark_in_delta(marks, value, path),
                ("obj", "ps") | ("arr" | "map", "el") => {
                    for (key, below) in entries(value) {
                        let key = if kind == "obj" { key.as_str() } else { "*" };
                        mark_in_delta(marks, below, &path.child(Segment::Key(key.to_owned())));
                    }
                }
                _ => {}
            }
        }
    }
}

fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.reveal().as_object().into_iter().flatten()
}

/// Marks the lists in which a provider that reports its changes in detail reported none of the
/// items that are on both sides.
pub(super) fn mark_reported(
    marks: &mut Marks,
    records: [&Resource; 2],
    changes: &[PropertyChange],
) {
    if changes.iter().any(|change| !change.input_diff || change.path.0.len() > 1) {
        let [old, new] = records.map(|record| &record.inputs);
        mark_entries(marks, [old, new], &Vec::from_iter(changes), &PropertyPath::default());
    }
}

/// `changes` are those below `path`.
fn mark_entries(
    marks: &mut Marks,
    [old, new]: [&PropertyMap; 2],
    changes: &[&PropertyChange],
    path: &PropertyPath,
) {
    let by_child = by_child(changes, path);
    for (key, new) in new {
        let Some(old) = old.get(key).filter(|old| *old != new) else { continue };
        let segment = Segment::Key(key.clone());
        let changes = by_child.get(&segment).map_or(&[][..], Vec::as_slice);
        mark_value(marks, [old, new], changes, &path.child(segment));
    }
}

fn mark_value(
    marks: &mut Marks,
    sides: [&Value; 2],
    changes: &[&PropertyChange],
    path: &PropertyPath,
) {
    if changes.iter().any(|change| change.path == *path) {
        return;
    }
    let (old, new) = match sides {
        [Value::Object(old), Value::Object(new)] => {
            return mark_entries(marks, [old, new], changes, path);
        }
        [Value::Array(old), Value::Array(new)] => (old, new),
        _ => return,
    };
    let hash = |item: &Value| Item::of(item).hash;
    let [before, after] = [old, new].map(|items| items.iter().map(hash).collect::<HashSet<_>>());
    let depth = path.0.len();
    let is_about_a_kept_item = |change: &&PropertyChange| match &change.path.0[depth..] {
        [Segment::Index(at)] if change.kind == ChangeKind::Delete => {
            old.get(*at).is_some_and(|item| after.contains(&hash(item)))
        }
        [Segment::Index(at), ..] => new.get(*at).is_some_and(|item| before.contains(&hash(item))),
        _ => true,
    };
    if !changes.iter().any(is_about_a_kept_item) {
        marks.add(path, Mark::Unordered);
    }
    let by_child = by_child(changes, path);
    for (at, (old, new)) in old.iter().zip(new).enumerate().filter(|(_, (old, new))| old != new) {
        let changes = by_child.get(&Segment::Index(at)).map_or(&[][..], Vec::as_slice);
        mark_value(marks, [old, new], changes, &path.child(Segment::Index(at)));
    }
}

fn by_child<'c>(
    changes: &[&'c PropertyChange],
    path: &PropertyPath,
) -> HashMap<Segment, Vec<&'c PropertyChange>> {
    let mut groups = HashMap::<_, Vec<_>>::new();
    for change in changes {
        if let Some(segment) = change.path.0.get(path.0.len()) {
            groups.entry(segment.clone()).or_default().push(*change);
        }
    }
    groups
}

/// For each item of a list, a hash that the order of the sets inside it has no part in.
pub(super) fn identities(items: &[Item], list: &Marked<'_>) -> Vec<u64> {
    (0..).zip(items).map(|(at, item)| identity(item, &list.child(&Segment::Index(at)))).collect()
}

fn identity(item: &Item, marked: &Marked<'_>) -> u64 {
    match &item.kind {
        _ if !marked.leads_to(Mark::Unordered) => item.hash,
        Kind::List(items) => {
            let mut identities = identities(items, marked);
            if marked.is(Mark::Unordered) {
                identities.sort_unstable();
            }
            hash_of(identities)
        }
        Kind::Map(entries) => entries.iter().fold(0, |sum: u64, (key, item)| {
            let inner = identity(item, &marked.child(&Segment::Key(key.clone())));
            sum.wrapping_add(hash_of((key, inner)))
        }),
        _ => item.hash,
    }
}

/// The indexes of the old items, with those that stay, edited or not, put in the order of the new.
pub(super) fn order_like(
    old: &[u64],
    new: &[u64],
    likeness: impl Fn(usize, usize) -> usize,
) -> Vec<usize> {
    let mut places = HashMap::<u64, VecDeque<usize>>::new();
    for (at, identity) in old.iter().enumerate() {
        places.entry(*identity).or_default().push_back(at);
    }
    let mut partners = Vec::from_iter(new.iter().map(|it| places.get_mut(it)?.pop_front()));
    pair_edited(&mut partners, places.into_values().flatten().collect(), likeness);

    let staying = Vec::from_iter(partners.into_iter().flatten());
    let mut slots = staying.clone();
    slots.sort_unstable();
    let mut order = Vec::from_iter(0..old.len());
    for (slot, at) in slots.into_iter().zip(staying) {
        order[slot] = at;
    }
    order
}

/// Gives new items that have no partner one of the `free` old ones, the most alike first.
fn pair_edited(
    partners: &mut [Option<usize>],
    mut free: HashSet<usize>,
    likeness: impl Fn(usize, usize) -> usize,
) {
    let single = Vec::from_iter((0..partners.len()).filter(|new| partners[*new].is_none()));
    if single.len() * free.len() > MOST_WEIGHED {
        return;
    }
    let mut candidates = Vec::new();
    for new in single {
        candidates.extend(free.iter().map(|old| (Reverse(likeness(*old, new)), new, *old)));
    }
    candidates.sort_unstable();
    for (Reverse(alike), new, old) in candidates {
        // A likeness of 1 only says that both are of one kind.
        if alike > 1 && partners[new].is_none() {
            partners[new] = free.take(&old);
        }
    }
}
