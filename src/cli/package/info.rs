//! `package info`: a schema in words.

use std::collections::BTreeSet;

use clap::Args;

use crate::cli::output;
use crate::codegen::names::comment_lines;
use crate::codegen::schema::{Docs, Kind, Name, Package, Primitive, Property, Returns, Type};
use crate::model::{Error, Result};

#[derive(Args)]
pub(super) struct PartArgs {
    /// List what this module has; `index` is the top of the package
    #[arg(short, long)]
    module: Option<String>,
    /// Show this resource's inputs and outputs
    #[arg(short, long, conflicts_with = "function")]
    resource: Option<String>,
    /// Show this function's arguments and results
    #[arg(short, long)]
    function: Option<String>,
}

impl PartArgs {
    pub fn print(&self, schema: &serde_json::Value) -> Result<()> {
        let package = Package::read(schema, &[])?;
        let resources = package.resources.iter().filter(|it| self.is_in_module(&it.name));
        let functions = package.functions.iter().filter(|it| self.is_in_module(&it.name));
        if let Some(wanted) = &self.resource {
            let resource = only(resources, |it| &it.name, "resource", wanted)?;
            heading("Resource", &resource.name.token, &resource.docs.text)?;
            properties("Inputs", &resource.inputs)?;
            return properties("Outputs", &resource.outputs);
        } else if let Some(wanted) = &self.function {
            let function = only(functions, |it| &it.name, "function", wanted)?;
            heading("Function", &function.name.token, &function.docs.text)?;
            properties("Inputs", &function.inputs)?;
            return match &function.returns {
                Returns::Value(ty) => output::line(format_args!("\nReturns: {}", in_words(ty))),
                other => properties("Outputs", other.properties()),
            };
        }
        heading("Name", &package.identity.name, &package.description)?;
        output::line(format_args!("Version: {}", package.identity.version))?;
        let resources: Vec<_> = resources.map(|it| (&*it.name, &it.docs)).collect();
        let functions: Vec<_> = functions.map(|it| (&*it.name, &it.docs)).collect();
        let Some(module) = &self.module else {
            let modules = resources.iter().chain(&functions).map(|(name, _)| module_of(name));
            let modules = Vec::from_iter(BTreeSet::from_iter(modules)).join(", ");
            output::line(format_args!("Modules: {modules}"))?;
            return output::line(format_args!(
                "{} resources, {} functions",
                resources.len(),
                functions.len()
            ));
        };
        if resources.is_empty() && functions.is_empty() {
            return Err(Error::other(format!("the package has no module {module}"))
                .with_hint("leave out --module to list those that it has"));
        }
        members("Resources", &resources)?;
        members("Functions", &functions)
    }

    fn is_in_module(&self, name: &Name) -> bool {
        self.module.as_ref().is_none_or(|module| module_of(name) == module)
    }
}

fn module_of(name: &Name) -> &str {
    if name.module.is_empty() { "index" } else { &name.module }
}

fn only<'a, T>(
    all: impl Iterator<Item = &'a T>,
    name_of: fn(&T) -> &Name,
    kind: &str,
    wanted: &str,
) -> Result<&'a T> {
    let is_meant = |name: &Name| name.member.eq_ignore_ascii_case(wanted) || name.token == wanted;
    let found: Vec<_> = all.filter(|it| is_meant(name_of(it))).collect();
    match found[..] {
        [one] => Ok(one),
        [] => Err(Error::other(format!("the package has no {kind} {wanted}"))),
        _ => {
            let modules: Vec<_> = found.iter().map(|it| module_of(name_of(it))).collect();
            Err(Error::other(format!("there is a {kind} {wanted} in {}", modules.join(" and in ")))
                .with_hint("choose with --module"))
        }
    }
}

/// The first paragraph, on one line.
fn summary(text: &str) -> String {
    let lines = comment_lines(text).into_iter().take_while(|line| !line.is_empty());
    lines.collect::<Vec<_>>().join(" ")
}

fn heading(kind: &str, name: &str, description: &str) -> Result<()> {
    output::line(format_args!("{kind}: {name}"))?;
    match summary(description) {
        text if text.is_empty() => Ok(()),
        text => output::line(format_args!("Description: {text}")),
    }
}

fn item(name: &str, docs: &Docs) -> Result<()> {
    let text = summary(&docs.text);
    output::line(format_args!(" - {name}{}{text}", if text.is_empty() { "" } else { ": " }))
}

fn members(title: &str, all: &[(&Name, &Docs)]) -> Result<()> {
    output::line(format_args!("\n{title}:"))?;
    all.iter()
        .try_for_each(|(name, docs)| item(name.token.rsplit(':').next().unwrap_or_default(), docs))
}

fn properties(title: &str, all: &[Property]) -> Result<()> {
    output::line(format_args!("\n{title}:"))?;
    for property in all {
        let mark = if property.required { ", required" } else { "" };
        item(&format!("{} ({}{mark})", property.name, in_words(&property.ty)), &property.docs)?;
    }
    Ok(())
}

fn in_words(ty: &Type) -> String {
    match &ty.kind {
        Kind::Primitive(Primitive::Bool) => "boolean".into(),
        Kind::Primitive(Primitive::Integer) => "integer".into(),
        Kind::Primitive(Primitive::Number) => "number".into(),
        Kind::Primitive(Primitive::String) => "string".into(),
        Kind::Asset => "asset".into(),
        Kind::Archive => "archive".into(),
        Kind::Any => "any".into(),
        Kind::List(item) => format!("list of {}", in_words(item)),
        Kind::Map(item) => format!("map of {}", in_words(item)),
        Kind::Union(choices) => Vec::from_iter(choices.iter().map(in_words)).join(" or "),
        Kind::Object(name) | Kind::Enum(name, _) | Kind::Resource(name) => name.member.clone(),
    }
}
