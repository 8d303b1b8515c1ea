//! Puts back into a provider's answer what was left out of the request.

use std::collections::HashMap;

use crate::model::{PropertyMap, Value};

/// For a provider that knows nothing of secrets. Maps are matched key by key. Anything else has no
/// reliable counterpart inside, so all of it becomes secret.
pub(super) fn restore_secrets(answer: &mut PropertyMap, sent: &PropertyMap) {
    for (key, answered) in answer {
        match (answered, sent.get(key)) {
            (Value::Object(answered), Some(Value::Object(sent))) => restore_secrets(answered, sent),
            (answered, Some(sent)) if sent.contains_secret() => conceal(answered),
            _ => {}
        }
    }
}

pub(super) fn conceal_all(answer: &mut PropertyMap) {
    answer.values_mut().for_each(conceal);
}

fn conceal(value: &mut Value) {
    *value = Value::secret(std::mem::take(value));
}

/// Gives each asset and archive that came back as a bare hash the contents that it was sent without.
pub(super) fn restore_assets<'a>(
    answer: &mut PropertyMap,
    sent: impl Iterator<Item = &'a PropertyMap>,
) {
    let is_bare = |value: &Value| identity(value).is_some_and(|(_, whole)| !whole);
    if !answer.values().any(|value| value.any(&mut |value| is_bare(value))) {
        return;
    }
    let mut originals = HashMap::new();
    for value in sent.flat_map(PropertyMap::values) {
        value.any(&mut |value| {
            if let Some((key, true)) = identity(value) {
                originals.insert(key, value.clone());
            }
            false
        });
    }
    for value in answer.values_mut() {
        *value = filled(value, &originals);
    }
}

/// Whether it is an archive, and its hash.
type Key = (bool, String);

/// The key of an asset or archive, and whether it has its contents.
fn identity(value: &Value) -> Option<(Key, bool)> {
    match value {
        Value::Asset(asset) => Some(((false, asset.hash.clone()?), asset.source.is_some())),
        Value::Archive(archive) => Some(((true, archive.hash.clone()?), archive.source.is_some())),
        _ => None,
    }
}

fn filled(value: &Value, originals: &HashMap<Key, Value>) -> Value {
    match identity(value) {
        Some((key, false)) => originals.get(&key).unwrap_or(value).clone(),
        _ => value.map_children(&mut |child| filled(child, originals)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Asset, AssetSource};

    fn map<const N: usize>(entries: [(&str, Value); N]) -> PropertyMap {
        entries.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()
    }

    #[test]
    fn secrecy_comes_back_by_key_and_covers_whole_lists() {
        let inner = |password| map([("password", password), ("user", "me".into())]).into();
        let sent =
            map([("db", inner(Value::secret("p"))), ("keys", vec![Value::secret("k")].into())]);
        let keys = Value::from(vec![Value::from("other"), "k".into()]);
        let mut answer = map([("db", inner("p".into())), ("keys", keys.clone()), ("id", 1.into())]);
        restore_secrets(&mut answer, &sent);
        assert_eq!(
            answer,
            map([
                ("db", inner(Value::secret("p"))),
                ("keys", Value::secret(keys)),
                ("id", 1.into())
            ])
        );
    }

    #[test]
    fn an_asset_gets_its_contents_back_unless_its_hash_changed() {
        let asset = |hash: &str, text: Option<&str>| -> Value {
            let source = text.map(|text| AssetSource::Text(text.into()));
            Asset { hash: Some(hash.into()), source }.into()
        };
        let sent = map([("code", asset("1", Some("x")))]);
        let mut answer = map([("a", Value::secret(asset("1", None))), ("b", asset("2", None))]);
        restore_assets(&mut answer, [&sent].into_iter());
        assert_eq!(
            answer,
            map([("a", Value::secret(asset("1", Some("x")))), ("b", asset("2", None))])
        );
    }
}
