//! What JavaScript and TypeScript call a package's modules, types and properties.

use crate::codegen::names::{identifier, quoted};
use crate::codegen::schema::{Identity, Kind, Name, Package, Primitive, Property, Type};

pub const KEYWORDS: &str = "arguments await break case catch class const continue debugger default \
    delete do else enum eval export extends false finally for function if implements import in \
    instanceof interface let new null package private protected public return static super switch \
    this throw true try typeof var void while with yield";

pub fn unreserved(name: String) -> String {
    if KEYWORDS.split_whitespace().any(|keyword| keyword == name) { name + "_" } else { name }
}

/// The name in `package.json`.
pub fn library(package: &Identity) -> String {
    let namespace = package.namespace.as_deref().unwrap_or("pulumi");
    let made = format!("@{namespace}/{}", package.name);
    package.nodejs.package_name.clone().unwrap_or(made)
}

/// The exports, and the folders, that lead to a resource or a function.
pub fn modules(name: &Name) -> Vec<String> {
    let lower = namespaces(name).into_iter().map(|part| part.to_lowercase());
    lower.map(|part| if part == "types" { part + "_" } else { part }).collect()
}

/// Those that lead to a type, below `types.input`, `types.output` or `types.enums`.
pub fn namespaces(name: &Name) -> Vec<String> {
    let folders = name.package.nodejs.folders(&name.module);
    folders.iter().map(|folder| unreserved(identifier(folder))).collect()
}

pub fn key(name: &str) -> String {
    if identifier(name) == name { name.to_owned() } else { quoted(name) }
}

/// The name under which a file imports another package.
pub fn alias(package: &Identity) -> String {
    format!("_pulumi_{}", identifier(&package.name))
}

#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    Input,
    /// By a function that runs at once.
    Plain,
    Output,
}

pub fn interface_name(package: &Package, name: &Name, used: Use) -> String {
    let has_plain_twin = package.object(name).is_some_and(|object| object.usage.in_arguments);
    let has_suffix = has_plain_twin || !name.package.nodejs.has_legacy_names();
    format!("{}{}", name.member, if used == Use::Input && has_suffix { "Args" } else { "" })
}

pub fn annotation(package: &Package, ty: &Type, used: Use) -> String {
    let bare = bare(package, ty, used);
    if takes_outputs(ty, used) { format!("pulumi.Input<{bare}>") } else { bare }
}

/// `name: type`, with a `?` if it may be missing.
pub fn member(package: &Package, name: &str, property: &Property, used: Use) -> String {
    let ty = &property.ty;
    if if used == Use::Output { property.required } else { property.must_be_given() } {
        format!("{name}: {}", annotation(package, ty, used))
    } else if takes_outputs(ty, used) {
        format!("{name}?: pulumi.Input<{} | undefined>", bare(package, ty, used))
    } else {
        format!("{name}?: {}", bare(package, ty, used))
    }
}

fn takes_outputs(ty: &Type, used: Use) -> bool {
    used == Use::Input && !ty.is_plain && !matches!(ty.kind, Kind::Any)
}

fn bare(package: &Package, ty: &Type, used: Use) -> String {
    let path = |name: &Name, section: &str, rest: Vec<String>, member: String| {
        let start = match (package.owns(name), section) {
            (true, "") => "_root".to_owned(),
            (true, _) => format!("_{section}"),
            (false, "") => alias(&name.package),
            (false, _) => format!("{}.types.{section}", alias(&name.package)),
        };
        [vec![start], rest, vec![member]].concat().join(".")
    };
    match &ty.kind {
        Kind::Primitive(Primitive::Bool) => "boolean".into(),
        Kind::Primitive(Primitive::String) => "string".into(),
        Kind::Primitive(_) => "number".into(),
        Kind::Asset => "(pulumi.asset.Asset | pulumi.asset.Archive)".into(),
        Kind::Archive => "pulumi.asset.Archive".into(),
        Kind::Any => "any".into(),
        Kind::List(item) => format!("{}[]", annotation(package, item, used)),
        Kind::Map(item) => format!("{{ [key: string]: {} }}", annotation(package, item, used)),
        Kind::Union(_) if used == Use::Output && ty.is_text() => "string".into(),
        Kind::Union(choices) => {
            let choices: Vec<_> = choices.iter().map(|it| bare(package, it, used)).collect();
            format!("({})", choices.join(" | "))
        }
        Kind::Enum(name, _) => path(name, "enums", namespaces(name), name.member.clone()),
        Kind::Resource(name) => path(name, "", modules(name), name.member.clone()),
        Kind::Object(name) => {
            let section = if used == Use::Output { "output" } else { "input" };
            path(name, section, namespaces(name), interface_name(package, name, used))
        }
    }
}
