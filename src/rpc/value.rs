//! Property values on the wire.

use base64::prelude::*;
use bytes::Bytes;
use prost::Message;

use super::wire::{Kind, List, Struct, WireValue};
use crate::model::{
    Archive, Asset, Context, Error, OutputValue, PropertyMap, Reference, Result, UNKNOWN, Value,
    tag,
};

/// A deeper value could be written to the state, but not read back.
const DEEPEST: usize = 100;

/// An unknown of each other type: boolean, number, list, map, asset and archive.
const TYPED_UNKNOWNS: [&str; 6] = [
    "1c4a061d-8072-4f0a-a4cb-0ff528b18fe7",
    "3eeb2bf0-c639-47a8-9e75-3b44932eb421",
    "6a19a0b0-7e62-4c92-b797-7f8e31da9cc2",
    "dd056dcd-154b-4c76-9bd3-c8f88648b5ff",
    "030794c1-ac77-496b-92df-f27374a8bd58",
    "e48ece36-62e2-4504-bad9-02848725956a",
];

/// The kinds of value that a peer understands. Any other is reduced to what it stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Dialect {
    pub secrets: bool,
    pub references: bool,
    pub outputs: bool,
    pub bytes: bool,
    /// Without it, assets and archives travel as their hashes.
    pub asset_contents: bool,
}

impl Dialect {
    pub const FULL: Self =
        Self { secrets: true, references: true, outputs: true, bytes: true, asset_contents: true };
    pub const PLAIN: Self = Self {
        secrets: false,
        references: false,
        outputs: false,
        bytes: false,
        asset_contents: true,
    };

    #[must_use]
    pub fn hashes_only(self) -> Self {
        Self { asset_contents: false, ..self }
    }

    pub fn encode(self, properties: &PropertyMap) -> Result<Struct> {
        let fields = properties.iter().map(|(key, value)| {
            let value = self.encode_value(value).with_context(|| format!("property {key}"))?;
            Ok((key.clone(), value.encode_to_vec()))
        });
        Ok(Struct { fields: fields.collect::<Result<_>>()? })
    }

    pub fn encode_value(self, value: &Value) -> Result<WireValue> {
        Ok(WireValue { kind: Some(self.kind(value)?) })
    }

    fn kind(self, value: &Value) -> Result<Kind> {
        Ok(match value {
            Value::Null => Kind::Null(0),
            Value::Bool(flag) => Kind::Bool(*flag),
            Value::Number(number) => Kind::Number(*number),
            Value::String(text) => Kind::Text(text.clone()),
            Value::Unknown => Kind::Text(UNKNOWN.to_owned()),
            Value::Array(items) => {
                let values =
                    items.iter().map(|item| Ok(self.encode_value(item)?.encode_to_vec().into()));
                Kind::List(List { values: values.collect::<Result<_>>()? }.encode_to_vec().into())
            }
            Value::Object(map) => self.map(map)?,
            Value::Bytes(bytes) if self.bytes => {
                self.tagged(tag::BYTES, [("value", BASE64_STANDARD.encode(bytes).into())])?
            }
            Value::Bytes(_) => {
                return Err(Error::other("the receiver cannot take a string that is not UTF-8"));
            }
            Value::Secret(_) => match value.reveal() {
                Value::Secret(_) => return Err(Error::other("a secret is still encrypted")),
                plain if self.secrets => self.tagged(tag::SECRET, [("value", plain.clone())])?,
                plain => self.kind(plain)?,
            },
            Value::Asset(asset) if self.asset_contents => self.map(&asset.to_tagged())?,
            Value::Asset(asset) => {
                self.map(&Asset { hash: asset.hash.clone(), source: None }.to_tagged())?
            }
            Value::Archive(archive) if self.asset_contents => self.map(&archive.to_tagged())?,
            Value::Archive(archive) => {
                self.map(&Archive { hash: archive.hash.clone(), source: None }.to_tagged())?
            }
            Value::Reference(reference) if self.references => {
                // Unlike the state, the wire spells out the name and type, and no empty version.
                let mut tagged = reference.to_tagged();
                tagged.retain(|key, text| key != "packageVersion" || text.as_str() != Some(""));
                tagged.insert("name".to_owned(), reference.urn.name().into());
                tagged.insert("type".to_owned(), reference.urn.type_token().into());
                self.map(&tagged)?
            }
            Value::Reference(reference) => Kind::Text(match reference.id.as_deref() {
                None => reference.urn.to_string(),
                Some("") => UNKNOWN.to_owned(),
                Some(id) => id.to_owned(),
            }),
            Value::Output(output) if self.outputs => self.output(output)?,
            Value::Output(output) => self.kind(&output.value)?,
        })
    }

