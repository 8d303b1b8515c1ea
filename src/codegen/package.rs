//! A package schema, reduced to what an SDK needs.

use std::collections::BTreeSet;

use super::defaults::DefaultValue;

pub struct Package {
    pub name: String,
    pub version: String,
    pub download_url: String,
    pub base: Option<BasePlugin>,
    /// The provider comes first.
    pub members: Vec<Member>,
    pub objects: Vec<Object>,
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
    Resource,
    Component,
    Function,
}

pub struct Member {
    pub role: Role,
    pub token: String,
    /// Starts with a capital, and with the module's name unless that is `index`.
    pub name: String,
    pub description: String,
    pub inputs: Vec<Property>,
    pub outputs: Vec<Property>,
    /// The tokens that this type had before.
    pub aliases: Vec<String>,
    /// The paths at which a change replaces the resource.
    pub replace_on_changes: Vec<String>,
}

pub struct Object {
    pub name: String,
    pub properties: Vec<Property>,
    pub is_input: bool,
    pub is_output: bool,
    /// Of its own, or in an object that one of its properties is.
    pub has_defaults: bool,
    /// The members that use it, by index.
    pub users: BTreeSet<usize>,
}

pub struct Property {
    pub name: String,
    pub ty: Type,
    pub required: bool,
    pub secret: bool,
    pub default: Option<DefaultValue>,
    pub replace_on_changes: bool,
    pub description: String,
}

impl Property {
    /// Whether a program has to give this input.
    pub fn must_be_given(&self) -> bool {
        self.required && self.default.is_none()
    }
}

/// The names of those that are secret.
pub fn secret_names(properties: &[Property]) -> Vec<&str> {
    properties.iter().filter(|it| it.secret).map(|it| it.name.as_str()).collect()
}

pub enum Type {
    Bool,
    Integer,
    Number,
    String,
    Asset,
    Archive,
    Any,
    List(Box<Type>),
    Map(Box<Type>),
    /// By its index in the package.
    Object(usize),
}

impl Type {
    /// What a list or a map holds.
    pub fn item(&self) -> Option<&Type> {
        if let Self::List(item) | Self::Map(item) = self { Some(item) } else { None }
    }

    /// The object that this is, or is a collection of.
    pub fn object(&self) -> Option<usize> {
        if let Self::Object(index) = self { Some(*index) } else { self.item()?.object() }
    }
}

impl Package {
    pub fn trace_defaults(&mut self) {
        let mut has_spread = true;
        while has_spread {
            has_spread = false;
            for index in 0..self.objects.len() {
                let object = &self.objects[index];
                if !object.has_defaults && self.has_defaults(&object.properties) {
                    self.objects[index].has_defaults = true;
                    has_spread = true;
                }
            }
        }
    }

    pub fn has_defaults(&self, properties: &[Property]) -> bool {
        properties.iter().any(|it| it.default.is_some() || self.object_with_defaults(it).is_some())
    }

    /// As in Pulumi's SDKs, defaults do not reach into a list or a map of objects.
    pub fn object_with_defaults(&self, property: &Property) -> Option<&Object> {
        let Type::Object(index) = property.ty else { return None };
        Some(&self.objects[index]).filter(|object| object.has_defaults)
    }

    pub fn trace_use(&mut self) {
        for (user, member) in self.members.iter().enumerate() {
            for index in reachable(&self.objects, &member.inputs) {
                self.objects[index].users.insert(user);
                self.objects[index].is_input = true;
            }
            for index in reachable(&self.objects, &member.outputs) {
                self.objects[index].users.insert(user);
                self.objects[index].is_output = true;
            }
        }
    }

    /// For each member the objects that it alone uses, and then those that several do.
    pub fn objects_by_user(&self) -> (Vec<Vec<&Object>>, Vec<&Object>) {
        let mut own = vec![Vec::new(); self.members.len()];
        let mut shared = Vec::new();
        for object in &self.objects {
            match (object.users.first(), object.users.len()) {
                (None, _) => {}
                (Some(user), 1) => own[*user].push(object),
                _ => shared.push(object),
            }
        }
        (own, shared)
    }
}

/// The objects that these properties hold, at any depth.
fn reachable(objects: &[Object], properties: &[Property]) -> BTreeSet<usize> {
    let mut found = BTreeSet::new();
    let mut waiting = vec![properties];
    while let Some(properties) = waiting.pop() {
        for index in properties.iter().filter_map(|property| property.ty.object()) {
            if found.insert(index) {
                waiting.push(&objects[index].properties);
            }
        }
    }
    found
}
