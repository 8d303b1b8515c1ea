//! One form for property values and for the documents inside them.

use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::{Arc, LazyLock};

use crate::model::{Archive, ArchiveSource, Asset, AssetSource, PropertyMap, Secret, Urn, Value};

/// Cheap to clone and to compare. It may hold a secret's plain text, so it does not print.
#[derive(Clone)]
pub(super) struct Item {
    pub kind: Kind,
    /// Equal for equal items, whatever the order of their keys.
    pub hash: u64,
}

#[derive(Clone)]
pub(super) enum Kind {
    /// Shown as it is: a number, a flag, or the description of an asset.
    Literal(Arc<str>),
    Text(Arc<str>),
    List(Arc<[Item]>),
    Map(Arc<[(String, Item)]>),
    Secret(Arc<Item>),
    /// A secret that is still encrypted.
    Sealed(Secret),
    Unknown,
}

/// Keyed at random, so that nobody can prepare a change that hashes like no change.
pub(super) fn hash_of(value: impl Hash) -> u64 {
    static KEY: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    KEY.hash_one(value)
}

impl Item {
    pub fn new(kind: Kind) -> Self {
        let content = match &kind {
            Kind::Literal(text) | Kind::Text(text) => hash_of(text),
            Kind::List(items) => items.iter().fold(0, |sum, item| hash_of((sum, item.hash))),
            Kind::Map(entries) => (entries.iter())
                .fold(0u64, |sum, (key, item)| sum.wrapping_add(hash_of((key, item.hash)))),
            Kind::Secret(inner) => inner.hash,
            Kind::Sealed(secret) => hash_of(secret.ciphertext()),
            Kind::Unknown => 0,
        };
        Self { hash: hash_of((std::mem::discriminant(&kind), content)), kind }
    }

    pub fn literal(text: impl ToString) -> Self {
        Self::new(Kind::Literal(text.to_string().into()))
    }

    pub fn text(text: &str) -> Self {
        Self::new(Kind::Text(text.into()))
    }

    pub fn list(items: impl IntoIterator<Item = Item>) -> Self {
        Self::new(Kind::List(items.into_iter().collect()))
    }

    pub fn map(entries: impl IntoIterator<Item = (String, Item)>) -> Self {
        Self::new(Kind::Map(entries.into_iter().collect()))
    }

    /// Without nulls, which Pulumi takes for absent, and without the bridge's list of defaults.
    pub fn of_map(map: &PropertyMap) -> Self {
        let shown = map.iter().filter(|(key, value)| !value.is_null() && *key != "__defaults");
        Self::map(shown.map(|(key, value)| (key.clone(), Self::of(value))))
    }

    pub fn of(value: &Value) -> Self {
        match value {
            Value::Null => Self::literal("null"),
            Value::Bool(flag) => Self::literal(flag),
            Value::Number(number) => Self::literal(number),
            Value::String(text) => Self::text(text),
            Value::Bytes(bytes) => {
                let digest = hex::encode(ring::digest::digest(&ring::digest::SHA256, bytes));
                Self::content(&format!("{} bytes", bytes.len()), Some(&digest))
            }
            Value::Array(items) => Self::list(items.iter().map(Self::of)),
            Value::Object(map) => Self::of_map(map),
            Value::Secret(secret) => Self::new(match value.reveal() {
                Value::Secret(_) => Kind::Sealed(secret.clone()),
                inner => Kind::Secret(Self::of(inner).into()),
            }),
            Value::Unknown => Self::new(Kind::Unknown),
            Value::Asset(asset) => Self::of_asset(asset),
            Value::Archive(archive) => Self::of_archive(archive),
            Value::Reference(reference) => {
                let id = reference.id.as_deref().filter(|id| !id.is_empty());
                let id = id.map(|id| format!(", id {id}")).unwrap_or_default();
                let shown = Self::literal(format!("resource({}{id})", reference.urn.name()));
                Self { hash: hash_of((&reference.urn, &reference.id)), ..shown }
            }
            Value::Output(output) => Self::of(&output.value),
        }
    }

    fn of_asset(Asset { hash, source }: &Asset) -> Self {
        match source {
            Some(AssetSource::Text(text)) => Self::text(text).known_by(hash.as_deref()),
            Some(AssetSource::Path(from) | AssetSource::Uri(from)) => {
                Self::content(&format!("asset({from})"), hash.as_deref())
            }
            None => Self::content("asset", hash.as_deref()),
        }
    }

