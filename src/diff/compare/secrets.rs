//! Compares values of which at least one is secret. Both are masked whole, keys too.

use std::collections::HashMap;

use super::{Comparer, Place, Sides, sign, unknown};
use crate::diff::item::{Item, Kind};
use crate::diff::tree::{Body, Label, Node};
use crate::diff::{Sign, Span, Tone};
use crate::model::MASK;

impl Comparer<'_> {
    pub(super) fn secret(&self, label: Label, sides: Sides, place: &Place) -> Option<Node> {
        let opened = sides.map(|side| side.map(Item::opened));
        let is_sealed = opened.iter().flatten().any(|item| item.is_secret());
        let mut node = if self.reveals(place) && !is_sealed {
            self.node(label, opened, place)?
        } else {
            Node { masked: true, ..whole(label, sign(sides), opened)? }
        };
        let marking = match sides {
            [_, Some(new)] if is_unknown(new) => None,
            [Some(old), Some(_)] if !old.is_secret() => Some("now secret"),
            [Some(_), Some(new)] if !new.is_secret() => Some("no longer secret"),
            _ => None,
        };
        if let Some(marking) = marking {
            node.sign = Sign::Update;
            node.notes.push(marking.into());
        }
        node.item = Some(sides[1].or(sides[0])?.to_secret());
        Some(node)
    }
}

fn is_unknown(item: &Item) -> bool {
    matches!(item.opened().kind, Kind::Unknown)
}

fn whole(label: Label, sign: Sign, opened: Sides) -> Option<Node> {
    let mask = |item: &Item| {
        if is_unknown(item) { unknown() } else { vec![Span::new(MASK, Tone::Secret)] }
    };
    Some(match (sign, opened) {
        (Sign::Update, [Some(old), Some(new)]) => {
            Node::new(label, sign, Body::Both([mask(old), mask(new)]))
                .noting(describe_change(old, new))
        }
        (_, [old, new]) => Node::new(label, sign, Body::One(mask(new.or(old)?))),
    })
}

/// All that can be said of two secrets without showing either.
fn describe_change(old: &Item, new: &Item) -> String {
    match (&old.kind, &new.kind) {
        (_, Kind::Unknown) => "might change".into(),
        (Kind::Sealed(old), Kind::Sealed(new)) if old.mask_number().is_some() => {
            if old.mask_number() == new.mask_number() { "same value" } else { "changed" }.into()
        }
        // Equal values encrypt differently each time.
        (Kind::Sealed(_), _) | (_, Kind::Sealed(_)) => "still encrypted, may be the same".into(),
        _ if old.hash == new.hash => "same value".into(),
        (Kind::Map(old), Kind::Map(new)) => {
            let mut entries: HashMap<&str, [Option<u64>; 2]> = HashMap::new();
            for (side, map) in [old, new].into_iter().enumerate() {
                for (key, item) in map.iter() {
                    entries.entry(key).or_default()[side] = Some(item.hash);
                }
            }
            let changed = entries.values().filter(|[old, new]| old != new).count();
            match entries.len() {
                1 => "changed".into(),
                all => format!("{changed} of {all} entries changed"),
            }
        }
        _ => "changed".into(),
    }
}
