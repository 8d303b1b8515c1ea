//! A value of an environment, which knows whether it is secret and which environment set it.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value as Json;

use crate::model::{Error, MASK, Result, Secret, Segment, Value};
use crate::project::Setting;
use crate::yaml::{MAX_BYTES, Scalar};

const UNKNOWN: &str = "[unknown]";

/// Has no `Debug`, since it holds secrets in plain text.
#[derive(Clone, Default)]
pub struct Item {
    pub(super) data: Data,
    /// Everything below a secret item is marked too.
    pub(super) is_secret: bool,
    /// An environment that imports it cannot set it again.
    pub(super) is_final: bool,
    /// The project's own files give it this value, whatever the backend holds.
    pub(super) is_from_project: bool,
    pub(super) source: Option<Arc<str>>,
    /// A number as the definition has it, which is what it reads in text.
    pub(super) written: Option<Scalar>,
}

#[derive(Clone, Default)]
pub(super) enum Data {
    /// What was not opened or not decrypted.
    #[default]
    Unknown,
    Plain(Json),
    List(Vec<Item>),
    Map(BTreeMap<String, Item>),
}

impl From<Data> for Item {
    fn from(data: Data) -> Self {
        Self { data, ..Self::default() }
    }
}

impl From<Json> for Item {
    fn from(json: Json) -> Self {
        match json {
            Json::Array(items) => Data::List(items.into_iter().map(Self::from).collect()).into(),
            Json::Object(map) => map.into_iter().map(|(key, item)| (key, item.into())).collect(),
            scalar => Data::Plain(scalar).into(),
        }
    }
}

impl From<&Scalar> for Item {
    fn from(scalar: &Scalar) -> Self {
        let written = if scalar.number().is_some() { Some(scalar.clone()) } else { None };
        Self { written, ..scalar.to_lossless_json().into() }
    }
}

impl From<&Value> for Item {
    fn from(value: &Value) -> Self {
        match value {
            Value::Secret(secret) => {
                secret.reveal().map(Self::from).unwrap_or_default().secret(true)
            }
            Value::Array(items) => Data::List(items.iter().map(Self::from).collect()).into(),
            Value::Object(map) => map.iter().map(|(key, it)| (key.clone(), it.into())).collect(),
            other => other.to_masked_json().into(),
        }
    }
}

impl FromIterator<(String, Item)> for Item {
    fn from_iter<I: IntoIterator<Item = (String, Item)>>(entries: I) -> Self {
        Data::Map(entries.into_iter().collect()).into()
    }
}

impl Item {
    #[must_use]
    pub(super) fn secret(mut self, is_secret: bool) -> Self {
        if is_secret {
            self.for_each(&mut |item| item.is_secret = true);
        }
        self
    }

    pub(super) fn for_each(&mut self, visit: &mut impl FnMut(&mut Self)) {
        visit(self);
        match &mut self.data {
            Data::List(items) => {
                for item in items {
                    item.for_each(visit);
                }
            }
            Data::Map(map) => {
                for item in map.values_mut() {
                    item.for_each(visit);
                }
            }
            _ => {}
        }
    }

    /// This item and everything below it.
    pub(super) fn parts(&self) -> impl Iterator<Item = &Self> {
        let mut waiting = vec![self];
        std::iter::from_fn(move || {
            let item = waiting.pop()?;
            match &item.data {
                Data::List(items) => waiting.extend(items.iter().rev()),
                Data::Map(map) => waiting.extend(map.values().rev()),
                _ => {}
            }
            Some(item)
        })
    }

    pub(super) fn height(&self) -> usize {
        match &self.data {
            Data::List(items) => 1 + items.iter().map(Self::height).max().unwrap_or(0),
            Data::Map(map) => 1 + map.values().map(Self::height).max().unwrap_or(0),
            _ => 0,
        }
    }

    /// Roughly the memory that a copy takes.
    pub(super) fn weight(&self) -> usize {
        self.parts().map(Self::own_weight).sum()
    }

    /// Without the items below it.
    pub(super) fn own_weight(&self) -> usize {
        /// A map has room for this many entries, however few it holds.
        const SMALLEST_MAP: usize = 11;
        let content = match &self.data {
            Data::Plain(Json::String(text)) => text.len(),
            Data::Map(map) if !map.is_empty() => {
                let spare = SMALLEST_MAP.saturating_sub(map.len()) * size_of::<(String, Self)>();
                spare + map.keys().map(|key| size_of::<String>() + key.len()).sum::<usize>()
            }
            _ => 0,
        };
        size_of::<Self>() + content
    }

    pub fn has_secrets(&self) -> bool {
        self.parts().any(|item| item.is_secret)
    }

    pub(super) fn has_unknowns(&self) -> bool {
        self.parts().any(|item| matches!(item.data, Data::Unknown))
    }