    fn map(self, map: &PropertyMap) -> Result<Kind> {
        Ok(Kind::Map(self.encode(map)?.encode_to_vec().into()))
    }

    fn tagged<'k>(
        self,
        kind: &str,
        entries: impl IntoIterator<Item = (&'k str, Value)>,
    ) -> Result<Kind> {
        let entries = entries.into_iter().chain([(tag::KEY, kind.into())]);
        self.map(&entries.map(|(key, value)| (key.to_owned(), value)).collect())
    }

    fn output(self, output: &OutputValue) -> Result<Kind> {
        let plain = output.value.reveal();
        let mut entries = Vec::new();
        if *plain != Value::Unknown {
            entries.push(("value", plain.clone()));
        }
        if output.value.is_secret() {
            entries.push(("secret", true.into()));
        }
        if !output.dependencies.is_empty() {
            let urns = output.dependencies.iter().map(|urn| urn.as_str().into()).collect();
            entries.push(("dependencies", Value::Array(urns)));
        }
        self.tagged(tag::OUTPUT, entries)
    }
}

/// An absent message is an empty map.
pub(crate) fn decode(properties: Option<Struct>) -> Result<PropertyMap> {
    let fields = properties.unwrap_or_default().fields.into_iter();
    fields
        .map(|(key, bytes)| {
            let value = nested(bytes.into(), 1).with_context(|| format!("property {key}"))?;
            Ok((key, value))
        })
        .collect()
}

/// An absent message is null.
pub(crate) fn decode_value(value: Option<WireValue>) -> Result<Value> {
    value_at(value.unwrap_or_default(), 1)
}

fn nested(bytes: Bytes, depth: usize) -> Result<Value> {
    if depth > DEEPEST {
        return Err(Error::other(format!("values may be nested {DEEPEST} levels deep at most")));
    }
    value_at(message(bytes)?, depth)
}

fn message<M: Message + Default>(bytes: Bytes) -> Result<M> {
    M::decode(bytes).context("malformed value")
}

fn value_at(value: WireValue, depth: usize) -> Result<Value> {
    Ok(match value.kind {
        None | Some(Kind::Null(_)) => Value::Null,
        Some(Kind::Bool(flag)) => flag.into(),
        Some(Kind::Number(number)) => number.into(),
        Some(Kind::Text(text)) if text == UNKNOWN || TYPED_UNKNOWNS.contains(&&*text) => {
            Value::Unknown
        }
        Some(Kind::Text(text)) => text.into(),
        Some(Kind::List(bytes)) => {
            let items = message::<List>(bytes)?.values.into_iter();
            Value::Array(items.map(|item| nested(item, depth + 1)).collect::<Result<_>>()?)
        }
        Some(Kind::Map(bytes)) => {
            let fields = message::<Struct>(bytes)?.fields.into_iter();
            let entries = fields.map(|(key, item)| Ok((key, nested(item.into(), depth + 1)?)));
            untag(entries.collect::<Result<_>>()?)?
        }
    })
}

