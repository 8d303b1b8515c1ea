//! What a plan changes, leaf by leaf, at the paths that the program wrote.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::{ChangeKind, PropertyChange, PropertyPath, Segment};
use crate::provider::terraform::values::{Datum, Field, Type};

/// The same place in the state and the config, before and after.
#[derive(Clone, Copy)]
pub struct Sides<'a> {
    pub prior: &'a Datum,
    pub planned: &'a Datum,
    pub old_config: &'a Datum,
    pub config: &'a Datum,
}

impl<'a> Sides<'a> {
    fn map(self, step: impl Fn(&'a Datum) -> &'a Datum) -> Self {
        let Self { prior, planned, old_config, config } = self;
        Self {
            prior: step(prior),
            planned: step(planned),
            old_config: step(old_config),
            config: step(config),
        }
    }

    /// Whether the program says anything about this place, now or before.
    fn is_mentioned(self) -> bool {
        !self.config.is_blank() || !self.old_config.is_blank()
    }
}

/// Empty exactly if the plan changes nothing. `forcing` are the paths that force a replacement.
pub fn changes(ty: &Type, sides: Sides<'_>, forcing: &[PropertyPath]) -> Vec<PropertyChange> {
    let mut walk = Walk::default();
    walk.value(ty, sides, &PropertyPath::default());
    for path in forcing {
        let related = |c: &PropertyChange| path.contains(&c.path) || c.path.contains(path);
        if !walk.changes.iter().any(related) {
            walk.report(path, ChangeKind::Update);
        }
        for change in &mut walk.changes {
            change.forces_replace |= related(change);
        }
    }
    if walk.changes.is_empty() {
        // The provider wants to change something of its own accord.
        for field in ty.object().into_iter().flat_map(|object| &object.fields) {
            let sides = sides.map(|datum| datum.get(&field.name));
            if !sides.planned.same_as(sides.prior, &field.ty) {
                walk.report(&PropertyPath::key(&field.property), ChangeKind::Update);
            }
        }
    }
    walk.changes
}

#[derive(Default)]
struct Walk {
    changes: Vec<PropertyChange>,
    /// Inside a set, where an index only means something among the old inputs.
    among_inputs: bool,
}

impl Walk {
    fn report(&mut self, path: &PropertyPath, kind: ChangeKind) {
        let path = path.clone();
        let input_diff = self.among_inputs;
        self.changes.push(PropertyChange { path, kind, forces_replace: false, input_diff });
    }

    fn value(&mut self, ty: &Type, sides: Sides<'_>, path: &PropertyPath) {
        if sides.planned.same_as(sides.prior, ty) {
            return;
        }
        match (ty, sides.prior, sides.planned) {
            (_, Datum::Typed(_), Datum::Typed(typed)) => {
                self.value(&typed.0, sides.map(untyped), path);
            }
            (Type::Set(item), Datum::List(_), Datum::List(_)) => self.set(item, sides, path),
            (_, Datum::List(old), Datum::List(new)) => {
                for at in 0..old.len().max(new.len()) {
                    let ty = ty.at(at).unwrap_or(&Type::Dynamic);
                    self.value(ty, sides.map(|list| list.at(at)), &path.child(Segment::Index(at)));
                }
            }
            (_, Datum::Map(old), Datum::Map(new)) => {
                for key in BTreeSet::from_iter(old.keys().chain(new.keys())) {
                    let sides = sides.map(|map| map.get(key));
                    if let Type::Object(object) = ty
                        && let Some(field) = object.field(key)
                    {
                        self.field(field, sides, path);
                    } else {
                        let ty = ty.under(key).unwrap_or(&Type::Dynamic);
                        self.value(ty, sides, &path.child(Segment::Key(key.clone())));
                    }
                }
            }
            _ => self.leaf(sides, path),
        }
    }

    fn field(&mut self, field: &Field, sides: Sides<'_>, parent: &PropertyPath) {
        let path = parent.child(Segment::Key(field.property.clone()));
        if field.computed && !sides.is_mentioned() {
            // A consequence of some other change.
        } else if field.flattened {
            let only = |list| if let &Datum::List(_) = list { Datum::at(list, 0) } else { list };
            self.value(field.visible_type(), sides.map(only), &path);
        } else {
            self.value(&field.ty, sides, &path);
        }
    }

    fn leaf(&mut self, sides: Sides<'_>, path: &PropertyPath) {
        let Sides { prior, planned, config, .. } = sides;
        let is_noise = *planned == Datum::Unknown || prior.is_zero() && planned.is_zero();
        if is_noise && !sides.is_mentioned() || prior.is_blank() && planned.is_blank() {
            return;
        }
        let kind = match (prior, config) {
            (Datum::Null, _) => ChangeKind::Add,
            (_, Datum::Null) => ChangeKind::Delete,
            _ if prior.is_blank() && sides.old_config.is_null() => ChangeKind::Add,
            _ => ChangeKind::Update,
        };
        self.report(path, kind);
    }

