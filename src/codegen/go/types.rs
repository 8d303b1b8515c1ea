//! Objects, enums, their collections and the package's config, in Go.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value as Json;

use super::defaults::default_of;
use super::file::File;
use super::spelling::{Use, fields, kind_of, primitive};
use crate::codegen::emit;
use crate::codegen::names::{Scope, capitalized, identifier, quoted, single_underscores};
use crate::codegen::schema::{Enum, Kind, Object, Package, Primitive, Returns, Type};

/// The collections that hold each named type, from the inside out: `["Array", "Map"]` is a map of
/// lists. The key has the type's token, and whether that is a resource's.
pub type Collections = BTreeMap<(String, bool), BTreeSet<Vec<&'static str>>>;

pub fn collections_in(package: &Package) -> Collections {
    let of_resources = package.resources.iter().flat_map(|it| [&it.inputs, &it.outputs, &it.state]);
    let of_objects = package.objects.iter().map(|it| &it.properties);
    let mut types: Vec<Type> =
        of_resources.chain(of_objects).flatten().map(|it| it.ty.clone()).collect();
    for function in package.callables() {
        let properties = function.inputs.iter().chain(function.returns.properties());
        types.extend(properties.map(|it| it.ty.clone()));
        if let Returns::Value(ty) = &function.returns {
            types.push(ty.clone());
        }
    }
    let mut found = Collections::new();
    for ty in &types {
        let mut levels: Vec<_> = std::iter::successors(Some(ty), |ty| ty.item()).collect();
        let key = match levels.pop().map(kind_of) {
            Some(Kind::Object(name) | Kind::Enum(name, _)) => (name.token.clone(), false),
            Some(Kind::Resource(name)) => (name.token.clone(), true),
            _ => continue,
        };
        let word = |ty: &&Type| if matches!(ty.kind, Kind::List(_)) { "Array" } else { "Map" };
        let shape: Vec<_> = levels.iter().rev().map(word).collect();
        found.entry(key).or_default().extend((1..=shape.len()).map(|end| shape[..end].to_vec()));
    }
    found
}

/// A list and a map of the type `name`, and whichever deeper collections are in use. `item` is
/// what the innermost holds as an input, and `element` as a value.
pub fn collections(
    file: &mut File<'_>,
    [name, item, element]: [&str; 3],
    in_use: Option<&BTreeSet<Vec<&'static str>>>,
) {
    let mut shapes = BTreeSet::from([vec!["Array"], vec!["Map"]]);
    shapes.extend(in_use.into_iter().flatten().cloned());
    let container = |word: &&str| if *word == "Array" { "[]" } else { "map[string]" };
    for shape in shapes {
        let Some((outer, inner)) = shape.split_last() else { continue };
        let inner_stem = format!("{name}{}", inner.concat());
        let inner_element = inner.iter().rev().map(container).collect::<String>() + element;
        let stem = format!("{inner_stem}{outer}");
        let whole = format!("{}{inner_element}", container(outer));
        let held = if inner.is_empty() { item.to_owned() } else { format!("{inner_stem}Input") };
        emit!(file.code, "\ntype {stem} {}{held}", container(outer));
        file.element_type(&stem, &whole);
        file.implement_input(&stem, &stem);
        file.input_and_output(&stem, &whole);
        let (method, key, plain_key) = if *outer == "Array" {
            ("Index", "Int", "int")
        } else {
            ("MapIndex", "String", "string")
        };
        emit!(
            file.code,
            "\nfunc (o {stem}Output) {method}(key pulumi.{key}Input) {inner_stem}Output {{\n\
             \treturn pulumi.All(o, key).ApplyT(func(v []any) {inner_element} {{ \
             return v[0].({whole})[v[1].({plain_key})] }}).({inner_stem}Output)\n}}"
        );
    }
}

/// The inputs and outputs of the type `name` and of a pointer to it. `input` is its own input.
fn with_pointer(file: &mut File<'_>, name: &str, input: &str) {
    let (output, pointer) = (format!("{name}Output"), format!("{name}PtrOutput"));
    file.implement_input(input, name);
    file.input_and_output(name, name);
    file.input_and_output(&format!("{name}Ptr"), &format!("*{name}"));
    let through_output = format!("i.To{output}WithContext(ctx).To{pointer}WithContext(ctx)");
    file.conversion(input, &pointer, &through_output);
    let address = format!("i.ApplyT(func(v {name}) *{name} {{ return &v }}).({pointer})");
    file.conversion(&output, &pointer, &address);
    file.code.push('\n');
    file.derived(
        [&pointer, &format!("*{name}")],
        "Elem",
        [name, &output],
        "return internal.OrZero(v)",
    );
}