    pub(super) fn has_ambiguous_numbers(&self) -> bool {
        self.parts().any(|item| item.written.as_ref().is_some_and(Scalar::is_ambiguous))
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = (&String, &Self)> {
        match &self.data {
            Data::Map(map) => map.iter(),
            _ => Default::default(),
        }
    }

    pub(super) fn entries_mut(&mut self) -> impl Iterator<Item = (&String, &mut Self)> {
        match &mut self.data {
            Data::Map(map) => map.iter_mut(),
            _ => Default::default(),
        }
    }

    /// Everything inside an unknown is unknown.
    pub fn get(&self, path: &[Segment]) -> Option<&Self> {
        path.iter().try_fold(self, |item, segment| match (&item.data, segment) {
            (Data::Map(map), Segment::Key(key)) => map.get(key),
            (Data::List(items), Segment::Index(index)) => items.get(*index),
            (Data::Unknown, _) => Some(item),
            _ => None,
        })
    }

    /// Maps merge at every depth; anything else hides what is beneath it, unless that is final.
    #[must_use]
    pub(super) fn over(mut self, base: &Self) -> Self {
        if base.is_final {
            return base.clone();
        }
        if let Data::Map(ours) = &mut self.data {
            for (key, theirs) in base.entries() {
                let merged = ours.remove(key).map_or_else(|| theirs.clone(), |it| it.over(theirs));
                ours.insert(key.clone(), merged);
            }
        }
        self
    }

    /// With `[secret]` for each secret, unless they are to be revealed.
    pub fn to_json(&self, reveal: bool) -> Json {
        match &self.data {
            Data::List(items) => items.iter().map(|item| item.to_json(reveal)).collect(),
            Data::Map(map) => {
                map.iter().map(|(key, it)| (key.clone(), it.to_json(reveal))).collect()
            }
            Data::Plain(json) if reveal || !self.is_secret => json.clone(),
            _ if self.is_secret => MASK.into(),
            _ => UNKNOWN.into(),
        }
    }

    /// With its secrets marked.
    pub fn to_value(&self) -> Value {
        match &self.data {
            _ if self.is_secret => Value::secret(self.to_json(true)),
            Data::List(items) => Value::Array(items.iter().map(Self::to_value).collect()),
            Data::Map(map) => {
                Value::Object(map.iter().map(|(key, it)| (key.clone(), it.to_value())).collect())
            }
            _ => self.to_json(false).into(),
        }
    }

    /// What interpolation gives: a list is `"a","b"`, and a map `"key"="value"`.
    pub fn to_text(&self, reveal: bool) -> Result<String> {
        let quoted = |item: &Self| Ok(Json::from(item.to_text(reveal)?).to_string());
        match &self.data {
            Data::List(items) => join(items.iter().map(quoted), ","),
            Data::Map(map) => {
                let pair = |(key, item): (&String, _)| {
                    Ok(format!("{}={}", Json::from(&**key), quoted(item)?))
                };
                join(map.iter().map(pair), ",")
            }
            _ => Ok(match (self.to_json(reveal), &self.written) {
                (Json::Null, _) => String::new(),
                (Json::String(text), _) => text,
                (_, Some(number)) => number.text.to_string(),
                (other, None) => other.to_string(),
            }),
        }
    }

    /// As the value of a config key.
    pub(super) fn to_setting(&self) -> Setting {
        self.to_setting_with(Setting::from_scalar)
    }

    fn to_setting_with(&self, number: fn(&Scalar) -> Setting) -> Setting {
        let inner = |item: &Self| item.to_setting_with(Setting::from_inner_scalar);
        match &self.data {
            Data::List(items) => Setting::List(items.iter().map(inner).collect()),
            Data::Map(map) => {
                Setting::Map(map.iter().map(|(key, it)| (key.clone(), inner(it))).collect())
            }
            Data::Plain(json) if self.is_secret => {
                Setting::Secret(Secret::new(json.clone().into()))
            }
            _ if self.is_secret => Setting::Secret(Secret::sealed(MASK)),
            _ => self.written.as_ref().map_or_else(|| Setting::Plain(self.to_json(false)), number),
        }
    }

    /// Reads a value as Pulumi Cloud sends it.
    pub(super) fn from_service(json: &Json) -> Self {
        let data = match &json["value"] {
            _ if json["unknown"] == true => Data::Unknown,
            Json::Array(items) => Data::List(items.iter().map(Self::from_service).collect()),
            Json::Object(map) => Data::Map(
                map.iter().map(|(key, it)| (key.clone(), Self::from_service(it))).collect(),
            ),
            scalar => Data::Plain(scalar.clone()),
        };
        let source = json["trace"]["def"]["environment"].as_str().map(Arc::from);
        Self { data, source, ..Self::default() }.secret(json["secret"] == true)
    }
}

/// Stops at a limit, since each level of a nested value doubles the backslashes below it.
pub(super) fn join(parts: impl Iterator<Item = Result<String>>, glue: &str) -> Result<String> {
    let mut whole = String::new();
    for (index, part) in parts.enumerate() {
        if index > 0 {
            whole.push_str(glue);
        }
        whole.push_str(&part?);
        if whole.len() > MAX_BYTES {
            return Err(too_large());
        }
    }
    Ok(whole)
}

pub(super) fn too_large() -> Error {
    Error::other(format!("the result is larger than {} MiB", MAX_BYTES >> 20))
}
