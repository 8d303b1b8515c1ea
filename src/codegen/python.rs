//! A Python package, with a file for each resource and function that is loaded on first use.

use serde_json::{Value as Json, json};

use super::defaults::Primitive;
use super::names::{Scope, comment_lines, quoted, snake};
use super::package::{Member, Object, Package, Property, Role, Type, secret_names};
use super::{Files, NOTICE, PULUMI_SDK, emit};

const SUPPORT: &str = include_str!("../../assets/codegen/_support.py");

/// Python's keywords, and the names that generated code uses beside a property's.
const RESERVED: &str = "and as assert async await break class continue def del elif else except \
    finally for from global if import in is lambda nonlocal not or pass raise return try while \
    with yield super self pulumi opts resource_name get get_provider";

/// An object among outputs is a dictionary too, and a property of one of these names hides a method.
const DICT_METHODS: [&str; 10] = [
    "clear",
    "copy",
    "fromkeys",
    "items",
    "keys",
    "pop",
    "popitem",
    "setdefault",
    "update",
    "values",
];

const PRELUDE: &str = "\
from __future__ import annotations

import builtins as _builtins
from collections.abc import Mapping, Sequence
from typing import Any, Optional, Union

import pulumi
import typing_extensions as _typing

from . import _support
";

/// Hidden from type checkers, which would take it to mean that every name exists.
const LAZY_LOADING: &str = r#"else:

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(_importlib.import_module(_HOMES[name], __name__), name)
"#;

pub fn generate(package: &Package) -> (String, Files) {
    let module = format!("pulumi_{}", package.name.replace('-', "_"));
    let (own, shared) = package.objects_by_user();
    let mut types = Writer::new(package);
    for object in &shared {
        types.object(object);
    }
    let mut written = vec![("_types".to_owned(), types)];
    let mut stems = Scope::reserving(["_types", "_support"]);
    let mut functions = Scope::reserving(RESERVED.split_whitespace());
    for (member, objects) in package.members.iter().zip(own) {
        let mut writer = Writer::new(package);
        let name = snake(&member.name);
        if !shared.is_empty() {
            emit!(writer.code, "from ._types import *");
        }
        for object in objects {
            writer.object(object);
        }
        let stem = stems.claim_one(format!("_{name}"));
        match member.role {
            Role::Function => writer.function(member, &functions.claim_one(name)),
            _ => writer.resource(member),
        }
        written.push((stem, writer));
    }

    let mut files = Files::new();
    let mut imports = String::new();
    let mut homes = String::new();
    for (stem, writer) in written.into_iter().filter(|(_, writer)| !writer.exports.is_empty()) {
        for name in writer.exports {
            emit!(imports, "    from .{stem} import {name} as {name}");
            emit!(homes, "    \"{name}\": \".{stem}\",");
        }
        files.insert(format!("{module}/{stem}.py"), writer.code);
    }
    let index = format!(
        "# {NOTICE}\nimport importlib as _importlib\nimport typing as _typing\n\n\
         _HOMES = {{\n{homes}}}\n\nif _typing.TYPE_CHECKING:\n{imports}{LAZY_LOADING}"
    );
    files.insert(format!("{module}/__init__.py"), index);
    files.insert(format!("{module}/_support.py"), super::fill(SUPPORT, package));
    files.insert(format!("{module}/py.typed"), String::new());
    files.insert(
        format!("{module}/pulumi-plugin.json"),
        format!("{:#}\n", super::plugin_manifest(package)),
    );
    files.insert("pyproject.toml".into(), project_file(&module, &package.version));
    (module, files)
}

fn project_file(module: &str, version: &str) -> String {
    // Python has its own notation for pre-releases, and the plugin's version is kept elsewhere.
    let version = version.split(['-', '+']).next().unwrap_or(version);
    format!(
        r#"# {NOTICE}
[project]
name = "{module}"
version = "{version}"
dependencies = ["pulumi>={PULUMI_SDK},<4", "typing-extensions>=4.11"]

[build-system]
requires = ["setuptools>=61"]
build-backend = "setuptools.build_meta"

[tool.setuptools.package-data]
{module} = ["py.typed", "pulumi-plugin.json"]
"#
    )
}

/// How a type is used, which decides how it is written.
#[derive(Clone, Copy, PartialEq)]
enum Use {
    /// By Pulumi, to rename the keys of dictionaries: each object has one type.
    Declared,
    /// By a program, which may give a dictionary for an object.
    Given,
    /// By a function that runs at once, and so takes no outputs.
    Plain,
    Output,
}

struct Writer<'a> {
    package: &'a Package,
    code: String,
    exports: Vec<String>,
}

/// Properties with their Python names.
fn named(properties: &[Property]) -> Vec<(String, &Property)> {
    let mut scope = Scope::reserving(RESERVED.split_whitespace());
    properties.iter().map(|property| (scope.claim_one(snake(&property.name)), property)).collect()
}

