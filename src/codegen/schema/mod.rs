//! A package schema, reduced to what generated code needs.

mod defaults;
mod identity;
mod index;
mod read;
mod usage;

use std::sync::Arc;

use serde_json::Value as Json;

pub use self::defaults::DefaultValue;
pub use self::identity::Identity;
pub use self::index::{Name, referenced_packages};

pub struct Package {
    pub identity: Arc<Identity>,
    pub description: String,
    pub download_url: String,
    pub base: Option<BasePlugin>,
    /// The provider comes first.
    pub resources: Vec<Resource>,
    pub functions: Vec<Function>,
    pub objects: Vec<Object>,
    pub enums: Vec<Enum>,
    pub config: Vec<Property>,
    /// The other packages whose types it uses.
    pub dependencies: Vec<Arc<Identity>>,
}

/// The plugin that a parameter turns into this package.
pub struct BasePlugin {
    pub name: String,
    pub version: String,
    /// Base64.
    pub parameter: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Provider,
    Custom,
    Component,
}

#[derive(Clone, Default)]
pub struct Docs {
    pub text: String,
    pub deprecation: Option<String>,
}

pub struct Resource {
    pub name: Arc<Name>,
    pub role: Role,
    pub docs: Docs,
    pub inputs: Vec<Property>,
    pub outputs: Vec<Property>,
    /// What a lookup by ID may be told beside it.
    pub state: Vec<Property>,
    /// Each with its own name.
    pub methods: Vec<(String, Function)>,
    /// The tokens that this type had before.
    pub aliases: Vec<String>,
    /// The paths at which a change replaces the resource.
    pub replace_on_changes: Vec<String>,
}

pub struct Function {
    pub name: Arc<Name>,
    pub docs: Docs,
    pub inputs: Vec<Property>,
    /// Each input is a parameter of its own, in this order.
    pub is_positional: bool,
    pub returns: Returns,
    /// A method that answers with a value rather than an output, or a function that also can.
    pub is_plain: bool,
}

pub enum Returns {
    Nothing,
    Properties(Vec<Property>),
    Value(Type),
}

impl Returns {
    /// The property in which a provider answers a plain method that has a single value.
    pub const WRAPPER: &str = "res";

    pub fn properties(&self) -> &[Property] {
        if let Self::Properties(properties) = self { properties } else { &[] }
    }

    /// The provider wraps such a value in an object of one property.
    pub fn is_wrapped(&self) -> bool {
        matches!(self, Self::Value(ty) if !matches!(ty.kind, Kind::Object(_)))
    }
}

pub struct Object {
    pub name: Arc<Name>,
    pub docs: Docs,
    pub properties: Vec<Property>,
    pub usage: Usage,
    /// Of its own, or in an object that one of its properties is.
    pub has_defaults: bool,
}

#[derive(Clone, Default)]
pub struct Usage {
    pub is_input: bool,
    pub is_output: bool,
    pub in_arguments: bool,
    pub in_results: bool,
    /// The first resource or function that holds it.
    pub first_user: Option<Arc<Name>>,
}

pub struct Enum {
    pub name: Arc<Name>,
    pub docs: Docs,
    pub primitive: Primitive,
    pub values: Vec<EnumValue>,
}

pub struct EnumValue {
    /// Its name in the schema, or else its value in words.
    pub label: String,
    pub value: Json,
    pub docs: Docs,
}

#[derive(Clone)]
pub struct Property {
    pub name: String,
    pub ty: Type,
    pub required: bool,
    pub secret: bool,
    pub default: Option<DefaultValue>,
    pub replace_on_changes: bool,
    pub docs: Docs,
}

impl Property {
    pub fn required(name: &str, ty: Type) -> Self {
        Self {
            name: name.to_owned(),
            ty,
            required: true,
            secret: false,
            default: None,
            replace_on_changes: false,
            docs: Docs::default(),
        }
    }

    /// Whether a program has to give this input.
    pub fn must_be_given(&self) -> bool {
        self.required && self.default.is_none()
    }
}

/// The names of those that are secret.
pub fn secret_names(properties: &[Property]) -> Vec<&str> {
    properties.iter().filter(|it| it.secret).map(|it| it.name.as_str()).collect()
}

#[derive(Clone)]
pub struct Type {
    pub kind: Kind,
    /// As an input it takes no output, though what it holds may.
    pub is_plain: bool,
}

#[derive(Clone)]
pub enum Kind {
    Primitive(Primitive),
    Asset,
    Archive,
    Any,
    List(Box<Type>),
    Map(Box<Type>),
    Union(Vec<Type>),
    Object(Arc<Name>),
    Enum(Arc<Name>, Primitive),
    Resource(Arc<Name>),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Primitive {
    Bool,
    Integer,
    Number,
    String,
}

impl Type {
    pub const ANY: Self = Self { kind: Kind::Any, is_plain: false };

    /// What a list or a map holds.
    pub fn item(&self) -> Option<&Type> {
        if let Kind::List(item) | Kind::Map(item) = &self.kind { Some(item) } else { None }
    }

    /// This and each type that it is made of, short of the properties of objects.
    pub fn parts(&self) -> Vec<&Type> {
        let inner = match &self.kind {
            Kind::List(item) | Kind::Map(item) => item.parts(),
            Kind::Union(choices) => choices.iter().flat_map(Type::parts).collect(),
            _ => Vec::new(),
        };
        [vec![self], inner].concat()
    }

    /// Whether its values are strings, which is all that a provider's setting travels as.
    pub fn is_text(&self) -> bool {
        match &self.kind {
            Kind::Primitive(primitive) | Kind::Enum(_, primitive) => {
                *primitive == Primitive::String
            }
            Kind::Union(choices) => choices.iter().all(Type::is_text),
            _ => false,
        }
    }
}

impl Package {
    pub fn owns(&self, name: &Name) -> bool {
        Arc::ptr_eq(&name.package, &self.identity)
    }

    /// `None` for another package's.
    pub fn object(&self, name: &Name) -> Option<&Object> {
        self.objects.get(name.position).filter(|_| self.owns(name))
    }

    pub fn has_defaults(&self, properties: &[Property]) -> bool {
        properties.iter().any(|it| it.default.is_some() || self.object_with_defaults(it).is_some())
    }

    /// As in Pulumi's SDKs, defaults do not reach into a list or a map of objects.
    pub fn object_with_defaults(&self, property: &Property) -> Option<&Object> {
        let Kind::Object(name) = &property.ty.kind else { return None };
        self.object(name).filter(|object| object.has_defaults)
    }

    /// Functions, and the methods of resources.
    pub fn callables(&self) -> impl Iterator<Item = &Function> {
        let methods = self.resources.iter().flat_map(|resource| &resource.methods);
        self.functions.iter().chain(methods.map(|(_, method)| method))
    }
}
