//! The state that Terraform proposes to a provider: the config, with computed values carried over.

use std::collections::BTreeMap;

use super::sets::pair;
use crate::model::Segment;
use crate::provider::terraform::values::{Datum, Field, Form, Object, Type};

pub fn propose(object: &Object, prior: &Datum, config: &Datum) -> Datum {
    if !matches!(config, Datum::Map(_)) {
        return config.clone();
    }
    let field = |field: &Field| {
        (field.name.clone(), propose_field(field, prior.get(&field.name), config.get(&field.name)))
    };
    Datum::Map(object.fields.iter().map(field).collect())
}

/// The object in a block or a nested attribute, whose fields can be computed.
fn nested_object(field: &Field) -> Option<&Object> {
    if field.form == Form::Attribute { None } else { field.ty.object() }
}

fn propose_field(field: &Field, prior: &Datum, config: &Datum) -> Datum {
    let inner = nested_object(field);
    if field.computed && config.is_null() {
        let removed = field.optional && inner.is_some() && was_configured(&field.ty, prior);
        return if removed { Datum::Null } else { prior.clone() };
    }
    let Some(object) = inner else { return config.clone() };
    match (&field.ty, config) {
        (Type::List(_), Datum::List(items)) => Datum::List(
            items
                .iter()
                .enumerate()
                .map(|(at, item)| propose(object, prior.at(at), item))
                .collect(),
        ),
        (Type::Set(_), Datum::List(items)) => {
            let mut unused: Vec<_> = prior.items().iter().collect();
            let paired = |item| {
                let partner = unused.iter().position(|prior| could_come_from(object, prior, item));
                propose(object, partner.map_or(&Datum::Null, |at| unused.remove(at)), item)
            };
            Datum::List(items.iter().map(paired).collect())
        }
        (Type::Map(_), Datum::Map(map)) => Datum::Map(BTreeMap::from_iter(
            map.iter().map(|(key, item)| (key.clone(), propose(object, prior.get(key), item))),
        )),
        _ => propose(object, prior, config),
    }
}

/// Whether a value holds something that only a config can have put there.
fn was_configured(ty: &Type, prior: &Datum) -> bool {
    match (ty, prior) {
        (Type::Object(object), _) => object.fields.iter().any(|field| {
            let value = prior.get(&field.name);
            !value.is_null()
                && (!field.computed
                    || field.form != Form::Attribute && was_configured(&field.ty, value))
        }),
        (Type::Map(item), Datum::Map(map)) => map.values().any(|value| was_configured(item, value)),
        _ => ty.item().is_some_and(|ty| prior.items().iter().any(|item| was_configured(ty, item))),
    }
}

/// Whether the two differ only in computed attributes that the config leaves out.
fn could_come_from(object: &Object, prior: &Datum, config: &Datum) -> bool {
    object.fields.iter().all(|field| {
        let (prior, config) = (prior.get(&field.name), config.get(&field.name));
        match (nested_object(field), &field.ty, prior, config) {
            (.., Datum::Null) if field.computed => true,
            (Some(inner), Type::Object(_), Datum::Map(_), Datum::Map(_)) => {
                could_come_from(inner, prior, config)
            }
            (Some(inner), Type::List(_), Datum::List(old), Datum::List(new)) => {
                old.len() == new.len()
                    && old.iter().zip(new).all(|(o, n)| could_come_from(inner, o, n))
            }
            (Some(inner), Type::Map(_), Datum::Map(old), Datum::Map(new)) => {
                old.keys().eq(new.keys())
                    && old.values().zip(new.values()).all(|(o, n)| could_come_from(inner, o, n))
            }
            _ => prior.same_as(config, &field.ty),
        }
    })
}

#[derive(Clone, Copy, PartialEq)]
pub enum Target {
    Config,
    /// Older providers do not take a plan from the config alone.
    Plan,
}

