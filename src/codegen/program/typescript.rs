//! Declarations in TypeScript.

use std::collections::BTreeMap;

use super::typed::{Fields, Form, Typed};
use super::{Declaration, Naming, Program, block, camel};
use crate::codegen::emit;
use crate::codegen::names::quoted;
use crate::codegen::nodejs::spelling::{KEYWORDS, key, library, modules};
use crate::codegen::schema::{Kind, Primitive};

const INDENT: &str = "    ";

pub const NAMING: Naming =
    Naming { reserved: &[KEYWORDS, "pulumi config exports module require"], style: camel };

pub fn write(mut program: Program<'_>) -> String {
    let mut imports = BTreeMap::new();
    let mut statements = String::new();
    for declaration in &program.declarations {
        let name = quoted(declaration.record.urn.name());
        let call = match &declaration.class {
            Some((package, class, inputs)) => {
                let identity = &package.identity;
                let alias = imports.entry(library(identity));
                let alias = alias.or_insert_with(|| program.scope.claim_one(camel(&identity.name)));
                let path =
                    [vec![alias.clone()], modules(&class.name), vec![class.name.member.clone()]];
                format!("{}({name}, {}", path.concat().join("."), fields(inputs))
            }
            None => {
                let token = quoted(&declaration.record.type_token);
                format!("pulumi.ComponentResource({token}, {name}, {{}}")
            }
        };
        emit!(
            statements,
            "\nconst {} = new {call}{});",
            declaration.variable,
            options(declaration)
        );
    }
    let mut code = program.advice("//") + "import * as pulumi from \"@pulumi/pulumi\";\n";
    for (library, alias) in imports {
        emit!(code, "import * as {alias} from \"{library}\";");
    }
    if !program.secrets.is_empty() {
        emit!(code, "\nconst config = new pulumi.Config();");
    }
    code + &statements
}

fn options(declaration: &Declaration<'_>) -> String {
    let Declaration { record, parent, provider, .. } = declaration;
    let mut options = Vec::from_iter(parent.iter().map(|parent| format!("parent: {parent}")));
    options.extend(provider.iter().map(|provider| format!("provider: {provider}")));
    options.extend(record.protect.then(|| "protect: true".to_owned()));
    if options.is_empty() { String::new() } else { format!(", {{ {} }}", options.join(", ")) }
}

fn fields(fields: &Fields<'_>) -> String {
    object(fields.given.iter().map(|(at, value)| (&fields.all[*at].name, value)))
}

fn object<'a>(entries: impl Iterator<Item = (&'a String, &'a Typed<'a>)>) -> String {
    let entry = |(name, item): (&String, _)| {
        // Written plainly, this key would set the object's prototype.
        let key = if name == "__proto__" { format!("[{}]", quoted(name)) } else { key(name) };
        format!("{key}: {}", value(item))
    };
    block(["{", "}"], &Vec::from_iter(entries.map(entry)), INDENT)
}

fn value(typed: &Typed<'_>) -> String {
    match &typed.form {
        Form::Scalar(scalar) => scalar.as_str().map_or_else(|| scalar.to_string(), quoted),
        Form::List(items) => block(["[", "]"], &Vec::from_iter(items.iter().map(value)), INDENT),
        Form::Map(entries) => object(entries.iter().map(|(key, item)| (key, item))),
        Form::Object(_, given) => fields(given),
        Form::Secret(key) => {
            let suffix = match typed.ty.kind {
                Kind::Primitive(Primitive::Bool) => "Boolean",
                Kind::Primitive(Primitive::Integer | Primitive::Number) => "Number",
                Kind::List(_) | Kind::Map(_) | Kind::Object(_) => "Object<any>",
                _ => "",
            };
            format!("config.requireSecret{suffix}({})", quoted(key))
        }
        Form::Output(variable, output) => format!("{variable}.{output}"),
        Form::Asset(class, argument) => format!("new pulumi.asset.{class}({})", quoted(argument)),
    }
}
