//! Code that declares resources which exist already, with the inputs that they have.

mod go;
mod order;
mod python;
mod typed;
mod typescript;
mod yaml;

use std::collections::{BTreeMap, HashMap};

use serde_json::Value as Json;

use self::order::Ordered;
use self::typed::{Fields, Typer};
use super::Language;
use super::names::Scope;
use super::schema::{self, Package};
use crate::model::{Error, Resource, Result, Urn};

/// What the program calls resources, where that is not their own name.
pub type Variables = BTreeMap<Urn, String>;

/// `schemas` are those of the resources' packages. YAML needs none.
pub fn declare(
    records: &[&Resource],
    schemas: &[Json],
    given: &Variables,
    language: Language,
) -> Result<String> {
    let ordered = order::arrange(records);
    let packages: Result<Vec<_>> = schemas.iter().map(|it| Package::read(it, &[])).collect();
    let packages = packages?;
    match language {
        Language::Yaml => Ok(yaml::program(&ordered, given)),
        Language::Python => {
            Program::of(&ordered, &packages, given, &python::NAMING).map(python::write)
        }
        Language::NodeJs => {
            Program::of(&ordered, &packages, given, &typescript::NAMING).map(typescript::write)
        }
        Language::Go => Program::of(&ordered, &packages, given, &go::NAMING).map(go::write),
    }
}

/// How a language names variables.
struct Naming {
    /// Its keywords, and the names that the written code uses itself.
    reserved: &'static [&'static str],
    style: fn(&str) -> String,
}

struct Program<'a> {
    declarations: Vec<Declaration<'a>>,
    /// The config keys that stand for secrets. The program fails until they are set, where a mask
    /// would be deployed as the new password.
    secrets: Vec<String>,
    /// Has every variable, so that no import takes the name of one.
    scope: Scope,
}

struct Declaration<'a> {
    record: &'a Resource,
    variable: String,
    /// `None` for a component, which is declared without inputs.
    class: Option<(&'a Package, &'a schema::Resource, Fields<'a>)>,
    parent: Option<String>,
    provider: Option<String>,
    /// Whether a later declaration names its variable.
    is_used: bool,
}

impl<'a> Program<'a> {
    fn of(
        ordered: &[Ordered<'a>],
        packages: &'a [Package],
        given: &Variables,
        naming: &Naming,
    ) -> Result<Self> {
        let mut scope =
            Scope::reserving(naming.reserved.iter().flat_map(|it| it.split_whitespace()));
        let mut variables = HashMap::new();
        let records = ordered.iter().map(|it| it.record);
        let outside = records.clone().flat_map(|it| [parent_of(it), provider_of(it)]).flatten();
        for urn in records.map(|record| &record.urn).chain(outside) {
            let wanted = (naming.style)(given.get(urn).map_or(urn.name(), String::as_str));
            variables.entry(urn).or_insert_with(|| scope.claim_one(wanted));
        }
        let classes = packages.iter().flat_map(|package| {
            package.resources.iter().map(move |it| (it.name.token.as_str(), (package, it)))
        });
        let classes: HashMap<_, _> = classes.collect();

        let mut typer = Typer::new(&variables);
        let mut declarations = Vec::new();
        for item in ordered {
            let record = item.record;
            let class = match classes.get(record.type_token.as_str()) {
                _ if !record.custom => None,
                Some((package, class)) => {
                    Some((*package, *class, typer.inputs(package, class, item)))
                }
                None => return Err(Error::other(format!("no schema has {}", record.type_token))),
            };
            let [parent, provider] = [parent_of(record), provider_of(record)]
                .map(|urn| urn.map(|it| typer.variable(it)));
            let variable = variables[&record.urn].clone();
            declarations.push(Declaration {
                record,
                variable,
                class,
                parent,
                provider,
                is_used: false,
            });
        }
        for declaration in &mut declarations {
            declaration.is_used = typer.used.contains(&declaration.variable);
        }
        Ok(Self { declarations, secrets: typer.secrets, scope })
    }

    /// The commands that give the secrets their values, as comments.
    fn advice(&self, comment: &str) -> String {
        advice(&self.secrets, comment)
    }
}

fn advice(secrets: &[String], comment: &str) -> String {
    secrets.iter().map(|key| format!("{comment} plumb config set --secret {key}\n")).collect()
}

fn parent_of(record: &Resource) -> Option<&Urn> {
    record.parent.as_ref().filter(|parent| !parent.is_root_stack())
}

fn provider_of(record: &Resource) -> Option<&Urn> {
    record.provider.as_ref().map(|it| &it.urn).filter(|urn| !urn.is_default_provider())
}

/// A name that needs no quotes in a shell.
fn config_key(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric(), "-").trim_matches('-').to_owned()
}

/// Each item on a line of its own, one `indent` further in.
fn block([open, close]: [&str; 2], items: &[String], indent: &str) -> String {
    if items.is_empty() {
        return format!("{open}{close}");
    }
    let line = |item: &String| format!("{indent}{},\n", item.replace('\n', &format!("\n{indent}")));
    format!("{open}\n{}{close}", items.iter().map(line).collect::<String>())
}

/// `my-bucket` becomes `myBucket`.
fn camel(name: &str) -> String {
    let words = name.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    super::names::uncapitalized(&super::names::title(&words))
}
