//! The class of a resource, in Python.

use serde_json::json;

use super::file::File;
use super::functions::method;
use super::spelling::{Use, class_name, named, parameter};
use crate::codegen::emit;
use crate::codegen::names::quoted;
use crate::codegen::schema::{Docs, Property, Resource, Role, secret_names};

/// `arguments` is the name for the class of its inputs.
pub fn resource(file: &mut File<'_>, resource: &Resource, arguments: &str) {
    let name = class_name(&resource.name);
    file.input_class(arguments, &Docs::default(), &resource.inputs);
    if resource.role == Role::Custom {
        file.input_class(&format!("_{name}State"), &Docs::default(), &resource.state);
    }
    shape(file, resource);
    emit!(file.code, "\n\n@_pulumi.type_token({})", quoted(&resource.name.token));
    emit!(file.code, "class {name}({}):", base_class(resource));
    file.docstring("    ", &resource.docs, &parameters(&resource.inputs));
    constructor(file, resource, arguments);
    let outputs = named(&resource.outputs);
    if resource.role == Role::Custom && outputs.iter().all(|(name, _)| name != "get") {
        lookup(file, resource);
    }
    for (name, property) in outputs {
        let annotation = file.types.of_property(property, Use::Output);
        file.getter(&name, property, &format!("_pulumi.Output[{annotation}]"));
    }
    for (own_name, function) in &resource.methods {
        method(file, &name, own_name, function);
    }
}

fn base_class(resource: &Resource) -> &'static str {
    match resource.role {
        Role::Provider => "_pulumi.ProviderResource",
        Role::Component => "_pulumi.ComponentResource",
        Role::Custom => "_pulumi.CustomResource",
    }
}

fn parameters(properties: &[Property]) -> Vec<(String, &Property)> {
    named(properties).into_iter().map(|(name, property)| (parameter(&name), property)).collect()
}

/// All may be left out, as they are where the resource is looked up.
fn optional_keywords(file: &mut File<'_>, parameters: &[(String, &Property)]) {
    if !parameters.is_empty() {
        emit!(file.code, "        *,");
    }
    for (name, property) in parameters {
        let annotation = file.types.optional(&property.ty, Use::Given);
        emit!(file.code, "        {name}: {annotation} = None,");
    }
}

/// What the support file needs to know of the resource.
fn shape(file: &mut File<'_>, resource: &Resource) {
    let names = |properties, wanted: &dyn Fn(&Property) -> bool| {
        let named = named(properties).into_iter().filter(|(_, property)| wanted(property));
        json!(Vec::from_iter(named.map(|(name, _)| name)))
    };
    let is_json = |input: &Property| resource.role == Role::Provider && !input.ty.is_text();
    emit!(file.code, "\n\n_SHAPE = _support.Shape(");
    for (field, listed) in [
        ("outputs", names(&resource.outputs, &|_| true)),
        ("json_inputs", names(&resource.inputs, &is_json)),
        ("secret_inputs", names(&resource.inputs, &|input| input.secret)),
        ("secret_outputs", json!(secret_names(&resource.outputs))),
        ("aliases", json!(resource.aliases)),
        ("replace_on_changes", json!(resource.replace_on_changes)),
    ] {
        emit!(file.code, "    {field}={listed},");
    }
    emit!(file.code, ")");
}

fn constructor(file: &mut File<'_>, resource: &Resource, arguments: &str) {
    let is_provider = resource.role == Role::Provider;
    let name = &resource.name;
    let token = quoted(if is_provider { &name.package.name } else { &name.token });
    let remote = if resource.role == Role::Component { "remote=True, " } else { "" };
    let given = if resource.inputs.iter().any(Property::must_be_given) {
        arguments.to_owned()
    } else {
        format!("_typing.Optional[{arguments}] = None")
    };
    emit!(
        file.code,
        "
    @_typing.overload
    def __init__(
        __self__,
        resource_name: _builtins.str,
        opts: _typing.Optional[_pulumi.ResourceOptions] = None,"
    );
    optional_keywords(file, &parameters(&resource.inputs));
    emit!(
        file.code,
        "    ) -> None: ...

    @_typing.overload
    def __init__(
        __self__,
        resource_name: _builtins.str,
        args: {given},
        opts: _typing.Optional[_pulumi.ResourceOptions] = None,
    ) -> None: ...

    def __init__(
        __self__, resource_name: _builtins.str, *placed: _typing.Any, **named: _typing.Any
    ) -> None:
        inputs, opts = _support.arguments({arguments}, placed, named)
        {base}.__init__(
            __self__,
            {token},
            resource_name,
            _SHAPE.properties(inputs),
            _SHAPE.options(opts),
            {remote}package_ref=_support.package(),
        )",
        base = base_class(resource)
    );
}

fn lookup(file: &mut File<'_>, resource: &Resource) {
    let (name, token) = (class_name(&resource.name), quoted(&resource.name.token));
    let mut state = named(&resource.state);
    state.retain(|(name, _)| name != "id");
    let given = state.iter().map(|(name, _)| format!("\"{name}\": {}", parameter(name)));
    let given = given.collect::<Vec<_>>().join(", ");
    emit!(
        file.code,
        "
    @_builtins.staticmethod
    def get(
        resource_name: _builtins.str,
        id: _pulumi.Input[_builtins.str],
        opts: _typing.Optional[_pulumi.ResourceOptions] = None,"
    );
    let state = state.into_iter().map(|(name, property)| (parameter(&name), property));
    optional_keywords(file, &state.collect::<Vec<_>>());
    emit!(
        file.code,
        r#"    ) -> {name}:
        """Reads one that exists, without managing it."""
        _found = {name}.__new__({name})
        _pulumi.CustomResource.__init__(
            _found,
            {token},
            resource_name,
            _SHAPE.properties(_support.holding(_{name}State, {{{given}}})),
            _SHAPE.options(_pulumi.ResourceOptions.merge(opts, _pulumi.ResourceOptions(id=id))),
            package_ref=_support.package(),
        )
        return _found"#
    );
}
