//! Property values.

use super::{NameMap, Secret, Urn};

pub type PropertyMap = NameMap<Value>;

#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Number(f64),
    String(String),
    /// A string that is not UTF-8.
    Bytes(Vec<u8>),
    Array(Vec<Value>),
    Object(PropertyMap),
    Secret(Secret),
    /// Not known until the update runs.
    Unknown,
    Asset(Box<Asset>),
    Archive(Box<Archive>),
    Reference(Box<Reference>),
    /// A value with its dependencies. Only remote components, methods and transforms see these.
    Output(Box<OutputValue>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Asset {
    /// Hex SHA-256 of the content, once computed.
    pub hash: Option<String>,
    /// Absent where only the hash was sent or stored.
    pub source: Option<AssetSource>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum AssetSource {
    Text(String),
    Path(String),
    Uri(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Archive {
    pub hash: Option<String>,
    pub source: Option<ArchiveSource>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ArchiveSource {
    /// Names to assets and archives.
    Members(PropertyMap),
    Path(String),
    Uri(String),
}

/// A resource passed as a value.
#[derive(Clone, Debug, PartialEq)]
pub struct Reference {
    pub urn: Urn,
    /// Absent for a component; empty while the ID is unknown.
    pub id: Option<String>,
    pub package_version: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct OutputValue {
    /// Already a [`Value::Secret`] if the output is secret, and [`Value::Unknown`] if unknown.
    pub value: Value,
    pub dependencies: Vec<Urn>,
}

impl Value {
    /// From 2^53 on, one float stands for several whole numbers.
    pub(crate) const FIRST_ROUNDED: f64 = (1_u64 << 53) as f64;

    /// Marks a value as secret. One that is secret already stays as it is.
    pub fn secret(value: impl Into<Value>) -> Self {
        match value.into() {
            secret @ Self::Secret(_) => secret,
            plain => Self::Secret(Secret::new(plain)),
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub fn is_secret(&self) -> bool {
        matches!(self, Self::Secret(_))
    }

    /// For messages, which never show a value: it may be a secret.
    pub(crate) fn kind(&self) -> &'static str {
        match self {
            Self::Null => "nothing",
            Self::Bool(_) => "a boolean",
            Self::Number(_) => "a number",
            Self::String(_) => "a string",
            Self::Bytes(_) => "bytes that are not UTF-8",
            Self::Array(_) => "a list",
            Self::Object(_) => "a map",
            Self::Secret(_) => "a secret",
            Self::Unknown => "a value that is not known yet",
            Self::Asset(_) => "an asset",
            Self::Archive(_) => "an archive",
            Self::Reference(_) => "a resource",
            Self::Output(output) => output.value.kind(),
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    pub fn as_bool(&self) -> Option<bool> {
        if let Self::Bool(flag) = self { Some(*flag) } else { None }
    }

    pub fn as_number(&self) -> Option<f64> {
        if let Self::Number(number) = self { Some(*number) } else { None }
    }

    pub fn as_array(&self) -> Option<&[Value]> {
        if let Self::Array(items) = self { Some(items) } else { None }
    }

    pub fn as_object(&self) -> Option<&PropertyMap> {
        if let Self::Object(map) = self { Some(map) } else { None }
    }

    /// Looks through the secret marks around this value. A sealed secret stays as it is.
    pub fn reveal(&self) -> &Value {
        match self {
            Self::Secret(secret) => secret.reveal().map_or(self, Value::reveal),
            _ => self,
        }
    }

    /// A copy without secret marks at any depth. Sealed secrets stay as they are.
    #[must_use]
    pub fn reveal_deeply(&self) -> Value {
        self.reveal().map_children(&mut Value::reveal_deeply)
    }

    /// Whether `test` holds for this value or any below it, inside open secrets too.
    pub fn any(&self, test: &mut impl FnMut(&Value) -> bool) -> bool {
        test(self)
            || match self {
                Self::Array(items) => items.iter().any(|item| item.any(test)),
                Self::Object(map) => map.values().any(|item| item.any(test)),
                Self::Secret(secret) => secret.reveal().is_some_and(|inner| inner.any(test)),
                Self::Output(output) => output.value.any(test),
                _ => false,
            }
    }

    /// Each string, number and boolean in it as text, those inside open secrets too.
    pub(crate) fn scalar_texts(&self) -> Vec<String> {
        let mut texts = Vec::new();
        self.any(&mut |leaf| {
            match leaf {
                Value::String(text) => texts.push(text.clone()),
                Value::Number(number) => texts.push(number.to_string()),
                Value::Bool(flag) => texts.push(flag.to_string()),
                _ => {}
            }
            false
        });
        texts
    }

    pub fn contains_secret(&self) -> bool {
        self.any(&mut Value::is_secret)
    }

    /// Whether a secret in it is still encrypted.
    pub(crate) fn contains_sealed(&self) -> bool {
        self.any(&mut |value| matches!(value, Self::Secret(secret) if secret.reveal().is_none()))
    }

    pub fn contains_unknown(&self) -> bool {
        self.any(&mut |value| matches!(value, Self::Unknown))
    }

    /// A copy in which each direct child, an open secret's content included, went through `change`.
    #[must_use]
    pub fn map_children(&self, change: &mut impl FnMut(&Value) -> Value) -> Value {
        match self {
            Self::Array(items) => Self::Array(items.iter().map(change).collect()),
            Self::Object(map) => {
                Self::Object(map.iter().map(|(key, item)| (key.clone(), change(item))).collect())
            }
            Self::Secret(secret) => {
                secret.reveal().map_or_else(|| self.clone(), |inner| Self::secret(change(inner)))
            }
            Self::Output(output) => Self::Output(Box::new(OutputValue {
                value: change(&output.value),
                dependencies: output.dependencies.clone(),
            })),
            _ => self.clone(),
        }
    }

    /// A copy with every output value reduced to what it holds, collecting their dependencies.
    #[must_use]
    pub fn without_output_values(&self, dependencies: &mut Vec<Urn>) -> Value {
        match self {
            Self::Output(output) => {
                dependencies.extend_from_slice(&output.dependencies);
                output.value.without_output_values(dependencies)
            }
            _ => self.map_children(&mut |child| child.without_output_values(dependencies)),
        }
    }

    /// Equality as Pulumi sees it: a null is an absent key, assets compare by hash, and a secret
    /// differs from its plain value.
    pub fn same_as(&self, other: &Value) -> bool {
        match (self, other) {
            (Self::Number(a), Self::Number(b)) => a == b || a.is_nan() && b.is_nan(),
            (Self::Array(a), Self::Array(b)) => {
                a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.same_as(b))
            }
            (Self::Object(a), Self::Object(b)) => same_properties(a, b),
            (Self::Secret(a), Self::Secret(b)) if a.reveal().is_some() && b.reveal().is_some() => {
                self.reveal().same_as(other.reveal())
            }
            (Self::Asset(a), Self::Asset(b)) if a.hash.is_some() => a.hash == b.hash,
            (Self::Archive(a), Self::Archive(b)) if a.hash.is_some() => a.hash == b.hash,
            (Self::Reference(a), Self::Reference(b)) => a.urn == b.urn && a.id == b.id,
            _ => self == other,
        }
    }
}

/// [`Value::same_as`] for two maps.
pub(crate) fn same_properties(a: &PropertyMap, b: &PropertyMap) -> bool {
    if a.is_clone_of(b) {
        return true;
    }
    a.iter().all(|(key, value)| value.same_as(b.get(key).unwrap_or(&Value::Null)))
        && b.iter().all(|(key, value)| value.is_null() || a.contains_key(key))
}

macro_rules! value_from {
    ($($source:ty => $variant:ident),*) => {$(
        impl From<$source> for Value {
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

value_from!(
    bool => Bool, f64 => Number, i32 => Number, u32 => Number, String => String, &str => String,
    Vec<Value> => Array, PropertyMap => Object, Asset => Asset, Archive => Archive,
    Reference => Reference
);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_null_is_the_same_as_an_absent_key() {
        let with_null = PropertyMap::from([("a".into(), Value::Null), ("b".into(), 1.into())]);
        let without = PropertyMap::from([("b".into(), 1.into())]);
        assert!(same_properties(&with_null, &without) && same_properties(&without, &with_null));
        assert!(!same_properties(&PropertyMap::new(), &without));
    }

    #[test]
    fn a_secret_differs_from_its_plain_value_until_revealed() {
        let nested = Value::Array(vec![Value::secret("x")]);
        assert!(!nested.same_as(&Value::Array(vec!["x".into()])));
        assert_eq!(nested.reveal_deeply(), Value::Array(vec!["x".into()]));
    }
}
