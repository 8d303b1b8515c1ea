//! The tree, with aliases and merge keys already resolved.

use std::fmt::{self, Display};
use std::sync::Arc;

use serde_json::Value as Json;

use super::{Meaning, Scalar};
use crate::model::{PropertyPath, Segment, Value};

/// Both count from 1; a column counts characters. A tree has several for each value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position {
    pub line: u32,
    pub column: u32,
}

impl Position {
    pub const START: Self = Self { line: 1, column: 1 };
}

/// Something wrong at a place in a text. [`super::Document::locate`] adds the file's name.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}:{}: {message}", position.line, position.column)]
pub struct Fault {
    pub position: Position,
    pub message: String,
    pub hint: Option<String>,
}

impl Fault {
    pub fn new(position: Position, message: impl Display) -> Self {
        Self { position, message: message.to_string(), hint: None }
    }

    #[must_use]
    pub fn with_hint(self, hint: impl Display) -> Self {
        Self { hint: Some(hint.to_string()), ..self }
    }
}

/// Cheap to clone.
#[derive(Clone)]
pub struct Node {
    pub position: Position,
    pub kind: Kind,
    pub(super) written: Written,
    pub(super) end: End,
}

#[derive(Clone, Debug)]
pub enum Kind {
    Scalar(Scalar),
    List(Arc<[Node]>),
    /// In the order written, followed by what `<<` merged in. No key occurs twice.
    Map(Arc<[Entry]>),
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub key: String,
    /// Of the key.
    pub position: Position,
    pub value: Node,
    /// Absent if the entry was merged in from another map.
    pub(super) key_end: Option<End>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Written {
    Block,
    Flow,
    Alias,
}

/// Where a node's text ends. The parser's own spans take in trailing comments and blank lines.
#[derive(Clone, Copy, Debug)]
pub(super) enum End {
    At(Position),
    /// At the partner of the first quote from here.
    Quoted(Position),
    /// At the last character before here that is not white space.
    Before(Position),
}

impl Node {
    pub fn as_scalar(&self) -> Option<&Scalar> {
        if let Kind::Scalar(scalar) = &self.kind { Some(scalar) } else { None }
    }

    pub fn is_null(&self) -> bool {
        self.as_scalar().is_some_and(|scalar| scalar.meaning() == Meaning::Null)
    }

    /// The value under a key of this map, unless it is null.
    pub fn get(&self, key: &str) -> Option<&Node> {
        let entry = self.entries().ok()?.iter().find(|entry| entry.key == key)?;
        Some(&entry.value).filter(|value| !value.is_null())
    }

    /// The entries of a map. Null has none.
    pub fn entries(&self) -> Result<&[Entry], Fault> {
        match &self.kind {
            Kind::Map(entries) => Ok(entries),
            _ if self.is_null() => Ok(&[]),
            _ => Err(self.expected("a map")),
        }
    }

    /// The items of a list. Null has none.
    pub fn items(&self) -> Result<&[Node], Fault> {
        match &self.kind {
            Kind::List(items) => Ok(items),
            _ if self.is_null() => Ok(&[]),
            _ => Err(self.expected("a list")),
        }
    }

    /// The entries of the map under a key of this map, if there is one.
    pub fn entries_at(&self, key: &str) -> Result<&[Entry], Fault> {
        self.get(key).map_or(Ok(&[]), Node::entries)
    }

    /// The items of the list under a key of this map, if there is one.
    pub fn items_at(&self, key: &str) -> Result<&[Node], Fault> {
        self.get(key).map_or(Ok(&[]), Node::items)
    }

    /// A scalar as it was written, so that `1.10` stays `1.10`.
    pub fn text(&self) -> Result<&str, Fault> {
        match self.as_scalar() {
            Some(scalar) if !self.is_null() => Ok(&scalar.text),
            _ => Err(self.expected("a string")),
        }
    }

