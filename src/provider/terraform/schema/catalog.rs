//! Finds a resource or a data source by its token, and decodes its schema on first use.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use parking_lot::Mutex;

use super::names::{avoid_reserved, name_fields, nearest, prefix, tokens, without_prefix};
use super::{RawSchemas, Signature};
use crate::model::{Error, Result};
use crate::provider::terraform::mapping::{Fields, Mapping, Member};
use crate::provider::terraform::source::Selection;
use crate::provider::terraform::values::{Field, Object, Type};

/// Where a package's names come from.
#[derive(Clone)]
pub enum Naming {
    /// The rules of Pulumi's `terraform-provider` plugin.
    Derived(Selection),
    /// A published SDK's.
    Mapped(Arc<Mapping>),
}

/// A kind of resource, a data source, or a provider's settings.
pub struct Kind {
    /// Terraform's name.
    pub name: String,
    /// Of the schema, which stored state is upgraded to.
    pub version: i64,
    /// Always an object.
    pub ty: Type,
    /// The Terraform name of the field that plumb fills in when the program does not.
    pub auto_name: Option<String>,
    pub description: String,
    pub deprecated: bool,
}

impl Kind {
    pub fn object(&self) -> &Object {
        static EMPTY: Object = Object { fields: Vec::new() };
        self.ty.object().unwrap_or(&EMPTY)
    }

    pub fn auto_named(&self) -> Option<&Field> {
        self.object().field(self.auto_name.as_deref()?)
    }

    pub fn is_auto_named(&self, field: &Field) -> bool {
        self.auto_name.as_ref() == Some(&field.name)
    }

    fn named(mut self, published: Option<&Fields>) -> Self {
        if let Some(object) = self.ty.object_mut() {
            name_fields(object, published);
        }
        self
    }
}

pub struct Catalog {
    pub package: String,
    pub raw: RawSchemas,
    pub naming: Naming,
    /// Tokens to Terraform names.
    pub resources: BTreeMap<String, String>,
    pub functions: BTreeMap<String, String>,
    /// Functions that the provider defines itself, as opposed to its data sources.
    pub defined_functions: BTreeMap<String, String>,
    prefix: String,
    decoded: Mutex<HashMap<String, Arc<Kind>>>,
}

impl Catalog {
    pub fn new(package: &str, raw: RawSchemas, naming: Naming) -> Self {
        let schemas = &raw.schemas;
        let prefix = prefix(schemas.resources.keys().map(String::as_str), package).to_owned();
        let derived = |all: &BTreeMap<String, Vec<u8>>, selection: &Selection, verb| {
            let names = all.keys().map(String::as_str).filter(|name| selection.admits(name));
            tokens(names, package, &prefix, verb)
        };
        let mapped = |members: &BTreeMap<String, Member>| {
            members
                .iter()
                .map(|(token, member)| (token.clone(), member.terraform.clone()))
                .collect()
        };
        let (resources, functions) = match &naming {
            Naming::Derived(selection) => (
                derived(&schemas.resources, selection, None),
                derived(&schemas.data_sources, selection, Some("get")),
            ),
            Naming::Mapped(mapping) => (mapped(&mapping.resources), mapped(&mapping.functions)),
        };
        let is_wanted = |name: &&String| match &naming {
            Naming::Derived(selection) => selection.admits(name),
            Naming::Mapped(_) => true,
        };
        let defined_functions = (schemas.functions.keys().filter(is_wanted))
            .map(|name| (Signature::token(package, name), name.clone()))
            .filter(|(token, _)| !functions.contains_key(token))
            .collect();
        let (package, decoded) = (package.to_owned(), Mutex::default());
        Self { package, raw, naming, resources, functions, defined_functions, prefix, decoded }
    }

    fn mapping(&self) -> Option<&Mapping> {
        if let Naming::Mapped(mapping) = &self.naming { Some(mapping) } else { None }
    }

