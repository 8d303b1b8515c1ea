//! Values in Pulumi's state encoding, and as the plain JSON that people and programs read.

use std::fmt;

use base64::prelude::*;
use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::ser::{self, SerializeMap};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::compact::fitted_list;
use super::go::serialize_number;
use super::secret::Form;
use super::{
    Archive, ArchiveSource, Asset, AssetSource, Error, MASK, PropertyMap, Reference, Result,
    Secret, Value,
};

/// The string that stands for an unknown value or ID.
pub(crate) const UNKNOWN: &str = "04da6b54-80e4-46f7-96ec-b56ff0331ba9";

/// A map that holds [`tag::KEY`] is not a map but the kind of value which that entry names.
pub(crate) mod tag {
    pub const KEY: &str = "4dabf18193072939515e22adb298388d";
    pub const SECRET: &str = "1b47061264138c4ac30d75fd1eb44270";
    pub const ASSET: &str = "c44067f5952c0a294b673a41bacd8c17";
    pub const ARCHIVE: &str = "0def7320c3a5731c473e5ecbe6d01bc7";
    pub const REFERENCE: &str = "5cf8f73096256a8f31e491e813e4eb8e";
    pub const OUTPUT: &str = "d0e6a833031e9bbcd3f4e8bde6ca49a4";
    pub const BYTES: &str = "803fd3297a5875dc03ca845dda5d2a98";
    pub const FLOAT: &str = "8ad145fe-0d11-4827-bfd7-1abcbf086f5c";
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => to.serialize_unit(),
            Self::Bool(flag) => to.serialize_bool(*flag),
            Self::Number(number) if number.is_finite() => serialize_number(number, to),
            Self::Number(number) => {
                tagged(to, tag::FLOAT, "value", &format!("{:016x}", number.to_bits()))
            }
            Self::String(text) => to.serialize_str(text),
            Self::Bytes(bytes) => tagged(to, tag::BYTES, "value", &BASE64_STANDARD.encode(bytes)),
            Self::Array(items) => items.serialize(to),
            Self::Object(map) => map.serialize(to),
            Self::Secret(Secret(Form::Sealed(text))) => tagged(to, tag::SECRET, "ciphertext", text),
            Self::Secret(Secret(Form::Exported(text))) => {
                tagged(to, tag::SECRET, "plaintext", text)
            }
            Self::Secret(_) => Err(ser::Error::custom("a secret was about to be written unsealed")),
            Self::Unknown => to.serialize_str(UNKNOWN),
            Self::Asset(asset) => asset.to_tagged().serialize(to),
            Self::Archive(archive) => archive.to_tagged().serialize(to),
            Self::Reference(reference) => reference.to_tagged().serialize(to),
            Self::Output(output) => output.value.serialize(to),
        }
    }
}

fn tagged<S: Serializer>(to: S, kind: &str, key: &str, text: &str) -> Result<S::Ok, S::Error> {
    let mut map = to.serialize_map(Some(2))?;
    map.serialize_entry(tag::KEY, kind)?;
    map.serialize_entry(key, text)?;
    map.end()
}

fn tagged_map(kind: &str, entries: [Option<(&str, Value)>; 3]) -> PropertyMap {
    let entries = entries.into_iter().flatten().chain([(tag::KEY, kind.into())]);
    entries.map(|(key, value)| (key.to_owned(), value)).collect()
}

fn text_entry<'k>(key: &'k str, text: Option<&String>) -> Option<(&'k str, Value)> {
    text.map(|text| (key, text.as_str().into()))
}

fn take_text(map: &mut PropertyMap, key: &str) -> Option<String> {
    match map.remove(key) {
        Some(Value::String(text)) => Some(text),
        _ => None,
    }
}

fn take_filled(map: &mut PropertyMap, key: &str) -> Option<String> {
    take_text(map, key).filter(|text| !text.is_empty())
}

// Assets, archives and references have the same tagged form in state and on the wire.

impl Asset {
    pub(crate) fn to_tagged(&self) -> PropertyMap {
        let source = self.source.as_ref().and_then(|source| match source {
            AssetSource::Text(text) => text_entry("text", Some(text)),
            AssetSource::Path(path) => text_entry("path", Some(path)),
            AssetSource::Uri(uri) => text_entry("uri", Some(uri)),
        });
        tagged_map(tag::ASSET, [text_entry("hash", self.hash.as_ref()), source, None])
    }