/// Puts what the cloud has at a Pulumi path into `datum`, so that drift there is no change.
pub fn ignore_changes(
    ty: &Type,
    datum: &mut Datum,
    prior: &Datum,
    path: &[Segment],
    target: Target,
) {
    let Some((segment, rest)) = path.split_first() else {
        return datum.clone_from(prior);
    };
    let selects =
        |key: &str| segment.is_wildcard() || matches!(segment, Segment::Key(k) if k == key);
    match (ty, &mut *datum) {
        (Type::Object(object), Datum::Map(map)) => {
            for field in object.fields.iter().filter(|f| f.is_input() && selects(&f.property)) {
                let Some(datum) = map.get_mut(&field.name) else { continue };
                let prior = prior.get(&field.name);
                match datum {
                    // Its prior value is proposed anyway, and may conflict with another attribute.
                    Datum::Null if field.computed => {}
                    _ if field.write_only => {}
                    Datum::List(items) if field.flattened && !rest.is_empty() => {
                        if !prior.at(0).is_null() {
                            for item in items {
                                ignore_changes(
                                    field.visible_type(),
                                    item,
                                    prior.at(0),
                                    rest,
                                    target,
                                );
                            }
                        }
                    }
                    _ => ignore_changes(&field.ty, datum, prior, rest, target),
                }
                if target == Target::Config && field.form != Form::Attribute {
                    drop_computed(&field.ty, datum);
                }
            }
        }
        (Type::Map(item), Datum::Map(_) | Datum::Null) => {
            let keys = prior.keys().chain(datum.keys()).filter(|key| selects(key));
            for key in keys.cloned().collect::<Vec<_>>() {
                let mut value = datum.get(&key).clone();
                ignore_changes(item, &mut value, prior.get(&key), rest, target);
                if let Datum::Map(map) = datum {
                    if value.is_null() {
                        map.remove(&key);
                    } else {
                        map.insert(key, value);
                    }
                } else if !value.is_null() {
                    *datum = Datum::Map([(key, value)].into());
                }
            }
        }
        (Type::List(item), Datum::List(items)) => {
            for (at, (datum, prior)) in items.iter_mut().zip(prior.items()).enumerate() {
                if segment.is_wildcard() || *segment == Segment::Index(at) {
                    ignore_changes(item, datum, prior, rest, target);
                }
            }
        }
        // An index means something in the program's order only, which a plan has not kept.
        (Type::Set(item), Datum::List(items))
            if !rest.is_empty() && (segment.is_wildcard() || target == Target::Config) =>
        {
            let partners = pair(item, prior.items(), items, &[path]).partners;
            for (at, (datum, partner)) in items.iter_mut().zip(partners).enumerate() {
                if let Some(partner) = partner
                    && (segment.is_wildcard() || *segment == Segment::Index(at))
                {
                    ignore_changes(item, datum, prior.at(partner), rest, target);
                }
            }
        }
        _ => {}
    }
}

/// A config may not hold what only the provider sets.
fn drop_computed(ty: &Type, datum: &mut Datum) {
    datum.for_each_field(ty, &mut |field, value| {
        if !field.is_input() {
            *value = Datum::Null;
        } else if field.form != Form::Attribute {
            drop_computed(&field.ty, value);
        }
    });
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::PropertyPath;
    use crate::provider::terraform::values::samples::{firewall, state};

    #[test]
    fn computed_values_are_kept_and_follow_their_set_item() {
        let prior = state(json!({
            "id": "1", "zone": "a", "enabled": true,
            "rule": [{"port": 22, "rule_id": "r22"}, {"port": 80, "rule_id": "r80"}],
        }));
        let config = state(json!({"name": "?", "rule": [{"port": 80}, {"port": 443}]}));
        let expected = state(json!({
            "id": "1", "zone": "a", "name": "?", "rule": [{"port": 80, "rule_id": "r80"}, {"port": 443}],
        }));
        assert_eq!(propose(firewall().object().unwrap(), &prior, &config), expected);
    }

    #[test]
    fn a_nested_attribute_that_the_program_dropped_is_not_kept() {
        let inner = Type::Object(Object::new(vec![Field::new("size", Type::String)]));
        let disk = Field { form: Form::Nested, computed: true, ..Field::new("disk", inner) };
        let prior = |size| Datum::Map([("size".to_owned(), size)].into());
        let set = prior(Datum::String("big".into()));
        assert_eq!(propose_field(&disk, &set, &Datum::Null), Datum::Null);
        assert_eq!(propose_field(&disk, &prior(Datum::Null), &Datum::Null), prior(Datum::Null));
    }

    #[test]
    fn ignored_paths_take_the_value_that_the_cloud_has() {
        let prior = state(json!({
            "zone": "a", "tags": {"owner": "ops", "tier": "1"}, "login": [{"user_name": "old"}],
            "rule": [{"port": 22, "rule_id": "r22"}],
        }));
        let mut config =
            state(json!({"tags": {"tier": "2", "new": "x"}, "login": [{"user_name": "new"}]}));
        for path in ["zone", "tags.owner", "tags.new", "login.userName", "rules"] {
            let path: PropertyPath = path.parse().unwrap();
            ignore_changes(&firewall(), &mut config, &prior, &path.0, Target::Config);
        }
        let expected = json!({
            "tags": {"owner": "ops", "tier": "2"}, "login": [{"user_name": "old"}], "rule": [{"port": 22}],
        });
        assert_eq!(config, state(expected));
    }

    #[test]
    fn an_ignored_path_into_a_set_follows_the_item() {
        let prior = state(json!({"rule": [
            {"port": 22, "note": "ssh", "rule_id": "a"}, {"port": 80, "note": "web", "rule_id": "b"},
        ]}));
        let mut config = state(json!({"rule": [{"port": 443}, {"port": 80}, {"port": 22}]}));
        let path: PropertyPath = "rules[*].note".parse().unwrap();
        ignore_changes(&firewall(), &mut config, &prior, &path.0, Target::Config);
        let rules =
            json!([{"port": 443}, {"port": 80, "note": "web"}, {"port": 22, "note": "ssh"}]);
        assert_eq!(config, state(json!({"rule": rules})));
    }
}
