//! Declarations in Go.

use std::collections::HashMap;

use serde_json::Value as Json;

use super::typed::{Fields, Form, Typed};
use super::{Declaration, Naming, Program, block, camel};
use crate::codegen::emit;
use crate::codegen::go::spelling::{
    Imports, Names, RESERVED, SDK, Speller, Use, fields, import_path, kind_of, primitive,
};
use crate::codegen::names::{quoted, title};
use crate::codegen::schema::{Kind, Primitive, Type};

pub const NAMING: Naming = Naming { reserved: &[RESERVED, "cfg new"], style: camel };

pub fn write(mut program: Program<'_>) -> String {
    let mut imports = Imports::new(String::new());
    imports.scope = std::mem::take(&mut program.scope);
    let mut names = HashMap::new();
    let mut body = String::new();
    let mut has_error = false;
    for declaration in &program.declarations {
        let Declaration { record, variable, is_used, .. } = declaration;
        let (name, options) = (quoted(record.urn.name()), options(declaration));
        let declares = if std::mem::replace(&mut has_error, true) { "=" } else { ":=" };
        match &declaration.class {
            Some((package, class, inputs)) => {
                let names =
                    names.entry(&package.identity.name).or_insert_with(|| Names::of(package));
                let prefix = imports.prefix(import_path(&class.name));
                let class = names.resource(&class.name);
                let mut types = Speller { package, names, imports: &mut imports };
                let arguments = structure(&mut types, &format!("&{prefix}{class}Args"), inputs);
                let target = if *is_used {
                    format!("{variable}, err :=")
                } else {
                    format!("_, err {declares}")
                };
                emit!(body, "{target} {prefix}New{class}(ctx, {name}, {arguments}{options})");
            }
            None => {
                let arguments =
                    format!("{}, {name}, {variable}{options}", quoted(&record.type_token));
                emit!(body, "{variable} := &pulumi.ResourceState{{}}");
                emit!(body, "err {declares} ctx.RegisterComponentResource({arguments})");
            }
        }
        emit!(body, "if err != nil {{\n\treturn err\n}}");
    }

    let mut code = program.advice("//") + "package main\n\nimport (\n" + &imports.lines();
    emit!(code, "\t\"{SDK}\"");
    if !program.secrets.is_empty() {
        emit!(code, "\t\"{SDK}/config\"");
        body.insert_str(0, "cfg := config.New(ctx, \"\")\n");
    }
    emit!(code, ")\n\nfunc main() {{\n\tpulumi.Run(func(ctx *pulumi.Context) error {{");
    body.lines().for_each(|line| emit!(code, "\t\t{line}"));
    code + "\t\treturn nil\n\t})\n}\n"
}

fn options(declaration: &Declaration<'_>) -> String {
    let Declaration { record, parent, provider, .. } = declaration;
    let parent = parent.iter().map(|parent| format!(", pulumi.Parent({parent})"));
    let provider = provider.iter().map(|provider| format!(", pulumi.Provider({provider})"));
    let protect = record.protect.then(|| ", pulumi.Protect(true)".to_owned());
    parent.chain(provider).chain(protect).collect()
}

fn structure(types: &mut Speller<'_>, name: &str, given: &Fields<'_>) -> String {
    let all = fields(given.all);
    let field = |(at, typed): &(usize, Typed<'_>)| {
        let (field, property) = &all[*at];
        format!("{field}: {}", value(types, typed, property.required))
    };
    format!("{name}{}", block(["{", "}"], &Vec::from_iter(given.given.iter().map(field)), "\t"))
}

fn value(types: &mut Speller<'_>, typed: &Typed<'_>, is_required: bool) -> String {
    let ty = &typed.ty;
    match &typed.form {
        Form::Scalar(scalar) => literal(types, scalar, ty, is_required),
        Form::List(items) => {
            let items: Vec<_> = items.iter().map(|item| value(types, item, true)).collect();
            collection(types, ty, "pulumi.Array") + &block(["{", "}"], &items, "\t")
        }
        Form::Map(entries) => {
            let entry = |(key, item): &(String, _)| {
                format!("{}: {}", quoted(key), value(types, item, true))
            };
            let entries: Vec<_> = entries.iter().map(entry).collect();
            collection(types, ty, "pulumi.Map") + &block(["{", "}"], &entries, "\t")
        }
        Form::Object(name, given) => {
            let address = if ty.is_plain && is_required { "" } else { "&" };
            let name = format!("{address}{}Args", types.named(name));
            structure(types, &name, given)
        }
        Form::Secret(key) => secret(types, &quoted(key), ty),
        Form::Output(variable, "id") => format!("{variable}.ID()"),
        Form::Output(variable, output) if is_required => {
            // That output may be a pointer, which a required input does not take.
            format!(
                "pulumi.Sprintf(\"%s\", {variable}.{}.ToStringPtrOutput().Elem())",
                title(output)
            )
        }
        Form::Output(variable, output) => format!("{variable}.{}", title(output)),
        Form::Asset(class, argument) => format!("pulumi.New{class}({})", quoted(argument)),
    }
}

fn collection(types: &mut Speller<'_>, ty: &Type, of_anything: &str) -> String {
    match ty.item() {
        None => of_anything.to_owned(),
        Some(_) if ty.is_plain => types.annotation(ty, true, Use::Input),
        Some(_) => types.family(ty).1,
    }
}

fn literal(types: &mut Speller<'_>, scalar: &Json, ty: &Type, is_required: bool) -> String {
    let written = scalar.as_str().map_or_else(|| scalar.to_string(), quoted);
    let kind = match (kind_of(ty), scalar) {
        (Kind::Enum(name, _), _) if ty.is_plain && !is_required => {
            return format!("&[]{}{{{written}}}[0]", types.named(&name));
        }
        (Kind::Enum(name, _), _) => return format!("{}({written})", types.named(&name)),
        (Kind::Primitive(kind), _) => kind,
        (_, Json::Bool(_)) => Primitive::Bool,
        (_, Json::Number(_)) => Primitive::Number,
        (_, Json::String(_)) => Primitive::String,
        _ => return "nil".to_owned(),
    };
    match (ty.is_plain, is_required) {
        (true, true) => written,
        (true, false) => format!("pulumi.{}Ref({written})", primitive(kind).1),
        (false, _) => format!("pulumi.{}({written})", primitive(kind).1),
    }
}

fn secret(types: &mut Speller<'_>, key: &str, ty: &Type) -> String {
    match kind_of(ty) {
        Kind::Primitive(Primitive::String) | Kind::Any => format!("cfg.RequireSecret({key})"),
        Kind::Primitive(kind) => format!("cfg.RequireSecret{}({key})", primitive(kind).1),
        _ => {
            let (plain, stem) = types.family(ty);
            let read = format!("func() (v {plain}) {{ cfg.RequireObject({key}, &v); return }}()");
            format!("pulumi.ToSecret({read}).({stem}Output)")
        }
    }
}