    pub(crate) fn from_tagged(mut map: PropertyMap) -> Self {
        let source = take_filled(&mut map, "path")
            .map(AssetSource::Path)
            .or_else(|| take_filled(&mut map, "uri").map(AssetSource::Uri))
            .or_else(|| take_text(&mut map, "text").map(AssetSource::Text));
        Self { hash: take_filled(&mut map, "hash"), source }
    }
}

impl Archive {
    pub(crate) fn to_tagged(&self) -> PropertyMap {
        let source = self.source.as_ref().and_then(|source| match source {
            ArchiveSource::Members(members) => Some(("assets", members.clone().into())),
            ArchiveSource::Path(path) => text_entry("path", Some(path)),
            ArchiveSource::Uri(uri) => text_entry("uri", Some(uri)),
        });
        tagged_map(tag::ARCHIVE, [text_entry("hash", self.hash.as_ref()), source, None])
    }

    pub(crate) fn from_tagged(mut map: PropertyMap) -> Self {
        let source = take_filled(&mut map, "path")
            .map(ArchiveSource::Path)
            .or_else(|| take_filled(&mut map, "uri").map(ArchiveSource::Uri))
            .or_else(|| match map.remove("assets") {
                Some(Value::Object(members)) => Some(ArchiveSource::Members(members)),
                _ => None,
            });
        Self { hash: take_filled(&mut map, "hash"), source }
    }
}

impl Reference {
    pub(crate) fn to_tagged(&self) -> PropertyMap {
        let urn = Some(("urn", self.urn.as_str().into()));
        let version = text_entry("packageVersion", Some(&self.package_version));
        tagged_map(tag::REFERENCE, [urn, text_entry("id", self.id.as_ref()), version])
    }

    pub(crate) fn from_tagged(mut map: PropertyMap) -> Result<Self> {
        let id = match map.remove("id") {
            Some(Value::String(id)) => Some(id),
            Some(Value::Unknown) => Some(String::new()),
            // Old releases wrote the ID's Go representation.
            Some(Value::Object(mut old)) => take_text(&mut old, "V"),
            _ => None,
        };
        Ok(Self {
            urn: take_text(&mut map, "urn").unwrap_or_default().parse()?,
            id,
            package_version: take_text(&mut map, "packageVersion").unwrap_or_default(),
        })
    }
}

fn untag(mut map: PropertyMap) -> Result<Value> {
    let Some(kind) = map.remove(tag::KEY) else { return Ok(Value::Object(map)) };
    let malformed = |what: &str| Error::other(format!("malformed {what}"));
    Ok(match kind.as_str().unwrap_or_default() {
        tag::SECRET => {
            match (take_filled(&mut map, "ciphertext"), take_filled(&mut map, "plaintext")) {
                (Some(ciphertext), None) => Value::Secret(Secret::sealed(&ciphertext)),
                (None, Some(json)) => Value::Secret(Secret::from_json(&json)?),
                _ => return Err(malformed("secret: it needs either ciphertext or plaintext")),
            }
        }
        tag::ASSET => Asset::from_tagged(map).into(),
        tag::ARCHIVE => Archive::from_tagged(map).into(),
        tag::REFERENCE => Reference::from_tagged(map)?.into(),
        tag::BYTES => take_text(&mut map, "value")
            .and_then(|text| BASE64_STANDARD.decode(text).ok())
            .map(Value::Bytes)
            .ok_or_else(|| malformed("byte string"))?,
        tag::FLOAT => take_text(&mut map, "value")
            .and_then(|digits| u64::from_str_radix(&digits, 16).ok())
            .map(|bits| Value::Number(f64::from_bits(bits)))
            .ok_or_else(|| malformed("number"))?,
        other => return Err(Error::other(format!("unknown kind of value {other:?}"))),
    })
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(StateValue)
    }
}

struct StateValue;