pub fn object(file: &mut File<'_>, object: &Object, in_use: &Collections) {
    let name = file.names.of_type(&object.name);
    let arguments = format!("{name}Args");
    file.arguments([&name, &arguments], &object.docs, &object.properties);
    with_pointer(file, &name, &arguments);
    emit!(file.code, "\nfunc {name}Ptr(v *{arguments}) {name}PtrInput {{");
    emit!(file.code, "\tif v == nil {{\n\t\treturn nil\n\t}}\n\treturn v\n}}");
    file.accessors([&format!("{name}Output"), &name], &object.properties, Use::Plain);
    let pointer = [format!("{name}PtrOutput"), format!("*{name}")];
    file.accessors([&pointer[0], &pointer[1]], &object.properties, Use::Plain);
    let in_use = in_use.get(&(object.name.token.clone(), false));
    collections(file, [&name, &format!("{name}Input"), &name], in_use);
    file.registrations.push(format!("internal.RegisterInput[{name}Input]({arguments}{{}})"));
    file.registrations.push(format!("internal.RegisterInput[{name}PtrInput]({arguments}{{}})"));
}

/// `constants` has the names that its package has given out so far.
pub fn enumeration(file: &mut File<'_>, it: &Enum, in_use: &Collections, constants: &mut Scope) {
    let name = file.names.of_type(&it.name);
    let (plain, builtin) = primitive(it.primitive);
    file.describe(&it.docs);
    emit!(file.code, "type {name} {plain}\n\nconst (");
    for value in &it.values {
        let words: Vec<_> =
            value.label.trim_start_matches('$').split('-').map(capitalized).collect();
        let label = single_underscores(&identifier(&words.join("_")));
        let separator = if label.contains('_') && !label.starts_with('_') { "_" } else { "" };
        let is_family = ["Input", "Output", "Ptr", "Array", "Map"].contains(&label.as_str());
        let padding = if is_family { "_" } else { "" };
        let constant = constants.claim_one(format!("{name}{separator}{label}{padding}"));
        let literal = value.value.as_str().map_or_else(|| value.value.to_string(), quoted);
        file.comment("\t", &value.docs);
        emit!(file.code, "\t{constant} = {name}({literal})");
    }
    emit!(file.code, ")");
    file.element_type(&name, &name);
    with_pointer(file, &name, &name);
    emit!(file.code, "\nfunc {name}Ptr(v {plain}) {name}PtrInput {{ return {name}(v) }}");

    // It can also be given wherever its underlying type is wanted.
    let [value, pointer] = ["", "Ptr"].map(|shape| format!("pulumi.{builtin}{shape}Output"));
    let (output, to_pointer) =
        (format!("{name}Output"), format!("To{builtin}PtrOutputWithContext(ctx)"));
    file.conversion(
        &name,
        &value,
        &format!("pulumi.{builtin}(i).To{builtin}OutputWithContext(ctx)"),
    );
    file.conversion(&name, &pointer, &format!("pulumi.{builtin}(i).{to_pointer}"));
    let converted = format!("i.ApplyT(func(v {name}) {plain} {{ return {plain}(v) }}).({value})");
    file.conversion(&output, &value, &converted);
    file.conversion(&output, &pointer, &format!("{converted}.{to_pointer}"));
    let converted =
        format!("i.ApplyT(func(v *{name}) *{plain} {{ return (*{plain})(v) }}).({pointer})");
    file.conversion(&format!("{name}PtrOutput"), &pointer, &converted);
    collections(file, [&name, &name, &name], in_use.get(&(it.name.token.clone(), false)));
}

/// A function for each setting, which reads it from the stack's config.
pub fn config(file: &mut File<'_>) {
    let package = file.package;
    for (field, setting) in fields(&package.config) {
        let kind = match setting.ty.kind {
            Kind::Primitive(kind) => kind,
            _ => Primitive::String,
        };
        let plain = primitive(kind).0;
        let default = setting.default.as_ref().filter(|default| default.kind == kind);
        let default = default.map_or("nil".to_owned(), default_of);
        let key = Json::from(format!("{}:{}", package.identity.name, setting.name));
        file.describe(&setting.docs);
        emit!(file.code, "func Get{field}(ctx *pulumi.Context) {plain} {{");
        emit!(file.code, "\treturn internal.Setting[{plain}](ctx, {key}, {default})\n}}");
    }
}
