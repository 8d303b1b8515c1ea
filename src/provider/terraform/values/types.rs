//! One tree for a Terraform type, its schema and the names that Pulumi programs know it by.

use serde_json::{Value as Json, json};

use crate::model::{Error, Result};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Type {
    String,
    Number,
    Bool,
    /// Each value carries a type of its own.
    Dynamic,
    List(Box<Type>),
    Set(Box<Type>),
    Map(Box<Type>),
    Tuple(Vec<Type>),
    Object(Object),
}

/// A block or an object type.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Object {
    /// Sorted by Terraform name.
    pub fields: Vec<Field>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Field {
    /// Terraform's name.
    pub name: String,
    /// Pulumi's name.
    pub property: String,
    pub ty: Type,
    pub form: Form,
    /// A list or set of at most one item, which Pulumi programs see as that item.
    pub flattened: bool,
    pub required: bool,
    pub optional: bool,
    pub computed: bool,
    pub sensitive: bool,
    /// Sent to the provider, and never part of its state.
    pub write_only: bool,
    pub deprecated: bool,
    /// A string that programs may also give as an object, which is then written as JSON.
    pub document: bool,
    /// A file's path that programs give as an asset or archive.
    pub asset: bool,
    pub description: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Form {
    Attribute,
    /// An attribute whose objects have a schema, so that their fields can be computed.
    Nested,
    Block,
    /// A single block that is never null.
    Group,
}

impl Field {
    /// An optional attribute that has the same name on both sides.
    pub fn new(name: impl Into<String>, ty: Type) -> Self {
        let name = name.into();
        Self {
            property: name.clone(),
            name,
            ty,
            form: Form::Attribute,
            flattened: false,
            required: false,
            optional: true,
            computed: false,
            sensitive: false,
            write_only: false,
            deprecated: false,
            document: false,
            asset: false,
            description: String::new(),
        }
    }

    pub fn is_input(&self) -> bool {
        self.required || self.optional
    }

    pub fn is_secret(&self) -> bool {
        self.sensitive || self.write_only
    }

    /// The type of what a program sees.
    pub fn visible_type(&self) -> &Type {
        match self.ty.item() {
            Some(item) if self.flattened => item,
            _ => &self.ty,
        }
    }
}

impl Object {
    pub fn new(mut fields: Vec<Field>) -> Self {
        fields.sort_by(|a, b| a.name.cmp(&b.name));
        Self { fields }
    }

    pub fn field(&self, name: &str) -> Option<&Field> {
        let found = self.fields.binary_search_by(|field| field.name.as_str().cmp(name));
        found.ok().map(|index| &self.fields[index])
    }

    pub fn property(&self, property: &str) -> Option<&Field> {
        // A dynamic value may have thousands of keys, and each is its own name.
        let same_name = self.field(property).filter(|field| field.property == property);
        same_name.or_else(|| self.fields.iter().find(|field| field.property == property))
    }
}

impl Type {
    /// The type of a list's or a set's items.
    pub fn item(&self) -> Option<&Type> {
        if let Self::List(item) | Self::Set(item) = self { Some(item) } else { None }
    }

    /// The type at an index of a list, set or tuple.
    pub fn at(&self, index: usize) -> Option<&Type> {
        if let Self::Tuple(items) = self { items.get(index) } else { self.item() }
    }

    /// The type under a key of a map or an object.
    pub fn under(&self, key: &str) -> Option<&Type> {
        match self {
            Self::Map(item) => Some(item),
            Self::Object(object) => object.field(key).map(|field| &field.ty),
            _ => None,
        }
    }

    /// The object that this is, or is a collection of.
    pub fn object(&self) -> Option<&Object> {
        match self {
            Self::Object(object) => Some(object),
            Self::List(item) | Self::Set(item) | Self::Map(item) => item.object(),
            _ => None,
        }
    }

    pub fn object_mut(&mut self) -> Option<&mut Object> {
        match self {
            Self::Object(object) => Some(object),
            Self::List(item) | Self::Set(item) | Self::Map(item) => item.object_mut(),
            _ => None,
        }
    }

    /// Reads Terraform's notation, such as `["list","string"]`.
    pub fn from_json(json: &Json) -> Result<Self> {
        // Not quoted: the type of a dynamic value holds its keys, which may be secret.
        let unreadable = || Error::other("a type is not in Terraform's notation");
        let (kind, inner) = match json {
            Json::String(kind) => (kind.as_str(), &Json::Null),
            _ => (json[0].as_str().ok_or_else(unreadable)?, &json[1]),
        };
        Ok(match (kind, inner) {
            ("string", _) => Self::String,
            ("number", _) => Self::Number,
            ("bool", _) => Self::Bool,
            ("dynamic", _) => Self::Dynamic,
            ("list", _) => Self::List(Box::new(Self::from_json(inner)?)),
            ("set", _) => Self::Set(Box::new(Self::from_json(inner)?)),
            ("map", _) => Self::Map(Box::new(Self::from_json(inner)?)),
            ("tuple", Json::Array(items)) => {
                Self::Tuple(items.iter().map(Self::from_json).collect::<Result<_>>()?)
            }
            ("object", Json::Object(fields)) => {
                let field = |(name, ty): (&String, _)| Ok(Field::new(name, Self::from_json(ty)?));
                Self::Object(Object::new(fields.iter().map(field).collect::<Result<_>>()?))
            }
            _ => return Err(unreadable()),
        })
    }

    pub fn to_json(&self) -> Json {
        match self {
            Self::String => json!("string"),
            Self::Number => json!("number"),
            Self::Bool => json!("bool"),
            Self::Dynamic => json!("dynamic"),
            Self::List(item) => json!(["list", item.to_json()]),
            Self::Set(item) => json!(["set", item.to_json()]),
            Self::Map(item) => json!(["map", item.to_json()]),
            Self::Tuple(items) => {
                json!(["tuple", Json::from_iter(items.iter().map(Self::to_json))])
            }
            Self::Object(object) => {
                let fields = object.fields.iter().map(|field| (&field.name, field.ty.to_json()));
                json!(["object", Json::from_iter(fields)])
            }
        }
    }

    /// For messages: "a list", "a number".
    pub fn describe(&self) -> &'static str {
        match self {
            Self::String => "a string",
            Self::Number => "a number",
            Self::Bool => "a boolean",
            Self::Dynamic => "any value",
            Self::List(_) | Self::Set(_) | Self::Tuple(_) => "a list",
            Self::Map(_) => "a map",
            Self::Object(_) => "an object",
        }
    }
}
