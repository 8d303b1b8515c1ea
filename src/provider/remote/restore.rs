//! Puts back into a provider's answer the contents that assets were sent without.

use std::collections::HashMap;

use crate::model::{PropertyMap, Value};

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

    #[test]
    fn an_asset_gets_its_contents_back_unless_its_hash_changed() {
        let asset = |hash: &str, text: Option<&str>| -> Value {
            let source = text.map(|text| AssetSource::Text(text.into()));
            Asset { hash: Some(hash.into()), source }.into()
        };
        let map = |a, b| PropertyMap::from([("a".into(), a), ("b".into(), b)]);
        let sent = PropertyMap::from([("code".into(), asset("1", Some("x")))]);
        let mut answer = map(Value::secret(asset("1", None)), asset("2", None));
        restore_assets(&mut answer, [&sent].into_iter());
        assert_eq!(answer, map(Value::secret(asset("1", Some("x"))), asset("2", None)));
    }
}