/// An expression for the input that is in the parameter `name`, or else for its default.
fn with_default(name: &str, property: &Property) -> String {
    let Some(default) = &property.default else { return name.to_owned() };
    let value = match &default.value {
        None => "None".to_owned(),
        Some(Json::Bool(true)) => "True".to_owned(),
        Some(Json::Bool(false)) => "False".to_owned(),
        Some(Json::String(text)) => quoted(text),
        Some(number) => number.to_string(),
    };
    if default.is_constant {
        return value;
    }
    let kind = match default.kind {
        Primitive::Bool => "bool",
        Primitive::Integer => "int",
        Primitive::Number => "float",
        Primitive::String => "str",
    };
    format!("_support.default({name}, {value}, _builtins.{kind}, {})", json!(default.variables))
}

/// Whether the property is always there, in this use.
fn is_required(property: &Property, used: Use) -> bool {
    if used == Use::Output { property.required } else { property.must_be_given() }
}

impl<'a> Writer<'a> {
    fn new(package: &'a Package) -> Self {
        Self { package, code: format!("# {NOTICE}\n{PRELUDE}"), exports: Vec::new() }
    }

    fn annotation(&self, ty: &Type, used: Use) -> String {
        let bare = match ty {
            Type::Bool => "_builtins.bool".into(),
            Type::Integer => "_builtins.int".into(),
            Type::Number => "_builtins.float".into(),
            Type::String => "_builtins.str".into(),
            Type::Asset => "Union[pulumi.Asset, pulumi.Archive]".into(),
            Type::Archive => "pulumi.Archive".into(),
            Type::Any => return "Any".into(),
            Type::List(item) => format!("Sequence[{}]", self.annotation(item, used)),
            Type::Map(item) => format!("Mapping[_builtins.str, {}]", self.annotation(item, used)),
            Type::Object(index) => match (&self.package.objects[*index].name, used) {
                (name, Use::Output) => name.clone(),
                (name, Use::Given) => format!("Union[{name}Args, {name}ArgsDict]"),
                (name, _) => format!("{name}Args"),
            },
        };
        if matches!(used, Use::Declared | Use::Given) {
            format!("pulumi.Input[{bare}]")
        } else {
            bare
        }
    }

    fn property_annotation(&self, property: &Property, used: Use) -> String {
        let annotation = self.annotation(&property.ty, used);
        if is_required(property, used) { annotation } else { format!("Optional[{annotation}]") }
    }

    fn docstring(&mut self, indent: &str, text: &str) {
        let lines = comment_lines(text).join(&format!("\n{indent}"));
        if !lines.is_empty() {
            emit!(
                self.code,
                "{indent}\"\"\"{}\"\"\"",
                lines.replace('\\', "\\\\").replace('"', "\\\"")
            );
        }
    }

    fn parameters(&mut self, indent: &str, properties: &[(String, &Property)], used: Use) {
        if !properties.is_empty() {
            emit!(self.code, "{indent}*,");
        }
        for (name, property) in properties {
            let default = if is_required(property, used) { "" } else { " = None" };
            emit!(
                self.code,
                "{indent}{name}: {}{default},",
                self.property_annotation(property, used)
            );
        }
    }

    fn getter(&mut self, name: &str, property: &Property, annotation: &str) {
        emit!(
            self.code,
            "\n    @_builtins.property\n    @pulumi.getter(name={})",
            quoted(&property.name)
        );
        let waiver = if DICT_METHODS.contains(&name) {
            "  # type: ignore[override, unused-ignore]"
        } else {
            ""
        };
        emit!(self.code, "    def {name}(self) -> {annotation}:{waiver}");
        self.docstring("        ", &property.description);
        emit!(self.code, "        return pulumi.get(self, \"{name}\")");
    }

    fn class(&mut self, name: String, properties: &[Property], given: Use) {
        let is_input = given != Use::Output;
        // Only as a dictionary can an output be given to another resource.
        let (kind, base, declared) = if is_input {
            ("input", "", Use::Declared)
        } else {
            ("output", "(_builtins.dict[_builtins.str, Any])", Use::Output)
        };
        let properties = named(properties);
        emit!(
            self.code,
            "\n\n@pulumi.{kind}_type\nclass {name}{base}:\n    def __init__(\n        self,"
        );
        self.parameters("        ", &properties, given);
        emit!(self.code, "    ) -> None:{}", if properties.is_empty() { " ..." } else { "" });
        for (name, property) in &properties {
            let value = if is_input { with_default(name, property) } else { name.clone() };
            emit!(self.code, "        _support.keep(self, \"{name}\", {value})");
        }
        for (name, property) in &properties {
            self.getter(name, property, &self.property_annotation(property, declared));
        }
        self.exports.push(name);
    }