impl<'de> Visitor<'de> for StateValue {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a property value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Value, E> {
        Ok(Value::Bool(flag))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Value, E> {
        Ok(Value::Number(number as f64))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Value, E> {
        Ok(Value::Number(number as f64))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Value, E> {
        Ok(Value::Number(number))
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(if text == UNKNOWN { Value::Unknown } else { text.into() })
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Value, A::Error> {
        fitted_list(de::value::SeqAccessDeserializer::new(items)).map(Value::Array)
    }

    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<Value, A::Error> {
        untag(PropertyMap::deserialize(de::value::MapAccessDeserializer::new(entries))?)
            .map_err(de::Error::custom)
    }
}

impl Value {
    /// Whether its stored form has more lists and maps inside one another than `levels`. What is
    /// inside a secret counts as it would without the mark.
    pub(crate) fn is_deeper_than(&self, levels: usize) -> bool {
        let Some(below) = levels.checked_sub(1) else {
            return match self {
                Self::Null | Self::Bool(_) | Self::String(_) | Self::Unknown => false,
                Self::Number(number) => !number.is_finite(),
                Self::Output(output) => output.value.is_deeper_than(0),
                _ => true,
            };
        };
        match self {
            Self::Array(items) => items.iter().any(|item| item.is_deeper_than(below)),
            Self::Object(map) => map.values().any(|item| item.is_deeper_than(below)),
            Self::Secret(secret) => secret.reveal().is_some_and(|it| it.is_deeper_than(levels)),
            Self::Output(output) => output.value.is_deeper_than(levels),
            Self::Archive(archive) => match &archive.source {
                Some(ArchiveSource::Members(members)) => {
                    below == 0 || members.values().any(|member| member.is_deeper_than(below - 1))
                }
                _ => false,
            },
            _ => false,
        }
    }

    /// Ordinary JSON, with each secret as `"[secret]"` and each unknown as `"[unknown]"`.
    /// Call [`Value::reveal_deeply`] first to show secrets.
    pub fn to_masked_json(&self) -> serde_json::Value {
        fn masked(value: &Value) -> Value {
            match value {
                Value::Secret(_) => MASK.into(),
                Value::Unknown => "[unknown]".into(),
                _ => value.map_children(&mut masked),
            }
        }
        serde_json::to_value(masked(self)).unwrap_or_default()
    }
}

/// Ordinary JSON: no map or string has a special meaning. An integer that a float would round
/// becomes its digits, as a string.
impl From<serde_json::Value> for Value {
    fn from(json: serde_json::Value) -> Self {
        use serde_json::Value as Json;
        match json {
            Json::Null => Self::Null,
            Json::Bool(flag) => Self::Bool(flag),
            Json::Number(number) => match number.as_f64() {
                Some(float) if number.is_f64() || float.abs() < Self::FIRST_ROUNDED => float.into(),
                _ => number.to_string().into(),
            },
            Json::String(text) => Self::String(text),
            Json::Array(items) => Self::Array(items.into_iter().map(Self::from).collect()),
            Json::Object(map) => {
                Self::Object(map.into_iter().map(|(key, item)| (key, item.into())).collect())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_stored_kind_survives_a_round_trip() {
        let stored = json!({
            "archive": {tag::KEY: tag::ARCHIVE, "hash": "h", "assets": {
                "a": {tag::KEY: tag::ASSET, "hash": "i", "text": "x"}}},
            "bytes": {tag::KEY: tag::BYTES, "value": "/w=="},
            "infinite": {tag::KEY: tag::FLOAT, "value": "7ff0000000000000"},
            "numbers": [1, 2.5, -3],
            "reference": {tag::KEY: tag::REFERENCE, "urn": "urn:pulumi:a::b::c:d:E::f",
                "id": "f-1", "packageVersion": ""},
            "secret": {tag::KEY: tag::SECRET, "ciphertext": "v1:a:b"},
            "unknown": UNKNOWN,
        });
        let value: Value = serde_json::from_value(stored.clone()).unwrap();
        assert_eq!(value.as_object().unwrap()["bytes"], Value::Bytes(vec![255]));
        assert_eq!(serde_json::to_value(&value).unwrap(), stored);
    }

    #[test]
    fn an_unknown_tag_is_refused() {
        let error = serde_json::from_value::<Value>(json!({tag::KEY: "abc"})).unwrap_err();
        assert_eq!(error.to_string(), r#"unknown kind of value "abc""#);
    }

    #[test]
    fn depth_is_that_of_the_stored_form() {
        let asset = Value::from(Asset { hash: None, source: None });
        let members = PropertyMap::from([("a".to_owned(), asset.clone())]);
        let archive = Archive { hash: None, source: Some(ArchiveSource::Members(members)) };
        for (value, levels) in [
            (Value::Array(vec![]), 1),
            (Value::Number(f64::NAN), 1),
            (vec![Value::secret("x")].into(), 2),
            (Value::secret(vec![asset]), 2),
            (archive.into(), 3),
        ] {
            assert!(value.is_deeper_than(levels - 1) && !value.is_deeper_than(levels), "{value:?}");
        }
    }
}
