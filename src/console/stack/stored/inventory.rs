//! The state's resources as a list shows them: each under its parent, in the order of their names.

use std::collections::HashMap;
use std::sync::Arc;

use crate::console::theme::text;
use crate::console::widgets::words;
use crate::diff;
use crate::model::{Resource, Scrubber, Urn};

/// What is worked out once about a resource.
pub struct Listed {
    /// What a filter looks in.
    pub words: String,
    pub name_width: usize,
    /// How many parents it has, other than the stack.
    pub depth: usize,
    /// The places of the resources that refer to it.
    pub users: Vec<usize>,
}

/// Lists every record, even of a state whose parents are missing or form a loop.
pub fn list(
    mut records: Vec<Arc<Resource>>,
    scrubber: &Scrubber,
) -> (Vec<Arc<Resource>>, Vec<Listed>) {
    records.sort_by_cached_key(|record| {
        let urn = &record.urn;
        (
            !urn.is_root_stack(),
            urn.is_default_provider(),
            words::natural_order(urn.name()),
            urn.clone(),
        )
    });
    let order = by_parent(&records);
    let records: Vec<_> = order.iter().map(|(at, _)| records[*at].clone()).collect();
    let listed = records.iter().zip(&order).map(|(record, (_, depth))| {
        let id = diff::conceal(&record.id, scrubber).to_lowercase();
        Listed {
            words: format!("{} {id} {}", words::searchable(&record.urn), flags(record)),
            name_width: text::width(record.urn.name()),
            depth: *depth,
            users: Vec::new(),
        }
    });
    let mut listed: Vec<_> = listed.collect();
    let places = places(&records);
    for (user, record) in records.iter().enumerate() {
        for used in record.needs().filter_map(|urn| places.get(urn)) {
            let users = &mut listed[*used].users;
            if users.last() != Some(&user) {
                users.push(user);
            }
        }
    }
    (records, listed)
}

/// What sets a record apart, in words that a filter finds.
pub fn flags(record: &Resource) -> String {
    let flags = [
        (record.protect, "protected"),
        (record.taint, "tainted"),
        (record.delete, "awaiting deletion"),
        (record.pending_replacement, "awaiting replacement"),
        (!record.init_errors.is_empty(), "unhealthy"),
        (record.external, "external"),
        (record.retain_on_delete, "retained"),
    ];
    flags.iter().filter(|(set, _)| *set).map(|(_, word)| *word).collect::<Vec<_>>().join(", ")
}

/// Where each live resource is.
fn places(records: &[Arc<Resource>]) -> HashMap<&Urn, usize> {
    let live = records.iter().enumerate().filter(|(_, record)| !record.delete);
    live.map(|(place, record)| (&record.urn, place)).collect()
}

/// Each record's place and depth, depth first.
fn by_parent(records: &[Arc<Resource>]) -> Vec<(usize, usize)> {
    let places = places(records);
    let mut children = vec![Vec::new(); records.len()];
    let mut tops = Vec::new();
    for (place, record) in records.iter().enumerate() {
        let parent = record.parent.as_ref().filter(|parent| !parent.is_root_stack());
        match parent.and_then(|parent| places.get(parent)) {
            Some(parent) => children[*parent].push(place),
            None => tops.push(place),
        }
    }
    let mut order = Vec::new();
    let mut seen = vec![false; records.len()];
    for top in tops.into_iter().chain(0..records.len()) {
        let mut open = vec![(top, 0)];
        while let Some((place, depth)) = open.pop() {
            if !seen[place] {
                seen[place] = true;
                order.push((place, depth));
                open.extend(children[place].iter().rev().map(|child| (*child, depth + 1)));
            }
        }
    }
    order
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn children_follow_their_parents_and_a_loop_loses_nobody() {
        let urn = |name| Urn::new("dev", "shop", "x:y:Z", name);
        let family = [("web-10", ""), ("b", "a"), ("disk", "web-2"), ("a", "b"), ("web-2", "")];
        let records = family.map(|(name, parent)| {
            Arc::new(Resource { parent: Some(urn(parent)), ..Resource::new(urn(name)) })
        });
        let (records, listed) = list(records.into(), &Scrubber::default());
        let rows: Vec<_> =
            records.iter().zip(&listed).map(|(a, b)| (a.urn.name(), b.depth)).collect();
        assert_eq!(rows, [("web-2", 0), ("disk", 1), ("web-10", 0), ("a", 0), ("b", 1)]);
        assert_eq!(listed[0].users, [1]);
    }
}
