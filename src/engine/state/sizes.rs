//! How many bytes a record takes in a checkpoint, worked out without encoding or encrypting it.

use crate::json;
use crate::model::{ArchiveSource, AssetSource, PropertyMap, Resource, Value};

/// The names of a record's fields, its flags and its times.
const RECORD: u64 = 384;
/// The map around a special value with its tag, and an asset's hash or a secret's nonce.
const TAGGED: Json = Json { bytes: 176, escapes: 16 };

pub fn of_record(record: &Resource) -> u64 {
    let texts = [&record.type_token, &record.id].into_iter();
    let texts = texts
        .chain(&record.init_errors)
        .chain(record.property_dependencies.keys())
        .chain(&record.additional_secret_outputs)
        .chain(&record.import_id)
        .chain(&record.source_position)
        .chain(record.stack_trace.iter().map(|frame| &frame.source_position))
        .chain(&record.ignore_changes)
        .chain(&record.hide_diff)
        .chain(&record.replace_on_changes);
    let urns = record.needs().chain(&record.aliases).chain(&record.view_of).chain([&record.urn]);
    let names = texts.map(String::as_str).chain(urns.map(|urn| urn.as_str()));
    let names: u64 = names.map(|name| name.len() as u64 + 4).sum();
    let values = [
        of_properties(&record.inputs),
        of_properties(&record.outputs),
        of_value(&record.replacement_trigger),
    ];
    values.into_iter().fold(RECORD + names + of_fields(&record.other), u64::saturating_add)
}

pub fn of_properties(properties: &PropertyMap) -> u64 {
    Json::of_map(properties, false).bytes
}

pub fn of_value(value: &Value) -> u64 {
    Json::of(value, false).bytes
}

pub fn of_fields(fields: &serde_json::Map<String, serde_json::Value>) -> u64 {
    serde_json::to_vec(fields).map_or(0, |json| json.len() as u64)
}

/// The length of some JSON, and how much longer it gets as a string inside other JSON.
#[derive(Clone, Copy)]
struct Json {
    bytes: u64,
    escapes: u64,
}

impl Json {
    fn of(value: &Value, in_secret: bool) -> Self {
        let text = |text: &str| Self::of_text(text, in_secret);
        match value {
            Value::Null | Value::Bool(_) => Self::plain(5),
            Value::Number(number) if !number.is_finite() => TAGGED,
            Value::Number(number) if number.fract() == 0.0 && number.abs() < 1e18 => {
                Self::plain(2 + u64::from((number.abs() as u64).max(1).ilog10()))
            }
            Value::Number(_) => Self::plain(24),
            Value::String(content) => text(content),
            Value::Unknown => text(crate::model::UNKNOWN),
            Value::Bytes(bytes) => TAGGED.and(Self::base64(bytes.len() as u64)),
            Value::Array(items) => items.iter().fold(Self::plain(2), |sum, item| {
                sum.and(Self::of(item, in_secret)).and(Self::plain(1))
            }),
            Value::Object(map) => Self::of_map(map, in_secret),
            Value::Secret(secret) => TAGGED.and(match secret.reveal() {
                None => text(secret.ciphertext().unwrap_or_default()),
                Some(inner) if in_secret => Self::of(inner, true).quoted(),
                Some(inner) => Self::base64(Self::of(inner, true).bytes),
            }),
            Value::Asset(asset) => TAGGED.and(match &asset.source {
                Some(AssetSource::Text(it) | AssetSource::Path(it) | AssetSource::Uri(it)) => {
                    text(it)
                }
                None => Self::plain(0),
            }),
            Value::Archive(archive) => TAGGED.and(match &archive.source {
                Some(ArchiveSource::Members(members)) => Self::of_map(members, in_secret),
                Some(ArchiveSource::Path(it) | ArchiveSource::Uri(it)) => text(it),
                None => Self::plain(0),
            }),
            Value::Reference(reference) => {
                let id = reference.id.as_deref().unwrap_or_default();
                TAGGED.and(text(reference.urn.as_str())).and(text(id))
            }
            Value::Output(output) => Self::of(&output.value, in_secret),
        }
    }

    fn of_map(map: &PropertyMap, in_secret: bool) -> Self {
        map.iter().fold(Self::plain(2), |sum, (key, item)| {
            let entry = Self::of_text(key, in_secret).and(Self::of(item, in_secret));
            sum.and(entry).and(Self::plain(2))
        })
    }

    fn of_text(text: &str, in_secret: bool) -> Self {
        let (bytes, escapes) = json::measure_text(text, in_secret);
        Self { bytes: bytes as u64 + 2, escapes: escapes as u64 + 2 }
    }

    fn plain(bytes: u64) -> Self {
        Self { bytes, escapes: 0 }
    }

    fn base64(bytes: u64) -> Self {
        Self::plain(bytes.div_ceil(3).saturating_mul(4))
    }

    /// A secret inside a secret is kept as a string of JSON, so its escapes double at each level.
    fn quoted(self) -> Self {
        let bytes = self.bytes.saturating_add(self.escapes);
        Self { bytes, escapes: self.escapes.saturating_mul(2) }
    }

    fn and(self, other: Self) -> Self {
        let bytes = self.bytes.saturating_add(other.bytes);
        Self { bytes, escapes: self.escapes.saturating_add(other.escapes) }
    }
}

#[cfg(test)]
mod tests {
    use base64::prelude::*;

    use super::*;
    use crate::model::{Archive, Asset, HoldsSecrets, Secret};

    /// As the passphrase cipher writes it: a nonce of 12 bytes, and the text with a tag of 16.
    fn stored_length(mut value: Value) -> u64 {
        value.for_each_secret(&mut |secret| {
            let sealed = vec![0; secret.reveal_json().unwrap().len() + 16];
            let [nonce, sealed] = [&[0; 12], &sealed[..]].map(|it| BASE64_STANDARD.encode(it));
            *secret = Secret::sealed(&format!("v1:{nonce}:{sealed}"));
        });
        serde_json::to_vec(&value).unwrap().len() as u64
    }

    #[test]
    fn the_estimate_is_never_below_what_is_stored_and_not_far_above() {
        let text = "é\"<\n\u{1}".repeat(500);
        let asset =
            Asset { hash: Some("0".repeat(64)), source: Some(AssetSource::Text(text.clone())) };
        let members = PropertyMap::from([("a".to_owned(), asset.into())]);
        let archive = Archive { hash: None, source: Some(ArchiveSource::Members(members)) };
        let nested = (0..6).fold(Value::from(&*text), |inner, _| Value::secret(vec![inner]));
        let numbers = Vec::from_iter((-500..500).map(Value::from));
        let bytes = Value::Bytes(vec![255; 5000]);
        for value in [Value::secret(&*text), archive.into(), nested, numbers.into(), bytes] {
            let estimate = of_value(&value);
            let stored = stored_length(value);
            assert!(stored <= estimate && estimate < stored * 5 / 4, "{estimate} for {stored}");
        }
    }
}