fn untag(mut map: PropertyMap) -> Result<Value> {
    let Some(kind) = map.remove(tag::KEY) else { return Ok(Value::Object(map)) };
    Ok(match kind.as_str().unwrap_or_default() {
        tag::SECRET => Value::secret(map.remove("value").unwrap_or_default()),
        tag::ASSET => Asset::from_tagged(map).into(),
        tag::ARCHIVE => Archive::from_tagged(map).into(),
        tag::REFERENCE => Reference::from_tagged(map)?.into(),
        tag::OUTPUT => {
            let mut value = map.remove("value").unwrap_or(Value::Unknown);
            if map.get("secret") == Some(&Value::Bool(true)) {
                value = Value::secret(value);
            }
            let urns = map.get("dependencies").and_then(Value::as_array).unwrap_or_default();
            let dependencies = urns.iter().map(|urn| urn.as_str().unwrap_or_default().parse());
            let dependencies = dependencies.collect::<Result<_>>()?;
            Value::Output(Box::new(OutputValue { value, dependencies }))
        }
        tag::BYTES => {
            let text = map.get("value").and_then(Value::as_str).unwrap_or_default();
            Value::Bytes(BASE64_STANDARD.decode(text).context("malformed byte string")?)
        }
        other => return Err(Error::other(format!("unknown kind of value {other:?}"))),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{AssetSource, Urn};

    fn urn() -> Urn {
        Urn::new("dev", "shop", "a:b:C", "c")
    }

    fn through(dialect: Dialect, value: &Value) -> Result<Value> {
        decode_value(Some(dialect.encode_value(value)?))
    }

    fn reference(id: Option<&str>) -> Value {
        Reference { urn: urn(), id: id.map(Into::into), package_version: String::new() }.into()
    }

    fn output(value: Value) -> Value {
        Value::Output(Box::new(OutputValue { value, dependencies: vec![urn()] }))
    }

    fn asset(source: Option<AssetSource>) -> Value {
        Asset { hash: Some("h".into()), source }.into()
    }

    #[test]
    fn every_kind_survives_the_full_dialect() {
        let value = Value::Array(vec![
            Value::Null,
            "".into(),
            0.into(),
            false.into(),
            Value::Array(vec![]),
            PropertyMap::from([(String::new(), PropertyMap::new().into())]).into(),
            Value::Bytes(vec![255]),
            Value::secret(Value::Unknown),
            asset(Some(AssetSource::Text("x".into()))),
            reference(Some("")),
            output(Value::Unknown),
            output(Value::secret(Value::Null)),
        ]);
        assert_eq!(through(Dialect::FULL, &value).unwrap(), value);
    }

    #[test]
    fn a_peer_gets_what_it_does_not_understand_reduced() {
        for (sent, received) in [
            (output(Value::secret("x")), "x".into()),
            (reference(Some("c-1")), "c-1".into()),
            (reference(Some("")), Value::Unknown),
            (reference(None), urn().as_str().into()),
            (asset(Some(AssetSource::Text("x".into()))), asset(None)),
        ] {
            assert_eq!(through(Dialect::PLAIN.hashes_only(), &sent).unwrap(), received);
        }
        assert!(through(Dialect::PLAIN, &Value::Bytes(vec![255])).is_err());
    }

    #[test]
    fn the_bytes_are_those_of_a_protobuf_struct() {
        let list = Value::Array(vec![1.into(), Value::Null]);
        let ours = Dialect::FULL.encode(&PropertyMap::from([("a".into(), list)])).unwrap();
        let null = prost_types::value::Kind::NullValue(0).into();
        let list: Vec<prost_types::Value> = vec![1.0.into(), null];
        let theirs = prost_types::Struct { fields: [("a".to_owned(), list.into())].into() };
        assert_eq!(ours.encode_to_vec(), theirs.encode_to_vec());
    }

    #[test]
    fn nesting_is_limited() {
        let nest = |levels| (1..levels).fold(Value::Null, |inner, _| Value::Array(vec![inner]));
        assert_eq!(through(Dialect::FULL, &nest(DEEPEST)).unwrap(), nest(DEEPEST));
        let error = through(Dialect::FULL, &nest(DEEPEST + 1)).unwrap_err();
        assert_eq!(error.message(), "values may be nested 100 levels deep at most");
    }
}
