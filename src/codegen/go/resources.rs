//! A resource and its constructors, in Go.

use super::file::File;
use super::functions::method;
use super::spelling::{Use, fields};
use super::types::{Collections, collections};
use crate::codegen::emit;
use crate::codegen::names::quoted;
use crate::codegen::schema::{Docs, Property, Resource, Role, secret_names};

pub fn resource(file: &mut File<'_>, resource: &Resource, in_use: &Collections) {
    let name = file.names.resource(&resource.name);
    let (token, pointer) = (quoted(&resource.name.token), format!("*{name}"));
    let (state, register) = match resource.role {
        Role::Provider => ("pulumi.ProviderResourceState", "RegisterPackageResource"),
        Role::Component => ("pulumi.ResourceState", "RegisterPackageRemoteComponentResource"),
        Role::Custom => ("pulumi.CustomResourceState", "RegisterPackageResource"),
    };
    file.describe(&resource.docs);
    file.structure(&name, Some(state), &resource.outputs, Use::Output);

    let arguments = [format!("plain{name}Args"), format!("{name}Args")];
    file.arguments([&arguments[0], &arguments[1]], &Docs::default(), &resource.inputs);
    emit!(file.code, "\n// New{name} declares one.");
    open_constructor(file, "New", &name, &format!("args *{name}Args"));
    emit!(file.code, "\tgiven := internal.OrZero(args)");
    if file.package.has_defaults(&resource.inputs) {
        emit!(file.code, "\tgiven = *given.Defaults()");
    }
    for (field, input) in fields(&resource.inputs) {
        if input.required && !input.ty.is_plain {
            emit!(file.code, "\tif given.{field} == nil {{");
            emit!(file.code, "\t\treturn nil, internal.Missing(\"{field}\")\n\t}}");
        }
    }
    close_constructor(file, resource, &resource.inputs, &format!("{register}({token}, name"));

    if resource.role == Role::Custom {
        let state = [format!("plain{name}State"), format!("{name}State")];
        file.arguments([&state[0], &state[1]], &Docs::default(), &resource.state);
        emit!(file.code, "\n// Get{name} reads one that exists, without managing it.");
        open_constructor(file, "Get", &name, &format!("id pulumi.IDInput, state *{name}State"));
        emit!(file.code, "\tgiven := internal.OrZero(state)");
        let call = format!("ReadPackageResource({token}, name, id");
        close_constructor(file, resource, &resource.state, &call);
    }
    for (own_name, function) in &resource.methods {
        method(file, &name, own_name, function);
    }

    file.element_type(&pointer, &pointer);
    file.implement_input(&pointer, &name);
    file.input_and_output(&name, &pointer);
    file.accessors([&format!("{name}Output"), &pointer], &resource.outputs, Use::Output);
    let in_use = in_use.get(&(resource.name.token.clone(), true));
    collections(file, [&name, &format!("{name}Input"), &pointer], in_use);
    file.registrations.push(format!("internal.RegisterInput[{name}Input](&{name}{{}})"));
    let empty = format!("func() pulumi.Resource {{ return &{name}{{}} }}");
    file.registrations.push(format!("internal.Register({token}, {empty})"));
}

fn open_constructor(file: &mut File<'_>, verb: &str, name: &str, parameters: &str) {
    emit!(
        file.code,
        "func {verb}{name}(ctx *pulumi.Context, name string, {parameters}, \
         opts ...pulumi.ResourceOption) (*{name}, error) {{"
    );
}

/// `call` lacks its last arguments. The inputs are in the variable `given`.
fn close_constructor(file: &mut File<'_>, resource: &Resource, inputs: &[Property], call: &str) {
    for (field, _) in fields(inputs).iter().filter(|(_, it)| it.secret && !it.ty.is_plain) {
        emit!(file.code, "\tgiven.{field} = internal.Secret(given.{field})");
    }
    let (name, options) = (file.names.resource(&resource.name), options(resource));
    emit!(file.code, "\treturn internal.WithPackage(ctx, func(made *{name}, ref string) error {{");
    emit!(file.code, "\t\treturn ctx.{call}, given, made, ref, {options})\n\t}})\n}}");
}

/// An expression for the options that the schema asks for, followed by the program's.
fn options(resource: &Resource) -> String {
    let secrets: Vec<_> = secret_names(&resource.outputs).into_iter().map(String::from).collect();
    let mut options = String::new();
    for (option, texts) in [
        ("pulumi.AdditionalSecretOutputs", &secrets),
        ("internal.FormerTypes", &resource.aliases),
        ("pulumi.ReplaceOnChanges", &resource.replace_on_changes),
    ] {
        if !texts.is_empty() {
            let texts: Vec<_> = texts.iter().map(|text| quoted(text)).collect();
            options.push_str(&format!(", {option}([]string{{{}}})", texts.join(", ")));
        }
    }
    format!("internal.ResourceOptions(opts{options})...")
}