    fn object(&mut self, object: &Object) {
        if object.is_input {
            self.class(format!("{}Args", object.name), &object.properties, Use::Given);
            let body = if object.properties.is_empty() { " ..." } else { "" };
            emit!(self.code, "\n\nclass {}ArgsDict(_typing.TypedDict):{body}", object.name);
            for (name, property) in named(&object.properties) {
                let annotation = self.property_annotation(property, Use::Given);
                if property.must_be_given() {
                    emit!(self.code, "    {name}: {annotation}");
                } else {
                    emit!(self.code, "    {name}: _typing.NotRequired[{annotation}]");
                }
            }
            self.exports.push(format!("{}ArgsDict", object.name));
        }
        if object.is_output {
            self.class(object.name.clone(), &object.properties, Use::Output);
        }
    }

    fn resource(&mut self, member: &Member) {
        let name = &member.name;
        self.class(format!("{name}Args"), &member.inputs, Use::Given);
        let base = match member.role {
            Role::Provider => "Provider",
            Role::Component => "Component",
            _ => "Custom",
        };
        emit!(self.code, "\n\nclass {name}(pulumi.{base}Resource):");
        self.docstring("    ", &member.description);
        self.constructor(member);
        if member.role == Role::Resource {
            self.lookup(member);
        }
        for (name, property) in named(&member.outputs) {
            let annotation = self.property_annotation(property, Use::Output);
            self.getter(&name, property, &format!("pulumi.Output[{annotation}]"));
        }
        self.exports.push(name.clone());
    }

    fn constructor(&mut self, member: &Member) {
        let name = &member.name;
        let registration = self.registration(member, "vars(inputs)");
        emit!(
            self.code,
            "
    @_typing.overload
    def __init__(
        self,
        resource_name: _builtins.str,
        opts: Optional[pulumi.ResourceOptions] = None,"
        );
        self.parameters("        ", &named(&member.inputs), Use::Given);
        emit!(
            self.code,
            "    ) -> None: ...

    @_typing.overload
    def __init__(
        self,
        resource_name: _builtins.str,
        args: {name}Args,
        opts: Optional[pulumi.ResourceOptions] = None,
    ) -> None: ...

    def __init__(self, resource_name: _builtins.str, *placed: Any, **named: Any) -> None:
        inputs, opts = _support.arguments({name}Args, placed, named)
        super().__init__(
            {registration}
        )"
        );
    }

    fn lookup(&mut self, member: &Member) {
        let name = &member.name;
        let registration = self.registration(member, "{}");
        emit!(
            self.code,
            r#"
    @_builtins.staticmethod
    def get(
        resource_name: _builtins.str,
        id: pulumi.Input[_builtins.str],
        opts: Optional[pulumi.ResourceOptions] = None,
    ) -> {name}:
        """Reads one that exists, without managing it."""
        opts = pulumi.ResourceOptions.merge(opts, pulumi.ResourceOptions(id=id))
        found = {name}.__new__({name})
        pulumi.CustomResource.__init__(
            found,
            {registration}
        )
        return found"#
        );
    }

    /// The arguments of the base class's constructor. `inputs` is an expression for a dictionary.
    fn registration(&self, member: &Member, inputs: &str) -> String {
        let names = |properties, wanted: fn(&Property) -> bool| {
            let named = named(properties).into_iter().filter(|(_, property)| wanted(property));
            json!(Vec::from_iter(named.map(|(name, _)| name)))
        };
        let secret_inputs = names(&member.inputs, |input| input.secret);
        let outputs = names(&member.outputs, |_| true);
        let secret_outputs = json!(secret_names(&member.outputs));
        let aliases = json!(member.aliases);
        let replacing = json!(member.replace_on_changes);
        let is_provider = member.role == Role::Provider;
        let token = quoted(if is_provider { &self.package.name } else { &member.token });
        let remote = if member.role == Role::Component { "remote=True, " } else { "" };
        let name = &member.name;
        format!(
            "{token},
            resource_name,
            _support.properties({name}Args, {inputs}, {secret_inputs}, {outputs}),
            _support.options(opts, {secret_outputs}, {aliases}, {replacing}),
            {remote}package_ref=_support.package(),"
        )
    }

    fn function(&mut self, member: &Member, function: &str) {
        let result = format!("{}Result", member.name);
        let inputs = named(&member.inputs);
        self.class(result.clone(), &member.outputs, Use::Output);
        let entry = |(name, input): &(String, &Property)| {
            format!("{}: {}", quoted(&input.name), with_default(name, input))
        };
        let given = inputs.iter().map(entry).collect::<Vec<_>>().join(", ");
        let token = quoted(&member.token);
        for (suffix, used, returned) in [
            ("", Use::Plain, result.clone()),
            ("_output", Use::Declared, format!("pulumi.Output[{result}]")),
        ] {
            emit!(
                self.code,
                "\n\ndef {function}{suffix}(\n    opts: Optional[pulumi.InvokeOptions] = None,"
            );
            self.parameters("    ", &inputs, used);
            emit!(self.code, ") -> {returned}:");
            self.docstring("    ", &member.description);
            emit!(
                self.code,
                "    return _support.invoke{suffix}({token}, {{{given}}}, opts, {result})"
            );
            self.exports.push(format!("{function}{suffix}"));
        }
    }
}
