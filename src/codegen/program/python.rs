//! Declarations in Python.

use std::collections::BTreeMap;

use super::typed::{Fields, Form, Typed};
use super::{Declaration, Naming, Program, block};
use crate::codegen::emit;
use crate::codegen::names::{Scope, identifier, quoted, snake};
use crate::codegen::python::spelling::{
    KEYWORDS, class_name, literal, modules, named, parameter, root_module,
};
use crate::codegen::schema::{Kind, Name, Primitive};

const INDENT: &str = "    ";

pub const NAMING: Naming = Naming { reserved: &[KEYWORDS, "pulumi config"], style: snake };

struct Writer {
    scope: Scope,
    /// The alias of each root module.
    imports: BTreeMap<String, String>,
}

pub fn write(mut program: Program<'_>) -> String {
    let mut writer = Writer { scope: std::mem::take(&mut program.scope), imports: BTreeMap::new() };
    let statements: Vec<_> = program.declarations.iter().map(|it| writer.statement(it)).collect();
    let mut code = program.advice("#") + "import pulumi\n";
    for (module, alias) in &writer.imports {
        emit!(code, "import {module} as {alias}");
    }
    if !program.secrets.is_empty() {
        emit!(code, "\nconfig = pulumi.Config()");
    }
    statements.iter().for_each(|statement| emit!(code, "\n{statement}"));
    code
}

impl Writer {
    fn path(&mut self, name: &Name) -> String {
        let alias = self.imports.entry(root_module(&name.package));
        let alias = alias.or_insert_with(|| self.scope.claim_one(identifier(&name.package.name)));
        [vec![alias.clone()], modules(name), vec![class_name(name)]].concat().join(".")
    }

    fn statement(&mut self, declaration: &Declaration<'_>) -> String {
        let Declaration { record, variable, parent, provider, .. } = declaration;
        let mut arguments = vec![quoted(record.urn.name())];
        let class = match &declaration.class {
            Some((_, class, inputs)) => {
                let keywords = self.fields(inputs).into_iter();
                arguments
                    .extend(keywords.map(|(name, value)| format!("{}={value}", parameter(&name))));
                self.path(&class.name)
            }
            None => {
                arguments.insert(0, quoted(&record.type_token));
                "pulumi.ComponentResource".to_owned()
            }
        };
        let mut options = Vec::from_iter(parent.iter().map(|parent| format!("parent={parent}")));
        options.extend(provider.iter().map(|provider| format!("provider={provider}")));
        options.extend(record.protect.then(|| "protect=True".to_owned()));
        if !options.is_empty() {
            arguments.push(format!("opts=pulumi.ResourceOptions({})", options.join(", ")));
        }
        format!("{variable} = {class}{}", block(["(", ")"], &arguments, INDENT))
    }

    fn fields(&mut self, fields: &Fields<'_>) -> Vec<(String, String)> {
        let names = named(fields.all);
        fields.given.iter().map(|(at, value)| (names[*at].0.clone(), self.value(value))).collect()
    }

    fn value(&mut self, value: &Typed<'_>) -> String {
        let dictionary = |entries: Vec<(String, String)>| {
            let entry = |(key, value): (String, String)| format!("{}: {value}", quoted(&key));
            block(["{", "}"], &Vec::from_iter(entries.into_iter().map(entry)), INDENT)
        };
        match (&value.form, &value.ty.kind) {
            (Form::Scalar(scalar), Kind::Enum(name, _)) => {
                format!("{}({})", self.path(name), literal(scalar))
            }
            (Form::Scalar(scalar), _) => literal(scalar),
            (Form::List(items), _) => {
                block(["[", "]"], &Vec::from_iter(items.iter().map(|it| self.value(it))), INDENT)
            }
            (Form::Map(entries), _) => {
                dictionary(entries.iter().map(|(key, it)| (key.clone(), self.value(it))).collect())
            }
            (Form::Object(_, fields), _) => dictionary(self.fields(fields)),
            (Form::Secret(key), kind) => {
                let suffix = match kind {
                    Kind::Primitive(Primitive::Bool) => "_bool",
                    Kind::Primitive(Primitive::Integer) => "_int",
                    Kind::Primitive(Primitive::Number) => "_float",
                    Kind::List(_) | Kind::Map(_) | Kind::Object(_) => "_object",
                    _ => "",
                };
                format!("config.require_secret{suffix}({})", quoted(key))
            }
            (Form::Output(variable, output), _) => format!("{variable}.{output}"),
            (Form::Asset(class, argument), _) => format!("pulumi.{class}({})", quoted(argument)),
        }
    }
}
