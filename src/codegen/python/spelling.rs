//! What Python calls a package's modules, types and properties.

use std::collections::BTreeSet;

use serde_json::Value as Json;

use crate::codegen::names::{Scope, identifier, quoted, snake};
use crate::codegen::schema::{Identity, Kind, Name, Package, Primitive, Property, Type};

/// With `exec` and `print`, which Pulumi's SDKs still count among them.
pub const KEYWORDS: &str = "False None True and as assert async await break class continue def del \
    elif else except exec finally for from global if import in is lambda nonlocal not or pass \
    print raise return try while with yield";

/// A scope in which the keywords are taken, and these.
pub fn scope_reserving(names: &[&str]) -> Scope {
    Scope::reserving(KEYWORDS.split_whitespace().chain(names.iter().copied()))
}

pub fn unreserved(name: String) -> String {
    if KEYWORDS.split_whitespace().any(|keyword| keyword == name) { name + "_" } else { name }
}

pub fn root_module(package: &Identity) -> String {
    let namespace = package.namespace.as_deref().unwrap_or("pulumi");
    let made = format!("{namespace}_{}", package.name);
    identifier(package.python.package_name.as_ref().unwrap_or(&made))
}

/// Below the root module.
pub fn modules(name: &Name) -> Vec<String> {
    let folders = name.package.python.folders(&name.module);
    folders.iter().map(|folder| unreserved(identifier(&folder.to_lowercase()))).collect()
}

pub fn class_name(name: &Name) -> String {
    unreserved(name.member.clone())
}

/// The class of an object among outputs.
pub fn output_class(package: &Package, name: &Name) -> String {
    let in_function = match package.object(name) {
        Some(object) => object.usage.in_arguments || object.usage.in_results,
        None => name.member.starts_with("Get"),
    };
    if in_function && name.package.python.has_legacy_names() {
        return format!("{}Result", name.member);
    }
    class_name(name)
}

/// Properties with their Python names.
pub fn named(properties: &[Property]) -> Vec<(String, &Property)> {
    let mut scope = scope_reserving(&["__self__", "_builtins", "_pulumi", "_root", "_support"]);
    let name = |property: &Property| {
        // Inside a class, Python would give such a name a prefix.
        let name = snake(&property.name);
        if name.starts_with("__") { format!("_{}", name.trim_start_matches('_')) } else { name }
    };
    properties.iter().map(|property| (scope.claim_one(name(property)), property)).collect()
}

/// As a keyword argument of a resource or a function, beside those that all of them have.
pub fn parameter(name: &str) -> String {
    if matches!(name, "resource_name" | "opts") { format!("{name}_") } else { name.to_owned() }
}

pub fn literal(value: &Json) -> String {
    match value {
        Json::Null => "None".to_owned(),
        Json::Bool(true) => "True".to_owned(),
        Json::Bool(false) => "False".to_owned(),
        Json::String(text) => quoted(text),
        number => number.to_string(),
    }
}

pub fn builtin(primitive: Primitive) -> &'static str {
    match primitive {
        Primitive::Bool => "_builtins.bool",
        Primitive::Integer => "_builtins.int",
        Primitive::Number => "_builtins.float",
        Primitive::String => "_builtins.str",
    }
}

/// How a type is used, which decides how it is written.
#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    /// By Pulumi, to rename the keys of dictionaries: each object has one type.
    Declared,
    /// By a program, which may give a dictionary for an object.
    Given,
    /// By a function that runs at once, and so takes no outputs.
    Plain,
    Output,
}

/// Writes the types of one file. Each is reached through its root module, which loads it on first
/// use, so no two files import one another.
pub struct Speller<'a> {
    pub package: &'a Package,
    /// The root modules of the other packages that it has named.
    pub imports: BTreeSet<String>,
}

impl Speller<'_> {
    /// `file` is the part of the module that has it, if not the module itself.
    pub fn path(&mut self, name: &Name, file: Option<&str>, member: &str) -> String {
        let mut root = "_root".to_owned();
        if !self.package.owns(name) {
            let module = root_module(&name.package);
            root = format!("_{module}");
            self.imports.insert(module);
        }
        let rest = file.into_iter().chain([member]).map(String::from);
        Vec::from_iter([root].into_iter().chain(modules(name)).chain(rest)).join(".")
    }

    pub fn input_class(&mut self, name: &Name) -> String {
        self.path(name, Some("_inputs"), &format!("{}Args", name.member))
    }

    pub fn annotation(&mut self, ty: &Type, used: Use) -> String {
        let bare = self.bare(ty, used);
        if takes_outputs(ty, used) { format!("_pulumi.Input[{bare}]") } else { bare }
    }

    pub fn optional(&mut self, ty: &Type, used: Use) -> String {
        if used == Use::Given && takes_outputs(ty, used) {
            return format!("_pulumi.Input[_typing.Optional[{}]]", self.bare(ty, used));
        }
        format!("_typing.Optional[{}]", self.annotation(ty, used))
    }

    pub fn of_property(&mut self, property: &Property, used: Use) -> String {
        if is_required(property, used) {
            self.annotation(&property.ty, used)
        } else {
            self.optional(&property.ty, used)
        }
    }

    fn bare(&mut self, ty: &Type, used: Use) -> String {
        match &ty.kind {
            Kind::Primitive(primitive) => builtin(*primitive).into(),
            Kind::Asset => "_typing.Union[_pulumi.Asset, _pulumi.Archive]".into(),
            Kind::Archive => "_pulumi.Archive".into(),
            Kind::Any => "_typing.Any".into(),
            Kind::List(item) => format!("_typing.Sequence[{}]", self.annotation(item, used)),
            Kind::Map(item) => {
                format!("_typing.Mapping[_builtins.str, {}]", self.annotation(item, used))
            }
            // Pulumi decodes an output by one type, and so leaves a choice of objects as it comes.
            Kind::Union(_) if used == Use::Output && ty.is_text() => "_builtins.str".into(),
            Kind::Union(_) if used == Use::Output => "_typing.Any".into(),
            Kind::Union(choices) => {
                let choices: Vec<_> = choices.iter().map(|it| self.bare(it, used)).collect();
                format!("_typing.Union[{}]", choices.join(", "))
            }
            Kind::Enum(name, _) => self.path(name, Some("_enums"), &class_name(name)),
            Kind::Resource(name) => self.path(name, None, &class_name(name)),
            Kind::Object(name) => match used {
                Use::Output => self.path(name, Some("outputs"), &output_class(self.package, name)),
                Use::Declared => self.input_class(name),
                _ => format!("_typing.Union[{0}, {0}Dict]", self.input_class(name)),
            },
        }
    }
}

fn takes_outputs(ty: &Type, used: Use) -> bool {
    matches!(used, Use::Declared | Use::Given) && !ty.is_plain && !matches!(ty.kind, Kind::Any)
}

/// Whether the property is always there, in this use.
pub fn is_required(property: &Property, used: Use) -> bool {
    if used == Use::Output { property.required } else { property.must_be_given() }
}
