//! Compares the inputs of two resources, apart from what follows from their names.

use crate::diff::item::{Item, hash_of};
use crate::model::{PropertyMap, Resource, Step, Urn, Value};

const GENERATED: &str = "\0generated";

/// Equal for two records of one type and provider with equal inputs. An input that comes from
/// resources for which `former` has a URN counts by those, since its new value is not known yet.
pub fn fingerprint<'r>(record: &'r Resource, former: impl Fn(&'r Urn) -> Option<&'r Urn>) -> u64 {
    let input = |(key, value): (&'r String, &Value)| {
        let sources = record.property_dependencies.get(key).into_iter().flatten();
        let mut sources: Vec<_> = sources.filter_map(&former).collect();
        sources.sort();
        if sources.is_empty() {
            (key, Item::of(&without_name(value, record.urn.name())).hash)
        } else {
            (key, hash_of(sources))
        }
    };
    let inputs: Vec<_> = visible(&record.inputs).map(input).collect();
    let provider =
        record.provider.as_ref().map(|it| &it.urn).filter(|urn| !urn.is_default_provider());
    hash_of((&record.type_token, provider.map(|urn| former(urn).unwrap_or(urn)), inputs))
}

/// Whether the program gives the resource anything but its name.
pub fn has_substance(create: &Step) -> bool {
    let is_given =
        |value: &Value| without_name(value, create.urn().name()).as_str() != Some(GENERATED);
    create.given_inputs().is_some_and(|inputs| visible(inputs).any(|(_, value)| is_given(value)))
}

/// Whether the two have the same `name`, and agree in most other inputs.
pub fn is_mostly_alike(old: &Resource, new: &Resource) -> bool {
    let agree = |key: &str| {
        let [was, now] = [old, new].map(|record| {
            without_name(record.inputs.get(key).unwrap_or(&Value::Null), record.urn.name())
        });
        now.contains_unknown() || Item::of(&was).hash == Item::of(&now).hash
    };
    let added = visible(&new.inputs).filter(|(key, _)| !old.inputs.contains_key(key));
    let keys: Vec<_> = visible(&old.inputs).chain(added).map(|(key, _)| key).collect();
    agree("name") && keys.iter().filter(|key| agree(key)).count() * 2 > keys.len()
}

/// Components tend to start their children's names with their own.
pub fn local_name(record: &Resource) -> &str {
    let name = record.urn.name();
    let rest = record.parent.as_ref().and_then(|parent| name.strip_prefix(parent.name()));
    rest.map_or(name, |rest| rest.trim_start_matches(['-', '_', '.', '/']))
}

fn visible(inputs: &PropertyMap) -> impl Iterator<Item = (&String, &Value)> {
    inputs.iter().filter(|(key, value)| !key.starts_with("__") && !value.is_null())
}

/// With one mark in the place of each name that a provider has generated from `name`.
fn without_name(value: &Value, name: &str) -> Value {
    let Value::String(text) = value else {
        return value.map_children(&mut |child| without_name(child, name));
    };
    let starts_with_name =
        text.get(..name.len()).is_some_and(|start| start.eq_ignore_ascii_case(name));
    if !starts_with_name {
        return value.clone();
    }
    let suffix = text[name.len()..].trim_start_matches('-').trim_end_matches(".fifo");
    let is_random =
        matches!(suffix.len(), 7 | 8) && suffix.bytes().all(|it| it.is_ascii_hexdigit());
    if is_random { GENERATED.into() } else { value.clone() }
}