    fn of_archive(Archive { hash, source }: &Archive) -> Self {
        match source {
            Some(ArchiveSource::Members(files)) => Self::of_map(files).known_by(hash.as_deref()),
            Some(ArchiveSource::Path(from) | ArchiveSource::Uri(from)) => {
                Self::content(&format!("archive({from})"), hash.as_deref())
            }
            None => Self::content("archive", hash.as_deref()),
        }
    }

    fn content(name: &str, digest: Option<&str>) -> Self {
        let short = digest.map(|digest| format!(" {digest:.7}")).unwrap_or_default();
        Self::literal(format!("{name}{short}")).known_by(digest)
    }

    /// Content is the same wherever it came from.
    fn known_by(self, digest: Option<&str>) -> Self {
        Self { hash: digest.map_or(self.hash, hash_of), ..self }
    }

    pub fn get(&self, key: &str) -> Option<&Item> {
        let Kind::Map(entries) = &self.kind else { return None };
        entries.iter().find(|(name, _)| name == key).map(|(_, item)| item)
    }

    pub fn as_text(&self) -> Option<&str> {
        if let Kind::Text(text) = &self.kind { Some(text) } else { None }
    }

    pub fn is_secret(&self) -> bool {
        matches!(self.kind, Kind::Secret(_) | Kind::Sealed(_))
    }

    pub fn to_secret(&self) -> Item {
        if self.is_secret() { self.clone() } else { Self::new(Kind::Secret(self.clone().into())) }
    }

    /// What is inside, if this is an open secret.
    pub fn opened(&self) -> &Item {
        if let Kind::Secret(inner) = &self.kind { inner } else { self }
    }

    /// What people call this element of a list, if it has a field that usually names one.
    pub fn name(&self) -> Option<String> {
        let field = |key| self.get(key)?.as_text();
        let in_cluster = || Some((field("kind")?, self.get("metadata")?.get("name")?.as_text()?));
        in_cluster().map(|(kind, name)| format!("{kind}/{name}")).or_else(|| {
            ["name", "Name", "Sid", "key", "Key", "id"].into_iter().find_map(field).map(Into::into)
        })
    }

    /// A copy in which every key and scalar went through `change`.
    pub fn map_text(&self, change: &impl Fn(&str) -> String) -> Item {
        match &self.kind {
            Kind::Literal(text) => Self::literal(change(text)),
            Kind::Text(text) => Self::text(&change(text)),
            Kind::List(items) => Self::list(items.iter().map(|item| item.map_text(change))),
            Kind::Map(entries) => {
                Self::map(entries.iter().map(|(key, item)| (change(key), item.map_text(change))))
            }
            _ => self.clone(),
        }
    }

    /// A copy that shows each URN as a name and a type, and still compares by the whole of it.
    pub fn with_short_urns(&self) -> Item {
        let shown = match &self.kind {
            Kind::Text(text) => text.parse().ok().map(|urn: Urn| {
                let kind = urn.type_token().rsplit(':').next().unwrap_or_default();
                Self::literal(format!("{} ({kind})", urn.name()))
            }),
            Kind::List(items) => Some(Self::list(items.iter().map(Self::with_short_urns))),
            Kind::Map(entries) => {
                Some(Self::map(entries.iter().map(|(key, it)| (key.clone(), it.with_short_urns()))))
            }
            _ => None,
        };
        Self { hash: self.hash, ..shown.unwrap_or_else(|| self.clone()) }
    }

    pub fn to_value(&self) -> Value {
        match &self.kind {
            Kind::Literal(text) => serde_json::from_str::<serde_json::Value>(text)
                .map_or_else(|_| (**text).into(), Value::from),
            Kind::Text(text) => (**text).into(),
            Kind::List(items) => Value::Array(items.iter().map(Self::to_value).collect()),
            Kind::Map(entries) => Value::Object(
                entries.iter().map(|(k, item)| (k.clone(), item.to_value())).collect(),
            ),
            Kind::Secret(inner) => Value::secret(inner.to_value()),
            Kind::Sealed(secret) => Value::Secret(secret.clone()),
            Kind::Unknown => Value::Unknown,
        }
    }
}