    /// The text under a key of this map, if there is any.
    pub fn text_at(&self, key: &str) -> Result<Option<String>, Fault> {
        let text = self.get(key).map(Node::text).transpose()?;
        Ok(text.filter(|text| !text.is_empty()).map(str::to_owned))
    }

    pub fn flag(&self) -> Result<bool, Fault> {
        match self.as_scalar().map(Scalar::meaning) {
            Some(Meaning::Bool(flag)) => Ok(flag),
            _ => Err(self.expected("true or false")),
        }
    }

    /// Fails unless this is a map whose keys are all among `known`.
    pub fn allow_only(&self, known: &[&str]) -> Result<(), Fault> {
        let Some(entry) = self.entries()?.iter().find(|entry| !known.contains(&&*entry.key)) else {
            return Ok(());
        };
        let all = || format!("the keys allowed here are: {}", known.join(", "));
        Err(entry.unknown_key().with_hint(entry.suggestion(known).unwrap_or_else(all)))
    }

    pub fn fault(&self, message: impl Display) -> Fault {
        Fault::new(self.position, message)
    }

    /// Names the kind that was found, but never the value, which may be a secret.
    pub fn expected(&self, wanted: &str) -> Fault {
        let found = match &self.kind {
            Kind::List(_) => "a list",
            Kind::Map(_) => "a map",
            Kind::Scalar(scalar) => match scalar.meaning() {
                Meaning::Null => "nothing",
                Meaning::Bool(_) => "a boolean",
                Meaning::Integer(_) | Meaning::Float(_) => "a number",
                Meaning::Text => "a string",
            },
        };
        self.fault(format!("expected {wanted}, found {found}"))
    }

    /// Keeps the order of keys, and 64-bit integers exact.
    pub fn to_json(&self) -> Json {
        self.to_json_with(&Scalar::to_json)
    }

    pub fn to_json_with(&self, convert: &impl Fn(&Scalar) -> Json) -> Json {
        match &self.kind {
            Kind::Scalar(scalar) => convert(scalar),
            Kind::List(items) => items.iter().map(|item| item.to_json_with(convert)).collect(),
            Kind::Map(entries) => {
                entries.iter().map(|it| (it.key.clone(), it.value.to_json_with(convert))).collect()
            }
        }
    }

    pub fn to_value(&self) -> Value {
        self.to_json().into()
    }

    /// The way to the scalar at a position, by which a message can name it.
    pub fn path_to(&self, position: Position) -> PropertyPath {
        self.find(&|node| node.position == position).unwrap_or_default()
    }

    /// The way to the first scalar that passes `test`.
    pub fn find(&self, test: &impl Fn(&Node) -> bool) -> Option<PropertyPath> {
        let (segment, mut path) = match &self.kind {
            Kind::Scalar(_) if test(self) => return Some(PropertyPath::default()),
            Kind::Scalar(_) => return None,
            Kind::List(items) => items
                .iter()
                .enumerate()
                .find_map(|(at, item)| item.find(test).map(|path| (Segment::Index(at), path)))?,
            Kind::Map(entries) => entries.iter().find_map(|entry| {
                entry.value.find(test).map(|path| (Segment::Key(entry.key.clone()), path))
            })?,
        };
        path.0.insert(0, segment);
        Some(path)
    }
}

impl Entry {
    pub fn unknown_key(&self) -> Fault {
        Fault::new(self.position, format!("unknown key {:?}", self.key))
    }

    /// A hint, if the key could be a mistyped one of `known`.
    pub fn suggestion(&self, known: &[&str]) -> Option<String> {
        let key = known.iter().find(|key| self.resembles(key))?;
        Some(format!("did you mean `{key}`?"))
    }

    /// Whether the key could be a mistyped `key`.
    pub fn resembles(&self, key: &str) -> bool {
        self.key.len() <= key.len() + 2
            && strsim::osa_distance(&self.key.to_lowercase(), &key.to_lowercase()) <= 2
    }
}

impl fmt::Debug for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.kind.fmt(f)
    }
}