    pub fn settings(&self) -> Result<Kind> {
        let kind = self.raw.decode_one(&self.package, &self.raw.schemas.provider)?;
        Ok(kind.named(self.mapping().map(|mapping| &mapping.settings)))
    }

    /// Like [`Self::decode_resource`], but remembered.
    pub fn resource(&self, token: &str) -> Result<Arc<Kind>> {
        let mut decoded = self.decoded.lock();
        if let Some(kind) = decoded.get(token) {
            return Ok(kind.clone());
        }
        let kind = Arc::new(self.decode_resource(token)?);
        decoded.insert(token.to_owned(), kind.clone());
        Ok(kind)
    }

    pub fn decode_resource(&self, token: &str) -> Result<Kind> {
        let unknown = || self.unknown("resource type", token, &self.resources);
        let name = self.resources.get(token).ok_or_else(unknown)?;
        let bytes = self.raw.schemas.resources.get(name).ok_or_else(|| stale(token, name))?;
        let member = self.mapping().and_then(|mapping| mapping.resources.get(token));
        let mut kind = self.raw.decode_one(name, bytes)?.named(member.map(|it| &it.fields));
        let Some(object) = kind.ty.object_mut() else { return Ok(kind) };
        if let Some(member) = member {
            // Published SDKs have `id` only as the resource's ID.
            for id in object.fields.iter_mut().filter(|field| field.property == "id") {
                id.optional = false;
            }
            kind.auto_name.clone_from(&member.auto_name);
        } else if object.field("name").is_some_and(|it| it.ty == Type::String && it.is_input()) {
            kind.auto_name = Some("name".to_owned());
        }
        avoid_reserved(object, &self.package, without_prefix(name, &self.prefix));
        Ok(kind)
    }

    pub fn data_source(&self, token: &str) -> Result<Kind> {
        let unknown = || self.unknown("function", token, &self.functions);
        let name = self.functions.get(token).ok_or_else(unknown)?;
        let bytes = self.raw.schemas.data_sources.get(name).ok_or_else(|| stale(token, name))?;
        let member = self.mapping().and_then(|mapping| mapping.functions.get(token));
        Ok(self.raw.decode_one(name, bytes)?.named(member.map(|it| &it.fields)))
    }

    pub fn defined_function(&self, token: &str) -> Result<Option<Signature>> {
        let name = self.defined_functions.get(token);
        let function = name.and_then(|name| self.raw.schemas.functions.get_key_value(name));
        function.map(|(name, function)| Signature::decode(name, function)).transpose()
    }

    /// The token of a Terraform resource type. Of several, the shortest is the current one.
    pub fn token_of(&self, name: &str) -> Option<&str> {
        let tokens = self.resources.iter().filter(|(_, terraform)| *terraform == name);
        tokens.map(|(token, _)| token.as_str()).min_by_key(|token| token.len())
    }

    fn unknown(&self, what: &str, token: &str, known: &BTreeMap<String, String>) -> Error {
        let error = Error::other(format!("the package {} has no {what} {token}", self.package));
        let member = |token: &str| token.rsplit(':').next().unwrap_or_default().to_owned();
        let by_member = || {
            let members: Vec<_> = known.keys().map(|token| member(token)).collect();
            let near = nearest(&member(token), members.iter().map(String::as_str))?;
            known.keys().find(|token| member(token) == near)
        };
        match &self.naming {
            Naming::Mapped(mapping) if mapping.unmatched.iter().any(|name| name == token) => error
                .with_hint("the SDK has it, but this version of the Terraform provider does not"),
            _ => match by_member() {
                Some(near) => error.with_hint(format!("did you mean {near}?")),
                None => error.with_hint("`plumb package get-schema PACKAGE` lists what it has"),
            },
        }
    }
}

fn stale(token: &str, name: &str) -> Error {
    Error::other(format!("{token} is mapped to {name}, which the Terraform provider does not have"))
        .with_hint("make the mapping again with `plumb package map SDK PROVIDER`")
}