    /// A set's items have no place, so each that came or went is shown where the program has it.
    /// One that went and one that came at the same place are one item that was edited.
    fn set(&mut self, ty: &Type, sides: Sides<'_>, path: &PropertyPath) {
        let outer = self.among_inputs;
        // By place: the item's index in the prior state, and whether the old config has it.
        let mut gone = BTreeMap::<usize, Vec<(usize, bool)>>::new();
        for (index, place) in missing(ty, sides.prior, sides.planned, sides.old_config) {
            gone.entry(place.unwrap_or(index)).or_default().push((index, place.is_some()));
        }
        let mut came = missing(ty, sides.planned, sides.prior, sides.config);
        // An item that the program left alone may differ in what the provider computes for it.
        came.retain(|&(_, place)| {
            let (Some(place), Some(_)) = (place, ty.object()) else { return true };
            for (at, items) in &mut gone {
                let is_configured = matches!(items.first(), Some((_, true)));
                if is_configured && sides.config.at(place).same_as(sides.old_config.at(*at), ty) {
                    items.remove(0);
                    return false;
                }
            }
            true
        });
        for (index, place) in came {
            let place = place.unwrap_or(index);
            let path = path.child(Segment::Index(place));
            let Some((old, configured)) = gone.get_mut(&place).and_then(Vec::pop) else {
                self.among_inputs = outer;
                self.report(&path, ChangeKind::Add);
                continue;
            };
            self.among_inputs = configured;
            let prior = sides.prior.at(old);
            let planned = sides.planned.at(index);
            self.value(ty, Sides { prior, planned, ..sides.map(|set| set.at(place)) }, &path);
        }
        for (place, items) in gone {
            for (_, configured) in items {
                self.among_inputs = configured;
                self.report(&path.child(Segment::Index(place)), ChangeKind::Delete);
            }
        }
        self.among_inputs = outer;
    }
}

fn untyped(datum: &Datum) -> &Datum {
    if let Datum::Typed(typed) = datum { &typed.1 } else { datum }
}

/// The index of each item of `set` that `other` lacks, with its index in the config it came from.
fn missing(ty: &Type, set: &Datum, other: &Datum, config: &Datum) -> Vec<(usize, Option<usize>)> {
    let others: BTreeSet<_> = other.items().iter().map(|item| item.canonical(ty)).collect();
    let configured = || config.items().iter().enumerate();
    let exact: BTreeMap<_, _> = configured().map(|(at, item)| (item, at)).collect();
    let place = |item| {
        let found = exact.get(item).copied();
        if found.is_some() || ty.object().is_none() {
            return found;
        }
        let fitting = configured().filter_map(|(at, config)| Some((fit(config, item)?, at)));
        fitting.max().map(|(_, at)| at)
    };
    let items = set.items().iter().enumerate();
    items
        .filter(|(_, item)| !others.contains(&item.canonical(ty)))
        .map(|(at, item)| (at, place(item)))
        .collect()
}

/// How many of a config's values a state has, if it has them all.
pub(super) fn fit(config: &Datum, state: &Datum) -> Option<usize> {
    match config {
        _ if config.is_blank() => Some(0),
        Datum::Map(map) => map.iter().map(|(key, item)| fit(item, state.get(key))).sum(),
        Datum::List(items) if items.len() == state.items().len() => {
            items.iter().map(|item| state.items().iter().filter_map(|s| fit(item, s)).max()).sum()
        }
        _ if config == state => Some(1),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value as Json, json};

    use super::*;
    use crate::provider::terraform::values::samples::{firewall, state};

    /// One line for each change: its sign, its path, and `<` if the old value is an input.
    fn shown([old_config, config, prior, planned]: [Json; 4], forcing: &[&str]) -> Vec<String> {
        let [old_config, config, prior, planned] = &[old_config, config, prior, planned].map(state);
        let forcing: Vec<_> = forcing.iter().map(|path| path.parse().unwrap()).collect();
        let found = changes(&firewall(), Sides { prior, planned, old_config, config }, &forcing);
        let line = |change: &PropertyChange| {
            let sign = ["+", "~", "-"][change.kind as usize];
            let input = if change.input_diff { " <" } else { "" };
            format!("{sign}{}{input}{}", change.path, if change.forces_replace { " !" } else { "" })
        };
        found.iter().map(line).collect()
    }

    #[test]
    fn leaves_are_reported_and_consequences_are_not() {
        let old = json!({"name": "a", "tags": {"x": "1", "y": "2"}, "login": [{"user_name": "u"}]});
        let new = json!({"name": "b", "tags": {"x": "3", "z": "4"}, "login": [{"user_name": "v"}]});
        let (mut prior, mut planned) = (old.clone(), new.clone());
        prior["id"] = json!("1");
        prior["enabled"] = json!(false);
        planned["id"] = json!("?");
        assert_eq!(
            shown([old, new, prior, planned], &["name"]),
            ["~login.userName", "~name !", "~tags.x", "-tags.y", "+tags.z"]
        );
    }

    #[test]
    fn an_edited_set_item_is_shown_where_the_program_has_it() {
        let old = json!({"rule": [{"port": 80, "note": "web"}, {"port": 22}]});
        let new = json!({"rule": [{"port": 8080, "note": "web"}, {"port": 22}, {"port": 443}]});
        let prior = json!({"rule": [{"port": 22, "rule_id": "a"}, {"port": 80, "note": "web", "rule_id": "b"}]});
        let planned = json!({"rule": [
            {"port": 22, "rule_id": "?"}, {"port": 443, "rule_id": "?"},
            {"port": 8080, "note": "web", "rule_id": "?"},
        ]});
        assert_eq!(
            shown([old, new, prior, planned], &["rules"]),
            ["+rules[2] !", "~rules[0].port < !"]
        );
    }

    #[test]
    fn a_set_in_another_order_is_no_change_and_a_removed_item_is_one() {
        let set = |items: &[&str]| json!({"address": items});
        let (ab, ba) = (set(&["a", "b"]), set(&["b", "a"]));
        assert_eq!(shown([ab.clone(), ba.clone(), ab.clone(), ba.clone()], &[]), [""; 0]);
        assert_eq!(shown([ba, set(&["a"]), ab, set(&["a"])], &[]), ["-addresses[0] <"]);
    }

    #[test]
    fn a_change_that_only_the_provider_wants_is_still_reported() {
        let (prior, planned) = (json!({"zone": "a"}), json!({"zone": "?"}));
        assert_eq!(shown([json!({}), json!({}), prior, planned], &[]), ["~zone"]);
    }
}
